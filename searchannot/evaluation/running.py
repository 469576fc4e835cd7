"""Annotate pictures whose text is known, and score the result."""

import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Unpack

from searchannot.addresses import on_disk
from searchannot.annotation.queries import Picture, items_of
from searchannot.api import Collection
from searchannot.evaluation.keywords import DEEPEST, Evaluation, Truth, evaluate_annotations, read_truth
from searchannot.options import Options
from searchannot.progress import Progress, SkipWarnings, silent
from searchannot.results import Annotation
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item

_log = logging.getLogger(__name__)


def evaluate(
    collection: str | os.PathLike[str] | None,
    sources: Picture | Iterable[Picture],
    truth: str | os.PathLike[str] | None = None,
    *,
    columns: Columns = Columns(),
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Evaluation:
    """Score the top 1 to 10 keywords against the sources' own text, or against the file `truth`.

    The collection's copies and near-copies of a picture are left out of its neighbours.
    The option `top` has no effect.
    """
    opened = Collection.of(collection)
    given, waiting = None if truth is None else read_truth(on_disk(truth, "The truth")), deque[Truth]()
    advance = progress("Annotating", None)

    def items() -> Iterator[Item]:
        for item in items_of(sources, columns, opened.store):
            waiting.append(Truth.of(item.texts) if given is None else given.match(item.key, item.location))
            yield item

    def pairs() -> Iterator[tuple[Annotation, Truth]]:
        options["top"], skips = DEEPEST, SkipWarnings("`annotate` lists them all.")
        for annotation in opened.annotate_items(items(), opened.annotator(options, unseen=True)):
            if annotation.error:
                skips.warn(annotation.id, annotation.error)
            advance(1)
            yield annotation, waiting.popleft()

    evaluation = evaluate_annotations(pairs())
    if given is not None:
        given.warn_of_unmatched()
    if evaluation.without_truth:
        _log.warning("%s of the pictures have no truth, and are not scored.", f"{evaluation.without_truth:,}")
    return evaluation
