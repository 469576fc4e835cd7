"""Apply decisions to annotations that were written earlier, whose pictures are known only by id and place."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from searchannot.curation.snapshot import Curation
from searchannot.curation.verdicts import Verdict, name_in, place_of
from searchannot.encoding import digest_of
from searchannot.errors import PictureError
from searchannot.inputs import Query
from searchannot.pictures import Content
from searchannot.results import Annotation, Location
from searchannot.sources import contents_at

_BATCH = 1024
#: Encodes a file's bytes, or takes a vector.
QueryOf = Callable[[Content], Query]


def decided(annotations: Iterable[Annotation], curation: Curation, query_of: QueryOf) -> Iterator[Annotation]:
    language, remaining = curation.catalogue.store.manifest.settings.mining.language, iter(annotations)
    while batch := list(islice(remaining, _BATCH)):
        for annotation, verdict in zip(batch, verdicts_on(batch, curation, query_of), strict=True):
            keywords = verdict.applied_to(annotation.keywords, language) if verdict else annotation.keywords
            yield replace(annotation, keywords=keywords)


def verdicts_on(annotations: Sequence[Annotation], curation: Curation, query_of: QueryOf) -> list[Verdict | None]:
    """A picture is told by its bytes or its vector. If it is gone, by its having been decided on in that very place.

    Reading and encoding everything would take as long as annotating did. So a file is read only if it has a
    decided picture's size or name, and encoded only if it has the name.
    """
    if not (log := curation.log).verdicts:
        return [None] * len(annotations)
    rows = [stored_row(annotation, curation) for annotation in annotations]
    names = {a.location: name_in(a.id) for a, row in zip(annotations, rows, strict=True) if row is None and a.location}
    unlike = {at for at, name in names.items() if name not in log.names and _has_another_size(at, log.sizes)}
    found: dict[Location | None, Verdict | None] = {at: log.by_place.get(place_of(at)) for at in names.keys() - unlike}
    for item in contents_at(names.keys() - unlike):
        found[item.location] = log.verdict_on(digest_of(item).hex())
        if not found[item.location] and item.location and names[item.location] in log.names:
            with suppress(PictureError):
                found[item.location] = curation.verdict_on(
                    query_of(item.content if item.vector is None else item.vector)
                )
    return [
        None if a.error else found.get(a.location) if row is None else curation.verdict_on_row(row)
        for a, row in zip(annotations, rows, strict=True)
    ]


def stored_row(annotation: Annotation, curation: Curation) -> int | None:
    """If it is of one of the collection's own pictures, a confirmed one included."""
    catalogue = curation.catalogue
    if annotation.id not in catalogue:
        return None
    known = catalogue.store.entry_of(annotation.id)
    is_elsewhere = known and annotation.location not in (None, catalogue.store.locate(known[1]))
    return None if is_elsewhere else catalogue.row_of(annotation.id)


def _has_another_size(place: Location, sizes: set[int]) -> bool:
    """This saves reading nearly all of a large archive."""
    with suppress(OSError, ValueError):
        return place.member is None and place.file.stat().st_size not in sizes
    return False
