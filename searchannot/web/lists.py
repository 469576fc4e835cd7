"""Lists of pictures for the page: those under review or of the collection, searched, filtered and put in order.

Within a list a picture has a key: `~position` if it is in the worklist, and otherwise its row in the collection.
"""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from searchannot.api import Collection
from searchannot.encoders import has_text_tower
from searchannot.errors import SettingsError
from searchannot.files import printable
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.results import Annotation
from searchannot.store.decisions import LONGEST_KEYWORD, Decision
from searchannot.store.segments import Segments
from searchannot.web import replies
from searchannot.web.bodies import Selection
from searchannot.web.live import edition_of, undecided
from searchannot.web.pictures import Pictures, id_of
from searchannot.web.sheets import status_of, suggestions_of
from searchannot.web.words import TextSearch, sought_in, terms_in
from searchannot.web.worklist import natural_key

#: A search of at least so many words is taken for a sentence.
_SENTENCE = 4
_MINED_ON_THE_SPOT = 128
_NOT_STORED, _LOST = -1, -2
#: A decision, with its picture's key and status.
_Decided = tuple[Decision, int, replies.Status]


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
        self.mined = lru_cache(16)(partial(_mined_on_the_spot, undecided(collection)))
        self.by_id = lru_cache(4)(partial(_by_id, collection.store.segments))
        #: By identity: a decision, and its picture's key and status.
        self.decided: dict[bytes, tuple[Decision, int | None, replies.Status]] = {}


class Lists:
    def __init__(self, pictures: Pictures) -> None:
        self.pictures, self._intake, self._worklist = pictures, pictures.intake, pictures.worklist
        self._edition, self._lock = _Edition(pictures.live()), threading.RLock()
        self._lists = LRUCache[object, PictureList](8)
        self._positions = lru_cache(2)(lambda least_certain, _: self._worklist.in_order(least_certain=least_certain))
        self._likeness = lru_cache(4)(self._likeness_to)
        pictures.live.followers.append(self._follow)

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
        copies = set[object]()
        for position in self._worklist.in_order(copies=True).tolist():
            own = (entry := self._worklist[position]).annotation
            first = self._worklist.entry_of(entry.identity) or entry
            if first.position != position:  # A file may have been given both in its folder and in a batch result.
                if own.location in copies or own.location == first.annotation.location:
                    continue
                copies.add(own.location)
            if not collection.has_lost(own):
                yield replace(first.annotation, id=own.id, location=own.location)
        for identity in list(collection.store.decisions.standing):
            if (key := self.key_of(collection, identity)) is not None and key >= 0:
                listing = collection.catalogue.listing(key)
                yield Annotation(listing.id, (), listing.location, identity=identity.hex())

    def _follow(self, collection: Collection) -> None:
        with self._lock:
            if self._edition.name != edition_of(collection):
                self._edition = _Edition(collection)

    def _catch_up(self, collection: Collection) -> None:
        self._follow(collection)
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

    def _decided(self, collection: Collection, *, is_settled: bool) -> Iterator[_Decided]:
        """Yield each decision on a picture that is here. Unless the list `is_settled`, suggestions may yet come."""
        for identity, decision in collection.store.decisions.standing.items():
            if not (known := self._edition.decided.get(identity)) or known[0] is not decision:
                known = decision, (key := self.key_of(collection, identity)), self.status(collection, decision, key)
                is_moving = key is not None and key >= len(self._edition.keys)  # As when another is withdrawn
                if not is_moving and (is_settled or decision.shown is not None):
                    self._edition.decided[identity] = known
            if known[1] is not None:
                yield decision, known[1], known[2]

    def _select(self, collection: Collection, selection: Selection) -> PictureList:
        pending, keys = self._intake.pending, self._keys(collection, selection)
        decided = list(self._decided(collection, is_settled=not pending))
        has_meaning = bool((keys < 0).any() and has_text_tower(collection.encoder.identity))
        search, match, matches = " ".join(selection.q.split()), selection.match, dict[int, Match]()
        if search and match == "meaning" and not has_meaning:
            raise SettingsError("Searching by meaning needs pictures under review, and an encoder with a text tower.")
        if search and match != "meaning" and (match or not has_meaning or len(search.split()) < _SENTENCE):
            matches = self._matches(collection, search, decided, on_the_spot=bool((keys >= 0).any()))
        found = keys[np.isin(keys, list(matches))] if search else keys
        match = (match or ("meaning" if has_meaning and not len(found) else "words")) if search else None
        keys = self._by_meaning(keys, search) if match == "meaning" else self._ordered(collection, found, selection)
        if match == "words" and not selection.order:
            keys = keys[np.argsort([-matches[key].score for key in keys.tolist()], kind="stable")]
        matches = matches if match == "words" else {}
        is_hit = ~np.isin(keys, [key for key, own in matches.items() if not own.origin])
        is_done = np.isin(keys, [key for _, key, status in decided if status != "decided"])
        is_listed = is_hit & (is_done == (selection.status == "done")) if selection.status else is_hit
        counts = {
            "total": int(is_listed.sum()),
            "done": int((is_hit & is_done).sum()),
            "undecided": int((is_hit & ~is_done).sum()),
            "pending": pending if selection.of in ("list", "all") else 0,
            "match": match,
            "can_match_meaning": has_meaning,
        }
        return PictureList(keys, is_listed, is_done, matches, counts)

    def _keys(self, collection: Collection, selection: Selection) -> Ints:
        """Return a list's keys before any search. Those of the collection are not in order yet."""
        edition, confirmed, least_certain = self._edition, collection.catalogue.confirmed, bool(selection.order)
        positions = self._positions(least_certain, self._worklist.version if least_certain else len(edition.rows))
        positions = positions[positions < len(edition.rows)]
        listed = ~positions[edition.rows[positions] != _LOST]
        if selection.of == "list":
            return listed
        members = np.array([self.key_of(collection, member.listing.identity) for member in confirmed.members], np.int64)
        if selection.of == "confirmed":
            return members[::-1]
        stored = np.concatenate([edition.keys[~collection.store.segments.removed], members[confirmed.shadowed < 0]])
        return stored if selection.of == "collection" else np.concatenate([listed, stored[stored >= 0]])

    def _ordered(self, collection: Collection, keys: Ints, selection: Selection) -> Ints:
        """Put the collection's pictures in the order of their ids, since that of their rows changes with a build."""
        if selection.of in ("list", "confirmed"):
            return keys
        edition, is_first = self._edition, (keys < 0) & (selection.of == "all")
        rest = keys[~is_first]
        rows = rest.copy()
        rows[rest < 0] = edition.rows[~rest[rest < 0]]
        is_stored = (rows >= 0) & (rows < len(edition.keys))
        by_id = edition.keys[edition.by_id(rows[is_stored].tobytes())]
        return np.concatenate([keys[is_first], by_id, rest[~is_stored]])

    def _by_meaning(self, keys: Ints, sentence: str) -> Ints:
        likeness, positions = self._likeness(sentence, self._worklist.version, self._edition.name), ~keys[keys < 0]
        positions = positions[positions < len(likeness)]
        positions = positions[np.isfinite(likeness[positions])]
        return ~positions[np.argsort(-likeness[positions], kind="stable")]

    def _matches(
        self, collection: Collection, search: str, decided: list[_Decided], *, on_the_spot: bool
    ) -> dict[int, Match]:
        """Return the pictures that have every telling word of a search, from a curator, in their text or by mining."""
        language, edition = collection.store.language, self._edition
        mined = edition.mined(search) if on_the_spot and len(search) <= LONGEST_KEYWORD else {}
        spotted = {row: Match(score, "mined") for row, score in mined.items() if edition.keys[row] >= 0}

        def having(term: str) -> dict[int, Match]:
            def is_in(texts: Iterable[str]) -> bool:
                return any(term in terms_in(text, language) for text in texts)

            found = {~position: Match(score, "mined") for position, score in self._worklist.with_term(term).items()}
            found |= spotted | dict.fromkeys(edition.keys[edition.texts.rows_with(term)].tolist(), Match(1, "text"))
            for decision, key, _ in decided:
                score, origin = found.get(key, Match(1, None))
                is_known = key < 0 or decision.shown is not None
                if is_in(decision.accepted):
                    found[key] = Match(score, "curator")
                elif is_in(text for text in decision.rejected if " " not in text):
                    found[key] = Match(score, None)
                elif origin != "text" and is_known and (origin or is_in(one.text for one in decision.shown or ())):
                    found[key] = Match(score, "mined" if is_in(self._keywords(collection, decision, key)) else None)
            return found

        words = sought_in(search, language)
        return reduce(_both, (reduce(_either, (reduce(_both, map(having, way)) for way in ways)) for ways in words))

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


def _mined_on_the_spot(collection: Collection, keyword: str) -> dict[int, float]:
    """Return, by row, the scores of the likeliest of the collection's pictures to be given a keyword that they lack."""
    hits = (hit for hit in collection.find(keyword, top=_MINED_ON_THE_SPOT) if hit.origin == "mined")
    return {row: hit.score for hit in hits if (row := collection.store.segments.row_of_id(hit.id)) is not None}


def _by_id(segments: Segments, packed_rows: bytes) -> Ints:
    rows = np.frombuffer(packed_rows, np.int64)
    names = np.array([natural_key(printable(segments.id_of(row))) for row in map(int, rows)], object)
    return rows[np.argsort(names, kind="stable")]


def _either(one: dict[int, Match], other: dict[int, Match]) -> dict[int, Match]:
    return one | {key: match for key, match in other.items() if match.origin or key not in one}


def _both(one: dict[int, Match], other: dict[int, Match]) -> dict[int, Match]:
    """Return the pictures that both have, each with the weaker of its two matches."""
    weakness = (None, "mined", "text", "curator").index
    return {
        key: Match(min(own.score, other[key].score), min(own.origin, other[key].origin, key=weakness))
        for key, own in one.items()
        if key in other
    }
