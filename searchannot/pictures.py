"""Turn whatever holds a picture into upright 8-bit RGB."""

import io
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from searchannot.errors import PictureError

_EXTENSIONS = "jpg jpeg jpe jfif mpo png webp avif gif bmp tif tiff jp2 ppm pgm heic heif"
SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())
MOST_PIXELS = 300_000_000
MOST_BYTES = 1 << 30
# Pillow knows other formats, some of which run outside programs. Crawled bytes get only these.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "JPEG2000", "PPM")

# Pillow's own limit, which is global, refuses the 200-megapixel photos of today's phones.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about odd metadata, which crawls are full of.

Content = bytes | Image.Image | NDArray[Any]


def load_picture(content: Content, side: int) -> Image.Image:
    """Decode a picture. A JPEG is decoded no larger than it need be to shrink well to `side`."""
    try:
        if isinstance(content, np.ndarray):
            return _to_rgb(_from_array(content))
        if isinstance(content, Image.Image):
            return _to_rgb(ImageOps.exif_transpose(content))
        picture = Image.open(io.BytesIO(content), formats=_FORMATS)
        if picture.width * picture.height > MOST_PIXELS:
            raise PictureError(f"{picture.width}×{picture.height} is over the limit of {MOST_PIXELS:,} pixels")
        picture.draft("RGB", (2 * side, 2 * side))
        ImageOps.exif_transpose(picture, in_place=True)
        return _to_rgb(picture)
    except PictureError:
        raise
    except UnidentifiedImageError:
        raise PictureError("not an image in a supported format" if content else "the file is empty") from None
    except Exception as error:  # Decoders raise all kinds of errors on damaged bytes.
        raise PictureError(f"damaged image: {error}") from error


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype.kind == "f" and array.size and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise PictureError(
            "expected a grey, RGB or RGBA array of shape (height, width[, channels]), as uint8 or as floats "
            f"from 0 to 1; got {array.dtype} of shape {array.shape}"
        )
    return Image.fromarray(array)


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")
    return picture if picture.mode == "RGB" else picture.convert("RGB")
