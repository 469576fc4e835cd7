"""The two long jobs: `annotate`, for sources, and `mine`, for the collection's own pictures."""

from collections.abc import Iterable
from typing import BinaryIO, Unpack

import numpy as np

from searchannot.annotation.own_rows import OwnRows
from searchannot.annotation.queries import items_of
from searchannot.api import Collection
from searchannot.batch.running import Annotate, Job, JobReport, Run
from searchannot.encoding import is_portable, task_share
from searchannot.files import PathLike, paths_in
from searchannot.hashing import digest_of, hash_of
from searchannot.indexing.arrays import Ints
from searchannot.options import Options
from searchannot.outputs import destination
from searchannot.progress import Progress, silent
from searchannot.sources import estimate_items
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.sources.spread import with_contents
from searchannot.workers import Workers, in_tasks

# Rows are in page order, so those of a task share most of their neighbours' pages.
_ROWS = 256


def annotate(
    sources: PathLike | Iterable[PathLike],
    collection: PathLike | None,
    output: PathLike | BinaryIO,
    *,
    columns: Columns = Columns(),
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> JobReport:
    """Write one row for each picture of `sources`, on all cores or on the Dask cluster at `scheduler`.

    With None for the `collection`, keywords come from the built-in vocabulary alone.
    `output` is a .jsonl, .csv or .parquet file, or a binary stream for JSON Lines. A file appears only once
    it is complete, and after an interruption the same call goes on from where it stopped.
    """
    opened, paths, crew = Collection.of(collection), paths_in(sources), Workers(workers, scheduler)
    portable = is_portable(crew, opened.settings.encoder, own_encoder=opened.own_encoder is not None)
    target, suffix = destination(output, overwrite=overwrite)
    items = items_of(paths, columns, opened.store, opened.store.unfolder(crew))
    job = Job(opened, options, _prepare_annotating, suffix, marked=False)
    total = None if progress is silent else estimate_items(paths, columns)
    tasks = ((hash_of(list(map(_facts_of, task))), task) for task in in_tasks(items, task_share))
    run = Run(job=job, tasks=tasks, workers=crew, portable=portable, stage="Annotating", total=total, progress=progress)
    return run.into(target, overwrite=overwrite)


def mine(
    collection: PathLike,
    output: PathLike | BinaryIO,
    *,
    match: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> JobReport:
    """Write one row for each input that the collection holds, with keywords from all but its picture's copies.

    Each keyword says whether it is `new` to the picture, and each row lists the picture's own words that are
    `unsupported`, with the input's `key`, `url`, `text`, `duplicate_of` and `copy_group`. With `match`,
    the text tower gives each the probability that its text belongs to it. Other arguments are as for `annotate`.
    """
    opened = Collection.of(collection)
    target, suffix = destination(output, overwrite=overwrite)
    crew, prepare = Workers(workers, scheduler), _prepare_matching if match else _prepare_mining
    job = Job(opened, options, prepare, suffix, marked=True)
    is_listed = opened.catalogue.is_listed()
    runs = (start + np.flatnonzero(is_listed[start : start + _ROWS]) for start in range(0, len(is_listed), _ROWS))
    tasks = ((str(rows[0]), rows) for rows in runs if len(rows))
    portable = not (match and opened.own_encoder)  # Other processes could not have its text tower.
    total = None if progress is silent else len(opened) + int((opened.store.segments.input_counts() - 1).clip(0).sum())
    run = Run(job=job, tasks=tasks, workers=crew, portable=portable, stage="Mining", total=total, progress=progress)
    return run.into(target, overwrite=overwrite)


def _facts_of(item: Item) -> tuple[object, ...]:
    """Return all about an input that its row depends on."""
    digest = item.digest if item.vector is None else digest_of(item.vector.tobytes())
    return item.key, digest, item.location, item.error, item.original_size


def _prepare_annotating(collection: Collection, options: Options) -> Annotate[list[Item]]:
    collection.store.check_encoder(collection.encoder)  # It loads now, before several threads want it.
    annotator = collection.annotator(options)
    return lambda items: collection.annotate_items(with_contents(items), annotator)


def _prepare_mining(collection: Collection, options: Options) -> Annotate[Ints]:
    return OwnRows(collection.annotator(options))


def _prepare_matching(collection: Collection, options: Options) -> Annotate[Ints]:
    return OwnRows(collection.annotator(options), match=True)
