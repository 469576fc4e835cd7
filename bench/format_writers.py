"""Write the same captioned JPEGs in each format that searchannot reads. Each writer returns the source's path."""

import csv
import gzip
import html
import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from searchannot.sources.photos.xmp import Packet

_PER_SHARD, _PER_PAGE = 1000, 5


def _batches(photos, size):
    return (photos[start : start + size] for start in range(0, len(photos), size))


def _loose(photos, folder):
    for key, content, _ in photos:
        (folder / f"{key}.jpg").write_bytes(content)
    return folder


def text_sidecars(photos, folder):
    for key, _, caption in photos:
        (folder / f"{key}.txt").write_text(caption, "utf-8")
    return _loose(photos, folder)


def xmp_sidecars(photos, folder):
    for key, _, caption in photos:
        (packet := Packet()).add("dc:subject", caption.split())
        (folder / f"{key}.jpg.xmp").write_bytes(bytes(packet))
    return _loose(photos, folder)


def manifest(photos, folder):
    with (folder / "m.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file_name", "caption"), *((f"{key}.jpg", text) for key, _, text in photos)])
    return _loose(photos, folder) / "m.csv"


def coco(photos, folder):
    images = [{"id": int(key), "file_name": f"{key}.jpg"} for key, _, _ in photos]
    captions = [{"image_id": int(key), "caption": caption} for key, _, caption in photos]
    (folder / "captions.json").write_text(json.dumps({"images": images, "annotations": captions}))
    return _loose(photos, folder) / "captions.json"


def img2dataset(layout, photos, folder):
    for number, shard in enumerate(_batches(photos, _PER_SHARD)):
        base, rows, files = folder / f"{number:05}", [], {}
        for key, content, caption in shard:
            row = {"caption": caption, "url": f"https://example.org/{key}.jpg", "key": key, "status": "success"}
            row |= dict.fromkeys(("width", "height", "original_width", "original_height"), 224)
            row |= {"error_message": None, "exif": "{}", "sha256": "0" * 64}
            rows.append(row | {"jpg": content} if layout == "parquet" else row)
            files |= {f"{key}.jpg": content, f"{key}.json": json.dumps(row).encode(), f"{key}.txt": caption.encode()}
        pq.write_table(pa.Table.from_pylist(rows), base.with_suffix(".parquet"), row_group_size=100)
        (folder / f"{base.name}_stats.json").write_text("{}")
        if layout == "files":
            base.mkdir()
            for name, content in files.items():
                (base / name).write_bytes(content)
        elif layout == "webdataset":
            with tarfile.open(base.with_suffix(".tar"), "w") as archive:
                for name, content in files.items():
                    member = tarfile.TarInfo(name)
                    member.size, member.mtime = len(content), 0.5  # The fraction adds a pax header, as real ones have.
                    archive.addfile(member, io.BytesIO(content))
    return folder


def _pages(photos):
    for batch in _batches(photos, _PER_PAGE):
        cards = (f'<h2>{key}</h2><img src="{key}.jpg"><p>{html.escape(text)}</p>' for key, _, text in batch)
        menu = '<li><a href="/about">About this site</a></li>' * 100
        yield f"{batch[0][0]}.html", f"<title>Photos</title><ul>{menu}</ul>{''.join(cards)}".encode()


def saved_pages(photos, folder):
    for name, content in _pages(photos):
        (folder / name).write_bytes(content)
    return _loose(photos, folder)


def warc(photos, folder):
    responses = [(f"{key}.jpg", content, "image/jpeg") for key, content, _ in photos]
    with (folder / "crawl.warc.gz").open("wb") as file:
        for name, content, kind in responses + [(*page, "text/html") for page in _pages(photos)]:
            block = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode() + content
            head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://example.org/{name}\r\n"
            file.write(gzip.compress(f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n", 1))
    return folder / "crawl.warc.gz"


def clip_retrieval(photos, folder):
    for name in ("img_emb", "metadata"):
        (folder / name).mkdir()
    np.save(folder / "img_emb/img_emb_0.npy", np.random.default_rng(0).normal(size=(len(photos), 512)).astype("f2"))
    rows = [{"image_path": key, "caption": caption} for key, _, caption in photos]
    pq.write_table(pa.Table.from_pylist(rows), folder / "metadata/metadata_0.parquet")
    return folder
