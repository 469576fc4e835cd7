"""The pictures that curators have confirmed. They take the rows after the segments', and are searched exactly."""

import threading
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from searchannot.indexing.arrays import Floats, Ints, offsets, squared_distances
from searchannot.indexing.sequences import LONGEST
from searchannot.mining.keywords import mentions
from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.mining.vocabulary import Texts, Tokeniser, Usage, Vocabulary
from searchannot.results import Location
from searchannot.store import decision_log
from searchannot.store.decisions import Decision
from searchannot.store.store import Store


class Listing(NamedTuple):
    """What is shown of a picture."""

    id: str
    identity: bytes
    texts: tuple[Text, ...]
    location: Location

    @classmethod
    def of_row(cls, store: Store, row: int) -> Self:
        first = next(iter((record := store.segments.record(row)).entries.values()))
        return cls(first.id, record.identity, record.texts, store.locate(first))


class Member(NamedTuple):
    """One confirmed picture."""

    decision: Decision
    listing: Listing
    vector: Floats
    #: The row of the segments that it stands in for, or -1.
    shadowed: int


class SharedTokeniser:
    """The collection's tokeniser, for threads to share. It takes long to make, so it outlasts any decision."""

    def __init__(self, language: str, vocabulary: Vocabulary) -> None:
        self._language, self._vocabulary, self._lock = language, vocabulary, threading.Lock()

    def tokenise(self, pictures: Iterable[tuple[Text, ...]]) -> tuple[Texts, Vocabulary]:
        with self._lock:
            runs = [self._tokeniser(texts, LONGEST) for texts in pictures]
            tokens = np.array([token for run in runs for token in run], np.int32)
            return Texts(tokens, offsets(np.array(list(map(len, runs))))), self._tokeniser.vocabulary()

    def terms_of(self, keyword: str) -> list[tuple[int, ...]]:
        with self._lock:
            return self._tokeniser.terms_of(keyword)

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(self._language, self._vocabulary)


class Confirmed:
    """All the confirmed pictures, under a vocabulary that has the curators' new words too.

    `earlier`, which is of the same segments, saves reading pictures again.
    """

    def __init__(self, store: Store, earlier: Self | None = None) -> None:
        self.decisions, self.first_row, model = store.decisions.confirmed, len(store.segments), store.model
        self.tokeniser: SharedTokeniser = (
            earlier.tokeniser
            if earlier is not None
            else SharedTokeniser(store.settings.mining.language, model.vocabulary)
        )
        known = {} if earlier is None else {member.decision: member for member in earlier.members}
        self.members: list[Member] = list(filter(None, (known.get(d) or _member(store, d) for d in self.decisions)))
        self.rows = self.first_row + np.arange(len(self.members))
        self.shadowed = np.array([member.shadowed for member in self.members], np.int64)
        self.vocabulary, self.usage = model.vocabulary, model.usage
        if self.members:
            vectors = np.array([member.vector for member in self.members], np.float32)
            self._centre = vectors.mean(axis=0)
            self._centred = vectors - self._centre
            texts, self.vocabulary = self.tokeniser.tokenise(member.listing.texts for member in self.members)
            self._texts = model.boilerplate.blanked(texts, np.zeros(len(self), np.int64), self.vocabulary)
            self.usage = _joined(model.usage, Usage.count([self._texts], self.vocabulary), store.images)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, row: int) -> Member:
        return self.members[row - self.first_row]

    @cached_property
    def row_by_key(self) -> dict[str | bytes, int]:
        """Their rows, by identity and by `confirmed/…` id."""
        numbered = enumerate(self.members, self.first_row)
        return {key: row for row, member in numbered for key in (member.listing.identity, member.decision.confirmed_id)}

    def unshadowed(self, rows: Ints) -> Ints:
        """Return the same rows, but for those that stand in for a segment's, which become that."""
        if not self.members:
            return rows
        own = np.where(self.shadowed < 0, self.rows, self.shadowed)
        return np.where(rows < self.first_row, rows, own.take(rows - self.first_row, mode="clip"))

    def squared_distances(self, query: Floats) -> Floats:
        return np.asarray(np.maximum(squared_distances((query - self._centre)[None], self._centred)[0], 0))

    def texts_among(self, rows: Ints, stored: Texts) -> Texts:
        """Return the texts of `rows`, given the `stored` texts of those that are the segments'."""
        is_confirmed, own = rows >= self.first_row, self._texts
        bounds = np.concatenate([own.starts[:-1], own.starts[-1] + stored.starts])
        picked = np.where(is_confirmed, rows - self.first_row, len(self) + np.cumsum(~is_confirmed) - 1)
        starts = offsets(lengths := np.diff(bounds)[picked])
        positions = np.repeat(bounds[picked] - starts[:-1], lengths) + np.arange(starts[-1])
        return Texts(np.concatenate([own.tokens, stored.tokens])[positions], starts)

    def accepted_terms(self, row: int) -> Ints:
        """Return the terms of a picture's accepted keywords. They begin its text, each as a marker and one token."""
        start, count = self._texts.starts[row - self.first_row], len(self[row].decision.accepted)
        return self.vocabulary.terms[self._texts.tokens[start + 1 : start + 2 * count : 2]]


def _member(store: Store, decision: Decision) -> Member | None:
    """Return None for a picture that has left the collection since it was confirmed."""
    identity, texts = bytes.fromhex(decision.identity), tuple(Text(KEYWORDS, text) for text in decision.accepted)
    if (row := store.segments.row_of_identity(identity)) is not None:
        own, language = Listing.of_row(store, row), store.language
        texts += tuple(text for text in own.texts if not mentions(text.content, decision.rejected, language))
        return Member(decision, own._replace(texts=texts), store.segments.vector(row), row)
    if not decision.picture or store.is_removed(identity):
        return None
    location = Location(store.root / (decision.picture.file or decision_log.FILE))
    listing = Listing(decision.confirmed_id, identity, texts, location)
    return Member(decision, listing, np.frombuffer(decision.picture.vector, "<f4"), -1)


def _joined(stored: Usage, own: Usage, images: int) -> Usage:
    new = own.frequencies[(known := len(stored.frequencies)) :]
    return Usage(
        np.concatenate([stored.frequencies + own.frequencies[:known], new]),
        np.concatenate([stored.idf, np.log((images + 1) / (new + 0.5)).astype(np.float32)]),
        np.concatenate([stored.usual_tokens, own.usual_tokens[known:]]),
    )
