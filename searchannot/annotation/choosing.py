"""Choose the keywords that a caller asks for from a picture's ranked candidates, and apply a curator's decision."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from searchannot.annotation.ranking import Ranked
from searchannot.annotation.vocabulary import Repertoire
from searchannot.mining.keywords import Stems, mentions, stems_of
from searchannot.mining.proposals import Proposal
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
    #: What the neighbours put forward, if they did; and whether the vocabulary has it.
    proposal: Proposal | None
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
        never = names_of(self.barred)
        return lru_cache(1 << 16)(
            partial(mentions, keywords=never, language=self.language) if never else lambda text: False
        )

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
    (entries, numbers), proposals = (own.tolist() for own in ranked.candidates), ranked.evidence.proposals
    scores, is_listed = ranked.scores.tolist(), repertoire.listed is not None
    is_led = not repertoire.judge or ranked.evidence.standing.lead > 0.5

    def usual_name(entry: int, score: float) -> int:
        """Return a synonym's first name, so that a thing has one. But "anemone" alone may not be a sea anemone."""
        first = repertoire.thesaurus.first_name(entry)
        return first if first in entries and scores[entries.index(first)] >= _AS_LIKELY * score else entry

    def options() -> Iterator[Option]:
        for position in ranked.order[ranked.scores[ranked.order] >= min(request.min_score, LIKELY)].tolist():
            entry, number = entries[position], numbers[position]
            if number < 0 and request.own_words:
                continue
            if number < 0 and not is_listed:
                entry = usual_name(entry, scores[position])
            word = repertoire.word(entry) if is_listed or number < 0 else proposals[number].word
            is_rejected = decision and mentions(word.text, decision.rejected, request.language)
            if not (is_rejected or request.bars(word.text)):
                is_meant = is_listed or (word.is_listed and is_led)
                is_seen = entry >= 0 and bool(repertoire.judge) and scores[position] >= LIKELY
                yield Option(position, word, repertoire.senses(entry), number >= 0, is_seen, is_meant)

    chosen = select(options(), count, fill=bool(request.top))
    chosen.sort(key=lambda option: -ranked.precedence[option.position])
    # Where a paper sets the order, a later keyword may be likelier. No score is overstated for that.
    falling = accumulate((scores[option.position] for option in chosen), min)
    return [
        Choice(
            word.text,
            score,
            proposals[numbers[position]] if is_mined else None,
            entries[position] >= 0,
            repertoire.listed[entries[position]].parents if repertoire.listed else (),
        )
        for (position, word, _, is_mined, *_), score in zip(chosen, falling, strict=True)
        if score >= request.min_score  # So a higher bar gives what filtering a file of the likely keywords would.
    ]
