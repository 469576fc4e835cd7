"""Score a collection's keywords against the text that pictures already have.

A keyword list is compared whole. Against captions the unit is the content word, stemmed: the truth is
the words that two captions share (or all of a single caption's), and the prediction is the first
distinct words of the keywords, so that long phrases gain nothing.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from nltk.stem import PorterStemmer

from searchannot.errors import SourceError
from searchannot.fitting.scores import Scores, calibration_error, score_keywords
from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.results import Annotation
from searchannot.sources.fields import Columns

DEEPEST = 10
_CALIBRATED_TOP = 5
# This list and the stemmer define the measure, so they are apart from the miner's, which may change.
_DETERMINERS = "the a an another other some each both one this that these those s very"
_PRONOUNS = "he him his she her it its they them their there who what which"
_VERBS_AND_CONJUNCTIONS = "is are be been being has have and or but as while during"
_PREPOSITIONS = """of for with by from to at in into inside on onto off out outside up down over under underneath above
    below about around across along alongside through past toward towards against after behind beside between near
    next front"""
_FUNCTION_WORDS = frozenset(f"{_DETERMINERS} {_PRONOUNS} {_VERBS_AND_CONJUNCTIONS} {_PREPOSITIONS}".split())
_stem = cache(PorterStemmer().stem)


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` measured."""

    #: For the top 1 to 10 keywords.
    scores: tuple[Scores, ...]
    #: The expected calibration error of the first five keywords' scores.
    calibration_error: float


@dataclass(frozen=True)
class Truth:
    words: frozenset[str]
    from_list: bool

    @classmethod
    def of(cls, texts: Sequence[Text]) -> "Truth":
        if listed := {text.content.lower() for text in texts if text.field == KEYWORDS}:
            return cls(frozenset(listed), True)
        uses = Counter(word for text in texts for word in set(_content_words(text.content)))
        return cls(frozenset(word for word, count in uses.items() if count >= min(2, len(texts))), False)

    def units(self, keyword: str) -> list[str]:
        return [keyword.lower()] if self.from_list else _content_words(keyword)


def evaluate_annotations(pairs: Iterable[tuple[Annotation, Truth]]) -> Evaluation:
    scored, scores, right = [], [], []
    for annotation, truth in pairs:
        if truth.words:
            units = [truth.units(keyword.text) for keyword in annotation.keywords]
            scored.append(([unit for own in units for unit in own], truth.words))
            scores += [keyword.score for keyword in annotation.keywords[:_CALIBRATED_TOP]]
            right += [truth.words.issuperset(own) for own in units[:_CALIBRATED_TOP]]
    if not scored:
        raise SourceError("None of the pictures has text to score against. Give it in sidecars, a manifest or --truth.")
    by_top = tuple(score_keywords(scored, top) for top in range(1, DEEPEST + 1))
    return Evaluation(by_top, calibration_error(np.array(scores), np.array(right, bool)))


def read_truth(path: Path) -> Mapping[str, Truth]:
    """By key, from JSON Lines of {"key": ..., "keywords": [...]} or {"key": ..., "captions": [...]}."""
    truths = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                row = json.loads(text)
                truths[str(row["key"])] = Truth.of(Columns().describe(row.items()).texts)
        except (ValueError, KeyError, TypeError):
            raise SourceError(
                f'{path}, line {number}: expected a JSON object with "key", and "keywords" or "captions".'
            ) from None
    return truths


def key_of(name: str) -> str:
    """The key by which an id is found in a file of truth: its last part, less any extension."""
    return name.rpartition("/")[2].rsplit(".", 1)[0]


def _content_words(text: str) -> list[str]:
    return [_stem(word) for word in re.findall(r"[^\W\d_]+", text.lower()) if word not in _FUNCTION_WORDS]
