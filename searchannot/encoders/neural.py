"""SigLIP and DINOv2, from their published weights, without PyTorch."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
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


class NeuralEncoder:
    def __init__(self, settings: EncoderSettings) -> None:
        names = "config.json", "preprocessor_config.json", "model.safetensors"
        config_path, preprocessing_path, weights = model_files(settings.model, names)
        try:
            config = json.loads(config_path.read_bytes())
            if (kind := config["model_type"]) not in ("siglip", "dinov2"):
                raise EncoderError(f"{settings.model} is a {kind} model. Use a SigLIP or DINOv2 model.")
            self._pixels = pixels = Preprocessing.from_config(json.loads(preprocessing_path.read_bytes()))
            self.identity = f"{kind} sha256:{weights_digest(weights)} {pixels}"
            self.input_side = pixels.shortest_edge or pixels.side
            recipe = self.identity, settings.precision, _GRAPH_VERSION
            graph = cached(recipe, ".onnx", lambda: _build(settings, config, pixels, weights))
        except (ValueError, KeyError) as error:
            raise EncoderError(f"Cannot read the model {settings.model}: {error}. Download it again.") from error
        self._session = Session(graph)

    def encode(self, picture: Image.Image) -> Floats:
        vector = self._session(self._pixels(picture)).ravel()
        return vector / np.float32(np.linalg.norm(vector))


def _build(settings: EncoderSettings, config: dict[str, Any], pixels: Preprocessing, weights: Path) -> bytes:
    # Only a first run needs these, and they are slow to import.
    from searchannot.encoders.architectures import ARCHITECTURES, Weights
    from searchannot.encoders.graph import Graph

    _log.info("Preparing %s for this machine, which is done once", settings.model)
    graph = Graph(quantised=settings.precision == "int8")
    return graph.finish(ARCHITECTURES[config["model_type"]](graph, Weights.open(weights), config, pixels))
