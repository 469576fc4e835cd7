"""A picture's sketch: so few pixels that a collection can keep them, and enough to tell a copy from a look-alike."""

import numpy as np

from searchannot.indexing.arrays import Bytes, Floats, Ints, kernel, leaf
from searchannot.pictures import pixel_count

#: A sketch is a square of brightness, two smaller ones of colour, and the picture's size in pixels and in bytes.
_SIDE, _COLOUR_SIDE, _SIZE = 24, 8, np.dtype("<u8")
_PIXELS = _SIDE**2 + 2 * _COLOUR_SIDE**2
SKETCH_BYTES = _PIXELS + _SIZE.itemsize
#: So many pixels along a side are plenty, and a picture may be millions wide.
_MOST_READ = 4096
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
_MIDDLE = (_SIDE - 1) / 2
# The rows of the array in which two sketches are aligned. `_PLACES` has one for each axis, and `_EFFECTS` four.
_X, _Y, _OWN, _BY_X, _BY_Y, _BEND, _ERROR, _INSIDE, _LINE, _PLACES, _EFFECTS, _ROWS_OF_WORK = *range(10), 11, 15


def sketch_of(rgb: Bytes, content: bytes) -> bytes:
    """Return the sketch of some RGB pixels, which were decoded from the file `content`, perhaps at a smaller size."""
    rgb = rgb[:: 1 + len(rgb) // _MOST_READ, :: 1 + rgb.shape[1] // _MOST_READ]
    lines = np.ascontiguousarray(rgb).reshape(len(rgb), -1)
    lines.flags.writeable = False  # Pillow's pixels are read-only, and the kernel would be compiled twice.
    return _planes(lines).tobytes() + (pixel_count(content) << 32 | len(content)).to_bytes(8, "little")


@kernel
def _planes(lines: Bytes) -> Bytes:
    """Return the Y, Cb and Cr of a sketch, given lines of RGB."""
    squashed = _resampled(lines).reshape(_SIDE, -1, 3)
    columns = np.ascontiguousarray(squashed.transpose(1, 0, 2)).reshape(-1, 3 * _SIDE)
    small, cell = np.rint(_resampled(columns)).reshape(_SIDE, _SIDE, 3), _SIDE // _COLOUR_SIDE
    planes, colours = np.empty(_PIXELS, np.uint8), np.zeros((2, _COLOUR_SIDE, _COLOUR_SIDE))
    for x in range(_SIDE):
        for y in range(_SIDE):
            red, green, blue = int(small[x, y, 0]), int(small[x, y, 1]), int(small[x, y, 2])
            planes[y * _SIDE + x] = (299 * red + 587 * green + 114 * blue) // 1000
            colours[0, y // cell, x // cell] += (128_000 - 169 * red - 331 * green + 500 * blue) // 1000
            colours[1, y // cell, x // cell] += (128_000 + 500 * red - 419 * green - 81 * blue) // 1000
    for position, total in enumerate(colours.ravel()):
        planes[_SIDE**2 + position] = int(total / cell**2 + 0.5)
    return planes


@kernel
def _resampled(lines: np.ndarray) -> Floats:
    """Return as many lines as a sketch has, each a mean of those near it under a triangle, as in Pillow's bilinear."""
    step, found = len(lines) / _SIDE, np.zeros((_SIDE, lines.shape[1]), np.float32)
    reach = max(step, 1.0)
    for target in range(_SIDE):
        middle, total = (target + 0.5) * step, np.float32(0)
        for source in range(max(int(middle - reach + 0.5), 0), min(int(middle + reach + 0.5), len(lines))):
            weight = np.float32(1 - abs(source + 0.5 - middle) / reach)
            total += weight
            for at in range(lines.shape[1]):
                found[target, at] += weight * np.float32(lines[source, at])
        for at in range(lines.shape[1]):
            found[target, at] /= total
    return found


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
    found, work = np.empty(len(firsts), np.float32), np.empty((_ROWS_OF_WORK, _SIDE**2), np.float32)
    for pair in range(len(found)):
        one, other, warp, least = firsts[pair], seconds[pair], np.zeros(4), np.inf
        _survey(other, 2, work)
        for scale in _FIRST_SCALES:
            tried = np.array([scale, 0.0, scale, 0.0])
            error = _align(one, tried, 2, _COARSE_STEPS, work)
            if error < least:
                warp, least = tried, error
        if least < _HOPELESS:
            if warp[0] * warp[2] < 1:  # Resampling blurs, so it is done to the closer view, which is the sharper.
                one, other = other, one
                warp = np.array([1 / warp[0], -warp[1] / warp[0], 1 / warp[2], -warp[3] / warp[2]])
            _survey(other, 1, work)
            least = _align(one, warp, 1, _FINE_STEPS, work)
            for start in range(_SIDE**2, _PIXELS, _COLOUR_SIDE**2):
                plane = slice(start, start + _COLOUR_SIDE**2)
                least = max(least, _colour_difference(one[plane], other[plane], warp))
        found[pair] = least
    return found


@leaf
def _survey(sketch: Floats, stride: int, work: Floats) -> None:
    """Note in `work` what aligning needs of the sketch that stays still, at every `stride`th of its inner pixels."""
    point = 0
    for y in range(1, _SIDE - 1, stride):
        for x in range(1, _SIDE - 1, stride):
            at = y * _SIDE + x
            own, left, right = sketch[at], sketch[at - 1], sketch[at + 1]
            above, below = sketch[at - _SIDE], sketch[at + _SIDE]
            work[_X, point], work[_Y, point], work[_OWN, point] = x - _MIDDLE, y - _MIDDLE, own
            work[_BY_X, point], work[_BY_Y, point] = (right - left) / 2, (below - above) / 2
            work[_BEND, point] = abs(left + right - 2 * own) + abs(above + below - 2 * own)
            point += 1


@kernel
def _align(moving: Floats, warp: Floats, stride: int, steps: int, work: Floats) -> float:
    """Improve a warp by some steps of Lucas-Kanade, and return how far the brightness differed before the last.

    A warp is a scale and a shift across, and then down. The difference is the 4-norm of each pixel's error over its
    allowance, so a small print on the same shirt counts for more than noise all over.
    """
    side, products, slopes, difference = (_SIDE - 2) // stride, np.empty((4, 4)), np.empty(4), 0.0
    for remaining in range(steps, 0, -1):
        _compare(moving, warp, stride, side, work)
        if remaining == 1:
            difference = _difference(work, side**2)
        for row in range(4):
            slopes[row] = _dot(work, _EFFECTS + row, _ERROR, side**2)
            for column in range(row + 1):
                product = _dot(work, _EFFECTS + row, _EFFECTS + column, side**2)
                products[row, column] = products[column, row] = product + (row == column)
        for _ in range(4):  # The four are nearly independent, so Gauss and Seidel's method solves for them at once.
            for row in range(4):
                step = slopes[row] / products[row, row]
                warp[row] -= step
                for column in range(4):
                    slopes[column] -= step * products[column, row]
        for axis in (0, 2):
            warp[axis] = min(max(warp[axis], _LEAST_SCALE), 1 / _LEAST_SCALE)
            warp[axis + 1] = min(max(warp[axis + 1], -_MOST_SHIFT), _MOST_SHIFT)
    return difference


@leaf
def _compare(moving: Floats, warp: Floats, stride: int, side: int, work: Floats) -> None:
    """Note in `work` each point's error under a warp, and how each of the warp's numbers changes that."""
    for number in range(side):  # A warp moves whole lines and whole columns, so each is placed only once.
        for axis in range(2):
            at = _MIDDLE + warp[2 * axis] * (1 + number * stride - _MIDDLE) + warp[2 * axis + 1]
            work[_PLACES + axis, number] = at if 0.5 <= at <= _SIDE - 1.5 else 0
    for line in range(side):
        down = work[_PLACES + 1, line]
        top, share = np.uint64(int(down) * _SIDE), down - np.floor(down)
        for x in range(np.uint64(_SIDE)):
            upper = moving[top + x]
            work[_LINE, x] = upper + share * (moving[top + x + np.uint64(_SIDE)] - upper)
        for column in range(np.uint64(side)):
            across, to = work[_PLACES, column], np.uint64(line * side) + column
            left, right = work[_LINE, np.uint32(across)], work[_LINE, np.uint32(across + 1)]
            work[_ERROR, to] = left + (across - np.floor(across)) * (right - left)
            work[_INSIDE, to] = across > 0 and down > 0
    narrower, shorter = np.float32(1 / warp[0]), np.float32(1 / warp[2])
    for point in range(side**2):
        work[_ERROR, point] = (work[_ERROR, point] - work[_OWN, point]) * work[_INSIDE, point]
    for point in range(side**2):
        by_x, by_y = (
            work[_BY_X, point] * narrower * work[_INSIDE, point],
            work[_BY_Y, point] * shorter * work[_INSIDE, point],
        )
        work[_EFFECTS, point], work[_EFFECTS + 1, point] = by_x * work[_X, point], by_x
        work[_EFFECTS + 2, point], work[_EFFECTS + 3, point] = by_y * work[_Y, point], by_y


@leaf
def _difference(work: Floats, points: int) -> float:
    count, total, by_x, by_y = _dot(work, _INSIDE, _INSIDE, points), np.float32(0), _EFFECTS + 1, _EFFECTS + 3
    contrast = np.sqrt((_dot(work, by_x, by_x, points) + _dot(work, by_y, by_y, points)) / count)
    for point in range(points):
        slope = np.sqrt(work[by_x, point] ** 2 + work[by_y, point] ** 2)
        allowance = _NOISE + _OF_CONTRAST * contrast + _OF_SLOPE * slope + _OF_BEND * work[_BEND, point]
        total += (work[_ERROR, point] / np.float32(allowance)) ** 4
    return float((total / count) ** 0.25)


@leaf
def _dot(work: Floats, one: int, other: int, points: int) -> np.float32:
    total = np.float32(0)
    for point in range(points):
        total += work[one, point] * work[other, point]
    return total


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
