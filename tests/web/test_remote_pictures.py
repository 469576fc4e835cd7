import searchannot
from bench import servers


def test_a_remote_picture_is_shown_until_its_server_fails(serve, sample, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SEARCHANNOT_RETRY_SECONDS", "0")
    monkeypatch.setenv("no_proxy", "*")
    with servers.serving(servers.web(sample)) as web:
        addresses = [f"{web.url}/open/reference/{file.name}" for file in sorted(sample.glob("reference/*.jpg"))[:3]]
        searchannot.build(addresses, tmp_path / "c", "li2006")
        client, wanted = serve(tmp_path / "c", addresses[0]), {"id": addresses[1].partition("/open/")[2]}
        assert client.get("/api/image", params=wanted).headers["content-type"] == "image/jpeg"
        web.fault = lambda request: 503
        assert "svg" in client.get("/api/image", params=wanted).headers["content-type"]
    assert f"Cannot fetch a picture from {addresses[1]}" in caplog.text
