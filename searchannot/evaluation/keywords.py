"""Score a collection's keywords against the text that pictures already have.

A keyword list is compared whole. Against captions the unit is the content word, stemmed: the truth is
the words that two captions share (or all of a single caption's), and the prediction is the first
distinct words of the keywords, so that long phrases gain nothing.
"""

import json
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from nltk.stem import PorterStemmer

from searchannot.errors import SourceError
from searchannot.fitting.scores import Scores, calibration_error, score_keywords
from searchannot.mining.tokens import KEYWORDS, Text
from searchannot.pictures import has_picture_suffix
from searchannot.results import Annotation, Location
from searchannot.sources.fields import Columns

_log = logging.getLogger(__name__)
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
    #: The expected calibration error of the first five keywords' mined scores, which predict the text.
    calibration_error: float
    #: The pictures that were left out of the scores, because they have no truth.
    without_truth: int = 0


@dataclass(frozen=True)
class Truth:
    """The words that a picture's keywords are scored against."""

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


class TruthFile(dict[str, Truth]):
    """Truth by key. A key is the end of a picture's id or path, with or without the extension."""

    def __init__(self, path: Path, truths: dict[str, Truth]) -> None:
        super().__init__(truths)
        self._path = path
        self._picture_by_key: dict[str, str] = {}

    def match(self, id: str, location: Location | None = None) -> Truth:
        """Return the truth of the longest key that fits a picture. A key that fits two pictures is an error."""
        paths = [id, str(location.file)] if location and location.member is None else [id]
        keys = [key for path in paths for key in _endings(_plain(path)) if key in self]
        if not keys:
            return Truth.of(())
        key = max(keys, key=len)
        if (other := self._picture_by_key.setdefault(key, id)) != id:
            raise SourceError(
                f'The key "{key}" in {self._path} fits both {other} and {id}. Give each its whole id as its key.'
            )
        return self[key]

    def warn_of_unmatched(self) -> None:
        if unmatched := self.keys() - self._picture_by_key.keys():
            message = '%s of the %s keys in %s match no picture and are left out of the scores, such as "%s".'
            _log.warning(message, f"{len(unmatched):,}", f"{len(self):,}", self._path, min(unmatched))


def evaluate_annotations(pairs: Iterable[tuple[Annotation, Truth]]) -> Evaluation:
    scored, scores, right, unscored = [], [], [], []
    for annotation, truth in pairs:
        if truth.words:
            units = [truth.units(keyword.text) for keyword in annotation.keywords]
            scored.append(([unit for own in units for unit in own], truth.words))
            for keyword, own in zip(annotation.keywords[:_CALIBRATED_TOP], units, strict=False):
                if keyword.mined_score:  # A text leaves much unsaid, so it can only check the score that predicts it.
                    scores.append(keyword.mined_score)
                    right.append(truth.words.issuperset(own))
        else:
            unscored.append(annotation.id)
    if not scored:
        raise SourceError(
            "None of the pictures has text to score against. Give it in sidecars or a manifest, or in --truth"
            + (f' under a key such as "{unscored[0]}".' if unscored else ".")
        )
    by_top = tuple(score_keywords(scored, top) for top in range(1, DEEPEST + 1))
    return Evaluation(by_top, calibration_error(np.array(scores), np.array(right, bool)), len(unscored))


def read_truth(path: Path) -> TruthFile:
    """Read JSON Lines of {"key": ..., "keywords": [...]} or {"key": ..., "captions": [...]}. A key's lines add up."""
    texts, columns = defaultdict[str, list[Text]](list), Columns()
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                row = json.loads(text)
                if not isinstance(row["key"], str | int) or not any(map(columns.describes, row)):
                    raise ValueError
                texts[_plain(str(row["key"]))] += columns.describe(row.items()).texts
        except (ValueError, KeyError, TypeError):
            raise SourceError(
                f'{path}, line {number}: expected a JSON object with "key", and "keywords" or "captions".'
            ) from None
    return TruthFile(path, {key: Truth.of(own) for key, own in texts.items()})


def key_of(id: str) -> str:
    """Return the shortest key that fits an id: its last part, less a picture's extension."""
    return _endings(_plain(id))[-1]


def _plain(path: str) -> str:
    """Spell a path as any system would."""
    return "/".join(part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path)) if part not in ("", "."))


def _endings(path: str) -> list[str]:
    forms = [path, path.rpartition(".")[0]] if has_picture_suffix(path) else [path]
    return [form.split("/", start)[-1] for start in range(path.count("/") + 1) for form in forms]


def _content_words(text: str) -> list[str]:
    return [_stem(word) for word in re.findall(r"[^\W\d_]+", text.lower()) if word not in _FUNCTION_WORDS]
