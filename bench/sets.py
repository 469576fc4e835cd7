"""Build, refit and score collections of the evaluation sets, keeping them in a work folder."""

import argparse
import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import searchannot
from bench.encoder_cache import RememberingEncoder
from searchannot.annotation.assembly import assemble
from searchannot.encoding import encode_items
from searchannot.evaluation.keywords import evaluate_annotations, key_of, read_truth
from searchannot.results import Annotation, Keyword
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns
from searchannot.store.fitting import fit_model

SETS = ("corel5k", "flickr8k")
HEADINGS = ["image P", "image R", "image F1", "word P", "word R", "word F1", "words"]


def figures(evaluation, top=5):
    s = evaluation.scores[top - 1]
    return [s.image_precision, s.image_recall, s.image_f1, s.word_precision, s.word_recall, s.word_f1, s.words_recalled]


def changed(settings, **sections):
    parts = {name: getattr(settings, name).model_copy(update=values) for name, values in sections.items()}
    return settings.model_copy(update=parts)


class Sets:
    def __init__(self, data, work):
        self.data, self.work = data, work
        self.encoder = cache(lambda preset: RememberingEncoder(load_settings(preset).encoder, work))

    def collection(self, name, preset="default", source=None):
        """It is built once. Delete WORK/collections after changing how collections are built."""
        folder = self.work / "collections" / f"{name}-{preset}"
        if not (folder / "collection.json").exists():
            searchannot.build(source or self.data / name / "reference", folder, preset, encoder=self.encoder(preset))
        return searchannot.Collection(folder, encoder=self.encoder(preset))

    def evaluate(self, collection, name, **options):
        return searchannot.evaluate(
            collection, self.data / name / "queries", self.data / name / "truth.jsonl", **options
        )

    def queries(self, name, preset="default"):
        """The queries' vectors, and what each should get."""
        truth = read_truth(self.data / name / "truth.jsonl")
        encoded = list(encode_items(Source.at(self.data / name / "queries", Columns()), self.encoder(preset)))
        return np.array([e.vector for e in encoded]), [truth[key_of(e.item.key)] for e in encoded]


def refitted(collection, settings):
    """The same collection, in memory, with its model fitted again under other settings."""
    store, other = collection.store, copy.copy(collection)
    tower = collection.encoder.text_tower if settings.mining.text_tower else None
    other.store = replace(store, model=fit_model(store.segments, store.model.vocabulary, settings, tower, store.model))
    other.settings = settings
    other._annotator, other._retriever = assemble(store.segments, other.store.model, settings)
    return other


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
