"""Keep a job's collection open between a worker's tasks, but not for long after the last."""

import gc
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class Slot(Generic[_Value]):
    """A cluster's worker outlives its jobs, and must not hold on to files that `compact` has erased."""

    def __init__(self, idle_seconds: float = 60) -> None:
        self._idle_seconds, self._lock = idle_seconds, threading.Lock()
        self._held: dict[str, _Value] = {}
        self._timer: threading.Timer | None = None

    def get(self, key: str, make: Callable[[], _Value]) -> _Value:
        with self._lock:
            if key not in self._held:
                self._held.clear()
                self._held[key] = make()
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(self._idle_seconds, self._empty)
            self._timer.daemon = True
            self._timer.start()
            return self._held[key]

    def _empty(self) -> None:
        with self._lock:
            if threading.current_thread() is self._timer:
                self._held.clear()
        gc.collect()
