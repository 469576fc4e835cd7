"""Time the stages of a build of pictures: `li2006` beside decoding, and the fitting of `default` beside encoding."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

import searchannot
from bench.made_pictures import crawl, write_shard
from bench.processes import seconds
from bench.sets import run
from bench.tables import table
from searchannot.encoders import load_encoder
from searchannot.encoding import encode_items
from searchannot.indexing.threads import core_count
from searchannot.settings import load_settings
from searchannot.sources import Source
from searchannot.sources.fields import Columns

_CRAWL = 30_000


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
    items, real = list(Source.at(source, Columns())), load_encoder(load_settings("default").encoder)
    encoder = SimpleNamespace(**{name: getattr(remembered, name) for name in ("identity", "input_side", "encode")})
    encoder.text_tower = real.text_tower

    def progress(stage, size):
        stages.append((stage, time.perf_counter()))
        return lambda steps: None

    with tempfile.TemporaryDirectory(dir=sets.work) as name:
        searchannot.build(source, Path(name, "c"), encoder=encoder, progress=progress)
        progress("", None)
    list(encode_items(items[:8], real))
    encoding = seconds(list, encode_items(items[:200], real)) * len(items) / 200
    times = [("encoding", encoding), *((name, stop - start) for (name, start), (_, stop) in pairwise(stages[1:]))]
    times.append(("all but encoding", stages[-1][1] - stages[1][1]))
    table(f"A build of {len(items):,}", ["", "seconds", "× encoding"], ((n, round(t), t / encoding) for n, t in times))


if __name__ == "__main__":
    run(__doc__, {"li2006": li2006, "fitting": fitting})
