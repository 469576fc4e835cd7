"""Export keywords as the caption files that training tools read: one line, separated by commas."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from searchannot.errors import OutputError
from searchannot.files import printable
from searchannot.outputs.changes import Change
from searchannot.pictures import has_picture_suffix
from searchannot.results import Annotation
from searchannot.sources.sidecars import OUR_CAPTIONS

_NOTE = "searchannot wrote the .txt files in this folder, so it never reads them as reference text.\n"
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"\\|?*]|^\.+$')


def export_captions(
    annotations: Iterable[Annotation], folder: str | os.PathLike[str], *, preview: bool = False
) -> Iterator[Change]:
    """Write `photos/a.jpg` to `folder/photos/a.txt`, as the changes are iterated over.

    `folder` must be new, empty or an earlier export's, so that nobody's own captions are replaced.
    """
    folder = Path(folder)
    if folder.exists() and not (folder / OUR_CAPTIONS).exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder} holds other files. Captions need a folder of their own: give a new one with -o.")
    if not preview:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OUR_CAPTIONS).write_text(_NOTE, "utf-8")
    taken: set[str] = set()
    for annotation in annotations:
        try:
            if annotation.error:
                raise ValueError(f"it was not annotated: {annotation.error}")
            yield _write(annotation, folder, _free_name(annotation.id, taken), preview)
        except (ValueError, OSError) as error:
            yield Change(annotation.id, "skipped", detail=str(error))


def _free_name(name: str, taken: set[str]) -> str:
    """An id comes from a crawl, so it must not lead out of the folder. `a.png` after `a.jpg` gets `a.png.txt`."""
    name = "/".join(_NOT_IN_A_NAME.sub("_", part) for part in printable(name).split("/") if part) or "_"
    for stem in (name.rpartition(".")[0] if has_picture_suffix(name) else name, name):
        if stem.casefold() not in taken:
            taken.add(stem.casefold())
            return f"{stem}.txt"
    raise ValueError(f"another picture's caption is already {name}.txt")


def _write(annotation: Annotation, folder: Path, name: str, preview: bool) -> Change:
    path, line = folder / name, ", ".join(" ".join(printable(k.text).split()) for k in annotation.keywords)
    if not path.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"{path} is a link out of the folder, perhaps to someone's own caption")
    content, exists = f"{line}\n".encode(), path.exists()
    if not preview:
        path.parent.mkdir(parents=True, exist_ok=True)
        for above in Path(name).parents:  # A subfolder may be moved or packed without the rest.
            if not (mark := folder / above / OUR_CAPTIONS).exists():
                mark.write_text(_NOTE, "utf-8")
    if exists and path.read_bytes() == content:
        return Change(annotation.id, "unchanged", path)
    if not preview:
        path.write_bytes(content)
    return Change(annotation.id, "updated" if exists else "created", path, line)
