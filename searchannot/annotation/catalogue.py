"""Look up a collection's pictures by row, id or identity, whether a segment holds them or a curator confirmed them."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from searchannot.annotation.confirmed import Confirmed, Listing
from searchannot.annotation.queries import Query
from searchannot.errors import PictureError
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.mining.miner import Miner
from searchannot.mining.proposals import Proposer
from searchannot.mining.thesaurus import Thesaurus
from searchannot.mining.tokens import FIELDS, MARKERS
from searchannot.mining.vocabulary import Tokeniser, Vocabulary
from searchannot.mining.word_lists import WordList
from searchannot.results import Decisions, Neighbour
from searchannot.store.decision_log import DecisionLog
from searchannot.store.decisions import CONFIRMED_ID, Decision
from searchannot.store.store import Store


class UnknownPictureError(PictureError):
    """No picture has the id that was given."""


class Catalogue:
    """One state of a collection, with what is worked out once for all its queries."""

    def __init__(self, store: Store) -> None:
        self.store, self.not_minable = store, store.model.not_minable(len(store.segments))
        self.terms_per_text = int(store.model.usage.frequencies.sum()) / max(store.size.with_text, 1)
        self._stored_id = lru_cache(1 << 14)(store.segments.id_of)
        self._take_in(Confirmed(store))

    def at(self, store: Store) -> Self:
        """Return the catalogue of a later state, with all of this one that still holds."""
        if store.segments is not self.store.segments:
            return type(self)(store)
        later = copy.copy(self)
        later.store = store
        if store.decisions.confirmed != self.confirmed.decisions:
            later._take_in(Confirmed(store, self.confirmed))
        return later

    def without_decisions(self) -> Self:
        """Return a catalogue under which a picture gets the suggestions that it had before it was decided on."""
        other = copy.copy(self)
        other.store = replace(self.store, decisions=DecisionLog(self.store.root))
        return other

    def _take_in(self, confirmed: Confirmed) -> None:
        self.confirmed, settings = confirmed, self.store.settings.mining
        field_weights = np.ones(MARKERS)
        field_weights[: len(FIELDS)] = [settings.field_weights[field] for field in FIELDS]
        self.miner = Miner(confirmed.vocabulary, confirmed.usage, self.store.model.concepts, field_weights)
        self.proposer: Callable[[Thesaurus], Proposer] = lru_cache(8)(
            partial(Proposer, self.miner, self.store.language)
        )
        self.word_list: Callable[[tuple[str, ...]], WordList] = lru_cache(8)(
            partial(_word_list, settings.language, confirmed.vocabulary)
        )

    def __len__(self) -> int:
        return self.store.size.images + int((self.confirmed.shadowed < 0).sum())

    def is_listed(self) -> Flags:
        """Return the rows that list each picture once: not a removed one, nor a stored one's confirmed row."""
        return ~np.append(self.store.segments.removed, self.confirmed.shadowed >= 0)

    def __contains__(self, name: str) -> bool:
        return name in self.confirmed.row_by_key or self.store.segments.row_of_id(name) is not None

    def row_of(self, name: str) -> int:
        """Return the row of an id: the confirmed one, for a picture that has two. Raises UnknownPictureError."""
        row = self.store.segments.row_of_id(name)
        key = name if row is None or not self.confirmed else self.store.segments.record(row).identity
        if (row := self.confirmed.row_by_key.get(key, row)) is None:
            raise UnknownPictureError(f"The collection has no picture with the id {name!r}.")
        return row

    def row_of_identity(self, identity: bytes) -> int | None:
        """Return the row of a picture, in the segments if they hold it, or None if it is outside the collection."""
        row = self.store.segments.row_of_identity(identity)
        return self.confirmed.row_by_key.get(identity) if row is None else row

    def has_lost(self, name: str) -> bool:
        """Return whether this is the id of a removed picture, or of a confirmed one that has been withdrawn."""
        return bool(self.store.model.removals.with_id(name) or CONFIRMED_ID.match(name)) and name not in self

    def decision_on(self, identity: bytes) -> Decision | None:
        return self.store.decisions.standing.get(identity)

    def decisions_on(self, identity: bytes) -> Decisions:
        """Return what is decided about a picture, as callers see it."""
        if not (decision := self.decision_on(identity)):
            return Decisions()
        row = self.confirmed.row_by_key.get(identity)
        return Decisions(decision.accepted, decision.rejected, None if row is None else self.id_of(row))

    def id_of(self, row: int) -> str:
        return self._stored_id(row) if row < self.confirmed.first_row else self.confirmed[row].listing.id

    def listing(self, row: int) -> Listing:
        return Listing.of_row(self.store, row) if row < self.confirmed.first_row else self.confirmed[row].listing

    def neighbour(self, row: int, similarity: float) -> Neighbour:
        name, _, texts, location = self.listing(row)
        return Neighbour(name, similarity, tuple(dict.fromkeys(text.content for text in texts)), location)

    def queries(self, rows: Ints) -> list[Query]:
        listed = zip(map(self.listing, rows.tolist()), self.vectors(rows), strict=True)
        return [Query(own.id, vector, own.identity, own.location, stored=True) for own, vector in listed]

    def vectors(self, rows: Ints) -> Floats:
        """Return these rows' full vectors."""
        stored, is_stored = self.store.segments.index.vectors, rows < self.confirmed.first_row
        vectors = np.empty((len(rows), stored.shape[1]), np.float32)
        vectors[is_stored] = stored.take(rows[is_stored])
        for position in np.flatnonzero(~is_stored):
            vectors[position] = self.confirmed[rows[position]].vector
        return vectors

    def vector_pages(self, rows: Ints) -> int:
        """Return the number of pages that `vectors` reads for these rows."""
        return len(np.unique(self.store.segments.index.vectors.pages_of(rows[rows < self.confirmed.first_row])))

    def offsets(self, query: Floats, rows: Ints) -> Floats:
        """Return the offsets from a query to rows that it has found, without reading another page.

        They are in the vectors' own axes, which those of `Neighbours.space` need not be, and in the same units.
        """
        gaps, is_stored = np.empty((len(rows), len(query)), np.float32), rows < self.confirmed.first_row
        gaps[~is_stored] = self.vectors(rows[~is_stored]) - query
        gaps[is_stored] = self.store.segments.index.kmeans.points(rows[is_stored]) - query
        return gaps / np.float32(self.store.model.tuning.typical_distance**0.5)


def _word_list(language: str, vocabulary: Vocabulary, entries: tuple[str, ...]) -> WordList:
    return WordList.of(entries, Tokeniser(language, vocabulary))
