"""Share a job's tasks out between this machine's cores, through joblib, or the workers of a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from indexing.threads import core_count, on_one_core
from searchannot.errors import SettingsError, WorkerError

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_MOST_WORKERS = 4096
# A process takes about this long to start, so a shorter job is better done without any.
_SECONDS_ALONE = 1.5
# joblib keeps every result until it is asked for, so tasks go out in rounds of this many a worker.
_ROUND = 64


@dataclass(frozen=True)
class Workers:
    #: Processes on this machine. None is one for each core.
    count: int | None = None
    #: Or else a Dask scheduler's address.
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.scheduler:
            raise SettingsError("Give a number of workers or a scheduler, not both: a cluster has its own workers.")
        if self.count is not None and not 1 <= self.count <= _MOST_WORKERS:
            raise SettingsError(f"workers must be from 1 to {_MOST_WORKERS:,}, not {self.count}.")

    def map(
        self, work: Callable[[_Task], _Result], tasks: Iterable[_Task], *, portable: bool = True
    ) -> Iterator[_Result]:
        """The results in order. Unless `work` is `portable`, it stays in this process and spreads over threads."""
        tasks, count = iter(tasks), self.count or core_count()
        if self.scheduler:
            from searchannot.batch.cluster import map_on_cluster

            yield from map_on_cluster(self.scheduler, _OnOneCore(work), tasks)
        elif count == 1:
            yield from map(_OnOneCore(work), tasks)
        elif not portable:  # Each task's last stage runs on one thread, while the other's first has the rest.
            yield from _in_rounds(work, tasks, backend="threading", n_jobs=2 + count // 16)
        else:
            yield from _for_a_while(work, tasks)
            yield from _in_rounds(
                _OnOneCore(work), tasks, backend="loky", n_jobs=count, initializer=_serve, initargs=(os.getpid(),)
            )


@dataclass(frozen=True)
class _OnOneCore:
    work: Callable[[Any], Any]

    def __call__(self, task: object) -> Any:
        with on_one_core():
            return self.work(task)


def _for_a_while(work: Callable[[_Task], _Result], tasks: Iterator[_Task]) -> Iterator[_Result]:
    """The first task is not counted: it loads or compiles the kernels, which workers then find in the cache."""
    yield from map(work, islice(tasks, 1))
    deadline = time.monotonic() + _SECONDS_ALONE
    while time.monotonic() < deadline and (some := list(islice(tasks, 1))):
        yield work(*some)


def _in_rounds(work: Callable[[_Task], _Result], tasks: Iterator[_Task], **backend: Any) -> Iterator[_Result]:
    for first in tasks:
        from joblib import Parallel, delayed

        calls = map(delayed(work), chain([first], islice(tasks, _ROUND * backend["n_jobs"] - 1)))
        with _stopping(Parallel(**backend, return_as="generator", batch_size=1)(calls)) as results:
            yield from results


@contextmanager
def _stopping(results: Any) -> Iterator[Any]:
    try:
        yield results
    except BrokenExecutor as error:
        raise WorkerError(
            "A worker process was killed, perhaps for lack of memory. "
            "Run the same command to go on, with fewer --workers if it happens again."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that an error leaves unused.
            results.close()


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
