"""Lists of pictures for the page: a run of the worklist or of the collection, and those that a keyword finds."""

from collections.abc import Iterator

from searchannot.annotation.finding import mined_hit
from searchannot.api import Collection
from searchannot.curation.applying import verdicts_on
from searchannot.curation.verdicts import Verdict, name_in
from searchannot.mining.keywords import stems_of
from searchannot.results import Keyword
from searchannot.web import replies
from searchannot.web.worklist import Entry, Worklist


def worklist_cards(collection: Collection, worklist: Worklist, start: int, count: int) -> replies.Cards:
    waiting, size = pending(worklist), worklist.size
    stop = max(start, min(start + count, size))
    cards = [
        replies.Card(
            id=entry.id,
            name=entry.annotation.id,
            texts=[keyword.text for keyword in keywords],
            status="failed" if entry.annotation.error else _status(verdict),
        )
        for entry, verdict, keywords in _decided(collection, worklist.between(start, stop))
    ]
    return replies.Cards(pictures=cards, total=size, next=stop if stop < size or waiting else None, pending=waiting)


def collection_cards(collection: Collection, start: int, count: int, *, confirmed: bool) -> replies.Cards:
    """The confirmed pictures, the latest first; or the segments', in an order that mixes unlike ones."""
    catalogue, removed = collection.curation.catalogue, collection.store.segments.removed
    size = len(catalogue.tail) if confirmed else catalogue.tail_start
    places, cards = range(start, min(start + count, size)), []
    # A prime beyond any size steps through every row once.
    for row in (catalogue.tail_start + size - 1 - p if confirmed else p * 4_294_967_311 % size for p in places):
        if confirmed or not removed[row]:
            name, _, texts, _ = catalogue.listing(row)
            status = _status(collection.curation.verdict_on_row(row))
            cards.append(replies.Card(id=name, name=name, texts=[text.content for text in texts], status=status))
    return replies.Cards(
        pictures=cards, total=size if confirmed else len(collection), next=places.stop if places.stop < size else None
    )


def hits(collection: Collection, worklist: Worklist, keyword: str, top: int) -> replies.Hits:
    waiting, language = pending(worklist), collection.settings.mining.language
    found = {hit.id: replies.Hit(name=hit.id, **vars(hit)) for hit in collection.find(keyword, top=top)}
    entries = worklist.with_word(max(stems_of(keyword, language), key=len), 20 * top)
    entries += [entry for v in collection.curation.accepting(keyword) for entry in worklist.named(name_in(v.id))]
    for entry, verdict, keywords in _decided(collection, entries):
        is_listed = verdict and verdict.confirmed and verdict.tail_id in found
        if not is_listed and (hit := mined_hit(entry.id, keywords, keyword, language)):
            found.setdefault(hit.id, replies.Hit(name=entry.annotation.id, **vars(hit)))
    ranked = sorted(found.values(), key=lambda hit: -hit.score if hit.score and hit.score > 0 else 0)
    kept = [[hit for hit in ranked if hit.origin == origin][:top] for origin in ("curator", "text", "mined")]
    return replies.Hits(hits=[hit for same in kept for hit in same], pending=waiting)


def pending(worklist: Worklist) -> int:
    return max(worklist.size - worklist.annotated, 1) if worklist.busy else 0


def _decided(
    collection: Collection, entries: list[Entry]
) -> Iterator[tuple[Entry, Verdict | None, tuple[Keyword, ...]]]:
    """Less those that have been removed from the collection."""
    curation, language = collection.curation, collection.settings.mining.language
    entries = [entry for entry in entries if not curation.catalogue.has_lost(entry.annotation.id)]
    for entry, verdict in zip(
        entries, verdicts_on([entry.annotation for entry in entries], curation, collection.query), strict=True
    ):
        keywords = entry.annotation.keywords
        yield entry, verdict, verdict.applied_to(keywords, language) if verdict else keywords


def _status(verdict: Verdict | None) -> replies.Status:
    return "new" if verdict is None else "confirmed" if verdict.confirmed else "decided"
