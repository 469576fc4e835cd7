"""Turn mined candidates into keywords that could be given: whole names, in dictionary form, without filler."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints, kernel
from .keys import LONGEST_PHRASE
from .keywords import WORD, Stems
from .languages import ENGLISH, languages_in
from .miner import Mined, Miner
from .names import ARTICLE, COMMON_IDF, JOINT, Terms, whole_names
from .people import is_everyday, is_unshowable
from .thesaurus import Thesaurus
from .wording import Wording

#: A neighbour is very near within this squared distance, in units of the collection's typical one.
VERY_NEAR, _POLLED = 0.35, 32
# The chance that one very near neighbour is right, which is too little for proof.
_ONE_HOLDER = 0.35
# A form that a collection writes this often, and its dictionary form next to never, is a term of its trade.
_USES_OF_A_TERM, _NEXT_TO_NEVER = 200, 0.02
# A word in fewer texts than this may be a slip or a name, whatever a dictionary says.
_EVERYDAY_TEXTS = 3


class Word(NamedTuple):
    """A keyword, as it would be given."""

    text: str
    stems: Stems
    #: The entries of the thesaurus that it names.
    entries: tuple[int, ...]
    #: Whether it is words that merely stand together in prose, and neither a name nor an entry.
    is_loose: bool = False
    #: Whether it is from a person's list of keywords.
    is_listed: bool = False
    #: Whether it is in the collection's main language, where that is not English.
    is_foreign: bool = False
    #: Whether it is made of ordinary words that the collection uses again and again, and so is no name.
    is_everyday: bool = False

    @property
    def key(self) -> str:
        """It is the same for "T-shirt" and "tshirts"."""
        return "".join(self.stems)


class Proposals(NamedTuple):
    """The keywords that the neighbours' texts put forward for one picture."""

    words: Sequence[Word]
    #: The mined candidate that speaks for each, and the probability that the collection's text would use that.
    candidates: Ints
    scores: Floats
    #: From 0 to 1: how far several very near neighbours agree on it.
    agreements: Floats


NO_PROPOSALS = Proposals((), np.empty(0, np.int64), np.empty(0), np.empty(0))


class Proposer:
    """Makes proposals from one collection's candidates, and remembers how it has worded them."""

    def __init__(self, miner: Miner, language: str, thesaurus: Thesaurus) -> None:
        self._miner, self._thesaurus, self._wording = miner, thesaurus, Wording(miner.vocabulary, language)
        self._language = languages_in(language)[0]
        self._word: Callable[..., Word | None] = lru_cache(1 << 16)(self._worded)
        self._words: Callable[..., list[tuple[str, Word]]] = lru_cache(1 << 16)(self._keyed_words)

    def propose(
        self, mined: Mined, best: Ints, scores: Floats, distances: Floats, written: Ints, *, loose: bool = True
    ) -> Proposals:
        """Return each distinct keyword among the candidates `best`, in their order, and the `loose` ones if asked.

        `scores` is by candidate, `distances` is by text, and `written` is the pool's tokens with their boilerplate.
        """
        names = whole_names(best, mined.phrases, mined.pool.words, written, self._terms)
        found = map(self._words, *self._miner.tokens_of(mined, best).T.tolist(), *names.T.tolist())
        seen, words, speakers = set(), [], []
        for candidate, own in zip(best.tolist(), found, strict=True):
            for key, word in own:
                if key not in seen:
                    seen.add(key)
                    if loose or not word.is_loose:
                        words.append(word)
                        speakers.append(candidate)
        candidates = np.array(speakers, np.int64)
        return Proposals(
            words, candidates, scores[candidates], _agreements(candidates, mined.phrases.members, distances)
        )

    def _keyed_words(self, *tokens: int) -> list[tuple[str, Word]]:
        """Return the words that a candidate gives, with their keys. Its tokens are followed by those of its name."""
        own, name = self._word(*tokens[:LONGEST_PHRASE]), tokens[LONGEST_PHRASE:]
        return [(word.key, word) for word in _standing_for(own, self._named(*name) if name[0] >= 0 else None) if word]

    def _worded(self, *tokens: int) -> Word | None:
        """Return None for prose that is filler, or that could wrong a stranger. A listed keyword keeps its spelling."""
        text, stems = self._wording.spell(*tokens), self._wording.stems(*tokens)
        names = self._thesaurus.names
        entries = tuple(entry for entry in self._thesaurus.entries_of(text) if _can_be(text, names[entry]))
        is_foreign = self._is_foreign(tokens[0])
        if is_foreign and self._thesaurus.language == ENGLISH:
            entries = ()  # A French "chat" is not the English one.
        word = Word(text, stems, entries, is_foreign=is_foreign, is_everyday=self._is_everyday(text, tokens))
        if self._miner.vocabulary.listed[tokens[0]]:
            return word._replace(is_listed=True)
        if self._wording.is_filler(*tokens) and not (entries and len(stems) > 1):
            return None
        if not entries and is_unshowable(text):
            return None
        if tokens[1] < 0 and self._is_term_of_the_trade(tokens[0], text):
            return word._replace(text=self._miner.spelling(*tokens))
        return word._replace(text=names[entries[0]] if entries else text, is_loose=tokens[1] >= 0 and not entries)

    def _named(self, *tokens: int) -> Word | None:
        """Return None where common everyday words merely go together, as in "brown dog"."""
        spelling, own = self._miner.spelling, [token for token in tokens if token >= 0]
        while len(own) > 2 and (
            is_unshowable(spelling(own[-1])) or self._miner.vocabulary.stop[self._terms.of_token[own[-1]]]
        ):
            own.pop()  # A name ends where "arrested for murder" begins.
        name = self._word(*own)
        are_common = (self._terms.idf[self._terms.of_token[own]] < COMMON_IDF).all()
        are_everyday = all(self._thesaurus.entries_of(spelling(token)) for token in own)
        if not name or (name.is_loose and are_common and are_everyday):
            return None
        return name._replace(is_loose=False)

    def _is_foreign(self, token: int) -> bool:
        reading = self._miner.vocabulary.reading(token)
        return self._language.name != ENGLISH and not (reading and languages_in(reading.language)[0].name == ENGLISH)

    def _is_everyday(self, text: str, tokens: Sequence[int]) -> bool:
        frequencies, terms = self._miner.usage.frequencies, self._terms.of_token[[t for t in tokens if t >= 0]]
        if (terms >= len(frequencies)).any() or not (
            (frequencies[terms] >= _EVERYDAY_TEXTS) | self._terms.stop[terms]
        ).all():
            return False
        return all(is_everyday(word, self._language) for word in WORD.findall(text.lower()))

    def _is_term_of_the_trade(self, token: int, form: str) -> bool:
        """Return whether the collection only ever writes this form, as a shop writes "men" for a department."""
        uses, vocabulary = self._miner.usage.uses, self._miner.vocabulary
        if uses is None or token >= len(uses) or uses[token] < _USES_OF_A_TERM or vocabulary.spelling(token) == form:
            return False
        return form not in map(vocabulary.spelling, np.flatnonzero(uses > _NEXT_TO_NEVER * uses[token]).tolist())

    @cached_property
    def _terms(self) -> Terms:
        vocabulary, usage = self._miner.vocabulary, self._miner.usage
        links = np.where(vocabulary.stop & ~vocabulary.breaks, JOINT, 0).astype(np.int8)
        for term in np.flatnonzero(vocabulary.stop).tolist():
            spelling = vocabulary.spelling(usage.usual_tokens[term])
            links[term] = {"and": JOINT, "the": ARTICLE}.get(spelling, links[term])
        return Terms(vocabulary.terms, vocabulary.stop, links, usage.idf)


def _can_be(text: str, name: str) -> bool:
    """Return whether a word can mean an entry that has its stem. A chop is not chopping, nor is "fashioned" fashion."""
    is_participle = text.endswith("ed") > name.removesuffix("s").endswith("ed")
    return not (is_participle or name.endswith("ing") > text.endswith("ing"))


def _standing_for(part: Word | None, name: Word | None) -> tuple[Word | None, ...]:
    """Return what a part of a name gives way to. "bridge" is a kind of thing and stands too, but "gate" does not."""
    if not name:
        return (part,)
    is_kind = part and part.entries and name.stems[-len(part.stems) :] == part.stems
    return (name, part) if is_kind else (name,)


@kernel
def _agreements(candidates: Ints, members: NDArray[np.uint64], distances: Floats) -> Floats:
    """Return the chance that some very near holder is right, times the holders' share of them."""
    nearness, agreements, total = np.empty(min(len(distances), _POLLED)), np.zeros(len(candidates)), 0.0
    say = np.empty(len(nearness))  # A copy outweighs any number of pictures that are merely alike.
    for text in range(len(nearness)):
        nearness[text] = np.exp(-((distances[text] / VERY_NEAR) ** 2))
        say[text] = nearness[text] ** 4 + 1e-30
        total += say[text]
    for position, candidate in enumerate(candidates):
        doubt, share = 1.0, 0.0
        for text in range(len(nearness) if candidate < len(members) else 0):
            holds = members[candidate, 0] >> np.uint64(text) & np.uint64(1)
            doubt, share = doubt * (1 - holds * _ONE_HOLDER * nearness[text]), share + holds * say[text]
        agreements[position] = (1 - doubt) * share / total
    return agreements
