"""Build, refit and score collections of the evaluation sets, keeping them in a work folder."""

import argparse
import gzip
import io
import random
import tarfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import searchannot
from bench.encoder_cache import RememberingEncoder
from searchannot.encoding import encode_items
from searchannot.evaluation.keywords import evaluate_annotations, key_of, read_truth
from searchannot.fitting.fit import fit_model
from searchannot.results import Annotation, Keyword
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns

SETS = ("corel5k", "flickr8k")
HEADINGS = ["image P", "image R", "image F1", "word P", "word R", "word F1", "words"]


def figures(evaluation, top=5):
    s = evaluation.scores[top - 1]
    return [s.image_precision, s.image_recall, s.image_f1, s.word_precision, s.word_recall, s.word_f1, s.words_recalled]


class Sets:
    def __init__(self, data, work):
        self.data, self.work = data, work
        self.encoder = cache(
            lambda preset, **changes: RememberingEncoder(load_settings(preset).encoder.model_copy(update=changes), work)
        )

    def collection(self, name, preset="default", source=None):
        """Return a set's collection, built once. Delete WORK/collections after changing how collections are built."""
        folder = self.work / "collections" / f"{name}-{preset}"
        if not (folder / "collection.json").exists():
            searchannot.build(source or self.reference(name), folder, preset, encoder=self.encoder(preset))
        return searchannot.Collection(folder, encoder=self.encoder(preset))

    def reference(self, name):
        """Return a set's reference shards. `web-text` is Flickr8k's pictures under random lines of that set."""
        folder = self.work / "web-text" / "reference"
        if name != "web-text":
            return self.data / name / "reference"
        if not folder.exists():
            files, draw = sorted((self.data / name).glob("*.gz")), random.Random(0).choice
            lines = [line.strip() for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
            folder.mkdir(parents=True)
            for shard in sorted((self.data / "flickr8k/reference").glob("*.tar")):
                with tarfile.open(shard) as old, tarfile.open(folder / shard.name, "w") as new:
                    for member in old:
                        content = draw(lines) if member.name.endswith(".txt") else old.extractfile(member).read()
                        member.size = len(content)
                        new.addfile(member, io.BytesIO(content))
        return folder

    def evaluate(self, collection, name, **options):
        return searchannot.evaluate(
            collection, self.data / name / "queries", self.data / name / "truth.jsonl", **options
        )

    def queries(self, name, preset="default"):
        """Return the queries' vectors, and what each should get."""
        truth = read_truth(self.data / name / "truth.jsonl")
        encoded = list(encode_items(Source.at(self.data / name / "queries", Columns()), self.encoder(preset)))
        return np.array([e.vector for e in encoded]), [truth[key_of(e.item.key)] for e in encoded]


def reopened(collection, settings):
    """Return the same collection, in memory, with other settings."""
    store = collection.store
    manifest = store.manifest.model_copy(update={"settings": settings})
    store = replace(store, manifest=manifest)
    return searchannot.Collection.of_store(store, encoder=collection.encoder)


def refitted(collection, settings):
    """Return the same collection, in memory, with its model fitted again under other settings."""
    store, tower = reopened(collection, settings).store, collection.encoder.text_tower
    model = fit_model(store, tower if settings.mining.text_tower else None, store.model)
    return searchannot.Collection.of_store(replace(store, model=model), encoder=collection.encoder)


def score_lists(lists, truths):
    """Score plain lists of keywords, as a peer gives them."""
    annotations = (Annotation("", tuple(Keyword(text, 0, (), 0, 0) for text in texts)) for texts in lists)
    return evaluate_annotations(zip(annotations, truths, strict=True))


def run(description, sections):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of evaluation sets")
    parser.add_argument("work", type=Path, help="a folder outside the project, for vectors, collections and plots")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default, all")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        sections[name](Sets(arguments.data, arguments.work))
