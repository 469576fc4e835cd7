"""Read the XMP and IPTC inside a picture file, without decoding the picture."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from searchannot.errors import PictureError
from searchannot.pictures import open_picture
from searchannot.sources.fields import texts_of
from searchannot.sources.photos.metadata import PhotoMetadata

_log = logging.getLogger(__name__)
_JPEG_BLOCKS = (b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0")
_START_OF_SCAN = b"\xda"
_LATE_XMP = re.compile(rb"<x:xmpmeta[\s>].*?</x:xmpmeta>", re.DOTALL)
_CHARACTER_SET, _UTF_8, _KEYWORDS = (1, 90), b"\x1b%G", (2, 25)
_PROSE = {(2, 5): "title", (2, 105): "title", (2, 120): "description"}
_Records = Mapping[tuple[int, int], bytes | list[bytes]]


def embedded_metadata(content: bytes, path: Path) -> PhotoMetadata:
    metadata = PhotoMetadata()
    if content.startswith(b"\xff\xd8") and not _may_have_blocks(content):
        return metadata  # Most crawled JPEGs have neither, and parsing their headers twice is slow.
    from PIL.IptcImagePlugin import getiptcinfo

    from searchannot.sources.photos.xmp import Packet

    try:
        with open_picture(content) as picture:
            try:
                if xmp := _xmp_of(picture, content):
                    metadata += PhotoMetadata.of_xmp(Packet(xmp))
            except ValueError as error:
                _log.warning("Ignored the XMP in %s: %s", path, error)
            metadata += _of_iptc(getiptcinfo(picture) or _png_iptc(picture))
    except PictureError:
        pass  # If the picture itself is damaged, decoding it will say so.
    return metadata


def _may_have_blocks(jpeg: bytes) -> bool:
    """Hop along the segments, each a marker and a length, to spare searching the pixels."""
    end = 2
    while jpeg[end : end + 1] == b"\xff" and b"\xc0" <= (marker := jpeg[end + 1 : end + 2]) < b"\xff":
        if marker == _START_OF_SCAN:
            jpeg = jpeg[:end]
            break
        end += 2 + int.from_bytes(jpeg[end + 2 : end + 4])
    return any(block in jpeg for block in _JPEG_BLOCKS)


def _xmp_of(picture: Image.Image, content: bytes) -> bytes:
    if xmp := picture.info.get("xmp"):
        return (xmp.encode() if isinstance(xmp, str) else bytes(xmp)).rstrip(b"\0 \r\n\t")
    if xmp := _raw_profile(picture, "xmp"):
        return xmp
    # These may keep it after the pixels, where Pillow does not look.
    start = content.rfind(b"<x:xmpmeta") if picture.format in ("PNG", "GIF", "JPEG2000") else -1
    return found[0] if start >= 0 and (found := _LATE_XMP.match(content, start)) else b""


def _raw_profile(picture: Image.Image, kind: str) -> bytes:
    """ImageMagick and ExifTool keep a block in a PNG as its name, its length and lines of hexadecimal."""
    return bytes.fromhex("".join(picture.info.get(f"Raw profile type {kind}", "").split("\n")[3:]))


def _png_iptc(picture: Image.Image) -> _Records:
    """Pillow reads IPTC only from JPEG and TIFF. A record is 0x1C, two numbers, a 16-bit length and its value."""
    block, records = _raw_profile(picture, "iptc"), defaultdict(list)
    start = 12 if block.startswith(b"8BIM") else 0
    while block[start : start + 1] == b"\x1c":
        end = start + 5 + int.from_bytes(block[start + 3 : start + 5])
        records[block[start + 1], block[start + 2]].append(block[start + 5 : end])
        start = end
    return records


def _of_iptc(records: _Records) -> PhotoMetadata:
    encoding = "utf-8" if records.get(_CHARACTER_SET) in (_UTF_8, [_UTF_8]) else "cp1252"

    def values(number: tuple[int, int]) -> list[str]:
        found = records.get(number) or []
        texts = (
            value.decode(encoding, "replace") for value in ([found] if isinstance(found, bytes) else found) if value
        )
        return [text for text in (text.strip("\0 ") for text in texts) if text]

    prose = tuple(text for number, field in _PROSE.items() for text in texts_of(field, values(number)))
    return PhotoMetadata(tuple((keyword,) for keyword in values(_KEYWORDS)), prose)
