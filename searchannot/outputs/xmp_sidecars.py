"""Export keywords to XMP sidecars or, only if that is asked for, into the pictures."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from searchannot.addresses import Address
from searchannot.outputs import xmp_keywords
from searchannot.outputs.changes import LONGEST_NAME, Change, save, sweep
from searchannot.outputs.xmp_embedding import EMBEDDED_SUFFIXES, find_exiftool, with_keywords
from searchannot.pictures.identity import identity_of
from searchannot.pictures.raw import is_raw
from searchannot.results import Annotation
from searchannot.sources.item import read_file
from searchannot.sources.photos.embedded import read_embedded
from searchannot.sources.photos.keywords import PhotoKeywords, levels_of, marked, tag_of
from searchannot.sources.photos.pairs import Pairs, has_raw_suffix, stem_of
from searchannot.sources.photos.xmp import Packet
from searchannot.sources.sidecars import Sidecars
from searchannot.sources.walk import list_folder
from searchannot.store.decisions import is_confirmed_picture

_log = logging.getLogger(__name__)
#: Any other file of a picture's stem, such as a camera raw file or a film, may be the owner of `a.xmp`.
_COMPANIONS = (".xmp", ".txt", ".json", ".caption", ".aae", "_original")


def export_xmp(
    annotations: Iterable[Annotation],
    *,
    lightroom: bool = False,
    embed: bool = False,
    preview: bool = False,
    undo: bool = False,
    annotated_at: float = math.inf,
) -> Iterator[Change]:
    """Merge each photo's keywords into the sidecar of each of its files, as the changes are iterated over.

    A new sidecar is `a.jpg.xmp` or, for `lightroom`, `a.xmp`. With `embed`, a picture that can hold the keywords gets
    them instead. `undo` takes out all that earlier exports put in. With `preview`, nothing is written.
    A file that has become another picture since the time `annotated_at` is skipped.
    """
    if embed:
        find_exiftool()
    folder_at, unseen = lru_cache(64)(partial(_Folder, preview=preview)), 0
    for annotation in annotations:
        try:
            picture = _picture_of(annotation, undo)
            if not undo and _is_replaced(picture, annotation, annotated_at):
                raise ValueError(f"{picture.name} has changed since it was annotated: annotate it again")
            folder = folder_at(picture.parent)
            names = folder.pairs.files_of(picture.name)
            # A pair has two rows if its files were given by name. The first speaks for both.
            if names[1:] and folder.speakers.setdefault(names[0], picture.name) != picture.name:
                yield Change(annotation.id, "unchanged")
                continue
            files = [_File(annotation.id, picture.with_name(name), folder, embed, preview) for name in names]
            if undo:
                yield from [change for file in files for change in file.undo()] or [Change(annotation.id, "unchanged")]
                continue
            yield from _export(annotation, files, lightroom)
            unseen += lightroom and not embed and all(name.lower().endswith(EMBEDDED_SUFFIXES) for name in names)
        except (ValueError, OSError) as error:
            yield Change.skipping(annotation.id, error)
    if unseen:
        _log.warning("Lightroom reads no sidecar of a JPEG, TIFF, PNG or DNG. To reach those %s, add --embed.", unseen)


def _export(annotation: Annotation, files: "list[_File]", lightroom: bool) -> list[Change]:
    """Write a photo's keywords for each of its files. One that was deleted in any of them is given to none."""
    keywords = ["|".join((*keyword.parents, keyword.text)) for keyword in annotation.keywords]
    deleted = levels_of(tag[-1:] for file in files for tag in file.keywords().deleted)
    wanted = [keyword for keyword in keywords if not levels_of([tag_of(keyword)[-1:]]) & deleted]
    sidecars, changes = [file.sidecar(lightroom, files) for file in files], list[Change]()
    for file, sidecar in zip(files, sidecars, strict=True):
        try:
            changes.extend(file.export(wanted, sidecar))
        except (ValueError, OSError) as error:  # It does not hold up the photo's other file.
            changes.append(Change.skipping(annotation.id, error))
    if not (keywords or (changes := [change for change in changes if change.action != "unchanged"])):
        raise ValueError("it has no keywords")
    return changes


class _Folder:
    """The sidecars and the pairs in one folder of photos."""

    def __init__(self, path: Path, preview: bool) -> None:
        if not preview:
            sweep(path)
        names = list_folder(path).files
        self.pairs, self._sidecars, self._by_stem = Pairs(path, names), Sidecars(path, names), defaultdict(list)
        #: By the first file of a pair: the file whose row was exported.
        self.speakers: dict[str, str] = {}
        for name in names:
            if not name.lower().endswith(_COMPANIONS):
                # `a.NEF.xmp` is the sidecar of `a.NEF`, though it has the stem of `a.NEF.jpg` too.
                for claimant in (name, f"{name}.xmp"):
                    self._by_stem[stem_of(claimant)].append(name)

    def sidecars_of(self, picture: Path) -> list[Path]:
        """Return those that exist, `a.jpg.xmp` before `a.xmp`."""
        listed = self._sidecars.of(picture.name, (".xmp",))[::-1]
        # The listing misses one that is newer than it, or whose name the file system matches in another case.
        usual = f"{picture.name}.xmp", f"{picture.stem}.xmp"
        unlisted = [name for name in usual if stem_of(name) not in map(stem_of, listed)]
        names = sorted(listed + unlisted, key=lambda name: stem_of(name) == stem_of(picture.name))
        return [path for path in map(picture.with_name, names) if os.path.lexists(path)]

    def owner_of(self, picture: Path) -> str | None:
        """Return the one file that can own a picture's `a.xmp`. As in Lightroom, a maker's raw file comes first."""
        names = self._by_stem[stem_of(picture.name)] or [picture.name]
        raws = list(filter(has_raw_suffix, names))
        first, *rivals = [name for name in raws if not name.lower().endswith(EMBEDDED_SUFFIXES)] or raws or names
        return None if rivals else first


@dataclass
class _File:
    """One of a photo's files, with its metadata and its sidecars."""

    id: str
    path: Path
    folder: _Folder
    embed: bool
    preview: bool

    def __post_init__(self) -> None:
        self._content = read_file(self.path)
        self._embedded = read_embedded(self._content, self.path, whole=True)
        self._sidecars = {path: _read(path) for path in self.folder.sidecars_of(self.path)}
        self._owner = self.folder.owner_of(self.path)
        self._is_alone = self._owner is not None and Path(self._owner).suffix.lower() == self.path.suffix.lower()
        self._by_stem = next((path for path in self._sidecars if stem_of(path.name) == stem_of(self.path.name)), None)
        suffix = self.path.suffix.lower()  # Early cameras named their raw files .TIF.
        self.embed &= suffix in EMBEDDED_SUFFIXES and (suffix == ".dng" or not is_raw(self._content))

    def keywords(self) -> PhotoKeywords:
        return PhotoKeywords(self._embedded, *self._own_and_shared())

    def sidecar(self, lightroom: bool, photo: "Sequence[_File]") -> Path | None:
        """Choose one that exists, since a second would hide its ratings and edits from some programs."""
        by_name = next((path for path in self._sidecars if path != self._by_stem), None)
        by_stem = self._by_stem if self._is_alone else None
        is_spoken_for = lightroom and not self._is_alone and any(file._is_alone for file in photo)
        if self.embed or is_spoken_for:
            return by_name or by_stem
        if not lightroom and len(os.fsencode(f"{self.path.name}.xmp")) <= LONGEST_NAME:
            return by_name or by_stem or self.path.with_name(f"{self.path.name}.xmp")
        if not self._is_alone:
            raise ValueError(f"{self.path.stem}.xmp would belong to several pictures")
        return by_stem or self.path.with_name(f"{self.path.stem}.xmp")

    def export(self, keywords: list[str], sidecar: Path | None) -> Iterator[Change]:
        if self.embed:
            packet = self._inside()
            before = xmp_keywords.keyword_state(packet)
            yield self._saved(self.path, before, xmp_keywords.merge_inside(packet, keywords, self._embedded))
        if sidecar:
            packet = self._sidecars.pop(sidecar, Packet())
            before = xmp_keywords.keyword_state(packet)
            packet = xmp_keywords.merge(packet, keywords, self._embedded, *self._own_and_shared())
            yield self._saved(sidecar, before, packet)

    def undo(self) -> Iterator[Change]:
        packets = dict(self._sidecars)
        # Where `a.xmp` has no one owner, another of the photo's files may have undone it by now.
        if self._by_stem and not self._is_alone and (self._owner or not self._by_stem.exists()):
            del packets[self._by_stem]
        if xmp_keywords.has_ours(self._embedded.packet):
            packets[self.path] = self._inside()
        for path, packet in packets.items():
            before, ours = xmp_keywords.keyword_state(packet), _listed(packet)
            if path == self.path and not self.embed:
                yield Change(self.id, "skipped", detail=f"{path.name} has keywords of ours inside it: add --embed")
            elif xmp_keywords.keyword_state(packet := xmp_keywords.undo(packet, self._embedded)) != before:
                yield self._saved(path, before, packet, ours)

    def _inside(self) -> Packet:
        with _untouched(self.path):
            return self._embedded.own_packet()

    def _own_and_shared(self) -> tuple[list[Packet], list[Packet]]:
        shared = None if self._is_alone else self._by_stem
        own = [packet for path, packet in self._sidecars.items() if path != shared]
        return own, [packet for path, packet in self._sidecars.items() if path == shared]

    def _saved(self, path: Path, before: list[list[str]], packet: Packet, detail: str = "") -> Change:
        if xmp_keywords.keyword_state(packet) == before:
            return Change(self.id, "unchanged", path)
        content = None if packet.is_ours and packet.is_blank else bytes(packet)
        if path == self.path:
            with _untouched(path):
                content = self._content = with_keywords(self._content, path, self._embedded.own_packet(), packet)
            self._embedded = read_embedded(content, path, whole=True)
        return save(self.id, path, content, detail or _listed(packet), preview=self.preview)


def _picture_of(annotation: Annotation, undo: bool) -> Path:
    if annotation.error and not undo:
        raise ValueError(f"it was not annotated: {annotation.error}")
    if annotation.location is None or annotation.location.member is not None:
        raise ValueError("it is not a file of its own, so it can have no sidecar")
    if isinstance(annotation.location.file, Address):
        raise ValueError("it is not on a disk, so it can have no sidecar")
    if is_confirmed_picture(annotation.location.file):
        raise ValueError("it is the collection's copy of a confirmed picture: annotate the original")
    if not annotation.location.file.is_file():
        raise ValueError(f"{annotation.location.file} is gone: if it has moved, annotate it again")
    return annotation.location.file


def _is_replaced(picture: Path, annotation: Annotation, annotated_at: float) -> bool:
    """Tell whether the file now holds another picture than was annotated.

    Only a newer file is compared, since a collection may know an unchanged picture by an earlier identity.
    """
    status = picture.stat()
    is_newer = max(status.st_mtime, status.st_ctime) > annotated_at
    return is_newer and bool(annotation.identity) and identity_of(read_file(picture)).hex() != annotation.identity


def _listed(packet: Packet) -> str:
    return ", ".join("|".join(tag) for tag in marked(packet))


def _read(sidecar: Path) -> Packet:
    with _untouched(sidecar):
        return Packet.read(sidecar)


@contextmanager
def _untouched(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path.name} is left untouched: {error}") from None
