"""Read a tar shard, in which the files of one picture share a key: KEY.jpg, KEY.txt, KEY.json."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from posixpath import normpath

from searchannot.pictures import MOST_BYTES, has_picture_suffix
from searchannot.results import Location
from searchannot.sources import tar
from searchannot.sources.fields import Columns
from searchannot.sources.item import MOST_RECORD_BYTES, Description, Item, merged, size_error
from searchannot.sources.sidecars import OUR_CAPTIONS, TEXT_SUFFIXES, text_sidecar


def is_shard(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def read_shard(path: Path, columns: Columns, prefix: str = "") -> Iterator[Item]:
    """Two passes, for the texts and then the pictures, since `tar` keeps files in no order."""
    try:
        with tar.open_tar(path) as file:
            pictures, descriptions, damage = _survey(path, file, columns)
            for name, member in pictures:
                key, error = name.rpartition(".")[0], size_error(member.size)
                description = merged(descriptions.get(key, []) + descriptions.get(name, []))
                if damage and (not description.texts or member is pictures[-1][1]):
                    description = description._replace(unread=f"its text may be in the lost part of {path.name}")
                content = b"" if error else tar.read_at(file, member.offset, member.size)
                yield description.item(prefix + key, Location(path, member.name, member.offset), content, error)
            if damage:
                raise damage
    except tar.DAMAGE as error:
        yield Item(prefix + path.name, Location(path), error=f"the shard is cut off or damaged: {error}")


def shard_pictures(path: Path, locations: Iterable[Location]) -> Iterator[tuple[Location, bytes]]:
    with tar.open_tar(path) as file:
        for location in locations:
            offset = location.offset or 0
            yield location, tar.read_at(file, offset, min(tar.size_at(file, offset), MOST_BYTES))


def _survey(
    path: Path, file: BufferedIOBase, columns: Columns
) -> tuple[list[tuple[str, tar.Member]], dict[str, list[Description]], Exception | None]:
    """The pictures by name, what the sidecars say by key, and what ended the shard early."""
    pictures, sidecars, exported, damage = [], [], set(), None
    try:
        for member in tar.members(file):
            name = normpath(member.name).lstrip("/")
            if (last := name.rpartition("/")[2]) == OUR_CAPTIONS:
                exported.add(name.removesuffix(last))
            elif last.startswith("."):
                continue
            elif has_picture_suffix(name):
                pictures.append((name, member))
            elif name.lower().endswith(TEXT_SUFFIXES):
                sidecars.append((name, text_sidecar(f"{path}:{name}", partial(_sidecar, file, member), columns)))
    except tar.DAMAGE as error:
        damage = error
    descriptions, ours = defaultdict(list), tuple(exported)
    for name, description in sidecars:
        if not (name.startswith(ours) and name.lower().endswith(".txt")):
            descriptions[name.rpartition(".")[0]].append(description)
    return pictures, descriptions, damage


def _sidecar(file: BufferedIOBase, member: tar.Member) -> bytes:
    if problem := size_error(member.size, MOST_RECORD_BYTES):
        raise ValueError(problem)
    return tar.read_at(file, member.offset, member.size)
