"""Grow a mined phrase into the whole name that it is part of: "zealand" into "new zealand".

SRC's independence says that a phrase is incomplete while the word beside it hardly varies. So a phrase takes in that
word for as long as over 75% of its texts agree on it, which can go on past the three words of a candidate.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Flags, Floats, Ints, Positions, inlined, kernel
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
def whole_names(candidates: Ints, phrases: Phrases, words: Positions, tokens: Ints, terms: Terms) -> Ints:
    """Return the tokens of each candidate's name, in shape (candidates, LONGEST_NAME) and padded with -1.

    A candidate that is part of no name has only padding. `words` are the pool's, and `tokens` are its texts with their
    boilerplate, since the "new" of "new zealand" is often that.
    """
    names, scratch = np.full((len(candidates), LONGEST_NAME), -1), np.empty((2, _POLLED), np.int64)
    spans = np.full((len(phrases.votes), 2), -1)
    for position, candidate in enumerate(candidates):
        if candidate < len(phrases.votes):
            # The rarest word knows best where a name ends: "mark taylor men" is "mark taylor".
            for seed, least in (
                (_rarest_word(candidate, phrases, terms.idf), 1),
                (candidate, phrases.lengths[candidate]),
            ):
                if spans[seed, 0] < 0:
                    spans[seed, 0], spans[seed, 1] = _grown(seed, phrases, words, tokens, terms, scratch)
                first, length = spans[seed, 0], spans[seed, 1] - spans[seed, 0]
                if length > least:
                    for step in range(length if length <= LONGEST_NAME else 0):
                        names[position, step] = tokens[first + step]
                    break
    return names


@inlined
def _rarest_term(phrase: int, phrases: Phrases, idf: Floats) -> int:
    rarest = phrases.terms[phrase, 0]
    for term in phrases.terms[phrase, : phrases.lengths[phrase]]:
        rarest = term if idf[term] > idf[rarest] else rarest
    return int(rarest)


@inlined
def _rarest_word(phrase: int, phrases: Phrases, idf: Floats) -> int:
    """Return the candidate that is the phrase's rarest word alone, or the phrase if there is none."""
    rarest = _rarest_term(phrase, phrases, idf)
    for word in range(len(phrases.votes) if phrases.lengths[phrase] > 1 else 0):
        if phrases.lengths[word] == 1 and phrases.terms[word, 0] == rarest:
            return word
    return phrase


@inlined
def _grown(
    phrase: int, phrases: Phrases, words: Positions, tokens: Ints, terms: Terms, scratch: Ints
) -> tuple[int, int]:
    """Return where the phrase begins and ends, once it has grown, in the nearest text that has all of it."""
    starts, occurrences, holders = phrases.occurrence_starts, phrases.occurrences, phrases.holders
    own_idf, found, agreeing = terms.idf[_rarest_term(phrase, phrases, terms.idf)], scratch[0], scratch[1]
    count = polled = min(starts[phrase + 1] - starts[phrase], _POLLED)
    for number in range(polled):
        found[number] = starts[phrase] + number
    first, last = 0, phrases.lengths[phrase] - 1
    for direction in (1, -1):
        while last - first < LONGEST_NAME:
            edge = last if direction > 0 else first
            agreed, reach = _commonest_beside(found[:count], occurrences, edge, direction, tokens, terms, agreeing)
            if agreed <= MERGING_OVERLAP * polled or holders[agreeing[0]] == holders[agreeing[agreed - 1]]:
                break
            idf = terms.idf[terms.of_token[tokens[occurrences[agreeing[0]] + reach]]]
            if min(idf, own_idf) < COMMON_IDF and abs(idf - own_idf) > _ALIKE_IDF:
                break
            is_boilerplate = not words[occurrences[agreeing[0]] + reach]
            if not is_boilerplate or reach == first - 1:  # Boilerplate can only be a name's first word.
                found, agreeing, count, first, last = agreeing, found, agreed, min(first, reach), max(last, reach)
            if is_boilerplate:
                break
    return occurrences[found[0]] + first, occurrences[found[0]] + last + 1


@inlined
def _commonest_beside(
    found: Ints, occurrences: Positions, edge: int, direction: int, tokens: Ints, terms: Terms, agreeing: Ints
) -> tuple[int, int]:
    """Put in `agreeing` those that agree on the next content word past `edge`. Return their count and its offset."""
    leader, lead, count = -1, 0, 0
    for number, occurrence in enumerate(found):
        key = agreeing[number] = _next_word(occurrences[occurrence] + edge, direction, tokens, terms)
        leader = leader if lead else key  # Boyer and Moore's vote finds a majority, if there is one.
        lead += 1 if key == leader else -1
    for number, occurrence in enumerate(found):
        if agreeing[number] == leader >= 0:
            agreeing[count], count = occurrence, count + 1
    return count, edge + direction * (leader % 4)


@inlined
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
