import base64
import io
import json
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import searchannot
from searchannot.annotation.queries import Stored
from searchannot.outputs.rows import JOINING
from searchannot.store.decisions import Decision
from searchannot.web import replies
from searchannot.web.words import phrases_in


def plain(results):
    """Return results as JSON has them, without the fields that are only for the product's own use."""
    shown = replies.Keyword.model_fields.keys() | replies.Concept.model_fields.keys()
    return json.loads(json.dumps([{k: v for k, v in asdict(result).items() if k in shown} for result in results]))


def listed(client, **selection):
    return client.get("/api/pictures", params={"of": "list", "count": 500} | selection).json()


def test_replies_are_the_python_calls_results(serve, original, sample):
    client, collection, cat = serve(original), searchannot.Collection(original), sample / "views/chelsea.jpg"
    upload = client.post("/api/uploads", content=cat.read_bytes()).json()
    options = {"top": 3, "omega": 0.5, "relevant": ["reference/coins-1.jpg"], "irrelevant": ["extra/gone.jpg"]}
    pictures = [upload, {"image": base64.b64encode(cat.read_bytes()).decode()}, {"id": "reference/coins-0.jpg"}]
    wanted = [plain(collection.annotate(p, **options).keywords) for p in (cat, cat, Stored("reference/coins-0.jpg"))]
    assert [client.post("/api/annotate", json=p | options).json()["keywords"] for p in pictures] == wanted
    *good, bad = client.post("/api/batch", json={"pictures": [*pictures, {"image": "AAAA"}]} | options).json()[
        "annotations"
    ]
    assert [annotation["keywords"] for annotation in good] == wanted
    assert "not an image" in bad["error"]
    found = client.post("/api/search", json=upload).json()["neighbours"]
    assert [neighbour["id"] for neighbour in found] == [n.id for n in collection.search(cat).neighbours]
    assert client.get("/api/concepts").json() == plain(collection.concepts())
    assert client.get("/health").json() == {"status": "ok"}
    assert {"/api/batch", "/api/decisions", "/api/find", "/health"} <= client.get("/openapi.json").json()[
        "paths"
    ].keys()


def test_a_confirmed_upload_survives_a_restart(serve, folder, sample):
    client = serve(folder)
    upload = client.post("/api/uploads?name=../cat.jpg", content=(sample / "views/chelsea.jpg").read_bytes()).json()
    assert not searchannot.Collection(folder).store.decisions.revision
    name = client.post("/api/decisions", json=upload | {"accept": ["Chelsea"], "confirm": True}).json()["confirmed_as"]
    client.stop()
    client = serve(folder)
    assert client.get("/api/decisions", params={"id": name}).json()["accepted"] == ["Chelsea"]
    assert max(Image.open(io.BytesIO(client.get("/api/image", params={"id": name, "side": 64}).content)).size) == 64
    assert [card["id"] for card in client.get("/api/pictures?of=confirmed").json()["pictures"]] == [name]
    assert client.get("/api/find?keyword=chelsea").json()["hits"][0]["id"] == name


def test_folders_and_batch_results_are_listed_and_found_by_mined_keywords(serve, folder, sample, tmp_path):
    Image.open(sample / "views/rocket.jpg").save(tmp_path / "launch.jpg")
    (result := tmp_path / "old.csv").write_text("id,keywords,file\nold/launch.jpg,moon shot; rocket,launch.jpg\n")
    client = serve(folder, sample / "views", result)
    cards = client.get("/api/pictures?of=list").json()["pictures"]
    assert [card["name"] for card in cards] == [
        *sorted(f"views/{path.name}" for path in (sample / "views").iterdir()),
        "old/launch.jpg",
    ]

    def found(keyword):
        hits = client.get("/api/find", params={"keyword": keyword}).json()["hits"]
        return {hit["name"]: hit["origin"] for hit in hits if hit["id"].startswith("picture:")}

    assert found("Rockets") == {"views/rocket.jpg": "mined", "old/launch.jpg": "mined"}
    assert found("moon") == {"old/launch.jpg": "mined"}
    client.post("/api/decisions", json={"id": cards[-1]["id"], "reject": ["rocket"], "accept": ["Falcon"]})
    assert (found("rocket"), found("falcon")["old/launch.jpg"]) == ({"views/rocket.jpg": "mined"}, "curator")


@pytest.mark.usefixtures("_mapped_files_stay")
def test_an_idle_server_lets_go_of_what_compact_erases(serve, folder, sample):
    client = serve(folder, sample / "views/coins.jpg")
    for route in ("pictures?of=list", "pictures?count=500", "find?keyword=coins", "concepts"):
        assert client.get(f"/api/{route}").is_success
    assert client.post("/api/annotate", json={"id": "reference/coins-1.jpg"}).json()["keywords"]
    searchannot.remove("reference/coins-0.jpg", folder)
    for _ in range(100):
        with suppress(searchannot.CollectionError):
            searchannot.compact(folder)
            break
        time.sleep(0.1)
    assert len(list(folder.glob("segments/*"))) == 1


def test_it_follows_builds_and_removals(serve, folder, sample, tmp_path):
    member = "reference/coins-0.jpg"
    searchannot.write_annotations([searchannot.Collection(folder).annotate(Stored(member))], tmp_path / "mined.jsonl")
    client, new = serve(folder, tmp_path / "mined.jsonl"), {"id": "views/coffee.jpg"}
    assert client.post("/api/annotate", json=new).status_code == 404
    assert [card["id"] for card in client.get("/api/pictures?of=list").json()["pictures"]] == [member]
    searchannot.build(sample / "views/coffee.jpg", folder)
    searchannot.remove(member, folder)
    assert client.post("/api/annotate", json=new).json()["keywords"]
    assert client.get("/api/image", params={"id": member}).status_code == 404
    for route in ("pictures?of=list", "pictures?count=500", "find?keyword=coins"):
        assert member not in client.get(f"/api/{route}").text
    (folder / "collection.json").unlink()
    assert client.get("/health").status_code == client.get("/api/concepts").status_code == 503


def test_a_removed_picture_stays_away_after_a_restart(serve, folder, tmp_path):
    member = "reference/coins-0.jpg"
    searchannot.write_annotations(
        [row := searchannot.Collection(folder).annotate(Stored(member))], tmp_path / "mined.jsonl"
    )
    searchannot.remove(member, folder)
    client = serve(folder, tmp_path / "mined.jsonl")
    for route in ("pictures?of=list", "find?keyword=coins"):
        assert member not in client.get(f"/api/{route}").text
    assert client.get(f"/api/image?id=picture:{row.identity}").status_code == 404


def test_a_picture_that_was_withdrawn_and_confirmed_again_can_be_removed(serve, folder, sample):
    name = searchannot.Collection(folder).decide(sample / "views/coins.jpg", accept=["old"], confirm=True).confirmed_as
    client = serve(folder)
    for confirm in (False, True):
        assert client.post("/api/decisions", json={"id": name, "confirm": confirm}).status_code == 200
    searchannot.remove(name, folder)
    assert client.get("/api/image", params={"id": name}).status_code == 404


def test_a_collection_of_vectors_takes_vectors(serve, vectors):
    client, points = serve(vectors[0]), vectors[1]
    np.save(file := io.BytesIO(), points[25])
    for body in ({"vector": points[25].tolist()}, client.post("/api/uploads", content=file.getvalue()).json()):
        assert client.post("/api/annotate", json=body).json()["keywords"][0]["text"] == "green"
    assert "8-d vectors" in client.post("/api/annotate", json={"vector": [1, 2]}).json()["error"]
    assert "float16" in client.post("/api/annotate", json={"vector": [1e300] * 8}).json()["error"]
    assert ".npy" in client.post("/api/uploads", content=b"\x93NUMPY\x01\x00\x03\x00{{{").json()["error"]
    assert client.get("/api/image?id=v/0").headers["content-type"] == "image/svg+xml"


def test_bad_input_gets_a_clear_error(serve, folder):
    client, known = serve(folder), '"id": "extra/gone.jpg"'
    for route, body, status, message in (
        ("annotate", "{", 422, "valid JSON"),
        ("annotate", "{}", 422, "exactly one of"),
        ("annotate", '{"id": "a/none"}', 404, "no picture with the id"),
        ("annotate", '{"id": "list:99"}', 404, "now `picture:IDENTITY`"),
        ("annotate", '{"id": "\\ud800"}', 422, "id"),
        ("annotate", '{"vector": [NaN]}', 422, "finite"),
        ("annotate", '{"vector": [1]}', 422, "encodes pictures itself"),
        ("annotate", '{"image": "é"}', 422, "base64"),
        ("annotate", f'{{{known}, "vocabulary": "words.txt"}}', 422, "list"),
        ("annotate", f'{{{known}, "\\ud800": 1}}', 422, ""),
        ("explain", f'{{{known}, "omega": 2}}', 422, "omega"),
        ("search", f'{{{known}, "relevant": ["extra/gone.jpg"], "irrelevant": ["extra/gone.jpg"]}}', 422, "both"),
        ("decisions", f'{{{known}, "accept": ["{"a" * 300}"]}}', 422, "100 characters"),
        ("batch", json.dumps({"pictures": [{"id": "a"}] * 257}), 422, "at most 256"),
        ("uploads", "", 422, "empty"),
    ):
        reply = client.post(f"/api/{route}", content=body, headers={"Content-Type": "application/json"})
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), (body, reply.text)
    assert client.get("/api/find?keyword=%20").status_code == 422
    assert client.get("/api/find", params={"keyword": "'%\x00🙂"}).json()["hits"] == []


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_over_the_limit_is_refused(serve, original, chunked):
    client, content = serve(original), bytes((1 << 20) + 1)
    for route in ("uploads", "annotate"):
        reply = client.post(f"/api/{route}", content=iter([content]) if chunked else content)
        assert (reply.status_code, "1 MB" in reply.json()["error"]) == (413, True)


def test_a_listed_picture_is_known_whatever_its_name_or_the_way_it_was_decided_on(serve, folder, sample, tmp_path):
    name = "lat\udce9n.jpg" if sys.platform == "linux" else "latén.jpg"  # Only Linux has names that are not Unicode.
    odd = shutil.copy(sample / "views/brick.jpg", tmp_path / name)
    shutil.copy(sample / "views/coins.jpg", tmp_path / "z.jpg")
    client = serve(folder, tmp_path, member := sample / "reference/coffee-0.jpg")
    first, second, _ = (card["id"] for card in listed(client)["pictures"])
    assert client.post("/api/annotate", json={"id": first}).json()["keywords"] == plain(
        searchannot.Collection(folder).annotate(odd).keywords
    )
    upload = client.post("/api/uploads?name=z.jpg", content=(tmp_path / "z.jpg").read_bytes()).json()
    own = [k.text for k in searchannot.Collection(folder).annotate(Stored(f"reference/{member.name}")).keywords]
    client.post("/api/decisions", json=upload | {"accept": ["ibis"]})
    assert [hit["id"] for hit in client.get("/api/find?keyword=ibis").json()["hits"]] == [second]
    assert client.get("/api/pictures?of=list").json()["pictures"][2]["texts"] == own


def test_every_field_and_parameter_is_described(client):
    api = client.get("/openapi.json").json()
    fields = [
        (name, *field) for name, one in api["components"]["schemas"].items() for field in one["properties"].items()
    ]
    operations = [(path, one) for path, methods in api["paths"].items() for one in methods.values()]
    fields += [(path, given["name"], given) for path, one in operations for given in one.get("parameters", ())]
    assert [(owner, name) for owner, name, field in fields if not field.get("description")] == []


def test_a_search_counts_truly_and_pages_through_everything(serve, topics, tmp_path):
    client = serve(shutil.copytree(topics.collection, tmp_path / "collection"))
    having = {f"base/{number}" for number, own in enumerate(topics.own) if {"heron", "pond"} <= own}

    def found():
        pages = [listed(client, of="collection", q="herons on the pond", start=0)]
        while pages[-1]["next"]:
            pages.append(listed(client, of="collection", q="herons on the pond", start=pages[-1]["next"]))
        cards = [card for page in pages for card in page["pictures"]]
        assert {page["total"] for page in pages} == {len(cards)}
        return [card["id"] for card in cards if card["origin"] != "mined"]

    before = found()
    assert set(before) == having
    client.post("/api/decisions", json={"id": before[3], "accept": ["heron"]})
    client.post("/api/decisions", json={"id": before[5], "reject": ["ponds"]})
    assert found() == before[:5] + before[6:]
    assert (
        len(
            {
                card["id"]
                for start in range(0, 3000, 500)
                for card in listed(client, of="collection", start=start)["pictures"]
            }
        )
        == 3000
    )


def test_a_search_ignores_accents_and_hyphens(serve, sample, tmp_path):
    (source := tmp_path / "source").mkdir()
    captions = {"coffee": "Un café in a T-shirt", "coins": "A cafe close up", "brick": "Tshirts of Zürich"}
    for name, caption in captions.items():
        shutil.copy(sample / f"views/{name}.jpg", source)
        (source / f"{name}.txt").write_text(caption, "utf-8")
    searchannot.build(source, tmp_path / "collection", sample / "settings.toml")
    shutil.copy(sample / "views/rocket.jpg", tmp_path)
    (result := tmp_path / "old.csv").write_text(
        "id,keywords,file\nrocket.jpg,Crème brûlée; close-up,rocket.jpg", "utf-8"
    )
    client = serve(tmp_path / "collection", result)

    def found(search, of="all"):
        cards = listed(client, of=of, q=search)["pictures"]
        return {
            card["name"].split("/")[-1][:-4]
            for card in cards
            if card["origin"] == "text" or card["name"] == "rocket.jpg"
        }

    assert found("cafe") == found("CAFÉS") == {"coffee", "coins"}
    assert found("t-shirt") == {"coffee", "brick"}
    assert (found("zurich"), found("creme brulee"), found("closeup", "list")) == ({"brick"}, {"rocket"}, {"rocket"})
    assert (found("close-up"), found("close-up", "list")) == ({"coins", "rocket"}, {"rocket"})


def test_a_sentence_ranks_the_pictures_under_review_by_the_text_tower(serve, tiny_siglip, sample):
    collection, sentence = searchannot.Collection(config=tiny_siglip.config), "a cat lying on a rug"
    meaning = collection.encoder.text_tower(sentence)
    vectors = {f"views/{path.name}": collection.query(path).vector for path in (sample / "views").iterdir()}
    reply = listed(serve(collection, sample / "views"), q=sentence)
    assert reply["match"] == "meaning"
    assert [card["name"] for card in reply["pictures"]] == sorted(
        vectors, key=lambda name: -vectors[name] @ meaning / np.linalg.norm(vectors[name])
    )


def test_lists_are_in_natural_order_and_a_build_does_not_shuffle_them(serve, folder, sample, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for number, name in ((10, "coins"), (2, "brick"), (1, "rocket"), (3, "brick")):
        shutil.copy(sample / f"views/{name}.jpg", photos / f"IMG_{number}.jpg")
    client = serve(folder, photos)

    def names(**selection):
        return [card["name"] for card in listed(client, **selection)["pictures"]]

    means = {
        name: np.mean([k.score for k in searchannot.Collection(folder).annotate(tmp_path / name).keywords] or [0])
        for name in names()
    }
    assert names(order="uncertain") == sorted(means, key=means.get)
    before = names(), names(order="uncertain"), names(of="collection")
    searchannot.build(sample / "views/coffee.jpg", folder)
    searchannot.remove(before[2].pop(3), folder)
    searchannot.compact(folder)
    assert (names(), names(order="uncertain"), names(of="collection")) == (
        *before[:2],
        [*before[2], "views/coffee.jpg"],
    )
    assert before[0] == ["photos/IMG_1.jpg", "photos/IMG_2.jpg", "photos/IMG_10.jpg"]


def test_a_reason_marks_the_whole_phrase():
    text = "A red ball by two red cars and a car"
    assert [text[start:stop] for start, stop in phrases_in(text, "red car", "english")] == ["red cars"]


def test_a_file_that_has_become_another_picture_is_not_shown_as_the_listed_one(serve, original, sample, tmp_path):
    photo = shutil.copy(sample / "views/brick.jpg", tmp_path / "a.jpg")
    [card] = listed(client := serve(original, photo))["pictures"]
    shutil.copy(sample / "views/coins.jpg", photo)
    assert client.get("/api/image", params={"id": card["id"]}).headers["content-type"] == "image/svg+xml"


def test_marking_a_far_picture_not_relevant_leaves_the_scores_as_high(serve, topics):
    client, query = serve(topics.collection), {"vector": np.load(topics.queries)[0].tolist(), "top": 3}
    before, after = (
        {k["text"]: k["score"] for k in client.post("/api/annotate", json=query | marks).json()["keywords"]}
        for marks in ({}, {"irrelevant": ["base/1"]})
    )
    assert min(before.values()) > 0.5
    assert after == pytest.approx(before, abs=0.1)


def test_an_unreadable_picture_is_listed_but_is_not_left_to_decide(serve, original, sample, tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"no picture")
    shutil.copy(sample / "views/coins.jpg", tmp_path / "b.jpg")
    reply = listed(client := serve(original, tmp_path))
    assert ([card["status"] for card in reply["pictures"]], reply["undecided"]) == (["failed", "new"], 1)
    assert client.get("/api/surroundings?of=list").json()["picture"] == reply["pictures"][1]
    sheet = client.post("/api/review", json={"id": reply["pictures"][0]["id"]}).json()
    assert (sheet["rows"], "not an image" in sheet["error"]) == ([], True)


def test_a_csv_export_never_replaces_its_input_nor_is_silently_empty(original, sample, tmp_path):
    searchannot.annotate(sample / "views/coins.jpg", original, result := tmp_path / "result.csv")
    with pytest.raises(searchannot.OutputError, match="not that of the input"):
        searchannot.export(result, "csv", result, collection=original)
    with pytest.raises(searchannot.OutputError, match="has been reviewed"):
        searchannot.export(result, "csv", collection=original, reviewed=True)


WORDS = st.lists(st.sampled_from(["dog", "Dogs", "black dog", "cat", "Cat", "sea", "glass", "glasses"]), max_size=3)


@given(st.lists(st.tuples(WORDS, WORDS, WORDS, st.sampled_from([None, True, False])), max_size=8))
def test_any_changes_can_be_undone_and_redone_exactly(changes):
    history = [Decision(identity="0" * 32)]
    for accept, reject, undo, confirm in changes:
        with suppress(searchannot.SettingsError):
            history.append(history[-1].amended("english", accept=accept, reject=reject, undo=undo, confirm=confirm))
    for before, after in pairwise(history):
        assert after.reverted("english", before, after) == before
        assert before.reverted("english", after, before) == after


@pytest.mark.parametrize("is_batch_result", [False, True])
def test_a_replaced_file_gets_no_sidecar_of_the_picture_that_it_was(serve, folder, sample, tmp_path, is_batch_result):
    (photos := tmp_path / "photos").mkdir()
    for name in ("brick.jpg", "coins.jpg"):
        shutil.copy(sample / "views" / name, photos)
    if is_batch_result:
        searchannot.annotate(photos, folder, result := tmp_path / "result.jsonl")
    else:
        client = serve(folder, photos)
    time.sleep(0.05)  # A file's times are coarse.
    shutil.copy(sample / "views/rocket.jpg", photos / "brick.jpg")
    client = serve(folder, result) if is_batch_result else client
    reply = client.post("/api/sidecars", json={"reviewed": False}).json()
    assert reply["counts"] == {"skipped": 1, "created": 1}
    assert [path.name for path in photos.glob("*.xmp")] == ["coins.jpg.xmp"]


def test_mined_rows_and_copies_are_those_of_python_without_any_path(serve, sample, tmp_path):
    photos = shutil.copytree(sample / "views", tmp_path / "photos")
    for path in list(photos.glob("*.jpg")):
        path.with_suffix(".txt").write_text(f"a {path.stem}")
    shutil.copy(photos / "chelsea.jpg", photos / "same.jpg")
    Image.open(photos / "chelsea.jpg").reduce(2).save(photos / "half.jpg")
    searchannot.build(photos, tmp_path / "c", "li2006", workers=1)
    client, ids = serve(tmp_path / "c"), ["photos/same.jpg", "photos/coins.jpg"]
    reply, groups = client.post("/api/mine", json={"ids": ids, "top": 2}), client.get("/api/copies")
    for row, own in zip(reply.json()["rows"], searchannot.Collection(tmp_path / "c").mine(ids, top=2), strict=True):
        assert row.pop("keywords") == plain(own.keywords)
        assert row.items() >= {name: getattr(own, name) for name in JOINING}.items()
    [group] = groups.json()["groups"]
    assert [member["key"] for member in group["members"]] == ["chelsea.jpg", "same.jpg", "half.jpg"]
    assert client.get("/api/copies?offset=1").json() == {"total": 1, "groups": []}
    [exact] = client.get("/api/copies?threshold=0").json()["groups"]
    assert [member["key"] for member in exact["members"]] == ["chelsea.jpg", "same.jpg"]
    assert {client.get(f"/api/copies?threshold={bad}").status_code for bad in ("nan", 5, -1)} == {422}
    searchannot.remove("photos/half.jpg", tmp_path / "c")
    assert client.get("/api/copies").json()["groups"] == [exact]
    assert tmp_path.name not in reply.text + groups.text
    assert client.post("/api/mine", json={"ids": ["nowhere"]}).status_code == 404
    assert "text tower" in client.post("/api/mine", json={"ids": ids, "match": True}).json()["error"]
