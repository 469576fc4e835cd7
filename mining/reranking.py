"""Cheng and Chien's models P1 and P2: the neighbours' votes, and those votes spread by concept."""

from dataclasses import dataclass

import numpy as np

from mining.arrays import Floats, Ints
from mining.keys import LONGEST_PHRASE, find_keys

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

    def name_of(self, term: int) -> int | None:
        [place], [known] = find_keys(self.terms, np.array([term]))
        return int(self.names[self.labels[place]]) if known else None


@dataclass(frozen=True)
class Probabilities:
    """For the mined phrases, followed by the words that only their concepts brought in."""

    terms: Ints
    p1: Floats
    p2: Floats

    def mixed(self, omega: float) -> Floats:
        """Equation 5."""
        return omega * self.p1 + (1 - omega) * self.p2


def rerank(terms: Ints, votes: Floats, concepts: Concepts) -> Probabilities:
    """Equations 1 to 4. A phrase outside the concepts is a concept of its own, with γ = 1."""
    places, known = find_keys(concepts.terms, terms[:, 0])
    linked = np.flatnonzero(known & (terms[:, 1] < 0))
    keywords = places[linked]
    reaching = (votes[linked, None] * concepts.strengths[keywords]).ravel()
    concept_weights = np.bincount(concepts.links[keywords].ravel(), reaching, len(concepts.terms))
    spread = (concepts.strengths * concept_weights[concepts.links]).sum(axis=1)

    w2 = votes.copy()
    w2[linked] = spread[keywords]
    total = w2.sum() - spread[keywords].sum() + spread.sum()
    spread[keywords] = 0
    added = np.argsort(-spread, kind="stable")[:_MOST_ADDED]
    added = added[spread[added] > 0]
    added_terms = np.full((len(added), LONGEST_PHRASE), -1)
    added_terms[:, 0] = concepts.terms[added]
    return Probabilities(
        terms=np.vstack([terms, added_terms]),
        p1=np.concatenate([votes, np.zeros(len(added))]) / max(votes.sum(), 1e-30),
        p2=np.concatenate([w2, spread[added]]) / max(total, 1e-30),
    )
