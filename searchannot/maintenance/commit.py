"""Write the parts of a collection's next state: by a small change if that will do, or else all anew."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from searchannot.encoders import Encoder
from searchannot.fitting.fit import TextTower, fit_model
from searchannot.fitting.update import update_model
from searchannot.indexing.arrays import Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.maintenance.new_segment import write_segment
from searchannot.maintenance.new_sketches import add_sketches
from searchannot.mining.vocabulary import Tokeniser
from searchannot.progress import Progress
from searchannot.store.decision_log import DecisionLog
from searchannot.store.manifest import Manifest, Part
from searchannot.store.model import Model
from searchannot.store.removals import Removals
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.segments import Packed, Segments
from searchannot.store.store import Store
from searchannot.store.writer import MODELS, SEGMENTS, Writer

# A refit rewrites everything, so it waits until that costs only a few times what the changes did.
_OUTGROWN = 1 / 3
# A segment of fewer rows is quicker to write again than to search apart.
_SMALL_SEGMENT = 2048


@dataclass(frozen=True)
class Revision:
    """A change to a collection's pictures."""

    #: The rows that go, and all that the collection is to remember as removed afterwards.
    removed: Ints
    removals: Removals
    #: The pictures that come, which can be read once, their number, and how many of their inputs have text.
    pictures: Iterable[Packed] = ()
    count: int = 0
    described: int = 0
    #: What has the sketches of those that were encoded.
    saved: SavedVectors | None = None


def after_build(writer: Writer, old: Store, change: Revision, encoder: Encoder, progress: Progress) -> Manifest:
    """Return the manifest to commit. `old` has the settings that the build asks for, and the writer those before."""
    revision = {"revision": old.settings.encoder.revision}  # It only says where the same weights are to be had.
    if writer.manifest and writer.manifest.settings.changed(encoder=revision) == old.settings:
        if not change.count:
            return old.manifest
        if not _outgrows(old, change):
            return amended(writer, old, change, progress)
    tower = getattr(encoder, "text_tower", None) if old.settings.mining.text_tower else None
    return rebuilt(writer, old, change, tower, progress)


@one_blas_thread()  # Sums round by how they are shared out, and a collection must not depend on the cores.
def amended(writer: Writer, old: Store, change: Revision, progress: Progress) -> Manifest:
    """Put the new pictures into one segment with those of the last few small ones, and fit nothing."""
    segments, vocabulary = old.manifest.segments, old.model.vocabulary
    if change.count:
        staying, tokeniser = _staying_segments(old, change), Tokeniser(old.settings.mining.language, vocabulary)
        segments = *segments[:staying], _segment(writer, old, change, staying, tokeniser, progress)
        vocabulary = tokeniser.vocabulary()
    progress("Counting words", None)
    model = _saved(writer, update_model(old, segments, change.removed, vocabulary), change)
    changes = old.manifest.changes + (change.count or len(change.removed))
    return old.manifest.model_copy(update={"segments": segments, "model": model, "changes": changes})


@one_blas_thread()
def rebuilt(writer: Writer, old: Store, change: Revision, tower: TextTower | None, progress: Progress) -> Manifest:
    """Write one segment, with no trace of what was removed or replaced, and a model that is fitted to it."""
    tokeniser = Tokeniser(old.settings.mining.language, old.model.vocabulary)
    part, vocabulary = _segment(writer, old, change, 0, tokeniser, progress), tokeniser.vocabulary()
    del tokeniser
    segments, used = Segments([old.root / part.folder]), np.zeros(len(vocabulary.terms), bool)
    for _, texts, _ in segments.scan_texts(~segments.removed):
        used[texts.tokens] = True
    manifest = old.manifest.model_copy(update={"segments": (part,), "changes": 0})
    unfitted = Store(
        old.root, manifest, Model.blank(old.settings, vocabulary.keeping(used)), segments, DecisionLog(old.root)
    )
    model = fit_model(unfitted, tower, old.model, progress)
    return manifest.model_copy(
        update={"model": _saved(writer, model, change), "fitted_to": model.rows.size(len(segments))}
    )


def _outgrows(old: Store, change: Revision) -> bool:
    images, with_text = old.manifest.fitted_to or old.size
    # Where most pictures lack text, a few that have it can be most of what there is to fit.
    more_text = old.size.with_text + change.described - with_text
    return old.manifest.changes + change.count > _OUTGROWN * images or more_text > _OUTGROWN * with_text


def _staying_segments(old: Store, change: Revision) -> int:
    """Return how many stay. Each is at least twice all that follows it, so there are few, and few rewrites of a row."""
    sizes, following = np.diff(old.segments.row_starts).tolist(), change.count
    while sizes and sizes[-1] < max(2 * following, _SMALL_SEGMENT):
        following += sizes.pop()
    return len(sizes)


def _segment(
    writer: Writer, old: Store, change: Revision, first: int, tokeniser: Tokeniser, progress: Progress
) -> Part:
    """Write a segment of the new pictures, and of those that survive in the old segments from the `first` on."""
    live = ~old.segments.removed
    live[change.removed] = live[: old.segments.row_starts[first]] = False
    pictures = chain(old.segments.pictures(np.flatnonzero(live)), change.pictures)
    write_segment(pictures, folder := writer.new_folder(SEGMENTS), old.settings.index, tokeniser, progress)
    add_sketches(folder, old.segments, change.saved)
    return writer.seal(folder)


def _saved(writer: Writer, model: Model, change: Revision) -> Part:
    replace(model, removals=change.removals).save(folder := writer.new_folder(MODELS))
    return writer.seal(folder)
