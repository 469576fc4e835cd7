"""Kill `build`, `annotate`, `mine` and `compact` at random moments, and compare what they end with to clean runs."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import searchannot
from bench.processes import command
from bench.tables import table

COMMANDS = ("build", "annotate", "mine", "compact")


class Trial:
    """A collection of `count` vectors with some removed, and as many more to add or to annotate."""

    def __init__(self, folder, count):
        self.folder, self.random = folder, np.random.default_rng(0)
        self.before, self.collection, self.output = folder / "before", folder / "collection", folder / "out.jsonl"
        centres = 3 * self.random.standard_normal((20, 16))
        for name in ("old", "new"):
            topics = self.random.integers(len(centres), size=count)
            np.save(folder / f"{name}.npy", centres[topics] + self.random.standard_normal((count, 16)))
            rows = ({"keywords": [f"topic {topic}", f"detail {self.random.integers(50)}"]} for topic in topics)
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "settings.toml").write_text("[neighbours]\nmost = 100")
        searchannot.build(folder / "old.npy", self.before, folder / "settings.toml")
        searchannot.remove([f"old/{row}" for row in range(0, count, 7)], self.before)
        self.untouched = self.contents(self.before)

    def reset(self):
        shutil.rmtree(self.collection, ignore_errors=True)
        shutil.copytree(self.before, self.collection)
        self.output.unlink(missing_ok=True)

    def contents(self, collection):
        """Its size, and the rows that it gives."""
        opened = searchannot.Collection(collection)
        queries = np.load(self.folder / "new.npy")[:100]
        return len(opened), [annotation.keywords for annotation in opened.annotate_all(queries)]

    def outcome(self, name):
        return self.output.read_bytes() if name in ("annotate", "mine") else self.contents(self.collection)

    def run(self, name, seconds=None):
        """Whether it ran to its end. Half the kills leave the workers to notice for themselves."""
        source = [self.folder / "new.npy"] if name in ("build", "annotate") else []
        output = ["-o", self.output] if name in ("annotate", "mine") else []
        line = command(name, *source, "-c", self.collection, *output)
        with subprocess.Popen(line, stderr=subprocess.PIPE, process_group=0) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            if process.returncode is None:
                self.random.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            messages = process.stderr.read()  # It ends only when every worker has gone too.
        assert process.returncode in (0, -signal.SIGKILL), messages
        return not process.returncode

    def kill(self, name, kills):
        """Kill it this often, in chains of up to three, each followed by a run to the end. Returns the chains."""
        self.reset()
        started = time.perf_counter()
        self.run(name)
        length, clean, chains = time.perf_counter() - started, self.outcome(name), 0
        while kills:
            self.reset()
            for _ in range(min(kills, 3)):
                if self.run(name, self.random.uniform(0.15, 1) * length):
                    break
                kills -= 1
                assert searchannot.verify(self.collection).ok
                assert self.contents(self.collection) in (self.untouched, clean)
                assert not self.output.exists() or self.output.read_bytes() == clean
            else:
                self.run(name)
            assert self.outcome(name) == clean
            assert searchannot.verify(self.collection).ok
            assert not [*self.folder.glob("*.unfinished"), *self.folder.rglob("*.partial")]
            chains += 1
        return chains


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder outside the project")
    parser.add_argument("--kills", type=int, default=25, help="for each command")
    arguments = parser.parse_args()
    shutil.rmtree(folder := arguments.work / "kills", ignore_errors=True)
    folder.mkdir(parents=True)
    trial = Trial(folder, 6000)
    rows = ((name, arguments.kills, trial.kill(name, arguments.kills)) for name in COMMANDS)
    table("Any difference or damage stops the run", ["command", "kills", "results equal to a clean run's"], rows)
