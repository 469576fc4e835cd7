"""The encoder of a collection whose vectors were made elsewhere."""

from typing import Self

from PIL import Image

from searchannot.errors import EncoderError
from searchannot.indexing.arrays import Floats

MODEL = "external"


class External:
    """Stands for an unknown model, of which only the number of dimensions can be checked."""

    input_side = 1

    def __init__(self, dimensions: int) -> None:
        self.identity = f"{MODEL}/{dimensions}"

    @classmethod
    def of_identity(cls, identity: str | None) -> Self:
        model, _, dimensions = (identity or "").partition("/")
        if model != MODEL:
            raise EncoderError(f'The encoder "{MODEL}" takes vectors only: a clip-retrieval folder or a .npy file.')
        return cls(int(dimensions))

    def encode(self, picture: Image.Image) -> Floats:
        raise refusal(self.identity, "the input", None)


def check_input(identity: str, name: str, dimensions: int | None) -> None:
    """Raise unless the encoder takes vectors of `dimensions` or, if that is None, pictures."""
    if identity.startswith(f"{MODEL}/") if dimensions is None else identity != External(dimensions).identity:
        raise refusal(identity, name, dimensions)


def refusal(identity: str, name: str, dimensions: int | None) -> EncoderError:
    given = f"has {dimensions}-d vectors made elsewhere" if dimensions else "has pictures"
    if identity.startswith(f"{MODEL}/"):
        return EncoderError(
            f"The collection takes {identity.partition('/')[2]}-d vectors made elsewhere, but {name} {given}. "
            "Give vectors from the same model, as a clip-retrieval folder or a .npy file."
        )
    return EncoderError(
        f"The collection encodes pictures itself, but {name} {given}, which cannot be compared with its own. "
        "Give the pictures, or build a separate collection from vectors alone."
    )
