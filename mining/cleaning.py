"""Turn web text into plain words: mend its encoding, open its slugs and hashtags, and drop markup and addresses."""

import html
import re
import unicodedata
from functools import lru_cache
from string import ascii_lowercase
from urllib.parse import unquote

import regex

from .debris import is_site_tag
from .languages import ENGLISH, all_languages
from .lemmas import is_known

#: Stands for the space in a name with a number, which is one word. Normalising has left no others.
NAME_SPACE = "\xa0"

_BREAKING_TAG = regex.compile(r"</?(?:br|p|div|li|ul|ol|h\d|t[dhr]|table|figcaption|img)\b[^<>]*>", regex.I)
_LINK = regex.compile(r"</?(?:a|span)\b[^<>]*>", regex.I)
_TAG = regex.compile(r"</?[a-z][^<>]*>", regex.I)
_FORUM_TAG = re.compile(r"\[/?(?:b|i|u|url|img)\b[^\[\]]{0,300}\]", re.I)
#: A picture's size, that it is original content, or where else it was posted.
_POSTERS_NOTE = re.compile(r"[\[(] ?(?:\d{1,5} ?[x×] ?\d{1,5}|o[cs]|oc ?/ ?os|x-?post[^\])]{0,60}) ?[\])]", re.I)
_SCRIPT = regex.compile(r"<(script|style)\b.*?(?:</\1\s*>|$)|<!--.*?(?:-->|$)", regex.I | regex.S)
_HASHTAG = regex.compile(r"#(\w+)")
_WORD_START = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{Ll}{4})(?=\d+(?![^\W_]))")
# Text without spaces runs straight into an address, so these end where the Latin script does.
_ADDRESS = regex.compile(
    r"""(?<![\p{Latin}\d._%+-])(?:
        (?:https?\b|ftp:|www\.)[!-~]*+
      | [a-z\d.-]{1,200}\.[a-z]{2,6}/[!-~]*+
      | [\p{Latin}\d._%+-]*+(?:@|\s?[\[(]at[\])]\s?)[\p{Latin}\d._-]++       # e-mail addresses and handles
      | [\p{Latin}\d._%+-]{1,200}\.                                       # host names
        (?:com|org|net|edu|gov|info|io|co|uk|de|fr|ru|ca|au|nl|es|jp|cn|br|pl|eu|tv|ly)\b
      | /?[ru]/\w++
    )""",
    regex.X | regex.I,
)
_FILE_NAME = regex.compile(
    r"""(?<![\w.%+-])([\w.%+-]{1,200})
        \.(?:jpe?g|png|gif|webp|avif|bmp|svg|tiff?|heic|cr2|nef|dng|psd|eps|pdf|html?|php)\b""",
    regex.X | regex.I,
)
_FILE_NAME_GAP = regex.compile(r"[.+-]|(?<![^\W_])(?:scaled|thumb(?:nail)?|copy|final)$", regex.I)
# A file's name without its extension: RedFoxInSnow, red+fox, red%20fox, sunset02. McDonald is not one.
_BARE_NAME = regex.compile(r"(?=[\w%+-]{1,200}$).*?(?:\p{Ll}\p{Lu}\p{Ll}++\p{Lu}|\w\+\w|%\d|\p{Ll}{4}\d)")
_HYPHENATED = regex.compile(r"(?<!\w|\w-)\w++(?:-++\w++)++")
_NUMBERED = regex.compile(
    r"""\b(\p{L}{2,20}+)[ ]([A-Za-z]?[1-9]\d{0,3}+)(?:-\d00)?\b  # A Boeing 747-400 is a Boeing 747.
        (?![%°'"×-]|[.,:/]\d|[ ](?:x|by|[cmk]?m|[mk]?g|ml|oz|lbs?|px|ft|inch\w*|years?|pack|pcs|pieces?)\b)""",
    regex.X,
)
# After these words a number is always part of a name.
_TAKES_A_NUMBER = regex.compile(
    r"""route|highway|hwy|interstate|motorway|autobahn|pier|apollo|soyuz|boeing|airbus|cessna|porsche|fiat|peugeot
      |formula|iphone|playstation|xbox""",
    regex.X | regex.I,
)
# After these it never is.
_COUNTS = regex.compile(
    r"""(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.?|january|february|march|april|may|june|july|august
      |(?:septem|octo|novem|decem)ber|top|best|page|day|week|part|size|age|aged|no|nr|number|vol|fig|figure|slide
      |chapter|episode|season|step|set|pack|item|lot|untitled|scan|iso|least""",
    regex.X | regex.I,
)
_YEAR = regex.compile(r"(?:1[5-9]|20)\d\d")
#: The commonest boilerplate, which even a collection too small for statistics should lose.
_FORMULA = regex.compile(
    r"""\bx-?post(?:ed)?\b
      | \b(?:img|imgp|dsc[fn]?|dcim|pxl|mg|gopr|dji|pict|cimg|sam)[_-]?\d\w*+ | \b(?:img|dsc[fn]?)(?:\b|_)
      | \b(?:royalty[ -]free|all\ rights\ reserved|image\ may\ contain|click\ (?:here|to\ \w++)|copyright|jpe?g|png)\b
      | \b(?:on\ top|top\ of|en\ train\ de)\b  # Idioms, whose nouns are not in the picture
      | \b(?:getty\ images|shutterstock|alamy|istock(?:photo)?|dreamstime)\b
      | \b(?:stock\ )?(?:photo|photograph|picture|pic|image)s?\b
      | \bstock\ (?:photography|footage|illustrations?|vectors?)\b
    """,
    regex.X,
)
_ABBREVIATION = regex.compile(r"\b(st|ste|mt|ft|pt|dr|mr|mrs)\.(?= )")
# Those are slow, and most texts have nothing for them. These find, quickly, a part of whatever they match.
_MAY_HAVE_ADDRESS = re.compile(r"[@/]|\.[a-z]|http|ftp:|www\.|at[\])]")
_MAY_HAVE_NUMBER = re.compile(r" [A-Za-z]?[1-9]")
_MAY_HAVE_FORMULA = re.compile(
    r"post|img|dsc|royalty|rights|copyright|click|jp|png|stock|alamy|dreamstime|photo|pic|image"
    r"|dcim|pxl|mg[^a-z ]|gopr|dji|sam[^a-z ]|top|train de"
)
# A text of only letters, spaces and commas can match any of them only if it has one of these words.
_PLAIN_CHARACTERS = f"{ascii_lowercase} ,".encode()
_SUSPECT_WORDS = frozenset(
    """www http https xpost xposted img dsc dscf dscn royalty rights click copyright jpg jpeg png top train getty
    shutterstock alamy istock istockphoto dreamstime stock photo photos photograph photographs picture pictures pic
    pics image images
    """.split()  # noqa: SIM905
)
# ftfy leaves three kinds of mojibake alone: a mark that lost its last byte, what was put in lower case afterwards,
# and a single letter at the end of a word.
_BROKEN_MARK = regex.compile(r"â€[\W\x80-\x9fœžšˆ]??(?=[\w\s]|$)")
_LOWERED_MOJIBAKE = regex.compile(r"ã[¡-ª¬-º¼-¿ÿœšž]")
_BROKEN_WORD = regex.compile(r"\p{Ll}[Â-ÅÈ](?!\p{Ll})|\ufffd|[Â-ñ][^\P{L}\p{Latin}]|[^\P{L}\p{Latin}][Â-ñ]")
_CHUNK = regex.compile(r"[^\t-\r ]{1,200}")
_TURKISH_CAPITAL = regex.compile(r"I(?!MG(?!\p{L}))")
_TURKISH_ENDING = regex.compile(r"(?<=\w)['’]\p{L}+")
# The soft hyphen, Hebrew's and Arabic's vowel signs, and Arabic's stretching stroke.
_OPTIONAL_MARKS = re.compile("[\xad\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652\u0640]")
_TAG_GAP = regex.compile(r"(?<=\S\S)_(?=\S)|(?<=\w)_(?=\w\w)")
_LONGEST_JOINED = 30


def plain_runs(prose: str) -> list[list[str]] | None:
    """Return the words between a text's commas if it needs no cleaning, as most captions do not."""
    plain = prose.rstrip(". ").lower()
    if not prose.isascii() or " " not in plain or plain.encode().translate(None, _PLAIN_CHARACTERS):
        return None
    if "," not in plain:
        return [words] if _SUSPECT_WORDS.isdisjoint(words := plain.split()) else None
    runs = [words for part in plain.split(",") if (words := part.split())]
    return runs if all(map(_SUSPECT_WORDS.isdisjoint, runs)) else None


def clean_prose(prose: str) -> str:
    """Return the text in lower case, with a full stop wherever something was taken out."""
    if "&" in prose:
        prose = html.unescape(html.unescape(prose))  # Crawls are often escaped twice.
    if not prose.isascii():
        prose = unicodedata.normalize("NFKC", mended(prose))
    if "<" in prose:
        prose = _TAG.sub("", _BREAKING_TAG.sub(".", _LINK.sub(" ", _SCRIPT.sub(".", prose))))
    if "[" in prose or "(" in prose:
        prose = _FORUM_TAG.sub("", _POSTERS_NOTE.sub(".", prose))
    if _MAY_HAVE_ADDRESS.search(prose.lower()):
        prose = _FILE_NAME.sub(lambda name: _name_words(name[1]), _ADDRESS.sub(".", prose))
    if " " not in prose and _BARE_NAME.match(prose):
        prose = _name_words(prose)
    if "#" in prose:
        prose = _HASHTAG.sub(lambda tag: f"#{_hashtag_words(tag[1])}#", prose)
    if "-" in prose:
        prose = _HYPHENATED.sub(_slug_words, prose)
    if _MAY_HAVE_NUMBER.search(prose):
        prose = _NUMBERED.sub(_numbered_name, prose)
    prose = _lowered(prose)
    if ". " in prose:
        prose = _ABBREVIATION.sub(r"\1", prose)
    return _FORMULA.sub(".", prose) if _MAY_HAVE_FORMULA.search(prose) else prose


def tidy_keyword(keyword: str) -> str:
    r"""Return a person's keyword without what its software did to it: `bow_\(weapon\)` is "bow (weapon)"."""
    keyword = keyword if keyword.isascii() else mended(keyword)
    if tag := _HASHTAG.fullmatch(keyword):
        keyword = _hashtag_words(tag[1])
    return _TAG_GAP.sub(" ", keyword).replace("\\(", "(").replace("\\)", ")").strip()


def lower_case(text: str) -> str:
    """Return the text in lower case, with one way to write each letter."""
    return _lowered(unicodedata.normalize("NFKC", text))


def turkish_case(text: str) -> str:
    """Prepare Turkish for lower-casing: I becomes ı, and a name loses the ending after its apostrophe."""
    return _TURKISH_ENDING.sub("", _TURKISH_CAPITAL.sub("ı", text))


def unscrambled(text: str) -> str:
    """Return the text as it was before it was read in the wrong encoding, where that can be told."""
    if text.isascii():
        return text
    from ftfy import fix_encoding  # It is slow to import, and English seldom needs it.

    return fix_encoding(text)


def mended(text: str) -> str:
    """Undo mojibake, and drop the words that are past repair."""
    from ftfy.badness import is_bad

    def is_broken(part: str) -> bool:
        return is_bad(part) or bool(_BROKEN_WORD.search(part))

    if not is_broken(text := _LOWERED_MOJIBAKE.sub(_raised, text)):
        return text
    text = _BROKEN_MARK.sub("'", unscrambled(text))
    return _CHUNK.sub(lambda chunk: "." if is_broken(fixed := unscrambled(chunk[0])) else fixed, text)


def _raised(pair: regex.Match[str]) -> str:
    return pair[0].upper() if pair[0][1] in "ÿœšž" else "Ã" + pair[0][1]


def _lowered(text: str) -> str:
    if not text.isascii():  # İ would become an i with a second dot.
        text = _OPTIONAL_MARKS.sub("", text.replace("İ", "i").replace("i\u0307", "i").replace("’", "'"))
    return text.lower()


def _name_words(name: str) -> str:
    spaced = _WORD_START.sub(" ", unquote(name, errors="ignore"))
    return f"\n{_FILE_NAME_GAP.sub(' ', spaced)}\n"


def _slug_words(hyphenated: regex.Match[str]) -> str:
    """Open a slug, but not a compound such as "t-shirt" or "state-of-the-art"."""
    parts = [part for part in hyphenated[0].split("-") if part]
    alone = len(hyphenated.string) < len(hyphenated[0]) + 4 and (len(parts) > 2 or min(map(len, parts)) > 2)
    numbered = parts[-1].isdigit() and (len(parts[-1]) + len(parts) > 5 or len(parts[0]) > 5)
    return f" {' '.join(parts)}" if alone or numbered or len(parts) > 4 else hyphenated[0]


def _numbered_name(match: regex.Match[str]) -> str:
    word, number = match.groups()
    name = word + NAME_SPACE + number
    if _TAKES_A_NUMBER.fullmatch(word) and not _YEAR.fullmatch(number):
        return name
    is_capitalised = word[0].isupper() and word.lower() not in all_languages()[ENGLISH].function
    if is_capitalised and len(number) > 1 and not (_COUNTS.fullmatch(word) or _YEAR.fullmatch(number)):
        return f"{word}\n{name}\n"  # It may be "Tupolev 154" or "Sunset 12". Only a real name will recur.
    return match[0]


@lru_cache(1 << 14)
def _hashtag_words(tag: str) -> str:
    if is_site_tag(tag.lower()):
        return ""
    words = _WORD_START.sub(" ", tag)
    return " ".join(_english_words(tag.lower())) or tag if words == tag and tag.isascii() else words


def _english_words(joined: str) -> list[str]:
    """Cut letters into the fewest and commonest English words, if they can be."""
    english = all_languages()[ENGLISH]
    if len(joined) > _LONGEST_JOINED or is_known(joined, english):
        return []
    common = english.function | english.vague | english.short
    cuts: dict[int, list[str]] = {0: []}
    for end in range(2, len(joined) + 1):
        # The dictionary has so many rare short words that nearly any letters could be cut into them.
        ways = (
            [*words, word]
            for start, words in cuts.items()
            if len(word := joined[start:end]) > 1 and (word in common or (len(word) > 3 and is_known(word, english)))
        )
        if best := min(ways, key=lambda words: (len(words), -len(common.intersection(words))), default=None):
            cuts[end] = best
    return cuts.get(len(joined), [])
