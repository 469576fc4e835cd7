"""A collection, open for annotating and searching."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from indexing.arrays import Floats
from indexing.tuning import within_budget
from mining.clusters import cluster_count, merge_clusters
from mining.miner import Miner
from mining.salience import GENERAL_WEIGHTS
from mining.tokens import FIELDS, MARKERS
from searchannot.annotator import Annotator
from searchannot.collection.manifest import FORMAT
from searchannot.collection.store import Store
from searchannot.encoders import Encoder, load_encoder
from searchannot.encoding import encode_items
from searchannot.errors import CollectionError, PictureError, SettingsError
from searchannot.inputs import Picture, items_of, one_item
from searchannot.results import Annotation, Cluster, Neighbour, Pages, SearchResult
from searchannot.retrieval import IndexRetriever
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
        self._store = Store.open(Path(folder))
        self.settings = self._store.manifest.settings
        self._model, self._given_encoder = model or self.settings.encoder.model, encoder

    def __len__(self) -> int:
        return len(self._store.segments.index) - len(self._store.model.rows.removed)

    def annotate(self, picture: Picture, *, top: int | None = None, io_budget: int | None = None) -> Annotation:
        """Keywords for one picture: a path, a file's bytes, a PIL image or an RGB array.

        `io_budget` is the most index pages to read. Raises PictureError if the picture is unreadable.
        """
        [annotation] = self._annotate([one_item(picture)], self._annotator(top, io_budget), top)
        if annotation.error:
            raise _unreadable(annotation.location, annotation.error)
        return annotation

    def annotate_all(
        self,
        inputs: Picture | Iterable[Picture],
        *,
        top: int | None = None,
        io_budget: int | None = None,
        columns: Columns = Columns(),
    ) -> Iterator[Annotation]:
        """Stream one annotation for each picture, in order. A path may be any source.

        An unreadable picture gives an annotation with an `error`. One in memory has its place as its id.
        """
        return self._annotate(items_of(inputs, columns, self._store), self._annotator(top, io_budget), top)

    def search(self, picture: Picture, *, top: int = 10, io_budget: int | None = None) -> SearchResult:
        """The pictures most like this one, with or without text, and the clusters that their texts form."""
        _check_positive(top=top)
        [encoded] = encode_items([one_item(picture)], self._encoder)
        if encoded.vector is None:
            raise _unreadable(encoded.item.location, encoded.item.error)
        retriever = replace(self._retriever(io_budget), excluded=self._store.segments.removed)
        [found] = retriever.retrieve(encoded.vector[None], max(top, self.settings.neighbours.most))
        neighbours = tuple(map(self._neighbour, found.rows[:top].tolist(), found.similarities.tolist()))
        analysis = Annotator(retriever, self._miner, self.settings, self._id_of).analyse(found)
        clusters = []
        if mined := analysis.mined:
            for cluster in merge_clusters(mined, cluster_count(len(analysis.rows))):
                names = tuple(self._miner.spell(mined, phrase) for phrase in cluster.phrases)
                shown = tuple(neighbours[text].id for text in cluster.texts if text < len(neighbours))
                clusters.append(Cluster(names, len(cluster.texts), shown))
        return SearchResult(neighbours, tuple(clusters), analysis.pages)

    def info(self) -> dict[str, Any]:
        """What the collection holds and what was fitted to it, as `searchannot info --json` prints it."""
        store = self._store
        index, model, parts = store.segments.index, store.model, (*store.manifest.segments, store.manifest.model)
        return {
            "images": len(self),
            "images_without_text": len(model.rows.without_text),
            "sources": {name: str(store.source_root(name)) for name in store.manifest.sources},
            "encoder": {"model": self.settings.encoder.model, "identity": store.manifest.encoder},
            "dimensions": index.vectors.shape[1],
            "terms": int(np.count_nonzero(model.usage.frequencies[~model.vocabulary.stop])),
            "concepts": len(np.unique(model.concepts.links)),
            "segments": len(store.manifest.segments),
            "pages": {
                "kmeans": index.kmeans.page_count,
                "va": index.va.page_count,
                "vectors": index.vectors.page_count,
                "text": sum(map(len, store.segments.text.files)),
            },
            "bytes": sum((store.root / part.folder / name).stat().st_size for part in parts for name in part.checksums),
            "fitted": asdict(model.tuning),
            "settings": self.settings.model_dump(),
            "format": FORMAT,
        }

    def _annotate(self, items: Iterable[Item], annotator: Annotator[Floats], top: int | None) -> Iterator[Annotation]:
        stream = encode_items(items, self._encoder)
        while batch := list(islice(stream, _BATCH)):
            vectors = [encoded.vector for encoded in batch if encoded.vector is not None]
            results = annotator.annotate(np.array(vectors), top)
            for item in (encoded.item for encoded in batch):
                keywords, pages = ((), Pages()) if item.error else next(results)
                yield Annotation(item.key, keywords, item.location, pages, item.error)

    def _annotator(self, top: int | None, io_budget: int | None) -> Annotator[Floats]:
        _check_positive(top=top)
        if len(self._store.model.rows.without_text) == len(self):
            raise CollectionError(
                f"No picture in {self._store.root} has text, so there is nothing to mine keywords from. "
                "Add pictures with captions, in a .txt or .json beside each or in a manifest."
            )
        return Annotator(self._retriever(io_budget), self._miner, self.settings, lru_cache(4096)(self._id_of))

    def _retriever(self, io_budget: int | None) -> IndexRetriever:
        _check_positive(io_budget=io_budget)
        segments, tuning = self._store.segments, self._store.model.tuning
        plan = within_budget(segments.index, tuning.search.plan, io_budget) if io_budget else tuning.search.plan
        scale = self.settings.neighbours.similarity_scale
        return IndexRetriever(segments, plan, self._not_minable, tuning.typical_distance, scale)

    @cached_property
    def _not_minable(self) -> np.ndarray | None:
        excluded = self._store.segments.removed.copy()
        excluded[self._store.model.rows.without_text] = True
        return excluded if excluded.any() else None

    @cached_property
    def _encoder(self) -> Encoder:
        encoder = self._given_encoder or load_encoder(self.settings.encoder.model_copy(update={"model": self._model}))
        self._store.check_encoder(encoder)
        return encoder

    @cached_property
    def _miner(self) -> Miner:
        model, field_weights = self._store.model, np.ones(MARKERS)
        field_weights[: len(FIELDS)] = [self.settings.mining.field_weights[field] for field in FIELDS]
        return Miner(model.vocabulary, model.usage, model.concepts, field_weights, GENERAL_WEIGHTS)

    def _id_of(self, row: int) -> str:
        return self._store.segments.record(row).entries[0].id

    def _neighbour(self, row: int, similarity: float) -> Neighbour:
        entries = self._store.segments.record(row).entries
        texts = dict.fromkeys(text.content for entry in entries for text in entry.texts)
        return Neighbour(entries[0].id, similarity, tuple(texts), self._store.locate(entries[0]))


def _unreadable(location: Location | None, reason: str | None) -> PictureError:
    return PictureError(f"Cannot read {location.file if location else 'the picture'}: {reason}.")


def _check_positive(**arguments: int | None) -> None:
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise SettingsError(f"{name} must be at least 1, not {value}.")
