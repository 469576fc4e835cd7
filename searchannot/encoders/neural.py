"""SigLIP and DINOv2, from their published weights, without PyTorch."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from searchannot.encoders.devices import Runner
from searchannot.encoders.hub import model_files
from searchannot.encoders.preprocessing import Preprocessing
from searchannot.encoders.runtime import cached, weights_digest
from searchannot.encoders.text_tower import TextTower
from searchannot.errors import EncoderError
from searchannot.indexing.arrays import Floats
from searchannot.settings import EncoderSettings

_log = logging.getLogger(__name__)
#: Raise this whenever the graph that is built from the same weights changes.
_GRAPH_VERSION = 2


class NeuralEncoder:
    def __init__(self, settings: EncoderSettings) -> None:
        self._settings = settings
        names = "config.json", "preprocessor_config.json", "model.safetensors"
        config, preprocessing, self._weights = model_files(settings.model, names)
        with self._reading_model():
            self._config = json.loads(config.read_bytes())
            if (kind := self._config["model_type"]) not in ("siglip", "dinov2"):
                raise EncoderError(f"{settings.model} is a {kind} model. Use a SigLIP or DINOv2 model.")
            published = Preprocessing.from_config(json.loads(preprocessing.read_bytes()))
        self._pixels = published if settings.side == "published" else published.at_side(settings.side)
        weights = f"{kind} sha256:{weights_digest(self._weights)}"
        # The text tower is the same at every side, so it is built once.
        self.identity, self._published = f"{weights} {self._pixels}", f"{weights} {published}"
        self.input_side = self._pixels.shortest_edge or self._pixels.side
        self._vision = self._runner("vision", self.identity)
        self.batch_size = self._vision.batch_size

    def encode(self, picture: Image.Image) -> Floats:
        return self.encode_batch([self.prepare(picture)])[0]

    def prepare(self, picture: Image.Image) -> NDArray[Any]:
        return self._pixels(picture)

    def encode_batch(self, prepared: Sequence[NDArray[Any]]) -> list[Floats]:
        return self._vision(np.concatenate(prepared))

    @cached_property
    def text_tower(self) -> TextTower | None:
        """Only a build needs it, so it loads on first use."""
        if self._config["model_type"] != "siglip":
            return None
        [pieces] = model_files(self._settings.model, ["spiece.model"])
        return TextTower(self._published, self._runner("text", self._published), pieces.read_bytes())

    def _runner(self, tower: str, identity: str) -> Runner:
        recipe = identity, tower, self._settings.precision, _GRAPH_VERSION
        with self._reading_model():
            return Runner(cached(recipe, ".onnx", lambda: self._build(tower)))

    def _build(self, tower: str) -> bytes:
        # Only a first run needs these, and they are slow to import.
        from searchannot.encoders.architectures import Weights, dinov2, siglip_text, siglip_vision
        from searchannot.encoders.graph import Graph

        _log.info("Preparing the %s model of %s, which is done once", tower, self._settings.model)
        graph, weights = Graph(quantised=self._settings.precision == "int8"), Weights.open(self._weights)
        if tower == "text":
            return graph.finish(siglip_text(graph, weights, self._config))
        vision = siglip_vision if self._config["model_type"] == "siglip" else dinov2
        return graph.finish(vision(graph, weights, self._config, self._pixels))

    @contextmanager
    def _reading_model(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError) as error:
            raise EncoderError(f"Cannot read the model {self._settings.model}: {error}. Download it again.") from error
