"""Search the page's pictures: for those that have some words, or by their likeness to a sentence."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from searchannot.indexing.arrays import Floats, Ints
from searchannot.store.decisions import LONGEST_KEYWORD, Decision
from searchannot.web import replies
from searchannot.web.edition import Decided, Edition
from searchannot.web.intake import Intake
from searchannot.web.words import sought_in, terms_in
from searchannot.web.worklist import Worklist


class Match(NamedTuple):
    """Why a search by words lists a picture."""

    #: What it is ordered by. A decision leaves that alone, so that no picture moves while it is reviewed.
    score: float
    #: None if a curator has ruled the words out.
    origin: replies.Origin | None


def by_words(
    edition: Edition, worklist: Worklist, search: str, decided: list[Decided], *, on_the_spot: bool
) -> dict[int, Match]:
    """Return the pictures that have every telling word of a search, from a curator, in their text or by mining."""
    language = edition.collection.store.language
    mined = edition.mined(search) if on_the_spot and len(search) <= LONGEST_KEYWORD else {}
    spotted = {row: Match(score, "mined") for row, score in mined.items() if edition.keys[row] >= 0}

    def having(term: str) -> dict[int, Match]:
        def is_in(texts: Iterable[str]) -> bool:
            return any(term in terms_in(text, language) for text in texts)

        found = {~position: Match(score, "mined") for position, score in worklist.with_term(term).items()}
        found |= spotted | dict.fromkeys(edition.keys[edition.texts.rows_with(term)].tolist(), Match(1, "text"))
        for decision, key, _ in decided:
            score, origin = found.get(key, Match(1, None))
            is_known = key < 0 or decision.shown is not None
            if is_in(decision.accepted):
                found[key] = Match(score, "curator")
            elif is_in(text for text in decision.rejected if " " not in text):
                found[key] = Match(score, None)
            elif origin != "text" and is_known and (origin or is_in(one.text for one in decision.shown or ())):
                found[key] = Match(score, "mined" if is_in(keywords_of(decision, key, worklist, language)) else None)
        return found

    words = sought_in(search, language)
    return reduce(_both, (reduce(_either, (reduce(_both, map(having, way)) for way in ways)) for ways in words))


def by_meaning(edition: Edition, intake: Intake, sentence: str, keys: Ints) -> Ints:
    """Return the worklist's keys and the collection's best few hundred, the likest to a sentence first."""
    if (name := (sentence, intake.worklist.version)) not in edition.likeness:
        edition.likeness[name] = _likeness(edition, intake, sentence)
    likeness, positions = edition.likeness[name], ~keys[keys < 0]
    positions = positions[positions < len(likeness)]
    positions = positions[np.isfinite(likeness[positions])]
    stored = edition.described(sentence) if (keys >= 0).any() else {}
    rows = keys[np.isin(keys, list(stored))]
    cosines = np.concatenate([likeness[positions], [stored[row] for row in rows.tolist()]])
    return np.concatenate([~positions, rows])[np.argsort(-cosines, kind="stable")]


def keywords_of(decision: Decision, key: int, worklist: Worklist, language: str) -> list[str]:
    """Return the keywords that a decided picture is exported with."""
    written = worklist[~key].annotation.keywords if key < 0 and decision.shown is None else ()
    return [keyword.text for keyword in decision.applied_to(decision.as_shown(written), language)]


def _likeness(edition: Edition, intake: Intake, sentence: str) -> Floats:
    """Return each worklist entry's cosine to a sentence, and ask for the vectors that are missing."""
    meaning = edition.collection.encoder.text_tower(sentence)  # type: ignore[attr-defined]
    segments, likeness, missing = edition.collection.store.segments, np.full(len(edition.rows), -np.inf), []
    positions = intake.worklist.in_order()
    for position in positions[positions < len(likeness)].tolist():
        row = int(edition.rows[position])
        if (vector := segments.vector(row) if row >= 0 else intake.worklist.vector(position)) is None:
            missing.append(position)
        elif vector.size:
            likeness[position] = vector @ meaning / np.linalg.norm(vector)
    intake.unencoded = intake.unencoded or missing
    return likeness


def _either(one: dict[int, Match], other: dict[int, Match]) -> dict[int, Match]:
    return one | {key: match for key, match in other.items() if match.origin or key not in one}


def _both(one: dict[int, Match], other: dict[int, Match]) -> dict[int, Match]:
    """Return the pictures that both have, each with the weaker of its two matches."""
    weakness = (None, "mined", "text", "curator").index
    return {
        key: Match(min(own.score, other[key].score), min(own.origin, other[key].origin, key=weakness))
        for key, own in one.items()
        if key in other
    }
