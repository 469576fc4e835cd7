"""Pictures in, vectors out."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, cast, runtime_checkable

from numpy.typing import NDArray
from PIL import Image

from searchannot.encoders import external
from searchannot.encoders.families import FAMILIES
from searchannot.indexing.arrays import Floats
from searchannot.settings import EncoderSettings

#: The classic features, by the name that `encoder.model` gives. Any other name is a neural model's.
FEATURES = {
    "global64": "searchannot.encoders.global_feature:BatchedGlobalFeature",
    "hsv-gabor": "searchannot.encoders.colour_texture:ColourTexture",
}


class Encoder(Protocol):
    """Gives a picture a vector.

    An encoder may also have a `text_tower`, which gives a sentence a vector in the same space; a `revision`: the
    commit on the hub that its model came from; and an `arithmetic`: whatever else changes its vectors' last digits.
    """

    #: Names the weights and the preprocessing. Vectors compare only if their identities are equal.
    identity: str
    #: The side, in pixels, to which it shrinks a picture.
    input_side: int

    def encode(self, picture: Image.Image) -> Floats:
        """Return an RGB picture's vector. Several threads call this at once."""


@runtime_checkable
class BatchEncoder(Encoder, Protocol):
    #: How many pictures it should be given at once.
    batch_size: int

    def prepare(self, picture: Image.Image) -> NDArray[Any]:
        """Return the little that the encoder needs of one picture."""

    def encode_batch(self, prepared: Sequence[NDArray[Any]]) -> list[Floats]:
        """Return a vector for each prepared picture. Several threads call this at once."""


def has_weights(model: str) -> bool:
    return model != external.MODEL and model not in FEATURES


def has_text_tower(identity: str) -> bool:
    """Tell from an encoder's identity, with no model loaded, whether it reads sentences."""
    family = FAMILIES.get(identity.partition(" ")[0])
    return bool(family and family.text)


def with_model(settings: EncoderSettings, model: str) -> EncoderSettings:
    """Return the settings for the model that `--model` names. The same weights in another place keep their tokens."""
    published = settings.with_model(model)
    if settings.tokens == "all" or not has_weights(model):
        return published
    from searchannot.encoders.neural import fits_tokens

    fewer = published.model_copy(update={"tokens": settings.tokens})
    return fewer if fits_tokens(fewer) else published


def load_encoder(settings: EncoderSettings, identity: str | None = None) -> Encoder:
    """Import and load only the encoder that is asked for.

    `identity` is the one that a collection recorded. It finds that collection's weights, whatever has become of the
    hub's latest, and is all there is to know of vectors made elsewhere. Without it the encoder is for new vectors, so
    its model and its side are checked whole.
    """
    if settings.model == external.MODEL:
        return external.External.of_identity(identity)
    if settings.model in FEATURES:
        return cast(Encoder, resolve_name(FEATURES[settings.model])())
    from searchannot.encoders.neural import load_neural

    return load_neural(settings, identity)
