"""Run `build` and `mine` on a Dask cluster of network namespaces, with a worker killed and a link cut in each.

    python -m bench.namespaces DATA WORK [--pictures N]

It needs Linux, util-linux and iproute2. It moves into a network of its own first, so it needs no privileges and can
reach nothing outside. An S3 server holds the crawl. The machines share a file system, as `mine` requires.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from distributed import Client

from bench import format_writers, made_pictures, servers
from bench.processes import command
from bench.tables import table

STORE, HEAD, WORKERS = "10.77.0.1", "10.77.0.2", ("10.77.0.11", "10.77.0.12", "10.77.0.13")
SCHEDULER, INSIDE, ALONE = f"tcp://{HEAD}:8786", "--inside", ("--workers", 1)
FAULTS_AT, ONE_CORE = 0.1, ("--nthreads", "1", "--no-nanny")


def ip(line, *before):
    return subprocess.check_output([*before, "ip", *line.split()], text=True)


class Machine:
    """A network namespace, with one link to the bridge."""

    def __init__(self, address, processes, logs):
        self.address, self._processes, self._link = address, processes, f"to{address.rpartition('.')[2]}"
        self._log = processes.enter_context((logs / f"{address}.log").open("w"))
        holder = self._started("unshare", "--net", "sh", "-c", "echo; exec sleep infinity", stdout=subprocess.PIPE)
        holder.stdout.readline()
        self._enter = "nsenter", "--net", "--target", str(holder.pid)
        ip(f"link add {self._link} master bridge0 type veth peer name eth0 netns {holder.pid}")
        for line in ("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up"):
            ip(line, *self._enter)
        self.set_link("up")

    def _started(self, *line, **options):
        process = self._processes.enter_context(subprocess.Popen(line, **options))
        self._processes.callback(process.kill)
        return process

    def start(self, *line):
        return self._started(*self._enter, *line, stdout=self._log, stderr=self._log)

    def dask(self, *line):
        return self.start(sys.executable, "-m", "dask", *line, "--host", self.address, "--no-dashboard")

    def set_link(self, state):
        ip(f"link set {self._link} {state}")


def with_faults(head, crew, arguments, done):
    """Run a command on new workers. Once enough is `done`, kill one that has tasks, and cut another's link."""
    workers = {address: machine.dask("worker", SCHEDULER, *ONE_CORE) for address, machine in crew.items()}
    with Client(SCHEDULER, timeout=300) as client:
        client.wait_for_workers(len(crew), 300)
        started, process, struck = time.monotonic(), head.start(*command(*arguments, "--scheduler", SCHEDULER)), ()
        while not struck and process.poll() is None:
            time.sleep(0.1)
            if (share := done()) >= FAULTS_AT:
                tasks = Counter({urlsplit(name).hostname: len(keys) for name, keys in client.processing().items()})
                if len(+tasks) >= 2:
                    (killed, lost), (cut, stranded) = tasks.most_common(2)
                    workers[killed].kill()
                    crew[cut].set_link("down")
                    struck = f"{share:.0%}", lost, stranded
        assert not process.wait(), f"{arguments[0]} failed: see {head.address}.log."
        assert struck, "It ended before the faults. Give more --pictures."
        seconds = time.monotonic() - started
    for address, worker in workers.items():
        worker.kill()
        crew[address].set_link("up")
    return arguments[0], *struck, f"{seconds:.0f}"


def rows_of(path, crawl):
    return [json.loads(line.replace(crawl, "")) for line in path.read_text("utf-8").splitlines()]


def main(data, work, pictures):
    (crawl := work / "bucket/crawl").mkdir(parents=True)
    format_writers.img2dataset("webdataset", list(made_pictures.crawl(data, pictures)), crawl)
    size = sum(shard.stat().st_size for shard in crawl.glob("*.tar"))
    subprocess.run(command("build", crawl, "-c", work / "alone", "--config", "li2006", *ALONE), check=True)
    subprocess.run(command("mine", "-c", work / "alone", "-o", work / "alone.jsonl", *ALONE), check=True)

    for line in ("link set lo up", "link add bridge0 type bridge", f"address add {STORE}/24 dev bridge0"):
        ip(line)
    ip("link set bridge0 up")
    os.environ |= servers.environment(*[f"http://{STORE}:9000"] * 3)
    with servers.serving(servers.s3(), STORE, 9000) as store, ExitStack() as processes:
        servers.fill_bucket(store.url, "bucket", crawl.parent)
        head, crew = Machine(HEAD, processes, work), {address: Machine(address, processes, work) for address in WORKERS}
        head.dask("scheduler")
        store.reset()
        collection, mined, journal = work / "cluster", work / "cluster.jsonl", work / "cluster.jsonl.unfinished"
        # A build fetches each picture once to know it, and again to encode it.
        build = "build", "s3://bucket/crawl", "-c", collection, "--config", "li2006"
        runs = [with_faults(head, crew, build, lambda: store.sent.copy().total() / size - 1)]
        mine = "mine", "-c", collection, "-o", mined
        runs.append(with_faults(head, crew, mine, lambda: len(list(journal.glob("?" * 32))) * 256 / pictures))

    table("Faults", ("command", "done", "tasks on the killed worker", "on the one cut off", "seconds"), runs)
    fetched = [(address, f"{store.sent[address] / 1e6:.1f}") for address in (HEAD, *WORKERS)]
    table(f"Fetched, of a crawl of {size / 1e6:.0f} MB", ("machine", "MB"), fetched)
    rows = rows_of(mined, "s3://bucket/crawl")
    assert rows == rows_of(work / "alone.jsonl", str(crawl)), "The cluster's rows differ."
    print(f"All {len(rows):,} rows equal those of one machine that read the crawl from its disk.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument("--pictures", type=int, default=6000)
    parser.add_argument(INSIDE, action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.inside:
        line = "unshare", "--map-root-user", "--net", sys.executable, "-m", "bench.namespaces", *sys.argv[1:], INSIDE
        os.execvp(line[0], line)
    main(given.data, given.work.resolve(), given.pictures)
