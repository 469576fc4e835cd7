"""Revisions, with the hub's real client and a small hub on this machine."""

import hashlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import pytest

from searchannot import EncoderError
from searchannot.encoders import load_encoder
from searchannot.settings import load_settings, preset_names
from tests.checkpoints import write_siglip

#: The small hub has tiny weights, to which no merging of tokens was fitted.
DEFAULT = load_settings("default").changed(encoder={"tokens": "all"}).encoder
PINNED, OLDER, NEWER = DEFAULT.revision, "0" * 40, "f" * 40


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """A hub on which every model has three commits, and `main` has moved past the pinned one."""
    commits = {commit: write_siglip(tmp_path / commit, seed) for seed, commit in enumerate([OLDER, PINNED, NEWER])}
    state = SimpleNamespace(main=NEWER, asked=[], commits=commits, cache=tmp_path / "hub")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, name = self.path.split("/")[-2:]
            state.asked.append(name)
            commit = state.main if revision == "main" else revision
            if commit not in commits or not (commits[commit] / name).exists():
                return self.reply(404, b"", {})  # As a mirror does, without the hub's own codes.
            content = (commits[commit] / name).read_bytes()
            as_git = hashlib.sha1(f"blob {len(content)}\0".encode() + content)
            digest = (as_git if name.endswith(".json") else hashlib.sha256(content)).hexdigest()
            return self.reply(200, content, {"ETag": f'"{digest}"', "X-Repo-Commit": commit})

        do_GET = do_HEAD

        def reply(self, status, content, headers):
            self.send_response_only(status)
            for header in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_download", partial(huggingface_hub.hf_hub_download, endpoint=address)
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("searchannot.caches._user_cache", lambda: tmp_path / "cache")
        for name, value in {
            "HF_HUB_CACHE": str(state.cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield state
        server.shutdown()


def load(identity=None, **changes):
    return load_encoder(DEFAULT.model_copy(update=changes), identity)


def identity_at(remote, commit):
    return load(model=str(remote.commits[commit])).identity


def test_a_preset_takes_its_pinned_commit_and_then_needs_no_connection(remote):
    first = load()
    assert (first.revision, first.identity) == (PINNED, identity_at(remote, PINNED))
    remote.asked.clear()
    assert load().text_tower
    assert load(first.identity, revision=None).text_tower
    assert not remote.asked


def test_a_branch_is_recorded_as_its_commit(remote):
    assert load(model="someone/else", revision=None).revision == load(revision="main").revision == NEWER
    assert load(model=str(remote.commits[OLDER])).revision is None


@pytest.mark.parametrize("commit", [PINNED, NEWER])
def test_a_collection_without_a_revision_finds_its_weights_on_the_hub(remote, commit):
    assert load(identity_at(remote, commit), revision=None).revision == commit


def test_a_collection_without_a_revision_finds_its_weights_in_the_cache(remote):
    identity = load(revision=OLDER).identity
    load(), load(revision="main"), remote.asked.clear()
    assert (load(identity, revision=None).revision, remote.asked) == (OLDER, [])


def test_a_collection_finds_its_recorded_revision_on_a_new_machine(remote):
    assert load(identity_at(remote, OLDER), revision=OLDER).revision == OLDER
    assert remote.asked.count("model.safetensors") == 2  # One HEAD and one GET.


def test_weights_that_cannot_be_found_leave_the_identities_to_differ(remote):
    assert load(identity_at(remote, OLDER), revision=None).identity == identity_at(remote, PINNED)
    with pytest.raises(EncoderError, match="at revision v9"):
        load(revision="v9")


def test_the_second_tokeniser_is_looked_for_once(remote):
    (remote.commits[PINNED] / "spiece.model").rename(remote.commits[PINNED] / "tokenizer.model")
    load(), remote.asked.clear()
    assert load().text_tower
    assert not remote.asked


@pytest.mark.parametrize("name", ["config.json", "preprocessor_config.json", "spiece.model", "model.safetensors"])
@pytest.mark.usefixtures("_links")  # Without them, the hub's cache has no checksums.
def test_a_damaged_download_is_made_again(remote, name):
    identity = load().identity
    [path] = remote.cache.rglob(name)
    content = path.read_bytes()
    path.resolve().chmod(0o644)
    path.write_bytes(content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])
    assert (load().identity, path.read_bytes()) == (identity, content)


def test_a_model_downloads_with_no_cache_to_write_to(remote, monkeypatch, caplog):
    monkeypatch.setenv("_SEARCHANNOT_TEMPORARY", "")
    remote.cache.touch()
    assert load().revision == PINNED
    assert "HF_HOME" in caplog.text


def test_every_preset_with_weights_pins_a_commit():
    for encoder in (load_settings(name).encoder for name in preset_names()):
        assert len(encoder.revision or "") == (40 if "/" in encoder.model else 0)


@pytest.mark.parametrize(
    ("lines", "revision"),
    [
        ("side = 192", PINNED),
        (f"model = '{DEFAULT.model}'", PINNED),
        ("model = 'someone/else'", None),
        ("model = 'someone/else'\nrevision = 'v2'", "v2"),
    ],
)
def test_a_revision_is_inherited_only_with_its_model(tmp_path, lines, revision):
    (file := tmp_path / "mine.toml").write_text(f"[encoder]\n{lines}")
    assert load_settings(file).encoder.revision == revision
