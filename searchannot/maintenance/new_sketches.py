"""Give a new segment's rows their sketches: those that a build has just made, or else those of the old segments."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from searchannot.indexing.arrays import Bytes
from searchannot.store.saved_vectors import SavedVectors
from searchannot.store.segments import Segments
from searchannot.store.sketches import write_sketches

_ROWS_AT_ONCE = 4096


def add_sketches(folder: Path, old: Segments, saved: SavedVectors | None) -> None:
    if old.sketches or saved:
        write_sketches(_gathered(Segments([folder]), old, saved), folder)


def _gathered(new: Segments, old: Segments, saved: SavedVectors | None) -> Iterator[Bytes]:
    for start in range(0, len(new), _ROWS_AT_ONCE):
        identities = list(map(new.identity_of, range(start, min(start + _ROWS_AT_ONCE, len(new)))))
        sketches = old.sketches.take(np.array(list(map(old.last_row_of, identities)))).astype(np.uint8)
        for position, made in enumerate(map(saved.sketch, identities) if saved else ()):
            if made:
                sketches[position] = np.frombuffer(made, np.uint8)
        yield sketches
