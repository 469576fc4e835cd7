"""Webdataset shards, image folders and vectors, read back with other libraries than the ones that wrote them."""

import io
import json
import shutil
import tarfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import searchannot
from searchannot import Annotation, Collection, Location, OutputError, Stored, export, read_annotations
from searchannot.outputs.samples import Samples

PICTURE_LAYOUTS = "webdataset", "imagefolder"


def saved(path, kind):
    Image.open(path).save(file := io.BytesIO(), kind)
    return file.getvalue()


def contents_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(sample, tmp_path_factory):
    """Twenty inputs in a tar, a folder and a Parquet file, two of them copies. Each one's `author` is its id."""
    root, photos = tmp_path_factory.mktemp("sets"), sorted((sample / "reference").glob("*.jpg"))[::7]
    (root / "files").mkdir()
    inputs, rows = {}, []
    with tarfile.open(root / "shard.tar.gz", "w:gz") as shard:
        for number, photo in enumerate([*photos[:18], photos[0], photos[9]]):
            kind = {1: "PNG", 2: "BMP", 4: "WEBP"}.get(number)
            content, extension = (saved(photo, kind), kind.lower()) if kind else (photo.read_bytes(), "jpg")
            key, caption = f"{number}.é.1", f"{photo.with_suffix('.txt').read_text().strip()} 图"
            name = [f"shard/{key}", f"files/{key}.{extension}", f"table/{key}"][number % 3]
            inputs[name], metadata = (content, caption), {"author": name, "caption": caption, "url": f"http://a/{key}"}
            for ending, part in (("json", json.dumps(metadata).encode()), (extension, content)):
                if number % 3 == 0:
                    (member := tarfile.TarInfo(f"{key}.{ending}")).size = len(part)
                    shard.addfile(member, io.BytesIO(part))
                elif number % 3 == 1:
                    (root / "files" / f"{key}.{ending}").write_bytes(part)
            rows += [metadata | {"key": key, "jpg": content}] * (number % 3 == 2)
    pq.write_table(pa.Table.from_pylist(rows), root / "table.parquet")
    searchannot.build([root / name for name in ("shard.tar.gz", "files", "table.parquet")], root / "c", "li2006")
    searchannot.mine(root / "c", root / "mined.jsonl", top=3, workers=1)
    return root, inputs


@pytest.fixture
def crawl(original, tmp_path):
    root = shutil.copytree(original[0], tmp_path / "crawl")
    (rows := tmp_path / "mined.jsonl").write_text(
        (root / "mined.jsonl")
        .read_text("utf-8")
        .replace(json.dumps(str(original[0]))[1:-1], json.dumps(str(root))[1:-1]),
        "utf-8",
    )

    def to(layout, **options):
        return export(rows, layout, tmp_path / "out", **{"collection": root / "c", "shard_size": 6} | options)

    mined = {row.id: row for row in read_annotations(rows)}
    return SimpleNamespace(root=root, inputs=original[1], rows=rows, mined=mined, out=tmp_path / "out", to=to)


def read(folder):
    """Yield each sample's fields, its source's metadata and its picture."""
    for table in sorted(folder.glob("train/*/metadata.parquet")):
        for row in pq.read_table(table).to_pylist():
            yield row, json.loads(row["source_metadata"]), (table.parent / row["file_name"]).read_bytes()
    for path in sorted(folder.glob("*.tar")):
        with tarfile.open(path) as shard:
            parts = [shard.extractfile(member).read() for member in shard]
        for picture, text, record in zip(parts[::3], parts[1::3], map(json.loads, parts[2::3]), strict=True):
            assert text.decode() == record["searchannot"]["text"]
            yield record["searchannot"], record, picture


@pytest.mark.parametrize("layout", PICTURE_LAYOUTS)
def test_each_input_comes_with_its_own_bytes_text_and_metadata_and_no_source_changes(crawl, layout):
    before, report = contents_of(crawl.root), crawl.to(layout)
    assert (report.pictures, report.created, report.skipped) == (20, 4, 0)
    samples = list(read(crawl.out))
    assert sorted(fields["id"] for fields, _, _ in samples) == sorted(crawl.inputs)
    for fields, metadata, picture in samples:
        content, caption = crawl.inputs[name := fields["id"]]
        assert (fields["text"], metadata["author"]) == (caption, name)
        assert fields["predicted_keywords"] == [keyword.text for keyword in crawl.mined[name].keywords] != []
        assert Image.open(io.BytesIO(picture)).format == "JPEG" if content[:2] == b"BM" else picture == content
    in_tar = [fields["id"] for fields, _, _ in samples if fields["id"].startswith("shard/")]
    assert in_tar == [name for name in crawl.inputs if name.startswith("shard/")]
    assert contents_of(crawl.root) == before


def test_vectors_come_with_their_ids_with_or_without_annotations(crawl):
    collection = Collection(crawl.root / "c")
    for rows in (crawl.rows, None):
        assert export(rows, "vectors", crawl.out, collection=collection, shard_size=8).pictures == 20
        vectors = np.vstack([np.load(path) for path in sorted(crawl.out.glob("img_emb/*.npy"))])
        table = pq.read_table(crawl.out / "metadata").to_pydict()
        assert sorted(table["id"]) == sorted(crawl.inputs)
        assert all(table["predicted_keywords"]) == any(table["predicted_keywords"]) == bool(rows)
        np.testing.assert_array_equal(vectors, [collection.query(Stored(name)).vector for name in table["id"]])


@pytest.mark.parametrize("layout", [*PICTURE_LAYOUTS, "vectors"])
def test_a_build_from_an_export_reads_its_texts_and_never_our_keywords(crawl, layout, tmp_path):
    rows = (replace(row, keywords=(replace(row.keywords[0], text="zebra"),)) for row in crawl.mined.values())
    searchannot.write_annotations(rows, crawl.rows)
    crawl.to(layout)
    searchannot.build(crawl.out, tmp_path / "again", None if layout == "vectors" else "li2006")
    catalogue = Collection(tmp_path / "again").catalogue
    texts = {text.content for row in range(len(catalogue)) for text in catalogue.listing(row).texts}
    assert texts == {caption for _, caption in crawl.inputs.values()}


@given(st.lists(st.tuples(st.integers(0, 4), st.none() | st.floats(0, 1)), max_size=12), st.booleans(), st.floats(0, 1))
def test_low_matches_go_first_and_then_all_but_one_of_each_group(drawn, no_copies, least):
    drawn = [*drawn, (99, 1.0)]
    rows = [
        Annotation(str(n), location=Location(f"{n % 3}.tar", "", -n), copy_group=str(group), match=match)
        for n, (group, match) in enumerate(drawn)
    ]
    sound = [row for row in rows if row.match is None or row.match >= least]
    by_merit = sorted(sound, key=lambda row: (row.match is None, row.id != row.copy_group, -(row.match or 0), row.id))
    wanted = {row.copy_group: row for row in reversed(by_merit)}.values() if no_copies else sound
    samples = Samples(rows, no_copies=no_copies, min_match=least)
    in_order = sorted(wanted, key=lambda row: (row.location.file, row.location.offset))
    assert [sample.fields["id"] for sample in samples] == [row.id for row in in_order]
    assert (samples.low_matches, samples.copies) == (len(rows) - len(sound), len(sound) - len(wanted))


@pytest.mark.parametrize("layout", [*PICTURE_LAYOUTS, "vectors"])
def test_an_interrupted_export_goes_on_and_a_smaller_one_leaves_nothing_stale(crawl, layout, tmp_path):
    def interrupt(change):
        if change.id == "1":
            (crawl.out / ".unfinished").mkdir()
            (crawl.out / ".unfinished/00002.tar").write_text("half")
            raise KeyboardInterrupt

    def fresh(name, **options):
        export(crawl.rows, layout, tmp_path / name, collection=crawl.root / "c", **options)
        return contents_of(tmp_path / name)

    with pytest.raises(KeyboardInterrupt):
        crawl.to(layout, on_change=interrupt)
    assert crawl.to(layout).unchanged >= 1
    assert contents_of(crawl.out) == fresh("whole", shard_size=6)
    assert crawl.to(layout).unchanged == 4
    report = crawl.to(layout, no_copies=True, shard_size=10)
    assert report.copies >= 2
    assert report.removed == 2
    assert contents_of(crawl.out) == fresh("smaller", no_copies=True, shard_size=10)


def test_what_is_gone_changed_or_removed_is_left_out_and_decisions_apply(crawl):
    gone, changed, removed, decided = "files/7.é.1.jpg", "files/10.é.1.jpg", "shard/3.é.1", "table/5.é.1"
    (crawl.root / gone).rename(aside := crawl.out.with_name("aside"))
    Image.new("RGB", (9, 9)).save(crawl.root / changed)
    searchannot.remove([removed], crawl.root / "c")
    Collection(crawl.root / "c").decide(Stored(decided), accept=["heron"])
    changes = []
    report = crawl.to("webdataset", on_change=changes.append)
    assert (report.pictures, report.skipped) == (17, 3)
    assert {change.id for change in changes if change.action == "skipped"} == {gone, changed}
    keywords = {fields["id"]: fields["predicted_keywords"] for fields, _, _ in read(crawl.out)}
    assert keywords.keys() == crawl.inputs.keys() - {gone, changed, removed}
    assert keywords[decided][0] == "heron"
    aside.rename(crawl.root / gone)
    assert crawl.to("webdataset").pictures == 18


def test_it_writes_only_to_a_folder_of_its_own(crawl, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/00000.tar").write_text("precious")
    crawl.to("webdataset")
    searchannot.build(crawl.out, tmp_path / "again", "li2006")
    before = contents_of(tmp_path)
    for rows, layout, folder, collection, message in (
        (crawl.rows, "webdataset", tmp_path / "mine", None, "not empty"),
        (crawl.rows, "imagefolder", crawl.out, None, "not empty"),
        (crawl.rows, "webdataset", crawl.root / "files/clean", crawl.root / "c", "overlaps"),
        (crawl.rows, "webdataset", crawl.root / "files", None, "overlaps"),
        (crawl.rows, "webdataset", crawl.root / "c/clean", crawl.root / "c", "overlaps"),
        (None, "webdataset", crawl.out, tmp_path / "again", "overlaps"),
        (crawl.rows, "webdataset", None, None, "needs a folder"),
        (crawl.rows, "vectors", tmp_path / "new", None, "needs a collection"),
        (None, "csv", None, crawl.root / "c", "needs a file"),
    ):
        with pytest.raises(OutputError, match=message):
            export(rows, layout, folder, collection=collection)
    assert contents_of(tmp_path) == before


def test_a_filter_that_the_rows_cannot_serve_is_refused(crawl):
    searchannot.write_annotations((replace(row, copy_group=None) for row in crawl.mined.values()), crawl.rows)
    for options, message in (({"no_copies": True}, "have a copy_group"), ({"min_match": 0.5}, "mine --match")):
        with pytest.raises(OutputError, match=message):
            crawl.to("webdataset", **options)
    assert not crawl.out.exists()


@pytest.mark.slow
@pytest.mark.parametrize("reader", ["webdataset", "datasets imagefolder", "datasets webdataset"])
def test_the_libraries_own_readers_agree(crawl, reader, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    library, layout = pytest.importorskip(reader.split()[0]), reader.split()[-1]
    if layout != "imagefolder":  # The loader of `datasets` wants one extension throughout.
        jpegs = (
            row for row in crawl.mined.values() if reader == "webdataset" or row.id[:8] not in ("files/1.", "files/4.")
        )
        searchannot.write_annotations(jpegs, crawl.rows)
    count = crawl.to(layout).pictures
    if reader == "webdataset":
        shards = library.WebDataset(list(map(str, crawl.out.glob("*.tar"))), shardshuffle=False).decode("pil")
        samples = [(p, t, j["searchannot"]) for p, t, j in shards.to_tuple("jpg;png;webp", "txt", "json")]
    else:
        monkeypatch.setattr(library.config, "HF_HUB_OFFLINE", True)
        rows = library.load_dataset(layout, data_dir=str(crawl.out), split="train", cache_dir=str(tmp_path / "cache"))
        samples = [
            (r["image"], r["text"], r) if "image" in r else (r["jpg"], r["txt"], r["json"]["searchannot"]) for r in rows
        ]
    assert len(samples) == count >= 18
    for picture, text, fields in samples:
        content, caption = crawl.inputs[fields["id"]]
        assert (picture.size, text) == (Image.open(io.BytesIO(content)).size, caption)
        assert fields["predicted_keywords"] == [keyword.text for keyword in crawl.mined[fields["id"]].keywords]
