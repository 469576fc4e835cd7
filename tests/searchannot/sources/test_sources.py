import contextlib
import io
import json
import shutil
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchannot import Columns, SourceError
from searchannot.sources import pictures_at, tar
from tests.searchannot.sources.making import read, write_shard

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
    "image-title.csv": "Image;;\n" + CSV,
    "image-list.csv": "Image,list of 2026\n" + CSV,
    "posix.csv": CSV.replace("a.jpg", "/home/me/x/a.jpg").replace("b.JPG", "/home/me/x/b.JPG"),
    "case.csv": CSV.replace("a.jpg", "C:\\Me\\A.JPG").replace("b.JPG", "c:\\me\\b.jpg"),
    "pandas.csv": ",path,caption,tags\n0,a.jpg,Café; by night,\n1,b.JPG,,\"['sun', 'air show']\"\n",
    "tabs.tsv": "caption\timage_path\tkeywords\nCafé; by night\ta.jpg\n\tb.JPG\tsun|air show\n",
    "windows.txt": "path\tcaption\ttags\nC:\\Users\\me\\a.jpg\tCafé; by night\nC:\\Users\\me\\b.JPG\t\tsun,air show\n",
    "rows.csv": "image,caption,tags\na,Café; by night,\nb.JPG,,sun\na.jpg,Café; by night,\nb.JPG,,air show\n",
    "mac.csv": 'tags,path,caption\r,a.jpg,Cafe\u0301;\xa0by night \r"sun,air show",b.JPG,\r',
    "mac.jsonl": "\r".join(map(json.dumps, ROWS)),
    "list.json": "\ufeff" + json.dumps(ROWS, indent=2),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
}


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


def test_ids_and_locations(folder, has_links):
    write_shard(folder / "0.tar", FILES)
    (folder / "sub").mkdir()
    shutil.copy(folder / "a.jpg", folder / "sub")
    if has_links:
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
        (b'path,caption\n1,"open\n2,x\n', "line 2: a quote"),
        (b'path,caption\n1,"open\n2,x\n3,"y"\n', "line 2: a quote"),
        (b'path,caption\nb.JPG,"open\na,5 inch"\n', "line 2: a quote"),
    ],
)
def test_an_unreadable_manifest_names_the_cause(folder, content, message):
    (folder / "m.csv").write_bytes(content)
    with pytest.raises(SourceError, match=message):
        read(folder / "m.csv")


def test_a_missing_or_empty_source_is_an_error(tmp_path):
    with pytest.raises(SourceError, match="no file or folder"):
        read(tmp_path / "gone")
    with pytest.raises(SourceError, match=r"no usable picture.*Looked for .*\.jpg"):
        read(tmp_path)


def test_a_source_of_failures_alone_gives_the_first_reason(folder):
    (folder / "m.csv").write_text("path,caption\ngone.jpg,x\n")
    with pytest.raises(SourceError, match=r"files that its rows name.*m/gone\.jpg: no such file"):
        read(folder / "m.csv")
    (folder / "m.jsonl").write_text('{"photo": "a.jpg"}\n')
    with pytest.raises(SourceError, match=r"found: photo.*--image-column"):
        read(folder / "m.jsonl")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_row_over_the_limit_fails_alone(folder, suffix):
    rows = [("path", "caption"), ("a.jpg", "x" * (1 << 24)), ("b.JPG", "y" * 30_000)]
    lines = (
        map(",".join, rows) if suffix == ".csv" else (json.dumps(dict(zip(rows[0], r, strict=True))) for r in rows[1:])
    )
    (folder / f"m{suffix}").write_text("\n".join(lines))
    long, clipped = read(folder / f"m{suffix}")
    assert "over the limit" in long.error
    assert clipped.texts == (("caption", "y" * 20_000),)


def test_windows_paths_never_make_two_pictures_one(folder):
    (folder / "m.csv").write_text("path,caption\nD:\\2019\\a.jpg,old\nD:\\2020\\a.jpg,new\n")
    found, other = read(folder / "m.csv")
    assert (found.key, found.texts) == ("m/a.jpg", (("caption", "old"),))
    assert "no such file" in other.error


def test_a_dotted_name_finds_its_picture_in_a_numbered_table(folder):
    (folder / "a.jpg").rename(folder / "1979.486.1.jpg")
    (folder / "photos.tsv000").write_text("image\ttitle\n1979.486.1\tVase\n")
    assert [(item.key, item.content) for item in read(folder / "photos.tsv000")] == [("photos/1979.486.1.jpg", b"A")]


@given(st.text('[{"\\', min_size=1, max_size=9), st.integers(0, 20))
def test_json_may_not_nest_deeply_but_its_strings_may_hold_any_brackets(tmp_path_factory, marks, shift):
    (path := tmp_path_factory.mktemp("json") / "a.jpg").write_bytes(b"A")
    row = json.dumps({"path": "a.jpg", "note": " " * shift + marks * 30_000, "deep": 0})
    (path := path.with_name("m.json")).write_text(f"[{row}]")
    assert [item.content for item in read(path)] == [b"A"]
    path.write_text(f"[{row[:-2]}{'[' * 500}{']' * 500}}}]")
    with pytest.raises(SourceError, match="nested more than 100 deep"):
        read(path)


def test_a_bad_sidecar_costs_only_its_text(folder, caplog):
    (folder / "a.json").write_text("{broken")
    (folder / "a.jpg.xmp").write_text("<broken")
    assert [(item.content, item.texts) for item in read(folder)] == EXPECTED
    assert [record.message.count("Ignored") for record in caplog.records] == [1, 1]


def test_a_hugging_face_folder_has_its_unlisted_and_missing_pictures_too(tmp_path):
    (split := tmp_path / "set/train").mkdir(parents=True)
    for name in ("007.jpg", "7.jpg"):
        (split / name).write_bytes(name.encode())
    (split / "metadata.csv").write_text("file_name,text\n007.jpg,spy\ngone.jpg,x\n007.jpg,agent\n")
    assert [(item.key, item.texts, item.error) for item in read(tmp_path / "set")] == [
        ("set/train/007.jpg", (("text", "spy"), ("text", "agent")), None),
        ("set/train/7.jpg", (), None),
        ("set/train/gone.jpg", (), "no such file or directory"),
    ]


def test_parquet_image_columns_with_class_labels(tmp_path):
    rows = [{"image": {"bytes": bytes([n + 1]), "path": None}, "text": f"t{n}", "label": n % 2} for n in range(5)]
    features = {"info": {"features": {"label": {"names": ["air_show", "sun"], "_type": "ClassLabel"}}}}
    table = pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps(features)})
    pq.write_table(table, tmp_path / "train.parquet", row_group_size=2)
    items = read(tmp_path)
    assert [item.key.partition("/")[2] for item in items] == [f"train/{n}" for n in range(5)]
    assert items[2].texts == (("text", "t2"), ("keywords", "air show"))
    assert dict(pictures_at(item.location for item in items[1::2])) == {i.location: i.content for i in items[1::2]}


@pytest.mark.parametrize("path", ["", "annotations/captions_val2017.json"])
def test_coco(tmp_path, path):
    for name in ("val2017", "annotations"):
        (tmp_path / name).mkdir()
    (tmp_path / "val2017/01.jpg").write_bytes(b"A")
    coco = {
        "annotations": [{"image_id": n, "caption": text} for n, text in [(1, "one"), (9, "stray"), (1, "two")]],
        "images": [{"id": 1, "file_name": "01.jpg"}, {"id": 2, "file_name": "02.jpg"}],
    }
    (tmp_path / "annotations/captions_val2017.json").write_text(json.dumps(coco))
    found, missing, stray = read(tmp_path / path)
    assert (found.content, found.texts) == (b"A", (("caption", "one"), ("caption", "two")))
    assert "no such file" in missing.error
    assert "not among the images" in stray.error


_PART = st.text("abé 字-", min_size=1, max_size=30)


@given(
    st.dictionaries(st.lists(_PART, min_size=1, max_size=2).map("/".join), st.binary(max_size=1100), min_size=1),
    st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT]),
)
def test_tar_members_are_those_that_tarfile_finds(files, form):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), 1.5 if form == tarfile.PAX_FORMAT else 1
            archive.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.LNKTYPE, "" if form == tarfile.USTAR_FORMAT else name
        archive.addfile(link)
    with tarfile.open(fileobj=io.BytesIO(buffer.getvalue())) as archive:
        expected = [(member.name, member.offset_data, member.size) for member in archive if member.isfile()]
    assert list(tar.members(buffer)) == expected + [("link", *expected[-1][1:])] * bool(link.linkname)


@given(st.integers(0, 5000), st.binary(min_size=1, max_size=4))
def test_a_damaged_shard_is_at_worst_a_source_error(tmp_path_factory, position, noise):
    write_shard(path := tmp_path_factory.mktemp("damaged") / "0.tar", FILES)
    whole = path.read_bytes()
    path.write_bytes(whole[:position] + noise + whole[position + len(noise) :])
    with contextlib.suppress(SourceError):
        items = read(path)
        assert len(items) == 2 or "damaged" in items[-1].error


def test_a_cell_of_several_lines_may_name_a_picture(folder):
    (folder / "m.csv").write_text('path,caption\na.jpg,"dog\nsee also, b.JPG"\n')
    assert [item.texts for item in read(folder / "m.csv")] == [(("caption", "dog\nsee also, b.JPG"),)]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["clean.csv", "tabs.tsv", "list.json", "mac.jsonl"])
def test_another_encoding_is_refused_with_the_remedy(folder, name, encoding):
    (folder / name).write_text(TABLES[name], encoding)
    with pytest.raises(SourceError, match=r"UTF-8.*Save it .*as UTF-8"):
        read(folder / name)
    (folder / "a.txt").write_text("dog", encoding)
    assert "not UTF-8. Save it" in read(folder / "a.jpg")[0].unread


def test_one_column_needs_no_tuple():
    assert Columns(text="story", keywords=["a"]) == Columns(None, ("story",), ("a",))


def test_a_parquet_file_is_named_once_and_a_ledger_points_to_its_crawl(tmp_path):
    pq.write_table(pa.table({"image": [{"bytes": b"A", "path": "x.jpg"}]}), tmp_path / "h.parquet")
    assert [item.key for item in read(tmp_path / "h.parquet")] == ["h/x.jpg"]
    pq.write_table(pa.table({"key": ["0"], "status": ["success"], "error_message": [""]}), tmp_path / "00000.parquet")
    with pytest.raises(SourceError, match="the crawl's folder"):
        read(tmp_path / "00000.parquet")
