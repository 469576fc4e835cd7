"""Read a tar shard, in which the files of one picture share a key: KEY.jpg, KEY.txt, KEY.json."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path

from searchannot.pictures import MOST_BYTES, SUFFIXES, has_picture_suffix
from searchannot.results import Location
from searchannot.sources import tar
from searchannot.sources.fields import Columns
from searchannot.sources.item import DAMAGE, Description, Item, merged, size_error
from searchannot.sources.kind import Kind
from searchannot.sources.ours import OUR_CAPTIONS, work_in
from searchannot.sources.sidecars import EXPORTED, SidecarNames, read_sidecar
from searchannot.sources.walk import is_hidden

_TARS_SAMPLED, _PICTURES_SAMPLED = 4, 200
#: webdataset ends a key at the first dot. A number after that dot belongs to a name such as 1979.486.1.
_WORDS_AFTER_KEY = re.compile(r"(?:\.[^\W\d][^./]*+){1,4}$")


def read_shard(path: Path, columns: Columns) -> Iterator[Item]:
    """Read a shard in two passes, for the texts and then the pictures, since `tar` keeps files in no order."""
    try:
        with tar.open_tar(path) as file:
            contents = _Contents(path, file, columns)
            for member, name, description in contents.described():
                if contents.damage and (not description.texts or member is contents.pictures[-1][0]):
                    description = description._replace(unread=f"its text may be in the lost part of {path.name}")
                key, error = name.rpartition(".")[0], size_error(member.size)
                content = b"" if error else tar.read_at(file, member.offset, member.size)
                yield description.item(key, Location(path, member.name, member.offset), content, error)
            if contents.damage:
                raise contents.damage
    except DAMAGE as error:
        yield Item(path.name, Location(path), error=f"the shard is cut off or damaged: {error}")


class _Contents:
    """A shard's pictures and what its other files say, each with the number of its sample.

    A sample is a run of files that share a key, and it ends where a name comes again.
    """

    def __init__(self, path: Path, file: BufferedIOBase, columns: Columns) -> None:
        self.pictures: list[tuple[tar.Member, str, int]] = []
        self.damage: Exception | None = None
        self._columns = columns
        self._sidecars: defaultdict[str, dict[int, Description]] = defaultdict(dict)
        self._folders: defaultdict[str, list[str]] = defaultdict(list)
        sample, sample_key, in_sample, label = 0, "", set[str](), str(path)
        try:
            for member in tar.members(file):
                name = posixpath.normpath(member.name).lstrip("/") if "/" in member.name else member.name
                folder, slash, last = name.rpartition("/")
                self._folders[folder].append(last)
                if last.startswith("."):
                    continue
                if (key := folder + slash + last.partition(".")[0]) != sample_key or name in in_sample:
                    sample, sample_key, in_sample = sample + 1, key, set()
                in_sample.add(name)
                if has_picture_suffix(name):
                    self.pictures.append((member, name, sample))
                elif "." in last and not (folder and any(map(_is_system_folder, folder.split("/")))):
                    self._sidecars[name][sample] = read_sidecar(
                        f"{label}:{name}", partial(_read, file, member), columns
                    )
        except DAMAGE as error:
            self.damage = error

    def described(self) -> Iterator[tuple[tar.Member, str, Description]]:
        """Yield each picture that a folder of the same files would give, with its name and all that is said of it."""
        pictures, sidecars = self._visible_pictures(), self._sidecars
        exported = tuple(f"{folder}/".lstrip("/") for folder, files in self._folders.items() if OUR_CAPTIONS in files)
        for name, said in sidecars.items() if exported else ():
            if name.startswith(exported) and name.lower().endswith(".txt"):
                sidecars[name] = dict.fromkeys(said, EXPORTED)
        uses, names = Counter(name for _, name, _ in pictures), SidecarNames(sidecars, self._columns)
        own = {name: names.of(name) for name in uses}
        owned, unowned = set(chain.from_iterable(own.values())), defaultdict[str, list[Description]](list)
        for name in (name for name in sidecars if name not in owned):
            unowned[_WORDS_AFTER_KEY.sub("", name)] += sidecars[name].values()
        by_key = {key: merged(descriptions) for key, descriptions in unowned.items()}
        for member, name, sample in pictures:
            descriptions: list[Description] = []
            for said in map(sidecars.__getitem__, own[name]):
                # Where names repeat, as in shards that were joined, each picture has the sidecars that lie beside it.
                descriptions += [said.get(sample, Description())] if uses[name] > 1 < len(said) else said.values()
            if by_key:
                folder, slash, last = name.rpartition("/")
                keys = _WORDS_AFTER_KEY.sub("", name), folder + slash + last.partition(".")[0]
                descriptions += [by_key[key] for key in keys if key in by_key]
            yield member, name, descriptions[0] if len(descriptions) == 1 else merged(descriptions)

    def _visible_pictures(self) -> list[tuple[tar.Member, str, int]]:
        """A hidden folder that holds all the pictures is only where they were packed from, as `.cache/set` is."""
        folders = {name.rpartition("/")[0] for _, name, _ in self.pictures}
        common = len(posixpath.commonpath(folders or {""}))
        ours = tuple(f"{folder}/" for folder, files in self._folders.items() if work_in(Path(folder), files))

        def is_visible(folder: str) -> bool:
            hidden = any(is_hidden(part) for part in folder[common:].split("/") if part != "..")
            return not (hidden or any(map(_is_system_folder, folder.split("/"))) or f"{folder}/".startswith(ours))

        visible = set(filter(is_visible, folders))
        return [picture for picture in self.pictures if picture[1].rpartition("/")[0] in visible]


def _is_system_folder(name: str) -> bool:
    return is_hidden(name) and not name.startswith(".")


def _read(file: BufferedIOBase, member: tar.Member, limit: int) -> bytes:
    if member.size > limit:
        raise ValueError(size_error(member.size, limit))
    return tar.read_at(file, member.offset, member.size)


def _fetch(path: Path, locations: Sequence[Location]) -> Iterator[Item]:
    with tar.open_tar(path) as file:
        for location in locations:
            offset = location.offset or 0
            yield Item("", location, tar.read_at(file, offset, min(tar.size_at(file, offset), MOST_BYTES)))


def _count(paths: Sequence[Path], columns: Columns) -> float | None:
    """Estimate the pictures in uncompressed shards from how closely they lie at the start of a few."""
    if any(path.suffix.lower() != ".tar" for path in paths):
        return None
    pictures, span = 0, 1
    for path in paths[:: len(paths) // _TARS_SAMPLED + 1]:
        with tar.open_tar(path) as file:
            starts = (member.offset for member in tar.members(file) if has_picture_suffix(member.name))
            found = list(islice(starts, _PICTURES_SAMPLED + 1))
        pictures += min(len(found), _PICTURES_SAMPLED)
        span += found[-1] if len(found) > _PICTURES_SAMPLED else path.stat().st_size
    return pictures / span * sum(path.stat().st_size for path in paths)


SHARD = Kind(
    sought=f"{' '.join(sorted(SUFFIXES))} files",
    endings=(".tar", ".tar.gz", ".tgz"),
    read=read_shard,
    read_part=read_shard,
    fetch=_fetch,
    can_seek=lambda path: path.suffix.lower() == ".tar",
    count=_count,
)
