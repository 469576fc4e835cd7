"""English slurs, which are never mined from strangers' text. They are in ROT13, so that no one reads them by chance.

Words with a common innocent sense in English, such as the names of breeds, plants and earthworks, are left out.
"""

import codecs

import regex

from .languages import ENGLISH, Language, all_languages
from .lemmas import is_known

# These are slurs in a text of any language, and even when they are run together with other words.
_ANYWHERE = codecs.decode(
    """avttre avttn avtthu snttbg genaal genaavrf furznyr jrgonpx puvanzna enturnq gbjryurnq qnexvr wvtnobb cvpxnavaal
    tbyyvjbt cbbsgre""",
    "rot13",
).split()
# These may be a name, or another language's word.
_IN_ENGLISH = codecs.decode(
    """avttnu arterff snt sntbg xvxr fcvp fcvpx ornare tbbx puvax wnc cnxv qnexl jbt pbbyvr qntb jbc erqfxva fdhnj
    vawha tlccb cvxrl ergneq ergneqrq zbatbybvq fcnm juber fyhg phag""",
    "rot13",
).split()
SLURS = frozenset(word + ending for word in _ANYWHERE + _IN_ENGLISH for ending in ("", "s", "z"))
_INSIDE = regex.compile("|".join(_ANYWHERE))
_PLACE_NAME = regex.compile(
    r"""\L<words>[ ](?:valley|creek|lake|peak|mountain|island|rock|river|bay|point|park|county|hill|pass|canyon
        |ridge|springs?|falls|beach|butte|pond|road|village|township)
      |(?:lake|mount|mt|cape|isle)[ ]\L<words>""",
    regex.X,
    words=_IN_ENGLISH,
)


def is_slur(word: str, language: Language) -> bool:
    """Return whether a word in lower case is a slur in a text of this language, or a compound with one in it."""
    if _INSIDE.search(word):
        return word in SLURS or not (is_known(word, language) or is_known(word, all_languages()[ENGLISH]))
    if language.name != ENGLISH:
        return False
    return word in SLURS if word.isalpha() else not SLURS.isdisjoint(word.replace("'", "-").split("-"))


def has_slur(words: list[str], language: Language) -> bool:
    """Return whether there is a slur among a tag's words, other than in a place name."""
    return any(is_slur(word, language) for word in with_place_names(words))


def with_place_names(words: list[str]) -> list[str]:
    """Make one word of each place name that has a slur in it, so that it is only ever given whole."""
    joined: list[str] = []
    for word in words:
        if joined and _PLACE_NAME.fullmatch(name := f"{joined[-1]} {word}"):
            joined[-1] = name
        else:
            joined.append(word)
    return joined
