"""Flickr8k as a crawl would have it: half the captions in real boilerplate, a tenth of the pictures 50 times over.

The boilerplate is the commonest openings and endings of real alt texts, and the tags of photo titles.
A copy is the picture, a recompressed copy or a trimmed and shrunken one, in a file with other bytes.
"""

import gzip
import io
import re
from collections import Counter

import numpy as np
from PIL import Image

from bench.made_pictures import write_shard
from bench.sets import HEADINGS, figures, run
from bench.tables import table
from searchannot.sources import Source
from searchannot.sources.fields import Columns

COPIES = 50


def real_boilerplate(data, random):
    def lines(name):
        return gzip.decompress((data / "web-text" / name).read_bytes()).decode().split("\n")

    parts = [pieces for line in lines("alt-texts.txt.gz") if len(pieces := re.split(r" [-|–—] |: ", line)) > 1]
    openings, endings = (Counter(pieces[end] for pieces in parts).most_common(20) for end in (0, -1))
    tags = [match[0] for line in lines("photo-titles.txt.gz") if (match := re.search(r"(\[[^\]]*\]\s*)+$", line))]

    def draw(counted):
        texts, counts = zip(*counted, strict=True)
        return texts[random.choice(len(texts), p=np.array(counts) / sum(counts))]

    return lambda caption: f"{draw(openings)} - {caption} {tags[random.integers(len(tags))]} | {draw(endings)}"


def copies(content):
    picture = Image.open(io.BytesIO(content))
    yield content
    for version, quality in ((picture, 50), (picture.resize((180, 180), box=(6, 6, 218, 218)), 80)):
        version.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        yield buffer.getvalue()


def with_other_identity(jpeg, number):
    """A quantisation table that nothing uses changes a JPEG's identity, and none of its pixels."""
    return jpeg[:2] + b"\xff\xdb\x00\x43\x03" + bytes([1 + number]) * 64 + jpeg[2:]


def crawled(data):
    random = np.random.default_rng(0)
    wrap = real_boilerplate(data, random)
    for number, item in enumerate(Source.at(data / "flickr8k/reference", Columns())):
        caption, versions = item.texts[0].content, list(copies(item.content))
        caption = wrap(caption) if random.random() < 0.5 else caption
        for copy in range(1 + COPIES * (number % 10 == 0)):
            yield f"{number}-{copy}", with_other_identity(versions[copy % 3], copy), caption


def noise(sets):
    if not (crawl := sets.work / "noisy.tar").exists():
        write_shard(crawled(sets.data), crawl, sizes=b"")
    collections = {"clean": sets.collection("flickr8k"), "noisy": sets.collection("noisy", source=crawl)}
    rows = (
        (name, len(c), c.info()["reposts"], *figures(sets.evaluate(c, "flickr8k"))) for name, c in collections.items()
    )
    table("Flickr8k with boilerplate and copies", ["collection", "images", "copies found", *HEADINGS], rows)
    print("\nBoilerplate found:", ", ".join(collections["noisy"].info()["boilerplate"]))


if __name__ == "__main__":
    run(__doc__, {"noise": noise})
