"""Annotate sources into a file, as `searchannot annotate -o` does."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO, Unpack

from searchannot.api import Collection
from searchannot.batch.job import Done, Job, fingerprint
from searchannot.batch.running import JobReport, Run
from searchannot.batch.workers import Workers
from searchannot.encoding import digest_of
from searchannot.errors import SettingsError
from searchannot.inputs import items_of
from searchannot.options import Options
from searchannot.outputs import destination
from searchannot.progress import Progress, silent
from searchannot.results import Annotation
from searchannot.sources.counting import estimate_items
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item

PathLike = str | os.PathLike[str]
# A task holds this many pictures or vectors, or this many bytes.
_PICTURES, _VECTORS, _BYTES = 32, 256, 32 << 20


def annotate(
    sources: PathLike | Iterable[PathLike],
    collection: PathLike | Collection,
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
    opened = collection if isinstance(collection, Collection) else Collection(collection)
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if scheduler and opened.has_own_encoder:
        raise SettingsError("An encoder of your own cannot be sent to a cluster. Leave out the scheduler.")
    target, suffix = destination(output, overwrite=overwrite)
    job, items = Job.of(opened, options, suffix, marked=False), items_of(paths, columns, opened.store)
    job.prepared(_prepare)
    total = None if progress is silent else estimate_items(paths, columns)
    # A model's arithmetic spreads well over threads, which share one copy of it. The rest is mostly Python's.
    portable = not opened.has_own_encoder and opened.settings.encoder.model in ("external", "global64", "hsv-gabor")
    tasks = ((_fingerprint(task), task) for task in in_tasks(items))
    return Run(
        job, tasks, partial(_work, job), Workers(workers, scheduler), portable, "Annotating", total, progress
    ).into(target)


def in_tasks(items: Iterable[Item]) -> Iterator[list[Item]]:
    task: list[Item] = []
    size = 0
    for item in items:
        task.append(item)
        size += len(item.content) if isinstance(item.content, bytes) else 0
        if size >= _BYTES or len(task) >= (_PICTURES if size else _VECTORS):
            yield task
            task, size = [], 0
    if task:
        yield task


def _fingerprint(task: list[Item]) -> str:
    return fingerprint([(item.key, digest_of(item), item.location, item.error, item.original_size) for item in task])


def _prepare(collection: Collection, options: Options) -> Callable[[list[Item]], Iterator[Annotation]]:
    return partial(collection.annotate_with, collection.pipeline(options))


def _work(job: Job, task: list[Item]) -> Done:
    return job.done(job.prepared(_prepare)(task))
