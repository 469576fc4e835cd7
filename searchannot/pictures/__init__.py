"""Turn whatever holds a picture into upright 8-bit RGB."""

import io
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.Image import Transpose

from searchannot.caches import lock
from searchannot.errors import PictureError
from searchannot.indexing.arrays import Bytes
from searchannot.pictures.colours import to_rgb
from searchannot.pictures.padding import Size, without_padding
from searchannot.pictures.raw import RAW_SUFFIXES, is_raw, open_preview

_EXTENSIONS = "jpg jpeg jpe jfif mpo png apng webp avif gif bmp tif tiff jp2 ppm pgm heic heif hif"
SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split()) | RAW_SUFFIXES
MOST_PIXELS = 300_000_000
MOST_BYTES = 1 << 30
# Pillow knows other formats, some of which run outside programs. Crawled bytes get only these.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "JPEG2000", "PPM")
_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
# A JPEG is decoded at the smallest scale that leaves this many pixels along each one that the encoder sees.
_OVERSAMPLING = 2
# A huge picture takes up to a gigabyte, which must not be multiplied by the number of cores.
_HUGE_PIXELS = 64_000_000
# How libjpeg begins a baseline colour picture that has no metadata, and so no rotation: img2dataset's output.
_PLAIN_JPEG = re.compile(
    rb"\xff\xd8\xff\xe0\0\x10JFIF\0.{9}(?:\xff\xdb\0\x43.{65}){2}\xff\xc0\0\x11\x08(..)(..)\x03", re.S
)
_SMALL_SIDE = 512

# Pillow's own limit, which is global, refuses the 200-megapixel photos of today's phones.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about odd metadata, which crawls are full of.

Content = bytes | Image.Image | NDArray[Any]


def has_picture_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def load_picture(content: Content, side: int, original_size: Size | None = None) -> Image.Image:
    """Decode a picture, no larger than it need be to shrink well to `side`, and cut off its padding.

    `original_size` is its size before a crawler resized it, if that is known.
    """
    loaded = _unpadded(content, side, original_size)
    return loaded if isinstance(loaded, Image.Image) else Image.fromarray(loaded)


def load_pixels(content: Content, side: int, original_size: Size | None = None) -> Bytes:
    """Return what `load_picture` does as an array, which spares a small JPEG two copies through Pillow."""
    return np.asarray(_unpadded(content, side, original_size))


def _unpadded(content: Content, side: int, original_size: Size | None) -> Image.Image | Bytes:
    pixels = decode_small(content, _OVERSAMPLING * side) if isinstance(content, bytes) else None
    if pixels is None:
        picture = _decoded(content, side)
        if picture.width != picture.height:  # Only a square can be padded.
            return picture
        pixels = np.asarray(picture)
    return without_padding(pixels, original_size)


def pixel_count(content: bytes) -> int:
    """Return the number of pixels that a file's header states. Raises PictureError."""
    if header := _PLAIN_JPEG.match(content):
        return int.from_bytes(header[1]) * int.from_bytes(header[2])
    with open_picture(content) as picture:
        return picture.width * picture.height


def decode_small(content: bytes, least: int) -> Bytes | None:
    """Decode a crawl's small JPEG without Pillow, whose Python would cost as much as the decoding and hold the GIL.

    The pixels are Pillow's own, with sides of at least `least`. None leaves the file, and its errors, to Pillow.
    """
    if not (header := _PLAIN_JPEG.match(content)) or not content.endswith(b"\xff\xd9"):
        return None
    sides = int.from_bytes(header[1]), int.from_bytes(header[2])
    if min(sides) < 2 * least or max(sides) > _SMALL_SIDE:
        return None
    import cv2  # A neural encoder's input is too large to get here, and its queries are spared the import.

    scale = cv2.IMREAD_REDUCED_COLOR_2 if min(sides) < 4 * least else cv2.IMREAD_REDUCED_COLOR_4
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), scale)
    return None if pixels is None else cast(Bytes, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))


def _decoded(content: Content, side: int) -> Image.Image:
    if not isinstance(content, bytes):
        with _as_picture_errors():
            return _upright_rgb(_from_array(content) if isinstance(content, np.ndarray) else content, side)
    with (
        open_picture(content) as picture,
        # The machines of a cluster may share a home folder, but not their memory.
        lock(f"huge-picture-{platform.node()}") if picture.width * picture.height > _HUGE_PIXELS else nullcontext(),
    ):
        picture.draft("RGB", (_OVERSAMPLING * side, _OVERSAMPLING * side))
        return _upright_rgb(picture, side)


@contextmanager
def open_picture(content: bytes) -> Iterator[Image.Image]:
    """Yield a picture's header, told from its bytes alone. Whatever fails in the block becomes a PictureError."""
    if not content:
        raise PictureError("the file is empty")
    with _as_picture_errors():
        if is_raw(content):
            picture = open_preview(content, MOST_PIXELS)
        else:
            picture = Image.open(io.BytesIO(content), formats=_with_heif() if content[4:8] == b"ftyp" else _FORMATS)
        if picture.width * picture.height > MOST_PIXELS:
            raise PictureError(f"{picture.width}×{picture.height} is over the limit of {MOST_PIXELS:,} pixels")
        yield picture


@contextmanager
def _as_picture_errors() -> Iterator[None]:
    try:
        yield
    except PictureError:
        raise
    except UnidentifiedImageError:
        raise PictureError("not an image in a supported format") from None
    except Image.DecompressionBombError:
        raise PictureError(f"over the limit of {MOST_PIXELS:,} pixels") from None
    except MemoryError:
        raise PictureError("not enough memory to decode it") from None
    except Exception as error:  # Decoders raise all kinds of errors on damaged bytes.
        raise PictureError(f"damaged image: {error}") from error


@cache
def _with_heif() -> tuple[str, ...]:
    from pi_heif import register_heif_opener

    register_heif_opener()
    return "AVIF", "HEIF"


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype.kind == "f" and array.size and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise PictureError(
            "expected a grey, RGB or RGBA array of shape (height, width[, channels]), as uint8 or as floats "
            f"from 0 to 1; got {array.dtype} of shape {array.shape}"
        )
    return Image.fromarray(array)


def _upright_rgb(picture: Image.Image, side: int) -> Image.Image:
    picture.load()  # Loading turns a TIFF, so its orientation must be read afterwards.
    rgb, turn = to_rgb(picture, shrink=max(1, min(picture.size) // (4 * side))), None
    with suppress(Exception):  # Damaged EXIF is no reason to lose the picture.
        turn = _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return rgb if turn is None else rgb.transpose(turn)


def shrunk(content: Content, side: int = 1024) -> bytes:
    """Return the picture as an upright JPEG with no metadata. Raises PictureError."""
    picture, buffer = load_picture(content, side).copy(), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(buffer, "JPEG", quality=80, optimize=True, comment=b"")
    return buffer.getvalue()
