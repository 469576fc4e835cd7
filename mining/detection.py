"""Find the language of each text of a collection.

A caption is too short for letter statistics, and a model of them takes ten times as long as tokenising does. So a
text's function words and letters name some candidates, and the dictionaries choose among them. Where that leaves a
doubt, the site's and the collection's other texts settle it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from .languages import ENGLISH, Language, all_languages
from .lemmas import is_known

# Evidence is counted in function words. One that is short, or also English ("car", "hat", "los"), counts for less.
_WEAK_SIGN, _KNOWN_WORD, _SAME_SITE, _WHOLE_COLLECTION = 0.5, 0.75, 0.6, 0.5
# A language needs one sign to be considered, but two if it is under this share of many texts.
_RARE, _MANY_TEXTS = 0.02, 50
_MOST_WORDS = 60


class LanguageFinder:
    """Finds each text's language, and learns from it for the texts that follow."""

    def __init__(self, earlier: Mapping[str, int]) -> None:
        """`earlier` weighs the languages that the collection has already."""
        self._english = all_languages()[ENGLISH]
        self._texts = Counter({all_languages()[name]: count for name, count in earlier.items()})
        self._usual = max(self._texts, key=self._texts.__getitem__, default=self._english)
        self._sites: dict[int, Language] = {}
        #: By language, the words that raise no doubt about it. Most texts have no others.
        self._familiar: defaultdict[Language, set[str]] = defaultdict(set)

    def usual(self, site: int) -> Language:
        """Return the language to assume on a site, or in the collection as a whole for site 0."""
        return self._sites.get(site, self._usual)

    def find(self, text: str, words: Sequence[str], site: int) -> Language:
        """Return the language of a text that has these words."""
        language = self._sites.get(site, self._usual)
        if not self._familiar[language].issuperset(words):
            language = self._weigh(text, set(words[:_MOST_WORDS]), site)
        # A text with no sign of its language says nothing of the others'.
        if not language.function.isdisjoint(words) or not (text.isascii() or set(language.letters).isdisjoint(text)):
            self._learn(language, site)
        return language

    def _weigh(self, text: str, words: set[str], site: int) -> Language:
        signs: Counter[Language] = Counter()
        marks = words if text.isascii() else words | {letter for letter in text if not letter.isascii()}
        for mark in sorted(marks & _signs().keys()):
            signs.update(_weights(mark))
        total = self._texts.total()
        common = [language for language, count in self._texts.items() if count >= _RARE * total]
        least = max(1 + (total > _MANY_TEXTS), signs[self._english] + _WEAK_SIGN, max(signs.values(), default=0) - 0.5)
        suggested = [language for language, weight in signs.items() if weight >= least]
        candidates = list(dict.fromkeys([self.usual(site), self._english, *common, *suggested]))

        def score(language: Language) -> float:
            known = sum(is_known(word, language) if language.code else _is_own(word, language) for word in words)
            prior = _SAME_SITE * (language is self._sites.get(site)) + _WHOLE_COLLECTION * self._share(language)
            return signs[language] + _KNOWN_WORD * known + prior

        if len(candidates) == 1:
            self._familiar[self._english] |= words
            return self._english
        best = max(candidates, key=score)
        self._familiar[best].update(word for word in words if is_known(word, best))
        return best

    def _share(self, language: Language) -> float:
        return self._texts[language] / (self._texts.total() or 1)

    def _learn(self, language: Language, site: int) -> None:
        if language not in self._texts:
            self._familiar.clear()  # They were chosen when this language was no rival.
        self._texts[language] += 1
        if language is not self._usual and self._texts[language] > self._texts[self._usual]:
            self._usual = language
        if site:
            self._sites[site] = language


def _is_own(word: str, language: Language) -> bool:
    """Guess whether a word belongs to a language that has no dictionary."""
    return not word.isascii() and language.writes(word)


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
