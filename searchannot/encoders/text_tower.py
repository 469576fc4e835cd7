"""Give sentences vectors in the pictures' space."""

import string
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from searchannot.encoders.devices import Runner
from searchannot.extras import from_extra
from searchannot.indexing.arrays import Floats
from searchannot.indexing.threads import ordered_map


class Tokeniser:
    """Turns a sentence into `length` tokens, as in training: in lower case, with an end token and padding.

    SigLIP drops punctuation and pads with its end token. SigLIP 2 does neither.
    """

    def __init__(self, name: str, content: bytes, length: int) -> None:
        from sentencepiece import SentencePieceProcessor

        self._pieces, self._length, first = SentencePieceProcessor(model_proto=content), length, name == "spiece.model"
        self._dropped = str.maketrans("", "", string.punctuation if first else "")
        self._padding = self._pieces.eos_id() if first else self._pieces.pad_id()

    def __len__(self) -> int:
        return len(self._pieces)

    def __call__(self, sentence: str) -> list[int]:
        text = sentence.lower().translate(self._dropped).encode(errors="replace")
        tokens = [*self._pieces.encode(text)[: self._length - 1], self._pieces.eos_id()]
        return tokens + [self._padding] * (self._length - len(tokens))


class ClipTokeniser:
    """Turns a sentence into at most `length` tokens, of which the first and the last mark its ends."""

    def __init__(self, content: bytes, length: int) -> None:
        with from_extra("clip", "CLIP's tokeniser"):
            import tokenizers
        self._pieces = tokenizers.Tokenizer.from_buffer(content)
        self._pieces.no_padding()
        self._pieces.enable_truncation(length)
        self._pieces.encode_special_tokens = True  # A sentence that spells one out is still only text.

    def __len__(self) -> int:
        return int(self._pieces.get_vocab_size())

    def __call__(self, sentence: str) -> list[int]:
        return list(self._pieces.encode(sentence.encode(errors="replace").decode()).ids)


class TextTower:
    """A model's reader of sentences. Several threads may call it at once."""

    def __init__(self, identity: str, tokeniser: Tokeniser | ClipTokeniser, embeddings: Floats, runner: Runner) -> None:
        """`embeddings` has a row for each token. It can be most of the model, so it is mapped rather than loaded."""
        if len(tokeniser) > len(embeddings):
            raise ValueError(f"its tokeniser has {len(tokeniser):,} tokens, but its weights know {len(embeddings):,}")
        self.identity, self._tokeniser, self._embeddings, self._run = identity, tokeniser, embeddings, runner

    def __call__(self, sentence: str) -> Floats:
        return self._read_batch([sentence])[0]

    def read(self, sentences: Sequence[str]) -> Floats:
        """Return a unit vector for each sentence, of shape (sentences, dimensions), using every core or the GPU."""
        if not len(sentences):
            return self("")[None][:0]
        size = self._run.batch_size
        batches = (sentences[start : start + size] for start in range(0, len(sentences), size))
        return np.concatenate(list(ordered_map(self._read_batch, batches)))

    def _read_batch(self, sentences: Sequence[str]) -> list[Floats]:
        tokens = [tuple(self._tokeniser(sentence)) for sentence in sentences]
        vectors: dict[tuple[int, ...], Floats] = {}
        for _, run in groupby(sorted(tokens, key=len), len):  # Only sentences of one length can be stacked.
            alike = list(run)
            vectors.update(zip(alike, self._run(self._embeddings[np.array(alike)]), strict=True))
        return [vectors[sentence] for sentence in tokens]
