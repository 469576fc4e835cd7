"""The encoders' speed beside the scripts that users write, and what that speed costs in keywords.

The section `speed` takes --old CLONE, a checkout of an earlier release, and --peer PYTHON, an interpreter that has
`openvino`, `nncf`, `torch` and `transformers`.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

import searchannot
from bench.judged import keywords, rows_of, texts, tool
from bench.made_pictures import write_shard
from bench.sets import run
from bench.tables import table
from searchannot.annotation.queries import Query
from searchannot.encoders import load_encoder
from searchannot.encoding import encode_items
from searchannot.indexing.threads import core_count
from searchannot.pictures import load_picture
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns

_ROOT = Path(__file__).parents[1]
_ROUNDS, _REFERENCE, _DRAWS = 3, 300, 400
_PEER = "OpenVINO with NNCF int8"
_SIDES = {"default": (128, 144, 160, 224, 320, 448), "multilingual": (128, 144, 160, 224), "dinov2": (56, 112, 126)}
#: Changes to the encoder of `default`.
_PUBLISHED = {"tokens": "all"}
_VARIANTS = {
    "default": {},
    "fast": {"tokens": "few"},
    "dinov2": _PUBLISHED | {"model": "facebook/dinov2-small", "revision": None},
}


def flickr(sets, part):
    return Source.at(sets.data / "flickr8k" / part, Columns())


def speed(sets, old, peer):
    """Each way has a process. They take turns, and each has its best round, since a shared machine's speed drifts."""
    (work := sets.work.resolve() / "rates").mkdir(parents=True, exist_ok=True)
    photos = ((Path(item.key).name, item.content, item.texts[0][1]) for item in flickr(sets, "reference"))
    write_shard(islice(photos, _REFERENCE), reference := work / "reference.tar")
    queries = min((sets.data.resolve() / "flickr8k/queries").glob("*.tar"))
    ways = {f"`{preset}`": (sys.executable, _ROOT, "ours", preset) for preset in ("default", "fast")}
    (settings := work / "all.toml").write_text('[encoder]\ntokens = "all"\n')
    ways['`tokens = "all"`'] = sys.executable, _ROOT, "ours", settings
    if old:
        ways |= {f"`{own}` of {old.name}": (sys.executable, old.resolve(), "ours", own) for own in ("default", "fast")}
    if peer:
        ways[_PEER] = peer, _ROOT, "openvino", "int8"
        ways |= {f"`transformers`, {dtype}": (peer, _ROOT, "pytorch", dtype) for dtype in ("float32", "bfloat16")}

    def started(python, root, way, variant):
        folder = work / f"{way}-{Path(variant).stem}{'' if root == _ROOT else '-old'}"
        line = [python, "-P", _ROOT / "bench/encoder_rates.py", way, variant, folder, reference, queries, core_count()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        process = subprocess.Popen(list(map(str, line)), env=os.environ | {"PYTHONPATH": str(root)}, **pipes)
        if not stack.enter_context(process).stdout.readline():
            raise subprocess.CalledProcessError(process.wait(), line)
        return process

    def timed(process):
        print(file=process.stdin)
        return tuple(map(float, process.stdout.readline().split()))

    with ExitStack() as stack:
        processes = {name: started(*way) for name, way in ways.items()}
        rounds = [{name: timed(process) for name, process in processes.items()} for _ in range(_ROUNDS)]
    best = {name: max(one[name] for one in rounds) for name in ways}
    rows = ((name, rate, rate / best[_PEER][0] if peer else "", used) for name, (rate, used) in best.items())
    table(f"From JPEG bytes, on {core_count()} cores", ["", "pictures a second", "× OpenVINO", "ms of a core"], rows)


def _published(name):
    settings = load_settings("default" if name == "dinov2" else name).encoder
    return settings.model_copy(update=_VARIANTS["dinov2"] if name == "dinov2" else _PUBLISHED)


def sides(sets):
    """Show how much of a model survives at each side, including those that a new collection refuses."""
    items = list(islice(flickr(sets, "reference"), 100))

    def vectors(encoder):
        return np.array([encoder.encode(load_picture(item.content, encoder.input_side)) for item in items])

    def nearest(own):
        return map(set, np.argsort(-own @ own.T)[:, 1:6])

    def rows():
        for preset, others in _SIDES.items():
            published = load_encoder(settings := _published(preset))
            tower, full = published.text_tower, vectors(published)
            captions = tower and tower.read([item.texts[0][1] for item in items])
            for side in others:
                own = vectors(load_encoder(settings.model_copy(update={"side": side}), published.identity))
                shared = np.mean([len(a & b) / 5 for a, b in zip(nearest(own), nearest(full), strict=True)])
                matched = np.mean((own @ captions.T).argmax(axis=1) == np.arange(len(own))) if tower else ""
                yield preset, side, np.mean(np.sum(own * full, axis=1)), shared, matched

    table("100 photos of Flickr8k", ["preset", "side", "cosine", "of 5 nearest", "own caption first"], rows())


def quality(sets):
    """Compare each variant, on collections of its own, with the published model in float32, and `fast` with DINOv2.

    The interval resamples the queries, in pairs.
    """
    judge, score = tool(sets, "judge").judge, tool(sets, "score").score
    variants = {"published": _PUBLISHED | {"precision": "float32"}, **_VARIANTS}
    measures = {
        "judged F1, no collection": (None, "judged/labels.jsonl", {}, judge, "f1"),
        "judged F1, Corel's collection": ("corel5k", "judged/labels.jsonl", {}, judge, "f1"),
        "Corel-5k word F1": ("corel5k", "corel5k/truth.jsonl", {"top": 5}, score, "word_f1"),
        "`dishes` image F1": ("dishes", "dishes/truth.jsonl", {"top": 5}, score, "image_f1"),
    }

    def given(variant, name, source, options):
        encoder, folder = sets.encoder("default", **variants[variant]), sets.work / "collections" / f"{name}-{variant}"
        if name and not (folder / "collection.json").exists():
            searchannot.build(sets.reference(name), folder, encoder=encoder)
        encoded = encode_items(Source.at(source, Columns()), encoder)
        queries = [Query(Path(own.item.key).name, own.vector) for own in encoded]
        return texts(keywords(searchannot.Collection(name and folder, encoder=encoder).annotator(options), queries))

    def change(differences):
        return "{:+.3f} ({:+.3f} to {:+.3f})".format(differences[0], *np.percentile(differences[1:], [2.5, 97.5]))

    def row(measure, name, truth_file, options, scorer, figure):
        truth, source = rows_of(sets.data / truth_file), (sets.data / truth_file).with_name("queries")
        draws = [truth, *np.random.default_rng(0).choice(truth, (_DRAWS, len(truth))).tolist()]
        lists = (given(own, name, source, options) for own in list(variants)[: None if name else -1])
        published, default, fast, *dinov2 = (np.array([scorer(own, draw)[figure] for draw in draws]) for own in lists)
        # DINOv2 has no text tower, so it needs a collection.
        earlier = (dinov2[0][0], change(fast - dinov2[0])) if dinov2 else ("", "")
        return measure, published[0], change(default - published), change(fast - published), *earlier

    headings = ["measure", "published", "`default` less that", "`fast` less that", "DINOv2", "`fast` less that"]
    table("Keywords, with 95% intervals", headings, (row(measure, *own) for measure, own in measures.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--old", type=Path)
    parser.add_argument("--peer", type=Path)
    others, sys.argv[1:] = parser.parse_known_args()
    sections = {"speed": lambda sets: speed(sets, others.old, others.peer)}
    run(__doc__, sections | {"quality": quality, "sides": sides})
