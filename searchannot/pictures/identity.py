"""Give a picture the identity by which records, output rows and decisions know it.

An identity is a digest of a file's compressed image data, and of what a decoder needs to turn that into samples.
Nothing is decoded, so it is the same on every device. What only describes or presents the samples is left out: EXIF,
XMP, IPTC, comments, orientation, resolution, colour profiles, and whatever follows the picture's end.

Identities are stored for ever, so **this rule must never change**. An identity is the first 16 bytes of the SHA-256
of a run of pieces, each preceded by its length in 8 big-endian bytes. The first piece is the format's name below.

- `raw`, for a camera raw file: the sensor's data as `raw.py` finds it, and so none of the previews.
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

from searchannot.pictures.containers import COMPRESSION, Reader, boxes, require, tiff_pages, tiff_strips
from searchannot.pictures.raw import is_raw, sensor_data

IDENTITY_BYTES = 16
_Pieces = Iterator[bytes | memoryview]


def identity_of(content: bytes) -> bytes:
    """Return the identity of a picture file. This takes linear time, and never raises."""
    for name, recognises, pieces in _FORMATS:
        if recognises(content):
            digest = hashlib.sha256(len(name).to_bytes(8) + name)
            try:
                for piece in pieces(Reader(memoryview(content))):
                    digest.update(len(piece).to_bytes(8))
                    digest.update(piece)
            except (ValueError, LookupError):
                break
            return digest.digest()[:IDENTITY_BYTES]
    return hashlib.sha256(content).digest()[:IDENTITY_BYTES]


# Restart markers and stuffed bytes are part of the coded data.
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


def _jpeg(file: Reader) -> _Pieces:
    file.at, scanning = 2, False
    while found := _JPEG_MARKER.search(file.view, file.at):
        between, marker = file.take(found.start() - file.at), file.take(2)[1]
        if scanning and between:
            yield between
        if marker in (0xD8, 0xD9):
            return require(scanning and marker == 0xD9)
        file.take(file.number(2) - 2)
        if not (0xE0 <= marker <= 0xEF or marker == 0xFE):
            yield file.view[found.start() : file.at]
        scanning |= marker == 0xDA
    raise ValueError


def _png(file: Reader) -> _Pieces:
    file.at, kinds = 8, set()
    while b"IEND" not in kinds:
        chunk = file.take(file.number(4) + 8)
        kind = bytes(chunk[:4])
        if kind[:1].isupper() or kind in (b"tRNS", b"acTL", b"fcTL", b"fdAT"):
            kinds.add(kind)
            yield chunk
    require(b"IDAT" in kinds)


def _webp(file: Reader) -> _Pieces:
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
    require(drawn)


def _gif(file: Reader) -> _Pieces:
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
            require(kind == b"!")
            label, body = file.take(1), blocks()
            if label[0] not in (0xFE, 0xFF):
                yield from (label, body)
    require(drawn)


_WIDTH, _HEIGHT, _BITS = 256, 257, 258
_LAYOUT = {256, 257, 258, 259, 262, 266, 277, 278, 284, 292, 293, 317, 320, 322, 323, 332, 338, 339, 347, 529, 530, 532}


def _tiff(file: Reader) -> _Pieces:
    yield file.take(2)
    for tags in tiff_pages(file, _LAYOUT):
        yield from (tag.to_bytes(2) + tags[tag].astype(">u8").tobytes() for tag in sorted(_LAYOUT & tags.keys()))
        starts, sizes = tiff_strips(tags)
        compression, bits = (int(tags.get(tag, [1])[0]) for tag in (COMPRESSION, _BITS))
        # Decoders guess the sizes that a careless writer understates, and would show what is not digested here.
        least = int(tags[_WIDTH][0]) * int(tags[_HEIGHT][0]) * bits * len(tags.get(_BITS, [1])) * (compression == 1)
        require(compression != 6 and min(sizes) > 0 and 8 * sum(sizes) >= least)
        yield from (file.take(size, start) for start, size in zip(starts, sizes, strict=True))


_DESCRIBING_ITEMS = b"Exif", b"mime", b"uri "
_DESCRIBING_PROPERTIES = b"irot imir colr clli mdcv pasp udes altt crtt mdft".split()


def _heif(file: Reader) -> _Pieces:
    top = dict(boxes(file))
    require(b"moov" not in top)
    top[b"meta"].take(4)
    meta = dict(boxes(top[b"meta"]))
    kinds, extents, properties = _item_kinds(meta[b"iinf"]), _item_extents(meta[b"iloc"]), _properties(meta[b"iprp"])
    # An editor may renumber the items as it adds its own, so an image is known by its rank among the images.
    images = sorted(item for item, kind in kinds.items() if kind not in _DESCRIBING_ITEMS)
    ranks = {item: rank.to_bytes(4) for rank, item in enumerate(images)}
    yield ranks[meta[b"pitm"].number(4 if _version(meta[b"pitm"]) else 2)]
    for item in images:
        yield kinds[item]
        for method, start, size in extents.get(item, ()):
            require(size and method < 2)
            yield (meta[b"idat"] if method else file).take(size, start)
        for kind, body in properties.get(item, ()):
            if kind not in _DESCRIBING_PROPERTIES:
                yield from (kind, body.take(len(body.view), at=0))
    if references := meta.get(b"iref"):
        size = 4 if _version(references) else 2
        for kind, body in boxes(references):
            items = [body.number(size), *(body.number(size) for _ in range(body.number(2)))]
            if items[0] in ranks:
                yield kind + b"".join(ranks[item] for item in items)


def primary_properties(content: bytes) -> dict[bytes, bytes]:
    """Return the properties of a HEIF or AVIF file's picture, by kind. Raises ValueError or LookupError."""
    (meta := dict(boxes(Reader(memoryview(content))))[b"meta"]).take(4)
    parts = dict(boxes(meta))
    primary = parts[b"pitm"].number(4 if _version(parts[b"pitm"]) else 2)
    return {kind: bytes(body.view) for kind, body in _properties(parts[b"iprp"])[primary]}


def _version(box: Reader) -> int:
    return box.take(4)[0]


def _item_kinds(iinf: Reader) -> dict[int, bytes]:
    iinf.take(4 if _version(iinf) else 2)
    kinds = {}
    for _, entry in boxes(iinf):
        item = entry.number({2: 2, 3: 4}[_version(entry)])
        kinds[item] = bytes(entry.take(6)[2:])
    return kinds


def _item_extents(iloc: Reader) -> dict[int, list[tuple[int, int, int]]]:
    """Return each item's runs of bytes: 0 if in the file or 1 if in the box `idat`, the start and the size."""
    version, extents = _version(iloc), {}
    (start_bytes, size_bytes), (base_bytes, index_bytes) = (divmod(byte, 16) for byte in iloc.take(2))
    word = 4 if version == 2 else 2
    for _ in range(iloc.number(word)):
        item, method = iloc.number(word), iloc.number(2 if version else 0) & 15
        require(iloc.number(2) == 0)  # Otherwise the data is in another file.
        base, runs = iloc.number(base_bytes), []
        for _ in range(iloc.number(2)):
            iloc.take(index_bytes if version else 0)
            runs.append((method, base + iloc.number(start_bytes), iloc.number(size_bytes)))
        extents[item] = runs
    return extents


def _properties(iprp: Reader) -> dict[int, list[tuple[bytes, Reader]]]:
    """Return the boxes that are associated with each item."""
    (_, container), *associations = boxes(iprp)
    listed = list(boxes(container))
    properties: dict[int, list[tuple[bytes, Reader]]] = {}
    for ipma in (body for kind, body in associations if kind == b"ipma"):
        version, *_, flags = ipma.take(4)
        size, mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
        for _ in range(ipma.number(4)):
            item = ipma.number(4 if version else 2)
            numbers = [ipma.number(size) & mask for _ in range(ipma.number(1))]
            properties.setdefault(item, []).extend(listed[number - 1] for number in numbers if number)
    return properties


def _jp2(file: Reader) -> _Pieces:
    drawn = False
    for kind, body in boxes(file):
        if kind == b"jp2h":
            for part, layout in boxes(body):
                if part in (b"ihdr", b"bpcc", b"pclr", b"cmap", b"cdef"):
                    yield from (part, layout.rest())
        elif kind == b"jp2c":
            drawn = True
            yield from _codestream(body)
    require(drawn)


def _codestream(stream: Reader) -> _Pieces:
    require(stream.number(2) == 0xFF4F)
    while (marker := bytes(stream.take(2))) != b"\xff\x90":
        body = stream.take(stream.number(2) - 2)
        if marker != b"\xff\x64":
            yield from (marker, body)
    yield stream.rest()


_FORMATS: list[tuple[bytes, Callable[[bytes], object], Callable[[Reader], _Pieces]]] = [
    (b"raw", is_raw, sensor_data),
    (b"jpeg", re.compile(rb"\xff\xd8\xff").match, _jpeg),
    (b"png", re.compile(rb"\x89PNG\r\n\x1a\n").match, _png),
    (b"webp", re.compile(rb"RIFF....WEBP", re.S).match, _webp),
    (b"gif", re.compile(rb"GIF8[79]a").match, _gif),
    (b"tiff", re.compile(rb"II[*+]\0|MM\0[*+]").match, _tiff),
    (b"heif", re.compile(rb"....ftyp", re.S).match, _heif),
    (b"jpeg2000", re.compile(rb"\0\0\0\x0cjP  \r\n\x87\n").match, _jp2),
    (b"jpeg2000", re.compile(rb"\xff\x4f\xff\x51").match, _codestream),
]
