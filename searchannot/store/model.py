"""What is fitted to a collection as a whole, stored as plain arrays apart from its segments."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from searchannot.indexing.arrays import Flags, Ints
from searchannot.indexing.plan import Plan
from searchannot.indexing.tuning import Fitted
from searchannot.mining.boilerplate import Boilerplate
from searchannot.mining.lexicon import Lexicon, fit_lexicon
from searchannot.mining.ranker import Ranker
from searchannot.mining.reranking import Concepts
from searchannot.mining.salience import GENERAL_WEIGHTS, PROPERTIES
from searchannot.mining.vocabulary import Tokeniser, Usage, Vocabulary
from searchannot.settings import Settings
from searchannot.store.manifest import Size
from searchannot.store.near_copies import NearCopies
from searchannot.store.removals import Removals


@dataclass(frozen=True)
class Parameters:
    """The annotator's numbers. The defaults are for a collection too small to fit. Distances are in units of T."""

    #: The salience regression's coefficient for each property.
    salience: dict[str, float]
    #: Similarity is exp(-scale x squared distance).
    similarity_scale: float = 6.0
    #: The ridge weights' kernel is exp(-sharpness x squared distance), and `ridge` is ρ.
    sharpness: float = 2.0
    ridge: float = 0.35
    omega: float = 0.9
    #: Keywords are ordered by probability x frequency^-specificity.
    specificity: float = 0.0
    #: A query whose nearest neighbour is farther than this is unlike those that the scores were fitted on.
    familiar_distance: float = 0.6

    @classmethod
    def general(cls, settings: Settings) -> Self:
        given = {"similarity_scale": settings.neighbours.similarity_scale, "omega": settings.mining.omega}
        start = cls(dict(zip(PROPERTIES, GENERAL_WEIGHTS.tolist(), strict=True)))
        return replace(start, **{name: value for name, value in given.items() if value != "auto"})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Rows:
    """The rows that mining passes over, counted over all segments."""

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
    near_copies: NearCopies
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
    def load(cls, folder: Path, **parts: Any) -> Self:
        """Read what `save` wrote. `parts` stand in for files that the folder lacks."""
        parts["tuning"] = TypeAdapter(Tuning).validate_json((folder / "tuning.json").read_bytes())
        for part in fields(cls):
            if (path := folder / f"{part.name}.npz").exists():
                parts[part.name] = part.type(**load_arrays(path))  # type: ignore[operator]
        return cls(**parts)

    @classmethod
    def blank(cls, settings: Settings, vocabulary: Vocabulary | None = None) -> Self:
        """Return the model of no pictures, from which fitting starts."""
        none, vocabulary = np.empty(0, np.int64), vocabulary or Tokeniser(settings.mining.language).vocabulary()
        phrases = np.empty((0, 3), np.int64)
        return cls(
            rows=Rows(none, none),
            near_copies=NearCopies(none, none, none.astype(bool)),
            vocabulary=vocabulary,
            boilerplate=Boilerplate(phrases),
            usage=Usage.count([], vocabulary),
            concepts=Concepts.none(),
            lexicon=fit_lexicon(none, np.empty((0, 0)), np.zeros((1, 1), np.float32), phrases, none).lexicon,
            ranker=Ranker.general(),
            tuning=Tuning(1.0, Fitted(Plan(1), 1.0, 0.0), Parameters.general(settings), None),
        )

    def distinct_rows(self, count: int) -> Flags:
        """Return the rows whose texts are counted: one for each picture with text, however often it was posted."""
        distinct = np.ones(count, bool)
        distinct[self.rows.removed] = distinct[self.rows.without_text] = distinct[self.near_copies.rows] = False
        return distinct

    def not_minable(self, count: int) -> Flags | None:
        """Return the rows that a search for keywords passes over, if any. With no text at all, the removed ones."""
        excluded = np.zeros(count, bool)
        excluded[self.rows.removed] = True
        if self.rows.size(count).with_text:
            excluded[self.rows.without_text] = excluded[self.near_copies.rows[self.near_copies.silent]] = True
        return excluded if excluded.any() else None


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as arrays:
        return dict(arrays)
