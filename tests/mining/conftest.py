import numpy as np
import pytest

from searchannot.annotation.vocabulary import built_in
from searchannot.mining.concepts import concept_keywords, context_vectors, generate_concepts
from searchannot.mining.miner import Miner
from searchannot.mining.proposals import Proposer
from searchannot.mining.salience import GENERAL_WEIGHTS
from searchannot.mining.selection import Option, select
from searchannot.mining.tokens import MARKERS, Text
from searchannot.mining.vocabulary import Texts, Tokeniser, Usage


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
        terms = concept_keywords(vocabulary, usage)
        concepts = generate_concepts(terms, context_vectors(texts, vocabulary, terms, terms), usage.frequencies[terms])
        return Miner(vocabulary, usage, concepts, np.ones(MARKERS)), texts

    return prepare


@pytest.fixture(scope="session")
def mine():
    """What a miner finds in all of some texts."""

    def mine(miner, texts, weights):
        return miner.mine(miner.pool(texts), np.arange(len(weights), dtype=np.uint32), weights, GENERAL_WEIGHTS)

    return mine


@pytest.fixture(scope="session")
def keywords(prepare, mine):
    """The keywords of documents that all have the same weight, by P1."""

    def keywords(documents, count=5):
        miner, texts = prepare(documents)
        mined = mine(miner, texts, np.ones(len(documents)))
        p1, proposer = mined.probabilities.p1, Proposer(miner, "english", built_in())
        best = np.argsort(-p1, kind="stable")[: np.count_nonzero(p1)]
        proposals = proposer.propose(mined, best, p1, np.zeros(len(documents)), texts.tokens)
        options = (Option(number, word, (), True) for number, word in enumerate(proposals.words))
        return [option.word.text for option in select(options, count, fill=False)]

    return keywords
