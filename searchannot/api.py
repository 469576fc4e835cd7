"""A collection, open for annotating and searching."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from indexing.arrays import Floats
from indexing.threads import one_blas_thread
from indexing.tuning import Tuner, within_budget
from mining.vocabulary import Tokeniser
from mining.word_lists import WordList
from searchannot.annotator import Annotator, Request
from searchannot.assembly import assemble
from searchannot.collection.description import describe, list_concepts
from searchannot.collection.store import Store
from searchannot.encoders import Encoder, load_encoder
from searchannot.encoding import encode_items
from searchannot.errors import CollectionError, PictureError
from searchannot.inputs import Picture, items_of, one_item
from searchannot.options import Options, Words, check_options, read_words
from searchannot.results import Annotation, Concept, Pages, SearchResult
from searchannot.retrieval import IndexRetriever
from searchannot.searching import search_vector
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item, Location

_BATCH = 64


class Collection:
    """The collection in a folder, as it is when opened. Threads may share one.

    `model` names another folder or hub name for the same model, as on a machine where the
    original's path does not exist. `encoder` replaces the model altogether.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, model: str | None = None, encoder: Encoder | None = None
    ) -> None:
        self.store = store = Store.open(Path(folder))
        self.settings = store.manifest.settings
        self._model, self._given_encoder = model or self.settings.encoder.model, encoder
        self._annotator, self._retriever = assemble(store.segments, store.model, self.settings)
        self._fit = cache(Tuner(store.segments.index, self._retriever.excluded).fit)

    def __len__(self) -> int:
        return len(self.store.segments.index) - len(self.store.model.rows.removed)

    def annotate(self, picture: Picture, **options: Unpack[Options]) -> Annotation:
        """Keywords for one picture: a path, a file's bytes, a PIL image or an RGB array.

        A collection of vectors made elsewhere takes one vector instead.
        Raises PictureError if the picture is unreadable.
        """
        [annotation] = self.annotate_items([one_item(picture, self.store)], **options)
        if annotation.error:
            raise _unreadable(annotation.location, annotation.error)
        return annotation

    def annotate_all(
        self, inputs: Picture | Iterable[Picture], *, columns: Columns = Columns(), **options: Unpack[Options]
    ) -> Iterator[Annotation]:
        """Stream one annotation for each picture, in order. A path may be any source.

        An unreadable picture gives an annotation with an `error`. One in memory has its place as its id.
        """
        return self.annotate_items(items_of(inputs, columns, self.store), **options)

    def annotate_items(self, items: Iterable[Item], **options: Unpack[Options]) -> Iterator[Annotation]:
        annotator, _, request = self.prepare(options)
        return self._stream(items, annotator, request)

    def prepare(self, options: Options) -> tuple[Annotator[Floats], IndexRetriever, Request]:
        """The pipeline for these options, and the index's retriever under the same page budget."""
        check_options(options)
        if len(self.store.model.rows.without_text) == len(self):
            raise CollectionError(
                f"No picture in {self.store.root} has text, so there is nothing to mine keywords from. "
                "Add pictures with captions, in a .txt or .json beside each or in a manifest."
            )
        retriever = self._retriever_for(options.get("io_budget"), options.get("recall"))
        only, never = self._word_list(options.get("vocabulary")), self._word_list(options.get("exclude"))
        request = Request(options.get("top"), options.get("min_score") or 0.0, only, never)
        return replace(self._annotator, retriever=retriever), retriever, request

    def search(
        self, picture: Picture, *, top: int = 10, io_budget: int | None = None, recall: float | None = None
    ) -> SearchResult:
        """The pictures most like this one, with or without text, and the clusters that their texts form."""
        check_options({"top": top, "io_budget": io_budget, "recall": recall})
        [encoded] = encode_items([one_item(picture, self.store)], self.encoder)
        if encoded.vector is None:
            raise _unreadable(encoded.item.location, encoded.item.error)
        retriever = replace(self._retriever_for(io_budget, recall), excluded=self.store.segments.removed)
        return search_vector(self.store, self._annotator, retriever, encoded.vector, top, settle=not io_budget)

    def concepts(self) -> list[Concept]:
        """The groups of keywords that P2 spreads votes through, the most used first."""
        return list_concepts(self.store.model)

    def info(self) -> dict[str, Any]:
        """What the collection holds and what was fitted to it, as `searchannot info --json` prints it."""
        return describe(self.store)

    @cached_property
    def encoder(self) -> Encoder:
        settings = self.settings.encoder.model_copy(update={"model": self._model})
        encoder = self._given_encoder or load_encoder(settings, self.store.manifest.encoder)
        self.store.check_encoder(encoder)
        return encoder

    def _stream(self, items: Iterable[Item], annotator: Annotator[Floats], request: Request) -> Iterator[Annotation]:
        stream = encode_items(items, self.encoder)
        while batch := list(islice(stream, _BATCH)):
            vectors = [encoded.vector for encoded in batch if encoded.vector is not None]
            with one_blas_thread():
                results = iter(list(annotator.annotate(np.array(vectors, np.float32), request)) if vectors else ())
            for item in (encoded.item for encoded in batch):
                keywords, pages = ((), Pages()) if item.error else next(results)
                yield Annotation(item.key, keywords, item.location, pages, item.error)

    def _retriever_for(self, io_budget: int | None, recall: float | None) -> IndexRetriever:
        plan = self._retriever.plan
        if io_budget:
            plan = within_budget(self.store.segments.index, plan, io_budget)
        elif recall and recall != self.settings.index.recall:
            plan = self._fit(self.settings.neighbours.most, recall, self.settings.index.fixed_share).plan
        return replace(self._retriever, plan=plan)

    def _word_list(self, words: Words | None) -> WordList | None:
        if words is None:
            return None
        return WordList.of(read_words(words), Tokeniser(self.settings.mining.language, self.store.model.vocabulary))


def _unreadable(location: Location | None, reason: str | None) -> PictureError:
    return PictureError(f"Cannot read {location.file if location else 'the picture'}: {reason}.")
