"""Export keywords to XMP sidecars. Pictures are only ever read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from searchannot.curation.kept import is_kept
from searchannot.outputs import xmp_keywords
from searchannot.outputs.changes import Change, save
from searchannot.results import Annotation
from searchannot.sources.item import read_file
from searchannot.sources.photos.embedded import embedded_metadata
from searchannot.sources.photos.metadata import PhotoMetadata
from searchannot.sources.photos.xmp import Packet
from searchannot.sources.sidecars import Sidecars
from searchannot.sources.walk import list_folder

#: Any other file of a picture's stem, such as a camera raw file or a film, may be the owner of `a.xmp`.
_COMPANIONS = (".xmp", ".txt", ".json", ".caption", ".aae", "_original")


def export_xmp(
    annotations: Iterable[Annotation], *, lightroom: bool = False, preview: bool = False, undo: bool = False
) -> Iterator[Change]:
    """Merge each picture's keywords into its sidecar, as the changes are iterated over.

    A new sidecar is `a.jpg.xmp` or, for `lightroom`, `a.xmp`. `undo` takes out all that earlier
    exports put in. With `preview`, nothing is written.
    """
    folder_at = lru_cache(64)(_Folder)
    for annotation in annotations:
        try:
            picture = _picture_of(annotation, undo)
            folder = folder_at(picture.parent)
            if undo:
                yield from _undo(annotation, folder.sidecars_of(picture), preview)
            else:
                sidecar = folder.sidecar_for(picture, lightroom)
                yield _merge(annotation, picture, sidecar, folder.sidecars_of(picture), preview)
        except (ValueError, OSError) as error:
            yield Change.skipping(annotation.id, error)


class _Folder:
    def __init__(self, path: Path) -> None:
        names = list_folder(path).files
        self._sidecars = Sidecars(path, names)
        self._stems = Counter(
            name.rpartition(".")[0].casefold() for name in names if not name.lower().endswith(_COMPANIONS)
        )

    def sidecars_of(self, picture: Path) -> list[Path]:
        """`a.jpg.xmp` comes first."""
        names = reversed(self._sidecars.of(picture.name, (".xmp",)))
        return [path for path in map(picture.with_name, names) if path.is_symlink() or path.exists()]

    def sidecar_for(self, picture: Path, lightroom: bool) -> Path:
        """One that exists is used, since a second would hide its ratings and edits from some programs."""
        existing = {path.stem: path for path in self.sidecars_of(picture)}
        shared = self._stems[picture.stem.casefold()] > 1
        if lightroom and shared:
            raise ValueError(f"{picture.stem}.xmp would belong to several pictures")
        by_stem = lightroom or (picture.stem in existing and picture.name not in existing and not shared)
        stem = picture.stem if by_stem else picture.name
        return existing.get(stem, picture.with_name(f"{stem}.xmp"))


def _picture_of(annotation: Annotation, undo: bool) -> Path:
    if annotation.error and not undo:
        raise ValueError(f"it was not annotated: {annotation.error}")
    if annotation.location is None or annotation.location.member is not None:
        raise ValueError("it is not a file of its own, so it can have no sidecar")
    if is_kept(annotation.location.file):
        raise ValueError("it is the collection's copy of a confirmed picture: annotate the original")
    if not annotation.location.file.is_file():
        raise ValueError(f"{annotation.location.file} is gone: if it has moved, annotate it again")
    return annotation.location.file


def _merge(annotation: Annotation, picture: Path, sidecar: Path, all_sidecars: list[Path], preview: bool) -> Change:
    elsewhere = embedded_metadata(read_file(picture), picture)
    for other in all_sidecars:
        if other != sidecar:
            elsewhere += PhotoMetadata.of_xmp(_read(other))
    packet = _read(sidecar) if sidecar.is_symlink() or sidecar.exists() else Packet()
    before = xmp_keywords.keyword_state(packet)
    ours = xmp_keywords.merge(packet, [keyword.text for keyword in annotation.keywords], elsewhere)
    if xmp_keywords.keyword_state(packet) == before:
        return Change(annotation.id, "unchanged", sidecar)
    return _save(annotation, packet, sidecar, ours, preview)


def _undo(annotation: Annotation, sidecars: list[Path], preview: bool) -> Iterator[Change]:
    packets = {sidecar: _read(sidecar) for sidecar in sidecars}
    undone = {sidecar: ours for sidecar, packet in packets.items() if (ours := xmp_keywords.undo(packet))}
    for sidecar, ours in undone.items():
        yield _save(annotation, packets[sidecar], sidecar, ours, preview)
    if not undone:
        yield Change(annotation.id, "unchanged")


def _read(sidecar: Path) -> Packet:
    try:
        return Packet.read(sidecar)
    except ValueError as error:
        raise ValueError(f"{sidecar.name} is left untouched: {error}") from None


def _save(annotation: Annotation, packet: Packet, sidecar: Path, ours: list[str], preview: bool) -> Change:
    content = None if packet.is_ours_and_blank() else bytes(packet)
    return save(annotation.id, sidecar, content, ", ".join(ours), preview=preview)
