"""One self-contained HTML page of pictures, their keywords and the evidence for them."""

import base64
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from jinja2 import Environment, PackageLoader

from searchannot.annotation.catalogue import Catalogue
from searchannot.errors import OutputError, PictureError
from searchannot.files import replacing, sweep_scratch
from searchannot.indexing.threads import core_count, ordered_map
from searchannot.pictures import shrunk
from searchannot.results import Annotation, Location
from searchannot.sources import pictures_at

_log = logging.getLogger(__name__)
_PICTURE_SIDE, _EVIDENCE_SIDE = 400, 96
_GENERATOR = b'<meta name="generator" content="searchannot">'


def export_gallery(
    annotations: Iterable[Annotation], catalogue: Catalogue, path: Path, *, title: str, notes: Iterable[str] = ()
) -> None:
    """`catalogue` is of the collection that the annotations came from. Only an earlier gallery is replaced."""
    if path.exists() and not _is_gallery(path):
        raise OutputError(f"{path} exists and is not a gallery. Name another file with -o.")
    shown, files, captions = [_without_lost(annotation, catalogue) for annotation in annotations], {}, {}
    for name in _cited(shown):
        if name in catalogue:
            evidence = catalogue.neighbour(catalogue.row_of(name), 1)
            files[name], captions[name] = evidence.location, "; ".join(evidence.texts)
    files |= {annotation.id: annotation.location for annotation in shown if annotation.location}
    if not any(annotation.keywords for annotation in shown):
        raise OutputError("There is nothing to show: none of the pictures has a keyword.")
    path.parent.mkdir(parents=True, exist_ok=True)
    sweep_scratch(path.parent, path.name)
    write_gallery(shown, files, path, title=title, notes=notes, captions=captions)


def write_gallery(
    annotations: Iterable[Annotation],
    files: Mapping[str, Path | Location],
    path: Path,
    *,
    title: str,
    notes: Iterable[str],
    captions: Mapping[str, str] | None = None,
) -> None:
    """Write the page. By id, `files` gives the pictures and `captions` the evidence's text. What is gone is blank."""
    shown = list(annotations)
    pictures = _thumbnails((annotation.id for annotation in shown if not annotation.error), files, _PICTURE_SIDE)
    evidence = _thumbnails(_cited(shown), files, _EVIDENCE_SIDE)
    _warn_of_blanks(
        {a.id for a in shown if not a.error} - pictures.keys(),
        files,
        "the annotated pictures",
        "If they have moved, annotate them again.",
    )
    _warn_of_blanks(
        _cited(shown) - evidence.keys(),
        files,
        "the evidence",
        "If the collection or its sources have moved, run `searchannot build SOURCE -c DIR` with their new paths.",
    )
    page = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("gallery.html")
    stream = page.stream(
        annotations=shown, pictures=pictures, evidence=evidence, captions=captions or {}, title=title, notes=notes
    )
    with replacing(path) as partial:
        stream.dump(str(partial), "utf-8", "replace")


def _without_lost(annotation: Annotation, catalogue: Catalogue) -> Annotation:
    keywords = (replace(k, evidence=tuple(filterfalse(catalogue.has_lost, k.evidence))) for k in annotation.keywords)
    return replace(annotation, keywords=tuple(keywords))


def _warn_of_blanks(names: set[str], files: Mapping[str, Path | Location], what: str, remedy: str) -> None:
    vectors = {name for name in names if isinstance(f := files.get(name), Location) and f.file.suffix.lower() == ".npy"}
    if missing := names - vectors:
        _log.warning("Left %s of %s blank, such as %s: not found. %s", f"{len(missing):,}", what, min(missing), remedy)


def _cited(annotations: list[Annotation]) -> set[str]:
    return {name for annotation in annotations for keyword in annotation.keywords for name in keyword.evidence}


def _thumbnails(names: Iterable[str], files: Mapping[str, Path | Location], side: int) -> dict[str, str]:
    def shrink(found: tuple[Location, bytes]) -> tuple[Location, str]:
        with suppress(PictureError):
            return found[0], "data:image/jpeg;base64," + base64.b64encode(shrunk(found[1], side)).decode()
        return found[0], ""

    locations = {name: Location(f) if isinstance(f := files[name], Path) else f for name in names if name in files}
    small = dict(ordered_map(shrink, pictures_at(locations.values()), ahead=2 * core_count()))
    return {name: small[location] for name, location in locations.items() if small.get(location)}


def _is_gallery(path: Path) -> bool:
    with path.open("rb") as file:
        return _GENERATOR in file.read(1024)
