"""Make corpora of millions of vectors from the few thousand photographs of the evaluation sets.

`siglip` blends each reference photo's SigLIP vector with three of its 64 nearest, each for up to 30%. Its queries are
the sets' query photos, unblended. `crops` takes 64-d features of random crops of Corel-5k and Flickr8k, and blends each
with up to 30% of any other photo's; its queries are made the same way from query photos.
"""

import argparse
import gzip
import json
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from joblib import Parallel, delayed

import searchannot
from bench.encoder_cache import RememberingEncoder
from searchannot.encoding import encode_items
from searchannot.files import replacing
from searchannot.pictures import load_picture
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns

QUERIES, CROPS_PER_PHOTO, ROWS_AT_ONCE = 1000, 80, 20_000
NEIGHBOURS, BLENDED, MOST_SHARE = 64, 3, 0.3


def photos(data, part, sets=("corel5k", "flickr8k")):
    return [item for name in sets for item in Source.at(data / name / part, Columns())]


def web_lines(data):
    paths = sorted((data / "web-text").glob("*.gz"))
    return [line for path in paths for line in gzip.decompress(path.read_bytes()).decode().split("\n")]


def siglip(data, work, count, seed=0):
    """Return the photos' texts, the queries, and a stream of (blends, each one's main photo)."""
    published = load_settings("default").encoder.model_copy(update={"tokens": "all"})
    encoder, random = RememberingEncoder(published, work), np.random.default_rng(seed)

    def encoded(part):
        sets = sorted(path.parent.name for path in data.glob(f"*/{part}"))
        return [each for each in encode_items(photos(data, part, sets), encoder) if each.vector is not None]

    reference, queries = encoded("reference"), np.array([each.vector for each in encoded("queries")])
    vectors = np.array([each.vector for each in reference])
    nearest = faiss.knn(vectors, vectors, NEIGHBOURS + 1)[1][:, 1:]

    def blends():
        for main in shuffled(len(vectors), count, random):
            blend = vectors[main]
            for _ in range(BLENDED):
                weight = random.uniform(0, MOST_SHARE / (1 - MOST_SHARE), (len(main), 1)).astype(np.float32)
                blend += weight * vectors[nearest[main, random.integers(NEIGHBOURS, size=len(main))]]
            yield blend / np.linalg.norm(blend, axis=1, keepdims=True), main

    return [each.item.texts for each in reference], random.permutation(queries)[:QUERIES], blends()


def crops(data, work, count):
    """Return what `siglip` does, for the features of crops."""
    reference, queries = photos(data, "reference"), photos(data, "queries")[::3]

    def blends(items, part, count, seed):
        if not (path := work / f"crops-{part}.npy").exists():
            runs = (delayed(crop_features)(items[at : at + 250], at) for at in range(0, len(items), 250))
            np.save(path, np.concatenate(Parallel(-1)(runs)))
        features, random = np.load(path), np.random.default_rng(seed)
        for chosen in shuffled(len(items) * CROPS_PER_PHOTO, count, random):
            main, crop = np.divmod(chosen, CROPS_PER_PHOTO)
            other = (main + random.integers(1, len(items), len(main))) % len(items)
            share = random.uniform(0, MOST_SHARE, (len(main), 1)).astype(np.float32)
            other_crop = random.integers(CROPS_PER_PHOTO, size=len(main))
            yield (1 - share) * features[main, crop] + share * features[other, other_crop], main

    [(asked, _)] = blends(queries, "queries", QUERIES, 1)
    return [item.texts for item in reference], asked, blends(reference, "reference", count, 0)


def crop_features(items, seed):
    import cv2

    from searchannot.encoders.global_feature import GlobalFeature

    cv2.setNumThreads(1)
    random, encoder, features = np.random.default_rng(seed), GlobalFeature(), []
    for item in items:
        picture = load_picture(item.content, 256)
        for _ in range(CROPS_PER_PHOTO):
            size = np.array(picture.size) * random.uniform(0.3, 1, 2)
            corner = (picture.size - size) * random.random(2)
            features.append(encoder.encode(picture.crop((*corner, *(corner + size)))))
    return np.array(features, np.float16).reshape(len(items), CROPS_PER_PHOTO, -1)


def shuffled(choices, count, random):
    """Return `count` numbers under `choices`, each about equally often, in no order and in pieces."""
    numbers = random.permutation(np.resize(random.permutation(choices), count))
    return np.split(numbers, range(ROWS_AT_ONCE, count, ROWS_AT_ONCE))


CORPORA = {
    "siglip-100k": (partial(siglip, seed=3), 100_000),
    "siglip-2.4M": (siglip, 2_400_000),
    "crops-2.4M": (crops, 2_400_000),
    "crops-24M": (crops, 24_000_000),
}


def make(data, work, name):
    """Return the corpus's folder, with base.npy, queries.npy, photos.npy and texts.json. It is made only once."""
    (recipe, count), folder = CORPORA[name], work / name
    if not (folder / "queries.npy").exists():
        folder.mkdir(parents=True, exist_ok=True)
        texts, queries, blends = recipe(data, work, count)
        base, mains = np.lib.format.open_memmap(folder / "base.npy", "w+", np.float16, (count, queries.shape[1])), []
        for start, (vectors, main) in zip(range(0, count, ROWS_AT_ONCE), blends, strict=True):
            base[start : start + len(main)] = vectors
            mains.append(main)
        np.save(folder / "photos.npy", np.concatenate(mains).astype(np.int32))
        (folder / "texts.json").write_text(json.dumps(texts))
        np.save(folder / "queries.npy", queries)
    return folder


def write_vectors(data, folder, count=None):
    """The corpus as a source, or its first `count` vectors. Each has its photo's text and a line of web text."""
    name = "base" if count is None else f"first-{count}"
    if not (folder / f"{name}.jsonl").exists():
        if count:
            np.save(folder / f"{name}.npy", np.load(folder / "base.npy", mmap_mode="r")[:count])
        captions, lines = json.loads((folder / "texts.json").read_text()), web_lines(data)
        photos = np.load(folder / "photos.npy")
        extras = np.random.default_rng(0).integers(len(lines), size=len(photos))
        with replacing(folder / f"{name}.jsonl") as unfinished, unfinished.open("w") as file:
            for photo, extra in zip(photos[:count], extras, strict=False):
                caption = " ".join(content for _, content in captions[photo])
                print(json.dumps({"caption": caption, "text": lines[extra]}), file=file)
    return folder / f"{name}.npy"


def collection_of(data, folder, count=None):
    collection = folder / ("collection" if count is None else f"collection-{count}")
    if not (collection / "collection.json").exists():
        searchannot.build(write_vectors(data, folder, count), collection)
    return collection


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of evaluation sets")
    parser.add_argument("work", type=Path, help="a folder for the corpora, outside the project")
    parser.add_argument("names", nargs="+", choices=CORPORA)
    arguments = parser.parse_args()
    for name in arguments.names:
        print(make(arguments.data, arguments.work, name))
