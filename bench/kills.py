"""Kill commands at random moments. They must end as clean runs do, and use again the work that they had finished."""

import argparse
import json
import os
import shutil
import signal
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

import searchannot
from bench.tables import table
from searchannot.batch.journal import Journal
from searchannot.cli import app
from searchannot.pictures.identity import IDENTITY_BYTES
from searchannot.store import saved_vectors
from searchannot.store.saved_vectors import SavedVectors

COMMANDS = ("build", "annotate", "mine", "remove", "compact")


class Trial:
    """A collection of `count` small pictures with some removed, and as many more to add or to annotate."""

    def __init__(self, folder, count):
        self.folder, self.random = folder, np.random.default_rng(0)
        self.before, self.collection, self.output = folder / "before", folder / "collection", folder / "out.jsonl"
        palettes = self.random.integers(256, size=(20, 4, 3), dtype=np.uint8)
        for name in ("old", "new"):
            (folder / name).mkdir()
            for number, topic in enumerate(self.random.integers(len(palettes), size=count)):
                Image.fromarray(palettes[topic][self.random.integers(4, size=(16, 16))]).save(
                    folder / name / f"{number}.png"
                )
                if number % 4 == 0:  # With more text, tuning would be most of every run.
                    (folder / name / f"{number}.json").write_text(json.dumps({"keywords": [f"topic {topic}"]}))
        searchannot.build(folder / "old", self.before, "li2006")
        searchannot.remove([f"old/{number}.png" for number in range(0, count, 7)], self.before)
        searchannot.Collection(self.before).decide(folder / "new/0.png", accept=["confirmed"], confirm=True)
        self.queries = [searchannot.Collection(self.before).query(folder / f"new/{number}.png") for number in range(10)]
        self.untouched = self.contents(self.before)

    def reset(self):
        shutil.rmtree(self.collection, ignore_errors=True)
        shutil.copytree(self.before, self.collection)
        self.output.unlink(missing_ok=True)

    def contents(self, collection):
        """Return a collection's size, and the keywords that it gives."""
        opened = searchannot.Collection(collection)
        return len(opened), [opened.annotate(query, top=5).keywords for query in self.queries]

    def outcome(self, name):
        return self.output.read_bytes() if name in ("annotate", "mine") else self.contents(self.collection)

    def finished_work(self):
        """Return the saved vectors and the whole chunks of rows, which a later run must not make again."""
        journal = Journal(self.output.with_name(f"{self.output.name}.unfinished"))
        work = {name for name in journal.names() if journal.get(name)} if journal.folder.exists() else set()
        if (self.collection / saved_vectors.FILE).exists():
            with SavedVectors(self.collection) as saved:
                work |= {key[:IDENTITY_BYTES].hex() for key in saved._keys() if not key.endswith(saved_vectors._SKETCH)}
        return work

    def run(self, name, seconds=None):
        """Run a command, and tell whether it finished. It is a fork, so that no kill is spent on Python's start."""
        arguments = {"build": [self.folder / "new"], "annotate": [self.folder / "new"], "remove": ["old/1.png"]}.get(
            name, []
        )
        arguments += ["-o", self.output] if name in ("annotate", "mine") else []
        arguments += ["--workers", 1] if name in ("build", "annotate", "mine") else []
        finished, made = self.finished_work(), self.folder / "made"
        process = get_context("fork").Process(target=command, args=[[name, *arguments, "-c", self.collection], made])
        made.write_text("")
        process.start()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        assert finished.isdisjoint(made.read_text().split())
        self.reused += len(finished)
        return not process.exitcode

    def kill(self, name, kills):
        """Kill it this often, in chains of up to three, each followed by a run to the end."""
        self.reset()
        self.reused, started = 0, time.perf_counter()
        self.run(name)
        length, clean, chains = time.perf_counter() - started, self.outcome(name), 0
        while kills:
            self.reset()
            for _ in range(min(kills, 3)):
                if self.run(name, self.random.uniform(0.1, 1) * length):
                    length *= 0.98  # The machine may have been busy when it was timed.
                    break
                kills -= 1
                assert searchannot.verify(self.collection).ok
                assert self.contents(self.collection) in (self.untouched, clean)
                assert not self.output.exists() or self.output.read_bytes() == clean
            else:
                self.run(name)
            assert self.outcome(name) == clean
            assert searchannot.verify(self.collection).ok
            leftovers = "*.unfinished", "collection/*.partial", "collection/*/*.spare", "collection/*.lmdb"
            assert not [path for pattern in leftovers for path in self.folder.glob(pattern)]
            chains += 1
        return chains, self.reused


def command(arguments, made):
    """Run a command, and list in the file `made` each vector and each chunk of rows that it saves."""

    def listing(method, name_of):
        def listed(self, key, *others):
            os.write(descriptor, f"{name_of(key)}\n".encode())
            return method(self, key, *others)

        return listed

    descriptor = os.open(made, os.O_WRONLY)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    SavedVectors.add, Journal.put = listing(SavedVectors.add, bytes.hex), listing(Journal.put, str)
    saved_vectors._SECONDS_BETWEEN_COMMITS = 0.02  # These builds are shorter than the usual wait.
    app(list(map(str, arguments)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder outside the project")
    parser.add_argument("--kills", type=int, default=200, help="for each command")
    options = parser.parse_args()
    shutil.rmtree(work := options.work / "kills", ignore_errors=True)
    work.mkdir(parents=True)
    trial = Trial(work, 400)
    rows = ((name, options.kills, *trial.kill(name, options.kills)) for name in COMMANDS)
    headings = ["command", "kills", "results equal to a clean run's", "saved vectors and chunks not made again"]
    table("Any difference, damage or repeated work stops the run", headings, rows)
