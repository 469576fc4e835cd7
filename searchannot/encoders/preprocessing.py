"""Resize and crop a picture as a model's publisher specifies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image


@dataclass(frozen=True)
class Preprocessing:
    """Squash to `side` pixels square or, given `shortest_edge`, scale to that and crop the centre."""

    side: int
    shortest_edge: int | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resample: Image.Resampling

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Read the contents of a `preprocessor_config.json`. CLIP's gives each size as a bare number."""
        edge = size if isinstance(size := config["size"], int) else size.get("shortest_edge")
        seen = config["crop_size"] if edge else size
        side = seen if isinstance(seen, int) else seen["height"]
        resample = Image.Resampling(config.get("resample", Image.Resampling.BICUBIC))
        return cls(side, edge, tuple(config["image_mean"]), tuple(config["image_std"]), resample)

    def at_side(self, side: int) -> Self:
        """Return the same view of a picture, in another number of pixels."""
        edge = self.shortest_edge and round(self.shortest_edge * side / self.side)
        return replace(self, side=side, shortest_edge=edge)

    def __str__(self) -> str:
        shape = f"crop {self.side} of {self.shortest_edge}" if self.shortest_edge else f"squash to {self.side}"
        return f"{self.resample.name.lower()} {shape}, mean {list(self.mean)}, std {list(self.std)}"

    def __call__(self, picture: Image.Image) -> NDArray[np.uint8]:
        """Return the pixels that the model sees, of shape (1, side, side, 3)."""
        box = None
        if self.shortest_edge:
            # Only the crop is resampled, so a long thin banner costs no more than a photo.
            width, height = picture.size
            short = min(width, height)
            spans = []
            for length in (width, height):
                scaled = self.shortest_edge * length // short
                start = (scaled - self.side) // 2
                spans.append((start * length / scaled, (start + self.side) * length / scaled))
            box = (spans[0][0], spans[1][0], spans[0][1], spans[1][1])
        return np.asarray(picture.resize((self.side, self.side), self.resample, box))[None]
