import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps

from searchannot import BuildReport, Collection, Columns, build
from searchannot.pictures import load_picture
from searchannot.sources import Source

LAYOUTS = ("files", "webdataset", "parquet")
NAMES = ("chelsea", "coffee", "rocket")


def padded(picture):
    ImageOps.pad(picture, (256, 256), color="white").save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def write_crawl(folder, layout, pictures):
    """One shard, with a failed row at its end."""
    folder.mkdir(parents=True)
    rows, files = [], {}
    for number, (name, picture) in enumerate(pictures.items()):
        sizes = {"original_width": picture.width, "original_height": picture.height}
        rows.append({"key": f"{number:07}", "caption": name, "url": f"https://example.org/{name}", **sizes})
        rows[-1] |= {"status": "success", "error_message": None}
        parts = {"jpg": padded(picture), "json": json.dumps(rows[-1]).encode(), "txt": name.encode()}
        files |= {f"{number:07}.{suffix}": content for suffix, content in parts.items()}
    rows.append({"key": "0000009", "status": "failed_to_download", "error_message": "HTTP Error 404"})
    if layout == "parquet":
        rows = [row | {"jpg": files.get(row["key"] + ".jpg")} for row in rows]
    elif layout == "files":
        (folder / "00000").mkdir()
        for name, content in files.items():
            (folder / "00000" / name).write_bytes(content)
    else:
        with tarfile.open(folder / "00000.tar", "w") as shard:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))
    pq.write_table(pa.Table.from_pylist(rows), folder / "00000.parquet")
    (folder / "00000_stats.json").write_text("{}")
    return folder


@pytest.fixture
def pictures(sample):
    return {name: load_picture((sample / f"views/{name}.jpg").read_bytes(), 256).resize((400, 230)) for name in NAMES}


def summary(path):
    items = Source.at(path, Columns())
    return sorted((i.key.partition("/")[2], i.content, i.texts, i.url, i.original_size, i.error) for i in items)


def test_the_layouts_give_the_same_items(pictures, tmp_path):
    files, *others = (summary(write_crawl(tmp_path / layout, layout, pictures)) for layout in LAYOUTS)
    assert others == [files, files]
    assert files[0][2:] == ((("caption", "chelsea"),), "https://example.org/chelsea", (400, 230), None)
    assert "HTTP Error 404" in files[-1][-1]


def test_real_crawls_give_the_same_items(data):
    files, *others = (summary(data / "formats/img2dataset" / layout) for layout in LAYOUTS)
    assert others == [files, files]
    assert (len(files), sum(bool(row[-1]) for row in files)) == (20, 2)


def test_two_crawls_with_the_same_keys_and_unpadded_queries(pictures, tmp_path):
    first = write_crawl(tmp_path / "a/crawl", "parquet", pictures)
    second = write_crawl(tmp_path / "b/crawl", "files", {"flipped": ImageOps.flip(pictures["rocket"]).convert("L")})
    assert build([first, second], tmp_path / "c", "li2006") == BuildReport(added=4, skipped=2, images=4)
    for query in (pictures["coffee"], padded(pictures["coffee"])):
        nearest = Collection(tmp_path / "c").search(query).neighbours[0]
        assert (nearest.id, nearest.similarity) == ("crawl/0000001", pytest.approx(1, abs=0.04))


def test_the_original_size_tells_padding_from_a_white_backdrop():
    product = Image.new("RGB", (512, 256), "white")
    product.paste("red", (240, 100, 280, 156))
    assert load_picture(padded(product), 256, product.size).size == (256, 128)
    assert load_picture(padded(product), 256).size == (256, 256)
    cropped_to_a_square = np.full((256, 256, 3), 255, np.uint8)
    cropped_to_a_square[:200] = 0
    assert load_picture(cropped_to_a_square, 256, (512, 256)).size == (256, 256)


def test_a_cut_off_shard_accounts_for_every_row(pictures, tmp_path):
    crawl = write_crawl(tmp_path / "crawl", "webdataset", pictures)
    with tarfile.open(crawl / "00000.tar") as shard:
        cut = shard.getmember("0000001.jpg").offset_data + 100
    (crawl / "00000.tar").write_bytes((crawl / "00000.tar").read_bytes()[:cut])
    errors = [row[-1] for row in summary(crawl)]
    assert [error and "cut off" in error for error in errors] == [None, True, True, False]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unfinished_shard_is_reported(pictures, tmp_path, layout):
    crawl = write_crawl(tmp_path / "crawl", layout, pictures)
    (crawl / "00001.parquet").write_bytes((crawl / "00000.parquet").read_bytes()[:-20])
    rows = summary(crawl)
    assert sum(not row[-1] for row in rows) == 3
    assert any("unfinished" in (row[-1] or "") for row in rows)
