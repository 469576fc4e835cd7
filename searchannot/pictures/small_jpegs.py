"""Decode a crawl's small JPEGs without Pillow, whose Python would cost as much as the decoding and hold the GIL."""

import re
from typing import cast

import numpy as np

from searchannot.indexing.arrays import Bytes

# How libjpeg begins a baseline colour picture that has no metadata, and so no rotation: img2dataset's output.
_HEADER = re.compile(rb"\xff\xd8\xff\xe0\0\x10JFIF\0.{9}(?:\xff\xdb\0\x43.{65}){2}\xff\xc0\0\x11\x08(..)(..)\x03", re.S)
_END = b"\xff\xd9"
_LONGEST_SIDE = 512


def decode_small(content: bytes, least: int) -> Bytes | None:
    """The pixels of Pillow's draft with sides of at least `least`. None leaves the file, and its errors, to Pillow."""
    if not (header := _HEADER.match(content)) or not content.endswith(_END):
        return None
    sides = int.from_bytes(header[1]), int.from_bytes(header[2])
    if min(sides) < 2 * least or max(sides) > _LONGEST_SIDE:
        return None
    import cv2  # A neural encoder's input is too large to get here, and its queries are spared the import.

    scale = cv2.IMREAD_REDUCED_COLOR_2 if min(sides) < 4 * least else cv2.IMREAD_REDUCED_COLOR_4
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), scale)
    return None if pixels is None else cast(Bytes, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
