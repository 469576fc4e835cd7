import shutil

import numpy as np
import pytest
from PIL import Image

import searchannot
from searchannot import Collection, PictureError, build
from searchannot.encoders.global_feature import GlobalFeature
from searchannot.pictures import load_picture


@pytest.mark.parametrize(("name", "keyword"), [("chelsea", "tabby cat"), ("coins", "greek coin"), ("coffee", "coffee")])
def test_paths_bytes_images_and_arrays_all_get_the_keyword(built, sample, name, keyword):
    path, collection = sample / f"views/{name}.jpg", Collection(built)
    with Image.open(path) as image:
        forms = [path, str(path), path.read_bytes(), image, np.asarray(image), np.asarray(image) / 255]
        for annotation in [*map(collection.annotate, forms), *collection.annotate_all(forms)]:
            assert keyword in [given.text for given in annotation.keywords[:2]]
            assert all(evidence.startswith(f"reference/{name}-") for evidence in annotation.keywords[0].evidence)


def test_an_unreadable_picture_raises_alone_and_is_a_row_in_a_batch(built, sample):
    with pytest.raises(PictureError, match="not an image"):
        Collection(built).annotate(b"text")
    rows = list(Collection(built).annotate_all([b"", sample / "views/coins.jpg", np.zeros((3, 9, 9))], top=2))
    assert [(row.id, len(row.keywords), bool(row.error)) for row in rows] == [
        ("0", 0, True),
        ("views/coins.jpg", 2, False),
        ("2", 0, True),
    ]


def test_with_every_page_li2006_is_brute_force(built, sample):
    def vector(path):
        return GlobalFeature().encode(load_picture(path.read_bytes(), 64))

    collection, paths = Collection(built), sorted((sample / "reference").glob("*.jpg"))
    stored = np.array([vector(path) for path in paths], np.float16).astype(float)
    pages = collection.info()["pages"]
    for query in (sample / "views").iterdir():
        nearest = np.argsort(((stored - vector(query)) ** 2).sum(axis=1))[:100]
        found = collection.search(query, top=100, io_budget=pages["kmeans"] + pages["va"])
        assert [n.location.file for n in found.neighbours] == [paths[row] for row in nearest]


def test_the_budget_holds(built, sample):
    for budget in (1, 2, 3):
        assert Collection(built).annotate(sample / "views/coins.jpg", io_budget=budget).pages.vectors == budget


def test_neither_a_copy_nor_pictures_without_text_empty_the_neighbourhood(sample, tmp_path):
    build([sample / "reference", sample / "views"], tmp_path / "c", "li2006")
    keywords = Collection(tmp_path / "c").annotate(sample / "views/chelsea.jpg").keywords
    assert keywords[0].text == "tabby cat"
    keywords = Collection(tmp_path / "c").annotate(Image.open(sample / "reference/chelsea-0.jpg")).keywords
    assert len({name for keyword in keywords for name in keyword.evidence if "chelsea" in name}) >= 3


def test_a_folder_and_an_open_collection_are_interchangeable(sample, built):
    opened = searchannot.Collection(built)
    assert searchannot.verify(opened) == searchannot.verify(built.resolve())
    photo = sample / "reference"
    assert searchannot.evaluate(built, photo) == searchannot.evaluate(opened, photo)


def test_a_refreshed_collection_keeps_its_encoder_without_taking_it_for_the_callers(topics, tmp_path):
    opened = searchannot.Collection(shutil.copytree(topics.collection, tmp_path / "c"))
    encoder = opened.encoder
    searchannot.remove("base/1", opened)
    assert opened.refreshed().encoder is encoder
    assert opened.refreshed().own_encoder is None
