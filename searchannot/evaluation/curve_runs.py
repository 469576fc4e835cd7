"""Run the I/O experiment on a collection or on bare vectors, and write its files."""

import csv
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.queries import items_of
from searchannot.annotation.retrievers import CollectionRetriever
from searchannot.api import Collection
from searchannot.encoding import encode_items
from searchannot.errors import SettingsError, SourceError
from searchannot.evaluation.io_curve import Experiment, Point, curves, trace
from searchannot.evaluation.keywords import Truth, evaluate_annotations
from searchannot.evaluation.plots import plot_curve
from searchannot.files import replacing
from searchannot.indexing.arrays import Floats, Ints
from searchannot.indexing.checks import MOST_NEIGHBOURS, checked_queries
from searchannot.indexing.plan import Plan
from searchannot.indexing.standalone import Index
from searchannot.indexing.threads import one_blas_thread
from searchannot.indexing.tuning import Tuner
from searchannot.indexing.vector_files import HDF5, SUFFIXES, open_vectors
from searchannot.progress import Progress, silent
from searchannot.settings import IndexSettings
from searchannot.sources.fields import Columns

Splits = Sequence[tuple[int, int]]
_KEYWORD_QUERIES = 300
# Where the fit gives the VA+ member nothing, K+V still shows what its first few pages do.
_LEAST_SHARE = 0.03


def curve_of_vectors(
    base: Path,
    queries: Path | None,
    k: int,
    settings: IndexSettings,
    splits: Splits,
    sample: int,
    scratch: Path,
    progress: Progress = silent,
) -> list[Point]:
    """The index is built in a temporary folder under `scratch`. An HDF5 file has its own queries."""
    if queries is None and base.suffix.lower() not in HDF5:
        raise SettingsError(f"{base} holds no queries. Give a file of them with --queries.")
    vectors = open_vectors(base)
    _check_k(k, vectors.shape[0] if vectors.shape else 0)
    matrix = _read_queries(queries or base, sample, vectors.shape[-1])
    with TemporaryDirectory(prefix=".index-", dir=scratch, ignore_cleanup_errors=True) as folder:
        advance = progress("Indexing", 2 * vectors.shape[0])
        index = Index.build(
            vectors, Path(folder, "index"), coded=settings.coded, code_bytes=settings.fixed_bytes, advance=advance
        )
        return _trace_all(Experiment.prepare(index.members, matrix, k), settings, splits, progress)


def curve_of_collection(
    collection: Collection,
    queries: Path | None,
    k: int,
    splits: Splits,
    sample: int,
    *,
    keywords: bool = False,
    progress: Progress = silent,
) -> list[Point]:
    """Without `queries`, which are vectors or pictures, a sample of the collection is searched among the rest."""
    index, removed = collection.store.segments.index, collection.store.segments.removed
    _check_k(k, len(collection) - (queries is None))
    rows = np.random.default_rng(1).choice(np.flatnonzero(~removed), min(sample, len(collection)), replace=False)
    if queries is None:
        experiment = Experiment.prepare(index, index.vectors.take(rows), k, removed, rows)
    elif queries.suffix.lower() in SUFFIXES:
        experiment = Experiment.prepare(index, _read_queries(queries, sample, index.vectors.shape[1]), k, removed)
    else:
        encoded = encode_items(items_of(queries, Columns(), collection.store), collection.encoder)
        vectors = list(islice((e.vector for e in encoded if e.vector is not None), sample))
        if not vectors:
            raise SourceError(f"No picture in {queries} could be read.")
        experiment = Experiment.prepare(index, np.array(vectors, np.float32), k, removed)
    keyword_f1 = _keyword_quality(collection, rows[:_KEYWORD_QUERIES]) if keywords else None
    return _trace_all(experiment, collection.settings.index, splits, progress, keyword_f1)


def write_curve(points: Sequence[Point], k: int, folder: Path) -> None:
    """curve.json, curve.csv, curve.png and curve.pdf."""
    rows = [asdict(point) for point in points]
    with replacing(folder / "curve.json") as partial:
        partial.write_text(json.dumps(rows, indent=1))
    with replacing(folder / "curve.csv") as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Point)])
        writer.writeheader()
        writer.writerows(rows)
    plot_curve(points, k, [folder / "curve.png", folder / "curve.pdf"])


def _trace_all(
    experiment: Experiment,
    settings: IndexSettings,
    splits: Splits,
    progress: Progress,
    keyword_f1: Callable[[Plan], float] | None = None,
) -> list[Point]:
    if (share := settings.fixed_share) is None:
        progress("Fitting the split", None)
        share = max(
            Tuner(experiment.index, experiment.excluded).fit(experiment.k, settings.recall).plan.va_share, _LEAST_SHARE
        )
    points = []
    for name, va_share in curves(share, splits).items():
        advance = progress(f"Measuring {name}", None)
        for point in trace(experiment, name, va_share, keyword_f1):
            points.append(point)
            advance(1)
    return points


def _keyword_quality(collection: Collection, rows: Ints) -> Callable[[Plan], float]:
    """Annotate these rows from the other pictures, and score them against their own text."""
    catalogue = collection.catalogue
    queries, truths = catalogue.queries(rows), [Truth.of(catalogue.listing(row).texts) for row in rows.tolist()]
    # Neither the lexicon nor the vocabulary owes anything to the pages read, so P1 and P2 are what is measured.
    settings = collection.settings.changed(mining={"ranking": "concepts"})

    @one_blas_thread()
    def keyword_f1(plan: Plan) -> float:
        annotator = Annotator.of(catalogue, {"top": 5, "own_words": True}, CollectionRetriever.of(catalogue, plan))
        annotations = (outcome.annotation for outcome in replace(annotator, settings=settings).annotate(queries))
        return evaluate_annotations(zip(annotations, truths, strict=True)).scores[4].image_f1

    return keyword_f1


def _read_queries(path: Path, sample: int, dimensions: int) -> Floats:
    queries = open_vectors(path, "test")
    if len(queries.shape) != 2 or not queries.shape[0]:
        raise SettingsError(f"Expected a matrix with one query a row in {path}, got shape {queries.shape}.")
    return checked_queries(queries[:sample], dimensions)


def _check_k(k: int, available: int) -> None:
    if k > min(available, MOST_NEIGHBOURS):
        raise SettingsError(
            f"k is {k:,}, but at most {min(available, MOST_NEIGHBOURS):,} neighbours can be found. Lower -k."
        )
