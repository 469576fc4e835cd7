"""Real servers, on copies of a collection that has a hostile caption and a picture whose original is gone."""

import shutil
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import uvicorn
from PIL import Image

import searchannot
from searchannot.files import delete_folder
from searchannot.store.decision_log import DecisionLog
from searchannot.store.decisions import Decision
from searchannot.web.app import create_app
from searchannot.web.intake import Intake
from searchannot.web.live import Live
from searchannot.web.pictures import Pictures
from searchannot.web.server import listen


@pytest.fixture(scope="session")
def hostile():
    return "<img src=x onerror=\"document.title='run'\"> <b>tabby</b> cat"


@pytest.fixture(scope="session")
def original(sample, hostile):
    """Tests must not change it. Its copies lie beside it, so that the sources are in the same relative place."""
    extra = sample / "extra"
    extra.mkdir()
    for name, caption in (("hostile", hostile), ("gone", "A tabby cat that has left")):
        Image.open(sample / "views/chelsea.jpg").save(extra / f"{name}.jpg", quality=85 + len(name))
        (extra / f"{name}.txt").write_text(caption)
    searchannot.build([sample / "reference", extra], folder := sample / "served", sample / "settings.toml")
    (extra / "gone.jpg").unlink()
    return folder


@pytest.fixture
def folder(original, tmp_path):
    yield (copy := shutil.copytree(original, original.with_name(f"served-{tmp_path.name}")))
    delete_folder(copy)


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    """A collection with no pictures, and its vectors: 20 near each axis, whose keyword is that axis's name."""
    root = tmp_path_factory.mktemp("axes")
    points = (np.repeat(np.eye(3, 8), 20, axis=0) + np.random.default_rng(0).normal(0, 0.15, (60, 8))).astype("f4")
    np.save(root / "v.npy", points)
    (root / "v.jsonl").write_text("".join(f'{{"keywords": ["{name}"]}}\n' * 20 for name in ("red", "green", "blue")))
    searchannot.build(root / "v.npy", root / "collection")
    return root / "collection", points


@contextmanager
def _serving(folder, inputs, token, port):
    live = Live(folder if isinstance(folder, searchannot.Collection) else searchannot.Collection(folder))
    with listen("127.0.0.1", port) as listener, closing(Intake(inputs, live)) as intake:
        while intake.pending:
            time.sleep(0.01)
        app = create_app(Pictures(intake), token, 1 << 20)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]])
        url = f"http://127.0.0.1:{(port := listener.getsockname()[1])}"
        thread.start()

        def stop():
            server.should_exit = True
            thread.join()

        with closing(SimpleNamespace(close=stop)), httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
            client.url, client.port, client.stop, client.intake = url, port, stop, intake
            yield client


@pytest.fixture
def serve():
    """Start a server, and return a client of it that also has its `url` and `port`, and can `stop` it."""
    with ExitStack() as servers:
        yield lambda folder, *inputs, token=None, port=0: servers.enter_context(_serving(folder, inputs, token, port))


@pytest.fixture(scope="session")
def _shared(original, sample):
    folder = shutil.copytree(original, original.with_name("served-shared"))
    with _serving(folder, [sample / "views"], None, 0) as client:
        client.folder = folder
        yield client


@pytest.fixture
def client(_shared):
    """A client of one server for many tests, with the sample's views under review. Its decisions are cleared."""
    yield _shared
    DecisionLog(_shared.folder).amended(lambda log: [Decision(identity=d.identity) for d in log.standing.values()])
