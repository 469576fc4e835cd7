"""The features of Cheng and Chien 2004: 166 HSV colours and 12 Gabor energies, global and per block."""

import cv2
import numpy as np
from PIL import Image

from indexing.arrays import Floats

_SIDE, _COLOURS, _FILTERS, _LEVELS = 256, 166, 12, 10
#: The paper has 16 x 16 blocks. Pooled to 3 x 3, a picture's blocks fit in half a page.
_GRID = 3
GLOBAL_DIMENSIONS = _COLOURS + _FILTERS
# The energy at which the top level starts, and texture's weight against colour.
_FULL_ENERGY, _TEXTURE_WEIGHT = 0.03, 0.35


def _gabor_bank() -> list[Floats]:
    """Equation 6 at 3 scales and 4 orientations, one octave wide, and blind to plain brightness."""
    bank = []
    for frequency in (0.5, 0.25, 0.125):
        sigma = 3 * np.sqrt(np.log(2) / 2) / (np.pi * frequency)
        side = 2 * round(2.5 * sigma) + 1
        for angle in np.arange(4) * np.pi / 4:
            wave = cv2.getGaborKernel((side, side), sigma, angle, 1 / frequency, 1, 0) / (2 * np.pi * sigma**2)
            bank.append(np.array((wave - wave.mean()) / 255, np.float32))
    return bank


_BANK = _gabor_bank()
_BANDS = np.arange(_SIDE) * _GRID // _SIDE
_BLOCK_OF = _BANDS[:, None] * _GRID + _BANDS


class ColourTexture:
    """The vector is the 178 global features, which are indexed, and then each block's 178."""

    identity = "hsv-gabor/1"
    input_side = _SIDE

    def encode(self, picture: Image.Image) -> Floats:
        rgb = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
        hue, saturation, value = np.moveaxis(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL).astype(np.intp), 2, 0)
        coloured = 4 + hue * 18 // 256 * 9 + (saturation // 64 - 1) * 3 + value // 64 - 1
        colours = np.where((saturation < 64) | (value < 64), value // 64, coloured)
        counts = np.bincount((_BLOCK_OF * _COLOURS + colours).ravel(), minlength=_GRID**2 * _COLOURS)
        counts = counts.reshape(-1, _COLOURS)

        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        responses = (np.abs(cv2.filter2D(grey, cv2.CV_32F, wave)) for wave in _BANK)
        energies = np.column_stack(
            [cv2.resize(r, (_GRID, _GRID), interpolation=cv2.INTER_AREA).ravel() for r in responses]
        )

        counts, energies = np.vstack([counts.sum(axis=0), counts]), np.vstack([energies.mean(axis=0), energies])
        levels = np.minimum(np.floor(np.sqrt(energies / _FULL_ENERGY) * (_LEVELS - 1)), _LEVELS - 1) / (_LEVELS - 1)
        features = np.hstack([np.sqrt(counts / counts.sum(axis=1, keepdims=True)), _TEXTURE_WEIGHT * levels])
        features[1:] /= _GRID  # So the blocks together weigh as much as the whole.
        return np.array(features.ravel(), np.float32)
