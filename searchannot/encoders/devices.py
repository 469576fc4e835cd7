"""Run a graph on the processor, with ONNX Runtime's usage reports off, or on a GPU if there is enough to do."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchannot.encoders import gpus
from searchannot.encoders.compiled import blocks, suits_processor
from searchannot.encoders.compiled.tower import Tower
from searchannot.errors import EncoderError
from searchannot.indexing.arrays import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
import onnxruntime

onnxruntime.disable_telemetry_events()  # In case the caller's program imported it first.

_log = logging.getLogger(__name__)
VARIABLE = "SEARCHANNOT_DEVICE"
# The processor is done with this many inputs before a GPU has started.
_FEW = 8
_GPU_BATCH = 32
Backend = Callable[[NDArray[Any]], Floats]


class Session:
    """Runs one graph on one core. Callers get parallelism by running a picture on each of their threads.

    That scales better than splitting each matrix product, and a picture's vector cannot depend on
    what else was in its batch.
    """

    def __init__(self, graph: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs: NDArray[Any]) -> Floats:
        return np.concatenate([self.run(input=one[None]) for one in inputs])

    def run(self, **inputs: NDArray[Any]) -> Floats:
        output: Floats = self._session.run(None, inputs)[0]
        return output


class CompiledSession:
    """Runs a tower as a `Session` would, but its blocks as our kernels."""

    def __init__(self, file: Path) -> None:
        before, self._blocks, after = Tower.load(file)
        self._before, self._after = Session(before), Session(after)

    def __call__(self, inputs: NDArray[Any]) -> Floats:
        results = (blocks.run(self._blocks, tokens) for tokens in self._before(inputs))
        return np.concatenate([self._after.run(input=x[None], sizes=sizes[None, None]) for x, sizes in results])


class Runner:
    """Runs a graph on a stack of inputs, on the best device. Several threads may call it at once."""

    def __init__(self, graph: Callable[[], Path], tower: Callable[[], Path] | None = None) -> None:
        """A processor that our kernels suit runs `tower`, if there is one. Neither file is made until it is needed."""
        self._graph, self._tower, self._lock, self._seen = graph, tower, threading.Lock(), 0
        self._forced = os.environ.get(VARIABLE)
        self._device = self._forced or ("cuda" if gpus.has_gpu() else "cpu")
        self._backends: dict[str, Backend] = {}
        #: The most inputs that the device is given at once.
        self._most = _GPU_BATCH

    @property
    def batch_size(self) -> int:
        return 1 if self._device == "cpu" else _GPU_BATCH

    def __call__(self, inputs: NDArray[Any]) -> list[Floats]:
        """Return a vector of length 1 for each input."""
        with self._lock:
            self._seen += len(inputs)
            device = self._device if self._forced or self._seen > _FEW else "cpu"
            if device not in self._backends:
                self._backends[device] = self._open(device)
        outputs: list[Floats] = []
        while len(batch := inputs[len(outputs) :][: self._most]):
            try:
                outputs.extend(self._backends[device](batch))
            except MemoryError:
                if device == "cpu":
                    raise
                self._halve(len(batch))
        return [output.ravel() / np.linalg.norm(output) for output in outputs]

    def _halve(self, failed: int) -> None:
        if failed == 1:
            raise EncoderError(f"The GPU is out of memory, even for one picture. Free some, or set {VARIABLE}=cpu.")
        if failed // 2 < self._most:  # Another thread may have failed with the same size.
            self._most = failed // 2
            _log.warning("The GPU is out of memory, so its batches are halved to %s.", self._most)

    def _on_processor(self) -> Backend:
        return CompiledSession(self._tower()) if self._tower and suits_processor() else Session(self._graph())

    def _open(self, device: str) -> Backend:
        if device == "cpu":
            return self._backends.get("cpu") or self._on_processor()
        graph = self._graph()
        try:
            from searchannot.encoders.torch_session import TorchSession, gpu_count

            if device == "cuda":
                device = f"cuda:{gpus.claim(gpu_count(), insist=bool(self._forced))}"
            return TorchSession(graph, device.removeprefix("torch:"), half=device != "torch:cpu")
        # A build without CUDA raises AssertionError, and one whose CUDA libraries are broken OSError or ValueError.
        except (ImportError, RuntimeError, AssertionError, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            if self._forced:
                raise EncoderError(
                    f"PyTorch cannot start on {VARIABLE}={self._forced}: {reason}. "
                    "Install or mend the extra [gpu], or set it to cpu."
                ) from error
            _log.warning("Encoding on the processor, since PyTorch cannot use the GPU: %s", reason)
            self._device = "cpu"
            return self._open("cpu")
