"""SigLIP, CLIP and DINOv2, from their published weights, without PyTorch."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from searchannot.caches import cached
from searchannot.encoders import compiled
from searchannot.encoders.devices import Runner
from searchannot.encoders.families import FAMILIES
from searchannot.encoders.hub import Snapshot, snapshot, snapshots
from searchannot.encoders.preprocessing import Preprocessing
from searchannot.encoders.reduction import Reduction
from searchannot.encoders.text_tower import ClipTokeniser, TextTower, Tokeniser
from searchannot.errors import EncoderError, SearchannotError, SettingsError
from searchannot.indexing.arrays import Floats
from searchannot.settings import EncoderSettings

_log = logging.getLogger(__name__)
#: Raise this whenever the graph that is built from the same weights changes.
_GRAPH_VERSION = 5
_COMPILED = ".tower"


def load_neural(settings: EncoderSettings, identity: str | None) -> "NeuralEncoder":
    """Return the encoder of the collection that recorded `identity` or, without that, one that is checked whole."""
    if identity:
        return _with_identity(settings, identity)
    encoder = NeuralEncoder(settings, snapshot(settings.model, settings.revision))
    encoder.check()
    return encoder


def _with_identity(settings: EncoderSettings, identity: str) -> "NeuralEncoder":
    """Return the version that has the identity's weights, or else another, for the caller to say how they differ."""
    others, failures = [], []
    for files in snapshots(settings.model, settings.revision):
        try:
            encoder = NeuralEncoder(settings, files, bicubic=" bicubic " in identity)
        except EncoderError as error:
            failures.append(error)
            continue
        if files.digest in identity:
            return encoder
        others.append(encoder)
    if not others:
        raise failures[0]
    for failure in failures[:1]:
        _log.warning("%s", failure)
    return others[0]


def fits_tokens(settings: EncoderSettings) -> bool:
    """Tell whether the settings' fewer tokens were fitted to their model's weights."""
    return bool(Reduction.find(settings.tokens, snapshot(settings.model, settings.revision).digest))


def _reduction(settings: EncoderSettings, files: Snapshot) -> Reduction | None:
    if settings.tokens == "all":
        return None
    if settings.side != "published":
        raise SettingsError(f'encoder.side = {settings.side} needs encoder.tokens = "all", not "{settings.tokens}".')
    if reduction := Reduction.find(settings.tokens, files.digest):
        return reduction
    raise EncoderError(
        f'encoder.tokens = "{settings.tokens}" was fitted to other weights than those of {settings.model}. Use "all".'
    )


class NeuralEncoder:
    """One version of a model. Each of its towers is made ready when it is first used."""

    def __init__(self, settings: EncoderSettings, files: Snapshot, *, bicubic: bool = False) -> None:
        """`bicubic` overrides the publisher's filter, for collections from when every model was given that one."""
        self._settings, self._files = settings, files
        with self._reading_model():
            self._config = json.loads(files.read("config.json")[1])
            self._kind = self._config["model_type"]
            if self._kind not in FAMILIES:
                raise EncoderError(
                    f"{settings.model} is a {self._kind} model. Use SigLIP, fixed-size SigLIP 2, CLIP or DINOv2."
                )
            self._family = FAMILIES[self._kind]
            self._towers = self._family.completed(self._config)
            published = Preprocessing.from_config(json.loads(files.read("preprocessor_config.json")[1]))
        self._is_quantised = settings.precision == "int8" and self._family.takes_int8
        self._published = replace(published, resample=Image.Resampling.BICUBIC) if bicubic else published
        self._reduction = reduction = _reduction(settings, files)
        side = reduction.side if reduction else settings.side
        self._pixels = self._published if side == "published" else self._published.at_side(side)
        self._weights = f"{self._kind} sha256:{files.digest}"
        tokens = f", tokens {settings.tokens} {reduction.checksum:08x}" if reduction else ""
        self.identity = f"{self._weights} {self._pixels}{tokens}"
        #: The settings that change a vector's last digits, but not the identity.
        self.arithmetic = settings.precision, settings.kernels
        #: The commit on the hub that the model came from, or None for a folder.
        self.revision = files.revision
        self.input_side = self._pixels.shortest_edge or self._pixels.side
        self._vision = Runner(*self._makers("vision"))
        self.batch_size = self._vision.batch_size

    def encode(self, picture: Image.Image) -> Floats:
        return self.encode_batch([self.prepare(picture)])[0]

    def prepare(self, picture: Image.Image) -> NDArray[Any]:
        return self._pixels(picture)

    def encode_batch(self, prepared: Sequence[NDArray[Any]]) -> list[Floats]:
        return self._vision(np.concatenate(prepared))

    @cached_property
    def text_tower(self) -> TextTower | None:
        """The tower is the same at every side and with any tokens, so its identity has the published one."""
        if not self._family.text:
            return None
        with self._reading_model():
            config, (name, content) = self._towers["text_config"], self._files.read(*self._family.tokenisers)
            length = config["max_position_embeddings"]
            tokeniser = ClipTokeniser(content, length) if self._kind == "clip" else Tokeniser(name, content, length)
            file = self._prepared("embeddings", ".float32")
            embeddings = np.memmap(file, np.float32, "r").reshape(-1, config["hidden_size"])
            return TextTower(f"{self._weights} {self._published}", tokeniser, embeddings, Runner(*self._makers("text")))

    def check(self) -> None:
        """Raise unless the whole model works at this side. A model that has passed is not run again."""
        with self._reading_model():
            if not self._reduction:
                self._check_side()
            tokeniser = bool(self._family.text) and crc32(self._files.read(*self._family.tokenisers)[1])
            cached((self._recipe(self.identity), tokeniser), ".passed", self._try_towers)

    def _check_side(self) -> None:
        side, published = self._pixels.side, self._published.side
        patch = self._towers.get("vision_config", self._towers)["patch_size"]
        least, most = (share * published for share in self._family.sides)
        sides = sorted({published, *(own for own in range(patch, 1025, patch) if least <= own <= most)})
        if side not in sides:
            raise SettingsError(
                f"encoder.side must be a multiple of this model's patch of {patch}, not {side}."
                if side % patch
                else f"encoder.side = {side} would spoil this model's vectors. Use from {sides[0]} to {sides[-1]}, "
                "or the preset `fast`."
            )

    def _try_towers(self) -> bytes:
        picture = self.encode(Image.linear_gradient("L").convert("RGB"))
        sentence = self.text_tower("a gradient") if self.text_tower else picture
        if len(picture) != len(sentence):
            raise ValueError(f"its pictures have {len(picture)} dimensions, but its sentences have {len(sentence)}")
        if not np.isfinite(picture @ sentence):
            raise ValueError("its vectors are not finite")
        return b""

    def _recipe(self, *facts: object) -> object:
        return *facts, self._config, self._settings.precision, _GRAPH_VERSION

    def make_every_file(self) -> None:
        """Fill the cache for every kind of processor and for a GPU, where use would fill it only for this device."""
        for part in ("vision", "text") if self._family.text else ("vision",):
            for make in self._makers(part):
                make()

    def _makers(self, part: str) -> list[Callable[[], Path]]:
        """Return what makes a tower's graph and, if our kernels suit it, what makes their file."""
        may = self._settings.kernels and self._kind == "siglip" and self._is_quantised
        suits = may and compiled.suits_tower(self._towers[f"{part}_config"])
        return [partial(self._prepared, part, suffix) for suffix in ([".onnx", _COMPILED] if suits else [".onnx"])]

    def _prepared(self, part: str, suffix: str) -> Path:
        recipe = self._recipe(part, self.identity if part == "vision" else self._weights)
        with self._reading_model():
            return cached(recipe, suffix, lambda: self._build(part, suffix))

    def _build(self, part: str, suffix: str) -> bytes | memoryview:
        # Only a first run needs these, and they are slow to import.
        from searchannot.encoders import architectures
        from searchannot.encoders.graph import Graph

        _log.info("Preparing the %s part of %s, which is done once", part, self._settings.model)
        graph = Graph(quantised=self._is_quantised, compiled=suffix == _COMPILED)
        weights = architectures.Weights.open(self._files.weights())
        if part == "embeddings":
            return architectures.token_embeddings(weights).data
        if part == "text":
            return graph.finish(architectures.TEXT[self._kind](graph, weights, self._towers))
        tower = graph, weights, self._towers, self._pixels
        if self._reduction:
            return graph.finish(architectures.reduced_siglip_vision(*tower, self._reduction))
        return graph.finish(architectures.VISION[self._kind](*tower))

    @contextmanager
    def _reading_model(self) -> Iterator[None]:
        try:
            yield
        except (SearchannotError, OSError, MemoryError):
            raise
        except Exception as error:  # Each library has its own errors for a file or a shape that it cannot take.
            reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(". \n")
            raise EncoderError(
                f"Cannot use the model {self._settings.model}: {reason}. Get it again, or choose another."
            ) from error
