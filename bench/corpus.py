"""Make corpora of millions of vectors from the Corel-5k and Flickr8k photographs.

There are only 10,500 reference photos. Each gives many vectors (64-d features of random crops, or
DINOv2's 384-d patch vectors), and each corpus vector is one of those blended with up to 30% of
another photo's. Queries are made the same way from the query photos, which give no other vectors.
"""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import searchannot
from searchannot.files import replacing
from searchannot.pictures import load_picture
from searchannot.sources import Source
from searchannot.sources.fields import Columns

CORPORA = {"crops-2.4M": ("crops", 2_400_000), "patches-1M": ("patches", 1_000_000), "crops-24M": ("crops", 24_000_000)}
QUERIES = 1000
CROPS_PER_PHOTO = 80


def photos(data, part):
    return [item for name in ("corel5k", "flickr8k") for item in Source.at(data / name / part, Columns())]


def web_lines(data):
    paths = sorted((data / "web-text").glob("*.gz"))
    return [line for path in paths for line in gzip.decompress(path.read_bytes()).decode().split("\n")]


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


def patch_features(items, seed):
    from searchannot.encoders.architectures import Weights, dinov2
    from searchannot.encoders.devices import Session
    from searchannot.encoders.graph import Graph
    from searchannot.encoders.hub import snapshot
    from searchannot.encoders.preprocessing import Preprocessing

    files = snapshot("facebook/dinov2-small")
    config, preprocessing = (json.loads(files.read(name)[1]) for name in ("config.json", "preprocessor_config.json"))
    graph, pixels = Graph(quantised=True), Preprocessing.from_config(preprocessing)
    session = Session(graph.finish(dinov2(graph, Weights.open(files.weights()), config, pixels, slice(1, 257))))
    patches = (session(pixels(load_picture(item.content, 256)))[0] for item in items)
    return np.array([(p / np.linalg.norm(p, axis=1, keepdims=True)).astype(np.float16) for p in patches])


def features(data, folder, kind, part):
    """Shape (photos, vectors of each, dimensions), and each photo's texts."""
    extract, step = {"crops": (crop_features, 1), "patches": (patch_features, 3)}[kind]
    items = photos(data, part)[:: step * (3 if part == "queries" else 1)]
    if not (path := folder / f"{kind}-{part}.npy").exists():
        runs = (delayed(extract)(items[at : at + 250], at) for at in range(0, len(items), 250))
        np.save(path, np.concatenate(Parallel(-1)(runs)))
    return np.load(path), [item.texts for item in items]


def blend(features, out, seed):
    """Fill `out` with blends, in no order. Returns each one's main photo."""
    random, (photos, each, _) = np.random.default_rng(seed), features.shape
    mains = random.permutation(np.resize(random.permutation(photos * each), len(out)))
    flat = features.reshape(photos * each, -1)
    for at in range(0, len(out), 100_000):
        main = mains[at : at + 100_000]
        other = (main // each + random.integers(1, photos, len(main))) % photos
        share = random.uniform(0, 0.3, (len(main), 1)).astype(np.float32)
        out[at : at + len(main)] = (1 - share) * flat[main] + share * features[
            other, random.integers(each, size=len(main))
        ]
    return mains // each


def make(data, folder, name):
    """The corpus's folder, holding base.npy, queries.npy and photos.npy. It is made only once."""
    kind, count = CORPORA[name]
    if not (folder / name / "queries.npy").exists():
        (folder / name).mkdir(parents=True, exist_ok=True)
        reference, texts = features(data, folder, kind, "reference")
        base = np.lib.format.open_memmap(folder / name / "base.npy", "w+", np.float16, (count, reference.shape[2]))
        np.save(folder / name / "photos.npy", blend(reference, base, 0).astype(np.int32))
        (folder / name / "texts.json").write_text(json.dumps(texts))
        queries = np.empty((QUERIES, reference.shape[2]), np.float32)
        blend(features(data, folder, kind, "queries")[0], queries, 1)
        np.save(folder / name / "queries.npy", queries)
    return folder / name


def write_vectors(data, folder, count=None):
    """The corpus as a source, or its first `count` vectors. Each has its photo's text and a line of web text."""
    name = "base" if count is None else f"first-{count}"
    if not (folder / f"{name}.jsonl").exists():
        if count:
            np.save(folder / f"{name}.npy", np.load(folder / "base.npy", mmap_mode="r")[:count])
        captions, lines = json.loads((folder / "texts.json").read_text()), web_lines(data)
        photos = np.load(folder / "photos.npy")
        extras = np.random.default_rng(0).integers(len(lines), size=len(photos))
        with replacing(folder / f"{name}.jsonl") as partial, partial.open("w") as file:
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
    parser.add_argument("data", type=Path, help="the folder that holds corel5k/ and flickr8k/")
    parser.add_argument("work", type=Path, help="a folder for the corpora, outside the project")
    parser.add_argument("names", nargs="+", choices=CORPORA)
    arguments = parser.parse_args()
    for name in arguments.names:
        print(make(arguments.data, arguments.work, name))
