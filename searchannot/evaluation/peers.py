"""Measure other indexes as ours is measured: faiss's, and any whose results are in a file.

One rule counts everyone's pages: the distinct 8 KB pages that hold the bytes which a query reads from disk.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import faiss
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from searchannot.errors import SettingsError, SourceError
from searchannot.evaluation.io_curve import Experiment, Point, sweep
from searchannot.indexing.arrays import Ints, chunks, offsets
from searchannot.indexing.pages import PAGE_BYTES

_TRAINING_VALUES = 1 << 28
# The candidates that a refining index takes for each neighbour: its `k_factor`.
_REFINE_FACTORS = (1.25, 2, 4)
_Bytes = Annotated[int, Field(ge=0, lt=1 << 60)]


def pages_holding(starts: Ints, sizes: Ints) -> int:
    """Count the distinct pages that hold any of these runs of bytes."""
    order = np.flatnonzero(sizes)[np.argsort(starts[sizes > 0])]
    first, stop = starts[order] // PAGE_BYTES, -(-(starts + sizes)[order] // PAGE_BYTES)
    covered = np.maximum.accumulate(np.concatenate([[0], stop]))
    return int((covered[1:] - np.maximum(first, covered[:-1])).sum())


class FaissIndex:
    """An inverted-file index, named as for faiss's `index_factory`. It is built in memory, with faiss's defaults.

    Its lists are counted as if on disk, without their ids, in the better of two layouts: end to end, or each starting
    on a page. The vectors that it refines with are in the order of the lists.
    """

    def __init__(self, description: str, dimensions: int) -> None:
        self.name = f"faiss {description}"
        with self._explained():
            self._index = faiss.index_factory(dimensions, description)
        lists = faiss.try_extract_index_ivf(self._index)
        if lists is None or isinstance(faiss.downcast_index(lists), faiss.IndexIVFPQR):
            raise SettingsError(
                f"The pages that {self.name} would read are unknown, since its codes are not all in inverted lists. "
                "Name one such as IVF256,PQ16 or IVF256,PQ16,RFlat, or give this one's results with --results."
            )
        self._lists: Any = lists
        # The stages from the outermost to the lists. Any may turn the vectors, and one may refine.
        self._stages: list[Any] = [self._index]
        while inner := getattr(self._stages[-1], "base_index", None) or getattr(self._stages[-1], "index", None):
            self._stages.append(faiss.downcast_index(inner))
        self._refining: Any = next((stage for stage in self._stages if isinstance(stage, faiss.IndexRefine)), None)

    def trace(self, experiment: Experiment) -> Iterator[Point]:
        """Build the index, and yield a point for each nprobe. With refinement, those that no other setting beats."""
        self._build(experiment)
        points: list[Point] = []
        for factor in _REFINE_FACTORS if self._refining else (1,):
            measure = partial(self._measure, experiment, factor)
            points += sweep(measure, lambda nprobe: nprobe >= self._lists.nlist, experiment.truth.size)
        self._index.reset()
        best = -1.0
        for point in sorted(points, key=lambda point: point.pages):
            if not self._refining or point.recall > best:
                best = point.recall
                yield point

    def _build(self, experiment: Experiment) -> None:
        vectors = experiment.index.vectors
        live = np.ones(vectors.shape[0], bool) if experiment.excluded is None else ~experiment.excluded
        self._rows = np.flatnonzero(live)
        sample = np.random.default_rng(0).permutation(self._rows)[: _TRAINING_VALUES // vectors.shape[1]]
        with self._explained():
            self._index.train(vectors.take(sample))
            for start, chunk in chunks(vectors):
                self._index.add(chunk[live[start : start + len(chunk)]].astype(np.float32))
        stored = self._lists.invlists
        sizes = np.array([stored.list_size(number) for number in range(self._lists.nlist)])
        self._list_bytes = sizes * self._lists.code_size
        ids = (faiss.rev_swig_ptr(stored.get_ids(number), int(size)) for number, size in enumerate(sizes) if size)
        self._positions = np.argsort(np.concatenate(list(ids)))

    def _measure(self, experiment: Experiment, factor: float, nprobe: int) -> Point:
        self._lists.nprobe = nprobe = min(nprobe, self._lists.nlist)
        if self._refining:
            self._refining.k_factor = factor
        with self._explained():
            (_, ids), latency = experiment.timed(lambda: self._index.search(experiment.queries, experiment.wanted))

        queries, refined, sizes = experiment.queries, 0.0, self._list_bytes
        for stage in self._stages:
            if stage is self._refining:
                size = stage.refine_index.sa_code_size()
                _, candidates = stage.base_index.search(queries, int(factor * experiment.wanted))
                runs = (self._positions[own[own >= 0]] * size for own in candidates)
                refined = float(np.mean([pages_holding(starts, np.full(len(starts), size)) for starts in runs]))
            for step in range(stage.chain.size() if isinstance(stage, faiss.IndexPreTransform) else 0):
                queries = stage.chain.at(step).apply(queries)
        probed = [own[own >= 0] for own in self._lists.quantizer.search(queries, nprobe)[1]]
        layouts = offsets(sizes), offsets(-(-sizes // PAGE_BYTES) * PAGE_BYTES)
        scanned = min(float(np.mean([pages_holding(starts[own], sizes[own]) for own in probed])) for starts in layouts)
        return experiment.score(
            np.where(ids < 0, -1, self._rows[ids]),
            index=self.name,
            pages=scanned + refined,
            refine_pages=refined,
            latency_ms=latency,
            least_pages=-(-experiment.k * self._lists.code_size // PAGE_BYTES),
            code_bytes=self._lists.code_size,
            setting=f"nprobe={nprobe}" + (f",k_factor={factor}" if self._refining else ""),
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            reason = re.sub(r"^Error in .*? at \S+:\d+: (Error: )?", "", str(error).strip(), flags=re.DOTALL)
            raise SettingsError(f"Cannot make {self.name} for these vectors: {reason}") from error


class _Answer(BaseModel):
    """One line of a file of results."""

    index: Annotated[str, Field(min_length=1, max_length=80)]
    setting: str | int | float = ""
    query: Annotated[int, Field(ge=0)]
    ids: list[int]
    #: The offset and the size of each read.
    reads: list[tuple[_Bytes, _Bytes]]


@dataclass(frozen=True)
class Answers:
    """What another index found at one setting, for each query. -1 pages marks a query that has no answer yet."""

    index: str
    setting: str
    #: Shape (queries, k): rows of the file of vectors, or -1.
    ids: Ints
    pages: Ints

    def score(self, experiment: Experiment, rows_by_id: Ints) -> Point:
        rows = np.where(self.ids < 0, -1, rows_by_id[self.ids])
        return experiment.score(rows, index=self.index, setting=self.setting, pages=float(self.pages.mean()))


def read_answers(path: Path, vectors: int, queries: int, k: int) -> list[Answers]:
    """Read JSON Lines of results. Each setting must answer all of the first `queries`, and the rest are passed over."""
    found: dict[tuple[str, str], Answers] = {}
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip() and (answer := _Answer.model_validate_json(line)).query < queries:
                    if (key := (answer.index, str(answer.setting))) not in found:
                        found[key] = Answers(*key, np.full((queries, k), -1), np.full(queries, -1))
                    _take(answer, found[key], vectors)
            except ValueError as error:
                raise SourceError(f"Line {number:,} of {path}: {_reason(error)}.") from error
    if not found:
        raise SourceError(f"{path} has no result for any of the first {queries:,} queries.")
    for answers in found.values():
        if len(missing := np.flatnonzero(answers.pages < 0)):
            raise SourceError(
                f"{path} has no result of {answers.index} {answers.setting}".rstrip()
                + f" for query {missing[0]}. Give one for each of the first {queries:,}, or lower --sample."
            )
    return list(found.values())


def _take(answer: _Answer, answers: Answers, vectors: int) -> None:
    ids = [number for number in answer.ids[: answers.ids.shape[1]] if number != -1]
    if answers.pages[answer.query] >= 0:
        raise ValueError(f"query {answer.query} has a result at this setting already")
    if outside := [number for number in ids if not 0 <= number < vectors]:
        raise ValueError(f"ids are rows from 0 to {vectors - 1:,}, not {outside[0]}")
    if len(set(ids)) < len(ids):
        raise ValueError("an id occurs twice")
    answers.ids[answer.query, : len(ids)] = ids
    answers.pages[answer.query] = pages_holding(*np.array(answer.reads, np.int64).reshape(-1, 2).T)


def _reason(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first: Any = error.errors()[0]
    return f"{first['loc'][0]}: {first['msg']}" if first["loc"] else str(first["msg"])
