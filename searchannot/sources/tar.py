"""List a tar file's members. `tarfile` takes longer over a picture's headers than li2006 over its pixels."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

BLOCK = 512
_END, _MOST_HEADER_BYTES = bytes(BLOCK), 1 << 20
_FILE_KINDS, _HARD_LINK, _PAX, _GNU_NAMES = b"0\x007", ord("1"), ord("x"), {ord("L"): b"path", ord("K"): b"linkpath"}
_PAX_RECORD = re.compile(rb"^\d+ (path|linkpath|size)=(.*)$", re.MULTILINE)


class Member(NamedTuple):
    name: str
    #: Of its bytes, which for a hard link are another member's.
    offset: int
    size: int


@contextmanager
def open_tar(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if path.suffix.lower() in (".gz", ".tgz") else file


def members(file: BufferedIOBase) -> Iterator[Member]:
    """Yield the files of a ustar, GNU or pax archive. The caller may read from `file` between them."""
    position = 0
    known: dict[bytes, Member] = {}
    extended: dict[bytes, bytes] = {}
    while (header := read_at(file, position, BLOCK)) != _END:
        # Adler-32's low half is 1 plus the sum of the bytes, modulo 65521. The field itself counts as spaces.
        if (zlib.adler32(header[:148] + b" " * 8 + header[156:]) & 0xFFFF) != (_number(header[148:156]) + 1) % 65521:
            raise ValueError(f"no tar header at byte {position:,}")
        kind, start, size = header[156], position + BLOCK, _number(header[124:136])
        if kind == _PAX or kind in _GNU_NAMES:
            body = read_at(file, start, min(size, _MOST_HEADER_BYTES))
            extended |= _PAX_RECORD.findall(body) if kind == _PAX else [(_GNU_NAMES[kind], _text(body))]
        else:
            name, size = extended.get(b"path") or _name(header), abs(int(extended.get(b"size", size)))
            if kind in _FILE_KINDS:
                known[name] = member = Member(name.decode(errors="surrogateescape"), start, size)
                yield member
            elif kind == _HARD_LINK and (target := known.get(extended.get(b"linkpath") or _text(header[157:257]))):
                yield target._replace(name=name.decode(errors="surrogateescape"))
            extended = {}
        position = start + -(-size // BLOCK) * BLOCK


def read_at(file: BufferedIOBase, offset: int, size: int) -> bytes:
    file.seek(offset)
    if len(content := file.read(size)) < size:
        raise EOFError(f"it ends before byte {offset + size:,}")
    return content


def size_at(file: BufferedIOBase, offset: int) -> int:
    """Return the size of the member whose bytes start at `offset`."""
    return _number(read_at(file, offset - BLOCK, BLOCK)[124:136])


def _name(header: bytes) -> bytes:
    has_prefix = header[345] and header[257:263] == b"ustar\0"
    return _text(header[345:500]) + b"/" + _text(header[:100]) if has_prefix else _text(header[:100])


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for a size of 8 GB or more
        return int.from_bytes(field[1:])
    digits = field.strip(b"\0 ") or b"0"
    if digits.strip(b"01234567"):
        raise ValueError("a header is not a tar header")
    return int(digits, 8)
