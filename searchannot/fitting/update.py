"""Bring a model's counts and lists up to date after a change, and leave what was fitted as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from searchannot.indexing.arrays import Flags, Ints
from searchannot.mining.vocabulary import Texts, Usage, Vocabulary
from searchannot.store.copy_finder import CopyFinder, hash_texts
from searchannot.store.manifest import Part
from searchannot.store.model import Model, Rows
from searchannot.store.segments import Segments
from searchannot.store.store import Store


def update_model(old: Store, parts: Sequence[Part], removed: Ints, vocabulary: Vocabulary) -> Model:
    """Return the model of `parts`: the old segments, or the first few and a new one. `removed` are rows of the old."""
    model, folders = old.model, [old.root / part.folder for part in parts]
    has_new = parts[-1] != old.manifest.segments[-1]
    segments = Segments(folders) if has_new else old.segments
    first, stays = segments.row_starts[-1 - has_new], ~old.segments.removed
    stays[removed] = stays[first:] = False
    hashes_of = partial(_hashes, segments, vocabulary)

    gone, wordless = np.flatnonzero(~stays[:first]), model.rows.without_text[stays[model.rows.without_text]]
    near_copies = model.near_copies.among(stays, hashes_of)
    if has_new and old.manifest.settings.mining.drop_reposts:
        live = np.append(stays[:first], np.ones(len(segments) - first, bool))
        finder = CopyFinder(segments, live, hashes_of, model.tuning.typical_distance)
        near_copies = finder.in_last_segment(near_copies, folders[:-1])
    new = np.arange(first, len(segments.index))
    rows = Rows(gone, np.concatenate([wordless, new[hashes_of(new) == 0]]))

    model = replace(model, vocabulary=vocabulary, rows=rows, near_copies=near_copies)
    usage = _usage(old, segments, model, first)
    plan = model.tuning.search.plan
    if plan.kmeans_pages >= old.segments.index.kmeans.page_count:  # It was meant to have no limit.
        plan = replace(plan, kmeans_pages=segments.index.kmeans.page_count)
    tuning = replace(model.tuning, search=replace(model.tuning.search, plan=plan))
    return replace(model, usage=usage, concepts=model.concepts.still_used(usage.frequencies), tuning=tuning)


def _hashes(segments: Segments, vocabulary: Vocabulary, rows: Ints) -> Ints:
    """Return the hashes of these rows' texts, and 0 for a row without."""
    runs = (
        hash_texts(texts.tokens, texts.starts, vocabulary.terms) * (np.diff(texts.starts) > 0)
        for texts, _ in segments.texts_in_runs(rows)
    )
    return np.concatenate([np.empty(0, np.int64), *runs])


def _usage(old: Store, segments: Segments, model: Model, first: int) -> Usage:
    """Count the texts that have come or gone. Rows from `first` on are not the rows that they were."""

    def texts(holder: Segments, wanted: Flags) -> Iterator[Texts]:
        for run in holder.texts_in_runs(np.flatnonzero(wanted)):
            yield model.boilerplate.blanked(*run, model.vocabulary)

    lost = old.model.distinct_rows(len(old.segments))
    gained = model.distinct_rows(len(segments))
    total, same = int(gained.sum()), np.flatnonzero(lost[:first] & gained[:first])
    lost[same] = gained[same] = False
    return model.usage.changed(texts(segments, gained), texts(old.segments, lost), total, model.vocabulary)
