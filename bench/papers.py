"""The annotation experiments of Li et al. 2006 and of Cheng and Chien 2004, on Corel-5k."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np

import searchannot
from bench.sets import run
from bench.tables import table
from searchannot.annotation.annotator import Annotator
from searchannot.annotation.catalogue import Catalogue
from searchannot.annotation.held_out import View
from searchannot.annotation.queries import Query
from searchannot.annotation.retrievers import CollectionRetriever, Neighbours, Original
from searchannot.evaluation.keywords import evaluate_annotations
from searchannot.evaluation.plots import STYLES, panels, save
from searchannot.fitting.tune import Example, tune
from searchannot.indexing.plan import Plan
from searchannot.mining.concepts import concept_keywords, context_vectors, generate_concepts
from searchannot.mining.lexicon import BLIND
from searchannot.mining.tokens import Text
from searchannot.mining.vocabulary import Texts, Tokeniser, Usage


class Bm25:
    """A retriever over visual words. A neighbour's distance is the log of how far its score trails the query's own."""

    def __init__(self, documents, tokens, k1=1.2, b=0.75):
        counts = np.array([np.bincount(blobs, minlength=501) for blobs in documents], float)
        holders, lengths = (counts > 0).sum(axis=0), counts.sum(axis=1, keepdims=True)
        self._idf = np.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
        self._weights = self._idf * counts * (k1 + 1) / (counts + k1 * (1 - b + b * lengths / lengths.mean()))
        self._tokens = tokens

    def retrieve(self, queries, most):
        for blobs in queries:
            scores = self._weights[:, blobs].sum(axis=1)
            rows = np.argsort(-scores, kind="stable")[: min(most, np.count_nonzero(scores))]
            yield Neighbours(rows, np.maximum(np.log(self._idf[blobs].sum() / scores[rows]), 0))

    def texts(self, rows):
        own = [self._tokens[row] for row in rows]
        tokens = np.array([token for text in own for token in text], np.int32)
        return Texts(tokens, np.cumsum([0, *map(len, own)])), Original(tokens, np.full(len(own), -1))


def table_1(sets):
    reference, queries = (
        [json.loads(line) for line in (sets.data / f"corel5k/blobs-{part}.jsonl").read_text().splitlines()]
        for part in ("reference", "queries")
    )
    tokenise, blank = Tokeniser("english"), searchannot.Collection(config="li2006").store
    retriever = Bm25(
        [row["blobs"] for row in reference],
        [tokenise([Text("keywords", k) for k in row["keywords"]], 99) for row in reference],
    )
    vocabulary, (texts, _) = tokenise.vocabulary(), retriever.texts(range(len(reference)))
    usage = Usage.count([texts], vocabulary)
    terms = concept_keywords(vocabulary, usage)
    concepts = generate_concepts(terms, context_vectors(texts, vocabulary, terms, terms), usage.frequencies[terms])
    model = replace(blank.model, vocabulary=vocabulary, usage=usage, concepts=concepts)
    sample = np.random.default_rng(0).permutation(len(reference))[:1500]
    found = retriever.retrieve([reference[row]["blobs"] for row in sample], 2000)
    examples = [
        Example.of(
            neighbours.only(np.flatnonzero(neighbours.rows != row)), retriever.texts([row])[0], vocabulary, lambda: None
        )
        for row, neighbours in zip(sample, found, strict=True)
    ]
    tuned, _ = tune(Annotator.of(Catalogue(replace(blank, model=model)), retriever=retriever), examples)

    def best_five(annotator, neighbours):
        appraisal = annotator.appraise(next(annotator.analyse([neighbours])), View(model.lexicon, BLIND))
        return set(annotator.miner.spell_all(appraisal.analysis.mined, np.argsort(-appraisal.merit, kind="stable")[:5]))

    def measure(ranking):
        annotator = replace(tuned, settings=tuned.settings.changed(mining={"ranking": ranking}))
        given = [best_five(annotator, own) for own in retriever.retrieve([row["blobs"] for row in queries], 2000)]
        pairs = [(words, set(row["keywords"])) for words, row in zip(given, queries, strict=True)]
        hits, said, true = (
            Counter(w for pair in pairs for w in pick(*pair))
            for pick in (set.intersection, lambda g, t: g, lambda g, t: t)
        )
        by_word = sorted(((hits[w] / said[w], hits[w] / true[w]) for w in hits), key=sum, reverse=True)[:49]
        by_image = np.mean([(len(g & t) / 5, len(g & t) / len(t)) for g, t in pairs], axis=0)
        return [*(np.sum(by_word, axis=0) / 49), *by_image]

    rows = [("the paper", 0.39, 0.49, 0.19, 0.44), *((f"ranking = {r}", *measure(r)) for r in ("salience", "fitted"))]
    table("Li et al., Table 1: BM25 over blobs", ["", "best 49 words P", "R", "image P", "R"], rows)


def score(annotator, vectors, truths):
    annotations = (outcome.annotation for outcome in annotator.annotate([Query("", vector) for vector in vectors]))
    return evaluate_annotations(zip(annotations, truths, strict=True)).scores


def figure_3(sets):
    """With λ out of the way and equal weights, so that |Φ| is what is asked for."""
    figure, axes = panels(2)
    sizes, rows = (10, 30, 100, 300, 500, 1000, 2000, 3000), []
    for panel, (title, reference) in zip(
        axes, (("Corel against Corel", "corel5k"), ("Corel against Flickr8k", "flickr8k")), strict=True
    ):
        collection, (vectors, truths) = sets.collection(reference, "li2006"), sets.queries("corel5k", "li2006")
        annotator = Annotator.of(
            collection.catalogue, {"top": 10}, CollectionRetriever.of(collection.catalogue, Plan(10**6))
        )
        annotator = replace(annotator, parameters=replace(annotator.parameters, similarity_scale=1e-6))
        settings = (annotator.settings.changed(neighbours={"most": size}) for size in sizes)
        scores = [score(replace(annotator, settings=own), vectors, truths)[4] for own in settings]
        for measure, style in zip(("precision", "recall"), STYLES, strict=False):
            panel.plot(sizes, values := [getattr(s, f"image_{measure}") for s in scores], label=measure, **style)
            rows.append((f"{title}, {measure}", *values))
        panel.set(title=title, xscale="log", xlabel="|Φ|", ylim=(0, None))
    axes[0].legend(frameon=False)
    save(figure, sets.work / "li2006-figure-3.png")
    table("Li et al., Figure 3", ["size of Φ", *sizes], rows)


class Sparser:
    """A retriever that has lost a random share of the collection's keywords, and finds only some of the neighbours."""

    def __init__(self, retriever, share, positions):
        self._retriever, self._share, self._positions = retriever, share, positions

    def retrieve(self, queries, most):
        return (own.only(np.arange(len(own.rows))[self._positions]) for own in self._retriever.retrieve(queries, most))

    def texts(self, rows):
        texts, original = self._retriever.texts(rows)
        chance = ((rows[texts.owners] * 7919 + texts.tokens) * 0.6180339887498949) % 1  # The same in every query.
        tokens = np.where(chance < self._share, 0, texts.tokens).astype(np.int32)
        return Texts(tokens, texts.starts), original._replace(tokens=tokens)


def cheng(sets):
    collection, (vectors, truths) = sets.collection("corel5k", "cheng2004"), sets.queries("corel5k", "cheng2004")

    def scores(omega=1.0, lost=0.0, positions=slice(None)):
        annotator = collection.annotator({"top": 10, "omega": omega})
        return score(replace(annotator, retriever=Sparser(annotator.retriever, lost, positions)), vectors, truths)

    def pairs(scores):
        return [f"{scores[top - 1].image_recall:.2f}/{scores[top - 1].image_precision:.2f}" for top in (1, 2, 4, 8)]

    tops = ["recall/precision", "top 1", "top 2", "top 4", "top 8"]
    table("Cheng and Chien, Table 2: P1", tops, [("ours", *pairs(whole := scores()))])
    sparse = ((name, *pairs(scores(omega, 0.3, slice(10)))) for name, omega in (("P1", 1), ("P2", 0), ("ω = 0.5", 0.5)))
    table("Cheng and Chien, Table 3: 10 neighbours, 30% of keywords lost", tops, sparse)

    figure, axes = panels(4, width=3)
    by_keywords = {"100%": whole} | {f"{100 - lost}%": scores(lost=lost / 100) for lost in (20, 40, 60, 80)}
    by_neighbours = {"100%": whole} | {
        f"{100 - lost}%": scores(positions=slice(5 * lost, None)) for lost in (10, 20, 30, 40)
    }
    plans = [
        (title, curves, m)
        for title, curves in (("Keywords kept", by_keywords), ("Neighbours kept", by_neighbours))
        for m in ("recall", "precision")
    ]
    for panel, (title, curves, measure) in zip(axes, plans, strict=True):
        for (label, curve), style in zip(curves.items(), STYLES, strict=False):
            panel.plot(range(1, 11), [getattr(s, f"image_{measure}") for s in curve], label=label, **style)
        panel.set(title=title, xlabel="Keywords given", ylabel=measure.capitalize(), ylim=(0, 0.7))
        if measure == "precision":
            panel.legend(frameon=False, fontsize="small")
    save(figure, sets.work / "cheng2004-figures-7-10.png")


if __name__ == "__main__":
    run(__doc__, {"table-1": table_1, "figure-3": figure_3, "cheng": cheng})
