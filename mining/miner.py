"""Mine one query's neighbours: phrases, their salience, and their probabilities under P1 and P2."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mining.arrays import Floats, Ints
from mining.keys import phrase_keys
from mining.phrases import Phrases, find_phrases, shared_texts
from mining.reranking import Concepts, Probabilities, rerank
from mining.salience import phrase_properties, standardised
from mining.tokens import join_words
from mining.vocabulary import Texts, Usage, Vocabulary

_SPELLINGS_POLLED = 24


@dataclass(frozen=True)
class Mined:
    """One query's candidates. The first are its `phrases`; any more came in by their concepts."""

    texts: Texts
    phrases: Phrases
    #: |D(w) ∩ D(t)| for each pair of phrases.
    shared: Ints
    properties: Floats
    salience: Floats
    probabilities: Probabilities
    keys: Ints


@dataclass(frozen=True)
class Miner:
    vocabulary: Vocabulary
    usage: Usage
    concepts: Concepts
    #: β, by marker.
    field_weights: Floats

    def mine(
        self, texts: Texts, neighbour_weights: Floats, salience_weights: Floats, wanted: Ints | None = None
    ) -> Mined | None:
        """The candidates in these texts, nearest first, or None if they hold only stop words."""
        phrases = find_phrases(texts, neighbour_weights, self.field_weights, self.vocabulary, wanted)
        if not len(phrases.votes):
            return None
        shared = shared_texts(phrases.members)
        properties = standardised(phrase_properties(texts, phrases, shared, self.vocabulary, self.usage))
        probabilities = rerank(phrases.terms, phrases.votes, self.concepts)
        return Mined(
            texts,
            phrases,
            shared,
            properties,
            properties @ salience_weights,
            probabilities,
            phrase_keys(probabilities.terms),
        )

    def spell(self, mined: Mined, candidate: int) -> str:
        """A candidate as the nearest texts most often write it."""
        phrases, terms = mined.phrases, mined.probabilities.terms[candidate]
        if candidate >= len(phrases.votes):
            return self.spell_term(terms[0])
        first, stop = phrases.occurrence_starts[candidate : candidate + 2]
        places = phrases.occurrences[first:stop][:_SPELLINGS_POLLED, None] + np.flatnonzero(terms >= 0)
        [(tokens, _)] = Counter(map(tuple, mined.texts.tokens[places].tolist())).most_common(1)
        return join_words([self.vocabulary.spelling(token) for token in tokens])

    def spell_term(self, term: int) -> str:
        return self.vocabulary.spelling(self.usage.usual_tokens[term])
