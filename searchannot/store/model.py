"""What is fitted to a collection as a whole, stored as plain arrays apart from its segments."""

from collections.abc import Container
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from searchannot.annotation.parameters import Parameters
from searchannot.indexing.arrays import Flags, Ints
from searchannot.indexing.tuning import Fitted
from searchannot.mining.boilerplate import Boilerplate
from searchannot.mining.lexicon import Lexicon
from searchannot.mining.ranker import Ranker
from searchannot.mining.reranking import Concepts
from searchannot.mining.vocabulary import Usage, Vocabulary
from searchannot.store.manifest import Size
from searchannot.store.removals import Removals
from searchannot.store.reposts import Reposts


@dataclass(frozen=True)
class Rows:
    """Rows, counted over all segments."""

    removed: Ints
    without_text: Ints

    def size(self, count: int) -> Size:
        return Size(images := count - len(self.removed), images - len(self.without_text))


@dataclass(frozen=True)
class Tuning:
    #: T: the median squared distance between two of the collection's vectors.
    typical_distance: float
    #: How to find the neighbours that can be mined, within the recall of the settings.
    search: Fitted
    parameters: Parameters
    #: How well a sample was annotated from the other pictures. None if there were too few to fit.
    quality: dict[str, float] | None


@dataclass(frozen=True)
class Model:
    rows: Rows
    reposts: Reposts
    vocabulary: Vocabulary
    boilerplate: Boilerplate
    usage: Usage
    concepts: Concepts
    lexicon: Lexicon
    ranker: Ranker
    tuning: Tuning
    removals: Removals = field(default_factory=Removals)

    def save(self, folder: Path) -> None:
        (folder / "tuning.json").write_bytes(TypeAdapter(Tuning).dump_json(self.tuning, indent=1))
        for name, part in vars(self).items():
            if name != "tuning":
                np.savez(folder / f"{name}.npz", **{each.name: getattr(part, each.name) for each in fields(part)})

    @classmethod
    def load(cls, folder: Path, names: Container[str]) -> Self:
        """`names` are the files that it was saved with. Format 1 had no removals."""
        parts: dict[str, Any] = {"tuning": TypeAdapter(Tuning).validate_json((folder / "tuning.json").read_bytes())}
        for part in fields(cls):
            if f"{part.name}.npz" in names:
                with np.load(folder / f"{part.name}.npz") as arrays:
                    parts[part.name] = part.type(**arrays)  # type: ignore[operator]
        return cls(**parts)


def distinct_rows(count: int, rows: Rows, reposts: Reposts) -> Flags:
    """The rows whose texts are counted: one for each picture with text, however often it was posted."""
    distinct = np.ones(count, bool)
    distinct[rows.removed] = distinct[rows.without_text] = distinct[reposts.rows] = False
    return distinct


def not_minable(count: int, rows: Rows, reposts: Reposts) -> Flags | None:
    """The rows that a search for keywords passes over, if any. With no text at all, only the removed ones."""
    excluded = np.zeros(count, bool)
    excluded[rows.removed] = True
    if len(rows.removed) + len(rows.without_text) < count:
        excluded[rows.without_text] = excluded[reposts.rows[reposts.silent]] = True
    return excluded if excluded.any() else None
