"""Join a caller's word list to the built-in vocabulary, so that P2 carries votes along its synonyms and levels too."""

import logging
import re
from collections.abc import Sequence
from functools import lru_cache

from searchannot.mining.keywords import WORD
from searchannot.mining.languages import ENGLISH, all_languages, languages_in
from searchannot.mining.lemmas import is_known
from searchannot.mining.thesaurus import Thesaurus
from searchannot.word_lists import Term, names_of

_log = logging.getLogger(__name__)
#: In the names of the models whose text towers read many languages.
_MULTILINGUAL = re.compile("siglip2|multilingual|i18n|xlm", re.IGNORECASE)
#: How many of a term's names help to tell the sense of another.
_CONTEXT = 8


def joined(built_in: Thesaurus, terms: Sequence[Term], language: str) -> tuple[Thesaurus, dict[int, Term]]:
    """Return the thesaurus with the names that it lacked and the list's links, and the term of each listed entry.

    Where terms share a name, it goes to the first that has it as its own, and not as a synonym.
    """
    # In a German list, "Boot" is not the English word.
    is_foreign = is_foreign_list(terms)
    is_mined_in_english = languages_in(language)[0].name == ENGLISH
    senses, new_entries, synonyms = built_in.senses.tolist(), dict[str, int](), list[list[str]]()
    by_name, by_synonym = dict[int, Term](), dict[int, Term]()
    for term in terms:
        names = term.names
        found = [built_in.entries_near(name, {*term.parents, *names[:_CONTEXT]} - {name}) for name in names]
        found[0] = () if is_foreign else found[0]
        # The model is better asked in English, if there is such a synonym and no collection to match the other names.
        is_translated = is_foreign and is_mined_in_english and any(found)
        unknown = []
        for number, (name, entries) in enumerate(zip(names, found, strict=True)):
            if not (entries or is_translated or name.lower() in new_entries):
                new_entries[name.lower()] = len(senses)
                senses.append(len(built_in.broader) + len(synonyms))
                unknown.append(name)
            for entry in entries if entries or is_translated else [new_entries[name.lower()]]:
                (by_synonym if number else by_name).setdefault(entry, term)
        synonyms += [unknown] if unknown else []
    listed = by_name | {entry: term for entry, term in by_synonym.items() if entry not in by_name}
    heads = {(*term.parents, term.text): senses[entry] for entry, term in reversed(listed.items())}
    links = [(senses[entry], above) for entry, term in listed.items() for above in _above(term.parents, heads)]
    return built_in.extended(synonyms, links, language), listed


def with_synonyms(built_in: Thesaurus, barred: Sequence[Term], allowed: Sequence[Term]) -> tuple[Term, ...]:
    """Return the barred terms and the vocabulary's other names for them, but for those that are allowed by name."""
    names = () if is_foreign_list(barred) else names_of(barred)
    spared = {name.lower() for name in (*names, *names_of(allowed))}
    others = dict.fromkeys(other for name in names for other in built_in.synonyms_of(name))
    return (*barred, *(Term(other) for other in others if other.lower() not in spared))


def is_foreign_list(terms: Sequence[Term]) -> bool:
    return _are_most([term for term in terms if not _is_english(term.text)], terms)


def is_multilingual(model: str) -> bool:
    return bool(_MULTILINGUAL.search(model))


@lru_cache(8)
def warn_if_unreadable(terms: tuple[Term, ...], model: str) -> None:
    """Say so, once, if most of a list is in a language that the model's text tower does not read."""
    foreign = [] if is_multilingual(model) else [t.text for t in terms if not any(map(_is_english, t.names))]
    if _are_most(foreign, terms):
        _log.warning(
            "%s of the word list's %s terms are not English, such as %s, and %s reads little else. The preset "
            "multilingual reads many languages: give --config multilingual, or build the collection with that.",
            *(f"{len(some):,}" for some in (foreign, terms)),
            " and ".join(map(repr, foreign[:2])),
            model,
        )


def _above(parents: tuple[str, ...], heads: dict[tuple[str, ...], int]) -> list[int]:
    """Return the sense of the nearest of these levels that is a term, if any is."""
    return [heads[parents[:depth]] for depth in range(len(parents), 0, -1) if parents[:depth] in heads][:1]


def _is_english(name: str) -> bool:
    english = all_languages()[ENGLISH]
    return all(is_known(word, english) for word in WORD.findall(name.lower()) if word.isalpha())


def _are_most(some: Sequence[object], terms: Sequence[Term]) -> bool:
    """Tell whether `some` are most of a list's terms, and more than two.

    An English list has its names of people and places, so one or two strange words show nothing.
    """
    return len(some) > max(2, len(terms) / 2)
