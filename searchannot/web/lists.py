"""Lists of pictures for the page: those under review or of the collection, searched, filtered and put in order.

Within a list a picture has a key: `~position` if it is in the worklist, and otherwise its row in the collection.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Literal, NamedTuple

import numpy as np
from cachetools import LRUCache

from searchannot.api import Collection
from searchannot.errors import SettingsError
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.results import Annotation
from searchannot.store.decisions import LONGEST_KEYWORD, Decision
from searchannot.web import replies
from searchannot.web.bodies import Selection
from searchannot.web.live import edition_of, undecided
from searchannot.web.pictures import Pictures, id_of
from searchannot.web.sheets import status_of, suggestions_of
from searchannot.web.words import TextSearch, sought_in, terms_in

#: A search of at least so many words is taken for a sentence.
_SENTENCE = 4
_MINED_ON_THE_SPOT = 128
_NOT_STORED, _LOST = -1, -2


class Match(NamedTuple):
    """Why a search by words lists a picture."""

    #: What it is ordered by. A decision leaves that alone, so that no picture moves while it is reviewed.
    score: float
    #: None if a curator has ruled the words out.
    origin: replies.Origin | None


@dataclass(frozen=True)
class PictureList:
    """A list, with the pictures that its filters hide, since a curator may be on one and want the next."""

    keys: Ints
    is_listed: Flags
    is_done: Flags
    matches: dict[int, Match]
    counts: dict[str, object]


class _Edition:
    """What holds until the next `build`, `remove` or `compact`."""

    def __init__(self, collection: Collection) -> None:
        self.name, self.texts = edition_of(collection), TextSearch(collection.catalogue)
        #: By position in the worklist, the picture's row; and by row, its key.
        self.rows, self.keys = np.empty(0, np.int64), np.arange(len(collection.store.segments))
        plain = undecided(collection)
        self.mined = lru_cache(16)(lambda words: plain.find(words, top=_MINED_ON_THE_SPOT))
        #: By identity: a decision, and its picture's key and status.
        self.decided: dict[bytes, tuple[Decision, int | None, replies.Status]] = {}


class Lists:
    def __init__(self, pictures: Pictures) -> None:
        self.pictures, self._intake, self._worklist = pictures, pictures.intake, pictures.worklist
        self._edition, self._lock = _Edition(pictures.live()), threading.RLock()
        self._lists = LRUCache[object, PictureList](8)
        self._ordered = lru_cache(2)(lambda least_certain, _: self._worklist.in_order(least_certain=least_certain))
        self._likeness = lru_cache(4)(self._likeness_to)

    def of(self, collection: Collection, selection: Selection) -> PictureList:
        selection = Selection(**selection.model_dump(include=set(Selection.model_fields)))
        with self._lock:
            self._catch_up(collection)
            name = selection, collection.state, self._worklist.version, self._intake.is_listing
            if name not in self._lists:
                self._lists[name] = self._select(collection, selection)
            return self._lists[name]

    def key_of(self, collection: Collection, identity: bytes) -> int | None:
        entry = self._worklist.entry_of(identity)
        return ~entry.position if entry else collection.catalogue.row_of_identity(identity)

    def card(self, collection: Collection, key: int, match: Match | None = None) -> replies.Card:
        catalogue, entry = collection.catalogue, self._worklist[~key] if key < 0 else None
        if entry:
            name, identity, texts = entry.annotation.id, entry.identity, [k.text for k in entry.annotation.keywords]
        else:
            name, identity, own, _ = catalogue.listing(key)
            texts = list(dict.fromkeys(text.content for text in own))
        decision, row = catalogue.decision_on(identity), catalogue.row_of_identity(identity)
        if decision and (entry or decision.shown is not None):
            texts = self._keywords(collection, decision, key)
        has_failed = entry and entry.annotation.error and not texts
        return replies.Card(
            id=id_of(identity) if row is None else catalogue.id_of(row),
            identity=identity.hex(),
            name=name,
            texts=texts,
            accepted=list(decision.accepted) if decision else [],
            status="failed" if has_failed else self.status(collection, decision, key),
            **(match._asdict() if match else {}),
        )

    def status(self, collection: Collection, decision: Decision | None, key: int | None) -> replies.Status:
        entry = self._worklist[~key] if decision and decision.shown is None and key is not None and key < 0 else None
        suggestions = suggestions_of(entry.annotation.keywords) if entry and entry.is_annotated else None
        return status_of(decision, suggestions, collection.store.language)

    def annotations(self, collection: Collection) -> Iterator[Annotation]:
        """Yield every file under review with its suggestions, and then the collection's other decided pictures."""
        for position in self._worklist.in_order(copies=True).tolist():
            own = self._worklist[position]
            first = (self._worklist.entry_of(own.identity) or own).annotation
            if not collection.has_lost(own.annotation):
                yield Annotation(**vars(first) | {"id": own.annotation.id, "location": own.annotation.location})
        for identity in list(collection.store.decisions.standing):
            if (key := self.key_of(collection, identity)) is not None and key >= 0:
                listing = collection.catalogue.listing(key)
                yield Annotation(listing.id, (), listing.location, identity=identity.hex())

    def _catch_up(self, collection: Collection) -> None:
        if self._edition.name != edition_of(collection):
            self._edition = _Edition(collection)
        edition, segments, rows = self._edition, collection.store.segments, []
        for position, (identity, name, is_first) in enumerate(
            self._worklist.names(len(edition.rows)), len(edition.rows)
        ):
            is_lost = collection.has_lost(Annotation(name, identity=identity.hex()))
            row = None if is_lost else segments.row_of_identity(identity)
            rows.append(_LOST if is_lost else _NOT_STORED if row is None else row)
            if row is not None and is_first:
                edition.keys[row] = ~position
            edition.decided.pop(identity, None)
        edition.rows = np.append(edition.rows, rows) if rows else edition.rows

    def _decided(self, collection: Collection) -> Iterator[tuple[Decision, int, replies.Status]]:
        """Yield each decision on a picture that is here, with its key and status."""
        for identity, decision in collection.store.decisions.standing.items():
            if not (known := self._edition.decided.get(identity)) or known[0] is not decision:
                known = decision, (key := self.key_of(collection, identity)), self.status(collection, decision, key)
                # A confirmed picture's row moves when another is withdrawn, and suggestions may be yet to come.
                is_moving = key is not None and key >= len(self._edition.keys)
                if not is_moving and (decision.shown is not None or not self._pending):
                    self._edition.decided[identity] = known
            if known[1] is not None:
                yield decision, known[1], known[2]

    def _select(self, collection: Collection, selection: Selection) -> PictureList:
        self._pending = self._intake.pending
        keys, decided = self._keys(collection, selection), list(self._decided(collection))
        search, matches = " ".join(selection.q.split()), dict[int, Match]()
        has_meaning = bool((keys < 0).any() and getattr(collection.encoder, "text_tower", None))
        if selection.match == "meaning" and search and not has_meaning:
            raise SettingsError("Searching by meaning needs pictures under review, and an encoder with a text tower.")
        match: Literal["words", "meaning"] | None = (selection.match or "words") if search else None
        may_choose = bool(search) and has_meaning and not selection.match
        if match == "words" and not (may_choose and len(search.split()) >= _SENTENCE):
            matches = self._matches(collection, search, decided, on_the_spot=bool((keys >= 0).any()))
        is_found = np.isin(keys, list(matches))
        if match == "meaning" or (may_choose and not is_found.any()):
            match, matches, keys = "meaning", {}, keys[keys < 0]
            likeness = self._likeness(search, self._worklist.version, self._edition.name)
            keys = keys[~keys < len(likeness)]
            keys = keys[np.argsort(-likeness[~keys], kind="stable")[: np.isfinite(likeness[~keys]).sum()]]
        elif match:
            keys = keys[is_found]
            if not selection.order:
                keys = keys[np.argsort([-matches[key].score for key in keys.tolist()], kind="stable")]
        is_hit = ~np.isin(keys, [key for key, own in matches.items() if not own.origin])
        is_done = np.isin(keys, [key for _, key, status in decided if status != "decided"])
        is_listed = is_hit & (is_done == (selection.status == "done")) if selection.status else is_hit
        counts = {
            "total": int(is_listed.sum()),
            "done": int((is_hit & is_done).sum()),
            "undecided": int((is_hit & ~is_done).sum()),
            "pending": self._intake.pending if selection.of in ("list", "all") else 0,
            "match": match,
            "can_match_meaning": has_meaning,
        }
        return PictureList(keys, is_listed, is_done, matches, counts)

    def _keys(self, collection: Collection, selection: Selection) -> Ints:
        edition, confirmed, segments = self._edition, collection.catalogue.confirmed, collection.store.segments
        of_confirmed = (
            np.array([self.key_of(collection, m.listing.identity) for m in confirmed.members], np.int64)
            if selection.of != "list"
            else edition.rows[:0]
        )
        if selection.of == "confirmed":
            return of_confirmed[::-1]
        least_certain = bool(selection.order)
        positions = self._ordered(least_certain, self._worklist.version if least_certain else len(edition.rows))
        positions = positions[positions < len(edition.rows)]
        listed = ~positions[edition.rows[positions] != _LOST]
        if selection.of == "list":
            return listed
        stored = np.concatenate([edition.keys[~segments.removed], of_confirmed[confirmed.shadowed < 0]])
        return stored if selection.of == "collection" else np.concatenate([listed, stored[stored >= 0]])

    def _matches(
        self,
        collection: Collection,
        search: str,
        decided: list[tuple[Decision, int, replies.Status]],
        *,
        on_the_spot: bool,
    ) -> dict[int, Match]:
        """Return the pictures that have every telling word of a search, from a curator, in their text or by mining."""
        language, edition = collection.store.language, self._edition
        spotted = {}
        if on_the_spot and len(search) <= LONGEST_KEYWORD:
            hits = (hit for hit in edition.mined(search) if hit.origin == "mined" and hit.id in collection.catalogue)
            spotted = {collection.store.segments.row_of_id(hit.id): hit.score for hit in hits}

        def having(term: str) -> dict[int, Match]:
            found = {r: Match(score, "mined") for r, score in spotted.items() if r is not None and edition.keys[r] >= 0}
            found |= {~position: Match(score, "mined") for position, score in self._worklist.with_term(term).items()}
            found |= dict.fromkeys(edition.keys[edition.texts.rows_with(term)].tolist(), Match(1, "text"))
            for decision, key, _ in decided:
                score, origin = found.get(key, Match(1, None))
                if any(term in terms_in(text, language) for text in decision.accepted):
                    found[key] = Match(score, "curator")
                elif any(term in terms_in(text, language) and " " not in text for text in decision.rejected):
                    found[key] = Match(score, None)
                elif origin != "text" and (
                    (origin and key < 0) or any(term in terms_in(s.text, language) for s in decision.shown or ())
                ):
                    has = any(term in terms_in(text, language) for text in self._keywords(collection, decision, key))
                    found[key] = Match(score, "mined" if has else None)
                elif origin == "mined" and decision.shown is not None:
                    found[key] = Match(score, None)
            return found

        def either(one: dict[int, Match], other: dict[int, Match]) -> dict[int, Match]:
            return one | {key: match for key, match in other.items() if match.origin or key not in one}

        words = sought_in(search, language)
        return reduce(_both, (reduce(either, (reduce(_both, map(having, way)) for way in ways)) for ways in words))

    def _keywords(self, collection: Collection, decision: Decision, key: int) -> list[str]:
        written = self._worklist[~key].annotation.keywords if key < 0 and decision.shown is None else ()
        return [keyword.text for keyword in decision.applied_to(decision.as_shown(written), collection.store.language)]

    def _likeness_to(self, sentence: str, *_: object) -> Floats:
        """Return each worklist entry's cosine to a sentence, and ask for the vectors that are missing."""
        collection, rows = self.pictures.live(), self._edition.rows
        meaning, likeness = collection.encoder.text_tower(sentence), np.full(len(rows), -np.inf)  # type: ignore[attr-defined]
        missing = []
        for position in self._worklist.in_order().tolist():
            if position < len(rows):
                row = int(rows[position])
                vector = collection.store.segments.vector(row) if row >= 0 else self._worklist.vector(position)
                if vector is None:
                    missing.append(position)
                elif vector.size:
                    likeness[position] = vector @ meaning / np.linalg.norm(vector)
        self._intake.unencoded = self._intake.unencoded or missing
        return likeness


def _both(one: dict[int, Match], other: dict[int, Match]) -> dict[int, Match]:
    """Return the pictures that both have, each with the weaker of its two matches."""
    weakness = (None, "mined", "text", "curator").index
    return {
        key: Match(min(own.score, other[key].score), min(own.origin, other[key].origin, key=weakness))
        for key, own in one.items()
        if key in other
    }
