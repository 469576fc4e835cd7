"""The encoders' speed beside the scripts that users write, and what that speed costs in keywords.

The sections `default` and `fast` need the extra `parity`.
"""

import io
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, pairwise
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from PIL import Image

import searchannot
from bench.encoder_cache import RememberingEncoder
from bench.made_pictures import crawl, write_shard
from bench.processes import seconds
from bench.sets import run
from bench.tables import table
from searchannot.encoders import load_encoder
from searchannot.encoding import encode_items
from searchannot.evaluation.keywords import key_of, read_truth
from searchannot.indexing.threads import core_count
from searchannot.pictures import load_picture
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns

_SECONDS, _ROUNDS, _BATCH = 3, 3, 16
_CRAWL = 30_000
_PROCESSORS = {"default": "SiglipImageProcessorPil", "fast": "BitImageProcessorPil"}
_SMALLER = {"default": 192, "fast": 196}
_SIDES = {
    "default": (128, 144, 160, 224, 320, 448),
    "multilingual": (128, 144, 160, 224),
    "fast": (56, 84, 112, 126, 154, 448),
}


def flickr(sets, part):
    return Source.at(sets.data / "flickr8k" / part, Columns())


def rate(function, jpegs):
    """Pictures a second, over about _SECONDS. One picture warms it up, and a few more size the run."""
    if (first := seconds(function, jpegs[:1])) > 3 * _SECONDS:  # bfloat16, on a processor without the instructions
        return 1 / first
    few = core_count()
    estimate = few / seconds(function, jpegs[:few])
    if (count := round(_SECONDS * estimate)) <= few:
        return estimate
    count = count if count < _BATCH else round(count / _BATCH) * _BATCH
    return count / seconds(function, list(islice(cycle(jpegs), count)))


def script(preset, dtype):
    """Only embeds: the vision tower alone, fused attention, batches, and decoding ahead on another thread."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import torch
    import transformers

    torch.set_num_threads(core_count())
    name, dtype = load_settings(preset).encoder.model, getattr(torch, dtype)
    model = transformers.AutoModel.from_pretrained(name, dtype=dtype, attn_implementation="sdpa").eval()
    model = getattr(model, "vision_model", model)
    processor = getattr(transformers, _PROCESSORS[preset]).from_pretrained(name)

    def pixels(batch):
        pictures = [Image.open(io.BytesIO(jpeg)).convert("RGB") for jpeg in batch]
        return processor(pictures, return_tensors="pt").pixel_values.to(dtype)

    def embed(jpegs):
        with torch.inference_mode(), ThreadPoolExecutor(1) as decoder:
            batches = decoder.map(pixels, (jpegs[at : at + _BATCH] for at in range(0, len(jpegs), _BATCH)))
            return [model(batch).pooler_output for batch in batches]

    return embed


def variant(sets, preset, **changes):
    """The folder of a Flickr8k collection under other encoder settings, and an encoder that remembers."""
    folder = sets.work / "collections" / "-".join(map(str, ["encoders", preset, *changes.values()]))
    encoder = RememberingEncoder(load_settings(preset).encoder.model_copy(update=changes), sets.work)
    if not (folder / "collection.json").exists():
        searchannot.build(sets.data / "flickr8k/reference", folder, preset, encoder=encoder)
    return folder, encoder


def speed(sets, preset):
    jpegs = [item.content for item in flickr(sets, "queries")]
    whole = searchannot.Collection(sets.collection("flickr8k", preset).store.root)
    whole.annotate(jpegs[0])  # A first run compiles kernels and prepares graphs.
    # The collection's vectors make no difference to the time, so the smaller input borrows the same one.
    smaller = load_encoder(whole.settings.encoder.model_copy(update={"side": _SMALLER[preset]}))
    smaller.identity = whole.encoder.identity
    smaller.encode(Image.open(io.BytesIO(jpegs[0])))
    ours = {preset: whole, f"side = {_SMALLER[preset]}": searchannot.Collection(whole.store.root, encoder=smaller)}
    rates = {name: lambda some, c=c: list(c.annotate_all(some)) for name, c in ours.items()}
    scripts = {f"transformers, {dtype}": script(preset, dtype) for dtype in ("float32", "bfloat16")}
    # They take turns, and each has its best round, since a shared machine's speed drifts.
    rounds = [{name: rate(function, jpegs) for name, function in (rates | scripts).items()} for _ in range(_ROUNDS)]
    rates, scripts = ({name: max(one[name] for one in rounds) for name in side} for side in (rates, scripts))
    rows = ((name, own, *(own / other for other in scripts.values())) for name, own in (rates | scripts).items())
    table(f"From JPEG bytes, on {core_count()} cores", ["", "pictures a second", "× float32", "× bfloat16"], rows)


def li2006(sets):
    photos, stages = list(crawl(sets.data, _CRAWL)), []

    def decode(some):
        for _, jpeg, _ in some:
            cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)

    def progress(stage, size):
        stages.append(time.perf_counter())
        return lambda steps: None

    with tempfile.TemporaryDirectory(dir=sets.work) as name, ThreadPoolExecutor(cores := core_count()) as pool:
        write_shard(photos, source := Path(name, "00000.tar"))
        searchannot.build(sets.data / "formats/img2dataset/files", Path(name, "warm-up"), "li2006")
        items, feature = list(Source.at(source, Columns())), load_encoder(load_settings("li2006").encoder)
        times = {
            "decoding with OpenCV": seconds(lambda: list(pool.map(decode, (photos[n::cores] for n in range(cores))))),
            "decoding and features": seconds(list, encode_items(items, feature)),
            "the whole build": seconds(lambda: searchannot.build(source, Path(name, "c"), "li2006", progress=progress)),
            "of which, reading the pictures": stages[1] - stages[0],
        }
    rows = ((what, round(_CRAWL / taken), times["decoding with OpenCV"] / taken) for what, taken in times.items())
    table(f"li2006 on {_CRAWL:,} JPEGs, on {cores} cores", ["", "pictures a second", "× decoding"], rows)


def fitting(sets):
    """The build takes its pictures' vectors from the cache, so their encoding is timed on a part of them."""
    stages, source, remembered = [], sets.data / "flickr8k/reference", sets.encoder("default")
    items, real = list(flickr(sets, "reference")), load_encoder(load_settings("default").encoder)
    encoder = SimpleNamespace(**{name: getattr(remembered, name) for name in ("identity", "input_side", "encode")})
    encoder.text_tower = real.text_tower

    def progress(stage, size):
        stages.append((stage, time.perf_counter()))
        return lambda steps: None

    with tempfile.TemporaryDirectory(dir=sets.work) as name:
        searchannot.build(source, Path(name, "c"), encoder=encoder, progress=progress)
        progress("", None)
    encoding = len(items) / rate(lambda some: list(encode_items(some, real)), items)
    times = [("encoding", encoding), *((name, stop - start) for (name, start), (_, stop) in pairwise(stages[1:]))]
    times.append(("all but encoding", stages[-1][1] - stages[1][1]))
    table(f"A build of {len(items):,}", ["", "seconds", "× encoding"], ((n, round(t), t / encoding) for n, t in times))


def sides(sets):
    """Show how much of a model survives at each side, including those that a new collection refuses."""
    items = list(islice(flickr(sets, "reference"), 100))

    def vectors(encoder):
        return np.array([encoder.encode(load_picture(item.content, encoder.input_side)) for item in items])

    def nearest(own):
        return map(set, np.argsort(-own @ own.T)[:, 1:6])

    def rows():
        for preset, others in _SIDES.items():
            published = load_encoder(settings := load_settings(preset).encoder)
            tower, full = published.text_tower, vectors(published)
            captions = tower and tower.read([item.texts[0][1] for item in items])
            for side in others:
                own = vectors(load_encoder(settings.model_copy(update={"side": side}), published.identity))
                shared = np.mean([len(a & b) / 5 for a, b in zip(nearest(own), nearest(full), strict=True)])
                matched = np.mean((own @ captions.T).argmax(axis=1) == np.arange(len(own))) if tower else ""
                yield preset, side, np.mean(np.sum(own * full, axis=1)), shared, matched

    table("100 photos of Flickr8k", ["preset", "side", "cosine", "of 5 nearest", "own caption first"], rows())


def precisions_and_recalls(sets, folder, encoder):
    """Of each query's first five words, of shape (queries, 2)."""
    truths, scores = read_truth(sets.data / "flickr8k/truth.jsonl"), []
    for found in searchannot.Collection(folder, encoder=encoder).annotate_all(sets.data / "flickr8k/queries", top=10):
        if (truth := truths[key_of(found.id)]).words:
            words = dict.fromkeys(word for keyword in found.keywords for word in truth.units(keyword.text))
            hits = len(truth.words.intersection(islice(words, 5)))
            scores.append((hits / 5, hits / len(truth.words)))
    return np.array(scores)


def image_f1(scores):
    precision, recall = np.moveaxis(scores.mean(axis=-2), -1, 0)
    return 2 * precision * recall / (precision + recall)


def quality(sets):
    """The interval resamples queries, the same ones for both sides."""

    def rows():
        for preset, side in _SMALLER.items():
            exact, int8 = (variant(sets, preset, precision=precision) for precision in ("float32", "int8"))
            trials = {
                "int8": int8,
                "int8 queries, float32 collection": (exact[0], int8[1]),
                f"int8, side = {side}": variant(sets, preset, side=side),
            }
            full = precisions_and_recalls(sets, *exact)
            draws = np.random.default_rng(0).integers(len(full), size=(5000, len(full)))
            yield preset, "float32", image_f1(full), "", "", *rarer_words(sets, *exact)
            for name, trial in trials.items():
                ours = precisions_and_recalls(sets, *trial)
                low, high = np.percentile(image_f1(ours[draws]) - image_f1(full[draws]), [2.5, 97.5])
                change = f"{image_f1(ours) - image_f1(full):+.4f}"
                yield preset, name, image_f1(ours), change, f"{low:+.4f} to {high:+.4f}", *rarer_words(sets, *trial)

    table("Flickr8k", ["preset", "", "image F1", "change", "95% interval", "word F1", "specificity"], rows())


def rarer_words(sets, folder, encoder):
    """The word F1, and the fitted specificity, which trades image F1 for it."""
    collection = searchannot.Collection(folder, encoder=encoder)
    specificity = collection.info()["fitted"]["parameters"]["specificity"]
    return sets.evaluate(collection, "flickr8k").scores[4].word_f1, f"{specificity:g}"


if __name__ == "__main__":
    sections = {
        "default": lambda sets: speed(sets, "default"),
        "fast": lambda sets: speed(sets, "fast"),
        "li2006": li2006,
        "fitting": fitting,
        "quality": quality,
        "sides": sides,
    }
    run(__doc__, sections)
