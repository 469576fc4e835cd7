"""Make `mine`'s rows: one for each input of a collection, with its keywords set against its own text."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from searchannot.annotation.annotator import Annotator, Outcome
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.matcher import Matcher
from searchannot.files import printable
from searchannot.indexing.arrays import Ints
from searchannot.indexing.threads import one_blas_thread
from searchannot.mining.keywords import stems_in, stems_of
from searchannot.mining.support import WordCheck
from searchannot.mining.tokens import Text
from searchannot.results import Annotation, Keyword, Location
from searchannot.store.records import Entry
from searchannot.workers import in_tasks

_BATCH = 256
_NAMESAKE = re.compile(r"~\d+$")


class Input(NamedTuple):
    """One input of a collection. Its fields but the last are those of its `Annotation`."""

    id: str
    location: Location
    identity: str
    key: str
    url: str | None
    text: str | None
    duplicate_of: str | None
    copy_group: str
    texts: tuple[Text, ...]

    def annotation(self, **fields: Any) -> Annotation:
        own = self._asdict()
        del own["texts"]
        return Annotation(**own, **fields)


def inputs_of(catalogue: Catalogue, rows: Ints) -> Iterator[list[Input]]:
    """Yield the inputs of each row. The others are copies of the first, which has text if any of them has."""
    store, rows = catalogue.store, catalogue.confirmed.unshadowed(rows)
    for row, original in zip(rows.tolist(), store.copy_groups.original_of(rows).tolist(), strict=True):
        if row >= len(store.segments):
            name, identity, texts, location = catalogue.listing(row)
            yield [Input(name, location, identity.hex(), name.partition("/")[2], None, _one(texts), None, name, texts)]
            continue
        identity, entries = store.segments.record(row)
        first, *_ = ordered = _text_first(entries)
        group = first if original == row else _text_first(store.segments.record(original).entries)[0]
        yield [
            Input(
                entry.id,
                store.locate(entry),
                identity.hex(),
                _key_of(entry),
                entry.url and printable(entry.url),
                _one(entry.texts),
                None if entry is first else first.id,
                group.id,
                entry.texts,
            )
            for entry in ordered
        ]


def _text_first(entries: Mapping[str, Entry]) -> list[Entry]:
    return sorted(entries.values(), key=lambda entry: not entry.texts)


def _key_of(entry: Entry) -> str:
    key = entry.id.partition("/")[2]
    # An id ends like this where two pictures share a key, unless its file is really so named.
    if "~" in key and (ending := _NAMESAKE.search(key)) and ending[0] not in (entry.member or entry.file):
        return key[: ending.start()]
    return key


def _one(texts: tuple[Text, ...]) -> str | None:
    return printable("; ".join(dict.fromkeys([text.content for text in texts]))) or None


class OwnRows:
    """Annotates a collection's own pictures from the others and, with `match`, judges their texts."""

    def __init__(self, annotator: Annotator, *, match: bool = False) -> None:
        self.annotator, self._matcher = annotator, Matcher(annotator) if match else None
        miner, store = annotator.miner, annotator.catalogue.store
        self._word_check = WordCheck(
            miner.vocabulary, miner.usage, int(store.model.distinct_rows(len(store.segments)).sum())
        )

    def __call__(self, rows: Ints, wanted: Container[str] | None = None) -> Iterator[Annotation]:
        """Yield an annotation for each input of these rows, or for those whose ids are `wanted`."""
        catalogue, (own, _) = self.annotator.catalogue, self.annotator.retriever.texts(rows)
        with one_blas_thread():
            outcomes = self.annotator.annotate(catalogue.queries(rows))
            for inputs, outcome, (start, stop) in zip(
                inputs_of(catalogue, rows), outcomes, pairwise(own.starts), strict=True
            ):
                doubted = self._unsupported(outcome, own.tokens[start:stop])
                for given in inputs:
                    if wanted is None or given.id in wanted:
                        yield self._annotation(outcome, given, doubted, has_copies=len(inputs) > 1)

    def of_ids(self, ids: Iterable[str]) -> Iterator[Annotation]:
        """Yield the annotation of each id. Raises UnknownPictureError."""
        catalogue = self.annotator.catalogue
        for names in in_tasks([ids] if isinstance(ids, str) else ids, 1 / _BATCH):
            rows = list(map(catalogue.row_of, names))
            # A stored picture that has been confirmed also answers to an id that no input has.
            names = [
                catalogue.id_of(row) if name in catalogue.confirmed.row_by_key else name
                for name, row in zip(names, rows, strict=True)
            ]
            found = {annotation.id: annotation for annotation in self(np.unique(rows), set(names))}
            yield from map(found.__getitem__, names)

    def _unsupported(self, outcome: Outcome, tokens: Ints) -> list[str]:
        if not (mined := outcome.appraisal.analysis.mined):  # Without neighbours, nothing speaks against any word.
            return []
        doubted = self._word_check.unsupported(tokens, mined.keys, outcome.appraisal.scores, *outcome.view)
        return list(map(self.annotator.miner.spelling, doubted))

    def _annotation(self, outcome: Outcome, given: Input, doubted: list[str], *, has_copies: bool) -> Annotation:
        catalogue, query = self.annotator.catalogue, outcome.query
        language, decision = catalogue.store.language, catalogue.decision_on(query.identity)
        known = {stem for text in given.texts for stem in stems_in(text.content, language)}
        if has_copies:  # The doubted words are of all their texts.
            doubted = [word for word in doubted if known.issuperset(stems_of(word, language))]
        if decision:
            doubted = [word for word in doubted if not decision.accepts(word, language)]
        keywords = [_marked(k, new=not known.issuperset(stems_of(k.text, language))) for k in outcome.keywords]
        analysis = outcome.appraisal.analysis
        match = self._matcher.match(query, analysis.found, given.text) if self._matcher and given.text else None
        return given.annotation(keywords=tuple(keywords), pages=analysis.pages, unsupported=tuple(doubted), match=match)


def _marked(keyword: Keyword, *, new: bool) -> Keyword:
    """Return a copy of a keyword with its mark, in a tenth of the time that `dataclasses.replace` takes."""
    marked = object.__new__(Keyword)
    vars(marked).update(vars(keyword), new=new)
    return marked
