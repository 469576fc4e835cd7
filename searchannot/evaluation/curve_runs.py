"""Run the I/O experiment on a collection or on bare vectors, and write its files."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.queries import items_of
from searchannot.annotation.retrievers import CollectionRetriever
from searchannot.api import Collection
from searchannot.encoding import encode_items
from searchannot.errors import SettingsError, SourceError
from searchannot.evaluation.io_curve import Experiment, Point, curves, trace, with_note_on_va
from searchannot.evaluation.keywords import Truth, evaluate_annotations
from searchannot.evaluation.peers import FaissIndex, read_answers
from searchannot.evaluation.plots import plot_curve
from searchannot.files import printable, replacing, scratch_folder
from searchannot.indexing.arrays import Floats, Ints
from searchannot.indexing.checks import MOST_NEIGHBOURS, checked_queries
from searchannot.indexing.plan import Plan
from searchannot.indexing.segment import LABELS
from searchannot.indexing.standalone import Index
from searchannot.indexing.threads import one_blas_thread
from searchannot.indexing.tuning import Tuner
from searchannot.indexing.vector_files import HDF5, is_vector_file, open_vectors
from searchannot.progress import Progress, silent
from searchannot.settings import IndexSettings
from searchannot.sources.fields import Columns

_KEYWORD_QUERIES = 300
# Where the fit gives the VA+ member nothing, K+V still shows what its first few pages do.
_LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Request:
    """What to measure, whichever the vectors are."""

    k: int
    #: The most queries to use.
    sample: int
    #: K's and V's shares in each further curve.
    splits: Sequence[tuple[int, int]] = ()
    refine: bool = False
    #: Descriptions for faiss's `index_factory`.
    faiss: Sequence[str] = ()


@dataclass(frozen=True)
class Curves:
    points: list[Point]
    #: What was measured. Each row of the files repeats it, so that rows of several runs can be pooled.
    about: dict[str, Any]


def curve_of_vectors(
    base: Path,
    queries: Path | None,
    request: Request,
    settings: IndexSettings,
    results: Sequence[Path],
    scratch: Path,
    progress: Progress = silent,
) -> Curves:
    """Trace the curves for a file of vectors.

    The index is built in a temporary folder under `scratch`. An HDF5 file has its own queries.
    """
    vectors, k = open_vectors(base), request.k
    if queries is None and base.suffix.lower() not in HDF5:
        raise SettingsError(f"Give a file of queries for {base}, with --queries.")
    count, dimensions = vectors.shape
    _check_k(k, count)
    matrix = _read_queries(queries or base, request.sample, dimensions)
    peers = [FaissIndex(description, dimensions) for description in dict.fromkeys(request.faiss)]
    answers = [each for path in results for each in read_answers(path, count, len(matrix), k)]
    names = {*curves(0, request.splits, refine=request.refine), *(peer.name for peer in peers)}
    if taken := names & {each.index for each in answers}:
        raise SettingsError(f"{min(taken)} is the name of another curve. Give your results' index a different one.")

    def measure(built: Path) -> Curves:
        advance = progress("Indexing", 2 * count)
        index = Index.build(vectors, built, coded=settings.coded, code_bytes=settings.fixed_bytes, advance=advance)
        experiment, rows_by_id = Experiment.prepare(index.members, matrix, k), np.argsort(np.load(built / LABELS))
        given = [each.score(experiment, rows_by_id) for each in answers]
        points = _trace_all(experiment, request, settings, peers, progress)
        points += sorted(given, key=lambda point: (point.index, point.pages))
        return Curves(points, _about(experiment, base, queries))

    with scratch_folder(".index-", scratch) as folder:
        return measure(folder / "index")


def curve_of_collection(
    collection: Collection,
    queries: Path | None,
    request: Request,
    *,
    keywords: bool = False,
    progress: Progress = silent,
) -> Curves:
    """Trace the curves for a collection's index.

    Without `queries`, which are vectors or pictures, a sample of the collection is searched among the rest.
    """
    index, removed = collection.store.segments.index, collection.store.segments.removed
    k, sample = request.k, request.sample
    _check_k(k, len(collection) - (queries is None))
    peers = [FaissIndex(description, index.vectors.shape[1]) for description in dict.fromkeys(request.faiss)]
    rows = np.random.default_rng(1).choice(np.flatnonzero(~removed), min(sample, len(collection)), replace=False)
    if queries is None:
        experiment = Experiment.prepare(index, index.vectors.take(rows), k, removed, rows)
    elif is_vector_file(queries):
        experiment = Experiment.prepare(index, _read_queries(queries, sample, index.vectors.shape[1]), k, removed)
    else:
        encoded = encode_items(items_of(queries, Columns(), collection.store), collection.encoder)
        vectors = list(islice((e.vector for e in encoded if e.vector is not None), sample))
        if not vectors:
            raise SourceError(f"No picture in {queries} could be read.")
        experiment = Experiment.prepare(index, np.array(vectors, np.float32), k, removed)
    keyword_f1 = _keyword_quality(collection, rows[:_KEYWORD_QUERIES]) if keywords else None
    points = _trace_all(experiment, request, collection.settings.index, peers, progress, keyword_f1)
    return Curves(points, _about(experiment, collection.store.root, queries))


def write_curve(measured: Curves, folder: Path) -> None:
    """Write curve.json, curve.csv, curve.png and curve.pdf."""
    rows = [asdict(point) | measured.about for point in measured.points]
    with replacing(folder / "curve.json") as partial:
        partial.write_text(json.dumps(rows, indent=1), "utf-8")
    with replacing(folder / "curve.csv") as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    plot_curve(measured.points, measured.about["k"], [folder / "curve.png", folder / "curve.pdf"])


def _about(experiment: Experiment, data: Path, queries: Path | None) -> dict[str, Any]:
    """Describe an experiment. Files are given by name alone, since their folders should not be published."""
    count, dimensions = experiment.index.vectors.shape
    return {
        "k": experiment.k,
        "data": printable(data.absolute().name),
        "vectors": count - (0 if experiment.excluded is None else int(experiment.excluded.sum())),
        "dimensions": dimensions,
        "query_data": printable((queries or data).absolute().name),
        "queries": len(experiment.queries),
        "version": version("searchannot"),
        "faiss_version": faiss.__version__,
    }


def _trace_all(
    experiment: Experiment,
    request: Request,
    settings: IndexSettings,
    peers: Sequence[FaissIndex],
    progress: Progress,
    keyword_f1: Callable[[Plan], float] | None = None,
) -> list[Point]:
    def followed(name: str, curve: Iterator[Point]) -> list[Point]:
        advance, points = progress(f"Measuring {name}", None), []
        for point in curve:
            points.append(point)
            advance(1)
        return with_note_on_va(points) if name.startswith("K+V") else points

    # These go first, since one may turn out not to suit the vectors.
    theirs = [point for peer in peers for point in followed(peer.name, peer.trace(experiment))]
    if (share := settings.fixed_share) is None:
        progress("Fitting the split", None)
        fitted = Tuner(experiment.index, experiment.excluded).fit(experiment.k, settings.recall)
        share = max(fitted.plan.va_share, _LEAST_SHARE)
    shares = curves(share, request.splits, refine=request.refine)
    ours = [point for name in shares for point in followed(name, trace(experiment, name, shares[name], keyword_f1))]
    return ours + theirs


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
    if queries.shape[1] != dimensions:
        raise SettingsError(
            f"The queries in {path} have {queries.shape[1]:,} dimensions, and the vectors {dimensions:,}."
        )
    return checked_queries(queries[:sample], dimensions)


def _check_k(k: int, available: int) -> None:
    if k > min(available, MOST_NEIGHBOURS):
        raise SettingsError(
            f"k is {k:,}, but at most {min(available, MOST_NEIGHBOURS):,} neighbours can be found. Lower -k."
        )
