"""Vectors made elsewhere, and the encoder of a collection that has not been told which model made them."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from searchannot.errors import EncoderError
from searchannot.indexing.arrays import Floats

MODEL = "external"
ADVICE = "Give vectors from the same model, or name it with `build --model`, after which it takes pictures too."


class External:
    """Stands for an unknown model, of which only the number of dimensions can be checked."""

    input_side = 1

    def __init__(self, dimensions: int) -> None:
        self.identity = f"{MODEL}/{dimensions}"

    @classmethod
    def of_identity(cls, identity: str | None) -> Self:
        if not (dimensions := dimensions_in(identity or "")):
            raise EncoderError(f'The encoder "{MODEL}" takes vectors only: a .npy or .npz file, or a folder of them.')
        return cls(dimensions)

    def encode(self, picture: Image.Image) -> Floats:
        raise EncoderError(f"The collection holds vectors made elsewhere, and cannot encode a picture. {ADVICE}")


def dimensions_in(identity: str) -> int | None:
    """Return the length of an unknown model's vectors, or None if the identity is a real encoder's."""
    model, _, dimensions = identity.partition("/")
    return int(dimensions) if model == MODEL else None


def unit(vector: NDArray[Any]) -> Floats:
    """Return a vector at length 1, as a neural encoder gives it. One that has no length stays as it is."""
    vector = vector.astype(np.float32, copy=False)  # Squares overflow float16.
    scaled: Floats = vector / (np.sqrt(vector @ vector) or 1)
    return scaled
