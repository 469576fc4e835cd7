"""Create, add to or resume a collection."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mining.vocabulary import Tokeniser
from searchannot.collection import manifest, staging
from searchannot.collection.fitting import fit_model
from searchannot.collection.manifest import Manifest, Part
from searchannot.collection.naming import Namer
from searchannot.collection.records import Entry
from searchannot.collection.segments import Segments, write_segment
from searchannot.collection.staging import Staging
from searchannot.collection.store import Store
from searchannot.collection.writer import MODELS, SEGMENTS, exclusive
from searchannot.encoders import Encoder, load_encoder
from searchannot.encoding import encode_items
from searchannot.errors import SettingsError, SourceError
from searchannot.progress import Progress, silent
from searchannot.settings import Settings, load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item

_log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class BuildReport:
    """Every input is counted in exactly one of the first five."""

    #: New pictures.
    added: int = 0
    #: Known ids whose picture or text has changed.
    updated: int = 0
    unchanged: int = 0
    #: Exact copies of another input or of a known picture. Their texts join it.
    duplicates: int = 0
    #: Inputs that could not be read. Each is logged as a warning, with its reason.
    skipped: int = 0
    #: The size of the collection afterwards.
    images: int = 0
    images_without_text: int = 0


def build(
    sources: PathLike | Iterable[PathLike],
    collection: PathLike,
    config: PathLike | None = None,
    *,
    columns: Columns = Columns(),
    encoder: Encoder | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """Index the pictures of `sources` in the folder `collection`, along with those already there.

    `config` is a preset's name or a TOML file. It defaults to the collection's own settings, or
    to `default` for a new one. `encoder` replaces the one that the settings name.
    """
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    opened, root = [Source.at(path, columns) for path in paths], Path(collection)
    asked = None if config is None else load_settings(os.fspath(config))
    with exclusive(root):
        old = Store.open(root) if (root / manifest.FILE).exists() else None
        settings = asked or (old.manifest.settings if old else load_settings("default"))
        encoder = encoder or load_encoder(settings.encoder)
        if old:
            old.check_encoder(encoder)
            _check_settings(old, settings)
        named = list(map(Namer(old), opened))
        with closing(Staging(root, encoder.identity)) as staged:
            counts = _stage(named, staged, encoder, old, progress)
            replaced = _reconcile(staged, old, counts)
            new = _write_parts(root, staged, old, replaced, settings, progress)
        roots = {source.name: _relative(source.root, root.resolve()) for source in named}
        known = old.manifest.sources if old else {}
        Manifest(
            settings=settings, encoder=encoder.identity, sources=known | roots, segments=new[:-1], model=new[-1]
        ).write(root)
        (root / staging.FILE).unlink()
        store = Store.open(root)
    rows = store.model.rows
    images = len(store.segments.index) - len(rows.removed)
    return BuildReport(**counts, images=images, images_without_text=len(rows.without_text))


def _check_settings(old: Store, settings: Settings) -> None:
    before = old.manifest.settings
    for name, was, now in (
        ("index.coded", before.index.coded, settings.index.coded),
        ("mining.language", before.mining.language, settings.mining.language),
    ):
        if was != now:
            raise SettingsError(
                f"{old.root} was built with {name} = {was}, which cannot change. Build a new collection."
            )


def _stage(
    sources: Sequence[Source], staged: Staging, encoder: Encoder, old: Store | None, progress: Progress
) -> Counter[str]:
    """Read every input, and encode the pictures that neither the collection nor the staging knows."""

    def is_known(digest: bytes) -> bool:
        return staged.has_vector(digest) or (old is not None and old.segments.row_of_digest(digest) is not None)

    counts, advance = Counter[str](), progress("Reading pictures", None)
    roots = {source.name: source.root for source in sources}
    usable = Counter[str]()
    for encoded in encode_items((item for source in sources for item in source), encoder, is_known):
        item, name = encoded.item, encoded.item.key.partition("/")[0]
        advance(1)
        if item.error:
            _log.warning("Skipped %s: %s", item.key, item.error)
            counts["skipped"] += 1
            continue
        if encoded.vector is not None:
            staged.add_vector(encoded.digest, encoded.vector)
        usable[name] += 1
        counts["duplicates"] += not staged.add_entry(encoded.digest, _entry(item, roots[name]))
    if not usable:
        raise SourceError(
            f"None of the {counts['skipped']:,} inputs could be read as a picture. The log gives each reason."
        )
    return counts


def _entry(item: Item, root: Path) -> Entry:
    assert item.location
    return Entry(
        item.key, _relative(item.location.file, root), item.location.member, item.location.offset, item.texts, item.url
    )


def _relative(path: Path, start: Path) -> str:
    if path.anchor != start.anchor:  # Another drive
        return path.as_posix()
    return os.path.relpath(path, start).replace(os.sep, "/")


def _reconcile(staged: Staging, old: Store | None, counts: Counter[str]) -> list[int]:
    """Drop the staged entries that change nothing. Returns the old rows that the others replace.

    Segments never change, so a picture that gains or loses an entry is staged again in full.
    """
    replaced: set[int] = set()
    fresh = 0
    for digest, entry in staged.entries():
        row = old.segments.row_of_id(entry.id) if old else None
        record = old.segments.record(row) if old and row is not None else None
        if record and record.digest == digest and entry in record.entries:
            staged.drop_entry(entry.id)
            counts["unchanged"] += 1
            continue
        copy = old.segments.row_of_digest(digest) if old else None
        replaced |= {known for known in (row, copy) if known is not None}
        if record:
            counts["updated"] += 1
        else:
            fresh += 1
            counts["added"] += copy is None and staged.is_first_entry(digest, entry.id)
    counts["duplicates"] += fresh - counts["added"]
    if old:
        for row in sorted(replaced):
            staged.carry_over(old.segments.record(row), old.segments.index.vectors.take(np.array([row]))[0])
    return sorted(replaced)


def _write_parts(
    root: Path, staged: Staging, old: Store | None, replaced: list[int], settings: Settings, progress: Progress
) -> tuple[Part, ...]:
    """The segments of the collection's next state, followed by its model."""
    staged.number_pictures()
    parts = old.manifest.segments if old else ()
    if old and not staged.shape[0] and settings == old.manifest.settings:
        return *parts, old.manifest.model
    tokeniser = Tokeniser(settings.mining.language, old.model.vocabulary if old else None)
    if staged.shape[0]:
        folder = Part.new_folder(root, SEGMENTS)
        write_segment(staged, folder, settings.index, tokeniser, progress("Indexing", 4 * staged.shape[0]))
        parts += (Part.seal(root, folder),)
    progress("Fitting", None)
    removed = np.array([*(old.model.rows.removed if old else ()), *replaced], np.int64)
    model = fit_model(Segments([root / part.folder for part in parts], removed), tokeniser.vocabulary(), settings)
    model.save(folder := Part.new_folder(root, MODELS))
    return *parts, Part.seal(root, folder)
