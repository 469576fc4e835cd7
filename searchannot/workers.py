"""Cut a job into tasks, and share them out between this machine's cores or the workers of a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from multiprocessing import Pipe, current_process
from typing import Any, TypeVar

from searchannot.caches import share_with_workers
from searchannot.collector import collect_rarely
from searchannot.errors import SettingsError, WorkerError
from searchannot.indexing.threads import core_count, on_cores, ordered_map, running_ahead

_Label = TypeVar("_Label")
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_MOST_WORKERS = 4096
# A process takes about this long to start, so a shorter job is better done without any.
_SECONDS_ALONE = 1.5
_TASKS_EACH = 4


def in_tasks(items: Iterable[_Task], share: float | Callable[[_Task], float]) -> Iterator[list[_Task]]:
    """Yield the items in lists, each of which ends when the `share`s of a task that its items take add up to 1."""
    task, filled = list[_Task](), 0.0
    for item in items:
        task.append(item)
        if (filled := filled + (share(item) if callable(share) else share)) > 1 - 1e-9:
            yield task
            task, filled = [], 0.0
    if task:
        yield task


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
        self, work: Callable[[_Task], _Result], tasks: Iterable[tuple[_Label, _Task]], *, portable: bool = True
    ) -> Iterator[tuple[_Label, _Result]]:
        """Yield each task's result in order, with the label that came with the task and has stayed here.

        Unless `work` is `portable`, it stays in this process and spreads over threads.
        """
        labels = deque[_Label]()

        def unlabelled() -> Iterator[_Task]:
            for label, task in tasks:
                labels.append(label)
                yield task

        for result in self._results(work, unlabelled(), portable=portable):
            yield labels.popleft(), result

    def _results(
        self, work: Callable[[_Task], _Result], tasks: Iterator[_Task], *, portable: bool
    ) -> Iterator[_Result]:
        count = self.count or core_count()
        if self.scheduler:
            from searchannot.cluster import map_on_cluster

            yield from map_on_cluster(self.scheduler, _OnOneCore(work), tasks)
            return
        portable &= not current_process().daemon  # Such a process, as of a pool of the caller's, can start no others.
        if count == 1:
            yield from map(_OnOneCore(work), tasks)
        elif self.count and not portable:
            yield from ordered_map(_OnOneCore(work), tasks, ahead=count)
        elif not portable:  # One task's last stage, which has one thread, overlaps the next one's first.
            yield from ordered_map(work, tasks, ahead=2 + count // 16)
        else:
            yield from _for_a_while(work, tasks, 0 if self.count else _SECONDS_ALONE)
            for first in tasks:
                yield from _in_processes(_OnOneCore(work), chain([first], tasks), count)


@dataclass(frozen=True)
class _OnOneCore:
    work: Callable[[Any], Any]

    def __call__(self, task: object) -> Any:
        with on_cores(1):
            return self.work(task)


def _for_a_while(work: Callable[[_Task], _Result], tasks: Iterator[_Task], seconds: float) -> Iterator[_Result]:
    """Work here for a while. The first task is not counted: it loads or compiles the kernels for the workers too."""
    yield from map(work, islice(tasks, 1))
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (some := list(islice(tasks, 1))):
        yield work(*some)


def _in_processes(work: Callable[[_Task], _Result], tasks: Iterator[_Task], count: int) -> Iterator[_Result]:
    # `joblib.Parallel` would take tasks on another thread, and hold any number of results. Its pool does neither.
    from joblib.externals.loky import ProcessPoolExecutor

    share_with_workers()
    lifeline, held = Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, initializer=_serve, initargs=(lifeline,))
    try:
        for future in running_ahead(map(partial(pool.submit, work), tasks), lambda: _TASKS_EACH * count):
            yield future.result()
    except BrokenExecutor as error:
        raise WorkerError(
            "A worker process was killed, perhaps for lack of memory. "
            "Run the same command to go on, with fewer --workers if it happens again."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)
        held.close()


def _serve(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end with it, which alone holds the other end of the `lifeline`."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
