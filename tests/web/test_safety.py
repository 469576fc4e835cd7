import signal
import subprocess
import sys

import httpx
import pytest

import searchannot
from searchannot.web.server import listen, settled_token

TOKEN = "a-token-for-these-tests"


def test_other_sites_can_neither_read_nor_change(serve, folder):
    client, decision = serve(folder), {"id": "extra/gone.jpg", "accept": ["spam"]}
    for headers in (
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/api/decisions", json=decision, headers=headers).status_code == 403
        assert client.get("/api/image?id=extra/hostile.jpg", headers=headers).status_code == 403
    assert not searchannot.Collection(folder).store.decisions.revision
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    assert client.get("/api/collection", headers={"Host": "localhost:9000"}).status_code == 200
    reply = client.post("/api/decisions", json=decision, headers={"Origin": client.url})
    assert reply.status_code == 200
    assert "access-control-allow-origin" not in reply.headers


def test_pictures_are_served_by_id_alone(serve, original, sample):
    client, file = serve(original), sample / "views/coffee.jpg"
    for name in (file, "../views/coffee.jpg", "reference/../views/coffee.jpg", "reference/coins-0.txt"):
        assert client.get("/api/image", params={"id": str(name)}).status_code == 404
    assert client.get("/static/..%2fapp.py").status_code == 404
    assert client.get("/api/image?id=extra/gone.jpg").headers["content-type"] == "image/svg+xml"
    reply = client.get("/api/image?id=extra/hostile.jpg")
    assert (reply.headers["content-type"], b"hostile" in reply.content) == ("image/jpeg", False)
    assert client.get(reply.url, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304


def test_a_token_guards_all_data(serve, original):
    client = serve(original, token=TOKEN)
    routes = client.get("/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}).json()["paths"]
    for path, methods in routes.items():
        for method in methods:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                assert client.request(method, path, headers=headers).status_code == (200 if path == "/health" else 401)


@pytest.mark.parametrize(
    ("host", "token", "no_token"),
    [
        ("0.0.0.0", None, True),
        ("", None, True),
        ("127.0.0.1", "", False),
        ("::1", "short", False),
        ("127.0.0.1", TOKEN, True),
    ],
)
def test_a_bad_token_and_none_off_loopback_are_refused(host, token, no_token):
    with pytest.raises(searchannot.SettingsError, match="token"):
        settled_token(host, token, no_token=no_token)


def test_a_token_is_made_unless_one_is_given_or_refused():
    assert len({settled_token("127.0.0.1", None) for _ in range(3)} - {None}) == 3
    assert (settled_token("127.0.0.1", TOKEN), settled_token("localhost", None, no_token=True)) == (TOKEN, None)


def test_a_busy_port_is_named():
    with listen("127.0.0.1", 0) as taken, pytest.raises(searchannot.SettingsError, match="is in use"):
        listen("127.0.0.1", taken.getsockname()[1])


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
def test_the_command_listens_on_loopback_behind_a_token_and_stops_at_ctrl_c(original, sample):
    command = [sys.executable, "-m", "searchannot", "serve", sample / "views", "-c", original, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A job in the background inherits a SIGINT that is ignored.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes) as server:
        try:
            address, token = server.stdout.readline().strip().split("?token=")
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert (client.get("health").status_code, client.get("api/pictures").status_code) == (200, 401)
                assert client.get("api/pictures", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0
