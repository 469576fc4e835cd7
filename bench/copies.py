"""Near-copies among look-alike pictures, beside perceptual hashes. It needs `pip install imagehash`."""

import io
import json
import random
import shutil
from collections import Counter
from functools import partial
from statistics import harmonic_mean

import numpy as np
from PIL import Image
from scipy.sparse.csgraph import connected_components

import searchannot
from bench.made_pictures import write_shard
from bench.sets import run
from bench.tables import table
from searchannot.pictures import load_picture
from searchannot.sources import Source
from searchannot.sources.fields import Columns

SETS, KINDS = ("flickr8k", "dishes", "fashion"), ("recompressed", "halved", "cropped")
#: The pictures that are copied, and the seed. The limits were chosen on the first part, and figures are of the second.
PARTS = {"tuning": (60, 0), "held out": (100, 1)}


def copy_of(content, kind, draw):
    """Return a picture at JPEG quality 30 to 70, at half its size, or less 2% to 10% on each side."""
    picture, quality = Image.open(io.BytesIO(content)).convert("RGB"), 85
    width, height = picture.size
    if kind == "recompressed":
        quality = draw.randint(30, 70)
    elif kind == "halved":
        picture = picture.resize((width // 2, height // 2), Image.Resampling.LANCZOS)
    else:
        left, top, right, bottom = (draw.uniform(0.02, 0.1) for _ in range(4))
        picture = picture.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def pictures(data, name, part):
    """Return the files of half a set by name: `N` for each picture, and `N-KIND` for its copy.

    Half of the copies are of pictures that have all three kinds, and half are the only copy of theirs.
    """
    items = [*Source.at(data / name / "reference", Columns())]
    half, (count, seed) = len(items) // 2, PARTS[part]
    files = {str(n): item.content for n, item in enumerate(items) if (n < half) == (part == "tuning")}
    draw = random.Random(seed)
    chosen = draw.sample(sorted(files), 2 * count)
    wanted = [(n, kind) for n in chosen[: count // 2] for kind in KINDS]
    wanted += [(n, KINDS[turn % 3]) for turn, n in enumerate(chosen[count // 2 :])]
    return files | {f"{n}-{kind}": copy_of(files[n], kind, draw) for n, kind in wanted}


def scored(groups):
    """Given each picture's group by name: precision and recall over pairs, and the recall of each kind of copy."""

    def pairs(labels):
        return sum(count * (count - 1) // 2 for count in Counter(labels).values())

    truth = [name.partition("-")[0] for name in groups]
    right = pairs(zip(truth, groups.values(), strict=True))
    copies = [[name for name in groups if name.endswith(kind)] for kind in KINDS]
    recalls = [float(np.mean([groups[name] == groups[name.partition("-")[0]] for name in own])) for own in copies]
    return right / max(pairs(groups.values()), 1), right / pairs(truth), *recalls


def built(sets, name, part, *, as_vectors=False):
    """Return a collection of the pictures or their vectors. A copy has the caption of an unrelated picture."""
    folder, encoder = sets.work / "copies" / f"{name}-{part}", sets.encoder("default")
    captions = [item.texts[0].content for item in Source.at(sets.data / name / "reference", Columns())]
    files, draw = pictures(sets.data, name, part), random.Random(0)
    texts = {key: draw.choice(captions) if "-" in key else captions[int(key)] for key in files}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_shard(((key, content, texts[key]) for key, content in files.items()), source := folder / "set.tar")
    if as_vectors:
        np.save(source := folder / "set.npy", [encoder.encode(load_picture(own, 224)) for own in files.values()])
        (folder / "set.jsonl").write_text("".join(json.dumps({"id": k, "text": t}) + "\n" for k, t in texts.items()))
    (folder / "settings.toml").write_text("[mining]\ntext_tower = false")  # Reading phrases would only take time.
    searchannot.build(source, folder / "collection", folder / "settings.toml", encoder=None if as_vectors else encoder)
    return searchannot.Collection(folder / "collection")


def ours(collection, names, threshold=None):
    grouped = {member.key: group.id for group in collection.copies(threshold) for member in group.members}
    return {name: grouped.get(name, name) for name in names}


def by_hash(files, method):
    """Return a function from a number of bits to the groups of the pictures whose hashes are within it."""
    bits = np.array([method(Image.open(io.BytesIO(own))).hash.ravel() for own in files.values()], np.float32) * 2 - 1
    distances = (bits.shape[1] - bits @ bits.T) / 2
    return lambda limit: dict(zip(files, connected_components(distances <= limit, directed=False)[1], strict=True))


def hashes(sets, name):
    """Yield each hash's figures, at the limit that has the best F1 on this set's tuning part."""
    import imagehash

    tuning, held_out = (pictures(sets.data, name, part) for part in PARTS)
    for label, method, limits in (
        ("pHash, 64 bits", imagehash.phash, range(0, 20, 2)),
        ("pHash, 256 bits", partial(imagehash.phash, hash_size=16), range(8, 104, 8)),
        ("dHash, 64 bits", imagehash.dhash, range(0, 20, 2)),
    ):
        grouped = by_hash(tuning, method)
        best = max(limits, key=lambda limit, grouped=grouped: harmonic_mean(scored(grouped(limit))[:2]))
        yield f"{label}, within {best}", *scored(by_hash(held_out, method)(best))


def measure(sets, name):
    names, rows = list(pictures(sets.data, name, "held out")), []
    for label, as_vectors in (("searchannot, from vectors alone", True), ("searchannot", False)):
        rows.insert(0, (label, *scored(ours(built(sets, name, "held out", as_vectors=as_vectors), names))))
    headings = ["method", "precision", "recall", *KINDS]
    table(f"{name}: {len(names):,} pictures, 300 of them copies", headings, [*rows, *hashes(sets, name)])


if __name__ == "__main__":
    run(__doc__, {name: partial(measure, name=name) for name in SETS})
