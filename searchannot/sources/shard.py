"""Read a tar shard, in which the files of one picture share a key: KEY.jpg, KEY.txt, KEY.json."""

import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from posixpath import normpath, splitext

from mining.tokens import Text
from searchannot.pictures import SUFFIXES
from searchannot.sources.fields import MOST_SIDECAR_BYTES, SIDECAR_SUFFIXES, Columns
from searchannot.sources.item import Item, Location, size_error

_DAMAGE = (tarfile.TarError, OSError, EOFError, zlib.error)


def is_shard(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def read_shard(path: Path, columns: Columns, prefix: str = "") -> Iterator[Item]:
    """Two passes, for the texts and then the pictures, since `tar` keeps files in no order."""
    try:
        with tarfile.open(path) as shard:
            pictures, texts, errors, damage = _survey(shard, columns)
            for key, member in pictures:
                location = Location(path, member.name, member.offset_data)
                error = size_error(member.size) or errors.get(key) or errors.get(member.name)
                own_texts = texts.get(key, ()) + texts.get(normpath(member.name), ())
                yield Item(prefix + key, location, b"" if error else _content(shard, member), own_texts, error)
            if damage:
                raise damage
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        yield Item(prefix + path.name, Location(path), error=f"the shard is cut off or damaged: {reason}")


def _survey(
    shard: tarfile.TarFile, columns: Columns
) -> tuple[list[tuple[str, tarfile.TarInfo]], dict[str, tuple[Text, ...]], dict[str, str], Exception | None]:
    """The pictures; by key, the texts and what was wrong with them; and what ended the shard early."""
    pictures, errors = [], {}
    texts: defaultdict[str, tuple[Text, ...]] = defaultdict(tuple)
    try:
        for member in shard:
            key, suffix = splitext(normpath(member.name).lstrip("/"))
            if not (member.isfile() or member.islnk()) or key.rpartition("/")[2].startswith("."):
                continue
            if suffix.lower() in SUFFIXES:
                pictures.append((key, member))
            elif suffix.lower() in SIDECAR_SUFFIXES:
                try:
                    if problem := size_error(member.size, MOST_SIDECAR_BYTES):
                        raise ValueError(problem)
                    texts[key] += columns.sidecar_texts(suffix.lower(), _content(shard, member))
                except ValueError as error:
                    errors[key] = f"cannot read {member.name}: {error}"
        # `tarfile` takes a bad or missing header for the end, but a real end is a block of zeros.
        shard.fileobj.seek(shard.offset)
        if shard.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError(f"no end marker at byte {shard.offset:,}")
    except _DAMAGE as error:
        return pictures, texts, errors, error
    return pictures, texts, errors, None


def _content(shard: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = shard.extractfile(member)
    return file.read() if file else b""
