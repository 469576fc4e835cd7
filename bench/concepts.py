"""ConceptGeneration on 522 nouns in 30 categories (from THINGS), with Table 5 and Figure 11 of Cheng and Chien."""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import get_args

import numpy as np

from bench.corpus import web_lines
from bench.encoder_cache import RememberingEncoder
from bench.tables import cluster_f, table
from searchannot.evaluation.plots import STYLES, panels, save
from searchannot.indexing.arrays import groups
from searchannot.mining.concepts import Linkage, agglomerate, choose_level, context_vectors, unit_vectors
from searchannot.mining.tokens import Text
from searchannot.mining.vocabulary import Texts, Tokeniser, Usage
from searchannot.settings import load_settings


def read_categories(data):
    with (data / "web-text/word-categories.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    classes = defaultdict(set)
    for number, row in enumerate(rows):
        classes[row["category"]].add(number)
    return [row["word"] for row in rows], list(classes.values())


def described(words, work):
    tower = RememberingEncoder(load_settings("default").encoder, work).text_tower
    vectors = np.array([tower(f"a photo of {word}") for word in words])
    return unit_vectors(vectors - vectors.mean(axis=0))


def contexts(words, data):
    """A function from the size of the term vocabulary to the words' tf-idf vectors."""
    lines = web_lines(data)
    with (data / "flickr8k/reference-captions.jsonl").open() as file:
        lines += [caption for line in file for caption in json.loads(line)["captions"]]
    tokenise = Tokeniser("english")
    tokens = [
        tokenise([Text("text", lines[number])], 1000) for number in np.random.default_rng(0).permutation(len(lines))
    ]
    texts = Texts(np.array([token for own in tokens for token in own], np.int32), np.cumsum([0, *map(len, tokens)]))
    terms, which = np.unique([tokenise.terms_of(word)[-1][-1] for word in words], return_inverse=True)
    vocabulary = tokenise.vocabulary()
    common = np.argsort(-np.where(vocabulary.stop, 0, Usage.count([texts], vocabulary).frequencies))
    return lambda size: context_vectors(texts, vocabulary, terms, np.sort(common[:size]))[which]


def f_at(tree, classes, clusters):
    return cluster_f(
        classes, [set(members.tolist()) for members in groups(tree.labels(len(tree.merges) + 1 - clusters))]
    )


def main(data, work):
    words, classes = read_categories(data)
    of_size, linkages, counts = contexts(words, data), get_args(Linkage), range(10, 301)
    figure, [panel] = panels(1, width=5)

    def cuts():
        for kind, vectors in (("text tower", described(words, work)), ("tf-idf contexts", of_size(2000))):
            for linkage, style in zip(linkages, STYLES, strict=False):
                tree = agglomerate(vectors, linkage)
                curve, chosen = [f_at(tree, classes, count) for count in counts], len(words) - choose_level(tree)
                if linkage in ("complete", "average"):
                    dashes = "-" if kind == "text tower" else "--"
                    panel.plot(counts, curve, dashes, color=style["color"], label=f"{kind}, {linkage}")
                yield kind, linkage, f_at(tree, classes, chosen), chosen, max(curve), counts[np.argmax(curve)]

    table("Concepts", ["vectors", "linkage", "F, automatic cut", "concepts", "F, best cut", "concepts"], cuts())
    panel.set(xlabel="Clusters", ylabel="F")
    panel.legend(frameon=False, fontsize="small")
    save(figure, work / "cheng2004-figure-11.png")
    # The paper has 160 clusters for 1,000 words.
    sizes = {size: of_size(size) for size in (50, 100, 500, 1000)}
    rows = ((linkage, *(f_at(agglomerate(v, linkage), classes, 84) for v in sizes.values())) for linkage in linkages)
    table("Table 5: F at 84 clusters, by term vocabulary", ["linkage", *sizes], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds web-text/ and flickr8k/")
    parser.add_argument("work", type=Path, help="a folder for cached vectors and the plot")
    main(**vars(parser.parse_args()))
