"""Lists of pictures for the page: those under review or of the collection, searched, filtered and put in order."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from cachetools import LRUCache

from searchannot.api import Collection
from searchannot.encoders import has_text_tower
from searchannot.errors import SettingsError
from searchannot.indexing.arrays import Flags, Ints
from searchannot.results import Annotation
from searchannot.store.decisions import Decision
from searchannot.web import replies
from searchannot.web.bodies import Selection
from searchannot.web.edition import LOST, Decided, Edition
from searchannot.web.live import edition_of
from searchannot.web.pictures import Pictures, id_of
from searchannot.web.searching import Match, by_meaning, by_words, keywords_of
from searchannot.web.sheets import status_of, suggestions_of

#: A search of at least so many words is taken for a sentence.
_SENTENCE = 4


@dataclass(frozen=True)
class PictureList:
    """A list, with the pictures that its filters hide, since a curator may be on one and want the next."""

    keys: Ints
    is_listed: Flags
    is_undecided: Flags
    matches: dict[int, Match]
    #: The fields that every reply about a list has.
    counts: dict[str, Any]


class Lists:
    def __init__(self, pictures: Pictures) -> None:
        self.pictures, self._intake, self._worklist = pictures, pictures.intake, pictures.worklist
        self._edition, self._lock = Edition(pictures.live()), threading.RLock()
        self._lists = LRUCache[object, PictureList](8)
        self._positions = lru_cache(2)(lambda least_certain, _: self._worklist.in_order(least_certain=least_certain))
        pictures.live.followers.append(self.edition)

    def of(self, collection: Collection, selection: Selection) -> PictureList:
        selection = Selection(**selection.model_dump(include=set(Selection.model_fields)))
        with self._lock:
            self.edition(collection).take_in(self._worklist)
            name = selection, collection.state, self._worklist.version, self._intake.is_listing
            if name not in self._lists:
                self._lists[name] = self._select(collection, selection)
            return self._lists[name]

    def edition(self, collection: Collection) -> Edition:
        """Return what has been worked out for a collection, and let go of what was for an earlier state."""
        with self._lock:
            if self._edition.name != edition_of(collection):
                self._edition = Edition(collection)
            return self._edition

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
            texts = keywords_of(decision, key, self._worklist, collection.store.language)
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

    def under_review(self, collection: Collection) -> Iterator[Annotation]:
        """Yield every file under review with its suggestions."""
        copies = set[object]()
        for position in self._worklist.in_order(copies=True).tolist():
            own = (entry := self._worklist[position]).annotation
            first = self._worklist.entry_of(entry.identity) or entry
            if first.position != position:  # A file may have been given both in its folder and in a batch result.
                if own.location in copies or own.location == first.annotation.location:
                    continue
                copies.add(own.location)
            if not collection.has_lost(own):
                shared = first.annotation
                yield replace(own, keywords=shared.keywords, error=shared.error, identity=shared.identity)

    def decided_elsewhere(self, collection: Collection) -> Iterator[Annotation]:
        """Yield the collection's decided pictures that are not under review."""
        for identity in list(collection.store.decisions.standing):
            if (key := self.key_of(collection, identity)) is not None and key >= 0:
                listing = collection.catalogue.listing(key)
                yield Annotation(listing.id, (), listing.location, identity=identity.hex())

    def _decided(self, collection: Collection, *, is_settled: bool) -> Iterator[Decided]:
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
        can_rank = (keys < 0).any() or (selection.of in ("collection", "all") and len(collection.store.segments))
        has_meaning = bool(can_rank and has_text_tower(collection.encoder.identity))
        search, match, matches = " ".join(selection.q.split()), selection.match, dict[int, Match]()
        if search and match == "meaning" and not has_meaning:
            raise SettingsError("Searching by meaning needs pictures, and an encoder with a text tower.")
        if search and match != "meaning" and (match or not has_meaning or len(search.split()) < _SENTENCE):
            matches = by_words(self._edition, self._worklist, search, decided, on_the_spot=bool((keys >= 0).any()))
        found = keys[np.isin(keys, list(matches))] if search else keys
        match = (match or ("meaning" if has_meaning and not len(found) else "words")) if search else None
        keys = (
            by_meaning(self._edition, self._intake, search, keys)
            if match == "meaning"
            else self._ordered(found, selection)
        )
        if match == "words" and not selection.order:
            keys = keys[np.argsort([-matches[key].score for key in keys.tolist()], kind="stable")]
        matches = matches if match == "words" else {}
        is_hit = ~np.isin(keys, [key for key, own in matches.items() if not own.origin])
        is_done = np.isin(keys, [key for _, key, status in decided if status != "decided"])
        is_undecided = ~is_done & ~np.isin(~keys, self._worklist.failures())
        is_listed = is_hit & {"done": is_done, "undecided": is_undecided, None: is_hit}[selection.status]
        counts = {
            "total": int(is_listed.sum()),
            "done": int((is_hit & is_done).sum()),
            "undecided": int((is_hit & is_undecided).sum()),
            "pending": pending if selection.of in ("list", "all") else 0,
            "match": match,
            "can_match_meaning": has_meaning,
        }
        return PictureList(keys, is_listed, is_undecided, matches, counts)

    def _keys(self, collection: Collection, selection: Selection) -> Ints:
        """Return a list's keys before any search. Those of the collection are not in order yet."""
        edition, confirmed, least_certain = self._edition, collection.catalogue.confirmed, bool(selection.order)
        positions = self._positions(least_certain, self._worklist.version if least_certain else len(edition.rows))
        positions = positions[positions < len(edition.rows)]
        listed: Ints = ~positions[edition.rows[positions] != LOST]
        if selection.of == "list":
            return listed
        members = np.array([self.key_of(collection, member.listing.identity) for member in confirmed.members], np.int64)
        if selection.of == "confirmed":
            return members[::-1]
        stored = np.concatenate([edition.keys[~collection.store.segments.removed], members[confirmed.shadowed < 0]])
        return stored if selection.of == "collection" else np.concatenate([listed, stored[stored >= 0]])

    def _ordered(self, keys: Ints, selection: Selection) -> Ints:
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
