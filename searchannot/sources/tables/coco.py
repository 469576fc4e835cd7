"""Read a COCO caption file, whose `images` and `annotations` are joined by id."""

import os
from collections.abc import Iterator
from pathlib import Path

from searchannot.errors import SourceError
from searchannot.sources.fields import Columns
from searchannot.sources.item import Description, merged
from searchannot.sources.mentions import Mention
from searchannot.sources.spool import Spool
from searchannot.sources.tables import json_rows


def is_coco(path: Path) -> bool:
    """It is an object, where any other JSON manifest is a list."""
    if path.suffix.lower() != ".json":
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(4096).lstrip().startswith("{")


def coco_mentions(path: Path, columns: Columns) -> Iterator[Mention]:
    folders, image = _folders(path), None
    with Spool[tuple[str, Description]]() as captions:
        for row in json_rows(path, columns, "annotations"):
            identifier = str(dict(row.cells).get("image_id"))
            captions.add(identifier, (identifier, columns.describe(row.cells)))
        for image in json_rows(path, columns, "images"):
            own = [description for _, description in captions.take(str(dict(image.cells).get("id")))]
            if name := columns.image_of(image.cells).replace("\\", "/"):
                files = [os.path.normpath(os.path.join(folder, name)) for folder in folders]
                file = next(filter(os.path.isfile, files), None)
                problem = None if file else f"no such file in {', '.join(folders)}"
                yield Mention(name, file or str(path), merged([columns.describe(image.cells), *own]), problem)
            else:
                yield Mention(f"image {image.number}", str(path), error=image.error or "no file_name", held_text=True)
        if image is None:
            raise SourceError(f'{path} is neither a list of rows nor a COCO file, which has a list "images".')
        for strays in captions.groups():
            yield Mention(
                f"image_id {next(strays)[0]}", str(path), error="it has captions, but is not among the images"
            )


def _folders(path: Path) -> list[str]:
    """Where the pictures may be. Those of `annotations/captions_val2017.json` are in `val2017`."""
    split = path.stem.rpartition("_")[2]
    places = (base / sub for base in (path.parent, path.parent.parent) for sub in (split, f"images/{split}", "images"))
    return [str(folder) for folder in (path.parent, *places, path.parent.parent) if folder.is_dir()]
