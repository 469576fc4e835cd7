"""Erase what a collection no longer uses, and make it one segment again."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from searchannot.curation import upkeep
from searchannot.curation.forgetting import forget_removed
from searchannot.progress import Progress, silent
from searchannot.store import record_lmdb
from searchannot.store.next_state import Revision, rebuilt
from searchannot.store.store import Store
from searchannot.store.vector_log import erase_vectors
from searchannot.store.writer import changing


@dataclass(frozen=True)
class CompactReport:
    """What `compact` did."""

    #: The removed and replaced pictures that were erased.
    erased: int
    images: int
    segments_before: int
    bytes_before: int
    bytes_after: int


def compact(collection: str | os.PathLike[str], *, progress: Progress = silent) -> CompactReport:
    """Write the collection anew, as one segment without the removed and replaced pictures, and fit it again.

    It needs neither the sources nor the encoder, but does need room for a second copy. If there is
    nothing to gain, it changes nothing.
    """
    with changing(Path(collection)) as old:
        manifest, removals, before = old.manifest, old.model.removals, old.bytes_on_disk
        # An unfinished build keeps its work, but not what it has of the pictures that are going.
        erase_vectors(old.root, lambda digest: old.segments.has_held(digest) or bool(removals.with_digest(digest)))
        forget_removed(old)
        erased = len(old.model.rows.removed) + upkeep.erase_history(old.root)
        if not _is_compact(old):
            rebuilt(old.root, old, Revision(np.empty(0, int), removals), manifest.settings, None, progress).commit(old)
        new = Store.open(old.root)
    return CompactReport(erased, upkeep.count_images(new), len(manifest.segments), before, new.bytes_on_disk)


def _is_compact(store: Store) -> bool:
    first, *others = store.manifest.segments
    return not (others or store.manifest.changes or record_lmdb.FILE in first.checksums)
