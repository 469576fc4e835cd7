"""Cut off the two white bands with which img2dataset makes a picture square."""

import math

import numpy as np

from searchannot.indexing.arrays import Bytes, kernel

Size = tuple[int, int]
_WHITE = 235  # JPEG leaves ripples in the bands.


def without_padding(rgb: Bytes, original_size: Size | None) -> Bytes:
    """Return a picture less its white bands, if it has them.

    The original size tells the bands from a white sky or backdrop. Without it, they must end in a clear edge.
    """
    if len(rgb) != rgb.shape[1] or min(rgb[-1, -1].tolist()) < _WHITE:
        return rgb
    width, height = original_size or (0, 0)
    if band := _band(rgb, height / width if width else None):
        return rgb[band:-band]
    if band := _band(rgb.swapaxes(0, 1), width / height if height else None):
        return rgb[:, band:-band]
    return rgb


def _band(lines: Bytes, filled: float | None) -> int:
    """Return the lines of padding at each end, given the share of lines that are picture."""
    side = len(lines)
    blank, clear_edge = _blank_lines(np.broadcast_to(lines, lines.shape))  # Read-only, or it would be compiled twice.
    # Without the share, one line more, because the line on the edge is a blend of band and picture.
    band = (blank + 1 if blank > 1 and clear_edge else 0) if filled is None else math.ceil(side * (1 - filled) / 2)
    # A crawl that was cropped to a square has the same sizes, but no white where the bands would be.
    return band if 0 < band <= blank + 2 and 2 * band < side else 0


@kernel
def _blank_lines(lines: Bytes) -> tuple[int, bool]:
    """Return how many lines are white at both ends, and whether one of the next two is mostly not."""
    for blank in range(len(lines)):
        whiteness = _whiteness(lines, blank)
        if whiteness < 0.9:
            return blank, min(whiteness, _whiteness(lines, min(blank + 1, len(lines) - 1))) < 0.5
    return len(lines), False


@kernel
def _whiteness(lines: Bytes, depth: int) -> float:
    """Return the share of white in the less white of the two lines that are this far from an end."""
    fewest = len(lines)
    for line in (lines[depth], lines[-1 - depth]):
        white = 0
        for at in range(len(line)):
            white += 299 * line[at, 0] + 587 * line[at, 1] + 114 * line[at, 2] + 500 >= 1000 * _WHITE
        fewest = min(fewest, white)
    return fewest / len(lines)
