"""Know what searchannot itself wrote, which must never come back as reference text."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from searchannot.addresses import Address
from searchannot.pictures import has_picture_suffix

#: Marks a folder of `export --to txt`.
OUR_CAPTIONS = ".searchannot-captions"
ANNOTATIONS = "searchannot's own output, which is never read as reference text"
_COLLECTION_FILES = ("collection.json", "writer.lock")
_UNFINISHED = tuple(f".{suffix}.unfinished" for suffix in ("jsonl", "csv", "parquet"))
# People sort, add and delete columns, so any one of these sets of names gives a file away.
_FAILED = {"id", "keywords", "file", "error"}
_NESTED = (_FAILED, {"keywords", "score", "evidence"}, {"keywords", "p1", "p2"}, {"keywords", "pages", "vectors"})
_FLAT = (
    _FAILED,
    *({"keywords", "scores", name} for name in ("id", "file", "identity")),
    {"keywords", "member", "offset"},
    {"keywords", "identity", "origins"},
)
_HEAD_BYTES, _HEAD_LINES = 1 << 16, 50


def work_in(folder: Path, files: Collection[str]) -> str | None:
    """Say what a folder with these files is, if it is one that searchannot works in."""
    if folder.name.lower().endswith(_UNFINISHED):
        return "an unfinished output of searchannot"
    # Other tools write a collection.json too, beside their pictures. Ours never has a picture beside it.
    if any(name in files for name in _COLLECTION_FILES) and not any(map(has_picture_suffix, files)):
        return "a searchannot collection"
    return None


def is_exported(path: Path) -> bool:
    """Tell whether a file or folder, with its links followed, is among exported captions."""
    real = path if isinstance(path, Address) else Path(os.path.realpath(path))
    return any((above / OUR_CAPTIONS).exists() for above in (real, *real.parents))


def is_annotation_file(path: Path) -> bool:
    """Tell whether a table is the output of `annotate` or `mine`, however it has been saved since."""
    if path.suffix.lower() == ".parquet":
        from searchannot.sources.tables.arrow import open_parquet

        with open_parquet(path) as table:
            return _has_names((name for column in table.schema for name in column.path.split(".")), _NESTED + _FLAT)
    with path.open("rb") as file:  # The names are ASCII in any encoding that a spreadsheet may have chosen.
        return is_annotation_text(file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore"))


def is_annotation_text(text: str) -> bool:
    """Tell whether text begins as our JSON or CSV output does."""
    if "keywords" not in (head := text[:_HEAD_BYTES].lower()):
        return False
    if head.lstrip().startswith(("{", "[")):
        return '"keywords"' in head and _has_names(re.findall(r'"(\w++)"\s*+:', head), _NESTED)
    lines = (re.split(r"[,;\t|]", line) for line in head.splitlines()[:_HEAD_LINES])
    return any(_has_names((cell.strip("\"' ") for cell in cells), _FLAT) for cells in lines)


def _has_names(names: Iterable[str], signatures: Iterable[set[str]]) -> bool:
    return any(map(set(names).issuperset, signatures))
