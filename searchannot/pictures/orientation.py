"""Tell how a picture file is to be turned, without decoding it. Its identity leaves that out."""

import re
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

from searchannot.pictures import open_picture
from searchannot.pictures.identity import identity_of, primary_properties
from searchannot.pictures.raw import is_raw, open_metadata, stored_preview

UPRIGHT = 1
#: A JPEG can hold an orientation only in an APP1 segment, as EXIF or XMP, and a crawl's have none.
_JPEG, _APP1 = b"\xff\xd8", re.compile(rb"\xff\xe1")
#: By HEIF's quarter turns anticlockwise, and then by its mirroring: none, top to bottom, or left to right.
_OF_HEIF = (1, 4, 2), (8, 5, 7), (3, 2, 4), (6, 7, 5)
_EMPTY_IDAT = b"\0\0\0\0IDAT"


def orientation_of(content: bytes) -> int:
    """Return the turn that `load_picture` gives a file, as EXIF's number from 1 to 8. This never raises."""
    if not content or (content.startswith(_JPEG) and not _APP1.search(content)):
        return UPRIGHT
    with suppress(Exception):  # Metadata that cannot be read turns nothing.
        if is_raw(content):
            return _in_exif(open_metadata(content))
        if content[4:8] == b"ftyp":  # Decoders go by these properties, and not by EXIF.
            found = primary_properties(content)
            return _OF_HEIF[found.get(b"irot", b"\0")[0] & 3][1 + (found[b"imir"][0] & 1) if b"imir" in found else 0]
        with open_picture(metadata_first(content)) as picture:
            return _in_exif(picture)
    return UPRIGHT


def metadata_first(content: bytes) -> bytes:
    """Return a file whose header holds all the metadata. Pillow would decode a PNG to get at its last chunks."""
    return b"".join([content[:8], *_png_metadata(content), _EMPTY_IDAT]) if content.startswith(b"\x89PNG") else content


def presentation_of(content: bytes) -> tuple[object, ...]:
    """Return what changes a picture's look but not its identity, such as its orientation. Raises PictureError."""
    if is_raw(content):
        return identity_of(stored_preview(content)), orientation_of(content)
    with open_picture(content) as picture:
        return picture.size, orientation_of(content), picture.info.get("icc_profile")


def _in_exif(picture: Image.Image) -> int:
    orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, UPRIGHT)
    return int(orientation) if orientation in range(1, 9) else UPRIGHT


def _png_metadata(content: bytes) -> Iterator[bytes]:
    start = 8
    while (kind := content[start + 4 : start + 8]) not in (b"IEND", b""):
        stop = start + 12 + int.from_bytes(content[start : start + 4])
        if kind in (b"IHDR", b"eXIf", b"tEXt", b"zTXt", b"iTXt"):
            yield content[start:stop]
        start = stop
