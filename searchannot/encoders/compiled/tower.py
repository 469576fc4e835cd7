"""The file of a tower whose blocks run as kernels."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from searchannot.encoders.compiled.blocks import Blocks
from searchannot.encoders.compiled.layers import Layers
from searchannot.indexing.lanes import aligned_empty


class Tower(NamedTuple):
    """The blocks, between the ONNX graph that makes their tokens and the one that makes a vector of those."""

    before: bytes
    blocks: Blocks
    after: bytes

    def saved(self) -> bytes:
        arrays = {"before": np.frombuffer(self.before, np.uint8), "after": np.frombuffer(self.after, np.uint8)}
        for name, own in self.blocks._asdict().items():
            arrays |= (
                {f"{name}.{n}": part for n, part in own._asdict().items()} if isinstance(own, Layers) else {name: own}
            )
        return safetensors.numpy.save(arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with safetensors.safe_open(path, "np") as file:

            def read(name: str) -> Any:
                if name in file.keys():  # noqa: SIM118
                    return _aligned(file.get_tensor(name))
                return Layers(*(read(f"{name}.{part}") for part in Layers._fields))

            return cls(read("before").tobytes(), Blocks(*map(read, Blocks._fields)), read("after").tobytes())


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that begins on a cache line. It is made outside numba, since NumPy asks for huge pages."""
    allocate: Any = aligned_empty
    copy: NDArray[Any] = allocate.py_func(array.size, array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
