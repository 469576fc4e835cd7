"""Choose the keywords that a caller asks for from a picture's ranked candidates, and apply a curator's decision."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from searchannot.annotation.ranking import Ranked
from searchannot.annotation.vocabulary import Repertoire
from searchannot.mining.keywords import Stems, mentions, stems_of
from searchannot.mining.scoring import LIKELY
from searchannot.mining.selection import Option, select
from searchannot.mining.word_lists import WordList
from searchannot.results import Keyword
from searchannot.store.decisions import Decision
from searchannot.word_lists import Term, names_of

_AS_LIKELY = 0.7


class Choice(NamedTuple):
    text: str
    score: float
    #: The number of the proposal that the neighbours put forward, or -1; and whether the vocabulary has it.
    proposal: int
    is_entry: bool
    parents: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """Which keywords a caller wants."""

    language: str
    top: int | None = None
    min_score: float = 0.0
    own_words: bool = False
    only: WordList | None = None
    never: WordList | None = None
    #: The terms of those two lists.
    allowed: Sequence[Term] = ()
    barred: Sequence[Term] = ()

    @cached_property
    def bars(self) -> Callable[[str], bool]:
        """From a keyword to whether it is excluded."""
        return lru_cache(1 << 16)(partial(mentions, keywords=names_of(self.barred), language=self.language))

    def term_of(self, keyword: str) -> Term | None:
        """Return the term of the caller's list that a keyword names, if only as a synonym."""
        return self._by_stems.get(stems_of(keyword, self.language))

    @cached_property
    def _by_stems(self) -> dict[Stems, Term]:
        named = [(term.text, term) for term in self.allowed] + [(n, term) for term in self.allowed for n in term.names]
        return {stems_of(name, self.language): term for name, term in reversed(named)}

    def narrowed(self, decision: Decision) -> Decision:
        """Return a decision with only those accepted keywords that the word lists allow, in their spelling."""
        accepted = [text for text in decision.accepted if not self.bars(text)]
        if self.allowed:
            accepted = list(dict.fromkeys(term.text for term in filter(None, map(self.term_of, accepted))))
        return decision.model_copy(update={"accepted": accepted})

    def filed(self, keyword: Keyword) -> Keyword:
        """Return a curator's keyword with the levels above it in the caller's list."""
        term = None if keyword.parents else self.term_of(keyword.text)
        return replace(keyword, parents=term.parents) if term else keyword


def best_of(
    ranked: Ranked, repertoire: Repertoire, request: Request, count: int, decision: Decision | None
) -> list[Choice]:
    """Return up to `count` choices, with falling scores. None is one that the curator rejected."""
    entries, numbers = ranked.candidates.entries.tolist(), ranked.candidates.proposals.tolist()
    words, scores, listed = ranked.evidence.proposals.words, ranked.scores.tolist(), repertoire.listed
    is_listed, is_judged, least = listed is not None, bool(repertoire.judge), min(request.min_score, LIKELY)
    is_led = not is_judged or ranked.evidence.standing.lead > 0.5

    def usual_name(entry: int, score: float) -> int:
        """Return a synonym's first name, so that a thing has one. But "anemone" alone may not be a sea anemone."""
        first = repertoire.thesaurus.first_name(entry)
        is_other = first != entry and first in entries
        return first if is_other and scores[entries.index(first)] >= _AS_LIKELY * score else entry

    def options() -> Iterator[Option]:
        for position in ranked.order[ranked.scores[ranked.order] >= least].tolist():
            entry, number = entries[position], numbers[position]
            if number < 0 and request.own_words:
                continue
            if number < 0 and not is_listed:
                entry = usual_name(entry, scores[position])
            word = repertoire.word(entry) if is_listed or number < 0 else words[number]
            is_rejected = decision and mentions(word.text, decision.rejected, request.language)
            if not (is_rejected or (request.barred and request.bars(word.text))):
                is_meant = is_listed or (word.is_listed and is_led)
                is_seen = entry >= 0 and is_judged and scores[position] >= LIKELY
                yield Option(position, word, repertoire.senses(entry), number >= 0, is_seen, is_meant)

    chosen, precedence = select(options(), count, fill=bool(request.top)), ranked.precedence.tolist()
    choices, score = [], math.inf
    for option in sorted(chosen, key=lambda option: -precedence[option.position]):
        # Where a paper sets the order, a later keyword may be likelier. No score is overstated for that.
        entry, score = entries[option.position], min(score, scores[option.position])
        if score >= request.min_score:  # So a higher bar gives what filtering a file of the likely keywords would.
            parents = listed[entry].parents if listed else ()
            choices.append(Choice(option.word.text, score, numbers[option.position], entry >= 0, parents))
    return choices
