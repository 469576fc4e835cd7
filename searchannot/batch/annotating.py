"""Annotate sources into a file, as `searchannot annotate -o` does."""

from collections.abc import Iterable
from typing import BinaryIO, Unpack

from searchannot.api import Collection
from searchannot.batch.encoding import in_tasks
from searchannot.batch.job import Annotate, Job
from searchannot.batch.running import JobReport, Run
from searchannot.batch.workers import Workers
from searchannot.encoding import digest_of, encode_items
from searchannot.files import PathLike, paths_in
from searchannot.hashing import hash_of
from searchannot.inputs import items_of
from searchannot.options import Options
from searchannot.outputs import destination
from searchannot.progress import Progress, silent
from searchannot.sources import estimate_items
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item


def annotate(
    sources: PathLike | Iterable[PathLike],
    collection: PathLike,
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

    `output` is a .jsonl, .csv or .parquet file, or a binary stream for JSON Lines. A file appears only once
    it is complete, and after an interruption the same call goes on from where it stopped.
    """
    opened = Collection.of(collection)
    paths = paths_in(sources)
    crew = Workers(workers, scheduler)
    portable = crew.encode_in_processes(opened.settings.encoder, own_encoder=opened.own_encoder is not None)
    target, suffix = destination(output, overwrite=overwrite)
    items, job = items_of(paths, columns, opened.store), Job.of(opened, options, _prepare, suffix, marked=False)
    total = None if progress is silent else estimate_items(paths, columns)
    tasks = ((_fingerprint(task), task) for task in in_tasks(items))
    run = Run(job=job, tasks=tasks, workers=crew, portable=portable, stage="Annotating", total=total, progress=progress)
    return run.into(target, overwrite=overwrite)


def _fingerprint(task: list[Item]) -> str:
    return hash_of([(item.key, digest_of(item), item.location, item.error, item.original_size) for item in task])


def _prepare(collection: Collection, options: Options) -> Annotate[list[Item]]:
    pipeline, encoder = collection.pipeline(options), collection.encoder
    return lambda items: pipeline.annotate_all(encode_items(items, encoder))
