"""What is fitted to a collection as a whole, stored as plain arrays apart from its segments."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from indexing.arrays import Ints
from indexing.tuning import Fitted
from mining.reranking import Concepts
from mining.vocabulary import Usage, Vocabulary


@dataclass(frozen=True)
class Rows:
    """The rows, counted over all segments, that a search passes over."""

    removed: Ints
    without_text: Ints


@dataclass(frozen=True)
class Tuning:
    #: T: the mean squared distance between two of the collection's vectors.
    typical_distance: float
    #: How to find the neighbours that have text, within the recall of the settings.
    search: Fitted


@dataclass(frozen=True)
class Model:
    rows: Rows
    vocabulary: Vocabulary
    usage: Usage
    concepts: Concepts
    tuning: Tuning

    def save(self, folder: Path) -> None:
        (folder / "tuning.json").write_bytes(TypeAdapter(Tuning).dump_json(self.tuning, indent=1))
        for name, part in vars(self).items():
            if name != "tuning":
                np.savez(folder / f"{name}.npz", **vars(part))

    @classmethod
    def load(cls, folder: Path) -> Self:
        parts: dict[str, Any] = {"tuning": TypeAdapter(Tuning).validate_json((folder / "tuning.json").read_bytes())}
        for field in fields(cls):
            if field.name not in parts:
                with np.load(folder / f"{field.name}.npz") as arrays:
                    parts[field.name] = field.type(**arrays)  # type: ignore[operator]
        return cls(**parts)
