"""What lets one model give nearly its published vectors from fewer tokens. bench/fit_reductions.py makes the files."""

import io
from dataclasses import dataclass
from importlib import resources
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from searchannot.indexing.arrays import Flags, Floats

_FILES = resources.files("searchannot.configs")
#: The file in configs/, by `encoder.tokens` and the weights' digest.
FILE = "tokens-{}-{:.16}.npz"


@dataclass(frozen=True)
class Reduction:
    #: Changes whenever the file does, and so the vectors.
    checksum: int
    #: The side, in pixels, of the square that the model sees.
    side: int
    #: The number of tokens that leave each block.
    counts: list[int]
    #: The position embeddings: first of any tokens that have no patch, then of the patches.
    positions: Floats
    registers: Flags
    #: By a tensor's name, what is added to it. For a matrix, the two factors of that are NAME.up and NAME.down.
    corrections: "np.lib.npyio.NpzFile[Any]"

    @classmethod
    def find(cls, tokens: str, digest: str) -> Self | None:
        """Return the reduction that was fitted to the weights with this digest, if one was."""
        if not (file := _FILES / FILE.format(tokens, digest)).is_file():
            return None
        arrays = np.load(io.BytesIO(content := file.read_bytes()))
        side, counts, positions = int(arrays["side"]), arrays["counts"].tolist(), _floats(arrays["positions"])
        return cls(crc32(content), side, counts, positions, arrays["registers"], arrays)

    def corrected(self, name: str, tensor: Floats) -> Floats:
        if f"{name}.up" in self.corrections:
            return tensor + _floats(self.corrections[f"{name}.up"]) @ _floats(self.corrections[f"{name}.down"])
        return tensor + _floats(self.corrections[name]) if name in self.corrections else tensor


def _floats(array: NDArray[Any]) -> Floats:
    return array.astype(np.float32)
