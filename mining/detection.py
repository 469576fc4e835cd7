"""Find the language of each text of a collection.

A caption is too short for letter statistics, and a model of them takes ten times as long as tokenising does. So a
text's function words and letters name some candidates, and the dictionaries choose among them. Where that leaves a
doubt, the site's and the collection's other texts settle it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from string import printable

import regex

from .languages import ENGLISH, Language, all_languages
from .lemmas import is_known, is_ordinary

# Evidence is counted in function words. One that is short, or also English ("car", "hat", "los"), counts for less.
_WEAK_SIGN, _KNOWN_WORD, _SAME_SITE, _WHOLE_COLLECTION = 0.5, 0.75, 0.6, 0.5
# Once there are many texts, a language is a candidate for all if it has this share. Otherwise it needs two signs.
_MANY_TEXTS, _COMMON = 50, 0.02
# A dictionary takes up to seconds to open, which a few stray texts among many are not worth.
_MOST_STRAYS = 10
_MOST_WORDS, _MOST_CHARACTERS = 60, 500
# A sample is in a language if its dictionary has this share of the commonest words, and this much more than English's.
_FEWEST_SAMPLED, _MOST_SAMPLED, _KNOWN_SHARE, _LEAD = 4, 200, 0.6, 0.2
# A sample in any other language has letters that give it away.
_OFTEN_PLAIN = ("german", "french", "spanish", "italian", "portuguese", "dutch")
_SAMPLED_WORD = regex.compile(r"\b\p{L}{3,30}+\b")


class LanguageFinder:
    """Finds each text's language, and learns from it for the texts that follow."""

    def __init__(self, earlier: Mapping[str, int]) -> None:
        """Start from `earlier`, the number of texts in each language that the collection has already."""
        self._english = all_languages()[ENGLISH]
        self._texts = Counter({all_languages()[name]: count for name, count in earlier.items()})
        self._total = self._texts.total()
        #: The other languages that are common enough to be candidates for every text.
        self._rivals: list[Language] = []
        self._sites: dict[int, Language] = {}
        #: By language, the words that raise no doubt about it. Most texts have no others.
        self._familiar: defaultdict[Language, set[str]] = defaultdict(set)
        self._rank()

    def foresee(self, texts: Sequence[str]) -> None:
        """Count these lower-case texts for the language whose dictionary has most of their words, if one does."""
        sample = Counter(word for text in texts for word in _SAMPLED_WORD.findall(text[:_MOST_CHARACTERS]))
        if len(words := [word for word, _ in sample.most_common(_MOST_SAMPLED)]) < _FEWEST_SAMPLED:
            return

        def share(language: Language) -> float:
            return sum(language.writes(word) and is_known(word, language) for word in words) / len(words)

        best, least = self._english, _KNOWN_SHARE
        if share(best) < least:
            by_letters = [language for language, _ in _count_signs(set("".join(words)) - set(printable)).most_common(3)]
            least = max(least, share(best) + _LEAD)
            best = max([*by_letters, *map(all_languages().__getitem__, _OFTEN_PLAIN)], key=share)
        if share(best) >= least:
            self._learn(best, 0, min(len(texts), _MOST_SAMPLED))

    def usual(self, site: int) -> Language:
        """Return the language to assume on a site, or in the collection as a whole for site 0."""
        return self._sites.get(site, self._usual)

    def is_stray(self, language: Language) -> bool:
        """Return whether the language has so few of many texts that its dictionary stays shut."""
        return language is not self._english and self._texts[language] < min(_MOST_STRAYS, _COMMON * self._total - 1)

    def find(self, text: str, words: Sequence[str], site: int) -> Language:
        """Return the language of a text that has these words."""
        language = self._sites.get(site, self._usual)
        if not self._familiar[language].issuperset(words) and not self._is_english(text, words, language):
            language = self._weigh(text, set(words[:_MOST_WORDS]), site)
        # A text with no sign of its language says nothing of the others'.
        if not language.function.isdisjoint(words) or not (text.isascii() or set(language.letters).isdisjoint(text)):
            self._learn(language, site)
        return language

    def _is_english(self, text: str, words: Sequence[str], usual: Language) -> bool:
        """Tell quickly whether English has no rival for a text, and if so make its words familiar."""
        if self._rivals or usual is not self._english or not text.isascii():
            return False
        familiar = self._familiar[usual]
        has_other_signs = not usual.function.issuperset(_signs().keys() & words)
        if has_other_signs and not all(word in familiar or is_ordinary(word, usual) for word in words):
            return False
        familiar.update(words)
        return True

    def _weigh(self, text: str, words: set[str], site: int) -> Language:
        english, signs = self._english, self._signs_in(text, words)
        least = max(1 + (self._total > _MANY_TEXTS), signs[english] + _WEAK_SIGN, max(signs.values(), default=0) - 1)
        suggested = (language for language, weight in signs.items() if weight >= least)
        candidates = dict.fromkeys([self.usual(site), english, *self._rivals, *suggested])
        if len(candidates) == 1:
            return english
        opened = (language for language in candidates if language.code and not self.is_stray(language))
        known = {language: {word for word in words if is_known(word, language)} for language in opened}
        # A language with no dictionary at hand is given the words that no other knows, unless those are only names.
        strange = words.difference(*known.values())
        strange = strange if 2 * len(strange) >= len(words) or not text.isascii() else set()
        for language in candidates.keys() - known:
            known[language] = set(filter(language.writes, strange)) | (words & language.function)

        def score(language: Language) -> float:
            share = self._texts[language] / (self._total or 1)
            prior = _SAME_SITE * (language is self._sites.get(site)) + _WHOLE_COLLECTION * share
            return signs[language] + _KNOWN_WORD * len(known[language]) + prior

        best = max(candidates, key=score)
        self._familiar[best] |= known[best]
        return best

    def _signs_in(self, text: str, words: set[str]) -> Counter[Language]:
        signs = _count_signs(words)
        # Letters alone are mostly those of a foreign name, so they only add to other evidence.
        for language, weight in () if text.isascii() else _count_signs(set(text) - set(printable)).items():
            if language in signs or not self.is_stray(language):
                signs[language] += weight
        return signs

    def _learn(self, language: Language, site: int, texts: int = 1) -> None:
        self._texts[language] += texts
        self._total += texts
        if site:
            self._sites[site] = language
        if language is not self._usual or self._rivals:
            self._rank()

    def _rank(self) -> None:
        self._usual = max(self._texts, key=self._texts.__getitem__, default=self._english)
        common = (language for language, count in self._texts.items() if count >= _COMMON * self._total)
        rivals = [language for language in common if language is not self._english]
        if not set(rivals) <= set(self._rivals):
            self._familiar.clear()  # They were chosen when there were fewer rivals.
        self._rivals = rivals


def has_foreign_function_word(words: Iterable[str]) -> bool:
    """Return whether a word is a function word of some language, and no English word, as "car" and "hat" are."""
    english, signs = all_languages()[ENGLISH], _signs()
    return any(
        word in signs and not (len(word) > 2 and is_ordinary(word, english)) for word in set(words) - english.function
    )


def _count_signs(marks: set[str]) -> Counter[Language]:
    signs: Counter[Language] = Counter()
    for mark in sorted(marks & _signs().keys()):  # Ties go to the first, so the order must not be a set's.
        signs.update(_weights(mark))
    return signs


@cache
def _signs() -> dict[str, list[Language]]:
    """Return the languages that each function word and special letter speaks for."""
    signs = defaultdict(list)
    for language in dict.fromkeys(all_languages().values()):
        for mark in language.function.union(language.letters):
            signs[mark].append(language)
    return dict(signs)


@lru_cache(1 << 13)
def _weights(mark: str) -> dict[Language, float]:
    english, languages = all_languages()[ENGLISH], _signs()[mark]
    weak = english not in languages and (is_known(mark, english) or (len(mark) < 3 and len(languages) > 1))
    return dict.fromkeys(languages, _WEAK_SIGN if weak else 1.0)
