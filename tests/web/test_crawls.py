"""Sentences, the report and training sets, over HTTP."""

import io
import json
import tarfile

import pytest

import searchannot


def files_in(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def test_a_sentence_searches_the_collection(serve, client, tiny_siglip, sample, tmp_path):
    searchannot.build(sample / "views", tmp_path / "c", tiny_siglip.config)
    served, sentence = serve(tmp_path / "c"), "a cat that is asleep"
    expected = [n.id for n in searchannot.Collection(tmp_path / "c").search_text(sentence, top=3).neighbours]
    reply = served.post("/api/search-text", json={"text": sentence, "top": 3, "source": "views"}).json()
    assert [n["id"] for n in reply["neighbours"]] == expected
    assert [
        p["id"] for p in served.get("/api/pictures", params={"q": sentence, "count": 3}).json()["pictures"]
    ] == expected
    assert served.post("/api/search-text", json={"text": "a", "source": str(sample)}).status_code == 422
    assert "reads text" in client.post("/api/search-text", json={"text": "a"}).json()["error"]


@pytest.mark.parametrize("layout", ["webdataset", "imagefolder", "vectors"])
def test_a_download_is_what_export_writes(serve, original, layout, tmp_path):
    rows = searchannot.Collection(original).mine(["extra/hostile.jpg", "extra/gone.jpg"])
    searchannot.write_annotations(rows, mined := tmp_path / "mined.jsonl")
    searchannot.export(mined, layout, out := tmp_path / "out", collection=original, top=2)
    written = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("[!.]*.*")}
    served = serve(original, mined)
    reply = served.get("/api/export.tar", params={"to": layout, "top": 2})
    assert files_in(reply.content) == (files_in(written["00000.tar"]) if layout == "webdataset" else written) != {}
    assert json.dumps(str(original.parent))[1:-1].encode() not in reply.content
    assert files_in(served.get("/api/export.tar", params={"to": layout, "first_shard": 1}).content) == {}


def test_a_client_names_no_path_and_hears_of_a_fault_before_the_download(serve, vectors, tmp_path):
    served = serve(vectors[0])
    assert served.get("/api/export.tar", params={"to": "vectors"}).headers["x-pictures"] == "60"
    for asked in ({"output": tmp_path}, {"annotations": tmp_path}, {"to": "../x"}, {"min_match": 0.5}):
        assert served.get("/api/export.tar", params={"to": "vectors"} | asked).status_code == 422
    assert not any(tmp_path.iterdir())


def test_the_report_is_a_download_that_follows_the_collection(serve, folder):
    served = serve(folder)
    reply, count = served.get("/api/report.html"), len(searchannot.Collection(folder))
    assert reply.headers["content-disposition"].startswith("attachment")
    assert f"<b>{count}</b>" in reply.text
    searchannot.remove(["extra/hostile.jpg"], folder)
    assert f"<b>{count - 1}</b>" in served.get("/api/report.html").text
