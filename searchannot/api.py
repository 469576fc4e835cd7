"""A collection, open for annotating, searching and curating."""

import copy
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from searchannot.annotation.annotator import Annotator
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.copy_groups import CopyGroups
from searchannot.annotation.description import describe, list_concepts
from searchannot.annotation.explain import explain
from searchannot.annotation.house_lists import is_multilingual
from searchannot.annotation.own_rows import OwnRows
from searchannot.annotation.queries import Picture, Query, Stored, items_of, one_item
from searchannot.annotation.retrievers import CollectionRetriever
from searchannot.annotation.search import find, search
from searchannot.annotation.sentences import LONGEST_SENTENCE, RECALL, search_sentence
from searchannot.annotation.vocabulary import Reader
from searchannot.caches import cached
from searchannot.encoders import Encoder, has_text_tower, load_encoder, with_model
from searchannot.encoding import encode_items
from searchannot.errors import CollectionError, EncoderError, PictureError, SettingsError
from searchannot.files import PathLike, user_folder
from searchannot.hashing import hash_of
from searchannot.indexing.plan import Plan
from searchannot.indexing.threads import one_blas_thread
from searchannot.indexing.tuning import Fitted, Tuner, within_budget
from searchannot.maintenance.decide import save_decision
from searchannot.options import Options, settled
from searchannot.results import Annotation, Concept, Decisions, Explanation, Hit, SearchResult
from searchannot.settings import Settings, load_settings
from searchannot.sources.fields import Columns
from searchannot.sources.item import Item
from searchannot.store import upgrade
from searchannot.store.decisions import LONGEST_KEYWORD, Decision
from searchannot.store.opening import open_empty, open_store, refreshed
from searchannot.store.query_vectors import encode_new
from searchannot.store.store import Store
from searchannot.workers import in_tasks

Subject = Picture | Stored | Query
_log = logging.getLogger(__name__)
_BATCH = 256


class Collection:
    """The collection in a folder, as it is when opened. Threads may share one.

    Only its own `decide` changes it, or its being given to `compact`.

    Without a folder it has no pictures, so keywords come from the built-in vocabulary alone. `config` is then the
    preset or settings file, and decisions are saved in the user's data folder.

    `model` names another folder or hub name for the same model, as on a machine where the
    original's path does not exist. `encoder` replaces the model altogether.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        config: PathLike | None = None,
        model: str | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        if folder is None:
            store = open_empty(user_folder(), load_settings(os.fspath(config or "default")))
        elif config is None:
            store = open_store(Path(folder))
        else:
            raise SettingsError("A collection has its own settings, so give either a collection or a config.")
        self._set_up(store, model, encoder)

    def _set_up(self, store: Store, model: str | None, encoder: Encoder | None) -> None:
        self.catalogue, self.model, self.own_encoder = Catalogue(store), model, encoder
        self._deciding, self._plans = threading.Lock(), dict[float, Plan]()

    @classmethod
    def of(cls, collection: PathLike | None) -> "Collection":
        """Return a folder's collection, the one that is given open, or for None the empty one."""
        return collection if isinstance(collection, Collection) else cls(collection)

    @classmethod
    def of_store(cls, store: Store, model: str | None = None, encoder: Encoder | None = None) -> Self:
        (collection := cls.__new__(cls))._set_up(store, model, encoder)
        return collection

    def __fspath__(self) -> str:
        """Return the folder, so that an open collection can be given wherever that is wanted."""
        return str(self.store.root)

    def __len__(self) -> int:
        return len(self.catalogue)

    @property
    def store(self) -> Store:
        return self.catalogue.store

    @property
    def settings(self) -> Settings:
        return self.store.settings

    @property
    def state(self) -> str:
        """A hash that changes whenever results could: with the manifest, and with the decisions."""
        return hash_of(bytes(self.store.manifest), self.store.decisions.total)

    def refreshed(self) -> Self:
        """Return the collection as it is now, after what other processes have built, removed and decided."""
        other, store = copy.copy(self), refreshed(self.store)
        if store.manifest != self.store.manifest:
            other._plans = {}
        if store.manifest.encoder != self.store.manifest.encoder:
            vars(other).pop("encoder", None)
        other.catalogue = self.catalogue.at(store)
        return other

    def move_on(self) -> None:
        """Become what `refreshed` returns, and let go of the old state's files."""
        with self._deciding:
            self.__dict__ = vars(self.refreshed())

    def query(self, picture: Subject) -> Query:
        """Encode a picture once, for several calls. Raises PictureError if it is unreadable or unknown."""
        if isinstance(picture, Query):
            return picture
        if isinstance(picture, Stored):
            return replace(self.catalogue.queries(np.array([self.catalogue.row_of(picture.id)]))[0], id=picture.id)
        [encoded] = encode_items([item := one_item(picture, self.store)], self.encoder, self.store.identify)
        if encoded.vector is None:
            name = item.location.file if item.location else "the picture"
            raise PictureError(f"Cannot read {name}: {encoded.item.error}.")
        return replace(Query.of(encoded, self.store), content=item.content if item.vector is None else None)

    def annotate(self, picture: Subject, **options: Unpack[Options]) -> Annotation:
        """Give keywords to one picture: a path, a file's bytes, a PIL image, an RGB array, or `Stored(id)`.

        A collection of vectors made elsewhere takes one vector instead.
        Raises PictureError if the picture is unreadable.
        """
        annotator, query = self.annotator(options), self.query(picture)
        with one_blas_thread():
            return next(annotator.annotate([query])).annotation

    def annotate_all(
        self, inputs: Picture | Iterable[Picture], *, columns: Columns = Columns(), **options: Unpack[Options]
    ) -> Iterator[Annotation]:
        """Stream one annotation for each picture, in order. A path may be any source.

        An unreadable picture gives an annotation with an `error`. One in memory has its position as its id.
        """
        return self.annotate_items(items_of(inputs, columns, self.store), self.annotator(options))

    def annotate_items(self, items: Iterable[Item], annotator: Annotator) -> Iterator[Annotation]:
        store = annotator.catalogue.store
        encode = encode_items if self.own_encoder else encode_new  # A caller's encoder may change, and keep its name.
        for batch in in_tasks(encode(items, self.encoder, store.identify), 1 / _BATCH):
            with one_blas_thread():
                queries = [Query.of(encoded, store) for encoded in batch if not encoded.item.error]
                annotations = iter([outcome.annotation for outcome in annotator.annotate(queries)])
            for item in (encoded.item for encoded in batch):
                yield (
                    Annotation(item.key, location=item.location, error=item.error) if item.error else next(annotations)
                )

    def mine(self, ids: Iterable[str], *, match: bool = False, **options: Unpack[Options]) -> Iterator[Annotation]:
        """Stream the rows that `searchannot.mine` writes for these ids, in their order."""
        return OwnRows(self.annotator(options), match=match).of_ids(ids)

    def search(
        self,
        picture: Subject,
        *,
        top: int = 10,
        io_budget: int | None = None,
        recall: float | None = None,
        relevant: Sequence[str] | None = (),
        irrelevant: Sequence[str] | None = (),
    ) -> SearchResult:
        """Return the pictures most like this one, with or without text, and the clusters that their texts form."""
        options = settled(
            Options(top=top, io_budget=io_budget, recall=recall, relevant=relevant, irrelevant=irrelevant)
        )
        query, catalogue, removed = self.query(picture), self.catalogue, self.store.segments.removed
        retriever = CollectionRetriever(catalogue, self._plan(options), removed, "own" if query.stored else "none")
        settle = not (io_budget or relevant or irrelevant)
        return search(Annotator.of(catalogue, options, retriever), query, top, settle=settle)

    def search_text(
        self, sentence: str, *, top: int = 10, source: str | None = None, recall: float | None = None
    ) -> SearchResult:
        """Return the pictures that a sentence describes best, by their looks alone. A similarity here is a cosine.

        `source` is the name of the one source to search. A `recall` of 1 compares the sentence with every picture.
        """
        settled(Options(top=top, recall=recall))
        if not 0 < len(sentence := " ".join(sentence.split())) <= LONGEST_SENTENCE:
            raise SettingsError(f"Give a sentence of 1 to {LONGEST_SENTENCE:,} characters to search by.")
        if not self.store.segments:
            raise CollectionError("There is no collection to search. Give its folder.")
        if not (tower := getattr(self.encoder, "text_tower", None)):
            raise EncoderError(
                f"Searching by a sentence needs a model that reads text, and {self.settings.encoder.model} does not. "
                "Build with the preset `default` or, for vectors made elsewhere, name their model with `build --model`."
            )
        with one_blas_thread():
            return search_sentence(Annotator.of(self.catalogue), tower(sentence), top, source, recall or RECALL)

    def explain(self, picture: Subject, *, neighbours: int = 20, **options: Unpack[Options]) -> Explanation:
        """Return what `annotate` does, with each keyword's reason, the nearest `neighbours` and their clusters."""
        annotator, query = self._annotator(settled(options)), self.query(picture)
        with one_blas_thread():
            return explain(annotator, query, neighbours)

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
        changes = partial(Decision.amended, accept=accept, reject=reject, undo=undo, confirm=confirm)
        return self.amend(self.query(picture), partial(changes, language=self.store.language))

    def amend(self, query: Query, change: Callable[[Decision], Decision]) -> Decisions:
        with self._deciding:
            self.catalogue = self.catalogue.at(save_decision(self.store, query, change))
            return self.catalogue.decisions_on(query.identity)

    def decisions(self, picture: Subject) -> Decisions:
        """Return what has been decided about a picture so far."""
        return self.catalogue.decisions_on(self.query(picture).identity)

    def decided(self, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
        """Apply the decisions as they now stand to annotations that were written earlier.

        A picture that was decided on in the review page gets the keywords that were shown there, and no others.
        """
        standing, language = self.store.decisions.standing, self.store.language
        for batch in in_tasks(annotations, 1 / _BATCH):
            nameless = [row for row in batch if standing and not (row.identity or row.error)]
            found = iter(upgrade.identities_of(nameless, self.store, lambda content: self.query(content).vector))
            for row in batch:
                identity = bytes.fromhex(row.identity or "") or (b"" if row.error else next(found, b""))
                if decision := standing.get(identity):
                    keywords = decision.applied_to(decision.as_shown(row.keywords), language)
                    yield replace(row, identity=identity.hex(), keywords=keywords)
                else:
                    yield row

    def has_lost(self, annotation: Annotation) -> bool:
        """Return whether an annotation is of a picture that has since been removed or withdrawn."""
        return self.catalogue.has_lost(annotation.id) or self.store.is_removed(bytes.fromhex(annotation.identity or ""))

    def find(self, keyword: str, *, top: int = 50) -> list[Hit]:
        """Return the pictures that have a keyword from a curator, in their text or by mining: `top` of each at most."""
        settled({"top": top})
        if not 0 < len(keyword := " ".join(keyword.split())) <= LONGEST_KEYWORD:
            raise SettingsError(f"Give a keyword of 1 to {LONGEST_KEYWORD} characters to find.")
        with one_blas_thread():
            return find(self._annotator({}), keyword, top) if len(self) else []

    def copies(self, threshold: float | None = None) -> CopyGroups:
        """Return the groups of copies and near-copies, the largest first. Each is read when it is asked for.

        A `threshold` finds them afresh: below 1 it is stricter than `build` was, and above 1 looser.
        """
        return CopyGroups(self.catalogue, threshold)

    def concepts(self) -> list[Concept]:
        """Return the groups of keywords that P2 spreads votes through, the most used first."""
        return list_concepts(self.store.model)

    def info(self) -> dict[str, Any]:
        """Return what the collection holds and what was fitted to it, as `searchannot info --json` prints it."""
        if not len(self):
            raise CollectionError("There is no collection to describe. Give its folder.")
        return describe(self.store) | {"images": len(self), "confirmed": len(self.catalogue.confirmed)}

    @cached_property
    def encoder(self) -> Encoder:
        settings = with_model(self.settings.encoder, self.model) if self.model else self.settings.encoder
        encoder = self.own_encoder or load_encoder(settings, self.store.manifest.encoder or None)
        self.store.check_encoder(encoder)
        return encoder

    def annotator(self, options: Options, *, unseen: bool = False) -> Annotator:
        """Return the pipeline, set up for these options. With `unseen`, any query's near-copies are left out."""
        annotator = self._annotator(options := settled(options), unseen=unseen)
        has_vocabulary = annotator.ranking.repertoire.judge and not options.get("own_words")
        if not (has_vocabulary or self.store.size.with_text or self.catalogue.confirmed):
            lack = f"No picture in {self.store.root} has text" if self.store.segments else "There is no collection"
            raise CollectionError(
                f"{lack}, so there is nothing to mine keywords from, and these settings and options do not use the "
                "built-in vocabulary. Add pictures with captions, or use the preset `default` without `own_words`."
            )
        return annotator

    def _annotator(self, options: Options, *, unseen: bool = False) -> Annotator:
        retriever = CollectionRetriever.of(catalogue := self.catalogue, self._plan(options))
        retriever = replace(retriever, leaves_out="any" if unseen else "own")
        return Annotator.of(catalogue, options, retriever, self._reader())

    def _reader(self) -> Reader | None:
        """Return the text tower, if the settings have it judge keywords. A stored collection loads no model."""
        mining, identity = self.settings.mining, self.store.manifest.encoder
        if not mining.text_tower or mining.ranking != "fitted":
            return None
        identity = identity or self.encoder.identity
        has_tower = has_text_tower(identity) or getattr(self.own_encoder, "text_tower", None)
        reader = Reader(identity, lambda: self.encoder.text_tower, is_multilingual(self.settings.encoder.model))  # type: ignore[attr-defined]
        return reader if has_tower else None

    def _plan(self, options: Options) -> Plan:
        plan, segments, index = self.store.model.tuning.search.plan, self.store.segments, self.settings.index
        if segments and (budget := options.get("io_budget")):
            return within_budget(segments.index, plan, budget)
        if (recall := options.get("recall") or index.recall) != index.recall and segments:
            plan = self._plans[recall] = self._plans.get(recall) or self._plan_for(recall)
        return replace(plan, recall=recall)

    def _plan_for(self, recall: float) -> Plan:
        """Return the plan for another recall than the collection's own. The user's cache keeps it between runs."""

        def fit() -> bytes:
            _log.info("Fitting a plan for recall %g, once for the collection as it is now.", recall)
            tuner = Tuner(self.store.segments.index, self.catalogue.not_minable)
            return tuner.fit(self.settings.neighbours.most, recall, self.settings.index.fixed_share).to_json().encode()

        saved = cached(("plan", bytes(self.store.manifest), recall), ".json", fit)
        return Fitted.from_json(saved.read_text("utf-8")).plan
