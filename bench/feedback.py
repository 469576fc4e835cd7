"""One round of simulated relevance feedback on Corel-5k, and the choice of its constants.

The simulated curator sees the 20 nearest neighbours, and marks each relevant if it shares at least half of the
picture's true keywords, and irrelevant otherwise. `constants` asks reference pictures, each left out in turn.
"""

from dataclasses import astuple, replace
from unittest import mock

import numpy as np

from bench.sets import HEADINGS, figures, run
from bench.tables import table
from searchannot.annotation.feedback import Strengths, strengths_for
from searchannot.annotation.queries import Query
from searchannot.evaluation.keywords import Truth, evaluate_annotations

PRESETS, SHOWN, LEFT_OUT = ("cheng2004", "default"), 20, 300
MARKS_ALONE = Strengths(towards=0, away=0, reweighting=0, nearer=1)
RULES = {"half of the keywords": 0.5, "any keyword": 1e-9}


def marks_for(collection, query, truth, share=0.5):
    catalogue, marks = collection.catalogue, {"relevant": [], "irrelevant": []}
    for neighbour in collection.search(query, top=SHOWN).neighbours:
        theirs = Truth.of(catalogue.listing(catalogue.row_of(neighbour.id)).texts)
        marks["relevant" if len(theirs.words & truth.words) >= share * len(truth.words) else "irrelevant"].append(
            neighbour.id
        )
    return marks


def scored(collection, queries, truths, marks, strengths):
    with mock.patch("searchannot.annotation.feedback.strengths_for", return_value=strengths):
        annotations = [collection.annotate(query, top=10, **own) for query, own in zip(queries, marks, strict=True)]
    return evaluate_annotations(zip(annotations, truths, strict=True))


def parts_of(shipped):
    reweighting = {
        "the marks and reweighting": replace(MARKS_ALONE, reweighting=shipped.reweighting),
        "all but reweighting": replace(shipped, reweighting=0),
    }
    return {"the marks alone": MARKS_ALONE} | (reweighting if shipped.reweighting else {})


def one_round(sets):
    def rows():
        for preset in PRESETS:
            collection, (vectors, truths) = sets.collection("corel5k", preset), sets.queries("corel5k", preset)
            queries, shipped = [Query("", v, b"") for v in vectors], strengths_for(collection.settings.encoder.model)
            yield preset, "none", "", *figures(scored(collection, queries, truths, [{}] * len(queries), shipped))
            for rule, share in RULES.items():
                marks = [marks_for(collection, *pair, share) for pair in zip(queries, truths, strict=True)]
                for name, strengths in ((parts_of(shipped) if share == 0.5 else {}) | {"all": shipped}).items():
                    yield preset, name, rule, *figures(scored(collection, queries, truths, marks, strengths))

    table("One round of feedback, at five keywords", ["preset", "feedback", "relevant if it shares", *HEADINGS], rows())


def constants(sets):
    """One pass of coordinate ascent from the shipped constants."""
    grid = {"towards": (0.1, 0.25, 0.5, 1), "away": (0, 0.25, 0.75, 1.25), "nearer": (0.25, 0.5, 0.75, 1)}

    def rows(preset):
        collection = sets.collection("corel5k", preset)
        catalogue, best = collection.catalogue, strengths_for(collection.settings.encoder.model)
        chosen = np.random.default_rng(0).choice(len(collection), LEFT_OUT, replace=False).tolist()
        queries, truths = catalogue.queries(np.array(chosen)), [Truth.of(catalogue.listing(r).texts) for r in chosen]
        marks = [marks_for(collection, *pair) for pair in zip(queries, truths, strict=True)]
        tried = {}
        for name, values in (grid | ({"reweighting": (0, 0.5, 1, 2)} if best.reweighting else {})).items():
            for strengths in (replace(best, **{name: value}) for value in values):
                if strengths not in tried:
                    tried[strengths] = scored(collection, queries, truths, marks, strengths).scores[4].image_f1
                    yield preset, *astuple(strengths), tried[strengths]
            best = max(tried, key=tried.get)

    headings = ["preset", *Strengths.__annotations__, "image F1"]
    table("Constants, on reference pictures", headings, (row for preset in PRESETS for row in rows(preset)))


if __name__ == "__main__":
    run(__doc__, {"round": one_round, "constants": constants})
