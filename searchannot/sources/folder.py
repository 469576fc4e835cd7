"""Read a folder tree of pictures with their sidecars, and of tar shards."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from mining.tokens import Text
from searchannot.pictures import SUFFIXES
from searchannot.sources.fields import MOST_SIDECAR_BYTES, SIDECAR_SUFFIXES, Columns
from searchannot.sources.item import Item, Location, file_item, size_error
from searchannot.sources.shard import is_shard, read_shard


def read_folder(root: Path, columns: Columns) -> Iterator[Item]:
    """In order of name. Hidden files are passed over, and a linked folder is read once."""
    seen: set[Path] = set()

    def read(folder: Path, prefix: str) -> Iterator[Item]:
        if (real := folder.resolve()) in seen:
            return
        seen.add(real)
        try:
            entries = sorted((e.name, e.is_dir()) for e in os.scandir(folder) if not is_hidden(e.name))
        except OSError as error:
            yield Item(prefix, Location(folder), error=f"cannot list the folder: {error.strerror}")
            return
        sidecars = _Sidecars(folder, (name for name, _ in entries), columns)
        for name, is_folder in entries:
            if is_folder:
                yield from read(folder / name, f"{prefix}{name}/")
            elif is_shard(name):
                yield from read_shard(folder / name, columns, prefix)
            elif os.path.splitext(name)[1].lower() in SUFFIXES:  # noqa: PTH122 (a Path for each file is slow)
                yield sidecars.item(prefix + name, name)

    return read(root, "")


def read_picture_file(path: Path, columns: Columns) -> Iterator[Item]:
    names = (
        base + case(suffix)
        for base in (path.stem, path.name)
        for suffix in SIDECAR_SUFFIXES
        for case in (str.lower, str.upper)
    )
    present = (name for name in names if path.with_name(name).is_file())
    yield _Sidecars(path.parent, present, columns).item(path.name, path.name)


def is_hidden(name: str) -> bool:
    """Also the thumbnail and resource folders that Synology and macOS leave among photos."""
    return name.startswith(".") or name in ("@eaDir", "__MACOSX")


class _Sidecars:
    """One folder's text files. Those of `a.jpg` are `a.txt`, `a.json`, `a.jpg.txt` and `a.jpg.json`."""

    def __init__(self, folder: Path, names: Iterable[str], columns: Columns) -> None:
        self._folder, self._columns = folder, columns
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            if name.lower().endswith(SIDECAR_SUFFIXES):
                self._by_stem[name.rpartition(".")[0]].append(name)

    def item(self, key: str, name: str) -> Item:
        texts: tuple[Text, ...] = ()
        for sidecar in self._by_stem.get(name.rpartition(".")[0], []) + self._by_stem.get(name, []):
            path = self._folder / sidecar
            try:
                if problem := size_error(path.stat().st_size, MOST_SIDECAR_BYTES):
                    raise ValueError(problem)
                texts += self._columns.sidecar_texts(path.suffix.lower(), path.read_bytes())
            except (OSError, ValueError) as error:
                return Item(key, Location(self._folder / name), error=f"cannot read {sidecar}: {error}")
        return file_item(key, self._folder / name, texts)
