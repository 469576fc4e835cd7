"""Find a machine's GPUs, and share them out between its processes, such as a cluster's workers."""

import os
import platform
import threading
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from searchannot.caches import writable
from searchannot.hashing import hash_of

_SIGNS = ("/dev", "nvidia[0-9]*"), ("/usr/lib/wsl/lib", "libcuda.so*"), ("C:/Windows/System32", "nvcuda.dll")
# Each process puts its own copy of the model on its GPU.
_MOST_PROCESSES = 4
#: The GPU of this process, with the lock that says so to the others. The system frees that when the process ends.
_claimed: dict[int, object] = {}
_claiming = threading.Lock()


def has_gpu() -> bool:
    """Tell from files alone, since even starting NVIDIA's driver can take a second."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not find_spec("torch"):
        return False
    return any(any(Path(folder).glob(name)) for folder, name in _SIGNS)


def claim(gpus: int, *, insist: bool) -> int:
    """Return the number of this process's GPU, which is one that the fewest of the user's others have claimed.

    Raises RuntimeError if there is none or, unless `insist`, if all of them are full.
    """
    with _claiming:
        if not _claimed:
            _claimed.update([_least_used(gpus, insist=insist)])
        return next(iter(_claimed))


def _least_used(gpus: int, *, insist: bool) -> tuple[int, object]:
    from filelock import FileLock, Timeout

    if not gpus:
        raise RuntimeError("it finds no GPU")
    # Workers that were each shown one GPU all call theirs 0.
    shown = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = shown.replace(" ", "").split(",")[:gpus] if shown else list(map(str, range(gpus)))
    folder = writable(user_cache_path("searchannot"))
    for turn in count() if insist else range(_MOST_PROCESSES):
        for number, name in enumerate(names):
            # The machines of a cluster may share a home folder.
            lock = FileLock(folder / f"gpu-{hash_of(platform.node(), name)}-{turn}.lock", thread_local=False)
            with suppress(OSError, NotImplementedError):
                try:
                    return number, lock.acquire(blocking=False)
                except Timeout:
                    continue
            return os.getpid() % gpus, None  # The folder takes no locks, so chance must spread the processes.
    raise RuntimeError(f"each GPU already has {_MOST_PROCESSES} processes of searchannot")
