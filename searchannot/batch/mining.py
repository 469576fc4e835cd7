"""Annotate every picture of a collection from the others, as `searchannot mine` does."""

from collections.abc import Iterator
from typing import BinaryIO, Unpack

import numpy as np

from searchannot.annotation.own_pictures import OwnPictures
from searchannot.api import Collection
from searchannot.batch.job import Annotate, Job
from searchannot.batch.running import JobReport, Run
from searchannot.batch.workers import Workers
from searchannot.files import PathLike
from searchannot.indexing.arrays import Ints
from searchannot.options import Options
from searchannot.outputs import destination
from searchannot.progress import Progress, silent

# Rows are in page order, so those of a task share most of their neighbours' pages.
_ROWS = 256


def mine(
    collection: PathLike,
    output: PathLike | BinaryIO,
    *,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> JobReport:
    """Write one row for each of the collection's pictures, with keywords from all but itself and its copies.

    Each keyword says whether it is `new` to the picture, and each row lists the picture's own words that are
    `unsupported`. Nothing is encoded. The other arguments are those of `annotate`.
    """
    opened = Collection.of(collection)
    target, suffix = destination(output, overwrite=overwrite)
    crew, job = Workers(workers, scheduler), Job.of(opened, options, _prepare, suffix, marked=True)
    tasks = ((str(rows[0]), rows) for rows in _tasks(opened))
    run = Run(job=job, tasks=tasks, workers=crew, stage="Mining", total=len(opened), progress=progress)
    return run.into(target, overwrite=overwrite)


def _tasks(collection: Collection) -> Iterator[Ints]:
    catalogue = collection.curation.catalogue
    passed_over = np.append(collection.store.segments.removed, np.zeros(len(catalogue.tail), bool))
    passed_over[[confirmed.shadowed for confirmed in catalogue.tail if confirmed.shadowed >= 0]] = True
    for start in range(0, len(passed_over), _ROWS):
        if len(rows := start + np.flatnonzero(~passed_over[start : start + _ROWS])):
            yield rows


def _prepare(collection: Collection, options: Options) -> Annotate[Ints]:
    return OwnPictures(collection.pipeline(options)).annotate
