"""Erase what a collection no longer uses, and make it one segment again."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from searchannot.errors import CollectionError
from searchannot.files import PathLike, waits
from searchannot.maintenance.commit import Revision, rebuilt
from searchannot.maintenance.remove import forget_removed
from searchannot.progress import Progress, silent
from searchannot.store.opening import changing, open_store
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.writer import SET_ASIDE, Writer

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CompactReport:
    """What `compact` did."""

    #: The removed and replaced pictures that were erased.
    erased: int
    images: int
    segments_before: int
    bytes_before: int
    bytes_after: int


@runtime_checkable
class _Open(Protocol):
    """A `Collection`, given in place of its folder."""

    def move_on(self) -> None: ...


def compact(collection: PathLike, *, progress: Progress = silent) -> CompactReport:
    """Write the collection anew, as one segment without the removed and replaced pictures, and fit it again.

    It needs neither the sources nor the encoder, but does need room for a second copy. If there is
    nothing to gain, it changes nothing. Raises CollectionError if the system will not delete the old files.
    A `Collection` that is given in place of the folder moves on to the new state, and so lets go of them.
    """
    with changing(Path(collection)) as writer:
        report = _compact(writer, progress)
        if isinstance(collection, _Open):
            collection.move_on()
        for _ in waits():  # `serve` sees the new state in a moment.
            if not writer.sweep():
                break
        if stuck := writer.sweep():
            raise CollectionError(
                f"The collection is compacted, but its old data is still in {stuck[0]}, which cannot be deleted while "
                "it is open. Close what has the collection open, and run `compact` again."
            )
    if (aside := Path(collection, SET_ASIDE)).exists():
        _log.warning("Nothing is erased from %s, which may hold removed pictures. That is yours to delete.", aside)
    return report


def _compact(writer: Writer, progress: Progress) -> CompactReport:
    old = open_store(writer.root)
    # An unfinished build keeps its work, but not what it has of the pictures that are going.
    SavedVectors.erase(old.root, lambda identity: old.segments.has_held(identity) or old.is_removed(identity))
    forget_removed(old)
    erased = len(old.model.rows.removed) + old.decisions.erase_history()
    if len(old.manifest.segments) > 1 or old.manifest.changes:
        writer.commit(rebuilt(writer, old, Revision(np.empty(0, int), old.model.removals), None, progress))
    new = open_store(old.root)
    return CompactReport(erased, new.images, len(old.manifest.segments), old.bytes_on_disk, new.bytes_on_disk)
