"""English slurs, which are never mined from English prose. They are in ROT13, so that no one reads them by chance.

Words with a common innocent sense, such as the names of breeds, plants and earthworks, are left out.
"""

import codecs

import regex

_LISTED = """
    avttre avttn avttnu avtthu arterff snttbg snt sntbg genaal genaavrf furznyr xvxr fcvp fcvpx jrgonpx ornare
    tbbx puvax puvanzna wnc cnxv enturnq gbjryurnq qnexvr qnexl qnexvrf wvtnobb cvpxnavaal tbyyvjbt jbt pbbyvr
    qntb jbc erqfxva fdhnj vawha tlccb cvxrl ergneq ergneqrq zbatbybvq fcnm cbbsgre juber fyhg phag
"""
_WORDS = "|".join(codecs.decode(_LISTED, "rot13").split())
SLURS = frozenset(word + ending for word in _WORDS.split("|") for ending in ("", "s", "z"))
_PLACE_NAME = regex.compile(
    rf"""(?:{_WORDS})[ ](?:valley|creek|lake|peak|mountain|island|rock|river|bay|point|park|county|hill|pass|canyon
        |ridge|springs?|falls|beach|butte|pond|road|village|township)
      |(?:lake|mount|mt|cape|isle)[ ](?:{_WORDS})""",
    regex.X,
)


def is_slur(word: str) -> bool:
    """Return whether a word in lower case is a slur, or a compound with one in it."""
    return word in SLURS if word.isalpha() else not SLURS.isdisjoint(word.replace("'", "-").split("-"))


def with_place_names(words: list[str]) -> list[str]:
    """Make one word of each place name that has a slur in it, so that it is only ever given whole."""
    joined: list[str] = []
    for word in words:
        if joined and _PLACE_NAME.fullmatch(name := f"{joined[-1]} {word}"):
            joined[-1] = name
        else:
            joined.append(word)
    return joined
