"""A picture's sketch: so few pixels that a collection can keep them, and enough to tell a copy from a look-alike."""

import numpy as np
from PIL import Image

from searchannot.indexing.arrays import Bytes, Floats, Ints, kernel
from searchannot.pictures import open_picture

#: A sketch is a square of brightness, two smaller ones of colour, and the picture's size in pixels and in bytes.
_SIDE, _COLOUR_SIDE, _SIZE = 24, 8, np.dtype("<u8")
_PIXELS = _SIDE**2 + 2 * _COLOUR_SIDE**2
SKETCH_BYTES = _PIXELS + _SIZE.itemsize
#: An outline is the mean brightness in each cell of a 4 x 4 grid, and that size again.
CELLS = 16
OUTLINE_BYTES = CELLS + _SIZE.itemsize

# One picture may show from this share of the other's width and height to its inverse, and lie this far off centre.
_LEAST_SCALE, _MOST_SHIFT = 0.7, 0.15 * _SIDE
_FIRST_SCALES, _COARSE_STEPS, _FINE_STEPS = (1.0, 0.88, 1.14), 4, 5
# Resampling and compression move a pixel by up to so many levels, with these shares of the picture's contrast, and of
# the slope and the bend at that pixel. For colour it is so many levels, and a share of the contrast there.
_NOISE, _OF_CONTRAST, _OF_SLOPE, _OF_BEND = 1.3, 0.05, 0.026, 0.105
_COLOUR_NOISE, _OF_COLOUR_CONTRAST = 1.55, 0.13
# Past this many times the allowance, a coarse alignment will not come good.
_HOPELESS = 5.0


def sketch_of(picture: Image.Image, content: bytes) -> bytes:
    """Return the sketch of an RGB picture, which was decoded from the file `content`, perhaps at a smaller size."""
    small = picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=3).convert("YCbCr")
    colours = small.reduce(_SIDE // _COLOUR_SIDE)
    with open_picture(content) as whole:
        size = (whole.width * whole.height << 32 | len(content)).to_bytes(8, "little")
    return small.tobytes("raw", "Y") + colours.tobytes("raw", "Cb") + colours.tobytes("raw", "Cr") + size


def outlines_of(sketches: Bytes) -> Bytes:
    """Return the outline of each sketch. Saving a picture again, at any size, all but leaves that as it was."""
    cells = sketches[:, : _SIDE**2].reshape(-1, 4, _SIDE // 4, 4, _SIDE // 4).mean(axis=(2, 4), dtype=np.float32)
    return np.hstack([cells.reshape(-1, CELLS).round().astype(np.uint8), sketches[:, _PIXELS:]])


def sizes_in(outlines: Bytes) -> Ints:
    """Return the size that each outline records, which is 0 for a row without a sketch."""
    return np.ascontiguousarray(outlines[:, CELLS:]).view(_SIZE).ravel().astype(np.int64)


@kernel
def differences(firsts: Floats, seconds: Floats) -> Floats:
    """Return how far each pair of sketches differ once they are aligned. Near-copies differ by at most 1."""
    found, errors = np.empty(len(firsts), np.float32), np.empty((2, _SIDE**2), np.float32)
    for pair in range(len(found)):
        one, other, warp, least = firsts[pair], seconds[pair], np.zeros(4), np.inf
        for scale in _FIRST_SCALES:
            tried = np.array([scale, 0.0, scale, 0.0])
            for _ in range(_COARSE_STEPS):
                error = _align(one, other, tried, 2, errors)
            if error < least:
                warp, least = tried, error
        if least < _HOPELESS:
            if warp[0] * warp[2] < 1:  # Resampling blurs, so it is done to the closer view, which is the sharper.
                one, other = other, one
                warp = np.array([1 / warp[0], -warp[1] / warp[0], 1 / warp[2], -warp[3] / warp[2]])
            for _ in range(_FINE_STEPS):
                least = _align(one, other, warp, 1, errors)
            for start in range(_SIDE**2, _PIXELS, _COLOUR_SIDE**2):
                plane = slice(start, start + _COLOUR_SIDE**2)
                least = max(least, _colour_difference(one[plane], other[plane], warp))
        found[pair] = least
    return found


@kernel
def _align(first: Floats, second: Floats, warp: Floats, stride: int, errors: Floats) -> float:
    """Return how far two sketches' brightness differs under a warp, and improve that by a step of Lucas-Kanade.

    A warp is a scale and a shift across, and then down. The difference is the 4-norm of each pixel's error over its
    allowance, so a small print on the same shirt counts for more than noise all over.
    """
    one, other = first[: _SIDE**2].reshape(_SIDE, _SIDE), second[: _SIDE**2].reshape(_SIDE, _SIDE)
    middle, products, slopes, count, contrast = (_SIDE - 1) / 2, np.eye(4), np.zeros(4), 0, 0.0
    for y in range(1, _SIDE - 1, stride):
        down = middle + warp[2] * (y - middle) + warp[3]
        for x in range(1, _SIDE - 1, stride):
            across = middle + warp[0] * (x - middle) + warp[1]
            if not (min(across, down) >= 0.5 and max(across, down) <= _SIDE - 1.5):
                continue
            own, left, right, above, below = (
                other[y, x],
                other[y, x - 1],
                other[y, x + 1],
                other[y - 1, x],
                other[y + 1, x],
            )
            error = _between(one, across, down) - own
            by_x, by_y = (right - left) / 2 / warp[0], (below - above) / 2 / warp[2]
            effects = by_x * (x - middle), by_x, by_y * (y - middle), by_y
            for row in range(4):
                slopes[row] += effects[row] * error
                for column in range(4):
                    products[row, column] += effects[row] * effects[column]
            steepness, bend = by_x**2 + by_y**2, abs(left + right - 2 * own) + abs(above + below - 2 * own)
            errors[0, count], errors[1, count] = error, _OF_SLOPE * np.sqrt(steepness) + _OF_BEND * bend
            count, contrast = count + 1, contrast + steepness
    for _ in range(4):  # The four are nearly independent, so Gauss and Seidel's method solves for them at once.
        for row in range(4):
            step = slopes[row] / products[row, row]
            warp[row] -= step
            for column in range(4):
                slopes[column] -= step * products[column, row]
    for axis in (0, 2):
        warp[axis] = min(max(warp[axis], _LEAST_SCALE), 1 / _LEAST_SCALE)
        warp[axis + 1] = min(max(warp[axis + 1], -_MOST_SHIFT), _MOST_SHIFT)
    total, contrast = 0.0, np.sqrt(contrast / count)
    for pixel in range(count):
        total += (errors[0, pixel] / (_NOISE + _OF_CONTRAST * contrast + errors[1, pixel])) ** 4
    return float((total / count) ** 0.25)


@kernel
def _colour_difference(first: Floats, second: Floats, warp: Floats) -> float:
    side, total, count = _COLOUR_SIDE, 0.0, 0
    one, other, middle = first.reshape(side, side), second.reshape(side, side), (side - 1) / 2
    for y in range(1, side - 1):
        down = middle + warp[2] * (y - middle) + warp[3] * side / _SIDE
        for x in range(1, side - 1):
            across = middle + warp[0] * (x - middle) + warp[1] * side / _SIDE
            if min(across, down) >= 0 and max(across, down) < side - 1:
                own = other[y, x]
                contrast = abs(other[y, x - 1] - own) + abs(other[y, x + 1] - own)
                contrast += abs(other[y - 1, x] - own) + abs(other[y + 1, x] - own)
                total += ((_between(one, across, down) - own) / (_COLOUR_NOISE + _OF_COLOUR_CONTRAST * contrast)) ** 4
                count += 1
    return float((total / count) ** 0.25)


@kernel
def _between(plane: Floats, across: float, down: float) -> float:
    x, y = int(across), int(down)
    upper = plane[y, x] + (across - x) * (plane[y, x + 1] - plane[y, x])
    lower = plane[y + 1, x] + (across - x) * (plane[y + 1, x + 1] - plane[y + 1, x])
    return float(upper + (down - y) * (lower - upper))
