"""What photo managers and cameras record of a picture, in it or beside it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from searchannot.mining.tokens import KEYWORDS
from searchannot.sources.fields import texts_of
from searchannot.sources.item import Description

_log = logging.getLogger(__name__)
_JPEG_BLOCKS = (b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0", b"Exif\0\0")
_START_OF_SCAN = b"\xda"
_PROSE = {"dc:title": "title", "photoshop:Headline": "title", "dc:description": "description"}


def photo_texts(content: bytes, path: Path, sidecars: Sequence[Path]) -> Description:
    """Return a photo's title, description and its owner's keywords. Of the XMP `sidecars`, the last counts most."""
    is_bare = _is_bare_jpeg(content)  # Most crawled JPEGs are, and parsing their headers twice is slow.
    if is_bare and not sidecars:
        return Description()
    # lxml is slow to import, and most queries never need it.
    from searchannot.sources.photos.embedded import Embedded, is_default_caption, read_embedded
    from searchannot.sources.photos.keywords import PhotoKeywords
    from searchannot.sources.photos.xmp import SEAL, Packet

    picture, packets, unread = Embedded() if is_bare else read_embedded(content, path), list[Packet](), None
    for sidecar in reversed(sidecars):
        try:
            packets.append(Packet.read(sidecar))
        except ValueError as error:
            _log.warning("Ignored %s: %s", sidecar, error)
            unread = f"ignored {sidecar}: {error}"
    edited, prose = [packet for packet in packets if not packet.is_sealed()], dict[str, str]()
    for name, field in _PROSE.items():
        # A sidecar that began as a copy of the picture's metadata lacks only what its owner has deleted.
        packet = next((packet for packet in edited if name in packet or SEAL in packet), picture.packet)
        for text in packet[name][:1]:
            prose.setdefault(text, field)
    texts = [text for value, field in prose.items() if not is_default_caption(value) for text in texts_of(field, value)]
    return Description((*texts, *texts_of(KEYWORDS, PhotoKeywords(picture, packets).words())), unread=unread)


def _is_bare_jpeg(content: bytes) -> bool:
    """Hop along the segments, each a marker and a length, to spare searching the pixels."""
    if not content.startswith(b"\xff\xd8"):
        return False
    end = 2
    while content[end : end + 1] == b"\xff" and b"\xc0" <= (marker := content[end + 1 : end + 2]) < b"\xff":
        if marker == _START_OF_SCAN:
            content = content[:end]
            break
        end += 2 + int.from_bytes(content[end + 2 : end + 4])
    return not any(block in content for block in _JPEG_BLOCKS)
