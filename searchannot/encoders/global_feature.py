"""The 64-d global feature of Li et al. 2006, reconstructed: no full specification is published.

It has 44 colour-correlogram bins, 14 texture moments and 6 colour moments.
"""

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
        rgb = cv2.resize(np.asarray(picture), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        correlogram = _correlogram(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), _COLOUR_OF)
        grey = cv2.copyMakeBorder(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
        texture = _texture_moments(grey.astype(np.float32), _FILTERS).ravel()
        colour = np.ravel(cv2.meanStdDev(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab))) / 255
        # Square roots keep one large area, such as the sky, from deciding the whole distance.
        parts = np.sqrt(correlogram), _TEXTURE_WEIGHT * np.sqrt(texture), _COLOUR_WEIGHT * colour
        return np.concatenate(parts, dtype=np.float32)


@kernel
def _correlogram(hsv: np.ndarray, colour_of: Bytes) -> Floats:
    """Return, for each colour, the share of pixel pairs at the set distances in which both have it."""
    # A margin that matches no colour lets the loops run over whole rows, which vectorises them.
    stride, pairs = _SIDE + _MARGIN, 0
    colours = np.full(stride * stride, 255, np.uint8)
    for y in range(_SIDE):
        for x in range(_SIDE):
            colours[y * stride + x] = colour_of[hsv[y, x, 0], hsv[y, x, 1] >> 5, hsv[y, x, 2] >> 5]
    matches = np.zeros(_SIDE * stride, np.uint8)
    for distance in _DISTANCES:
        pairs += 2 * _SIDE * (_SIDE - distance)
        right, below = colours[distance:], colours[distance * stride :]
        for at in range(len(matches)):
            matches[at] += (colours[at] == right[at]) + (colours[at] == below[at])
    shares = np.zeros(256, np.float32)
    for at in range(len(matches)):
        shares[colours[at]] += matches[at] * np.float32(1 / pairs)
    return shares[:_COLOURS]


@kernel
def _texture_moments(grey: Floats, filters: Floats) -> Floats:
    """Return the mean and deviation of the size of each filter's response. The picture has a border of one pixel."""
    moments = np.empty((len(filters), 2), np.float32)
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
        moments[number, 0], moments[number, 1] = mean, abs(squares / _SIDE**2 - mean * mean) ** 0.5
    return moments
