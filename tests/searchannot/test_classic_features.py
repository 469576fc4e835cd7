"""The classic features' kernels, against whole-array versions."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from searchannot.encoders import colour_texture, global_feature

RANDOM = np.random.default_rng(0)
SMALL, LARGE = (RANDOM.integers(256, size=(side, side, 3), dtype=np.uint8) for side in (64, 256))


def test_correlogram():
    colours = global_feature._COLOUR_OF[SMALL[..., 0], SMALL[..., 1] // 32, SMALL[..., 2] // 32]
    pairs = np.hstack([[c[d:].ravel(), c[:-d].ravel()] for c in (colours, colours.T) for d in (1, 3, 5, 7)])
    expected = [np.mean((pairs == colour).all(axis=0)) for colour in range(44)]
    found = global_feature._correlograms(np.array([SMALL[::-1, :, ::-1], SMALL]), global_feature._COLOUR_OF)
    assert found[1] == pytest.approx(expected, rel=1e-4)


def test_texture_moments():
    grey, filters = SMALL[..., 0].copy(), global_feature._FILTERS
    sizes = np.abs([ndimage.correlate(grey.astype(float), taps, mode="mirror").ravel() for taps in filters])
    expected = np.column_stack([sizes.mean(axis=1), sizes.std(axis=1)])
    assert global_feature._texture_moments(grey[None], filters)[0] == pytest.approx(expected, rel=1e-4)


def test_colour_moments():
    assert global_feature._colour_moments(SMALL.reshape(1, -1))[0] == pytest.approx(np.ravel(cv2.meanStdDev(SMALL)))


def test_a_pictures_global_feature_does_not_depend_on_its_batch():
    feature, pictures = global_feature.BatchedGlobalFeature(), [LARGE, LARGE[:96, 50:178], SMALL[:5, :9]]
    together = feature.encode_batch(list(map(feature.prepare, pictures)))
    assert np.array_equal(together, [feature.encode(Image.fromarray(pixels)) for pixels in pictures])


def test_a_separated_gabor_filter_has_the_whole_ones_energies():
    grey, wave = LARGE[..., 0].astype(np.float32), cv2.getGaborKernel((13, 13), 2.2, np.pi / 4, 4, 1, 0)
    sizes = np.abs(ndimage.correlate(grey, wave - wave.mean(), mode="mirror"))
    expected = sizes.repeat(3, 0).repeat(3, 1).reshape(3, 256, 3, 256).mean(axis=(1, 3), dtype=float).ravel()
    found = colour_texture._energies(grey, colour_texture._separated(wave - wave.mean()))
    assert found == pytest.approx(expected, rel=1e-4)


def test_colour_counts():
    hue, saturation, value = np.moveaxis(LARGE[:86, 171:].astype(int), 2, 0)
    coloured = 4 + hue * 18 // 256 * 9 + (saturation // 64 - 1) * 3 + value // 64 - 1
    colours = np.where((saturation < 64) | (value < 64), value // 64, coloured)
    top_right = colour_texture._colour_counts(LARGE, colour_texture._COLOUR_OF)[2]
    assert np.array_equal(top_right, np.bincount(colours.ravel(), minlength=166))
