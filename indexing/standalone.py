"""The Multi-Index by itself, on any vectors."""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Floats, Ints, Vectors
from .checks import MOST_NEIGHBOURS, check_scale, checked_count, checked_path, checked_queries
from .errors import IndexingError
from .exact import exact_search
from .multi_index import Found, MultiIndex
from .segment import LABELS
from .tuning import Fitted, Tuner, unfitted
from .vector_files import open_vectors

_log = logging.getLogger(__name__)
_VALUES_AT_ONCE = 1 << 23
# With more numbers than this, a fit takes long enough that a program should say so unasked.
_VALUES_FITTED_QUIETLY = 1 << 22


@dataclass(frozen=True)
class Matches:
    """Arrays of shape (queries, k), nearest first. Where fewer were found, they end in -1 and inf."""

    #: Rows of the vectors that the index was built from.
    ids: Ints
    #: Squared Euclidean distances, estimated from codes unless the search was exact.
    distances: Floats
    #: Shape (queries,): the 8 KB pages that each query needed. A batch reads a shared page once.
    pages: Ints


class Index:
    """Nearest neighbours by Euclidean distance, from a folder on disk. Threads may share one."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.members = MultiIndex([checked_path(folder)])
        self._ids = np.load(Path(folder, LABELS), mmap_mode="r")
        self._plan_folder, self._tuner = Path(folder, "plans").resolve(), Tuner(self.members)
        self._fitting, self._plans = threading.Lock(), dict[Path, Fitted]()

    @classmethod
    def build(
        cls,
        vectors: Vectors | NDArray[Any] | str | os.PathLike[str],
        folder: str | os.PathLike[str],
        *,
        coded: bool = True,
        code_bytes: int | None = None,
        advance: Callable[[int], None] = lambda rows: None,
    ) -> Self:
        """Index a matrix, or a file of vectors, in a new or empty folder, which appears only when whole.

        Without `coded`, the k-means member's pages hold whole vectors. `code_bytes` is otherwise fitted.
        """
        from .build import build_segment  # It brings in faiss, which a search does not need.

        folder = checked_path(folder).resolve()
        code_bytes = checked_count("code_bytes", code_bytes) if code_bytes else None
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise IndexingError(f"{folder} is not empty. Build the index in a new folder.")
        if isinstance(vectors, str | os.PathLike):
            vectors = open_vectors(Path(vectors))
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            (partial := Path(scratch, "index")).mkdir()
            matrix = vectors if hasattr(vectors, "shape") else np.asarray(vectors)
            check_scale(matrix)
            build_segment(matrix, partial, coded=coded, code_bytes=code_bytes, advance=advance)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        return cls(folder)

    def __len__(self) -> int:
        return len(self.members)

    def search(self, queries: ArrayLike, k: int, *, recall: float = 0.9, pages: int | None = None) -> Matches:
        """Return the approximate k nearest, reading enough to reach `recall`, or else at most `pages` a query.

        A budget in `pages` needs no preparation. A recall needs a plan: see `fit`.
        """
        matrix, k, recall = self._checked(queries), checked_count("k", k, MOST_NEIGHBOURS), _checked_recall(recall)
        if pages is not None:
            plan = unfitted(self.members, k, checked_count("pages", pages))
        elif recall < 1:
            plan = replace(self.fit(k, recall).plan, recall=recall)
        else:
            return self.search_exact(matrix, k)
        # While it is searched, each query holds arrays as long as these.
        held = k + min(plan.refine_pages, self.members.vectors.page_count) + matrix.shape[1]
        held += min(plan.kmeans_pages, self.members.kmeans.page_count)
        step = max(1, _VALUES_AT_ONCE // (held + len(self.members.kmeans.directory.region_centres)))
        batches = np.split(matrix, range(step, len(matrix), step))
        parts = [vars(self.matches(self.members.search(batch, k, plan))).values() for batch in batches]
        return Matches(*map(np.concatenate, zip(*parts, strict=True)))

    def fit(self, k: int, recall: float) -> Fitted:
        """Return the plan for this k and recall. It is fitted once, and saved in the folder if that can be written."""
        k, recall = checked_count("k", k, MOST_NEIGHBOURS), _checked_recall(recall)
        path = self._plan_folder / f"k{k}-recall{recall}.json"
        if path not in self._plans:
            with self._fitting:
                self._plans[path] = self._plans.get(path) or _saved_plan(path) or self._fit_and_save(k, recall, path)
        return self._plans[path]

    def _fit_and_save(self, k: int, recall: float, path: Path) -> Fitted:
        level = logging.WARNING if np.prod(self.members.vectors.shape) > _VALUES_FITTED_QUIETLY else logging.INFO
        _log.log(level, "Fitting a plan for k = %d at recall %g, to save in %s.", k, recall, path.parent)
        fitted = self._tuner.fit(k, recall)
        _log.log(level, "The plan reads %.1f pages a query, for recall %.3f.", fitted.mean_pages, fitted.recall)
        try:
            path.parent.mkdir(exist_ok=True)
            path.write_text(fitted.to_json(), "utf-8")
        except OSError as error:
            _log.warning("Cannot save %s (%s), so the next process will fit it again.", path, error.strerror)
        return fitted

    def search_exact(self, queries: ArrayLike, k: int) -> Matches:
        """Return the true k nearest, by the VA+-file's bounds and refinement."""
        return self.matches(exact_search(self.members, self._checked(queries), checked_count("k", k, MOST_NEIGHBOURS)))

    def _checked(self, queries: ArrayLike) -> Floats:
        return checked_queries(np.asarray(queries), self.members.vectors.shape[1])

    def matches(self, found: Found) -> Matches:
        """Return what was found in a search of `members`, with the caller's ids in place of the index's rows."""
        ids = np.asarray(self._ids).take(found.rows).astype(np.int64)
        ids[found.rows < 0] = -1
        return Matches(ids, found.distances, found.pages)


def _checked_recall(recall: float) -> float:
    if not 0 < recall <= 1:
        raise IndexingError(f"Expected 0 < recall <= 1, got {recall}.")
    return float(recall)


def _saved_plan(path: Path) -> Fitted | None:
    """Return the plan in a file, unless that is missing, half written or damaged."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        return Fitted.from_json(path.read_text("utf-8"))
    return None
