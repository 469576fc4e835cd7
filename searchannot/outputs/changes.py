"""What the exports share: choosing keywords, and saying what became of each picture."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from searchannot.errors import OutputError
from searchannot.results import Annotation


@dataclass(frozen=True)
class Change:
    """What an export did for one picture or, in a preview, would do."""

    id: str
    action: Literal["created", "updated", "removed", "unchanged", "skipped"]
    file: Path | None = None
    #: The keywords written or taken out, or why the picture was skipped.
    detail: str = ""


def selected(annotations: Iterable[Annotation], top: int | None, min_score: float | None) -> Iterator[Annotation]:
    for annotation in annotations:
        if min_score and any(math.isnan(keyword.score) for keyword in annotation.keywords):
            raise OutputError(f"{annotation.id} does not have a score for each keyword, so --min-score cannot be used.")
        kept = [keyword for keyword in annotation.keywords if not min_score or keyword.score >= min_score]
        yield replace(annotation, keywords=tuple(kept[:top]))
