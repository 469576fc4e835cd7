"""Find the words of a picture's own text that its neighbours do not support."""

import numpy as np

from .arrays import Flags, Floats, Ints, kernel
from .miner import Mined
from .vocabulary import Vocabulary

#: A word is supported if it is at least this likely, going by the neighbours.
LEAST_SUPPORT = 0.01


def unsupported_tokens(tokens: Ints, mined: Mined | None, scores: Floats, vocabulary: Vocabulary) -> list[int]:
    """The first token of each such content word or listed keyword. `scores` is by candidate."""
    if not mined:  # Without neighbours, nothing speaks for or against any.
        return []
    supported = mined.keys[scores >= LEAST_SUPPORT]
    return list(_others(tokens, vocabulary.terms, vocabulary.stop, supported).tolist())


@kernel
def _others(tokens: Ints, terms: Ints, stop: Flags, supported: Ints) -> Ints:
    found, count = np.empty(len(tokens), np.int64), 0
    for token in tokens:
        term = terms[token]
        fresh = term >= 0 and not stop[term]
        for key in supported:
            fresh &= key != term
        for other in found[:count]:
            fresh &= terms[other] != term
        found[count] = token
        count += fresh
    return found[:count]
