"""Read a manifest: a table whose rows give a picture's path, relative to the table, and its texts."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from searchannot.addresses import Address
from searchannot.errors import SourceError
from searchannot.sources import ours
from searchannot.sources.fields import Columns
from searchannot.sources.item import Description, Item, Mention, merged
from searchannot.sources.kind import Kind
from searchannot.sources.mentions import mentioned_items
from searchannot.sources.spool import Spool
from searchannot.sources.tables import TABLES, json_rows
from searchannot.sources.tables.parquet import count_rows, holds_pictures
from searchannot.sources.tables.paths import Paths
from searchannot.sources.tables.rows import NoImageColumnError

_COCO_NAME = re.compile(r"captions_\w+\.json", re.IGNORECASE)
_BYTES_SAMPLED = 1 << 20


def _read(path: Path, columns: Columns) -> Iterator[Item]:
    if ours.is_annotation_file(path):
        raise SourceError(
            f"{path} is {ours.ANNOTATIONS}. If you have checked its keywords, copy them to a table that has only "
            "the columns path and keywords."
        )
    return mentioned_items(_coco_mentions(path, columns) if _is_coco(path) else _row_mentions(path, columns))


def _row_mentions(path: Path, columns: Columns) -> Iterator[Mention]:
    paths, named, names = Paths(path.parent), False, None
    for row in TABLES[path.suffix.lower()](path, columns):
        if row.cells and not named:
            named = columns.is_header(names := [name for name, _ in row.cells])
        if not (name := columns.image_of(row.cells)):
            problem = row.error or f"no path in {' or '.join(columns.image_names)}"
            yield Mention(f"{path.name} row {row.number}", str(path), error=problem, held_text=bool(row.error))
        elif "://" in name:
            yield Mention(name, str(path), error="a URL, and nothing is fetched: download it with img2dataset")
        else:
            yield Mention(*paths.resolve(name), columns.describe(row.cells))
    if names and not named:  # JSON has no header, so only now is it known.
        raise NoImageColumnError(path, names, columns)


def _is_coco(path: Path) -> bool:
    """Tell whether a file is in COCO's format, which is an object where any other JSON manifest is a list."""
    if path.suffix.lower() != ".json":
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(4096).lstrip().startswith("{")


def _coco_mentions(path: Path, columns: Columns) -> Iterator[Mention]:
    folders, image = _folders(path), None
    with Spool[tuple[str, Description]]() as captions:
        for row in json_rows(path, columns, "annotations"):
            identifier = str(dict(row.cells).get("image_id"))
            captions.add(identifier, (identifier, columns.describe(row.cells)))
        for image in json_rows(path, columns, "images"):
            own = [description for _, description in captions.take(str(dict(image.cells).get("id")))]
            if name := columns.image_of(image.cells).replace("\\", "/"):
                file = next((str(file) for folder in folders if _is_file(file := _inside(folder, name))), None)
                problem = None if file else f"no such file in {', '.join(map(str, folders))}"
                yield Mention(name, file or str(path), merged([columns.describe(image.cells), *own]), problem)
            else:
                yield Mention(f"image {image.number}", str(path), error=image.error or "no file_name", held_text=True)
        if image is None:
            raise SourceError(f'{path} is neither a list of rows nor a COCO file, which has a list "images".')
        for strays in captions.groups():
            yield Mention(
                f"image_id {next(strays)[0]}", str(path), error="it has captions, but is not among the images"
            )


def _inside(folder: Path, name: str) -> str | Path:
    return folder / name if isinstance(folder, Address) else os.path.normpath(os.path.join(folder, name))


def _is_file(file: str | Path) -> bool:
    return file.is_file() if isinstance(file, Address) else os.path.isfile(file)


def _folders(path: Path) -> list[Path]:
    """Return where the pictures may be. Those of `annotations/captions_val2017.json` are in `val2017`."""
    split = path.stem.rpartition("_")[2]
    subfolders = (
        base / sub for base in (path.parent, path.parent.parent) for sub in (split, f"images/{split}", "images")
    )
    return [folder for folder in (path.parent, *subfolders, path.parent.parent) if folder.is_dir()]


def _folder_mentions(path: Path, columns: Columns, root: Path) -> Iterator[Mention]:
    """Yield what a manifest under `root` says. The folder's pictures are read even if the manifest cannot be."""
    try:
        if holds_pictures(path, columns) or ours.is_annotation_file(path):
            return
        for mention in (_coco_mentions if _is_coco(path) else _row_mentions)(path, columns):
            whole = f"{path.parent}{os.sep}{mention.key}" if mention.error else mention.file
            key = whole.replace(os.sep, "/").removeprefix(f"{root.as_posix()}/").lstrip("/")
            yield mention._replace(key=key)
    except (SourceError, OSError) as error:
        if columns.image and isinstance(error, NoImageColumnError):
            raise
        yield Mention(path.relative_to(root).as_posix(), str(path), error=str(error), held_text=True)


def _count(paths: Sequence[Path], columns: Columns) -> float | None:
    total = 0.0
    for path in paths:
        if (suffix := path.suffix.lower()) == ".json":
            return None
        with path.open("rb") as file:
            start = file.read(_BYTES_SAMPLED)
        lines = start.count(b"\n") * path.stat().st_size / max(len(start), 1)
        total += count_rows(path) if suffix == ".parquet" else lines
    return total


MANIFEST = Kind(sought="the files that its rows name, relative to it", endings=tuple(TABLES), read=_read, count=_count)
#: A folder reads only Hugging Face's and COCO's manifests, which it knows by name. Any other table may be anything.
FOLDER_MANIFEST = replace(
    MANIFEST,
    endings=("metadata.csv", "metadata.jsonl", "metadata.parquet"),
    confirms=lambda path, columns: path.stem.lower() == "metadata",
    mentions=_folder_mentions,
)
COCO = replace(FOLDER_MANIFEST, endings=(".json",), confirms=lambda path, _: bool(_COCO_NAME.fullmatch(path.name)))
