"""What a build makes of listed keywords: whose they are, and what language they are in."""

import codecs
import shutil
import tarfile

import pytest

from searchannot import Collection, build


def tagged(sample, folder, lists):
    folder.mkdir()
    for name, tags in zip(("chelsea", "coffee", "rocket"), lists, strict=True):
        shutil.copy(sample / f"views/{name}.jpg", folder)
        (folder / f"{name}.tags").write_text(tags, "utf-8")
    return folder


def keywords(source, sample, **options):
    build(source, folder := source.with_name(f"{source.name}-collection"), "li2006")
    return {keyword.text for keyword in Collection(folder).annotate(sample / "views/brick.jpg", **options).keywords}


def test_a_slur_is_a_keyword_of_its_owners_photos_but_not_of_a_shard(sample, tmp_path):
    slur = codecs.decode("tbyyvjbt", "rot13")
    photos = tagged(sample, tmp_path / "photos", [f"{slur}, doll"] * 3)
    with tarfile.open(tmp_path / "crawl.tar", "w") as shard:
        shard.add(photos, "")
    assert keywords(photos, sample, top=9) == {slur, "doll"}
    assert keywords(tmp_path / "crawl.tar", sample, top=9) == {"doll"}


@pytest.mark.slow
def test_a_collection_of_german_tags_joins_their_inflections(sample, tmp_path):
    photos = tagged(sample, tmp_path / "photos", ["Hunde, Wiese", "Hund, Wolken", "Hunde, Katze"])
    found = keywords(photos, sample, top=9)
    assert len(found & {"Hund", "Hunde"}) == 1
    assert keywords(photos, sample, top=9, exclude=["Katzen"]) == found - {"Katze"} != found
