"""One self-contained HTML page of pictures, their keywords and the evidence for them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from searchannot.annotation.catalogue import Catalogue
from searchannot.errors import OutputError
from searchannot.outputs.html import check_page, rendered, thumbnails, warn_of_blanks, write_page
from searchannot.results import Annotation

_PICTURE_SIDE, _EVIDENCE_SIDE = 400, 96


def export_gallery(
    annotations: Iterable[Annotation], catalogue: Catalogue, path: Path, *, title: str, notes: Iterable[str] = ()
) -> None:
    """Write the page. `catalogue` is of the collection that the annotations came from. What is gone is blank."""
    check_page(path)
    shown = [_without_lost(annotation, catalogue) for annotation in annotations]
    if not any(annotation.keywords for annotation in shown):
        raise OutputError("There is nothing to show: none of the pictures has a keyword.")
    cited = {name for annotation in shown for keyword in annotation.keywords for name in keyword.evidence}
    neighbours = {name: catalogue.neighbour(catalogue.row_of(name), 1) for name in cited if name in catalogue}
    locations = {name: neighbour.location for name, neighbour in neighbours.items()}
    locations |= {annotation.id: annotation.location for annotation in shown if annotation.location}

    def small(names: set[str], side: int, what: str, *remedy: str) -> dict[str, str]:
        found = thumbnails({name: locations[name] for name in names & locations.keys()}, side)
        warn_of_blanks({name: locations.get(name) for name in names}, found, what, *remedy)
        return found

    annotated = {annotation.id for annotation in shown if not annotation.error}
    pictures = small(annotated, _PICTURE_SIDE, "the annotated pictures", "If they have moved, annotate them again.")
    evidence = small(cited, _EVIDENCE_SIDE, "the evidence")
    captions = {name: "; ".join(neighbour.texts) for name, neighbour in neighbours.items()}
    values = {"annotations": shown, "pictures": pictures, "evidence": evidence, "captions": captions}
    write_page(path, rendered("gallery.html", title=title, notes=notes, **values))


def _without_lost(annotation: Annotation, catalogue: Catalogue) -> Annotation:
    keywords = (replace(k, evidence=tuple(filterfalse(catalogue.has_lost, k.evidence))) for k in annotation.keywords)
    return replace(annotation, keywords=tuple(keywords))
