"""Join a caller's word list to the built-in vocabulary, so that P2 carries votes along its synonyms and levels too."""

import logging
import re
from collections.abc import Sequence
from functools import lru_cache

from searchannot.mining.keywords import WORD
from searchannot.mining.languages import ENGLISH, all_languages, languages_in
from searchannot.mining.lemmas import is_known
from searchannot.mining.thesaurus import Thesaurus
from searchannot.word_lists import Term

_log = logging.getLogger(__name__)
#: In the names of the models whose text towers read many languages.
_MULTILINGUAL = re.compile("siglip2|multilingual|i18n|xlm", re.IGNORECASE)


def joined(built_in: Thesaurus, terms: Sequence[Term], language: str) -> tuple[Thesaurus, dict[int, Term]]:
    """Return the thesaurus with the names that it lacked and the list's links, and the term of each listed entry.

    Where terms share a name, it goes to the first that has it as its own, and not as a synonym.
    """
    # In a German list, "Boot" is not the English word.
    is_foreign = _are_most([term for term in terms if not _is_english(term.text)], terms)
    is_mined_in_english = languages_in(language)[0].name == ENGLISH
    own: dict[int, Term] = {}
    by_synonym: dict[int, Term] = {}
    synonyms: list[list[str]] = []
    senses: dict[tuple[str, ...], list[int]] = {}
    next_entry = len(built_in.names)
    for term in terms:
        found = [built_in.entries_near(name, (*term.parents, *set(term.names) - {name})) for name in term.names]
        found[0] = () if is_foreign else found[0]
        senses[*term.parents, term.text] = own_senses = [int(built_in.senses[e]) for entries in found for e in entries]
        # The model is better asked in English, if there is such a synonym and no collection to match the other names.
        is_translated = is_foreign and is_mined_in_english and own_senses
        if unknown := [number for number, entries in enumerate(found) if not (entries or is_translated)]:
            own_senses.append(len(built_in.broader) + len(synonyms))
            synonyms.append([term.names[number] for number in unknown])
        for number in unknown:
            found[number], next_entry = (next_entry,), next_entry + 1
        for number, entries in enumerate(found):
            for entry in entries:
                (by_synonym if number else own).setdefault(entry, term)
    links = [(sense, above) for path, below in senses.items() for above in _above(path, senses) for sense in below]
    return built_in.extended(synonyms, links, language), by_synonym | own


@lru_cache(8)
def warn_if_unreadable(terms: tuple[Term, ...], model: str) -> None:
    """Say so, once, if most of a list is in a language that the model's text tower does not read."""
    foreign = [] if _MULTILINGUAL.search(model) else [t.text for t in terms if not any(map(_is_english, t.names))]
    if _are_most(foreign, terms):
        _log.warning(
            "%s of the word list's %s terms are not English, such as %s, and %s reads little else. The preset "
            "multilingual reads many languages: give --config multilingual, or build the collection with that.",
            *(f"{len(some):,}" for some in (foreign, terms)),
            " and ".join(map(repr, foreign[:2])),
            model,
        )


def _above(path: tuple[str, ...], senses: dict[tuple[str, ...], list[int]]) -> list[int]:
    """Return the first sense of the nearest level above a term that is not a category."""
    return next((senses[path[:depth]][:1] for depth in range(len(path) - 1, 0, -1) if path[:depth] in senses), [])


def _is_english(name: str) -> bool:
    english = all_languages()[ENGLISH]
    return all(is_known(word, english) for word in WORD.findall(name.lower()) if word.isalpha())


def _are_most(some: Sequence[object], terms: Sequence[Term]) -> bool:
    """An English list has its names of people and places, so one or two strange words show nothing."""
    return len(some) > max(2, len(terms) / 2)
