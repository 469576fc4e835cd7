"""An annotation as plain data: the row that every format writes."""

from typing import Any

from searchannot.results import Annotation
from searchannot.sources import printable
from searchannot.sources.item import Location

Row = dict[str, Any]


def row_of(annotation: Annotation) -> Row:
    keywords = [
        {"text": k.text, "score": _short(k.score), "evidence": list(k.evidence), "p1": _short(k.p1), "p2": _short(k.p2)}
        for k in annotation.keywords
    ]
    row = {"id": annotation.id, "keywords": keywords, **location_fields(annotation.location)}
    return row | ({"error": printable(annotation.error)} if annotation.error else {"pages": vars(annotation.pages)})


def location_fields(location: Location | None) -> Row:
    if location is None:
        return {}
    inside = {"member": printable(location.member), "offset": location.offset} if location.member else {}
    return {"file": printable(str(location.file)), **inside}


def _short(number: float) -> float:
    return float(f"{number:.4g}")
