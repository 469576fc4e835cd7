"""A word's dictionary form, which is shown, and its stem, which it shares with its other forms.

Words come in lower case. A stem need not be a word: it only tells which words are one keyword.
"""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import Stemmer

from .languages import ENGLISH, Language

# A stemmer would make one word of niño and niña, and their dictionaries do well without one.
_GENDERED = ("spanish", "portuguese", "catalan", "italian")
# Unicode lists each Hangul syllable first with no final consonant, and then with each of 27.
_KOREAN_FINALS = 28


@cache
def _dictionary(code: str) -> Mapping[str, str]:
    """Return simplemma's lemmas by word. Only the English ones are few enough to unpack."""
    from simplemma.strategies.dictionaries import DEFAULT_DICTIONARY_FACTORY, StreamDictionaryFactory

    factory = DEFAULT_DICTIONARY_FACTORY if code == "en" else StreamDictionaryFactory(cache_max_size=0)
    return factory.get_dictionary(code) if code else {}


def close_dictionaries() -> None:
    """Free the dictionaries, of which a large crawl's stray texts open dozens. Each opens again when it is needed."""
    _dictionary.cache_clear()
    is_known.cache_clear()


@lru_cache(1 << 17)
def is_known(word: str, language: Language) -> bool:
    """Return whether the language's dictionary has the word, if only as a name."""
    dictionary = _dictionary(language.code)
    return bool(dictionary.get(word) or dictionary.get(word.capitalize()))


def may_be_name(word: str, language: Language) -> bool:
    """Return whether the language's dictionary has the word with a capital, as it has "Mark" beside "mark"."""
    return bool(_dictionary(language.code).get(word.capitalize()))


def is_ordinary(word: str, language: Language) -> bool:
    """Return whether the language's dictionary has the word in lower case, and so not only as a name."""
    return _dictionary(language.code).get(word, "").islower()


def form_of(word: str, language: Language) -> str:
    """Return the word as an editor would write it: "dog" for "dogs", but "stairs" and "running" as they are."""
    if word in language.forms:
        return language.forms[word]
    if word in language.plurals or word in language.distinct:
        return word
    if language.particles:
        return _without_particles(word, language)
    dictionary = _dictionary(language.code)
    if language.prefixes and word not in dictionary:
        rests = (word.removeprefix(prefix) for prefix in sorted(language.prefixes, key=lambda p: (len(p), p)))
        word = next((rest for rest in rests if len(rest) > 1 and rest in dictionary), word)
    form = _LEMMATISERS.get(language.name, _lemma)(word, dictionary).lower()
    return word if form != word and _has_inflections(word, language) else form


def stem_of(word: str, language: Language) -> str:
    """Return what all forms of the word have in common."""
    return stem_of_form(form_of(word, language), language)


def stem_of_form(form: str, language: Language) -> str:
    """Return the stem of a word that is in its dictionary form already."""
    if language.name == ENGLISH:
        return _english_stem(form, language)
    if language.name in _STEMMED and not (language.name in _GENDERED and is_known(form, language)):
        form = Stemmer.Stemmer(language.name, 0).stemWord(form) or form  # Threads cannot share a stemmer.
    return form.replace("ı", "i")  # Keyboards without Turkish letters write both as i.


def _english_stem(form: str, english: Language) -> str:
    """Return an English word without its inflection.

    A stemmer alone would go too far: animals are not animation, nor is an organ organic.
    """
    if form in english.distinct or form in english.forms or not form.endswith(("s", "ing", "ed")):
        return form
    if not (lemma := _dictionary(english.code).get(form)):
        return form if form.endswith(("ss", "us", "is")) or len(form) < 4 else form.removesuffix("s")
    # The dictionary has old spellings for some verbs, such as "playe". There the stemmer's shorter word is right.
    stem = str(Stemmer.Stemmer(ENGLISH, 0).stemWord(form))
    return stem if len(stem) >= len(lemma) - 1 and form[-1] != "s" and is_ordinary(stem, english) else lemma.lower()


def _lemma(word: str, dictionary: Mapping[str, str]) -> str:
    """Return a word's dictionary form.

    A lemma that only lengthens the word is mostly a verb made from it, as Dutch stranden is from strand.
    """
    lemma = dictionary.get(word) or dictionary.get(word.capitalize()) or word
    return word if lemma.startswith(word) else lemma


def _has_inflections(word: str, language: Language) -> bool:
    """Tell whether other words are inflections of this one.

    The dictionary takes gelato to gelare (to freeze), but also gelati to gelato, so that is a word of its own.
    """
    changes = (inflection.split(">") for inflection in language.inflections)
    forms = (word.removesuffix(old) + new for old, new in changes if word.endswith(old))
    return word in map(_dictionary(language.code).get, forms)


def _without_particles(word: str, korean: Language) -> str:
    """Return a Korean word without its particle.

    Korean has no dictionary here, but most particles have one form after a vowel and another after a consonant.
    """
    for length in range(len(word) - 1, 0, -1):
        noun, particle = word[:-length], word[-length:]
        after = "C" if (ord(noun[-1]) - ord("가")) % _KOREAN_FINALS else "V"
        if particle in korean.particles or after + particle in korean.particles:
            return noun if noun in korean.distinct else noun.removesuffix("들") or noun
    return word


def _english_singular(word: str, dictionary: Mapping[str, str]) -> str:
    """Return a word's singular. Other inflections stay, since a rose did not rise and grilled fish is not a grill."""
    if not word.endswith(("s", "men")):
        return word
    start, hyphen, last = word.rpartition("-")
    return dictionary.get(word) or start + hyphen + dictionary.get(last, last)


def _german_lemma(word: str, dictionary: Mapping[str, str]) -> str:
    """Return a German word's dictionary form.

    Without capitals, a word is taken for an adjective if it can be one, then for a noun, and last for a verb.
    """
    plain = dictionary.get(word)
    if plain and word.startswith(plain) and not plain.endswith(("en", "ern", "eln")):
        return plain
    return dictionary.get(word.capitalize()) or plain or word


def _romance_lemma(word: str, dictionary: Mapping[str, str]) -> str:
    """Return the dictionary form of a word in a Romance language.

    These dictionaries take many a plural to a verb or to the masculine, so its singular is looked up instead.
    """
    lemma = _lemma(word, dictionary)
    is_plural = word.endswith(("as", "es")) and lemma != word and dictionary.get(word[:-1]) == word[:-1]
    return word[:-1] if is_plural and not word.startswith(lemma.removesuffix("z")) else lemma


_STEMMED = frozenset(Stemmer.algorithms())
_LEMMATISERS: dict[str, Callable[[str, Mapping[str, str]], str]] = {
    ENGLISH: _english_singular,
    "german": _german_lemma,
    **dict.fromkeys(("french", "spanish", "portuguese"), _romance_lemma),
}
