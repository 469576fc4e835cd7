"""Download and compile in advance all that a preset needs, by rehearsing each job on made-up collections.

numba compiles a kernel for the types that it is called with, so a rehearsal cannot drift from the code as a list of
signatures would.
"""

import json
import os
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from searchannot import sample
from searchannot.annotation.queries import Picture, Stored
from searchannot.api import Collection
from searchannot.batch.jobs import annotate, mine
from searchannot.caches import require_writable
from searchannot.encoders import Encoder, external, has_text_tower, load_encoder
from searchannot.encoders.neural import NeuralEncoder
from searchannot.files import PathLike, scratch_folder
from searchannot.maintenance.build import build
from searchannot.maintenance.compact import compact
from searchannot.maintenance.remove import remove
from searchannot.progress import Progress, silent
from searchannot.settings import load_settings
from searchannot.store.opening import open_empty

# Small collections are read whole and not tuned, so these are the least that take the paths of large ones.
_VIEWS, _VECTORS, _DIMENSIONS, _TOPICS = 10, 6000, 64, 60
_WORDS = "heron reeds pond dune camel sand tram street rails oak moss fern yacht harbour gull snow ski lodge".split()  # noqa: SIM905


def prepare(config: PathLike = "default", *, progress: Progress = silent) -> None:
    """Fill the caches for a preset or settings file, so that later runs start at once and connect to nothing.

    That is the model's weights and graphs, the vocabulary's vectors, and the compiled kernels.
    """
    settings = load_settings(os.fspath(config))
    require_writable()
    with scratch_folder("searchannot-") as folder:
        if settings.encoder.model != external.MODEL:
            progress("Preparing the model", None)
            encoder = load_encoder(settings.encoder)
            if isinstance(encoder, NeuralEncoder):
                encoder.make_every_file()
            progress("Compiling for pictures", None)
            _rehearse_pictures(folder, config, encoder)
        progress("Compiling for large collections", None)
        for dtype in ("float16", "float32"):
            _rehearse_vectors(folder / dtype, config, dtype)


def _rehearse_pictures(folder: Path, config: PathLike, encoder: Encoder) -> None:
    reference, views = sample.write_sample(folder, _VIEWS)
    first, *_ = photographs = sample.write_photographs(folder)
    with Image.open(first) as whole:  # Padded as by img2dataset. Bands at the sides are looked for last.
        ImageOps.pad(whole.rotate(90, expand=True), (256, 256), color="white").save(first.with_stem("padded"))
    # With an encoder of the caller's, no vector of these pictures enters the user's cache.
    for source in (reference, photographs[0].parent):
        build(source, folder / "collection", config, encoder=encoder)
    collection, reads_text = Collection(folder / "collection", encoder=encoder), has_text_tower(encoder.identity)
    if reads_text:
        collection.search_text("a cat")
        mine(collection, BytesIO(), match=True)
        if collection.settings.mining.text_tower and collection.settings.mining.ranking == "fitted":
            empty = Collection.of_store(open_empty(folder / "empty", collection.settings), encoder=encoder)
            annotate(views, empty, BytesIO(), workers=1)
            empty.decide(first, accept=["pagoda"], reject=["tree"])
            for photograph in photographs[:2]:
                empty.explain(photograph)
    _rehearse_use(collection, views, first)


def _rehearse_vectors(folder: Path, config: PathLike, dtype: str) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    centres, topics = random.standard_normal((_TOPICS, _DIMENSIONS)), random.integers(_TOPICS, size=_VECTORS)
    vectors = (centres[topics] + random.standard_normal((_VECTORS, _DIMENSIONS))).astype(dtype)
    vectors[1] = vectors[0] * 1.001  # A near-copy.
    words = random.choice(_WORDS, (_TOPICS, 4))
    endings = random.choice(["", ". Stock photo"], _VECTORS)  # Boilerplate.
    captions = (
        "The {} and a {} {}".format(*random.permutation(words[topic])) + ending
        for topic, ending in zip(topics, endings, strict=True)
    )
    np.save(folder / "base.npy", vectors)
    (folder / "base.jsonl").write_text("".join(json.dumps({"caption": text}) + "\n" for text in captions), "utf-8")
    # Half of the queries are unlike the collection, as sentences are. The index reads on for those.
    queries = np.vstack([vectors[:20] * 0.9, 3 * random.standard_normal((20, _DIMENSIONS))]).astype(dtype)
    np.save(folder / "queries.npy", queries)
    build(folder / "base.npy", folder / "collection", config)
    store = (collection := Collection(folder / "collection")).store
    # Only a far larger index would read past the pages that it first ranked, unless its plan is as short as this.
    short = replace(store.model.tuning.search.plan, kmeans_pages=1, recall=0.99)
    store.segments.index.search(queries.astype(np.float32), 10, short)
    _rehearse_use(collection, folder / "queries.npy", queries[-1])


def _rehearse_use(collection: Collection, source: Path, picture: Picture) -> None:
    """Do what the commands and the page do, before and after the collection is curated."""
    first, second, third = (hit.id for hit in collection.search(picture, top=3).neighbours)
    for is_curated in (False, True):
        if is_curated:
            collection.decide(picture, accept=["heron"], reject=["cat"], confirm=True)
            remove(third, collection)
            collection.move_on()
        annotate(source, collection, BytesIO(), workers=1)
        mine(collection, BytesIO(), workers=1)
        for query in (picture, Stored(first)):
            collection.annotate(query, own_words=True, top=3)
            collection.annotate(query, vocabulary=["cat", "heron", "red cup"], exclude=["coffee"])
            collection.explain(query, relevant=[first], irrelevant=[second])
            collection.search(query)
            collection.search(query, io_budget=2)
            collection.search(query, recall=1)
        collection.find("cat")
    collection.copies(threshold=2)
    compact(collection)
