"""The features of Cheng and Chien 2004: 166 HSV colours and 12 Gabor energies, global and per block."""

from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from searchannot.indexing.arrays import Bytes, Floats, Ints, kernel

_SIDE, _COLOURS, _FILTERS, _LEVELS = 256, 166, 12, 10
#: The paper has 16 x 16 blocks. Pooled to 3 x 3, a picture's blocks fit in half a page.
_GRID = 3
# The energy at which the top level starts, and texture's weight against colour.
_FULL_ENERGY, _TEXTURE_WEIGHT = 0.03, 0.35
_Separated = list[tuple[Floats, Floats]]


def _gabor_bank() -> list[_Separated]:
    """Return equation 6's filters at 3 scales and 4 orientations, one octave wide, and blind to plain brightness."""
    bank = []
    for frequency in (0.5, 0.25, 0.125):
        sigma = 3 * np.sqrt(np.log(2) / 2) / (np.pi * frequency)
        side = 2 * round(2.5 * sigma) + 1
        for angle in np.arange(4) * np.pi / 4:
            wave = cv2.getGaborKernel((side, side), sigma, angle, 1 / frequency, 1, 0) / (2 * np.pi * sigma**2)
            bank.append(_separated((wave - wave.mean()) / 255))
    return bank


def _separated(wave: NDArray[Any]) -> _Separated:
    """A Gabor filter less its mean is the sum of at most three products of a row and a column."""
    columns, sizes, rows = np.linalg.svd(wave)
    return [(rows[n], columns[:, n] * sizes[n]) for n in np.flatnonzero(sizes > 1e-9 * sizes[0])]


def _colour_table() -> Bytes:
    """Return the colour of each HSV value cut to 8 x 2 x 2 bits: 18 hues in 9 shades, and 4 greys."""
    hue, saturation, value = np.indices((256, 4, 4))
    coloured = 4 + hue * 18 // 256 * 9 + (saturation - 1) * 3 + value - 1
    return np.array(np.where((saturation == 0) | (value == 0), value, coloured), np.uint8)


_BANK, _COLOUR_OF = _gabor_bank(), _colour_table()
#: Each pixel's share in the mean of each band of blocks.
_POOLING = cv2.resize(np.eye(_SIDE, dtype=np.float32), (_SIDE, _GRID), interpolation=cv2.INTER_AREA)


class ColourTexture:
    """The vector is the 178 global features, and then each block's 178."""

    identity = "hsv-gabor/1"
    input_side = _SIDE

    def encode(self, picture: Image.Image) -> Floats:
        rgb = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
        counts = _colour_counts(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), _COLOUR_OF)
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
        energies = np.column_stack([_energies(grey, wave) for wave in _BANK])

        counts, energies = np.vstack([counts.sum(axis=0), counts]), np.vstack([energies.mean(axis=0), energies])
        levels = np.minimum(np.floor(np.sqrt(energies / _FULL_ENERGY) * (_LEVELS - 1)), _LEVELS - 1) / (_LEVELS - 1)
        features = np.hstack([np.sqrt(counts / counts.sum(axis=1, keepdims=True)), _TEXTURE_WEIGHT * levels])
        features[1:] /= _GRID  # So the blocks together weigh as much as the whole.
        return np.array(features.ravel(), np.float32)


def _energies(grey: Floats, wave: _Separated) -> Floats:
    """Return the mean size of a filter's response in each block."""
    response = reduce(np.add, (cv2.sepFilter2D(grey, cv2.CV_32F, *part) for part in wave))
    return np.ravel(_POOLING @ np.abs(response) @ _POOLING.T)


@kernel
def _colour_counts(hsv: np.ndarray, colour_of: Bytes) -> Ints:
    """Count each colour's pixels in each block, in an array of shape (blocks, colours)."""
    counts = np.zeros((_GRID**2, _COLOURS), np.int64)
    for y in range(_SIDE):
        for x in range(_SIDE):
            block = y * _GRID // _SIDE * _GRID + x * _GRID // _SIDE
            counts[block, colour_of[hsv[y, x, 0], hsv[y, x, 1] >> 6, hsv[y, x, 2] >> 6]] += 1
    return counts
