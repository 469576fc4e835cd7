"""The two long jobs: `annotate`, for sources, and `mine`, for the collection's own pictures."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import BinaryIO, Unpack

import numpy as np

from searchannot.annotation.annotator import Annotator, Outcome
from searchannot.annotation.queries import items_of
from searchannot.api import Collection
from searchannot.batch.running import Annotate, Job, JobReport, Run
from searchannot.encoding import is_portable, task_share
from searchannot.files import PathLike, paths_in
from searchannot.hashing import digest_of, hash_of
from searchannot.indexing.arrays import Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.keywords import stems_in, stems_of
from searchannot.mining.support import unsupported_tokens
from searchannot.options import Options
from searchannot.outputs import destination
from searchannot.progress import Progress, silent
from searchannot.results import Annotation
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
    crew, job = Workers(workers, scheduler), Job(opened, options, _prepare_mining, suffix, marked=True)
    passed_over = np.append(opened.store.segments.removed, opened.catalogue.confirmed.shadowed >= 0)
    runs = (start + np.flatnonzero(~passed_over[start : start + _ROWS]) for start in range(0, len(passed_over), _ROWS))
    tasks = ((str(rows[0]), rows) for rows in runs if len(rows))
    run = Run(job=job, tasks=tasks, workers=crew, stage="Mining", total=len(opened), progress=progress)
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
    return partial(_mine_rows, collection.annotator(options))


def _mine_rows(annotator: Annotator, rows: Ints) -> Iterator[Annotation]:
    own, _ = annotator.retriever.texts(rows)
    with one_blas_thread():
        outcomes = annotator.annotate(annotator.catalogue.queries(rows))
        for row, outcome, (start, stop) in zip(rows.tolist(), outcomes, pairwise(own.starts), strict=True):
            yield _marked(annotator, outcome, row, own.tokens[start:stop])


def _marked(annotator: Annotator, outcome: Outcome, row: int, tokens: Ints) -> Annotation:
    """Return an annotation with the marks that compare it with the text that its picture came with."""
    catalogue, miner, appraisal = annotator.catalogue, annotator.miner, outcome.appraisal
    language = catalogue.store.language
    known = {stem for text in catalogue.listing(row).texts for stem in stems_in(text.content, language)}
    keywords = (replace(k, new=not known.issuperset(stems_of(k.text, language))) for k in outcome.keywords)
    doubted = map(
        miner.spelling, unsupported_tokens(tokens, appraisal.analysis.mined, appraisal.scores, miner.vocabulary)
    )
    decision = catalogue.decision_on(outcome.query.identity)
    unsupported = (word for word in doubted if not (decision and decision.accepts(word, language)))
    return replace(outcome.annotation, keywords=tuple(keywords), unsupported=tuple(unsupported))
