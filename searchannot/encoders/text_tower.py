"""Give a sentence a vector in the pictures' space."""

import string
from collections.abc import Sequence

import numpy as np

from searchannot.encoders.devices import Runner
from searchannot.indexing.arrays import Floats
from searchannot.indexing.threads import ordered_map

_SENTENCE_TOKENS = 64
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class TextTower:
    """Several threads may call it at once."""

    def __init__(self, identity: str, runner: Runner, pieces: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self.identity, self._run, self._pieces = identity, runner, SentencePieceProcessor(model_proto=pieces)

    def __call__(self, sentence: str) -> Floats:
        return self._run(np.array([self._tokens(sentence)], np.int64))[0]

    def read(self, sentences: Sequence[str]) -> Floats:
        """Return a unit vector for each sentence, of shape (sentences, dimensions), using every core or the GPU."""
        if not len(sentences):
            return self("")[None][:0]
        tokens, size = np.array([self._tokens(sentence) for sentence in sentences], np.int64), self._run.batch_size
        batches = (tokens[start : start + size] for start in range(0, len(tokens), size))
        return np.concatenate(list(ordered_map(self._run, batches)))

    def _tokens(self, sentence: str) -> list[int]:
        """SigLIP was trained on lower case without punctuation, padded with its end token."""
        tokens = self._pieces.encode(sentence.lower().translate(_WITHOUT_PUNCTUATION))[: _SENTENCE_TOKENS - 1]
        padding = [self._pieces.eos_id()] * (_SENTENCE_TOKENS - len(tokens))
        return [*tokens, *padding]
