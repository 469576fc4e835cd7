"""Vectors made elsewhere."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from searchannot import BuildReport, Collection, Columns, EncoderError, Index, SourceError, build
from searchannot.indexing.errors import IndexingError
from searchannot.sources import Source, contents_at
from searchannot.sources.vectors import value_error
from tests.searchannot.sources.making import read

WORDS = ("harbour", "meadow", "desert")
CENTRES = 4 * np.eye(3, 24, dtype=np.float32)
VECTORS = (np.repeat(CENTRES, 20, axis=0) + np.random.default_rng(0).normal(0, 0.1, (60, 24))).astype(np.float16)


@pytest.fixture
def reference(tmp_path):
    np.save(tmp_path / "reference.npy", VECTORS)
    rows = "".join(f"{row:03};{WORDS[row // 20]}\n" for row in range(60))
    (tmp_path / "reference.csv").write_text(f"My vectors\n\nID;Caption\n{rows}")
    return tmp_path / "reference.npy"


def write_datacomp(folder, small, large, save=np.savez):
    for part, rows in enumerate(np.array_split(range(len(small)), 2)):
        arrays = {"b32_img": small, "b32_txt": -small, "l14_img": large, "l14_txt": -large, "dedup": large[:, :5]}
        save(folder / f"0{part}.npz", **{name: array[rows] for name, array in arrays.items()})
        table = {"uid": "{:032x}", "url": "https://example.com/{}.jpg", "text": "heron {}"}
        pq.write_table(
            pa.table({name: map(form.format, rows) for name, form in table.items()}), folder / f"0{part}.parquet"
        )


def opened(folder):
    facts = Collection(folder).info()["encoder"]
    assert facts == {"model": "external", "identity": "external/24"}
    return Collection(folder)


def test_vectors_are_reference_and_queries(reference, tmp_path):
    assert build(reference, tmp_path / "c") == BuildReport(added=60, images=60)
    assert build(reference, tmp_path / "c") == BuildReport(unchanged=60, images=60)
    np.save(tmp_path / "queries.npy", CENTRES)
    rows = list(opened(tmp_path / "c").annotate_all(tmp_path / "queries.npy"))
    assert [(row.id, row.keywords[0].text) for row in rows] == [(f"queries/{n}", w) for n, w in enumerate(WORDS)]
    assert rows[0].keywords[0].evidence[0].startswith("reference/0")


def test_kinds_are_never_mixed(reference, sample, built, tmp_path):
    build(reference, tmp_path / "c")
    np.save(tmp_path / "other.npy", np.ones((2, 64)))
    for source, message in [(sample / "views", "has pictures"), (tmp_path / "other.npy", "has 64-d vectors")]:
        with pytest.raises(EncoderError, match=f"takes 24-d vectors.*{message}"):
            build(source, tmp_path / "c")
        with pytest.raises(EncoderError, match=f"takes 24-d vectors.*{message}"):
            list(opened(tmp_path / "c").annotate_all(source))
    with pytest.raises(EncoderError, match="encodes pictures itself"):
        list(Collection(built).annotate_all(tmp_path / "other.npy"))
    with pytest.raises(EncoderError, match="encodes pictures itself"):
        build([sample / "views", tmp_path / "other.npy"], tmp_path / "d", "li2006")


def test_clip_retrieval_parts_are_read_in_numeric_order(tmp_path):
    for name in ("img_emb", "metadata", "text_emb"):
        (tmp_path / name).mkdir()
    for part in (2, 10):
        np.save(tmp_path / f"img_emb/img_emb_{part}.npy", VECTORS[part : part + 1])
        table = pa.table({"image_path": [f"/data/{part}.png"], "caption": [str(part)]})
        pq.write_table(table, tmp_path / f"metadata/metadata_{part}.parquet")
    items = list(Source.at(tmp_path, Columns()))
    assert [item.texts[0].content for item in items] == ["2", "10"]
    assert np.array_equal([item.vector for item in items], VECTORS[[2, 10]])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_datacomp_is_read_with_its_parquet(tmp_path, monkeypatch, save):
    monkeypatch.setattr("searchannot.sources.vectors._ROWS_AT_ONCE", 7)
    write_datacomp(tmp_path, VECTORS[:, :12], VECTORS, save)
    np.savez(tmp_path / "stray.npz", one=VECTORS, other=VECTORS)
    items = list(Source.at(tmp_path, Columns()))
    assert [(item.key[-32:], item.texts[0].content, item.url) for item in items] == [
        (f"{row:032x}", f"heron {row}", f"https://example.com/{row}.jpg") for row in range(60)
    ]
    assert np.array_equal([item.vector for item in items], VECTORS)
    assert np.array_equal(
        [item.vector for item in contents_at([items[9].location, items[40].location])], VECTORS[[9, 40]]
    )
    with pytest.raises(SourceError, match=r"must hold one array.* but holds one, other"):
        read(tmp_path / "stray.npz")


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-99], lambda content: content.replace(VECTORS[30].tobytes(), bytes(48))]
)
def test_a_damaged_archive_names_the_cause(tmp_path, damage):
    np.savez(path := tmp_path / "v.npz", VECTORS)
    assert len(read(path)) == 60
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SourceError, match=r"v\.npz is cut off, or is not a \.npz matrix"):
        read(path)


@pytest.mark.parametrize("matrix", [np.asfortranarray(VECTORS), VECTORS.astype(">f8"), VECTORS[0]])
def test_each_layout_of_a_matrix_gives_the_same_vectors(tmp_path, monkeypatch, matrix):
    monkeypatch.setattr("searchannot.sources.vectors._ROWS_AT_ONCE", 7)
    np.save(tmp_path / "v.npy", matrix)
    assert np.array_equal([item.vector for item in read(tmp_path / "v.npy")], np.atleast_2d(matrix))


def test_a_real_clip_retrieval_folder(data, tmp_path):
    assert build(data / "formats/clip-retrieval", tmp_path / "c") == BuildReport(added=9, images=9)


def test_a_bad_vector_fails_alone(tmp_path):
    np.save(tmp_path / "v.npy", [[1, 2], [np.nan, 0], [0, -1e5], [np.inf, 0]])
    assert [bool(item.error) for item in Source.at(tmp_path / "v.npy", Columns())] == [False, True, True, True]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(VECTORS[:59], "59 vectors but .* 60 rows"), (np.ones((60, 3000)), "2,048 dim"), (np.array([{}]), r"not a \.npy")],
)
def test_an_unfit_matrix_names_the_cause(reference, matrix, message):
    np.save(reference, matrix)
    with pytest.raises(SourceError, match=message):
        list(Source.at(reference, Columns()))


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-7, 0), (1, 5000)])
def test_differences_that_float16_would_lose_are_refused_with_the_cause(reference, scale, offset):
    np.save(reference, VECTORS.astype(float) * scale + offset)
    with pytest.raises(SourceError, match=r"float16.*scale them"):
        read(reference)


def test_one_tiny_query_is_refused_but_a_zero_one_is_not():
    assert "too small" in value_error(CENTRES[0] * 1e-9)
    assert value_error(CENTRES[0] * 0) is None


def test_an_outlier_is_skipped_with_its_reason(reference):
    vectors = VECTORS.astype(np.float32) / 100
    vectors[7, 3] = 50_000
    np.save(reference, vectors)
    [failed] = [item for item in read(reference) if item.error]
    assert (failed.key, "outlier" in failed.error) == ("reference/007", True)


@pytest.mark.parametrize(
    "vectors",
    [
        VECTORS.astype(float) * 1e-4,
        VECTORS * np.float16(5000),
        np.vstack([np.tile(CENTRES[0], (99, 1)), CENTRES[1]]),
        np.vstack([np.zeros((99, 24)), CENTRES[1]]),
        np.vstack([CENTRES[0] + VECTORS.astype(float) / 1e3, CENTRES[1]]),
        CENTRES[0] + [[0], [1e-6]],
        np.random.default_rng(0).lognormal(0, 1, (500, 1)),
        np.random.default_rng(0).integers(-128, 127, (50, 8), np.int8),
    ],
)
def test_odd_but_sound_vectors_are_all_read(tmp_path, vectors):
    np.save(tmp_path / "v.npy", vectors)
    assert not any(item.error for item in read(tmp_path / "v.npy"))


def test_the_bare_index_searches_tiny_vectors_or_says_why_not(tmp_path):
    vectors = VECTORS.astype(np.float32) * np.float32(1e-9)
    assert Index.build(vectors, tmp_path / "a").search(vectors, 1).ids.ravel().tolist() == list(range(60))
    with pytest.raises(IndexingError, match="Scale them"):
        Index.build(vectors * np.float32(1e-15), tmp_path / "b")


@pytest.mark.parametrize("name", ["metadata.csv", "manifest.csv"])
def test_a_general_table_stays_with_its_matrix_when_others_come(reference, tmp_path, name):
    reference.with_suffix(".csv").rename(tmp_path / name)
    alone = [(item.key, item.texts) for item in Source.at(reference, Columns())]
    assert (alone[59][0], alone[59][1][0].content) == ("reference/059", "desert")

    np.save(tmp_path / "queries.npy", CENTRES)
    np.save(tmp_path / "other.npy", VECTORS)
    (tmp_path / "other.csv").write_text("id,caption\n" + "".join(f"o{row},owl\n" for row in range(60)))
    (tmp_path / "cut.npy").write_bytes(b"")
    assert [(item.key, item.texts) for item in Source.at(reference, Columns())] == alone
    queries = [(item.key, item.texts) for item in Source.at(tmp_path / "queries.npy", Columns())]
    assert queries == [(f"queries/{row}", ()) for row in range(3)]


@pytest.mark.parametrize(("rows", "said"), [(60, "as other.npy and reference.npy both do"), (30, "which no matrix")])
def test_a_general_table_that_fits_several_matrices_or_none_is_refused(reference, tmp_path, rows, said):
    reference.with_suffix(".csv").rename(tmp_path / "metadata.csv")
    for path in (reference, tmp_path / "other.npy"):
        np.save(path, VECTORS[:rows])
    with pytest.raises(SourceError, match=rf"metadata\.csv has 60 rows, {said}.* as in reference\.csv"):
        build(reference, tmp_path / "c")
