"""SigLIP and DINOv2, from their published weights, without PyTorch."""

import json
import logging
import string
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from indexing.arrays import Floats
from searchannot.encoders.hub import model_files
from searchannot.encoders.preprocessing import Preprocessing
from searchannot.encoders.runtime import Session, cached, weights_digest
from searchannot.errors import EncoderError
from searchannot.settings import EncoderSettings

_log = logging.getLogger(__name__)
#: Raise this whenever the graph that is built from the same weights changes.
_GRAPH_VERSION = 1
_SENTENCE_TOKENS = 64
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class NeuralEncoder:
    def __init__(self, settings: EncoderSettings) -> None:
        self._settings = settings
        names = "config.json", "preprocessor_config.json", "model.safetensors"
        config, preprocessing, self._weights = model_files(settings.model, names)
        with self._reading_model():
            self._config = json.loads(config.read_bytes())
            if (kind := self._config["model_type"]) not in ("siglip", "dinov2"):
                raise EncoderError(f"{settings.model} is a {kind} model. Use a SigLIP or DINOv2 model.")
            self._pixels = Preprocessing.from_config(json.loads(preprocessing.read_bytes()))
        self.identity = f"{kind} sha256:{weights_digest(self._weights)} {self._pixels}"
        self.input_side = self._pixels.shortest_edge or self._pixels.side
        self._vision = self._session("vision")

    def encode(self, picture: Image.Image) -> Floats:
        return _unit(self._vision(self._pixels(picture)))

    @cached_property
    def text_tower(self) -> "TextTower | None":
        """Only a build needs it, so it loads on first use."""
        if self._config["model_type"] != "siglip":
            return None
        [pieces] = model_files(self._settings.model, ["spiece.model"])
        return TextTower(self._session("text"), pieces.read_bytes())

    def _session(self, tower: str) -> Session:
        recipe = self.identity, tower, self._settings.precision, _GRAPH_VERSION
        with self._reading_model():
            return Session(cached(recipe, ".onnx", lambda: self._build(tower)))

    def _build(self, tower: str) -> bytes:
        # Only a first run needs these, and they are slow to import.
        from searchannot.encoders.architectures import Weights, dinov2, siglip_text, siglip_vision
        from searchannot.encoders.graph import Graph

        _log.info("Preparing the %s model of %s, which is done once", tower, self._settings.model)
        graph, weights = Graph(quantised=self._settings.precision == "int8"), Weights.open(self._weights)
        if tower == "text":
            return graph.finish(siglip_text(graph, weights, self._config))
        if self._config["model_type"] == "siglip":
            return graph.finish(siglip_vision(graph, weights, self._config, self._pixels))
        return graph.finish(dinov2(graph, weights, self._config, self._pixels))

    @contextmanager
    def _reading_model(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError) as error:
            raise EncoderError(f"Cannot read the model {self._settings.model}: {error}. Download it again.") from error


class TextTower:
    """Gives a sentence a vector in the pictures' space. Several threads may call it at once."""

    def __init__(self, session: Session, pieces: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._session, self._pieces = session, SentencePieceProcessor(model_proto=pieces)

    def __call__(self, sentence: str) -> Floats:
        """SigLIP was trained on lower case without punctuation, padded with its end token."""
        tokens = self._pieces.encode(sentence.lower().translate(_WITHOUT_PUNCTUATION))[: _SENTENCE_TOKENS - 1]
        padding = [self._pieces.eos_id()] * (_SENTENCE_TOKENS - len(tokens))
        return _unit(self._session(np.array([tokens + padding], np.int64)))


def _unit(output: NDArray[Any]) -> Floats:
    return np.asarray(output.ravel() / np.linalg.norm(output))
