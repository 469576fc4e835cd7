"""Mine one query's neighbours: phrases, their salience, and their probabilities under P1 and P2."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import starmap

import numpy as np

from .arrays import Floats, Ints, Positions, kernel
from .keys import LONGEST_PHRASE, NO_KEYS, phrase_keys
from .phrases import Phrases, find_phrases, shared_texts
from .pool import Pool, pooled
from .reranking import Concepts, Probabilities, rerank
from .salience import phrase_properties, standardised
from .tokens import join_words
from .vocabulary import Texts, Usage, Vocabulary

_SPELLINGS_POLLED = 24


@dataclass(frozen=True)
class Mined:
    """One query's candidates. The first are its `phrases`; any more came in by their concepts."""

    pool: Pool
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

    def pool(self, texts: Texts, *, whole: bool = False) -> Pool:
        """Do all that can be done with some texts before it is known whose neighbours they are.

        Only a `whole` pool has the phrases that are used once, which are no candidates unless they are wanted.
        """
        terms, stop, breaks = self.vocabulary.terms, self.vocabulary.stop, self.vocabulary.breaks
        return pooled(texts, terms, stop, breaks, self.usage.idf, self.field_weights, 1 if whole else 2)

    def mine(
        self, pool: Pool, texts: Positions, neighbour_weights: Floats, salience_weights: Floats, wanted: Ints = NO_KEYS
    ) -> Mined | None:
        """Return the candidates in the pool's `texts`, nearest first, or None if they hold only stop words."""
        phrases = find_phrases(pool, texts, neighbour_weights, wanted)
        if not len(phrases.votes):
            return None
        shared = shared_texts(phrases.members)
        properties = standardised(phrase_properties(pool, texts, phrases, shared, self.usage.idf))
        probabilities = rerank(phrases.terms, phrases.votes, self.concepts)
        return Mined(
            pool,
            phrases,
            shared,
            properties,
            properties @ salience_weights,
            probabilities,
            phrase_keys(probabilities.terms),
        )

    def spell(self, mined: Mined, candidate: int) -> str:
        """Return a candidate as the nearest texts most often write it."""
        return self.spell_all(mined, np.array([candidate]))[0]

    def spell_all(self, mined: Mined, candidates: Ints) -> list[str]:
        return list(starmap(self.spelling, self.tokens_of(mined, candidates).tolist()))

    def tokens_of(self, mined: Mined, candidates: Ints) -> Ints:
        """Return the candidates as the nearest texts most often write them, in shape (candidates, 3)."""
        phrases, terms, usual = mined.phrases, mined.probabilities.terms, self.usage.usual_tokens
        return _usual_tokens(
            candidates, terms, phrases.occurrences, phrases.occurrence_starts, mined.pool.tokens, usual
        )

    @cached_property
    def concept_of(self) -> Callable[[int], str | None]:
        """From a candidate's key to the name of its concept, if it is in one."""
        name_of, usual, spelling = self.concepts.name_of, self.usage.usual_tokens, self.spelling
        return lru_cache(1 << 16)(lambda key: None if (name := name_of(key)) is None else spelling(int(usual[name])))

    @cached_property
    def spelling(self) -> Callable[..., str]:
        """From tokens, among which -1 is none, to their text."""
        vocabulary = self.vocabulary
        return lru_cache(1 << 16)(lambda *tokens: join_words([vocabulary.spelling(t) for t in tokens if t >= 0]))


@kernel
def _usual_tokens(
    candidates: Ints, terms: Ints, occurrences: Positions, starts: Ints, tokens: Ints, usual: Ints
) -> Ints:
    """Return each candidate's commonest tokens, padded with -1. One that no text holds gets its `usual` token."""
    spelled = np.full((len(candidates), LONGEST_PHRASE), -1)
    for index, candidate in enumerate(candidates):
        if candidate >= len(starts) - 1:
            spelled[index, 0] = usual[terms[candidate, 0]]
            continue
        polled, most = occurrences[starts[candidate] : starts[candidate + 1]][:_SPELLINGS_POLLED], 0
        length = 1 + (terms[candidate, 1] >= 0) + (terms[candidate, 2] >= 0)
        for number, at in enumerate(polled):
            alike = 0
            for other in polled[number:]:
                same = True
                for step in range(length):
                    same &= tokens[at + step] == tokens[other + step]
                alike += same
            if alike > most:
                most = alike
                for step in range(length):
                    spelled[index, step] = tokens[at + step]
            if 2 * most >= len(polled):
                break
    return spelled
