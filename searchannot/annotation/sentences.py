"""Search a collection for the pictures that a sentence describes, by the sentence's vector."""

import io
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.retrievers import Neighbours
from searchannot.annotation.search import named_clusters
from searchannot.caches import cached
from searchannot.errors import SettingsError
from searchannot.hashing import hash_of
from searchannot.indexing.arrays import Flags, Floats, Ints
from searchannot.indexing.refinement import candidates_to_refine
from searchannot.results import Neighbour, Pages, SearchResult
from searchannot.sources.fields import listed
from searchannot.store.segments import Segments
from searchannot.store.store import Store

#: The share of a sentence's true neighbours that the index is asked for, unless the caller names another.
RECALL = 0.97
LONGEST_SENTENCE = 2000
# Comparing a sentence with so many pictures costs no more than asking the index does.
_MOST_COMPARED = 20_000


def search_sentence(annotator: Annotator, vector: Floats, top: int, source: str | None, recall: float) -> SearchResult:
    """List the pictures that have the highest cosine with a sentence's unit `vector`."""
    catalogue, store, pool = annotator.catalogue, annotator.catalogue.store, candidates_to_refine(top)
    wanted, pages = ~store.segments.removed, 0
    if source is not None:
        wanted &= rows_of_source(store, source)
    if recall == 1 or np.count_nonzero(wanted) <= max(_MOST_COMPARED, pool):
        rows: Ints = np.flatnonzero(wanted)
    else:
        plan = replace(store.model.tuning.search.plan, recall=recall)
        found = store.segments.index.search(vector[None], pool, plan, ~wanted)
        rows, pages = found.rows[found.rows >= 0], int(found.pages[0])
    if source is None:
        rows = np.concatenate([rows, catalogue.confirmed.rows[catalogue.confirmed.shadowed < 0]])
    runs = np.array_split(rows, len(rows) // _MOST_COMPARED + 1)
    cosines = np.concatenate([catalogue.vectors(run) @ vector for run in runs]).astype(float)
    best = np.argsort(-cosines, kind="stable")[:pool]
    # A sentence is far from every picture, so only the lead of one picture over another is a distance to weigh by.
    distances = 2 * (cosines[best[:1]] - cosines[best]) / store.model.tuning.typical_distance
    [analysis] = annotator.analyse([Neighbours(rows[best], distances)])
    shown = {at: _listed(catalogue, int(rows[own]), float(cosines[own]), source) for at, own in enumerate(best[:top])}
    read = Pages(pages + catalogue.vector_pages(rows), analysis.pages.text)
    return SearchResult(tuple(shown.values()), named_clusters(annotator, analysis, shown), read)


def _listed(catalogue: Catalogue, row: int, cosine: float, source: str | None) -> Neighbour:
    """Return a found picture. One that several sources have goes by its id in the source that was searched."""
    neighbour, store = catalogue.neighbour(row, cosine), catalogue.store
    if source is None:
        return neighbour
    entry = next(entry for entry in store.segments.record(row).entries.values() if entry.source == source)
    return replace(neighbour, id=entry.id, location=store.locate(entry))


def rows_of_source(store: Store, name: str) -> Flags:
    """Return which rows a source has an input for. Only records say that, so the user's cache keeps the answer."""
    if name not in store.manifest.sources:
        raise SettingsError(f"The collection has no source {name!r}. It has {listed(store.manifest.sources)}.")
    flags = np.full(len(store.segments), len(store.manifest.sources) == 1)
    for part, (start, stop) in zip(store.manifest.segments, pairwise(store.segments.row_starts), strict=True):
        if not flags[start:stop].all():
            with np.load(cached(("sources", part), ".npz", partial(_by_source, store.segments, start, stop))) as rows:
                flags[start:stop][rows.get(hash_of(name), [])] = True
    return flags


def _by_source(segments: Segments, start: int, stop: int) -> bytes:
    """Return an archive of each source's rows in one segment, under the hash of its name."""
    rows = defaultdict(list)
    for row in range(start, stop):
        for name in segments.record(row).entries:
            rows[name.partition("/")[0]].append(row - start)
    arrays: dict[str, Any] = {hash_of(name): np.array(own, np.uint32) for name, own in rows.items()}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
