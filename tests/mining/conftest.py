import numpy as np
import pytest

from mining.concepts import generate_concepts
from mining.miner import Miner
from mining.salience import GENERAL_WEIGHTS
from mining.tokens import MARKERS, Text
from mining.vocabulary import Texts, Tokeniser, Usage


@pytest.fixture(scope="session")
def prepare():
    """A miner for a collection of captions and keyword lists, and their tokens."""

    def prepare(documents):
        tokenise = Tokeniser("english")
        fields = ([Text("caption", d)] if isinstance(d, str) else [Text("keywords", k) for k in d] for d in documents)
        tokens = [tokenise(texts, 1000) for texts in fields]
        texts = Texts(np.array([t for own in tokens for t in own], np.int32), np.cumsum([0, *map(len, tokens)]))
        vocabulary = tokenise.vocabulary()
        usage = Usage.count([texts], vocabulary)
        concepts = generate_concepts(texts, vocabulary, usage)
        return Miner(vocabulary, usage, concepts, np.ones(MARKERS), GENERAL_WEIGHTS), texts

    return prepare
