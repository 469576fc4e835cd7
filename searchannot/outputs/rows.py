"""An annotation as plain data: the row that every format writes."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from searchannot.addresses import Address, is_address, path_of
from searchannot.errors import SourceError
from searchannot.files import flush_to_disk, printable, rename_over
from searchannot.results import Annotation, Keyword, Location
from searchannot.sources.tables.rows import Row as TableRow

Row = dict[str, Any]
#: The columns by which `mine`'s rows join their source and one another.
JOINING = ("key", "url", "text", "duplicate_of", "copy_group", "match")
#: What `printable` makes of a byte that is not UTF-8.
_ESCAPED_BYTE = re.compile(r"\\u(d[89a-f][0-9a-f]{2})")


def row_of(annotation: Annotation) -> Row:
    keywords = list(map(_keyword_fields, annotation.keywords))
    row = {"id": annotation.id, "keywords": keywords, **location_fields(annotation.location)}
    if annotation.identity:
        row["identity"] = annotation.identity
    if annotation.unsupported is not None:
        row["unsupported"] = list(annotation.unsupported)
    if annotation.copy_group:  # Nulls are written out, since readers of JSON find the columns in the first rows.
        row |= {name: getattr(annotation, name) for name in JOINING}
        row["match"] = annotation.match and _short(annotation.match)
    return row | ({"error": printable(annotation.error)} if annotation.error else {"pages": vars(annotation.pages)})


def _keyword_fields(k: Keyword) -> Row:
    fields: Row = {
        "text": k.text,
        "score": _short(k.score),
        "evidence": list(k.evidence),
        "p1": _short(k.p1),
        "p2": _short(k.p2),
    }
    if k.concept:
        fields["concept"] = k.concept
    if k.new is not None:
        fields["new"] = k.new
    if k.origin:
        fields["origin"] = k.origin
    if k.parents:
        fields["parents"] = list(k.parents)
    return fields


def rename_whole(joined: Path, path: Path) -> None:
    """Seal a format whose runs of rows, end to end, are the file."""
    flush_to_disk(joined)
    rename_over(joined, path)


def location_fields(location: Location | None) -> Row:
    if location is None:
        return {}
    inside = {"member": printable(location.member), "offset": location.offset} if location.member else {}
    return {"file": printable(str(location.file)), **inside}


def annotation_of(row: Row, folder: Path) -> Annotation:
    """Return a row's annotation, or raise ValueError. A relative file is in `folder`, and a missing number is NaN."""
    fields = _given(row if row.get("copy_group") else row | dict.fromkeys(JOINING))  # Otherwise they are a user's own.
    if not isinstance(keywords := fields.get("keywords"), list):
        raise ValueError("it has no list of keywords")
    unknown = {"score": math.nan, "evidence": (), "p1": math.nan, "p2": math.nan}
    fields["keywords"] = [
        unknown | (_given(keyword) if isinstance(keyword, dict) else {"text": keyword}) for keyword in keywords
    ]
    if not re.fullmatch("([0-9a-f]{2})+", str(fields.get("identity", "00"))):
        raise ValueError("identity: it should be hexadecimal, or left out")
    path = None
    if file := fields.get("file"):
        path = path_of(name) if is_address(name := _unescaped(str(file))) or Path(name).anchor else folder / name
        if _ESCAPED_BYTE.search(str(file)) and os.path.lexists(literal := folder / str(file)):
            path = literal
        member = fields.get("member")
        fields["location"] = fields | {"file": Path(path), "member": member and _unescaped(str(member))}
    try:
        annotation = _annotations().validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].lower()}") from None
    if isinstance(path, Address) and annotation.location:  # Validation takes only a true Path.
        return replace(annotation, location=replace(annotation.location, file=path))
    return annotation


def _unescaped(name: str) -> str:
    return _ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), name)


def whole_rows(path: Path, rows: Iterable[TableRow]) -> Iterator[Row]:
    for row in rows:
        if row.error:
            raise SourceError(f"{path}, line {row.number}: {row.error}.")
        yield dict(row.cells)


def _given(fields: Row) -> Row:
    return {name: value for name, value in fields.items() if value is not None}


@cache
def _annotations() -> TypeAdapter[Annotation]:
    return TypeAdapter(Annotation)


def _short(number: float) -> float:
    return float(f"{number:.4g}")
