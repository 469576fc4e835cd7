"""Pick keywords from ranked candidates, so that nothing is said three times."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, Positions, best_first, kernel
from .keywords import Stems
from .miner import Mined
from .proposals import Word

_SHORTEST_ROOT = 4


class Option(NamedTuple):
    """A candidate that may be picked."""

    position: int
    word: Word
    #: Its sense in the thesaurus, and then the broader ones. Empty if it has none.
    senses: tuple[int, ...]
    is_mined: bool
    #: Whether it is an entry that the text tower has judged likely.
    is_seen: bool = False
    #: Whether a person has listed it apart from its like, as "bear" and "polar bear" may be. Then it is no repeat.
    is_meant: bool = False


def select(options: Iterable[Option], count: int, *, fill: bool) -> list[Option]:
    """Return up to `count` of the options, which come best first.

    With `fill`, those that do repeat another make up the number.
    """
    chosen: list[Option] = []
    # Most options have nothing in common with any that was chosen, and the two sets show that at once.
    repeats, seen, beginnings, senses = [], set(), set[str](), set[int]()
    for option in options:
        if (key := option.word.key) in seen:
            continue
        seen.add(key)
        own = _beginnings(option.word.stems)
        if not option.is_meant and (
            (not own.isdisjoint(beginnings) and _repeats_words(option, chosen))
            or (option.senses and option.senses[0] in senses and _repeats_a_thing(option, chosen))
        ):
            repeats.append(option)
            continue
        if option.is_seen and (broadest := _made_needless(option, chosen)) and not broadest.is_meant:
            chosen.remove(broadest)
            repeats.append(broadest)
        chosen.append(option)
        beginnings |= own
        senses.update(option.senses)
        if len(chosen) == count:
            break
    return chosen + [option for option in repeats if option.senses][: count - len(chosen)] if fill else chosen


def _made_needless(option: Option, chosen: list[Option]) -> Option | None:
    """Return the broader of two chosen terms above this one: "animal", once "poodle" joins it and "dog".

    The best of them is never needless.
    """
    broader = option.senses[1:]
    if len(above := [other for other in chosen if other.senses and other.senses[0] in broader]) < 2:
        return None
    broadest = min(above, key=lambda other: len(other.senses))
    return None if broadest is above[0] else broadest


def _repeats_words(option: Option, chosen: list[Option]) -> bool:
    """Return whether it adds no word, or would be the third of the vocabulary's with one root.

    A name may add to a word that was said, as "golden gate bridge" does, and a loose phrase may not. The vocabulary
    may name the kind of thing that a phrase is: "bear" after "polar bear".
    """
    stems, said = option.word.stems, [other.word.stems for other in chosen]
    if option.word.is_loose:
        return any(stem in others for others in said for stem in stems)
    is_apart = _beginnings(stems).isdisjoint
    alike = [others for others in said if not is_apart(_beginnings(others))]
    if not (sharing := [others for others in alike if any(_share_a_root(a, b) for a in stems for b in others)]):
        return False
    is_root = len(stems) == 1 and all(len("".join(others)) > len(stems[0]) for others in sharing)
    if len(sharing) > 1 and not is_root and (option.is_seen or not option.is_mined):
        return True
    is_kind = option.is_seen and any(own[-len(stems) :] == stems and "and" not in own for own in sharing)
    return not is_kind and all(any(stem in others for others in sharing) for stem in stems)


@lru_cache(1 << 16)
def _beginnings(stems: Stems) -> frozenset[str]:
    """Return what a keyword must have in common with any that shares a root with it."""
    return frozenset(stem[:_SHORTEST_ROOT] for stem in stems)


def _share_a_root(one: str, other: str) -> bool:
    """Return whether two stems are the same, or one is built on the other, as "brickwork" is on "brick"."""
    return one == other or (
        min(len(one), len(other)) >= _SHORTEST_ROOT and (one.startswith(other) or other.startswith(one))
    )


def _repeats_a_thing(option: Option, chosen: list[Option]) -> bool:
    """Return whether it is a second name for a thing, or a second broader term for it."""
    sense = option.senses[0]
    kinds = [other.senses for other in chosen if sense in other.senses]
    if any(senses[0] == sense for senses in kinds):
        return True
    named = [other.senses[0] for other in chosen if other.senses]
    return any(sum(map(senses.__contains__, named)) > 1 for senses in kinds)


def strongest_holders(mined: Mined, candidates: Ints, rows: Ints, weights: Floats, count: int) -> Ints:
    """Return the `rows` of the `count` weightiest texts that hold each candidate, padded with -1."""
    phrases = mined.phrases
    return _strongest(candidates, phrases.holders, phrases.occurrence_starts, rows, weights, count)


@kernel
def _strongest(candidates: Ints, holders: Positions, starts: Ints, rows: Ints, weights: Floats, count: int) -> Ints:
    strongest = np.full((len(candidates), count), -1)
    for position, candidate in enumerate(candidates):
        if candidate < len(starts) - 1:
            own = holders[starts[candidate] : starts[candidate + 1]]
            votes, last = np.empty(len(own)), -1
            for number, holder in enumerate(own):
                votes[number], last = -np.inf if holder == last else weights[holder], holder
            for rank, number in enumerate(best_first(votes, count)):
                strongest[position, rank] = rows[own[number]]
    return strongest
