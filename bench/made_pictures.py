"""Make a crawl, and a camera's photos, from Flickr8k's reference pictures."""

import io
import random
import tarfile
from itertools import islice

import cv2
import numpy as np
from PIL import Image, ImageOps

from searchannot.sources import Source
from searchannot.sources.fields import Columns

_ORIGINALS = 4000
_SIZES = b'{"width": 256, "height": 256, "original_width": 500, "original_height": 375}'


def drawn(data, seed):
    """Return the items of three other sets, in a seeded order, to make pictures from in place of Flickr8k's."""
    folders = (data / name / "reference" for name in ("corel5k", "dishes", "flickr-tags"))
    items = [item for folder in folders for item in Source.at(folder, Columns())]
    random.Random(seed).shuffle(items)
    return items


def _originals(data, items, size):
    for item in islice(items or Source.at(data / "flickr8k/reference", Columns()), _ORIGINALS):
        caption = ", ".join(text.content for text in item.texts)
        yield Image.open(io.BytesIO(item.content)).convert("RGB").resize(size), caption


def crawl(data, count, items=None):
    """Keys, JPEGs and captions, as img2dataset writes them: padded to 256 pixels, at quality 95.

    Each photo comes in several shifts.
    """
    photos = [
        (np.array(ImageOps.pad(picture, (256, 256), color="white"))[..., ::-1], caption)
        for picture, caption in islice(_originals(data, items, (256, 192)), count)
    ]
    for number in range(count):
        pixels, caption = photos[number % len(photos)]
        moved = np.roll(pixels, 23 * (number // len(photos)), axis=1)
        yield f"{number:09}", cv2.imencode(".jpg", moved)[1].tobytes(), caption


def camera_roll(data, count, items=None):
    """The same of 12 megapixels, with enough grain to make each about 3 MB."""
    grain = np.random.default_rng(0).integers(14, size=(3000, 4000, 1), dtype=np.uint8).repeat(3, axis=2)
    for number, (picture, caption) in enumerate(islice(_originals(data, items, (400, 300)), count)):
        pixels = cv2.add(cv2.resize(np.array(picture)[..., ::-1], (4000, 3000)), grain)
        yield f"IMG_{number:04}", cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes(), caption


def write_shard(photos, path, sizes=_SIZES):
    """Write (key, JPEG, caption) as a shard, with `sizes` as each one's JSON. It takes its name only once whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(unfinished := path.with_suffix(".part"), "w") as shard:
        for key, jpeg, caption in photos:
            for suffix, content in ("jpg", jpeg), *[("json", sizes)] * bool(sizes), ("txt", caption.encode()):
                member = tarfile.TarInfo(f"{key}.{suffix}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))
    unfinished.replace(path)


def write_folder(photos, folder):
    folder.mkdir(parents=True)
    for key, jpeg, caption in photos:
        (folder / f"{key}.jpg").write_bytes(jpeg)
        (folder / f"{key}.txt").write_text(caption)
