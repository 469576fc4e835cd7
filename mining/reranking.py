"""Cheng and Chien's models P1 and P2: the neighbours' votes, and those votes spread by concept."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .arrays import Floats, Ints, best_first, kernel
from .keys import LONGEST_PHRASE, position_of

_MOST_ADDED = 10


@dataclass(frozen=True)
class Concepts:
    """The links between keywords and concepts."""

    #: The keywords, in rising order.
    terms: Ints
    #: Shape (keywords, links): each keyword's nearest concepts, nearest first, and γ for them.
    links: Ints
    strengths: Floats
    #: Each keyword's own concept, and for each concept the term that names it: its commonest.
    labels: Ints
    names: Ints
    #: Equation 9 for each merge of the agglomeration.
    inter_level_distances: Floats

    @classmethod
    def none(cls) -> Self:
        none = np.empty(0, np.int64)
        return cls(none, none[:, None], np.empty((0, 1)), none, none, np.empty(0))

    def still_used(self, frequencies: Ints) -> Self:
        """Drop the keywords that no text has any more, which P2 would go on giving. `frequencies` is by term."""
        if (used := frequencies[self.terms] > 0).all():
            return self
        terms, links = self.terms[used], self.links[used]
        left, labels = np.unique(self.labels[used], return_inverse=True)
        linked = np.isin(links, left)
        return replace(
            self,
            terms=terms,
            links=np.searchsorted(left, links) * linked,
            strengths=self.strengths[used] * linked,
            labels=labels,
            names=commonest_of_each(terms, labels, frequencies[terms]),
        )

    def name_of(self, term: int) -> int | None:
        keyword = position_of(self.terms, term)
        return int(self.names[self.labels[keyword]]) if keyword >= 0 else None


def commonest_of_each(terms: Ints, labels: Ints, frequencies: Ints) -> Ints:
    """Return the commonest term of each concept, given each term's concept and frequency."""
    by_use = np.argsort(-frequencies, kind="stable")
    return terms[by_use[np.unique(labels[by_use], return_index=True)[1]]]


@dataclass(frozen=True)
class Probabilities:
    """For the mined phrases, followed by the words that only their concepts brought in."""

    terms: Ints
    p1: Floats
    p2: Floats

    def mixed(self, omega: float) -> Floats:
        """Return the mixture of P1 and P2, which is equation 5."""
        return omega * self.p1 + (1 - omega) * self.p2


def rerank(terms: Ints, votes: Floats, concepts: Concepts) -> Probabilities:
    """Return P1 and P2, by equations 1 to 4. A phrase outside the concepts is a concept of its own, with γ = 1."""
    return Probabilities(*_rerank(terms, votes, concepts.terms, concepts.links, concepts.strengths))


@kernel
def _rerank(terms: Ints, votes: Floats, keywords: Ints, links: Ints, strengths: Floats) -> tuple[Ints, Floats, Floats]:
    positions, concept_weights = np.empty(len(votes), np.int64), np.zeros(len(keywords))
    for phrase in range(len(votes)):
        keyword = positions[phrase] = position_of(keywords, terms[phrase, 0]) if terms[phrase, 1] < 0 else -1
        if keyword >= 0:
            for link in range(links.shape[1]):
                concept_weights[links[keyword, link]] += votes[phrase] * strengths[keyword, link]
    spread, w1_total, w2_total = np.empty(len(keywords)), 1e-30, 1e-30
    for keyword in range(len(keywords)):
        total = 0.0
        for link in range(links.shape[1]):
            total += strengths[keyword, link] * concept_weights[np.uint64(links[keyword, link])]
        spread[keyword], w2_total = total if total > 0 else -np.inf, w2_total + total

    all_terms = np.full((len(votes) + _MOST_ADDED, LONGEST_PHRASE), -1)
    w1, w2, count = np.zeros(len(all_terms)), np.empty(len(all_terms)), len(votes)
    for phrase in range(len(positions)):
        keyword = positions[phrase]
        for step in range(LONGEST_PHRASE):
            all_terms[phrase, step] = terms[phrase, step]
        w1[phrase], w1_total = votes[phrase], w1_total + votes[phrase]
        if keyword >= 0:
            w2[phrase], spread[keyword] = max(spread[keyword], 0.0), -np.inf
        else:
            w2[phrase], w2_total = votes[phrase], w2_total + votes[phrase]
    for keyword in best_first(spread, np.int64(_MOST_ADDED)):  # numba would compile it again for a constant.
        all_terms[count, 0], w2[count], count = keywords[keyword], spread[keyword], count + 1
    for candidate in range(count):
        w1[candidate], w2[candidate] = w1[candidate] / w1_total, w2[candidate] / w2_total
    return all_terms[:count], w1[:count], w2[:count]
