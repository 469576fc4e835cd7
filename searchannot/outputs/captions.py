"""Export keywords as the caption files that training tools read: one line, separated by commas."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from searchannot.errors import OutputError
from searchannot.files import printable
from searchannot.hashing import hash_of
from searchannot.outputs.changes import LONGEST_NAME, Change, save, sweep
from searchannot.pictures import has_picture_suffix
from searchannot.results import Annotation, Keyword
from searchannot.sources.ours import OUR_CAPTIONS

_log = logging.getLogger(__name__)
_NOTE = b"searchannot wrote the .txt files in this folder, so it never reads them as reference text.\n"
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"\\|?*]|^\.+$')
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")


class _Written(NamedTuple):
    """An entry in a folder's ledger of caption files."""

    name: str
    id: str
    identity: str | None
    #: Of the new content, and of the content that it replaces, which is still there if the export dies.
    digests: list[str]


def export_captions(
    annotations: Iterable[Annotation],
    folder: str | os.PathLike[str],
    *,
    preview: bool = False,
    overwrite: bool = False,
    removed: Iterable[Annotation] = (),
    is_removed: Callable[[Annotation], bool] = lambda annotation: False,
) -> Iterator[Change]:
    """Write `photos/a.jpg` to `folder/photos/a.txt`, as the changes are iterated over.

    `folder` must be new, empty or an earlier export's, and an edited caption is replaced only if `overwrite`.
    Captions are deleted for the rows `removed`, and for any picture of an earlier export that `is_removed`.
    """
    captions = _Folder(Path(folder), preview, overwrite)
    for written in list(captions.ledger.values()):
        if is_removed(picture := Annotation(written.id, identity=written.identity)):
            yield from captions.withdraw(picture, written.name)
    for picture in removed:
        for name in _names_for(picture.id):
            if name not in captions.ledger:
                yield from captions.withdraw(picture, name)
    for annotation in annotations:
        try:
            yield captions.write(annotation)
        except (ValueError, OSError) as error:
            yield Change.skipping(annotation.id, error)
    captions.compact()


class _Folder:
    """A folder of captions. Its mark also holds a ledger of what was written, by which an edit is known."""

    def __init__(self, root: Path, preview: bool, overwrite: bool) -> None:
        self._root, self._mark, self._preview, self._overwrite = root, root / OUR_CAPTIONS, preview, overwrite
        self._taken: set[str] = set()
        self._entered: set[Path] = set()
        self.ledger: dict[str, _Written] = {}
        if self._mark.exists():
            for line in self._mark.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # It is the note, or a line that was cut off.
                    written = _Written(*orjson.loads(line))
                    self.ledger[written.name] = written
        elif root.exists() and (root.is_file() or any(root.iterdir())):
            raise OutputError(f"{root} holds other files. Captions need a folder of their own: give a new one with -o.")
        self._enter(root)
        self.compact()

    def write(self, annotation: Annotation) -> Change:
        if annotation.error:
            raise ValueError(f"it was not annotated: {annotation.error}")
        name = next((name for name in _names_for(annotation.id) if name.casefold() not in self._taken), None)
        if name is None:
            raise ValueError("another picture's caption already has its name")
        self._taken.add(name.casefold())
        path, old, new = self._root / name, self._read(name), _caption(annotation.keywords)
        if old is None and new is None:
            raise ValueError("it has no keywords")
        if old != new:
            self._check_ours(name, old, annotation)
        self._enter(path.parent)
        if new is not None:
            self._note(_Written(name, annotation.id, annotation.identity, [hash_of(new), hash_of(old)]))
        if old == new:
            change = Change(annotation.id, "unchanged", path)
        else:
            detail = new.decode().strip() if new else "it has no keywords"
            change = save(annotation.id, path, new, detail, preview=self._preview, durable=False)
        if new is None:
            self.ledger.pop(name, None)
        else:
            del self.ledger[name].digests[1:]
        return change

    def withdraw(self, picture: Annotation, name: str) -> Iterator[Change]:
        try:
            if (old := self._read(name)) is not None:
                # An export without a ledger may have been of any number of the row's keywords.
                if all(old != _caption(picture.keywords[:top]) for top in range(len(picture.keywords))):
                    self._check_ours(name, old, picture)
                yield save(picture.id, self._root / name, None, "its picture was removed", preview=self._preview)
            self.ledger.pop(name, None)
        except ValueError as error:
            _log.warning("%s was removed from the collection, but %s.", picture.id, error)
        except OSError as error:
            yield Change.skipping(picture.id, error)

    def compact(self) -> None:
        """Write the ledger again, with one line for each file."""
        lines = b"".join(orjson.dumps(tuple(written)) + b"\n" for written in self.ledger.values())
        try:
            save("", self._mark, _NOTE + lines, "", preview=self._preview)
        except ValueError as error:
            raise OutputError(f"Cannot export to {self._root}: {error}.") from None

    def _read(self, name: str) -> bytes | None:
        path = self._root / name
        if not Path(os.path.realpath(path)).is_relative_to(self._root.resolve()):
            raise ValueError(f"{path} is a link out of the folder, perhaps to someone's own caption")
        return path.read_bytes() if path.exists() else None

    def _check_ours(self, name: str, content: bytes | None, annotation: Annotation) -> None:
        """Refuse to lose a person's work. Earlier releases had no ledger, and wrote blank captions too."""
        if content is None or self._overwrite:
            return
        if name in self.ledger:
            if hash_of(content) not in self.ledger[name].digests:
                raise ValueError(f"{name} has been edited, so only --overwrite changes it")
        elif content.strip() and content != _caption(annotation.keywords):
            raise ValueError(f"{name} may be someone's own work, so only --overwrite changes it")

    def _enter(self, folder: Path) -> None:
        """Make and mark a folder and those above it, since a subfolder may be moved or packed without the rest."""
        if folder not in self._entered and not self._preview:
            if folder != self._root:
                self._enter(folder.parent)
            folder.mkdir(parents=True, exist_ok=True)
            if not (mark := folder / OUR_CAPTIONS).exists():
                mark.write_bytes(_NOTE)
            sweep(folder)
            self._entered.add(folder)

    def _note(self, written: _Written) -> None:
        self.ledger[written.name] = written
        if not self._preview:
            with self._mark.open("ab") as file:
                file.write(orjson.dumps(tuple(written)) + b"\n")


def _caption(keywords: Sequence[Keyword]) -> bytes | None:
    texts = (" ".join(_CONTROL.sub(" ", printable(keyword.text)).split()) for keyword in keywords)
    return f"{line}\n".encode() if (line := ", ".join(filter(None, texts))) else None


def _names_for(id: str) -> list[str]:
    """Return `a.txt`, and `a.png.txt` for when that is taken. An id from a crawl must not lead out of the folder."""
    *folders, last = [_NOT_IN_A_NAME.sub("_", part) for part in printable(id).split("/") if part] or ["_"]
    stems = [last.rpartition(".")[0], last] if has_picture_suffix(last) else [last]
    return ["/".join([*map(_shortened, folders), _shortened(stem, ".txt")]) for stem in stems]


def _shortened(stem: str, suffix: str = "") -> str:
    if len((stem + suffix).encode()) > LONGEST_NAME:
        stem = f"{stem.encode()[:200].decode(errors='ignore')}-{hash_of(stem)}"
    return stem + suffix
