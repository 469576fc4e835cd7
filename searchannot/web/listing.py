"""Lists of pictures for the page: a run of the worklist or of the collection, and those that a keyword finds."""

from collections.abc import Iterator
from dataclasses import replace

from searchannot.annotation.search import mined_hit
from searchannot.api import Collection
from searchannot.mining.keywords import stems_of
from searchannot.results import Annotation
from searchannot.store.decisions import Decision
from searchannot.web import replies
from searchannot.web.worklist import Entry, Worklist


def worklist_cards(collection: Collection, worklist: Worklist, start: int, count: int) -> replies.Cards:
    waiting, size = _pending(worklist), worklist.size
    stop = max(start, min(start + count, size))
    cards = [
        replies.Card(
            id=entry.id,
            name=annotation.id,
            texts=[keyword.text for keyword in annotation.keywords],
            status="failed" if annotation.error else _status(decision),
        )
        for entry, annotation, decision in _decided(collection, worklist.between(start, stop))
    ]
    return replies.Cards(pictures=cards, total=size, next=stop if stop < size or waiting else None, pending=waiting)


def collection_cards(collection: Collection, start: int, count: int, *, confirmed: bool) -> replies.Cards:
    """Return the confirmed pictures, the latest first; or the segments', in an order that mixes unlike ones."""
    catalogue, segments = collection.catalogue, collection.store.segments
    size = len(catalogue.confirmed if confirmed else segments)
    positions, cards = range(start, min(start + count, size)), []
    # A prime beyond any size steps through every row once.
    for row in (len(segments) + size - 1 - p if confirmed else p * 4_294_967_311 % size for p in positions):
        if confirmed or not segments.removed[row]:
            name, identity, texts, _ = catalogue.listing(row)
            status = _status(catalogue.decision_on(identity))
            cards.append(replies.Card(id=name, name=name, texts=[text.content for text in texts], status=status))
    following = positions.stop if positions.stop < size else None
    return replies.Cards(pictures=cards, total=size if confirmed else len(collection), next=following)


def hits(collection: Collection, worklist: Worklist, keyword: str, top: int) -> replies.Hits:
    waiting, language = _pending(worklist), collection.store.language
    found = {hit.id: replies.Hit(name=hit.id, **vars(hit)) for hit in collection.find(keyword, top=top)}
    entries = worklist.with_word(max(stems_of(keyword, language), key=len), 20 * top)
    accepting = (
        d for d in reversed(list(collection.store.decisions.standing.values())) if d.accepts(keyword, language)
    )
    entries += [entry for decision in accepting for entry in worklist.decided_by(decision)]
    for entry, annotation, decision in _decided(collection, entries):
        is_listed = decision and decision.confirmed and decision.confirmed_id in found
        if not is_listed and (hit := mined_hit(annotation, keyword, language)):
            found.setdefault(entry.id, replies.Hit(name=annotation.id, **vars(replace(hit, id=entry.id))))
    ranked = sorted(found.values(), key=lambda hit: -hit.score if hit.score and hit.score > 0 else 0)
    best = ([hit for hit in ranked if hit.origin == origin][:top] for origin in ("curator", "text", "mined"))
    return replies.Hits(hits=[hit for same in best for hit in same], pending=waiting)


def _pending(worklist: Worklist) -> int:
    return max(worklist.size - worklist.annotated, 1) if worklist.busy else 0


def _decided(collection: Collection, entries: list[Entry]) -> Iterator[tuple[Entry, Annotation, Decision | None]]:
    """Yield the entries whose pictures have not been removed, each with any decision on it applied."""
    entries = [entry for entry in entries if not collection.has_lost(entry.annotation)]
    for entry, annotation in zip(entries, collection.decided(entry.annotation for entry in entries), strict=True):
        yield entry, annotation, collection.catalogue.decision_on(bytes.fromhex(annotation.identity or ""))


def _status(decision: Decision | None) -> replies.Status:
    return "new" if decision is None else "confirmed" if decision.confirmed else "decided"
