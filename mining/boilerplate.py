"""Find the words that come with pictures without being about them, and blank them out.

The pictures whose texts share a real word resemble each other. Those that share "stock photo" are no
more alike than any others. Nor are those that share "new" or "red", but boilerplate comes from a template, and so has
the same words round it each time. A site's footer may go with pictures of one kind, so it is known instead by being on
most of that site's pictures, after a sentence that says something else.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints, kernel
from .keys import phrase_keys
from .tokens import MARKERS
from .vocabulary import Texts, Vocabulary

_FEWEST_TEXTS, _FEWEST_USES = 200, 20
# A word must be within this many standard errors of no likeness at all,
_DOUBT = 4
# and so common that this share of a typical word's likeness would have shown. To lose a word
# everywhere costs more than to lose it beside one other, so it takes more evidence.
_DETECTABLE_IN_WORD, _DETECTABLE_IN_PAIR = 0.1, 0.4
_MOST_OF_A_SITE, _NEARLY_ALL = 0.6, 0.9
# A neighbour is fixed if it is beside this share of a phrase's uses. In a template, most uses have two such.
_FIXED_NEIGHBOUR, _MOST_USES = 0.2, 0.6


@dataclass(frozen=True)
class Boilerplate:
    """Each row of `rules` is (term, next term, site), where -1 is any site or, as next term, none."""

    rules: Ints

    def blanked(self, texts: Texts, sites: Ints, vocabulary: Vocabulary) -> Texts:
        """Return the texts with a marker instead of each boilerplate word. A list's keywords all stay."""
        if not len(self.rules):
            return texts
        tokens = _blank(*texts, sites, vocabulary.terms, vocabulary.listed, self.rules, self._first_rules)
        return Texts(tokens, texts.starts)

    @cached_property
    def _first_rules(self) -> Ints:
        return np.searchsorted(self.rules[:, 0], np.arange(-1, self.rules[-1, 0] + 3)).astype(np.int32)


def find_boilerplate(texts: Texts, sites: Ints, vectors: Floats, vocabulary: Vocabulary) -> Boilerplate:
    """Find the boilerplate in a sample of distinct pictures, given their texts, sites (0 if unknown) and vectors."""
    if len(sites) < _FEWEST_TEXTS:
        return Boilerplate(np.empty((0, 3), np.int64))
    terms = np.where(vocabulary.listed[texts.tokens], -1, vocabulary.terms[texts.tokens]).astype(np.int64)
    following, owners = np.append(terms[1:], -1), texts.owners
    content, content_next = ((t >= 0) & ~vocabulary.stop[t] for t in (terms, following))
    anywhere = np.full(len(terms), -1)
    words = _Holders(np.column_stack([terms, anywhere, anywhere]), owners, content, len(sites))
    both = content & content_next
    pairs = _Holders(np.column_stack([terms, following, anywhere]), owners, both, len(sites))
    # A footer is known by its pairs of words, so that the word alone survives elsewhere on the site.
    in_pair = (content | content_next) & (terms >= 0) & (following >= 0) & (sites[owners] > 0)
    in_pair &= _follows_a_sentence(terms, content, texts.starts)
    on_site = _Holders(np.column_stack([terms, following, sites[owners]]), owners, in_pair, len(sites))

    directions = _Directions.of(vectors)
    typical = float(np.quantile(words.likeness(directions)[0], 0.75)) if len(words.rules) else 0.0
    site_ids, site_sizes = np.unique(sites, return_counts=True)
    footers = on_site.counts > _MOST_OF_A_SITE * site_sizes[np.searchsorted(site_ids, on_site.rules[:, 2])]
    # A phrase on nearly every picture has nothing to be compared with. Among varied ones, it is a footer.
    everywhere = (pairs.counts > _NEARLY_ALL * len(sites)) & (typical > _DOUBT * directions.chance / _FEWEST_USES)
    before, after = np.append(-1, terms[:-1]), np.append(following[1:], -1)
    unrelated = pairs.is_unrelated(directions, _DETECTABLE_IN_PAIR * typical) & pairs.is_formulaic(before, after)
    # A word that only goes with the template's pairs is left its other uses.
    in_template = pairs.uses_of(unrelated | everywhere)
    alone = content & ~in_template & ~np.append(False, in_template[:-1])
    words = _Holders(np.column_stack([terms, anywhere, anywhere]), owners, alone, len(sites))
    empty = words.is_unrelated(directions, _DETECTABLE_IN_WORD * typical) & words.is_formulaic(before, following)
    found = np.vstack([words.rules[empty], pairs.rules[unrelated | everywhere], on_site.rules[footers]])
    return Boilerplate(found[np.lexsort(found.T[::-1])])


class _Directions(NamedTuple):
    #: Each picture's direction from the middle, less the mean of those.
    centred: Floats
    #: n times the standard error of the mean cosine among n pictures drawn at random.
    chance: float

    @classmethod
    def of(cls, vectors: Floats) -> "_Directions":
        own, half = vectors - vectors.mean(axis=0), len(vectors) // 2
        own /= np.maximum(np.sqrt(np.einsum("ij,ij->i", own, own)), 1e-30)[:, None]  # In place, as a sample is large.
        chance = float(np.sqrt(2 * np.mean(np.einsum("ij,ij->i", own[:half], own[half : 2 * half]) ** 2)))
        own -= own.mean(axis=0)
        return cls(own, chance)


class _Holders:
    """The candidate rules that enough texts match, and which texts those are."""

    def __init__(self, rules: Ints, owners: Ints, usable: Flags, text_count: int) -> None:
        from scipy import sparse

        rules = rules[usable]
        _, firsts, which = np.unique(phrase_keys(rules), return_index=True, return_inverse=True)
        matches = sparse.csr_array((np.ones(len(which)), (which, owners[usable])), shape=(len(firsts), text_count))
        common = np.flatnonzero(np.diff(matches.indptr) >= _FEWEST_USES)
        self._matches = (matches[common] > 0).astype(np.float32)
        self._usable, self._which, self._common = usable, which, common
        self.rules, self.counts = rules[firsts[common]], np.diff(self._matches.indptr).astype(float)

    def likeness(self, directions: _Directions) -> tuple[Floats, Floats]:
        """Return the mean cosine between a rule's pictures, and its standard error if they were random.

        Both are divided by what centring leaves of them, which is little when a rule matches most texts.
        """
        rest = np.maximum(1 - self.counts / len(directions.centred), 1e-6)
        squares = ((self._matches @ directions.centred) ** 2).sum(axis=1)
        return (squares / (self.counts * rest) - 1) / (self.counts * rest), directions.chance / (self.counts * rest)

    def is_unrelated(self, directions: _Directions, detectable: float) -> Flags:
        likeness, error = self.likeness(directions)
        return (likeness < _DOUBT * error) & (_DOUBT * error < detectable)

    def uses_of(self, chosen: Flags) -> Flags:
        """Flag the tokens at which one of the chosen rules matches."""
        uses = np.zeros(len(self._usable), bool)
        uses[self._usable] = np.isin(self._which, self._common[chosen])
        return uses

    def is_formulaic(self, before: Ints, after: Ints) -> Flags:
        """Flag the rules whose uses have the same surroundings, given the terms on each side of every token."""
        which, uses = self._which, np.bincount(self._which)

        def is_fixed(neighbours: Ints) -> Flags:
            _, same, counts = np.unique(which << 32 | (neighbours + 1), return_inverse=True, return_counts=True)
            return np.asarray((neighbours < 0) | (counts[same] >= _FIXED_NEIGHBOUR * uses[which]))

        left, right = is_fixed(before[self._usable]), is_fixed(after[self._usable])
        on_left, on_right, on_both = (np.bincount(which, fixed) / uses for fixed in (left, right, left & right))
        # A template need not end in a mark, and then only its outer side is fixed.
        return np.asarray((on_both > _MOST_USES) | (np.maximum(on_left, on_right) > _NEARLY_ALL))[self._common]


@kernel
def _follows_a_sentence(terms: Ints, content: Flags, starts: Ints) -> Flags:
    follows = np.zeros(len(terms), np.bool_)
    for text in range(len(starts) - 1):
        said = ended = False
        for at in range(starts[text], starts[text + 1]):
            said, ended = said or bool(content[at]), ended or (said and bool(terms[at] < 0))
            follows[at] = ended
    return follows


@kernel
def _blank(
    tokens: NDArray[np.int32], starts: Ints, sites: Ints, terms: Ints, listed: Flags, rules: Ints, firsts: Ints
) -> NDArray[np.int32]:
    """Return `tokens` with the boilerplate blanked. A term's rules run from firsts[term + 1] to firsts[term + 2]."""
    # Few tokens have a rule, and a first pass finds them without a branch.
    suspects, count, last = np.empty(len(tokens) + 1, np.uint32), 0, len(firsts) - 2
    for at, token in enumerate(tokens):
        key, suspects[np.uint32(count)] = np.uint32(min(terms[np.uint32(token)] + 1, last)), at
        count += firsts[key] < firsts[key + np.uint32(1)]
    blanked, text = tokens.copy(), 0
    for at in suspects[:count]:
        key, following = terms[tokens[at]] + 1, terms[tokens[at + 1]] if at + 1 < len(tokens) else -1
        for rule in range(firsts[key], firsts[key + 1]):
            if listed[tokens[at]] or (rules[rule, 1] >= 0 and rules[rule, 1] != following):
                continue
            marker = np.int64(at)
            while tokens[marker] >= MARKERS:
                marker -= 1
            if rules[rule, 2] >= 0:
                while starts[text + 1] <= at:
                    text += 1
                if rules[rule, 2] != sites[text] or not _has_prose(tokens[starts[text] : marker], listed):
                    continue  # A first sentence is no footer.
            blanked[at] = blanked[at + (rules[rule, 1] >= 0)] = tokens[marker]
    return blanked


@kernel
def _has_prose(tokens: Ints, listed: Flags) -> bool:
    for token in tokens:  # noqa: SIM110 (numba has no generator expressions)
        if token >= MARKERS and not listed[token]:
            return True
    return False
