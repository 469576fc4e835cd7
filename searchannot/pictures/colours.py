"""Convert any of Pillow's modes to 8-bit RGB on white."""

import io
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from PIL import Image

_PIXELS_PER_STRIP = 1 << 22
Conversion = Callable[[Image.Image], Image.Image]


def to_rgb(picture: Image.Image, shrink: int = 1) -> Image.Image:
    """Return the picture in RGB, `shrink` times smaller, made in strips so that a large one is never copied whole."""
    convert = _conversion(picture)
    if shrink == 1:
        return convert(picture)
    width, height = picture.size
    small = Image.new("RGB", (-(-width // shrink), -(-height // shrink)))
    rows = shrink * max(1, _PIXELS_PER_STRIP // (width * shrink))
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height)))
        small.paste(convert(strip).reduce(shrink), (0, top // shrink))
    return small


def _conversion(picture: Image.Image) -> Conversion:
    if picture.mode.startswith(("I", "F")):  # Pillow would clip deep greys, not scale them.
        scale = np.float32(255 / _white_level(picture))
        return lambda part: _plain(Image.fromarray(np.rint(np.asarray(part) * scale).clip(0, 255).astype(np.uint8)))
    if picture.has_transparency_data:
        return _on_white
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):  # Without its profile, ink comes out too bright but recognisable.
            return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "CMYK", "RGB").apply
    return _plain


def _white_level(picture: Image.Image) -> float:
    """Return the value of white. Files of 32-bit numbers state none, so take the first usual one that fits."""
    if picture.mode.startswith("I;16"):
        return 65535
    brightest = float(np.max(picture.getextrema()))
    return next((level for level in (1, 255, 65535) if brightest <= level), brightest)


def _on_white(picture: Image.Image) -> Image.Image:
    return _plain(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")))


def _plain(picture: Image.Image) -> Image.Image:
    return picture if picture.mode == "RGB" else picture.convert("RGB")
