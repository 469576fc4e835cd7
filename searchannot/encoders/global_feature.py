"""The 64-d global feature of Li et al. 2006, reconstructed: no full specification is published.

It has 44 colour-correlogram bins, 14 texture moments and 6 colour moments.
"""

import cv2
import numpy as np
from PIL import Image

from indexing.arrays import Bytes, Floats, kernel

_SIDE = 64
_COLOURS = 44
_DISTANCES = (1, 3, 5, 7)
_TEXTURE_WEIGHT, _COLOUR_WEIGHT = 4.0, 1.5


def _colour_table() -> Bytes:
    """The colour of each HSV value cut to 8 x 3 x 3 bits: 10 hues in 4 shades, and 4 greys."""
    hue, saturation, value = np.indices((256, 8, 8))
    shade = 2 * (saturation >= 4) + (value >= 5)
    coloured = 4 + 4 * ((hue + 13) % 256 * 10 // 256) + shade
    return np.array(np.where((saturation == 0) | (value == 0), value // 2, coloured), np.uint8)


def _texture_filters() -> Floats:
    """The Fourier transform of the ring of 8 pixels round a pixel, less its mean: 7 filters."""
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
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        responses = [np.abs(cv2.filter2D(grey, cv2.CV_32F, kernel)) for kernel in _FILTERS]
        texture = np.ravel([cv2.meanStdDev(response) for response in responses])
        colour = np.ravel(cv2.meanStdDev(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab))) / 255
        # Square roots keep one large area, such as the sky, from deciding the whole distance.
        parts = np.sqrt(correlogram), _TEXTURE_WEIGHT * np.sqrt(texture), _COLOUR_WEIGHT * colour
        return np.concatenate(parts, dtype=np.float32)


@kernel
def _correlogram(hsv: np.ndarray, colour_of: Bytes) -> Floats:
    """For each colour, the share of pixel pairs at the set distances in which both have it."""
    side = len(hsv)
    colours = np.empty((side, side), np.uint8)
    for y in range(side):
        for x in range(side):
            colours[y, x] = colour_of[hsv[y, x, 0], hsv[y, x, 1] >> 5, hsv[y, x, 2] >> 5]
    matches, pairs = np.zeros((side, side), np.uint8), 0
    for distance in _DISTANCES:
        pairs += 2 * side * (side - distance)
        for y in range(side):
            for x in range(side - distance):
                matches[y, x] += colours[y, x] == colours[y, x + distance]
        for y in range(side - distance):
            for x in range(side):
                matches[y, x] += colours[y, x] == colours[y + distance, x]
    shares = np.zeros(_COLOURS, np.float32)
    for y in range(side):
        for x in range(side):
            shares[colours[y, x]] += matches[y, x] / pairs
    return shares
