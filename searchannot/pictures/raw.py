"""Find the preview, the sensor's data and the metadata in a camera raw file."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from searchannot.errors import PictureError
from searchannot.pictures.containers import COMPRESSION, Reader, Tags, boxes, require, tiff_pages, tiff_strips

_EXTENSIONS = "3fr arw cr2 cr3 dng nef nrw orf pef raf rw2 rwl srw"
RAW_SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())
_TIFF, _OLYMPUS, _PANASONIC = (b"II*\0", b"MM\0*"), (b"IIRO", b"IIRS", b"MMOR"), b"IIU\0"
_FUJIFILM, _CR3 = b"FUJIFILMCCD-RAW", re.compile(rb"....ftypcrx ", re.S)
#: Where a Fujifilm file gives the start and the size of its JPEG, and of its sensor's data.
_FUJIFILM_JPEG, _FUJIFILM_SENSOR = 84, 100
_CR3_EXIF, _CR3_XMP = map(bytes.fromhex, ("85c0b687820f11e08111f4ce462b6a48", "be7acfcb97a942e89c71999491e3afac"))
_ROLE, _COLOURS, _PANASONIC_START, _XMP, _IPTC, _CR2_SENSOR = 254, 262, 280, 700, 33723, 0xC5D8
#: A colour filter array and linear raw; and Sony's, Samsung's, Nikon's and Pentax's compressions.
_SENSOR_COLOURS, _SENSOR_COMPRESSIONS = (32803, 34892), (32767, 32769, 32770, 32772, 34713, 65535)
#: EXIF's orientation for each of LibRaw's flips.
_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7
#: A preview whose longer side is shorter than this is only a thumbnail, from which an encoder would learn too little.
_LEAST_SIDE = 256


def is_raw(content: bytes) -> bool:
    """Tell a raw file by its bytes. Many are TIFFs, whose first page is a thumbnail."""
    if content.startswith(_TIFF):
        with suppress(ValueError, LookupError):
            return any(_sensor_pages(Reader(memoryview(content))))
    return content.startswith((*_OLYMPUS, _PANASONIC, _FUJIFILM)) or bool(_CR3.match(content))


def sensor_data(file: Reader) -> Iterator[memoryview]:
    """Yield the part of a raw file that no editor changes. Identities rest on this, so it must never change."""
    start = bytes(file.take(16))
    if start.startswith(_FUJIFILM):
        yield _fujifilm_part(file, _FUJIFILM_SENSOR)
    elif _CR3.match(start):
        file.at = 0
        yield dict(boxes(file))[b"mdat"].rest()
    elif _PANASONIC_START in (first := next(tiff_pages(file, {_PANASONIC_START}))) and start.startswith(_PANASONIC):
        file.at = int(first[_PANASONIC_START][0])
        require(file)
        yield file.rest()
    else:
        for tags in _sensor_pages(file) if start.startswith(_TIFF) else [first]:
            starts, sizes = tiff_strips(tags)
            require(min(sizes))
            yield from (file.take(size, at) for at, size in zip(starts, sizes, strict=True))


def open_preview(content: bytes, most_pixels: int) -> Image.Image:
    """Return the camera's own rendering or, if the file has only a thumbnail, LibRaw's at half size."""
    with _in_libraw(content) as (raw, stored):
        if len(stored) and max((preview := _opened(stored)).size) >= _LEAST_SIDE:
            preview.getexif()[Base.Orientation] = _ORIENTATIONS[raw.sizes.flip]
            return preview
        if raw.sizes.raw_width * raw.sizes.raw_height > most_pixels:
            raise Image.DecompressionBombError
        _check_whole(content)
        return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True))


def stored_preview(content: bytes) -> bytes:
    """Return a raw file's preview as a JPEG or as bare samples, or nothing. Editors render it anew in a DNG."""
    with _in_libraw(content) as (_, stored):
        return bytes(stored)


def open_metadata(content: bytes) -> Image.Image:
    """Return a picture whose `info` holds a raw file's `exif`, `xmp` and `iptc`, as far as they can be read."""
    file, carrier = Reader(memoryview(content)), Image.new("1", (1, 1))
    with suppress(Exception):  # Pillow raises all kinds of errors on a damaged block.
        if content.startswith(_FUJIFILM):
            return _opened(bytes(_fujifilm_part(file, _FUJIFILM_JPEG)))
        if _CR3.match(content):
            carrier.info.update(_cr3_metadata(file))
        else:
            # Pillow does not know the marks that Olympus and Panasonic put for TIFF's.
            carrier.info["exif"] = _TIFF[content.startswith(b"MM")] + file.view[4:]
            tags = next(tiff_pages(file, {_XMP, _IPTC}))
            carrier.info |= {name: tags[tag].tobytes() for name, tag in (("xmp", _XMP), ("iptc", _IPTC)) if tag in tags}
    return carrier


@contextmanager
def _in_libraw(content: bytes) -> Iterator[tuple[Any, Any]]:
    """Yield the opened file, and its largest preview. Whatever LibRaw refuses becomes a PictureError."""
    import rawpy  # Most runs meet no raw file.

    try:
        with rawpy.imread(io.BytesIO(content)) as raw:
            try:
                stored = raw.extract_thumb().data
            except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
                stored = b""
            yield raw, stored
    except rawpy.LibRawError as error:
        reason = b"".join(part for part in error.args if isinstance(part, bytes)).decode().lower()
        raise PictureError(f"a raw file that is damaged, or that LibRaw cannot read: {reason or error}") from None


def _check_whole(content: bytes) -> None:
    """LibRaw develops what there is of a file, and leaves the rest blank."""
    try:
        list(sensor_data(Reader(memoryview(content))))
    except (ValueError, LookupError):
        raise PictureError("a raw file that is cut off") from None


def _sensor_pages(file: Reader) -> Iterator[Tags]:
    """Yield the pages of a TIFF that hold a sensor's data, but not the reduced ones that editors add to a DNG."""
    for tags in tiff_pages(file, {_ROLE, _COLOURS, COMPRESSION, _CR2_SENSOR}):
        role, colours, compression = (tags.get(tag, [0])[0] for tag in (_ROLE, _COLOURS, COMPRESSION))
        is_canons = _CR2_SENSOR in tags and compression == 6 and not colours
        if not role and (colours in _SENSOR_COLOURS or compression in _SENSOR_COMPRESSIONS or is_canons):
            yield tags


def _fujifilm_part(file: Reader, pointer: int) -> memoryview:
    file.at = pointer
    start, size = file.number(4), file.number(4)
    require(size)
    return file.take(size, start)


def _cr3_metadata(file: Reader) -> Iterator[tuple[str, bytes]]:
    """A CR3 keeps each directory of its EXIF as a TIFF in a box of its own."""
    top = list(boxes(file))
    named = {bytes(body.take(16)): body for kind, body in (*top, *boxes(dict(top)[b"moov"])) if kind == b"uuid"}
    if _CR3_XMP in named:
        yield "xmp", bytes(named[_CR3_XMP].rest())
    parts = {kind: Image.Exif() for kind in (b"CMT1", b"CMT2", b"CMT4")}
    for kind, body in boxes(named[_CR3_EXIF]):
        if kind in parts:
            parts[kind].load(bytes(body.rest()))
    exif, details, position = parts.values()
    exif.update({IFD.Exif: dict(details), IFD.GPSInfo: dict(position)})
    yield "exif", exif.tobytes()


def _opened(preview: Any) -> Image.Image:
    return Image.open(io.BytesIO(preview), formats=["JPEG"]) if isinstance(preview, bytes) else Image.fromarray(preview)
