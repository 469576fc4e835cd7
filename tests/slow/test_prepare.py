"""After `prepare`, in caches that began empty, the commands compile nothing and connect nowhere, on other pictures."""

import base64
import http.client
import json
import os
import subprocess
from itertools import islice

import numpy as np
import pytest
from huggingface_hub import constants

from bench.made_pictures import write_shard
from bench.processes import ask, command, serving
from searchannot.sources import Source
from searchannot.sources.fields import Columns

pytestmark = pytest.mark.slow
#: Every Python process runs this first, workers included.
OFFLINE = """
import sys

def refuse(event, arguments):
    if event == "socket.connect" or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
        with open({log!r}, "a") as log:
            print(event, arguments, file=log)
        raise OSError("There is no network.")

sys.addaudithook(refuse)
"""


def run(*arguments):
    done = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def caption_of(item):
    return " ".join(text.content for text in item.texts)


def write_pictures(source, shard, count):
    items = list(islice(Source.at(source, Columns()), count))
    write_shard(((n, item.content, caption_of(item)) for n, item in enumerate(items)), shard, sizes=b"")
    return items


def use(config, count, data, folder):
    collection, photo, queries = folder / "collection", folder / "photo.jpg", folder / "queries.tar"
    write_pictures(data / "flickr8k/reference", folder / "reference.tar", count)
    photo.write_bytes(write_pictures(data / "flickr8k/queries", queries, 20)[0].content)
    run("build", folder / "reference.tar", "-c", collection, "--config", config, "--workers", 2)
    run("annotate", queries, "-c", collection, "--workers", 2)
    run("search", photo, "-c", collection)
    run("mine", "-c", collection, "-o", folder / "mined.parquet", *["--match"] * (config == "default"))
    if config == "default":
        run("annotate", photo)
        run("search", "--text", "a dog in the snow", "-c", collection)
    with serving(collection, queries) as (_, address):
        server = http.client.HTTPConnection(address)
        picture = {"image": base64.b64encode(photo.read_bytes()).decode()}
        for route in ("annotate", "search", "explain"):
            ask(server, route, picture)
        ask(server, "find?keyword=dog")


def use_vectors(config, data, folder):
    random, count = np.random.default_rng(1), 20_000
    captions = [caption_of(item) for item in islice(Source.at(data / "flickr8k/reference", Columns()), 500)]
    centres = random.standard_normal((500, 320), np.float32)
    for name, size in (("base", count), ("queries", 300)):
        np.save(folder / f"{name}.npy", centres[np.arange(size) % 500] + random.standard_normal((size, 320)))
    (folder / "base.jsonl").write_text("".join(json.dumps({"text": captions[n % 500]}) + "\n" for n in range(count)))
    run("build", folder / "base.npy", "-c", folder / "vectors", "--config", config)
    run("annotate", folder / "queries.npy", "-c", folder / "vectors")


@pytest.mark.parametrize(("config", "count"), [("default", 200), ("li2006", 3000)])
def test_nothing_is_left_to_do(config, count, data, tmp_path, monkeypatch):
    def made():
        files = (path for suffix in ("nbc", "onnx", "float32", "npy") for path in caches.rglob(f"*.{suffix}"))
        return {path.name: path.stat().st_mtime_ns for path in files}

    caches, connections = tmp_path / "caches", tmp_path / "connections.txt"
    monkeypatch.setenv("HF_HOME", constants.HF_HOME)  # The weights stay where they are, to spare the download.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(caches / "kernels"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(caches))
    run("prepare", "--config", config)
    prepared = made()
    assert len(prepared) > 100

    (tmp_path / "sitecustomize.py").write_text(OFFLINE.format(log=str(connections)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    use(config, count, data, tmp_path)
    use_vectors(config, data, tmp_path)
    assert made() == prepared
    assert not connections.exists(), connections.read_text()
