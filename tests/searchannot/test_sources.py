import io
import json
import shutil
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from searchannot import Columns, SourceError
from searchannot.sources import Source

FILES = {"a.jpg": b"A", "a.txt": "Café; by night".encode(), "b.JPG": b"B", "b.json": b'{"Tags": ["sun", "air show"]}'}
ROWS = [
    {"file_name": "a.jpg", "caption": "Café; by night", "tags": None},
    {"file_name": "b.JPG", "caption": None, "tags": ["sun", "air show"]},
]
EXPECTED = [(b"A", (("caption", "Café; by night"),)), (b"B", (("keywords", "sun"), ("keywords", "air show")))]
CSV = 'file_name,caption,tags\na.jpg,Café; by night,\nb.JPG,,"sun, air show"\n'
TABLES = {
    "clean.csv": CSV,
    "excel.CSV": '\ufeffFile Name;CAPTION;Tags\r\n.\\a.jpg;"Café; by night";\r\n;;\r\n\r\nb.JPG;;"sun; air show"\r\n',
    "titled.csv": "My photos, 2026\n\n" + CSV,
    "pandas.csv": ",path,caption,tags\n0,a.jpg,Café; by night,\n1,b.JPG,,\"['sun', 'air show']\"\n",
    "tabs.tsv": "caption\timage_path\tkeywords\nCafé; by night\ta.jpg\n\tb.JPG\tsun|air show\n",
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
}


def write_shard(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as shard:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            shard.addfile(member, io.BytesIO(content))


def read(path, **columns):
    return list(Source.at(path, Columns(**columns)))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize(
    "name", ["photos", "shards", "shards/0.tar", "0.tar.gz", "photos/m.parquet", *(f"photos/{n}" for n in TABLES)]
)
def test_every_kind_of_source_gives_the_same_items(folder, name):
    (folder.parent / "shards").mkdir()
    write_shard(folder.parent / "shards/0.tar", FILES)
    write_shard(
        folder.parent / "0.tar.gz", {f"./{name}": FILES[name] for name in ("b.json", "a.jpg", "b.JPG", "a.txt")}
    )
    pq.write_table(pa.Table.from_pylist(ROWS), folder / "m.parquet")
    for table, content in TABLES.items():
        (folder / table).write_bytes(content.encode())
    assert [(item.content, item.texts) for item in read(folder.parent / name)] == EXPECTED


def test_ids_and_locations(folder):
    write_shard(folder / "0.tar", FILES)
    (folder / "sub").mkdir()
    shutil.copy(folder / "a.jpg", folder / "sub")
    (folder / "sub/loop").symlink_to(folder)
    (folder / "._a.jpg").write_bytes(b"resource fork")
    items = read(folder)
    assert [item.key for item in items] == ["photos/a", "photos/b", "photos/a.jpg", "photos/b.JPG", "photos/sub/a.jpg"]
    assert (folder / "0.tar").read_bytes()[items[1].location.offset] == ord("B")
    assert read(folder / "a.jpg") == [items[2]]


def test_named_columns(folder):
    (folder / "m.csv").write_text("photo,story,labels\na.jpg,Long ago,x;y\n")
    [item] = read(folder / "m.csv", image="photo", text=("story",), keywords=("labels",))
    assert item.texts == (("text", "Long ago"), ("keywords", "x"), ("keywords", "y"))


@pytest.mark.parametrize("size", [512 * 4, 512 * 4 + 100, 512 * 5])
def test_a_cut_off_shard_gives_what_it_has_and_says_so(tmp_path, size):
    write_shard(path := tmp_path / "0.tar", FILES)
    path.write_bytes(path.read_bytes()[:size])
    first, *_, last = read(path)
    assert (first.content, first.texts) == EXPECTED[0]
    assert "cut off" in last.error


def test_bad_rows_fail_alone(folder):
    (folder / "m.csv").write_text(
        "path,caption\ngone.jpg,x\n,y\nhttps://example.org/a.jpg,z\na.jpg,one, two\nb.JPG,ok\n"
    )
    errors = [item.error for item in read(folder / "m.csv")]
    assert all(
        part in error for part, error in zip(["no such file", "no path", "URL", "3 cells"], errors, strict=False)
    )
    assert errors[4:] == [None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"photo,caption\na.jpg,x\n", r"found: photo, caption.*--image-column"),
        ("path,caption\na.jpg,café\n".encode("cp1252"), "not UTF-8"),
        (b'path,caption\na.jpg,"open\nb.JPG,x\n', "line 2: a quote"),
    ],
)
def test_an_unreadable_manifest_names_the_cause(folder, content, message):
    (folder / "m.csv").write_bytes(content)
    with pytest.raises(SourceError, match=message):
        read(folder / "m.csv")


def test_a_missing_or_empty_source_is_an_error(tmp_path):
    with pytest.raises(SourceError, match="no file or folder"):
        read(tmp_path / "gone")
    with pytest.raises(SourceError, match=r"Looked for .*\.jpg"):
        read(tmp_path)
