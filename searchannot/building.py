"""Create, add to or resume a collection."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from searchannot.batch.encoding import encode_on
from searchannot.batch.workers import Workers
from searchannot.curation import upkeep
from searchannot.encoders import Encoder, external, load_encoder
from searchannot.encoding import Encoded, encode_items
from searchannot.errors import SettingsError, SourceError
from searchannot.files import PathLike, paths_in, relative
from searchannot.indexing.threads import on_cores
from searchannot.progress import Progress, silent
from searchannot.settings import Settings, load_settings
from searchannot.sources import Source, estimate_items, pooled
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.store import manifest, vector_log
from searchannot.store.intake import take_in
from searchannot.store.manifest import Manifest
from searchannot.store.next_state import Revision, State, after_build
from searchannot.store.reconciling import reconcile
from searchannot.store.removals import Removals
from searchannot.store.skipped import sources_to_retry
from searchannot.store.staging import staging
from searchannot.store.store import Store
from searchannot.store.writer import exclusive

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildReport:
    """Every input is counted in exactly one of the first five, or in `removed`."""

    #: New pictures.
    added: int = 0
    #: Known ids whose picture or text has changed.
    updated: int = 0
    unchanged: int = 0
    #: Exact copies of another input or of a known picture. Their texts join it.
    duplicates: int = 0
    #: Inputs that could not be read. The collection's skipped.jsonl lists them, with the reasons.
    skipped: int = 0
    #: The size of the collection afterwards.
    images: int = 0
    images_without_text: int = 0
    #: Inputs that were left out because `remove` has taken their pictures out.
    removed: int = 0


class PartialBuildError(SourceError):
    """Some sources had no usable picture. The others are in the collection, as `report` counts."""

    def __init__(self, failures: Sequence[SourceError], report: BuildReport) -> None:
        super().__init__("\n".join([*map(str, failures), "The other sources were built."]))
        self.report = report


def build(
    sources: PathLike | Iterable[PathLike],
    collection: PathLike,
    config: PathLike | None = None,
    *,
    columns: Columns = Columns(),
    restore: bool = False,
    encoder: Encoder | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """Index the pictures of `sources` in the folder `collection`, along with those already there.

    `config` is a preset's name or a TOML file. It defaults to the collection's own settings, even
    if its first build is unfinished, or to `default` for a new one. `encoder` replaces the one that
    the settings name. A known source keeps the `columns` that it had, in each role that is not named.
    Pictures that were removed stay out, unless `restore`. They are encoded on `workers` cores, by default
    all, or on the Dask cluster at `scheduler`.
    A source with no usable picture raises SourceError, after the others have been built.
    """
    opened = pooled([Source.at(path, columns) for path in paths_in(sources)])
    if not opened:
        raise SourceError("No source was given.")
    return _build(opened, Path(collection), config, encoder, Workers(workers, scheduler), progress, restore=restore)


def retry_skipped(
    collection: PathLike,
    config: PathLike | None = None,
    *,
    encoder: Encoder | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport | None:
    """Build again from the sources that had inputs skipped, with the same columns. None if there are none."""
    opened = sources_to_retry(Path(collection))
    return _build(opened, Path(collection), config, encoder, Workers(workers, scheduler), progress) if opened else None


def _build(
    opened: Sequence[Source],
    root: Path,
    config: PathLike | None,
    encoder: Encoder | None,
    workers: Workers,
    progress: Progress,
    *,
    restore: bool = False,
) -> BuildReport:
    asked = None if config is None else load_settings(os.fspath(config))
    own_encoder = encoder is not None
    with exclusive(root), on_cores(workers.count):
        old = Store.open(root) if (root / manifest.FILE).exists() else None
        wanted = asked or (
            old.manifest.settings if old else vector_log.unfinished_settings(root) or load_settings("default")
        )
        settings, encoder = _choose_encoder(opened, wanted, encoder, old)
        if old:
            old.check_encoder(encoder)
            _check_settings(old, settings)
        portable = workers.encode_in_processes(settings.encoder, own_encoder=own_encoder)
        encode = partial(encode_on, workers, settings.encoder, encoder) if portable else partial(_encode_here, encoder)
        total = (
            None
            if progress is silent
            else estimate_items((path for source in opened for path in source.given), opened[0].columns)
        )
        with staging(root, encoder.identity, wanted) as staged:
            intake = take_in(opened, root, staged, encode, old, progress("Reading pictures", total), restore=restore)
            replaced = np.array(reconcile(staged, old, intake), np.int64)
            removals = old.model.removals.dropping(intake.restored) if old else Removals()
            pictures = staged.pictures(old.segments if old else None)
            change = Revision(replaced, removals, pictures, staged.picture_count(), intake.described)
            state = after_build(root, old, change, settings, encoder, progress)
        following = _manifest(root, old, intake.usable, state, settings, encoder)
        if not old or following.model_copy(update={"format": old.manifest.format}) != old.manifest:
            following.write(root)
        (root / vector_log.FILE).unlink()
        upkeep.follow_build(new := Store.open(root))
    report = BuildReport(
        **intake.counts, images=upkeep.count_images(new), images_without_text=new.size.images - new.size.with_text
    )
    if intake.failures:
        raise PartialBuildError(intake.failures, report)
    return report


def _encode_here(encoder: Encoder, items: Iterable[Item], is_known: Callable[[bytes], bool]) -> Iterator[Encoded]:
    return encode_items(items, encoder, is_known)


def _manifest(
    root: Path, old: Store | None, read: Sequence[Source], state: State, settings: Settings, encoder: Encoder
) -> Manifest:
    roots, columns, loose = (old.manifest.sources, old.manifest.columns, old.manifest.loose) if old else ({}, {}, ())
    whole = {source.name for source in read if not source.is_one_picture} | (roots.keys() - set(loose))
    base = root.resolve()
    roots = roots | {source.name: relative(source.root, base) for source in read}
    return Manifest(
        settings=settings,
        encoder=encoder.identity,
        sources=roots,
        columns=columns | {source.name: source.columns for source in read},
        loose=tuple(name for name in roots if name not in whole),
        **state._asdict(),
    )


def _choose_encoder(
    sources: Sequence[Source], settings: Settings, encoder: Encoder | None, old: Store | None
) -> tuple[Settings, Encoder]:
    """The first source decides between pictures and vectors. One of the other kind is refused before any work."""
    dimensions = [source.dimensions for source in sources]
    if dimensions[0]:
        own = settings.encoder.model_copy(update={"model": external.MODEL})
        settings, encoder = settings.model_copy(update={"encoder": own}), encoder or external.External(dimensions[0])
    identity = old.manifest.encoder if old else encoder.identity if encoder else settings.encoder.model
    for source, size in zip(sources, dimensions, strict=True):
        external.check_input(identity, str(source.path), size)
    if dimensions[0] and (old or len(sources) > 1):
        _log.warning("Vectors do not say which model made them. All those in one collection must come from the same.")
    return settings, encoder or load_encoder(settings.encoder)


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
