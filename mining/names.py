"""Grow a mined phrase into the whole name that it is part of: "zealand" into "new zealand".

SRC's independence says that a phrase is incomplete while the word beside it hardly varies. So a phrase takes in that
word for as long as over 75% of its texts agree on it, which can go on past the three words of a candidate.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, kernel
from .clusters import MERGING_OVERLAP
from .phrases import Phrases

#: What grows longer than this is a sentence that was copied, and no name.
LONGEST_NAME = 7
_POLLED = 24
#: A word in more of a collection's texts than this stands beside anything, as "men" does after a shop's brands.
COMMON_IDF = -np.log(0.025)
# Words that are about as frequent as each other can be a name however common they are.
_ALIKE_IDF = np.log(2.5)
#: The stop words that may be inside a name: "of" or "and", and after one of those, "the".
JOINT, ARTICLE = 1, 2


class Terms(NamedTuple):
    """What is known of the collection's terms."""

    of_token: Ints
    stop: Flags
    #: JOINT, ARTICLE or 0.
    links: Ints
    idf: Floats


@kernel
def whole_names(candidates: Ints, phrases: Phrases, tokens: Ints, terms: Terms) -> Ints:
    """Return the tokens of each candidate's name, in shape (candidates, LONGEST_NAME) and padded with -1.

    A candidate that is part of no name has only padding. `tokens` are the texts with their boilerplate, since the
    "new" of "new zealand" is often that.
    """
    names = np.full((len(candidates), LONGEST_NAME), -1)
    for name, candidate in zip(names, candidates):  # noqa: B905 (numba has no `strict`)
        if candidate < len(phrases.votes):
            # The rarest word knows best where a name ends: "mark taylor men" is "mark taylor".
            first, stop = _grown(_rarest_word(candidate, phrases, terms.idf), phrases, tokens, terms)
            if stop - first < 2 and phrases.lengths[candidate] > 1:
                first, stop = _grown(candidate, phrases, tokens, terms)
                stop = stop if stop - first > phrases.lengths[candidate] else first
            if 2 <= stop - first <= LONGEST_NAME:
                for step in range(stop - first):
                    name[step] = tokens[first + step]
    return names


@kernel
def _rarest_term(phrase: int, phrases: Phrases, idf: Floats) -> int:
    rarest = phrases.terms[phrase, 0]
    for term in phrases.terms[phrase, : phrases.lengths[phrase]]:
        rarest = term if idf[term] > idf[rarest] else rarest
    return int(rarest)


@kernel
def _rarest_word(phrase: int, phrases: Phrases, idf: Floats) -> int:
    """Return the candidate that is the phrase's rarest word alone, or the phrase if there is none."""
    rarest = _rarest_term(phrase, phrases, idf)
    for word in range(len(phrases.votes) if phrases.lengths[phrase] > 1 else 0):
        if phrases.lengths[word] == 1 and phrases.terms[word, 0] == rarest:
            return word
    return phrase


@kernel
def _grown(phrase: int, phrases: Phrases, tokens: Ints, terms: Terms) -> tuple[int, int]:
    """Return where the phrase begins and ends, once it has grown, in the nearest text that has all of it."""
    starts, words = phrases.occurrence_starts, phrases.words
    own_idf = terms.idf[_rarest_term(phrase, phrases, terms.idf)]
    found: Ints = phrases.occurrences[starts[phrase] : starts[phrase + 1]][:_POLLED].astype(np.int64)
    polled, first, last = len(found), 0, phrases.lengths[phrase] - 1
    for direction in (1, -1):
        while last - first < LONGEST_NAME:
            edge = last if direction > 0 else first
            agreeing, reach = _commonest_beside(found, edge, direction, tokens, terms)
            if len(agreeing) <= MERGING_OVERLAP * polled or words.owners[agreeing[0]] == words.owners[agreeing[-1]]:
                break
            idf = terms.idf[terms.of_token[tokens[agreeing[0] + reach]]]
            if min(idf, own_idf) < COMMON_IDF and abs(idf - own_idf) > _ALIKE_IDF:
                break
            if not words.ids[agreeing[0] + reach]:  # Boilerplate can only be a name's first word.
                found, first = (agreeing, reach) if reach == first - 1 else (found, first)
                break
            found, first, last = agreeing, min(first, reach), max(last, reach)
    return found[0] + first, found[0] + last + 1


@kernel
def _commonest_beside(found: Ints, edge: int, direction: int, tokens: Ints, terms: Terms) -> tuple[Ints, int]:
    """Return the occurrences that agree on the next content word past `edge`, and its offset from them."""
    keys = np.empty(len(found), np.int64)
    leader, lead = -1, 0
    for number, at in enumerate(found):
        key = keys[number] = _next_word(at + edge, direction, tokens, terms)
        leader = leader if lead else key  # Boyer and Moore's vote finds a majority, if there is one.
        lead += 1 if key == leader else -1
    return found[(keys == leader) & (leader >= 0)], edge + direction * (leader % 4)


@kernel
def _next_word(at: int, direction: int, tokens: Ints, terms: Terms) -> int:
    """Return four times the next content word's term plus the steps to it, or -1 if no name can reach one."""
    leftmost = JOINT
    for steps in range(1, 4):
        at += direction
        term = terms.of_token[tokens[at]] if 0 <= at < len(tokens) else -1
        if term < 0 or (terms.stop[term] and not terms.links[term]):
            break
        if not terms.stop[term]:
            return int(4 * np.int64(term) + steps) if leftmost == JOINT else -1
        leftmost = terms.links[term] if steps == 1 or direction < 0 else leftmost
    return -1
