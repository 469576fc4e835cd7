"""Read a manifest: a table whose rows give a picture's path, relative to the table, and its texts."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from searchannot.errors import SourceError
from searchannot.sources.coco import coco_mentions, is_coco
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.sources.mentions import Mention, mentioned_items
from searchannot.sources.rows import NoImageColumnError
from searchannot.sources.tables import TABLES

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//")
_USUAL_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".JPG")


def read_manifest(path: Path, columns: Columns) -> Iterator[Item]:
    return mentioned_items(manifest_mentions(path, columns))


def manifest_mentions(path: Path, columns: Columns) -> Iterator[Mention]:
    if is_coco(path):
        yield from coco_mentions(path, columns)
        return
    paths, named, names = _Paths(path.parent), False, None
    for row in TABLES[path.suffix.lower()](path, columns):
        if row.cells and not named:
            named = columns.is_header(names := [name for name, _ in row.cells])
        if not (name := columns.image_of(row.cells)):
            problem = row.error or f"no path in {' or '.join(columns.image_names)}"
            yield Mention(f"{path.name} row {row.number}", str(path), error=problem)
        elif "://" in name:
            yield Mention(name, str(path), error="a URL, and nothing is fetched: download it with img2dataset")
        else:
            yield Mention(*paths.resolve(name), columns.describe(row.cells))
    if names and not named:  # JSON has no header, so only now is it known.
        raise NoImageColumnError(path, names, columns)


def folder_mentions(path: Path, columns: Columns, root: Path) -> Iterator[Mention]:
    """For a manifest that was found under `root`. The folder's pictures are read even if it is not."""
    try:
        for mention in manifest_mentions(path, columns):
            whole = f"{path.parent}{os.sep}{mention.key}" if mention.error else mention.file
            yield mention._replace(key=whole.removeprefix(f"{root}{os.sep}").replace(os.sep, "/").lstrip("/"))
    except (SourceError, OSError) as error:
        yield Mention(path.relative_to(root).as_posix(), str(path), error=str(error))


class _Paths:
    """Find the files that a manifest names, though it may have been written on another machine."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._prefix = str(folder), folder.as_posix().rstrip("/") + "/"
        self._former_prefix: str | None = None

    def resolve(self, name: str) -> tuple[str, str]:
        """The picture's key and its file."""
        name = posixpath.normpath(name.replace("\\", "/")).removeprefix(self._prefix)
        if _WINDOWS_ROOT.match(name) and not (Path(name).is_absolute() and self._exists(name)):
            # It is found once, so that two folders' pictures of the same name cannot become one.
            self._former_prefix = self._former_prefix or self._prefix_of(name)
            name = name.removeprefix(self._former_prefix or "")
        if "." not in name.rpartition("/")[2] and not self._exists(name):
            name += next((suffix for suffix in _USUAL_SUFFIXES if self._exists(name + suffix)), "")
        if not (name.isascii() or self._exists(name)):  # macOS spells accents in two parts, and others in one.
            name = next(filter(self._exists, (normalize("NFC", name), normalize("NFD", name))), name)
        return name.lstrip("/"), os.path.normpath(os.path.join(self._folder, name))

    def _prefix_of(self, name: str) -> str | None:
        cuts = (slash.end() for slash in re.finditer("/+", name[:1024]))
        return next((name[:cut] for cut in cuts if self._exists(name[cut:])), None)

    def _exists(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._folder, name))
