"""Find out what a collection holds, from a sample whose size is the same however large the collection is."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.own_rows import Input, inputs_of
from searchannot.api import Collection
from searchannot.errors import CollectionError
from searchannot.indexing.arrays import Ints
from searchannot.maintenance.skipped import skipped_inputs
from searchannot.mining.tokens import MARKERS
from searchannot.outputs.groups import Witness, grouped, names_of, salient_phrases, strangest
from searchannot.progress import Progress
from searchannot.results import Annotation, CopyGroup
from searchannot.store.store import Store

#: So many pictures are grouped and counted, so many of those are annotated, and so many have their texts matched.
SAMPLED, ANNOTATED, MATCHED = 10_000, 1200, 400
_EXAMPLES, _OUTLIERS, _COPY_GROUPS, _REPEATED, _MOST_REASONS = 10, 18, 8, 3, 10_000
#: What differs between failures of one kind: a path or an address, up to the reason that follows it, a count in
#: brackets, and a long number.
_PARTICULARS = re.compile(r"""(?:^|\s)['"]?(?:\w+://|[A-Z]:\\|/).*?(?=: |$)|\s\(\d[^()]*\)|\s?\d[\d,×]{3,}""", re.S)


class Group(NamedTuple):
    #: Best first. There may be none.
    names: list[str]
    #: Its pictures in the sample, and some of them, the most typical first.
    size: int
    examples: list[Annotation]


@dataclass(frozen=True)
class Survey:
    """Every count is of the sample, but for the first five."""

    pictures: int
    with_text: int
    #: The inputs that are another input's very picture, and the pictures that are all but another.
    copies: int
    near_copies: int
    skipped: Counter[str]
    sampled: int
    groups: list[Group]
    outliers: list[Annotation]
    copy_groups: list[CopyGroup]
    sources: Counter[str]
    sites: Counter[str]
    languages: Counter[str]
    repeated_texts: Counter[str]
    annotated: int
    keywords: Counter[str]
    #: Those whose texts were matched, the lowest match first.
    matched: list[Annotation]


def survey(collection: Collection, progress: Progress) -> Survey:
    store, catalogue = collection.store, collection.catalogue
    if not store.size.images:
        raise CollectionError("There is no collection to report on. Give its folder.")
    progress("Grouping", None)
    live = np.flatnonzero(~store.segments.removed)
    rows = np.random.default_rng(0).choice(live, min(SAMPLED, len(live)), replace=False)
    inputs, vectors = list(inputs_of(catalogue, rows)), catalogue.vectors(rows)
    firsts = [own[0] for own in inputs]
    texts = Counter(given.text for given in firsts if given.text)
    members, from_centres = grouped(vectors)
    annotations = _annotations(collection, firsts[:ANNOTATED], progress)
    annotated, annotator = [own[own < len(annotations)] for own in members], Annotator.of(catalogue)
    keywords = [Counter(k.text for at in own for k in annotations[at].keywords) for own in annotated]
    phrases = [salient_phrases(annotator, rows[own]) for own in members]
    witnesses = Witness(list(map(len, members)), phrases), Witness(list(map(len, annotated)), keywords)
    named = zip(names_of(witnesses, store.language), members, strict=True)
    copy_groups, copies = collection.copies(), int(store.segments.input_counts()[live].sum()) - len(live)
    return Survey(
        pictures=len(live),
        with_text=store.size.with_text,
        copies=copies,
        near_copies=copy_groups.copies - copies,
        skipped=_reasons(store),
        sampled=len(rows),
        groups=[Group(names, len(own), _examples(firsts, own)) for names, own in named],
        outliers=_distinct(firsts, strangest(vectors, from_centres))[: min(_OUTLIERS, len(rows) // 10)],
        copy_groups=copy_groups[:_COPY_GROUPS],
        sources=Counter(name for own in inputs for name in {given.id.partition("/")[0] for given in own}),
        sites=Counter(filter(None, (_site(given.url) for given in firsts))),
        languages=Counter(_languages(store, rows)),
        repeated_texts=Counter({text: count for text, count in texts.items() if count >= _REPEATED}),
        annotated=len(annotations),
        keywords=sum(keywords, Counter()),
        matched=sorted((row for row in annotations if row.match is not None), key=lambda row: row.match or 0),
    )


def _annotations(collection: Collection, inputs: list[Input], progress: Progress) -> list[Annotation]:
    """Return the inputs' rows in order, or none if the collection has nothing to give keywords from."""
    ids, rows = [given.id for given in inputs], list[Annotation]()
    try:
        reader = collection.annotator({}).ranking.reader
    except CollectionError:
        return rows
    advance = progress("Annotating a sample", len(ids))
    matched = MATCHED if reader and collection.store.size.with_text else 0
    for some, match in ((ids[:matched], True), (ids[matched:], False)):
        for row in collection.mine(some, match=match) if some else ():
            rows.append(row)
            advance(1)
    return rows


def _examples(inputs: list[Input], members: Ints) -> list[Annotation]:
    """Return a group's most typical picture, and others from its inner two thirds, so that they show its range."""
    inner = _distinct(inputs, members[: max(_EXAMPLES, 2 * len(members) // 3)])
    return inner[:: max(1, len(inner) // _EXAMPLES)][:_EXAMPLES]


def _distinct(inputs: list[Input], positions: Ints) -> list[Annotation]:
    """Return these pictures in order, less the near-copies of earlier ones."""
    by_group: dict[str, Input] = {}
    for position in positions.tolist():
        by_group.setdefault(inputs[position].copy_group, inputs[position])
    return [given.annotation() for given in by_group.values()]


def _site(url: str | None) -> str | None:
    with suppress(ValueError):
        return (urlsplit(url or "").hostname or "").removeprefix("www.")
    return None


def _languages(store: Store, rows: Ints) -> Iterator[str]:
    """Yield the language that most of each text's words were read in."""
    vocabulary, (texts, _) = store.model.vocabulary, store.segments.texts(rows)
    for start, stop in pairwise(texts.starts.tolist() if len(vocabulary.languages) else ()):
        if len(words := (tokens := texts.tokens[start:stop])[tokens >= MARKERS]):
            yield str(vocabulary.language_names[np.bincount(vocabulary.languages[words]).argmax()]).capitalize()


def _reasons(store: Store) -> Counter[str]:
    """Count the skipped inputs by their reasons. The page may be passed on, so those lose their paths."""
    reasons = Counter[str]()
    for row in skipped_inputs(store.root):
        reason = _PARTICULARS.sub("", str(row.get("error")))[:200].strip(": ")
        reasons[reason if reason in reasons or len(reasons) < _MOST_REASONS else "another reason"] += 1
    return reasons
