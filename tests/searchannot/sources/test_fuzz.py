"""Damage to any file that we parse gives items or a SourceError, in bounded time and memory."""

import gzip
import io
import json
import random
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot import Columns, SourceError
from searchannot.sources import Source, contents_at, estimate_items
from tests.searchannot.sources.making import warc_record, write_folder, write_shard

ROW = {"file_name": "a.jpg", "caption": "dog, long_hair, sun", "tags": [{"name": "x"}], "url": "http://s.test/a"}
PAGE = b'<meta charset=gbk><base href="."><h1>H</h1><figure><a href="a.jpg"><img srcset="a.jpg 2x" alt="x"></a><p>P'
CSV = "title\n\npath,caption,tags\na.jpg,\"one, \"\"two\"\"\",['x' 'y']\nC:\\me\\a,three,\"[{'name': 'z'}]\"\n"
NAMES = [
    *("m.csv", "m.jsonl", "m.json", "a.json", "a.txt", "captions_x.json", "metadata.csv"),
    *("s.tar", "s.tar.gz", "c.warc", "c.warc.gz", "p.html", "p.parquet", "v.npy"),
]
TOKENS = [
    *(bytes([byte]) for byte in b"\0\xff\xc3\n\r\t ,;|\"'\\[]{}()<>/.:#_&%-9"),
    *(b"null", b"\\ud800", b"\\u0000", b"1e999", b"../", b"://", b"<meta", b"<div>", b"<img src=", b"a_b ", b"'a' "),
]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    """Whole files, by name, and the source that reads each."""
    members = {"d/a.jpg": "A", "d/a.json": json.dumps(ROW), f"{'n' * 120}.png": "B", "d/a.x.txt": "a, b, c"}
    shard = write_shard(tmp_path_factory.mktemp("seed") / "s.tar", members).read_bytes()
    records = [
        warc_record(
            "http://s.test/", pa.compress(PAGE, "brotli", True), "Content-Type: text/html", "Content-Encoding: br"
        ),
        warc_record("http://s.test/b", b"", "Location: /a.jpg", status="301 Moved"),
        warc_record("http://s.test/a.jpg", b"1\r\nA\r\n0\r\n\r\n", "Transfer-Encoding: chunked"),
    ]
    features = json.dumps({"info": {"features": {"label": [{"names": ["x"]}]}}})
    table = pa.Table.from_pylist([ROW | {"image": b"A", "label": [0]}], metadata={"huggingface": features})
    pq.write_table(table, parquet := io.BytesIO())
    np.save(matrix := io.BytesIO(), np.arange(60.0).reshape(20, 3))
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": 1, "caption": "x"}]}
    texts = {
        "m.csv": CSV,
        "m.jsonl": f"{json.dumps(ROW)}\n" * 2,
        "m.json": json.dumps([ROW]),
        "a.json": json.dumps(ROW),
    }
    texts |= {"captions_x.json": json.dumps(coco), "a.txt": ROW["caption"], "metadata.csv": CSV}
    return {name: text.encode() for name, text in texts.items()} | {
        "s.tar": shard.rstrip(b"\0") + bytes(1536),
        "s.tar.gz": gzip.compress(shard, mtime=0),
        "c.warc": b"".join(records),
        "c.warc.gz": b"".join(gzip.compress(record, mtime=0) for record in records),
        "p.html": PAGE,
        "p.parquet": parquet.getvalue(),
        "v.npy": matrix.getvalue(),
    }


def damaged(content, chance):
    for _ in range(chance.choice((1, 1, 2, 5))):
        at, token = chance.randrange(len(content) + 1), chance.choice(TOKENS)
        new, dropped = chance.choice(
            [
                (token, 0),
                (token, len(token)),
                (chance.randbytes(1), 1),
                (b"", chance.choice((1, 10, len(content)))),
                (token * chance.choice((3, 300, 20_000)), 0),
                (content[at : at + 30] * chance.choice((1, 200)), 0),
            ]
        )
        content = content[:at] + new + content[at + dropped :]
    return content


def read_everything(path):
    estimate_items([path], Columns())
    with suppress(SourceError):
        items = list(Source.at(path, Columns()))
        list(contents_at(item.location for item in items if not item.error))
        for item in items:  # All of it must be fit to store.
            "".join([item.key, item.url or "", *item.passed_over, *(text.content for text in item.texts)]).encode()


@pytest.mark.parametrize("rounds", [8, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NAMES)
def test_damaged_files(seeds, tmp_path, name, rounds):
    whole = seeds[name]
    folder = write_folder(tmp_path / name, {"a.jpg": "A", name: whole})
    path = folder if name.startswith(("a.", "metadata")) else folder / name
    assert any(item.texts or item.vector is not None for item in Source.at(path, Columns()))
    for seed in range(rounds):
        (folder / name).write_bytes(damaged(whole, random.Random(f"{name} {seed}")))
        tracemalloc.start()
        start = time.process_time()
        try:
            read_everything(path)
            assert time.process_time() - start < 5
            assert tracemalloc.get_traced_memory()[1] < 200e6
        except BaseException as error:
            error.add_note(f"{name}, seed {seed}")
            raise
        finally:
            tracemalloc.stop()


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("[]{}'\",:a_ \\"),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "tag", "id", "x"]), inner),
    max_leaves=12,
)


@given(st.lists(st.tuples(st.sampled_from(["tags", "caption", "url", "original_width", "other"]), _JSON), max_size=3))
def test_any_cells_give_tidy_texts(cells):
    for field, content in Columns().describe(cells).texts:
        assert content == content.strip() != ""
        assert field == "caption" or (len(content) <= 100 and "\n" not in content)
