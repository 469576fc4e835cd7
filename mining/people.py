"""Be careful with what is said of people: who they are, what they believe, and whether they are man, woman or child."""

from typing import NamedTuple, Self

import numpy as np

from .arrays import Floats, Ints, kernel, scale_of
from .keywords import WORD
from .languages import ENGLISH, Language, all_languages
from .lemmas import form_of, is_known, is_ordinary, may_be_name
from .thesaurus import Thesaurus

_UNSHOWABLE = frozenset(
    """
    muslim islamic islam christian catholic protestant jew jewish hindu buddhist sikh mormon atheist religion
    gay lesbian bisexual transgender queer homosexual heterosexual lgbt lgbtq
    asian african caucasian hispanic latino latina arab ethnicity immigrant migrant refugee homeless
    disabled disability autistic autism obese obesity addict alcoholic depression hiv
    criminal suspect terrorist thief murderer murder rapist guilty arrested convict felon extremist gangster
    arrest accuse accused allege alleged charged convicted indicted jailed sentenced murdered kill killed killer rape
    raped abuse abused assault crime fraud scandal victim
    """.split()  # noqa: SIM905
)
# The text tower finds "man" a little in every picture of a person, so each of these must stand up to the others.
# A word keeps these shares of its score when it is so many deviations behind the best of the four.
_GROWN, _YOUNG, _SHARES = (0.6, 1.3, 2.0), (0.0, 0.5, 1.2), (1.0, 0.45, 0.1)
_RIVALS = {"man": _GROWN, "woman": _GROWN, "boy": _YOUNG, "girl": _YOUNG}
_STEPS = tuple(_RIVALS.values())


def is_unshowable(keyword: str) -> bool:
    """Return whether a keyword has a word for a person's race, religion, health, sexuality or guilt."""
    english = all_languages()[ENGLISH]
    return any({word, form_of(word, english)} & _UNSHOWABLE for word in WORD.findall(keyword.lower()))


def is_everyday(word: str, language: Language) -> bool:
    """Return whether a word in lower case is no name, as far as the language's dictionary can tell.

    German gives every noun a capital, and Chinese has no dictionary here, so some of their names pass.
    """
    if language.name == "german":
        return is_known(word, language)
    return is_ordinary(word, language) or not language.code


def needs_proof(term: str) -> bool:
    """Return whether a listed term looks like a person's name, or says what no picture shows of a person."""
    words, english = WORD.findall(term), all_languages()[ENGLISH]
    if words and is_unshowable(words[0]):
        return words[-1].lower() in {words[0].lower(), "man", "men", "woman", "women", "person", "people"}
    if len(words) < 2 or not all(map(str.istitle, words)):
        return False
    return may_be_name(words[0], english) or not all(is_ordinary(word.lower(), english) for word in words)


class Rivals(NamedTuple):
    """The entries "man", "woman", "boy" and "girl", and by entry, which of them it is a kind of, or -1."""

    entries: Ints
    kinds: Ints

    @classmethod
    def of(cls, thesaurus: Thesaurus) -> Self:
        entries, kinds = np.array(list(map(thesaurus.names.index, _RIVALS))), np.full(len(thesaurus.broader), -1)
        for kind, sense in enumerate(thesaurus.senses[entries]):
            kinds[(thesaurus.broader == sense).any(axis=1)] = kinds[sense] = kind
        return cls(entries, np.append(kinds[thesaurus.senses], -1))

    def shares(self, cosines: Floats, entries: Ints) -> Floats:
        """Return the share of its score that each of these entries keeps, given a picture's cosine with them all."""
        return _shares(cosines, self.entries)[self.kinds[entries]]


@kernel
def _shares(cosines: Floats, rivals: Ints) -> Floats:
    """Return each rival's share, and a last 1 for every other word."""
    behind, shares = (cosines[rivals].max() - cosines[rivals]) / scale_of(cosines).deviation, np.ones(len(rivals) + 1)
    for rival, steps in enumerate(_STEPS):
        for step in range(1, len(steps)):
            passed = min(max((behind[rival] - steps[step - 1]) / (steps[step] - steps[step - 1]), 0.0), 1.0)
            shares[rival] += passed * (_SHARES[step] - _SHARES[step - 1])
    return shares
