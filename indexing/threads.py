"""Share compiled work between the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    from .arrays import Ints

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


_allowed, _limiting = threading.local(), threading.Lock()
_limits: list[Any] = []


def core_count() -> int:
    """Return the number of cores that the calling thread may use."""
    return getattr(_allowed, "cores", None) or _all_cores()


@contextmanager
def on_cores(count: int | None) -> Iterator[None]:
    """Keep whatever this thread calls to so many cores, as for a worker that has others beside it."""
    before, _allowed.cores = getattr(_allowed, "cores", None), count
    try:
        with one_blas_thread() if count else nullcontext():
            yield
    finally:
        _allowed.cores = before


@cache
def _all_cores() -> int:
    from joblib import cpu_count  # It knows a container's quota, but is slow to import.

    return int(cpu_count())


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, since between small matrix products its idle threads would spin and starve ours.

    The limit is the whole process's, so it holds until the last thread that asked for it is done.
    """
    with _limiting:
        _limits.append(_limits[0] if _limits else _thread_pools().limit(limits=1, user_api="blas"))
        if len(_limits) == 1:
            _let_others_limit()
    try:
        yield
    finally:
        with _limiting:
            if (limit := _limits.pop()) and not _limits:
                limit.restore_original_limits()
                _let_others_limit()


def _let_others_limit() -> None:
    """Let another thread change the limit.

    threadpoolctl ignores every thread but the last to set a limit, until that one has left a `with` block.
    """
    with _thread_pools().limit():
        pass


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


def ordered_map(function: Callable[[_Item], _Result], items: Iterable[_Item], *, ahead: int = 0) -> Iterator[_Result]:
    """Run `map` on threads. At most `ahead` items are under way, or four for each core, which bounds the memory."""
    ahead = ahead or 4 * core_count()
    if core_count() == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(min(ahead, core_count()))
    try:
        for future in running_ahead((pool.submit(function, item) for item in items), lambda: ahead):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def running_ahead(started: Iterable[_Item], ahead: Callable[[], int]) -> Iterator[_Item]:
    """Give each of some futures only once `ahead()` have been started, counting from itself."""
    running: deque[_Item] = deque()
    for future in started:
        running.append(future)
        while running and len(running) >= ahead():
            yield running.popleft()
    while running:
        yield running.popleft()


def share_out(function: Callable[["Ints"], _Result], items: "Ints", fewest: int) -> list[_Result]:
    """Call `function` on a run of `items` for each core, with at least `fewest` in a run."""
    if len(items) < 2 * fewest:
        return [function(items)]
    return map_all(function, np.array_split(items, min(len(items) // fewest, core_count())))


def map_all(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Call `function` on all the items at once, on threads if there are several."""
    return list(ordered_map(function, items, ahead=len(items)) if len(items) > 1 else map(function, items))
