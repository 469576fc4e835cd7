"""Fit what ships in configs/ for the built-in vocabulary, on bench/labels/fitting.jsonl alone.

Run it again after any change to configs/vocabulary.txt or to the signals of mining/judging.py.
"""

import gzip
import json
import re
from collections import Counter
from dataclasses import asdict, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from bench.graphics import graphics
from bench.sets import run
from bench.tables import table
from searchannot.annotation.annotator import Annotator
from searchannot.annotation.evidence import evidence_of
from searchannot.annotation.held_out import views_of
from searchannot.annotation.queries import Query
from searchannot.annotation.ranking import NO_EVIDENCE
from searchannot.annotation.retrievers import CollectionRetriever
from searchannot.annotation.vocabulary import DESCRIPTIONS, RANKERS, Reader, Repertoire, built_in
from searchannot.encoding import encode_items
from searchannot.fitting.scores import calibration_error
from searchannot.mining.descriptions import Descriptions, packed, sentence_for
from searchannot.mining.judging import Judge
from searchannot.mining.languages import ENGLISH, languages_in
from searchannot.mining.lemmas import form_of
from searchannot.mining.regression import fit_folds
from searchannot.mining.scoring import logit
from searchannot.sources import Source
from searchannot.sources.fields import Columns

ROOT = Path(__file__).parents[1]
PRESETS = ("default", "multilingual")
COLLECTIONS = ("flickr8k", "flickr-tags", "corel5k", "dishes", "fashion", "web-text")
RIDGE, AXES, FOLDS, UNITS = 1.0, 128, 8, 24
#: A keyword that is true, but is not one of the picture's main things, is worth this much of one that is.
WORTH_OF_TRUE = 0.6
[_ENGLISH] = languages_in(ENGLISH)


@cache
def stems(keyword):
    """Return the words of a keyword in the singular. A stemmer would let "water" stand for "watering"."""
    return tuple(form_of(word, _ENGLISH) for word in re.findall(r"[^\W_]+", keyword.lower()))


@cache
def labels():
    return [json.loads(line) for line in (ROOT / "bench/labels/fitting.jsonl").read_text("utf-8").splitlines()]


def worths(label):
    """Return the worth of each keyword that a label accepts, by its stems."""
    main = {stems(name): 1 for names in label["main"] for name in names}
    return dict.fromkeys(map(stems, label["true"]), WORTH_OF_TRUE) | main


def labelled_vectors(sets, preset):
    encoder = sets.encoder(preset, tokens="all")
    vectors = {("graphics", key): encoder.encode(picture) for key, picture in graphics().items()}
    wanted = {(label["set"], label["key"]) for label in labels()}
    for name in {name for name, _ in wanted} - {"graphics"}:
        items = [item for item in Source.at(sets.reference(name), Columns()) if (name, Path(item.key).name) in wanted]
        vectors |= {(name, Path(own.item.key).name): own.vector for own in encode_items(items, encoder)}
    return np.array([vectors[label["set"], label["key"]] for label in labels()])


def written_uses(sets):
    """Return the logarithm of each entry's uses in web captions."""
    uses = Counter()
    for file in (sets.data / "web-text").glob("*.gz"):
        for line in gzip.decompress(file.read_bytes()).decode().lower().splitlines():
            words = re.findall("[a-z]+", line)
            uses.update([*words, *map(" ".join, pairwise(words))])
    names = (" ".join(re.findall("[a-z]+", name.lower())) for name in built_in().names)
    return np.log1p([uses[name] + uses[name + "s"] for name in names]).astype(np.float16).astype(np.float32)


def taught(vectors, pictures, holds):
    """Return the descriptions that these labelled pictures teach. `holds` is by picture and entry."""
    centred, entries = pictures - (centre := pictures.mean(axis=0)), np.flatnonzero(holds.sum(axis=0) >= 3)
    duals = np.linalg.solve(centred @ centred.T + RIDGE * np.eye(len(centred)), centred).astype(np.float32)
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    spread = (lengths[:, None] * axes)[:AXES] / np.float32(len(centred) ** 0.5)
    return Descriptions(vectors, centre, spread, entries, holds[:, entries].T.astype(np.float32) @ duals)


def evidence_from(collection, pictures, repertoire):
    """Return what a collection says of each picture, with the picture itself left out."""
    catalogue = collection.catalogue
    annotator = Annotator.of(catalogue, {}, replace(CollectionRetriever.of(catalogue), leaves_out="any"))
    found = list(
        annotator.retriever.retrieve([Query("", own) for own in pictures], collection.settings.neighbours.most)
    )
    views = views_of(found, collection.store)
    appraisals = map(annotator.appraise, annotator.analyse(found), views)
    return [evidence_of(own, catalogue, annotator.parameters, repertoire, annotator.request) for own in appraisals]


def examples(judges, pictures, evidences):
    """Yield the signals, worths and picture of each case. The judge of its fold has not been taught that picture."""
    names = built_in().names
    for number, (picture, evidence, label) in enumerate(zip(pictures, evidences, labels(), strict=True)):
        judge, worth = judges[number % FOLDS], worths(label)
        [sighting], allowed = judge.descriptions.sightings(picture[None]), np.ones(len(names), bool)
        candidates, signals = judge.signals(
            sighting, evidence.proposals, evidence.stored_vector, evidence.standing, allowed
        )
        texts = (names[e] if p < 0 else evidence.proposals.words[p].text for e, p in zip(*candidates, strict=True))
        yield signals, np.array([worth.get(stems(text), 0) for text in texts]), number


def fitted_ranker(cases):
    """Return a ranker whose order follows worth, and whose scores are the probability of being accepted at all."""
    signals, worth = (np.concatenate([case[part] for case in cases]) for part in (0, 1))
    pictures = np.concatenate([np.full(len(own), number) for _, own, number in cases])
    # A row that is worth a part is right by that part, and wrong by the rest.
    rows = np.concatenate([np.arange(len(worth)), np.flatnonzero(worth == WORTH_OF_TRUE)])
    right = (worth[rows] > 0) & (np.arange(len(rows)) < len(worth))
    weights = np.where(right, worth[rows], 1 - worth[rows]).astype(np.float32)
    ranker, held_out = fit_folds(signals[rows], right, weights, pictures[rows], UNITS)
    logits = logit(held_out[: len(worth)])[:, None]
    likely = logits[:, 0] > -1.5
    curve = LogisticRegression().fit(logits[likely], worth[likely] > 0)
    slope, scores = curve.coef_[0, 0], curve.predict_proba(logits)[:, 1]
    ranker = replace(ranker, output=slope * ranker.output, output_bias=slope * ranker.output_bias + curve.intercept_[0])
    given = scores >= 0.5
    return ranker, (
        given.sum() / len(cases),
        (worth[given] > 0).mean(),
        calibration_error(scores[given], worth[given] > 0),
    )


def save_descriptions(descriptions, encoder):
    middle = descriptions.vectors.mean(axis=0)
    arrays = {"middle": middle, "centre": descriptions.centre, "taught": descriptions.taught.astype(np.int32)}
    matrices = {"vectors": descriptions.vectors - middle, "slopes": descriptions.slopes, "spread": descriptions.spread}
    for name, matrix in matrices.items():
        arrays[name], arrays[f"{name}_scales"] = packed(matrix)
    np.savez(ROOT / "configs" / DESCRIPTIONS.format(Reader(encoder.identity, None).weights), **arrays)


def fit(sets):
    thesaurus, written, count = built_in(), written_uses(sets), len(labels())
    holds = np.array([[stems(name) in worth for name in thesaurus.names] for worth in map(worths, labels())])
    cases = {"taught": [], "bare": []}
    for preset in PRESETS:
        pictures, encoder = labelled_vectors(sets, preset), sets.encoder(preset)
        vectors = encoder.text_tower.read(list(map(sentence_for, thesaurus.readings)))
        save_descriptions(taught(vectors, pictures, holds), encoder)
        folds = [np.arange(count) % FOLDS != fold for fold in range(FOLDS)]
        judges = [
            Judge(thesaurus, holds[own].mean(axis=0), written, taught(vectors, pictures[own], holds[own]), None)
            for own in folds
        ]
        bare = [replace(judge, descriptions=Descriptions.bare(vectors)) for judge in judges]
        drawn = [[NO_EVIDENCE] * count]
        if preset == PRESETS[0]:
            repertoire = Repertoire(thesaurus, None, judges[0])
            said = [evidence_from(sets.collection(name), pictures, repertoire) for name in COLLECTIONS]
            # Each picture meets two collections, and the first is often of its own kind.
            own = [
                COLLECTIONS.index(o["set"]) if n % 2 and o["set"] in COLLECTIONS else 0 for n, o in enumerate(labels())
            ]
            other = np.random.default_rng(0).integers(len(COLLECTIONS), size=count)
            drawn += [[said[which][number] for number, which in enumerate(choice)] for choice in (other, own)]
        cases["taught"] += [case for evidences in drawn for case in examples(judges, pictures, evidences)]
        cases["bare"] += [case for evidences in drawn[:2] for case in examples(bare, pictures, evidences)]
    arrays, rows = {"shares": holds.mean(axis=0).astype(np.float32), "written": written}, []
    for kind, own in cases.items():
        ranker, figures = fitted_ranker(own)
        arrays |= {f"{kind}_{name}": np.asarray(array, np.float32) for name, array in asdict(ranker).items()}
        rows.append((kind, *figures))
    np.savez_compressed(ROOT / "configs" / RANKERS, **arrays)
    table(
        "Candidates above 0.5, by cross-validation", ["ranker", "each picture", "accepted", "calibration error"], rows
    )


if __name__ == "__main__":
    run(__doc__, {"fit": fit})
