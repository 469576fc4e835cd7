"""Cut off the two white bands with which img2dataset makes a picture square."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Size = tuple[int, int]
_WHITE = 235  # JPEG leaves ripples in the bands.


def without_padding(picture: Image.Image, original_size: Size | None) -> Image.Image:
    """The original size tells the bands from a white sky or backdrop. Without it, they must end in a clear edge."""
    side = picture.width
    if side != picture.height or np.min(picture.getpixel((side - 1, side - 1)) or 0) < _WHITE:
        return picture
    white = np.asarray(picture.convert("L")) >= _WHITE
    width, height = original_size or (0, 0)
    if band := _band(white.mean(axis=1), height / width if width else None):
        return picture.crop((0, band, side, side - band))
    if band := _band(white.mean(axis=0), width / height if height else None):
        return picture.crop((band, 0, side - band, side))
    return picture


def _band(whiteness: NDArray[np.float64], filled: float | None) -> int:
    """The lines of padding at each end, given each line's share of white and the share of lines that are picture."""
    side = len(whiteness)
    from_the_edge = np.minimum(whiteness, whiteness[::-1])
    blank = int(np.argmax(from_the_edge < 0.9)) if from_the_edge.min() < 0.9 else side
    if filled is None:
        # One line more, because the line on the edge is a blend of band and picture.
        band = blank + 1 if 1 < blank < side and from_the_edge[blank : blank + 2].min() < 0.5 else 0
    else:
        band = math.ceil(side * (1 - filled) / 2)
    # A crawl that was cropped to a square has the same sizes, but no white where the bands would be.
    return band if 0 < band <= blank + 2 and 2 * band < side else 0
