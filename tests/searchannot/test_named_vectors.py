"""A collection of vectors that names the model that made them."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pyarrow import csv
from typer.testing import CliRunner

from searchannot import BuildReport, Collection, EncoderError, SettingsError, Stored, build, remove
from searchannot.cli import app
from searchannot.encoders import load_encoder
from searchannot.settings import EncoderSettings
from tests.checkpoints import write_clip
from tests.searchannot.sources.test_vectors import write_datacomp

COUNT = 24


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def photos(sample):
    return sorted((sample / "reference").glob("*.jpg"))[::3][:COUNT]


@pytest.fixture(scope="module")
def made(clip, photos):
    encoder = load_encoder(EncoderSettings(model=str(clip), precision="float32"))
    return np.array([encoder.encode(Image.open(photo).convert("RGB")) for photo in photos])


def publish(folder, vectors, photos):
    """Write clip-retrieval's folder, with float16 vectors of such lengths that their squares overflow it."""
    for name in ("img_emb", "metadata"):
        (folder / name).mkdir(parents=True)
    lengths = np.geomspace(0.5, 3000, len(vectors))[:, None]
    np.save(folder / "img_emb/img_emb_0.npy", (vectors * lengths).astype(np.float16))
    table = {"image_path": list(map(str, photos)), "caption": [photo.stem.partition("-")[0] for photo in photos]}
    pq.write_table(pa.table(table), folder / "metadata/metadata_0.parquet")
    return folder


def id_of(source, photo):
    return f"{source}/{photo.as_posix().lstrip('/')}"


def stored_vector(collection, source, photo):
    return collection.query(Stored(id_of(source, photo))).vector


def test_it_takes_pictures_vectors_and_words(clip, photos, made, sample, tmp_path, caplog):
    source = publish(tmp_path / "published", made, photos)
    assert build(source, tmp_path / "c", model=clip) == BuildReport(added=COUNT, images=COUNT)
    assert build(source, tmp_path / "c", "default") == BuildReport(unchanged=COUNT, images=COUNT)
    assert "not at hand" not in caplog.text
    collection = Collection(tmp_path / "c")
    np.testing.assert_allclose([stored_vector(collection, "published", photo) for photo in photos], made, atol=2e-3)
    assert collection.info()["phrases_read_by_text_tower"]
    for query in (photos[5], np.asarray(Image.open(photos[5])), 40 * made[5], (4000 * made[5]).astype(np.float16)):
        assert collection.search(query).neighbours[0].id.endswith(photos[5].name)
    words = collection.encoder.text_tower("a photo of a cat")
    found = collection.query(Stored(collection.search(words).neighbours[0].id)).vector
    assert found @ words == pytest.approx((made @ words).max(), abs=1e-3)
    grey = np.full((3, made.shape[1]), 99, np.uint8)
    assert [len(list(collection.annotate_all(given))) for given in (made[:3], grey, source)] == [3, 1, COUNT]
    short, long, zero = collection.annotate_all(made[0] * np.float32([[1], [512], [0]]), top=5)
    assert short.keywords == long.keywords != ()
    assert "all zeros" in zero.error
    with pytest.raises(EncoderError, match="makes 24-d vectors, but the input has 5-d"):
        collection.annotate(np.ones(5))

    np.save(tmp_path / "more.npy", [-9 * made[0], 0 * made[0]])
    report = build([sample / "views/coffee.jpg", tmp_path / "more.npy"], tmp_path / "c")
    assert (report.added, report.skipped) == (2, 1)
    assert "more.npy are not at hand" in caplog.text
    np.testing.assert_allclose(Collection(tmp_path / "c").query(Stored("more/0")).vector, -made[0], atol=2e-3)


def test_a_collection_is_given_its_model_later_and_loses_nothing(clip, photos, made, tmp_path):
    source, folder = publish(tmp_path / "published", made, photos), tmp_path / "c"
    build(source, folder)
    names, outsider = [id_of("published", photo) for photo in photos], -7 * made[0]
    Collection(folder).decide(Stored(names[1]), accept=["heron"])
    Collection(folder).decide(outsider, accept=["otter"], confirm=True)
    remove([names[2]], folder)
    with pytest.raises(EncoderError, match="name it with `build --model`"):
        Collection(folder).annotate(photos[1])
    before = (folder / "collection.json").read_bytes()
    for dimensions, message in [(24, "did not make the vectors"), (16, "makes 16-d vectors, but the collection")]:
        with pytest.raises(EncoderError, match=message):
            build([], folder, model=write_clip(tmp_path / str(dimensions), seed=1, dimensions=dimensions))
    assert (folder / "collection.json").read_bytes() == before

    assert CliRunner().invoke(app, ["build", "-c", str(folder), "--model", str(clip)]).exit_code == 0
    collection = Collection(folder)
    assert collection.info()["phrases_read_by_text_tower"]
    np.testing.assert_allclose([collection.query(Stored(name)).vector for name in names[3:]], made[3:], atol=2e-3)
    assert collection.search(photos[9]).neighbours[0].id == names[9]
    assert [collection.decisions(given).accepted for given in (Stored(names[1]), outsider)] == [("heron",), ("otter",)]
    [confirmed] = collection.store.decisions.confirmed
    np.testing.assert_allclose(collection.query(Stored(confirmed.confirmed_id)).vector, -made[0], atol=2e-3)
    assert build(source, folder) == BuildReport(unchanged=COUNT - 1, removed=1, images=COUNT)


def test_a_false_claim_is_refused_before_anything_is_built(clip, photos, made, tmp_path):
    other = np.random.default_rng(0).standard_normal(made.shape)
    with pytest.raises(EncoderError, match=r"did not make the vectors .* For 16 of their pictures"):
        build(publish(tmp_path / "other", other, photos), tmp_path / "c", model=clip)
    with pytest.raises(EncoderError, match=r"makes 24-d vectors, but .*short has 20-d"):
        build(publish(tmp_path / "short", made[:, :20], photos), tmp_path / "c", model=clip)
    with pytest.raises(SettingsError, match="only a neural model"):
        build(tmp_path / "short", tmp_path / "c", model="global64")
    assert not (tmp_path / "c/collection.json").exists()


@pytest.mark.parametrize("table", ["v.csv", "v.parquet"])
def test_pictures_are_found_beside_a_table_whose_rows_have_ids(clip, photos, made, tmp_path, table):
    shutil.copytree(photos[0].parent, tmp_path / "photos")
    np.save(tmp_path / "v.npy", -made)
    rows = pa.table({"id": range(COUNT), "path": [f"C:\\crawl\\photos\\{photo.name}" for photo in photos]})
    (pq.write_table if table == "v.parquet" else csv.write_csv)(rows, tmp_path / table)
    with pytest.raises(EncoderError, match=r"median cosine of -1\.00"):
        build(tmp_path / "v.npy", tmp_path / "c", model=clip)


def test_the_model_chooses_between_datacomps_matrices(clip, made, tmp_path):
    (source := tmp_path / "metadata").mkdir()
    write_datacomp(source, made.astype(np.float16), np.hstack([made, made]).astype(np.float16))
    assert build(source, tmp_path / "c", model=clip).added == COUNT
    collection = Collection(tmp_path / "c")
    np.testing.assert_allclose(collection.query(Stored(f"metadata/{20:032x}")).vector, made[20], atol=2e-3)
    assert [row.error for row in collection.annotate_all(source / "01.npz")] == [None] * (COUNT // 2)
