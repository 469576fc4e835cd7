"""Apply decisions to annotations that were written earlier, whose pictures are known only by id and place."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from searchannot.curation.snapshot import Curation
from searchannot.curation.verdicts import Verdict
from searchannot.encoding import digest_of
from searchannot.results import Annotation
from searchannot.sources.fetch import contents_at
from searchannot.sources.item import Location

_BATCH = 1024


def decided(annotations: Iterable[Annotation], curation: Curation) -> Iterator[Annotation]:
    language, remaining = curation.catalogue.store.manifest.settings.mining.language, iter(annotations)
    while batch := list(islice(remaining, _BATCH)):
        for annotation, verdict in zip(batch, verdicts_on(batch, curation), strict=True):
            keywords = verdict.applied_to(annotation.keywords, language) if verdict else annotation.keywords
            yield replace(annotation, keywords=keywords)


def verdicts_on(annotations: Sequence[Annotation], curation: Curation) -> list[Verdict | None]:
    """A picture is told by its bytes. Its id counts only if those are gone, or have changed."""
    if not (log := curation.log).verdicts:
        return [None] * len(annotations)
    stored = [stored_digest(annotation, curation) for annotation in annotations]
    places = {a.location for a, digest in zip(annotations, stored, strict=True) if a.location and not digest}
    unlike = {place for place in places if _has_another_size(place, log.sizes)}
    read = {item.location: digest_of(item) for item in contents_at(places - unlike)} | dict.fromkeys(unlike, b"")

    def verdict_on(annotation: Annotation, digest: bytes | None) -> Verdict | None:
        if verdict := log.verdict_on((digest or read.get(annotation.location) or b"").hex()):
            return verdict
        if (namesake := log.by_id.get(annotation.id)) and (digest or annotation.location in read):
            # It may be the same picture with new metadata. Leaving a keyword out is the smaller mistake.
            return namesake.model_copy(update={"accepted": (), "confirmed": False})
        return namesake

    return [None if a.error else verdict_on(a, digest) for a, digest in zip(annotations, stored, strict=True)]


def stored_digest(annotation: Annotation, curation: Curation) -> bytes | None:
    """If it is of one of the collection's own pictures."""
    store = curation.catalogue.store
    known = store.entry_of(annotation.id)
    return known[0] if known and annotation.location in (None, store.locate(known[1])) else None


def _has_another_size(place: Location, sizes: set[int]) -> bool:
    """This saves reading nearly all of a large archive."""
    with suppress(OSError, ValueError):
        return place.member is None and place.file.stat().st_size not in sizes
    return False
