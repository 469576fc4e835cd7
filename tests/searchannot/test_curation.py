"""Decisions and confirmed pictures, through the Python API."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

import searchannot
from searchannot.annotation.feedback import FOR_EMBEDDINGS, feature_weights, rocchio
from searchannot.annotation.queries import Stored
from searchannot.files import delete_folder
from searchannot.results import Decisions
from searchannot.store.decision_log import FILE
from searchannot.store.opening import changing


@pytest.fixture
def folder(built, sample, tmp_path_factory):
    """A copy to change. It lies beside the original, so that its sources are in the same relative place."""
    copy = sample / tmp_path_factory.mktemp("curated").name
    yield shutil.copytree(built, copy)
    delete_folder(copy)


@pytest.fixture
def cat(sample):
    return sample / "views/chelsea.jpg"


@pytest.fixture(scope="module")
def groups(tmp_path_factory):
    """A coded collection of 12 groups of vectors, each with its keyword; and the groups' centres."""
    root, random = tmp_path_factory.mktemp("groups"), np.random.default_rng(0)
    centres = random.normal(size=(12, 48)).astype(np.float32)
    np.save(root / "v.npy", (np.repeat(centres, 15, axis=0) + 0.6 * random.normal(size=(180, 48))).astype(np.float32))
    (root / "v.jsonl").write_text("".join(f'{{"keywords": ["group{"abcdefghijkl"[n // 15]}"]}}\n' for n in range(180)))
    searchannot.build(root / "v.npy", root / "collection")
    return root / "collection", centres


def texts(annotation):
    return [keyword.text for keyword in annotation.keywords]


def test_a_rejected_keyword_stays_away_in_any_form_and_under_any_name(folder, cat, tmp_path):
    collection = searchannot.Collection(folder)
    assert any("cat" in text for text in texts(collection.annotate(cat)))
    collection.decide(cat, reject=["Cats"], accept=["Chelsea"])
    renamed = tmp_path / "other.jpg"
    renamed.write_bytes(cat.read_bytes() + b"other metadata")
    reopened = searchannot.Collection(folder)
    for annotation in (reopened.annotate(cat, top=4), *reopened.annotate_all([renamed, Image.open(cat)], top=4)):
        assert len(annotation.keywords) == 4
        assert (annotation.keywords[0].text, annotation.keywords[0].score) == ("Chelsea", 1)
        assert not any("cat" in text.split() for text in texts(annotation))
    assert "Chelsea" not in texts(reopened.annotate(cat, exclude=["chelsea"]))
    assert texts(reopened.annotate(cat, vocabulary=["CHELSEA", "cat"])) == ["CHELSEA"]
    assert reopened.decide(cat, undo=["cat", "chelsea"]) == Decisions()
    assert any("cat" in text for text in texts(reopened.annotate(cat)))


def test_only_a_confirmed_picture_helps_the_next_query(folder, cat):
    collection, similar = searchannot.Collection(folder), ImageOps.mirror(Image.open(cat)).crop((2, 2, 250, 150))
    size, before = len(collection), collection.annotate(similar, top=30)
    collection.decide(cat.read_bytes(), accept=["Zorblax"])
    assert (collection.annotate(similar, top=30), len(collection)) == (before, size)
    name = collection.decide(cat, confirm=True).confirmed_as
    for opened in (collection, searchannot.Collection(folder)):
        assert {k.text: k.evidence for k in opened.annotate(similar).keywords}["Zorblax"] == (name,)
        nearest = opened.search(cat).neighbours[0]
        assert (nearest.id, nearest.texts, len(opened)) == (name, ("Zorblax",), size + 1)
        assert Image.open(nearest.location.file).size == Image.open(cat).size
    collection.decide(Stored(name), confirm=False)
    assert collection.annotate(similar, top=30) == before


def test_a_confirmed_member_is_one_picture_with_corrected_text(folder, sample):
    collection, name = searchannot.Collection(folder), "reference/chelsea-0.jpg"
    size = len(collection)
    assert collection.decide(Stored(name), accept=["pet"], reject=["eye"], confirm=True).confirmed_as == name
    found = collection.search(sample / name, top=size).neighbours
    assert [neighbour.texts for neighbour in found if neighbour.id == name] == [("pet",)]
    assert len(collection) == size
    assert name not in [neighbour.id for neighbour in collection.search(Stored(name), top=size).neighbours]
    assert collection.annotate(Stored(name), top=3).keywords[0].text == "pet"


def test_confirmed_pictures_have_true_distances_and_angles_in_a_coded_index(groups, tmp_path):
    collection, centres = searchannot.Collection(shutil.copytree(groups[0], tmp_path / "c")), groups[1]
    collection.decide(centres[0] + 0.3, accept=["novel"], confirm=True)
    [found] = collection.annotator({}).retriever.retrieve([collection.query(centres[0])], 12)
    gaps = (collection.catalogue.vectors(found.rows) - centres[0]) / collection.store.model.tuning.typical_distance**0.5
    *points, query = found.space(found.points[:12], found.vector[None])
    offsets = np.array(points) - query
    assert found.rows[0] == 180
    np.testing.assert_allclose(offsets @ offsets.T, gaps @ gaps.T, atol=0.02)
    assert "novel" in texts(collection.annotate(centres[0] + 0.25))


def test_an_open_collection_is_a_snapshot_and_decisions_do_not_wait_for_a_build(folder, cat):
    snapshot = searchannot.Collection(folder)
    state, before = snapshot.state, snapshot.annotate(cat)
    with changing(folder):
        searchannot.Collection(folder).decide(cat, accept=["pet"], confirm=True)
    assert (snapshot.state, snapshot.annotate(cat)) == (state, before)
    assert snapshot.refreshed().state == searchannot.Collection(folder).state != state


def test_writers_lose_none_of_each_others_decisions(folder, cat):
    writers = [searchannot.Collection(folder) for _ in range(4)]
    query = writers[0].query(cat)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: writers[n % 4].decide(query, accept=[f"word {n}"]), range(24)))
    assert set(searchannot.Collection(folder).decisions(cat).accepted) == {f"word {n}" for n in range(24)}


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ({"confirm": True}, "Accept or add a keyword first"),
        ({"accept": ["dog"], "reject": ["Dogs"]}, "both accepted and rejected"),
        ({"accept": [" "]}, "from 1 to 100 characters"),
        ({"accept": ["a\x00b"]}, "control character"),
    ],
)
def test_a_bad_decision_is_refused(folder, cat, decision, message):
    with pytest.raises(searchannot.SettingsError, match=message):
        searchannot.Collection(folder).decide(cat, **decision)


def test_confirming_starts_off_a_collection_without_text(groups, tmp_path):
    shutil.copy(groups[0].with_name("v.npy"), tmp_path)
    searchannot.build(tmp_path / "v.npy", tmp_path / "c")
    collection, centres = searchannot.Collection(tmp_path / "c"), groups[1]
    assert collection.explain(centres[0]).reasons == ()
    collection.decide(centres[0], accept=["first"], confirm=True)
    assert texts(collection.annotate(centres[0] + 0.1)) == ["first"]
    assert {hit.origin for hit in collection.find("first")} == {"curator", "mined"}


def test_feedback_settles_a_query_between_two_groups(groups):
    collection, centres = searchannot.Collection(groups[0]), groups[1]
    query = (centres[0] + centres[1]) / 2
    near = collection.search(query, top=30).neighbours
    ids = {word: [n.id for n in near if n.texts == (word,)][:3] for word in ("groupa", "groupb")}
    for liked, disliked in (("groupa", "groupb"), ("groupb", "groupa")):
        marks = {"relevant": ids[liked], "irrelevant": ids[disliked]}
        assert texts(collection.annotate(query, **marks))[0] == liked
        after = collection.search(query, top=30, **marks).neighbours
        assert {neighbour.texts for neighbour in after[:10]} == {(liked,)}
        assert not {neighbour.id for neighbour in after} & set(ids[disliked])
    with pytest.raises(searchannot.PictureError, match="no picture with the id 'v/none'"):
        collection.annotate(query, relevant=["v/none"])


def test_a_push_leaves_the_neighbours_as_far_apart_as_they_are_from_the_moved_query(groups):
    collection, query = searchannot.Collection(groups[0]), groups[1][0].astype(np.float32)
    far = collection.search(groups[1][1], top=1).neighbours[0].id
    disliked = collection.catalogue.vectors(np.array([collection.catalogue.row_of(far)]))
    moved = rocchio(query, disliked[:0], disliked, FOR_EMBEDDINGS)
    pushed, plain = (
        np.array([neighbour.similarity for neighbour in collection.search(own, top=10, **marks).neighbours])
        for own, marks in ((query, {"irrelevant": [far]}), (moved, {}))
    )
    assert pushed[0] > 1.05 * plain[0]
    np.testing.assert_allclose(pushed / pushed[0], plain / plain[0], rtol=0.01)


def test_feedback_weighs_the_feature_that_tells_relevant_from_irrelevant():
    around = np.random.default_rng(0).normal(size=(200, 4))
    alike = np.abs(around[:, 2]) < 0.5
    weights = feature_weights(around, around[alike][:10], around[~alike][:10], 1)
    assert weights[2] > 2 * np.delete(weights, 2).max()
    assert (weights * around**2).sum() == pytest.approx((around**2).sum())


def test_an_explanation_agrees_with_annotate_and_with_the_texts(built, cat):
    collection = searchannot.Collection(built)
    explanation = collection.explain(cat, omega=0.5)
    assert tuple(reason.keyword for reason in explanation.reasons) == collection.annotate(cat, omega=0.5).keywords
    for reason in explanation.reasons:
        assert all(reason.keyword.text.split()[-1][:3] in " ".join(n.texts).lower() for n in reason.neighbours)
        assert tuple(neighbour.id for neighbour in reason.neighbours[:3]) == reason.keyword.evidence
    assert collection.explain(cat, similarity_cutoff=0.02).mined > collection.explain(cat, similarity_cutoff=1).mined


def test_find_gives_own_and_mined_keywords_but_no_rejected_one(folder, sample):
    collection = searchannot.Collection(folder)
    hits = collection.find("Saucers")
    captioned = {f"reference/{p.stem}.jpg" for p in (sample / "reference").glob("*.txt") if "saucer" in p.read_text()}
    assert {hit.id for hit in hits if hit.origin == "text"} == captioned
    assert any(hit.origin == "mined" and "coffee" in hit.id for hit in hits)
    for hit in (hits[0], hits[-1]):
        collection.decide(Stored(hit.id), reject=["saucer"])
    assert {hit.id for hit in collection.find("saucer")}.isdisjoint({hits[0].id, hits[-1].id})
    assert collection.find("zebra") == []


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_decisions_reach_an_export_of_older_annotations(folder, sample, cat, tmp_path, suffix):
    photos, older = tmp_path / "photos", tmp_path / f"older{suffix}"
    photos.mkdir()
    shutil.copy(cat, photos / "renamed.jpg")
    shutil.copy(sample / "views/coffee.jpg", photos / "moved.jpg")
    collection = searchannot.Collection(folder)
    searchannot.write_annotations(collection.annotate_all([photos, sample / "reference/rocket-0.jpg"]), older)
    searchannot.export(older, "txt", tmp_path / "before", collection=folder)
    collection.decide(cat.read_bytes(), accept=["Chelsea"], reject=["cats"], confirm=True)
    collection.decide(photos / "moved.jpg", accept=["breakfast"], reject=["coffee"])
    collection.decide(Stored("reference/rocket-0.jpg"), accept=["Falcon"], reject=["launch"])
    (photos / "moved.jpg").unlink()
    searchannot.export(older, "txt", tmp_path / "after", collection=folder, top=3, min_score=0.001)
    for name, added, rejected in (
        ("photos/renamed", "Chelsea", "cat"),
        ("photos/moved", "breakfast", "coffee"),
        ("reference/rocket-0", "Falcon", "launch"),
    ):
        before, after = ((tmp_path / when / f"{name}.txt").read_text() for when in ("before", "after"))
        assert rejected in before
        assert after.startswith(f"{added}, ")
        assert rejected not in after


def test_a_confirmed_picture_is_checked_removed_and_erased(folder, cat):
    collection = searchannot.Collection(folder)
    name = collection.decide(cat, accept=["secret"], confirm=True).confirmed_as
    collection.decide(Stored("reference/coins-0.jpg"), accept=["drachma"])
    [jpeg] = folder.glob("curation/confirmed/*.jpg")
    jpeg.write_bytes((sound := jpeg.read_bytes())[:-1] + b"?")
    assert list(searchannot.verify(folder).damaged) == [jpeg]
    jpeg.write_bytes(sound)

    assert searchannot.remove(name, folder).removed == searchannot.compact(folder).erased == 1
    assert not jpeg.exists()
    assert b"secret" not in (folder / FILE).read_bytes()
    now = collection.refreshed()
    assert (now.decisions(cat), now.decisions(Stored("reference/coins-0.jpg")).accepted) == (Decisions(), ("drachma",))


def test_a_confirmed_picture_outlasts_a_build_and_goes_with_its_removal(folder, cat):
    collection, member = searchannot.Collection(folder), "reference/coins-0.jpg"
    collection.decide(cat, accept=["Zorblax"], confirm=True)
    collection.decide(Stored(member), accept=["drachma"], confirm=True)
    searchannot.build(cat, folder)
    searchannot.remove(member, folder)
    now = collection.refreshed()
    assert len(now) == len(collection) - 1
    assert now.decisions(cat).confirmed_as == "views/chelsea.jpg"
    assert now.search(cat).neighbours[0].texts == ("Zorblax",)
    assert now.find("drachma") == []


def edit_metadata(path):
    path.write_bytes(path.read_bytes() + b"a comment")


def test_an_export_follows_a_picture_through_a_metadata_edit_and_not_its_namesakes(folder, sample, cat, tmp_path):
    collection, captions = searchannot.Collection(folder), {}
    for place, source in (
        ("edited", cat),
        ("other", sample / "reference/chelsea-1.jpg"),
        ("gone", sample / "reference/chelsea-2.jpg"),
    ):
        (photos := tmp_path / place / "DCIM").mkdir(parents=True)
        Image.open(source).save(photos / "IMG_1.jpg")
        searchannot.write_annotations(collection.annotate_all(photos), tmp_path / f"{place}.jsonl")
    collection.decide(tmp_path / "edited/DCIM/IMG_1.jpg", accept=["Chelsea"], reject=["cat"])
    edit_metadata(tmp_path / "edited/DCIM/IMG_1.jpg")
    shutil.rmtree(tmp_path / "gone")
    for place in ("edited", "other", "gone"):
        searchannot.export(tmp_path / f"{place}.jsonl", "txt", collection=folder)
        [caption] = (tmp_path / f"{place}-txt").rglob("*.txt")
        captions[place] = ("Chelsea" in caption.read_text(), "cat" in caption.read_text())
    assert captions == {"edited": (True, False), "other": (False, True), "gone": (False, True)}


@pytest.mark.parametrize(("built_first", "uploaded"), [(True, False), (False, False), (False, True)])
def test_a_confirmed_picture_stays_one_through_a_metadata_edit_and_a_build(
    folder, cat, tmp_path, built_first, uploaded
):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(cat, photo := photos / "cat.jpg")
    size = len(searchannot.Collection(folder))
    if built_first:
        searchannot.build(photos, folder)
    searchannot.Collection(folder).decide(photo.read_bytes() if uploaded else photo, accept=["quux"], confirm=True)
    edit_metadata(photo)
    searchannot.build(photos, folder)
    now = searchannot.Collection(folder)
    assert (len(now), now.decisions(photo).confirmed_as) == (size + 1, "photos/cat.jpg")
    assert [hit.id for hit in now.find("quux") if hit.origin == "curator"] == ["photos/cat.jpg"]
    searchannot.remove("photos/cat.jpg", folder)
    searchannot.compact(now)
    assert (searchannot.Collection(folder).find("quux"), list(folder.glob("curation/confirmed/*"))) == ([], [])


def test_words_with_one_stem_can_both_be_accepted(folder, cat):
    collection = searchannot.Collection(folder)
    assert collection.decide(cat, accept=["dog", "dogs", "Dog"]).accepted == ("Dog", "dogs")
    assert texts(collection.annotate(cat))[:2] == ["Dog", "dogs"]
    assert collection.decide(cat, undo=["dogs"]).accepted == ("Dog",)
    assert collection.decide(cat, reject=["dogs"]) == Decisions(rejected=("dogs",))


def test_an_explanation_lists_more_neighbours_than_were_mined(built, cat):
    explanation = searchannot.Collection(built).explain(cat, neighbours=30, similarity_cutoff=1)
    assert explanation.mined < len(explanation.neighbours) == 30
