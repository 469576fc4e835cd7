"""Tell the words that are never keywords, and never begin or end a phrase."""

import regex

from .cleaning import lower_case
from .debris import is_club_name, is_contact_detail, is_site_tag
from .languages import ENGLISH, Language
from .slurs import is_slur
from .tokens import CHINESE_COUNT

#: Those that may stand inside a phrase: "statue of liberty" is one, "dog on grass" is not.
JOINING_WORDS = frozenset({"of", "de", "d'", "del", "di", "du", "do", "da"})
# What is left of retweets, entities, empty cells and addresses that were cut off.
_SCRAPS = frozenset({"rt", "ht", "htt", "www", "nbsp", "quot", "null", "undefined"})
# One character is a word in Chinese, Japanese and Korean.
_LONE_LETTER = regex.compile(r"[^\p{Han}\p{Hangul}]\p{M}?(?<![\p{Devanagari}\p{Thai}].)")
_WORDLIKE = regex.compile(r"[\p{L}\p{N}\p{Emoji_Presentation}]")


def is_stop_word(word: str, language: Language) -> bool:
    """Return whether a word of prose in this language says nothing of a picture."""
    return (
        word in language.function
        or word in _SCRAPS
        or word.endswith("'")
        or (len(word) < 3 and bool(_LONE_LETTER.fullmatch(word) or CHINESE_COUNT.fullmatch(word)))
        or is_slur(word, language)
        or (language.name == ENGLISH and is_club_name(word))
    )


def is_barred(keyword: str) -> bool:
    """Return whether a listed keyword is debris. All else that a person lists is taken as meant."""
    plain = lower_case(keyword)
    is_letter = plain.isalpha() and _LONE_LETTER.fullmatch(plain)
    return (
        bool(is_letter or not _WORDLIKE.search(plain))
        or plain in _SCRAPS
        or is_site_tag(plain)
        or is_contact_detail(plain)
    )
