"""The 64-d global feature of Li et al. 2006, reconstructed: no full specification is published.

It has 44 colour-correlogram bins, 14 texture moments and 6 colour moments.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from searchannot.indexing.arrays import Bytes, Floats, kernel

_SIDE = 64
_COLOURS = 44
_DISTANCES = (1, 3, 5, 7)
_MARGIN = max(_DISTANCES)
_TEXTURE_WEIGHT, _COLOUR_WEIGHT = 4.0, 1.5


def _colour_table() -> Bytes:
    """Return the colour of each HSV value cut to 8 x 3 x 3 bits: 10 hues in 4 shades, and 4 greys."""
    hue, saturation, value = np.indices((256, 8, 8))
    shade = 2 * (saturation >= 4) + (value >= 5)
    coloured = 4 + 4 * ((hue + 13) % 256 * 10 // 256) + shade
    return np.array(np.where((saturation == 0) | (value == 0), value // 2, coloured), np.uint8)


def _texture_filters() -> Floats:
    """Return the Fourier transform of the ring of 8 pixels round a pixel, less its mean: 7 filters."""
    angles = np.arange(8) * np.pi / 4
    waves = [wave(turns * angles) for turns in (1, 2, 3) for wave in (np.cos, np.sin)] + [np.cos(4 * angles)]
    filters = np.zeros((7, 3, 3), np.float32)
    filters[:, [0, 0, 0, 1, 2, 2, 2, 1], [0, 1, 2, 2, 2, 1, 0, 0]] = np.array(waves) / (8 * 255)
    return filters


_COLOUR_OF, _FILTERS = _colour_table(), _texture_filters()


class GlobalFeature:
    identity = "global64/1"
    input_side = _SIDE

    def encode(self, picture: Image.Image) -> Floats:
        return _features([_square(picture)])[0]


class BatchedGlobalFeature(GlobalFeature):
    """The same feature for a stream of pictures. It is apart so that no subclass's own `encode` is passed over."""

    # Each call to OpenCV hands the GIL over, so pictures share calls. For more than these it would start threads.
    batch_size = 16
    takes_pixels = True

    def prepare(self, picture: Image.Image | Bytes) -> Bytes:
        return _square(picture)

    def encode_batch(self, prepared: Sequence[Bytes]) -> list[Floats]:
        return _features(prepared)


def _square(picture: Image.Image | Bytes) -> Bytes:
    return np.asarray(cv2.resize(np.asarray(picture), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))


def _features(squares: Sequence[Bytes]) -> list[Floats]:
    rgb, count = np.concatenate(squares), len(squares)
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL).reshape(count, _SIDE, _SIDE, 3)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).reshape(count, _SIDE, _SIDE)
    texture = _texture_moments(grey, _FILTERS).reshape(count, -1)
    colour = _colour_moments(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).reshape(count, -1)) / 255
    # Square roots keep one large area, such as the sky, from deciding the whole distance.
    parts = np.sqrt(_correlograms(hsv, _COLOUR_OF)), _TEXTURE_WEIGHT * np.sqrt(texture), _COLOUR_WEIGHT * colour
    return list(np.hstack(parts, dtype=np.float32))


@kernel
def _correlograms(hsv: np.ndarray, colour_of: Bytes) -> Floats:
    """Return, for each picture and colour, the share of pixel pairs at the set distances in which both have it."""
    # A margin that matches no colour lets the loops run over whole rows, which vectorises them.
    stride, found = _SIDE + _MARGIN, np.empty((len(hsv), _COLOURS), np.float32)
    colours = np.full(stride * stride, 255, np.uint8)
    for picture, own in enumerate(hsv):
        for y in range(_SIDE):
            for x in range(_SIDE):
                colours[y * stride + x] = colour_of[own[y, x, 0], own[y, x, 1] >> 5, own[y, x, 2] >> 5]
        matches, pairs = np.zeros(_SIDE * stride, np.uint8), 0
        for distance in _DISTANCES:
            pairs += 2 * _SIDE * (_SIDE - distance)
            right, below = colours[distance:], colours[distance * stride :]
            for at in range(len(matches)):
                matches[at] += (colours[at] == right[at]) + (colours[at] == below[at])
        shares = np.zeros(256, np.float32)
        for at in range(len(matches)):
            shares[colours[at]] += matches[at] * np.float32(1 / pairs)
        found[picture] = shares[:_COLOURS]
    return found


@kernel
def _texture_moments(greys: np.ndarray, filters: Floats) -> Floats:
    """Return, for each picture and filter, the mean and the deviation of the size of the response."""
    moments, grey = np.empty((len(greys), len(filters), 2), np.float32), np.empty((_SIDE + 2, _SIDE + 2), np.float32)
    for picture in range(len(greys)):
        for y in range(_SIDE + 2):  # A border of one pixel mirrors the picture.
            line = min(abs(y - 1), 2 * _SIDE - 1 - y)
            for x in range(_SIDE):
                grey[y, x + 1] = greys[picture, line, x]
            grey[y, 0], grey[y, -1] = grey[y, 2], grey[y, -3]
        for number in range(len(filters)):
            total = squares = np.float32(0)
            for y in range(_SIDE):
                for x in range(_SIDE):
                    response = np.float32(0)
                    for down in range(3):
                        for across in range(3):
                            response += filters[number, down, across] * grey[y + down, x + across]
                    total += abs(response)
                    squares += response * response
            mean = total / _SIDE**2
            moments[picture, number] = mean, abs(squares / _SIDE**2 - mean * mean) ** 0.5
    return moments


@kernel
def _colour_moments(labs: np.ndarray) -> Floats:
    """Return, for each picture, the mean of each of its three interleaved channels, and then the deviation of each."""
    moments = np.empty((len(labs), 6))
    for picture in range(len(labs)):
        for channel in range(3):
            total = squares = np.int64(0)
            for pixel in range(_SIDE**2):
                value = np.int64(labs[picture, 3 * pixel + channel])
                total, squares = total + value, squares + value * value
            mean = total / _SIDE**2
            moments[picture, channel], moments[picture, 3 + channel] = mean, np.sqrt(squares / _SIDE**2 - mean * mean)
    return moments
