"""Create, add to or resume a collection."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from searchannot.encoders import Encoder
from searchannot.encoding import Encoded, encode_here, encode_on, uses_cluster
from searchannot.errors import SourceError
from searchannot.files import PathLike, paths_in, relative
from searchannot.indexing.threads import on_cores
from searchannot.maintenance.claims import check_claims, commit_model, gets_its_model
from searchannot.maintenance.commit import Revision, after_build
from searchannot.maintenance.intake import Encode, Intake, warn_left_out
from searchannot.maintenance.last_build import LastBuild
from searchannot.maintenance.reconcile import Reconciler
from searchannot.maintenance.skipped import sources_to_retry
from searchannot.maintenance.staging import staging
from searchannot.maintenance.starting_point import starting_point
from searchannot.progress import Progress, silent
from searchannot.settings import Settings, load_settings
from searchannot.sources import Source, estimate_items, pooled
from searchannot.sources.fields import Columns
from searchannot.store import decision_log, saved_vectors
from searchannot.store.decision_log import create_log
from searchannot.store.manifest import Manifest
from searchannot.store.opening import changing, open_store
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.store import Store
from searchannot.store.writer import Writer
from searchannot.workers import Workers, in_tasks

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildReport:
    """What `build` did. Every input is counted in exactly one of the first five fields, or in `removed`."""

    #: New pictures.
    added: int = 0
    #: Known ids whose picture or text has changed, and known pictures that have moved.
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
    model: PathLike | None = None,
    columns: Columns = Columns(),
    restore: bool = False,
    replace: bool = False,
    encoder: Encoder | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """Index the pictures of `sources` in the folder `collection`, along with those already there.

    `config` is a preset's name or a TOML file. It defaults to the collection's own settings, even
    if its first build is unfinished, or to `default` for a new one. `encoder` replaces the one that
    the settings name. A known source keeps the `columns` that it had, in each role that is not named.
    Pictures that were removed stay out, unless `restore`. A source whose ids have mostly gone to other pictures
    is refused, unless `replace`. Pictures are encoded on `workers` cores, by default all, or on the Dask cluster
    at `scheduler`.
    `model` is a name on the hub or a folder, in place of the one that the settings name. For vectors made elsewhere
    it says which model made them, so that the collection takes pictures too, and has that model's text tower. A
    collection of vectors can be given its model later, with no `sources`. A false claim raises EncoderError.
    A source with no usable picture raises SourceError, after the others have been built.
    """
    opened = pooled(Source.all_at(paths_in(sources), columns))
    if not (opened or model):
        raise SourceError("No source was given.")
    if model and (folder := Path(model).expanduser()).is_dir():
        model = folder.resolve()
    named, crew = os.fspath(model) if model else None, Workers(workers, scheduler)
    return _Build(opened, config, encoder, crew, progress, restore, replace, named).into(Path(collection))


def retry_skipped(
    collection: PathLike,
    config: PathLike | None = None,
    *,
    encoder: Encoder | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport | None:
    """Build again from the sources that had inputs skipped, with the same columns. Return None if none had."""
    opened = sources_to_retry(Path(collection))
    return (
        _Build(opened, config, encoder, Workers(workers, scheduler), progress).into(Path(collection))
        if opened
        else None
    )


@dataclass(frozen=True)
class _Build:
    sources: Sequence[Source]
    config: PathLike | None
    own_encoder: Encoder | None
    workers: Workers
    progress: Progress
    restore: bool = False
    replace: bool = False
    model: str | None = None

    def into(self, root: Path) -> BuildReport:
        asked = None if self.config is None else load_settings(os.fspath(self.config))
        with changing(root, create=bool(self.sources)) as writer, on_cores(self.workers.count):
            return self._run(writer, asked)

    def _run(self, writer: Writer, asked: Settings | None) -> BuildReport:
        old, encoder = starting_point(writer, self.sources, asked, self.model, self.own_encoder)
        sources = list(map(old.admit, self.sources))  # One of the wrong kind is refused before any work.
        check_claims(writer, old, self.sources, encoder)
        if gets_its_model(writer, old) or not sources:
            old = commit_model(writer, old, encoder, self.progress)
        if not sources:
            return _report({}, old)
        last = LastBuild(old.root, self.sources)
        if not self.restore and (counts := last.counts(old.manifest)):
            if "removed" in counts:
                warn_left_out(f"{counts['removed']:,} of the inputs")
            return _report(counts, old)
        paths = [path for source in self.sources for path in source.given]
        total = None if self.progress is silent else estimate_items(paths, self.sources[0].columns)
        with staging(old) as staged:
            intake = Intake(old, staged, self.restore)
            sources = [dataclasses.replace(source, unfold=old.unfolder(self.workers)) for source in sources]
            intake.read(sources, self._encode(old.settings, encoder), self.progress("Reading pictures", total))
            repeated = intake.counts + Counter(unchanged=staged.entry_count())
            (reconciler := Reconciler(intake)).run(replace=self.replace)
            removed, removals = (
                np.array(sorted(reconciler.replaced), np.int64),
                old.model.removals.dropping(intake.restored),
            )
            change = Revision(
                removed, removals, staged.pictures(), staged.picture_count(), reconciler.described, staged.saved
            )
            del reconciler  # It has something of every row that changed.
            old = dataclasses.replace(old, manifest=_with_sources(old.manifest, intake.usable, old.root))
            manifest = after_build(writer, old, change, encoder, self.progress)
        if not (old.root / decision_log.FILE).exists():
            create_log(old.root)
        if manifest != writer.manifest:
            writer.commit(manifest)
        new = open_store(old.root)
        if unused := SavedVectors.erase(new.root, new.segments.has_held):
            path = new.root / saved_vectors.FILE
            _log.info("%s keeps an unfinished build's %s vectors. To give that up, delete it.", path, f"{unused:,}")
        if intake.failures:
            raise PartialBuildError(intake.failures, _report(intake.counts, new))
        if not intake.has_failed_file:
            last.record(new.manifest, repeated)
        return _report(intake.counts, new)

    def _encode(self, settings: Settings, encoder: Encoder) -> Encode:
        on_cluster = uses_cluster(self.workers, own_encoder=self.own_encoder is not None)
        if all(source.dimensions for source in self.sources):
            return _as_given
        if on_cluster:  # On one machine, sending pictures to processes costs as much as the GIL does.
            return partial(encode_on, workers=self.workers, settings=settings.encoder, identity=encoder.identity)
        return partial(encode_here, encoder=encoder)


def _report(counts: Mapping[str, int], store: Store) -> BuildReport:
    return BuildReport(**counts, images=store.images, images_without_text=store.size.images - store.size.with_text)


def _as_given(stream: Iterator[Encoded]) -> Iterator[Encoded]:
    """Pass on vectors made elsewhere, which need no work. Reading a run at a time keeps the processor's caches warm."""
    return chain.from_iterable(in_tasks(stream, 1 / 128))


def _with_sources(manifest: Manifest, read: Sequence[Source], root: Path) -> Manifest:
    whole = {source.name for source in read if not source.is_one_picture} | manifest.sources.keys() - set(
        manifest.loose
    )
    sources = manifest.sources | {source.name: relative(source.root, root) for source in read}
    columns = manifest.columns | {source.name: source.columns for source in read}
    loose = tuple(name for name in sources if name not in whole)
    return manifest.model_copy(update={"sources": sources, "columns": columns, "loose": loose})
