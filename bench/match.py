"""`mine --match` and `unsupported`, on captions that were swapped or given a wrong word.

The weights are fitted on the first pictures of each reference set, and the figures are of its last ones.
"""

import random
import shutil
from itertools import islice

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import searchannot
from bench.made_pictures import write_shard
from bench.sets import run
from bench.tables import table
from searchannot.annotation.vocabulary import Reader, repertoire_for
from searchannot.mining.keywords import stems_of
from searchannot.mining.languages import all_languages
from searchannot.mining.matching import DOUBTFUL, NEIGHBOURS, sentence_of, signals_of
from searchannot.pictures import load_picture
from searchannot.sources import Source
from searchannot.sources.fields import Columns

FITTED = {"flickr8k": 800, "dishes": 800, "fashion": 400, "flickr-tags": 300}
HELD_OUT = {"flickr8k": 1500, "dishes": 1000}


def pairs(sets, name, part):
    """Return the files, texts and vectors of a slice of a set's reference pictures."""
    items, encoder = [*Source.at(sets.reference(name), Columns())][part], sets.encoder("default")
    vectors = np.array([encoder.encode(load_picture(item.content, encoder.input_side)) for item in items])
    return [item.content for item in items], ["; ".join(text.content for text in i.texts) for i in items], vectors


def fit(sets):
    """Print the weights of mining/matching.py. Half of the wrong texts' own pictures are not in the collection."""
    encoder, signals, kinds = sets.encoder("default"), [], []
    words = repertoire_for(
        Reader(encoder.identity, lambda: encoder.text_tower), (), "english"
    ).judge.descriptions.vectors
    for name, count in FITTED.items():
        _, texts, vectors = pairs(sets, name, slice(count))
        cosines, of_words = encoder.text_tower.read(list(map(sentence_of, texts))) @ vectors.T, vectors @ words.T
        for picture, order in enumerate(np.argsort(-vectors @ vectors.T)[:, 1:]):
            for kind, owner in enumerate((picture, order[0], (picture + count // 2) % count)):
                others = cosines[owner, order[order != owner] if picture % 2 else order]
                own = cosines[owner, picture]
                signals.append(signals_of(own, of_words[picture], others[:NEIGHBOURS], others[NEIGHBOURS:]))
                kinds.append(kind)
    weights = LogisticRegression(C=3, fit_intercept=False, max_iter=1000).fit(signals, kinds).coef_
    print((weights[1:] - weights[0]).round(2).tolist())


def swapped(vectors, share):
    """Return whose text each picture gets, and its kind. A `share` swap with their nearest, and as many at random."""
    count = len(vectors)
    owners, kinds, order = np.arange(count), np.zeros(count, int), np.random.default_rng(1).permutation(count)
    nearest = np.argsort(-vectors @ vectors.T)[:, 1]
    for kind, partners in ((1, nearest[order]), (2, np.roll(order, count // 2))):
        free = ([a, b] for a, b in zip(order, partners, strict=True) if not (kinds[a] or kinds[b]))
        for pair in islice(free, round(share * count / 2)):
            owners[pair], kinds[pair] = pair[::-1], kind
    return owners, kinds


def mined(sets, name, files, texts, **options):
    shutil.rmtree(folder := sets.work / "match" / name, ignore_errors=True)
    folder.mkdir(parents=True)
    write_shard(zip(map(str, range(len(files))), files, texts, strict=True), folder / "set.tar")
    searchannot.build(folder / "set.tar", folder / "collection", encoder=sets.encoder("default"))
    collection = searchannot.Collection(folder / "collection", encoder=sets.encoder("default"))
    return collection.mine((f"set/{number}" for number in range(len(files))), **options)


def match(sets):
    rankings, calibrations = [], []
    for name, count in HELD_OUT.items():
        files, texts, vectors = pairs(sets, name, slice(-count, None))
        owners, kinds = swapped(vectors, 0.12)
        texts, is_own = [texts[owner] for owner in owners], kinds == 0
        found = np.array([row.match for row in mined(sets, name, files, texts, match=True)])
        cosines = vectors @ sets.encoder("default").text_tower.read(list(map(sentence_of, texts))).T
        others = np.where(np.eye(count, dtype=bool), -1, cosines)
        hubs = (np.sort(others, 1)[:, -10:].mean(1) + np.sort(others, 0)[-10:].mean(0)) / 2
        plain = cosines.diagonal()
        for label, scores in (("cosine", plain), ("less the ten best others", plain - hubs), ("`match`", found)):
            areas = (roc_auc_score(is_own[kinds != other], scores[kinds != other]) for other in (2, 1))
            rankings.append((name, label, *areas))
        error = np.abs(np.bincount((found * 10).astype(int).clip(0, 9), found - is_own)).sum() / count
        calibrations.append(
            (name, float(error), *(float((found[kinds == kind] < DOUBTFUL).mean()) for kind in range(3)))
        )
    table("AUC against swapped texts", ["set", "score", "between neighbours", "at random"], rankings)
    table("`match` below 0.5", ["set", "calibration error", "own texts", "neighbours'", "unrelated"], calibrations)


def sound(sets):
    """In a dense collection where no text was swapped, count the last texts that are doubted all the same."""
    ids = [item.key for item in Source.at(sets.reference("fashion"), Columns())][-400:]
    doubted = [row.match < DOUBTFUL for row in sets.collection("fashion").mine(ids, match=True)]
    table("Texts as they came", ["set", "texts", "`match` below 0.5"], [("fashion", len(doubted), sum(doubted))])


def unsupported(sets):
    """In a whole set, give a tenth of the last texts a content word from another, as often as the set uses each."""
    rows, draw = [], random.Random(1)
    for name, count in (HELD_OUT | {"fashion": 1200, "corel5k": 1500}).items():
        items = [*Source.at(sets.reference(name), Columns())][::-1]
        files, texts = [item.content for item in items], ["; ".join(own.content for own in i.texts) for i in items]
        stop = all_languages()["english"].function
        words = [[w for w in sentence_of(text).split() if w.isalpha() and w not in stop] for text in texts]
        uses = [word for own in words for word in own]
        planted = {n: word for n in range(0, count, 10) if (word := draw.choice(uses)) not in words[n]}
        texts = [" ".join([sentence_of(text), planted.get(n, "")]) for n, text in enumerate(texts)]
        found = list(islice(mined(sets, name, files, texts), count))
        sound = float(np.mean([bool(row.unsupported) for n, row in enumerate(found) if n not in planted]))
        caught = [
            stems_of(word, "english") in [stems_of(w, "english") for w in found[n].unsupported]
            for n, word in planted.items()
        ]
        rows.append((name, sound, len(caught), float(np.mean(caught))))
    table("`unsupported`", ["set", "sound pairs marked", "planted words", "caught"], rows)


if __name__ == "__main__":
    run(__doc__, {"match": match, "sound": sound, "unsupported": unsupported, "fit": fit})
