"""Give a picture the identity by which records, output rows and decisions know it.

An identity is a digest of a file's compressed image data, and of what a decoder needs to turn that into samples.
Nothing is decoded, so it is the same on every device. What only describes or presents the samples is left out: EXIF,
XMP, IPTC, comments, orientation, resolution, colour profiles, and whatever follows the picture's end.

Identities are stored for ever, so **this rule must never change**. An identity is the first 16 bytes of the SHA-256
of a run of pieces, each preceded by its length in 8 big-endian bytes. The first piece is the format's name below.

- `jpeg`: each segment but APPn and COM, and the coded data between them, up to the first picture's end.
- `png`: each critical chunk, and those of transparency and animation.
- `webp`: each chunk of image, alpha or animation, and an animation's canvas size.
- `gif`: the screen and its palette, each frame, and the extensions that draw.
- `tiff`: the byte order and, for each page and subpage, the tags that lay out its samples, and its strips or tiles.
- `heif`, which includes AVIF: which image is primary; each image's kind, data and properties of coding and cropping;
  and the references between images.
- `jpeg2000`: the boxes of size, depth, palette and channels, and each codestream less its main header's comments.

The identity of any other file is the first 16 bytes of the SHA-256 of all its bytes. That is also so for a file whose
structure cannot be followed to its end, for HEIF and AVIF with timed tracks, and for TIFF with old-style JPEG.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

IDENTITY_BYTES = 16
_Pieces = Iterator[bytes | memoryview]


def identity_of(content: bytes) -> bytes:
    """Return the identity of a picture file. This takes linear time, and never raises."""
    for name, signature, pieces in _FORMATS:
        if signature.match(content):
            digest = hashlib.sha256(len(name).to_bytes(8) + name)
            try:
                for piece in pieces(_Reader(memoryview(content))):
                    digest.update(len(piece).to_bytes(8))
                    digest.update(piece)
            except (ValueError, LookupError):
                break
            return digest.digest()[:IDENTITY_BYTES]
    return hashlib.sha256(content).digest()[:IDENTITY_BYTES]


class _Reader:
    """A cursor over a file or a part of one, which raises ValueError rather than read past the end.

    Offsets can loop and overlap, so all the readers of one file share an allowance that is linear in its size.
    """

    def __init__(self, view: memoryview, allowance: list[int] | None = None) -> None:
        self.view, self.at = view, 0
        self._allowance = allowance or [8 * len(view) + (1 << 22)]

    def __bool__(self) -> bool:
        return self.at < len(self.view)

    def take(self, size: int, at: int | None = None) -> memoryview:
        start = self.at if at is None else at
        self._allowance[0] -= size + 32
        if size < 0 or start + size > len(self.view) or self._allowance[0] < 0:
            raise ValueError
        self.at = start + size
        return self.view[start : self.at]

    def number(self, size: int, order: Literal["big", "little"] = "big") -> int:
        return int.from_bytes(self.take(size), order)

    def part(self, size: int, at: int | None = None) -> "_Reader":
        return _Reader(self.take(size, at), self._allowance)

    def rest(self) -> memoryview:
        return self.take(len(self.view) - self.at)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


# Restart markers and stuffed bytes are part of the coded data.
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


def _jpeg(file: _Reader) -> _Pieces:
    file.at, scanning = 2, False
    while found := _JPEG_MARKER.search(file.view, file.at):
        between, marker = file.take(found.start() - file.at), file.take(2)[1]
        if scanning and between:
            yield between
        if marker in (0xD8, 0xD9):
            return _require(scanning and marker == 0xD9)
        file.take(file.number(2) - 2)
        if not (0xE0 <= marker <= 0xEF or marker == 0xFE):
            yield file.view[found.start() : file.at]
        scanning |= marker == 0xDA
    raise ValueError


def _png(file: _Reader) -> _Pieces:
    file.at, kinds = 8, set()
    while b"IEND" not in kinds:
        chunk = file.take(file.number(4) + 8)
        kind = bytes(chunk[:4])
        if kind[:1].isupper() or kind in (b"tRNS", b"acTL", b"fcTL", b"fdAT"):
            kinds.add(kind)
            yield chunk
    _require(b"IDAT" in kinds)


def _webp(file: _Reader) -> _Pieces:
    file.at = 4
    chunks, canvas, drawn = file.part(file.number(4, "little")), b"", False
    chunks.take(4)
    while chunks:
        kind, size = bytes(chunks.take(4)), chunks.number(4, "little")
        body = chunks.take(size)
        chunks.at += size % 2
        if kind == b"VP8X":  # A still picture gains this chunk with its first metadata.
            canvas = bytes(body[4:10])
        elif kind == b"ANIM":
            yield from (kind, canvas, body)
        elif kind in (b"VP8 ", b"VP8L", b"ALPH", b"ANMF"):
            drawn = True
            yield from (kind, body)
    _require(drawn)


def _gif(file: _Reader) -> _Pieces:
    def palette(flags: int) -> memoryview:
        return file.take(6 << (flags & 7) if flags & 0x80 else 0)

    def blocks() -> memoryview:
        view, end = file.view, file.at
        while size := view[end]:
            end += size + 1
        return file.take(end + 1 - file.at)

    screen, drawn = file.take(7, at=6), False
    yield from (screen[:6], palette(screen[4]))
    while (kind := bytes(file.take(1))) != b";":
        if kind == b",":
            drawn = True
            yield (frame := file.take(9))
            yield from (palette(frame[8]), file.take(1), blocks())
        else:
            _require(kind == b"!")
            label, body = file.take(1), blocks()
            if label[0] not in (0xFE, 0xFF):
                yield from (label, body)
    _require(drawn)


_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _SUBPAGES = 256, 257, 258, 259, 330
_STRIPS, _STRIP_SIZES, _TILES, _TILE_SIZES = 273, 279, 324, 325
_LAYOUT = {256, 257, 258, 259, 262, 266, 277, 278, 284, 292, 293, 317, 320, 322, 323, 332, 338, 339, 347, 529, 530, 532}
_TIFF_TAGS = _LAYOUT | {_SUBPAGES, _STRIPS, _STRIP_SIZES, _TILES, _TILE_SIZES}
#: For each type of TIFF value, the size of a number and how many numbers make a value.
_TIFF_TYPES = {1: (1, 1), 3: (2, 1), 4: (4, 1), 5: (4, 2), 7: (1, 1), 13: (4, 1), 16: (8, 1), 18: (8, 1)}


def _tiff(file: _Reader) -> _Pieces:
    yield (mark := bytes(file.take(2)))
    order: Literal["big", "little"] = "little" if mark == b"II" else "big"
    word = file.at = 8 if file.number(2, order) == 43 else 4
    pages = [file.number(word, order)]
    while pages:
        file.at, tags = pages.pop(), {}
        entries = file.part(file.number(2 if word == 4 else 8, order) * (4 + 2 * word))
        following = file.number(word, order)
        while entries:
            tag, kind, count = (entries.number(size, order) for size in (2, 2, word))
            value = entries.take(word)
            if tag in _TIFF_TAGS:
                _require(tag not in tags)
                size, numbers = _TIFF_TYPES[kind]
                length = size * numbers * count
                value = value[:length] if length <= word else file.take(length, int.from_bytes(value, order))
                tags[tag] = np.frombuffer(value, np.dtype(f"u{size}").newbyteorder(order)).astype(">u8")
        yield from (tag.to_bytes(2) + tags[tag].tobytes() for tag in sorted(_LAYOUT & tags.keys()))

        starts, sizes = (tags[_TILES], tags[_TILE_SIZES]) if _TILES in tags else (tags[_STRIPS], tags[_STRIP_SIZES])
        compression, bits = (int(tags.get(tag, [1])[0]) for tag in (_COMPRESSION, _BITS))
        # Decoders guess the sizes that a careless writer understates, and would show what is not digested here.
        least = int(tags[_WIDTH][0]) * int(tags[_HEIGHT][0]) * bits * len(tags.get(_BITS, [1])) * (compression == 1)
        _require(compression != 6 and sizes.min() > 0 and 8 * int(sizes.sum()) >= least)
        yield from (file.take(int(size), int(start)) for start, size in zip(starts, sizes, strict=True))
        pages += [int(page) for page in (following, *tags.get(_SUBPAGES, ())) if page]


def _boxes(parent: _Reader) -> Iterator[tuple[bytes, _Reader]]:
    """Yield the kind and the body of each box of an ISO base media or JPEG 2000 file."""
    while parent:
        start, size, kind = parent.at, parent.number(4), bytes(parent.take(4))
        size = parent.number(8) if size == 1 else size or len(parent.view) - start
        yield kind, parent.part(start + size - parent.at)


_DESCRIBING_ITEMS = b"Exif", b"mime", b"uri "
_DESCRIBING_PROPERTIES = b"irot imir colr clli mdcv pasp udes altt crtt mdft".split()


def _heif(file: _Reader) -> _Pieces:
    top = dict(_boxes(file))
    _require(b"moov" not in top)
    top[b"meta"].take(4)
    meta = dict(_boxes(top[b"meta"]))
    kinds, extents, properties = _item_kinds(meta[b"iinf"]), _item_extents(meta[b"iloc"]), _properties(meta[b"iprp"])
    # An editor may renumber the items as it adds its own, so an image is known by its rank among the images.
    images = sorted(item for item, kind in kinds.items() if kind not in _DESCRIBING_ITEMS)
    ranks = {item: rank.to_bytes(4) for rank, item in enumerate(images)}
    yield ranks[meta[b"pitm"].number(4 if _version(meta[b"pitm"]) else 2)]
    for item in images:
        yield kinds[item]
        for method, start, size in extents.get(item, ()):
            _require(size and method < 2)
            yield (meta[b"idat"] if method else file).take(size, start)
        for kind, body in properties.get(item, ()):
            if kind not in _DESCRIBING_PROPERTIES:
                yield from (kind, body.take(len(body.view), at=0))
    if references := meta.get(b"iref"):
        size = 4 if _version(references) else 2
        for kind, body in _boxes(references):
            items = [body.number(size), *(body.number(size) for _ in range(body.number(2)))]
            if items[0] in ranks:
                yield kind + b"".join(ranks[item] for item in items)


def _version(box: _Reader) -> int:
    return box.take(4)[0]


def _item_kinds(iinf: _Reader) -> dict[int, bytes]:
    iinf.take(4 if _version(iinf) else 2)
    kinds = {}
    for _, entry in _boxes(iinf):
        item = entry.number({2: 2, 3: 4}[_version(entry)])
        kinds[item] = bytes(entry.take(6)[2:])
    return kinds


def _item_extents(iloc: _Reader) -> dict[int, list[tuple[int, int, int]]]:
    """Return each item's runs of bytes: 0 if in the file or 1 if in the box `idat`, the start and the size."""
    version, extents = _version(iloc), {}
    (start_bytes, size_bytes), (base_bytes, index_bytes) = (divmod(byte, 16) for byte in iloc.take(2))
    word = 4 if version == 2 else 2
    for _ in range(iloc.number(word)):
        item, method = iloc.number(word), iloc.number(2 if version else 0) & 15
        _require(iloc.number(2) == 0)  # Otherwise the data is in another file.
        base, runs = iloc.number(base_bytes), []
        for _ in range(iloc.number(2)):
            iloc.take(index_bytes if version else 0)
            runs.append((method, base + iloc.number(start_bytes), iloc.number(size_bytes)))
        extents[item] = runs
    return extents


def _properties(iprp: _Reader) -> dict[int, list[tuple[bytes, _Reader]]]:
    """Return the boxes that are associated with each item."""
    (_, container), *associations = _boxes(iprp)
    boxes = list(_boxes(container))
    properties: dict[int, list[tuple[bytes, _Reader]]] = {}
    for ipma in (body for kind, body in associations if kind == b"ipma"):
        version, *_, flags = ipma.take(4)
        size, mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
        for _ in range(ipma.number(4)):
            item = ipma.number(4 if version else 2)
            numbers = [ipma.number(size) & mask for _ in range(ipma.number(1))]
            properties.setdefault(item, []).extend(boxes[number - 1] for number in numbers if number)
    return properties


def _jp2(file: _Reader) -> _Pieces:
    drawn = False
    for kind, body in _boxes(file):
        if kind == b"jp2h":
            for part, layout in _boxes(body):
                if part in (b"ihdr", b"bpcc", b"pclr", b"cmap", b"cdef"):
                    yield from (part, layout.rest())
        elif kind == b"jp2c":
            drawn = True
            yield from _codestream(body)
    _require(drawn)


def _codestream(stream: _Reader) -> _Pieces:
    _require(stream.number(2) == 0xFF4F)
    while (marker := bytes(stream.take(2))) != b"\xff\x90":
        body = stream.take(stream.number(2) - 2)
        if marker != b"\xff\x64":
            yield from (marker, body)
    yield stream.rest()


_FORMATS: list[tuple[bytes, re.Pattern[bytes], Callable[[_Reader], _Pieces]]] = [
    (b"jpeg", re.compile(rb"\xff\xd8\xff"), _jpeg),
    (b"png", re.compile(rb"\x89PNG\r\n\x1a\n"), _png),
    (b"webp", re.compile(rb"RIFF....WEBP", re.S), _webp),
    (b"gif", re.compile(rb"GIF8[79]a"), _gif),
    (b"tiff", re.compile(rb"II[*+]\0|MM\0[*+]"), _tiff),
    (b"heif", re.compile(rb"....ftyp", re.S), _heif),
    (b"jpeg2000", re.compile(rb"\0\0\0\x0cjP  \r\n\x87\n"), _jp2),
    (b"jpeg2000", re.compile(rb"\xff\x4f\xff\x51"), _codestream),
]
