"""Give a sentence a vector in the pictures' space."""

import string

import numpy as np

from searchannot.encoders.devices import Runner
from searchannot.indexing.arrays import Floats

_SENTENCE_TOKENS = 64
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class TextTower:
    """Several threads may call it at once."""

    def __init__(self, identity: str, runner: Runner, pieces: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self.identity, self._run, self._pieces = identity, runner, SentencePieceProcessor(model_proto=pieces)

    def __call__(self, sentence: str) -> Floats:
        """SigLIP was trained on lower case without punctuation, padded with its end token."""
        tokens = self._pieces.encode(sentence.lower().translate(_WITHOUT_PUNCTUATION))[: _SENTENCE_TOKENS - 1]
        padding = [self._pieces.eos_id()] * (_SENTENCE_TOKENS - len(tokens))
        return self._run(np.array([tokens + padding], np.int64))[0]
