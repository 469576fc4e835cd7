"""Export keywords to XMP sidecars. Pictures are only ever read."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from unicodedata import normalize

from searchannot.outputs import xmp_keywords
from searchannot.outputs.changes import LONGEST_NAME, Change, save, sweep
from searchannot.results import Annotation
from searchannot.sources.item import read_file
from searchannot.sources.photos.embedded import Embedded, read_embedded
from searchannot.sources.photos.keywords import marked
from searchannot.sources.photos.xmp import Packet
from searchannot.sources.sidecars import Sidecars
from searchannot.sources.walk import list_folder
from searchannot.store.decisions import is_confirmed_picture

#: Any other file of a picture's stem, such as a camera raw file or a film, may be the owner of `a.xmp`.
_COMPANIONS = (".xmp", ".txt", ".json", ".caption", ".aae", "_original")


def export_xmp(
    annotations: Iterable[Annotation], *, lightroom: bool = False, preview: bool = False, undo: bool = False
) -> Iterator[Change]:
    """Merge each picture's keywords into its sidecar, as the changes are iterated over.

    A new sidecar is `a.jpg.xmp` or, for `lightroom`, `a.xmp`. `undo` takes out all that earlier
    exports put in. With `preview`, nothing is written.
    """
    folder_at = lru_cache(64)(partial(_Folder, preview=preview))
    for annotation in annotations:
        try:
            picture = _picture_of(annotation, undo)
            folder = folder_at(picture.parent)
            embedded = read_embedded(read_file(picture), picture, whole=True)
            if undo:
                yield from _undo(annotation, embedded, folder.sidecars_of(picture), preview)
                continue
            sidecar, keywords = folder.sidecar_for(picture, lightroom), [k.text for k in annotation.keywords]
            others = {path: _read(path) for path in folder.sidecars_of(picture)}
            packet = others.pop(sidecar, None) or Packet()
            shared = [others.pop(path) for path in list(others) if folder.is_shared(path)]
            before = xmp_keywords.keyword_state(packet)
            packet = xmp_keywords.merge(packet, keywords, embedded, list(others.values()), shared)
            if xmp_keywords.keyword_state(packet) != before:
                yield _save(annotation, packet, sidecar, _listed(packet), preview)
            elif keywords:
                yield Change(annotation.id, "unchanged", sidecar)
            else:
                raise ValueError("it has no keywords")
        except (ValueError, OSError) as error:
            yield Change.skipping(annotation.id, error)


class _Folder:
    """The sidecars in one folder of photos."""

    def __init__(self, path: Path, preview: bool) -> None:
        if not preview:
            sweep(path)
        names = list_folder(path).files
        self._sidecars = Sidecars(path, names)
        self._stems = Counter(_stem(name) for name in names if not name.lower().endswith(_COMPANIONS))

    def sidecars_of(self, picture: Path) -> list[Path]:
        """Return those that exist, `a.jpg.xmp` before `a.xmp`."""
        names = reversed(self._sidecars.of(picture.name, (".xmp",)))
        return [path for path in map(picture.with_name, names) if os.path.lexists(path)]

    def is_shared(self, path: Path) -> bool:
        """Tell whether several files have the stem of a picture or of its sidecar."""
        return self._stems[_stem(path.name)] > 1

    def sidecar_for(self, picture: Path, lightroom: bool) -> Path:
        """Choose one that exists, since a second would hide its ratings and edits from some programs."""
        existing = {_stem(path.name) == _stem(picture.name): path for path in self.sidecars_of(picture)}
        by_stem = lightroom or len(os.fsencode(f"{picture.name}.xmp")) > LONGEST_NAME
        if by_stem and self.is_shared(picture):
            raise ValueError(f"{picture.stem}.xmp would belong to several pictures")
        by_stem = by_stem or (list(existing) == [True] and not self.is_shared(picture))
        return existing.get(by_stem, picture.with_name(f"{picture.stem if by_stem else picture.name}.xmp"))


def _stem(name: str) -> str:
    return normalize("NFC", name.rpartition(".")[0]).casefold()


def _picture_of(annotation: Annotation, undo: bool) -> Path:
    if annotation.error and not undo:
        raise ValueError(f"it was not annotated: {annotation.error}")
    if annotation.location is None or annotation.location.member is not None:
        raise ValueError("it is not a file of its own, so it can have no sidecar")
    if is_confirmed_picture(annotation.location.file):
        raise ValueError("it is the collection's copy of a confirmed picture: annotate the original")
    if not annotation.location.file.is_file():
        raise ValueError(f"{annotation.location.file} is gone: if it has moved, annotate it again")
    return annotation.location.file


def _undo(annotation: Annotation, embedded: Embedded, sidecars: list[Path], preview: bool) -> Iterator[Change]:
    changes = []
    for sidecar, packet in {sidecar: _read(sidecar) for sidecar in sidecars}.items():
        before, ours = xmp_keywords.keyword_state(packet), _listed(packet)
        if xmp_keywords.keyword_state(packet := xmp_keywords.undo(packet, embedded)) != before:
            changes.append(_save(annotation, packet, sidecar, ours, preview))
    yield from changes or [Change(annotation.id, "unchanged")]


def _listed(packet: Packet) -> str:
    return ", ".join("|".join(tag) for tag in marked(packet))


def _read(sidecar: Path) -> Packet:
    try:
        return Packet.read(sidecar)
    except ValueError as error:
        raise ValueError(f"{sidecar.name} is left untouched: {error}") from None


def _save(annotation: Annotation, packet: Packet, sidecar: Path, detail: str, preview: bool) -> Change:
    content = None if packet.is_ours and packet.is_blank else bytes(packet)
    return save(annotation.id, sidecar, content, detail, preview=preview)
