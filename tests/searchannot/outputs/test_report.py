"""The overview: what it finds in collections whose truth is known, and that its page is only text and thumbnails."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from lxml import html
from PIL import Image

import searchannot
from searchannot import Collection, CollectionError, OutputError
from searchannot.outputs.survey import survey
from searchannot.progress import silent

HOSTILE = "</q></title><script>alert(1)</script>\"'><img src=//example.invalid/x> {{ 7*7 }}"


def page_of(collection, path):
    searchannot.report(collection, path)
    page = html.fromstring(path.read_bytes())
    assert not page.xpath("//script | //link | //iframe")
    assert all(link.startswith(("#", "data:image/jpeg;base64,")) for _, _, link, _ in page.iterlinks())
    assert str(path.parent) not in path.read_text("utf-8")
    return page


def test_groups_are_named_by_their_own_words_and_counted_from_a_bounded_sample(topics, monkeypatch):
    monkeypatch.setattr("searchannot.outputs.survey.SAMPLED", 108)
    monkeypatch.setattr("searchannot.outputs.survey.ANNOTATED", 60)
    found = survey(Collection(topics.collection), silent)
    assert (found.pictures, found.sampled, found.annotated) == (3000, 108, 60)
    assert sum(group.size for group in found.groups) == 108
    truths = [[topics.right[int(row.key)] for row in group.examples] for group in found.groups]
    pure = [(group, own[0]) for group, own in zip(found.groups, truths, strict=True) if own.count(own[0]) == len(own)]
    assert len(pure) >= 4
    assert all(set(group.names[:2]) < right and len(group.names) > 1 for group, right in pure)


def test_it_counts_sites_languages_and_finds_the_outlier_of_a_collection_of_vectors(tmp_path):
    vectors = np.random.default_rng(0).standard_normal((200, 8)).astype(np.float32)
    vectors[7] *= 20
    np.save(tmp_path / "v.npy", vectors)
    english = {"caption": "A dog is running with a ball in the park", "url": "https://user:secret@www.a.example/x"}
    german = {"caption": "Ein Hund läuft mit dem Ball über die Wiese", "url": "http://b.example:8/x"}
    rows = [english] * 120 + [german] * 60 + [{"url": "http://[broken/"}] * 20
    (tmp_path / "v.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    searchannot.build(tmp_path / "v.npy", tmp_path / "c")
    found = survey(Collection(tmp_path / "c"), silent)
    assert (found.sites, found.languages) == ({"a.example": 120, "b.example": 60}, {"English": 120, "German": 60})
    assert (found.with_text, found.outliers[0].id) == (180, "v/7")
    text = page_of(tmp_path / "c", tmp_path / "report.html").text_content()
    assert german["caption"] in text
    assert "secret" not in text


def test_text_stays_text_and_copies_and_skipped_inputs_are_shown_without_their_paths(sample, tmp_path):
    (source := tmp_path / "my photos").mkdir()
    for number, photo in enumerate(sorted((sample / "views").glob("*.jpg"))):
        for name in [f"{number}", "copy"][: 1 + (number == 0)]:
            shutil.copy(photo, source / f"{name}.jpg")
            (source / f"{name}.txt").write_text(HOSTILE)
    for name, content in (("a.jpg", "no"), ("b.jpg", "no"), ("1.json", "{")):
        (source / name).write_text(content)
    searchannot.build(source, tmp_path / "c", "li2006")
    page = page_of(tmp_path / "c", tmp_path / "report.html")
    [copies] = page.xpath("//h2[@id='copies']/following-sibling::div[1]/section")
    assert [image.get("title") for image in copies.iter("img")] == [
        f"my photos/{n}.jpg\n{HOSTILE}" for n in ("0", "copy")
    ]
    reasons = page.xpath("//h2[@id='skipped']/following-sibling::div[1]//li")
    assert [part.text for part in reasons[0]] == ["not an image in a supported format", "2"]
    assert reasons[1][0].text.startswith("ignored: Expecting")


def test_pictures_that_are_cut_off_at_different_bytes_have_one_reason(sample, tmp_path):
    (source := tmp_path / "photos").mkdir()
    content = Path(shutil.copy(sample / "views/chelsea.jpg", source)).read_bytes()
    for cut in range(3):
        (source / f"{cut}.jpg").write_bytes(content[: len(content) // 2 + cut])
    searchannot.build(source, tmp_path / "c", "li2006")
    [reason] = page_of(tmp_path / "c", tmp_path / "report.html").xpath("//h2[@id='skipped']/following::li")
    assert [part.text for part in reason] == ["damaged image: image file is truncated", "3"]


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_tiny_collection_without_text_has_a_page_even_if_its_originals_are_gone(count, tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(count):
        Image.new("RGB", (20, 20), (20 * number, 0, 0)).save(tmp_path / f"photos/{number}.png")
    searchannot.build(tmp_path / "photos", tmp_path / "c", "li2006")
    page = page_of(tmp_path / "c", tmp_path / "report.html")
    assert page.xpath("//b")[0].text == str(count)
    assert page.xpath("//*[@id='group-1']//img")
    shutil.rmtree(tmp_path / "photos")
    assert "photos/" in page_of(tmp_path / "c", tmp_path / "report.html").get_element_by_id("group-1").text_content()


def test_the_texts_with_the_lowest_match_are_shown(sample, tiny_siglip, tmp_path, monkeypatch):
    monkeypatch.setattr("searchannot.outputs.report.DOUBTFUL", 1.1)  # These weights are random.
    (tmp_path / "photos").mkdir()
    for number, photo in enumerate(sorted((sample / "reference").glob("*.jpg"))[::8][:16]):
        shutil.copy(photo, tmp_path / f"photos/{number}.jpg")
        (tmp_path / f"photos/{number}.txt").write_text(f"{'heron ' * (number + 1)}{HOSTILE}")
    searchannot.build(tmp_path / "photos", tmp_path / "c", tiny_siglip.config)
    rows = Collection(tmp_path / "c").mine([f"photos/{number}.jpg" for number in range(16)], match=True)
    matches = {row.text: row.match for row in rows}
    shown = [matches[quote.text] for quote in page_of(tmp_path / "c", tmp_path / "report.html").iter("q")]
    assert shown == pytest.approx(sorted(matches.values())[:12], abs=1e-4)


def test_only_an_earlier_page_is_replaced(built, tmp_path):
    (mine := tmp_path / "index.html").write_text("<p>mine")
    with pytest.raises(OutputError, match="is not a page that searchannot wrote"):
        searchannot.report(built, mine)
    assert mine.read_text() == "<p>mine"
    with pytest.raises(CollectionError):
        searchannot.report(Collection(), tmp_path / "report.html")
