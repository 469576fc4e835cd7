"""A collection, open for annotating, searching and curating."""

import copy
import hashlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from searchannot.annotation.annotator import Request
from searchannot.annotation.assembly import assemble
from searchannot.annotation.explaining import explain
from searchannot.annotation.finding import find
from searchannot.annotation.held_out import HeldOut
from searchannot.annotation.pipeline import Pipeline
from searchannot.annotation.retrieval import IndexRetriever
from searchannot.annotation.searching import search_vector
from searchannot.curation.snapshot import Curation
from searchannot.curation.verdicts import LONGEST_KEYWORD
from searchannot.encoders import Encoder, load_encoder
from searchannot.encoding import encode_items
from searchannot.errors import CollectionError, PictureError, SettingsError
from searchannot.indexing.threads import one_blas_thread
from searchannot.indexing.tuning import Tuner, within_budget
from searchannot.inputs import Picture, Query, Stored, items_of, one_item
from searchannot.mining.vocabulary import Tokeniser
from searchannot.mining.word_lists import WordList
from searchannot.options import Options, Words, check_options, read_words
from searchannot.results import Annotation, Concept, Decisions, Explanation, Hit, SearchResult
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.store.description import describe, list_concepts
from searchannot.store.manifest import Manifest
from searchannot.store.store import Store

Subject = Picture | Stored | Query


class Collection:
    """The collection in a folder, as it is when opened. Only its own `decide` changes it. Threads may share one.

    `model` names another folder or hub name for the same model, as on a machine where the
    original's path does not exist. `encoder` replaces the model altogether.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, model: str | None = None, encoder: Encoder | None = None
    ) -> None:
        self.store = store = Store.open(Path(folder))
        self.settings, self.curation = store.manifest.settings, Curation.open(store)
        self.model, self.own_encoder, self._deciding = model, encoder, threading.Lock()
        self._annotator, self._retriever = assemble(store.segments, store.model, self.settings)
        self._held_out = cache(partial(HeldOut.of, store))
        self._fit = cache(Tuner(store.segments.index, self._retriever.excluded).fit)

    @classmethod
    def of(cls, collection: str | os.PathLike[str]) -> "Collection":
        """A folder's collection, or the one that is given open."""
        return collection if isinstance(collection, Collection) else cls(collection)

    def __fspath__(self) -> str:
        """So it can be given wherever a collection's folder is wanted."""
        return str(self.store.root)

    def __len__(self) -> int:
        return len(self.curation.catalogue)

    @property
    def state(self) -> str:
        """It changes whenever results could: with the manifest, and with the decisions."""
        log = self.curation.log
        return hashlib.sha256(f"{self.store.manifest.model_dump_json()} {log.size} {log.crc}".encode()).hexdigest()[:32]

    def refreshed(self) -> Self:
        """The collection as it is now, after what other processes have built, removed and decided."""
        if Manifest.read(self.store.root) != self.store.manifest:
            other = type(self)(self.store.root, model=self.model, encoder=self.own_encoder)
            if "encoder" in vars(self) and other.store.manifest.encoder == self.store.manifest.encoder:
                other.encoder = self.encoder
            return other
        other = copy.copy(self)
        other.curation = self.curation.caught_up()
        return other

    def query(self, picture: Subject) -> Query:
        """Encode a picture once, for several calls. Raises PictureError if it is unreadable or unknown."""
        if isinstance(picture, Query):
            return picture
        if isinstance(picture, Stored):
            return replace(self.curation.catalogue.query(self.curation.catalogue.row_of(picture.id)), id=picture.id)
        [encoded] = encode_items([item := one_item(picture, self.store)], self.encoder)
        if encoded.vector is None:
            raise PictureError(
                f"Cannot read {item.location.file if item.location else 'the picture'}: {encoded.item.error}."
            )
        query = Query.of(encoded)
        size = len(item.content) if isinstance(item.content, bytes) else None
        return replace(query, content=item.content, size=size) if item.vector is None else query

    def annotate(self, picture: Subject, **options: Unpack[Options]) -> Annotation:
        """Keywords for one picture: a path, a file's bytes, a PIL image, an RGB array, or `Stored(id)`.

        A collection of vectors made elsewhere takes one vector instead.
        Raises PictureError if the picture is unreadable.
        """
        pipeline, query = self.pipeline(options), self.query(picture)
        with one_blas_thread():
            keywords, analysis = pipeline.annotate(query)
        return Annotation(query.id, keywords, query.location, analysis.pages)

    def annotate_all(
        self, inputs: Picture | Iterable[Picture], *, columns: Columns = Columns(), **options: Unpack[Options]
    ) -> Iterator[Annotation]:
        """Stream one annotation for each picture, in order. A path may be any source.

        An unreadable picture gives an annotation with an `error`. One in memory has its place as its id.
        """
        return self.annotate_items(items_of(inputs, columns, self.store), **options)

    def annotate_items(self, items: Iterable[Item], **options: Unpack[Options]) -> Iterator[Annotation]:
        return self.pipeline(options).annotate_all(encode_items(items, self.encoder))

    def search(
        self,
        picture: Subject,
        *,
        top: int = 10,
        io_budget: int | None = None,
        recall: float | None = None,
        relevant: Sequence[str] = (),
        irrelevant: Sequence[str] = (),
    ) -> SearchResult:
        """The pictures most like this one, with or without text, and the clusters that their texts form."""
        pipeline = self._pipeline(
            {"top": top, "io_budget": io_budget, "recall": recall, "relevant": relevant, "irrelevant": irrelevant}
        )
        query, index = self.query(picture), replace(pipeline.index, excluded=self.store.segments.removed)
        annotator = replace(pipeline, index=index).annotator(query if query.stored else None)
        settle = not (io_budget or relevant or irrelevant)
        return search_vector(pipeline.curation.catalogue, annotator, query.vector, top, settle=settle)

    def explain(self, picture: Subject, *, neighbours: int = 20, **options: Unpack[Options]) -> Explanation:
        """What `annotate` gives, with the reason for each keyword, the nearest `neighbours` and their clusters."""
        pipeline, query = self._pipeline(options), self.query(picture)
        with one_blas_thread():
            return explain(pipeline, query, neighbours)

    def decide(
        self,
        picture: Subject,
        *,
        accept: Iterable[str] = (),
        reject: Iterable[str] = (),
        undo: Iterable[str] = (),
        confirm: bool | None = None,
    ) -> Decisions:
        """Save a curator's decisions on keywords, or `undo` them. Any keyword can be accepted, mined or not.

        With `confirm`, the picture joins the collection, and its accepted keywords help later queries.
        False takes it out again.
        """
        query, language = self.query(picture), self.settings.mining.language
        with self._deciding:
            self.curation = self.curation.after(
                query, lambda old: old.amended(language, accept=accept, reject=reject, undo=undo, confirm=confirm)
            )
            return self.curation.decisions_on(query)

    def decisions(self, picture: Subject) -> Decisions:
        """What has been decided about a picture so far."""
        return self.curation.decisions_on(self.query(picture))

    def find(self, keyword: str, *, top: int = 50) -> list[Hit]:
        """The pictures that have a keyword from a curator, from their text and from mining: `top` of each at most."""
        check_options({"top": top})
        if not 0 < len(keyword := " ".join(keyword.split())) <= LONGEST_KEYWORD:
            raise SettingsError(f"Give a keyword of 1 to {LONGEST_KEYWORD} characters to find.")
        with one_blas_thread():
            return find(self._pipeline({}), keyword, top)

    def concepts(self) -> list[Concept]:
        """The groups of keywords that P2 spreads votes through, the most used first."""
        return list_concepts(self.store.model)

    def info(self) -> dict[str, Any]:
        """What the collection holds and what was fitted to it, as `searchannot info --json` prints it."""
        return describe(self.store) | {"images": len(self), "confirmed": len(self.curation.catalogue.tail)}

    @cached_property
    def encoder(self) -> Encoder:
        settings = self.settings.encoder.model_copy(update={"model": self.model or self.settings.encoder.model})
        encoder = self.own_encoder or load_encoder(settings, self.store.manifest.encoder)
        self.store.check_encoder(encoder)
        return encoder

    def pipeline(self, options: Options) -> Pipeline:
        """What the calls above and the batch jobs annotate with."""
        pipeline = self._pipeline(options)
        if not (pipeline.curation.catalogue.segments_have_text or pipeline.curation.catalogue.tail):
            raise CollectionError(
                f"No picture in {self.store.root} has text, so there is nothing to mine keywords from. "
                "Add pictures with captions, in a .txt or .json beside each or in a manifest."
            )
        return pipeline

    def _pipeline(self, options: Options) -> Pipeline:
        check_options(options)
        curation, retriever = self.curation, self._retriever_for(options.get("io_budget"), options.get("recall"))
        if curation.catalogue.tail and not curation.catalogue.segments_have_text:
            retriever = replace(retriever, excluded=np.ones(curation.catalogue.tail_start, bool))

        def word_list(words: Words | None) -> WordList | None:
            if words is None:
                return None
            vocabulary = (curation.tail or self.store.model).vocabulary
            return WordList.of(read_words(words), Tokeniser(self.settings.mining.language, vocabulary))

        only, never = word_list(options.get("vocabulary")), word_list(options.get("exclude"))
        request = Request(options.get("top"), options.get("min_score") or 0.0, only, never)
        return Pipeline(self._annotator, retriever, curation, self._held_out, options, request)

    def _retriever_for(self, io_budget: int | None, recall: float | None) -> IndexRetriever:
        plan = self._retriever.plan
        if io_budget:
            plan = within_budget(self.store.segments.index, plan, io_budget)
        elif recall and recall != self.settings.index.recall:
            plan = self._fit(self.settings.neighbours.most, recall, self.settings.index.fixed_share).plan
        return replace(self._retriever, plan=plan)
