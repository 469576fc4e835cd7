"""Write the parts of a collection's next state: by a small change if that will do, or else all anew."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from searchannot.encoders import Encoder
from searchannot.indexing.arrays import Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.vocabulary import Tokeniser
from searchannot.progress import Progress
from searchannot.settings import Settings
from searchannot.store.draft import write_segment
from searchannot.store.fitting import TextTower, fit_model
from searchannot.store.manifest import FORMAT, Manifest, Part, Size
from searchannot.store.model import Model
from searchannot.store.removals import Removals
from searchannot.store.segments import Packed, Segments
from searchannot.store.store import Store
from searchannot.store.updating import update_model
from searchannot.store.writer import MODELS, SEGMENTS

# A refit rewrites everything, so it waits until that costs only a few times what the changes did.
_OUTGROWN = 1 / 3
# A segment of fewer rows is quicker to write again than to search apart.
_SMALL_SEGMENT = 2048


@dataclass(frozen=True)
class Revision:
    #: The rows that go, and all that the collection is to remember as removed afterwards.
    removed: Ints
    removals: Removals
    #: The pictures that come, which can be read once, their number, and how many of their inputs have text.
    pictures: Iterable[Packed] = ()
    count: int = 0
    described: int = 0


class State(NamedTuple):
    """The manifest's fields of the same names."""

    segments: tuple[Part, ...]
    model: Part
    changes: int
    fitted_to: Size | None

    @classmethod
    def of(cls, manifest: Manifest) -> "State":
        return cls(manifest.segments, manifest.model, manifest.changes, manifest.fitted_to)

    def commit(self, old: Store) -> None:
        old.manifest.model_copy(update=self._asdict() | {"format": FORMAT}).write(old.root)


def after_build(
    root: Path, old: Store | None, change: Revision, settings: Settings, encoder: Encoder, progress: Progress
) -> State:
    if old and settings == old.manifest.settings:
        if not change.count:
            return State.of(old.manifest)
        if not _outgrows(old, change):
            return amended(old, change, progress)
    tower = getattr(encoder, "text_tower", None) if settings.mining.text_tower else None
    return rebuilt(root, old, change, settings, tower, progress)


@one_blas_thread()  # Sums round by how they are shared out, and a collection must not depend on the cores.
def amended(old: Store, change: Revision, progress: Progress) -> State:
    """The new pictures go into one segment with those of the last few small ones. Nothing is fitted."""
    settings, segments, vocabulary = old.manifest.settings, old.manifest.segments, old.model.vocabulary
    if change.count:
        kept, tokeniser = _segments_kept(old, change), Tokeniser(settings.mining.language, vocabulary)
        pictures = chain(_survivors(old, change, kept), change.pictures)
        segments = *segments[:kept], _segment(old.root, pictures, settings, tokeniser, progress)
        vocabulary = tokeniser.vocabulary()
    progress("Counting words", None)
    model = _saved(old.root, update_model(old, segments, change.removed, vocabulary), change)
    return State(segments, model, old.manifest.changes + (change.count or len(change.removed)), _fitted_to(old))


@one_blas_thread()
def rebuilt(
    root: Path, old: Store | None, change: Revision, settings: Settings, tower: TextTower | None, progress: Progress
) -> State:
    """One segment, with no trace of what was removed or replaced, and a model that is fitted to it."""
    tokeniser = Tokeniser(settings.mining.language, old.model.vocabulary if old else None)
    pictures = chain(_survivors(old, change, 0) if old else (), change.pictures)
    part, vocabulary = _segment(root, pictures, settings, tokeniser, progress), tokeniser.vocabulary()
    del tokeniser
    segments = Segments([root / part.folder], np.empty(0, int))
    used = np.zeros(len(vocabulary.terms), bool)
    for _, texts, _ in segments.scan_texts(~segments.removed):
        used[texts.tokens] = True
    model = fit_model(segments, vocabulary.keeping(used), settings, tower, old.model if old else None, progress)
    return State((part,), _saved(root, model, change), 0, model.rows.size(len(segments.index)))


def _outgrows(old: Store, change: Revision) -> bool:
    images, with_text = _fitted_to(old)
    # Where most pictures lack text, a few that have it can be most of what there is to fit.
    more_text = old.size.with_text + change.described - with_text
    return old.manifest.changes + change.count > _OUTGROWN * images or more_text > _OUTGROWN * with_text


def _fitted_to(store: Store) -> Size:
    return store.manifest.fitted_to or store.size  # Format 1 fitted after every change.


def _segments_kept(old: Store, change: Revision) -> int:
    """Each one that stays is at least twice all that follows it, so there are few, and few rewrites of each row."""
    sizes, following = np.diff(old.segments.row_starts).tolist(), change.count
    while sizes and sizes[-1] < max(2 * following, _SMALL_SEGMENT):
        following += sizes.pop()
    return len(sizes)


def _survivors(old: Store, change: Revision, first_segment: int) -> Iterator[Packed]:
    live = ~old.segments.removed
    live[change.removed] = live[: old.segments.row_starts[first_segment]] = False
    return old.segments.pictures(np.flatnonzero(live))


def _segment(root: Path, pictures: Iterable[Packed], settings: Settings, words: Tokeniser, progress: Progress) -> Part:
    write_segment(pictures, folder := Part.new_folder(root, SEGMENTS), settings.index, words, progress)
    return Part.seal(root, folder)


def _saved(root: Path, model: Model, change: Revision) -> Part:
    replace(model, removals=change.removals).save(folder := Part.new_folder(root, MODELS))
    return Part.seal(root, folder)
