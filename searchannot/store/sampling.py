"""Draw the sample of bounded size that a model is fitted on."""

import numpy as np

from searchannot.indexing.arrays import Flags, Ints
from searchannot.store.segments import Segments

# The bounds: in pictures, in numbers for their vectors, and in tokens for their texts.
_PICTURES, _VALUES, _TOKENS = 100_000, 1 << 25, 2_000_000
_MEASURED = 256


def draw_sample(segments: Segments, distinct: Flags) -> Ints:
    """Rows in random order, the same every time."""
    size = min(int(distinct.sum()), _PICTURES, _VALUES // segments.index.vectors.shape[1])
    rows = np.random.default_rng(0).choice(np.flatnonzero(distinct), size, replace=False)
    tokens_each = len(segments.texts(rows[:_MEASURED])[0].tokens) / _MEASURED
    return rows[: int(_TOKENS / max(tokens_each, 1))]
