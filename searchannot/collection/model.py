"""What is fitted to a collection as a whole, stored as plain arrays apart from its segments."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from indexing.arrays import Flags, Ints
from indexing.tuning import Fitted
from mining.boilerplate import Boilerplate
from mining.lexicon import Lexicon
from mining.ranker import Ranker
from mining.reranking import Concepts
from mining.vocabulary import Usage, Vocabulary
from searchannot.collection.reposts import Reposts
from searchannot.parameters import Parameters


@dataclass(frozen=True)
class Rows:
    """Rows, counted over all segments."""

    removed: Ints
    without_text: Ints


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

    def save(self, folder: Path) -> None:
        (folder / "tuning.json").write_bytes(TypeAdapter(Tuning).dump_json(self.tuning, indent=1))
        for name, part in vars(self).items():
            if name != "tuning":
                np.savez(folder / f"{name}.npz", **{field.name: getattr(part, field.name) for field in fields(part)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        parts: dict[str, Any] = {"tuning": TypeAdapter(Tuning).validate_json((folder / "tuning.json").read_bytes())}
        for field in fields(cls):
            if field.name not in parts:
                with np.load(folder / f"{field.name}.npz") as arrays:
                    parts[field.name] = field.type(**arrays)  # type: ignore[operator]
        return cls(**parts)


def not_minable(count: int, rows: Rows, reposts: Reposts) -> Flags | None:
    """The rows that a search for keywords passes over, if any. With no text at all, only the removed ones."""
    excluded = np.zeros(count, bool)
    excluded[rows.removed] = True
    if len(rows.removed) + len(rows.without_text) < count:
        excluded[rows.without_text] = excluded[reposts.rows[reposts.silent]] = True
    return excluded if excluded.any() else None
