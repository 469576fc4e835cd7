"""Run graphs on ONNX Runtime, with its usage reporting off, and keep them built between runs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from searchannot.files import replacing
from searchannot.indexing.arrays import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
import onnxruntime

onnxruntime.disable_telemetry_events()  # In case the caller's program imported it first.


def cached(recipe: object, suffix: str, make: Callable[[], bytes]) -> Path:
    """A file in the user's cache, made the first time that `recipe` is asked for."""
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:24] + suffix
    path = user_cache_path("searchannot", ensure_exists=True) / name
    if not path.exists():
        with replacing(path) as partial:
            partial.write_bytes(make())
    return path


def weights_digest(path: Path) -> str:
    """The file's SHA-256, remembered for as long as the file is untouched."""

    def digest() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest().encode()

    status = path.stat()
    return cached(
        (path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns), ".sha256", digest
    ).read_text()


class Session:
    """One graph on one core. Callers get parallelism by running a picture on each of their threads.

    That scales better than splitting each matrix product, and a picture's vector cannot depend on
    what else was in its batch.
    """

    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs: NDArray[Any]) -> Floats:
        return np.concatenate([self._session.run(None, {"input": one[None]})[0] for one in inputs])
