"""Every server here is on loopback, and every client has dummy credentials and no metadata look-up."""

import gzip
import io
import json
import os
import pickle
import random
import shutil
import sys
import traceback
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner
from werkzeug.utils import redirect

import searchannot
from bench import format_writers, servers
from bench.servers import KEY, SECRET, TOKEN
from searchannot import Columns, OutputError, RemoteError, SettingsError, SourceError, Stored, addresses, remote
from searchannot.addresses import expanded, named, path_of
from searchannot.cli import app
from searchannot.encoding import item_identity
from searchannot.errors import without_credentials
from searchannot.files import joined, relative
from searchannot.sources import Source, pictures_at, pooled
from searchannot.sources.spread import unfolded_on, with_contents
from searchannot.workers import Workers

SIGNATURE = f"Signature={SECRET}%2F&Path=a//b"


@pytest.fixture(scope="module")
def root(sample, tmp_path_factory):
    """The same 24 pictures in each layout."""
    root, files = tmp_path_factory.mktemp("served"), sorted((sample / "reference").glob("*.jpg"))[::7][:24]
    photos = [(f"{n:09}", file.read_bytes(), file.with_suffix(".txt").read_text()) for n, file in enumerate(files)]

    def folder(name):
        (root / name).mkdir()
        return root / name

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(format_writers, "_PER_SHARD", 6)
        for layout in ("webdataset", "parquet"):
            format_writers.img2dataset(layout, photos, folder(layout))
        format_writers.img2dataset("files", photos[:3], folder("files"))
    format_writers.warc(photos, folder("warc"))
    for write in (format_writers.text_sidecars, format_writers.xmp_sidecars, format_writers.coco):
        write(photos[:3], folder(write.__name__))
    format_writers.manifest(photos[:3], folder("imagefolder")).rename(root / "imagefolder/metadata.csv")
    (folder("packed") / "a.tar.gz").write_bytes(gzip.compress((root / "webdataset/00000.tar").read_bytes()))
    (folder("large") / "noise.bin").write_bytes(random.Random(0).randbytes(3_000_001))
    return root


@pytest.fixture(scope="module")
def running(root, tmp_path_factory):
    with ExitStack() as stack:
        apps = {"web": servers.web(root), "google": servers.google(root), "hub": servers.hub(root), "s3": None}
        running = SimpleNamespace(**{name: stack.enter_context(servers.serving(app)) for name, app in apps.items()})
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_", "GOOGLE_"))]:
            patch.delenv(name)
        for name, value in servers.environment(running.s3.url, running.google.url, running.hub.url).items():
            patch.setenv(name, value)
        for name in ("XDG_STATE_HOME", "HF_HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home") / name))
        yield running


@pytest.fixture
def web(running):
    for server in vars(running).values():
        server.reset()
    addresses._credentials.clear()
    return running.web


@pytest.fixture(scope="module")
def bucket(running, root):
    pytest.importorskip("s3fs"), pytest.importorskip("moto")
    running.s3.app = servers.s3()
    return servers.fill_bucket(running.s3.url, "bucket", root)


@pytest.fixture
def s3(running, bucket, web):
    return running.s3


def read(*paths, **columns):
    return [item for source in pooled(Source.all_at(paths, Columns(**columns))) for item in source]


def facts(items):
    return [(i.key, i.content, i.texts, i.error, i.location.member, i.location.offset) for i in items]


def every(step, fault, method="GET"):
    numbers = count()
    return lambda request: fault if request.method == method and next(numbers) % step == 0 else None


def written_under(*folders):
    return b"".join(file.read_bytes() for folder in folders for file in Path(folder).rglob("*") if file.is_file())


@given(st.lists(st.sampled_from(["a", "b.c", "..", ".", "d e", "f?g", "h@i", "{j}"]), max_size=5))
def test_an_address_stays_in_its_bucket_and_can_be_stored(names):
    start, local = path_of("s3://bucket/x/y"), Path(os.path.normpath(Path("/x/y", *names)))
    address = start.joinpath(*names)
    assert str(address) == f"s3://bucket{local.as_posix()}".rstrip("/")
    assert path_of(str(address)) == pickle.loads(pickle.dumps(address)) == address
    assert joined(start, relative(address, start)) == joined(Path.cwd(), relative(address, Path.cwd())) == address


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:pass@host/a.tar", "https://host/a.tar"),
        ("https://token@host:8080/a@b.tar?X-Amz-Signature=c@d", "https://host:8080/a@b.tar"),
        ("https://me:with/slash@host/a.tar", "https://host/a.tar"),
        ("https://me:with@sign@host/a.tar", "https://host/a.tar"),
        ("http://[::1]:80/a@b.tar", "http://[::1]:80/a@b.tar"),
        ("https://host:80/a@b.tar", "https://host:80/a@b.tar"),
    ],
)
def test_an_address_holds_no_credential(text, shown, web):
    assert str(named(text)) == str(named(Path(text))) == without_credentials(text) == shown


def test_a_local_folder_is_never_taken_for_a_server(tmp_path):
    assert joined(tmp_path, relative(file := tmp_path / "https:/host/a.jpg", tmp_path)) == file


def test_ranges(web):
    names = [str(address) for address in expanded("s3://b/{x,y}/{08..10}.tar")]
    assert names == [f"s3://b/{folder}/{number}.tar" for folder in "xy" for number in ("08", "09", "10")]
    assert list(expanded("photos/{1..3}")) == [Path("photos/{1..3}")]
    for bad, said in (("s3://b/{0..99999999999}.tar", "over 1,000,000"), ("s3://b/{0..9.tar", "not a range")):
        with pytest.raises(SettingsError, match=said):
            list(expanded(bad))


@pytest.mark.parametrize(
    "name",
    [
        *("webdataset", "parquet", "files", "text_sidecars", "xmp_sidecars", "imagefolder", "packed", "warc"),
        *("imagefolder/metadata.csv", "coco/captions.json", "warc/crawl.warc.gz", "text_sidecars/000000001.jpg"),
    ],
)
def test_a_bucket_gives_what_a_disk_does(name, s3, root):
    there, here = read(f"s3://bucket/{name}"), read(root / name)
    assert facts(there) == facts(here)
    assert all(item.texts for item in there)
    assert dict(pictures_at(item.location for item in there)) == {item.location: item.content for item in there}
    if name == "webdataset":
        assert sum("continuation-token" in request.args for request in s3.requests) >= 3


@pytest.mark.parametrize("area", ["open", "plain"])
@pytest.mark.parametrize("shards", ["webdataset/{00000..00003}.tar", "parquet/{00000..00003}.parquet"])
def test_a_range_gives_what_its_folder_does(area, shards, web, root):
    address, expected = f"{web.url}/{area}/{shards}", facts(read(root / shards.partition("/")[0]))
    assert facts(read(address)) == expected
    assert facts(read(*map(str, expanded(address)))) == expected  # As a shell expands it


@pytest.mark.parametrize("area", ["open", "plain"])
def test_any_reading_gives_the_file_and_fetches_it_once(area, web, root):
    content, chance = (root / "large/noise.bin").read_bytes(), random.Random(0)
    with named(f"{web.url}/{area}/large/noise.bin").open("rb") as file:
        for _ in range(200):
            start, size = chance.randrange(len(content) + 9), chance.choice([1, 512, 200_000])
            assert file.seek(start) == start
            assert file.read(size) == content[start : start + size]
        assert (file.seek(0), file.read()) == (0, content)
    assert area == "plain" or web.sent.total() <= len(content) + 1


def test_a_small_read_fetches_little(web):
    with named(f"{web.url}/open/large/noise.bin").open("rb") as file:
        file.seek(1_500_000), file.read(20_000)
    assert web.sent.total() < 200_000
    with named(f"{web.url}/open/large/noise.bin").open("rb") as file:
        web.reset(), file.read(1_000_000)
        assert web.sent.total() < 1_500_000
        file.read()
    assert len(web.requests) < 12  # Of 23 blocks


@pytest.mark.parametrize("fault", [503, 500, "cut"])
def test_a_bucket_is_read_through_faults(fault, s3, root):
    s3.fault = every(5, fault)
    assert facts(read("s3://bucket/webdataset")) == facts(read(root / "webdataset"))
    assert s3.faults[fault] > 2


@pytest.mark.parametrize(("fault", "method"), [(429, "GET"), ("cut", "GET"), (503, "HEAD")])
def test_a_web_server_is_read_through_faults(fault, method, web, root):
    web.fault = every(3, fault, method)
    assert facts(read(f"{web.url}/open/webdataset/0000{{0,1}}.tar")) == facts(read(root / "webdataset"))[:12]
    assert web.faults[fault] > 1


def test_the_waits_grow(web, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    web.fault = lambda request: 503 if len(waits) < 9 else None
    assert named(f"{web.url}/open/large/noise.bin").is_file()
    assert waits == pytest.approx([0.75, 1.25, 2.25, 4.25, 8.25, 16.25, 30.25, 30.25, 30.25], abs=0.25)


@pytest.mark.parametrize("name", ["webdataset/00001.tar", "parquet/00001.parquet", "warc/crawl.warc.gz"])
def test_an_outage_at_any_request_is_not_taken_for_damage(name, web, monkeypatch):
    monkeypatch.setenv("SEARCHANNOT_RETRY_SECONDS", "0")
    monkeypatch.setattr(remote, "_BLOCK", 1 << 14)
    read(address := f"{web.url}/signed/{name}?{SIGNATURE}")
    for last in range(len(web.requests)):
        web.reset()
        web.fault = lambda request, last=last: 503 if len(web.requests) > last else None
        with pytest.raises(RemoteError, match="answered 503") as raised:
            read(address)
        assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_build_goes_on_after_an_outage(s3, root, tmp_path, monkeypatch):
    monkeypatch.setenv("SEARCHANNOT_RETRY_SECONDS", "0")
    searchannot.build("s3://bucket/webdataset/{00000..00001}.tar", tmp_path / "c", "li2006")
    s3.fault = lambda request: 403 if "00002.tar" in request.path and request.method == "GET" else None
    assert searchannot.build("s3://bucket/webdataset", tmp_path / "c").skipped == 6
    assert "Access is denied" in (tmp_path / "c/skipped.jsonl").read_text()
    s3.fault = lambda request: 500 if "00002.tar" in request.path else None
    with pytest.raises(RemoteError, match="00002"):
        searchannot.retry_skipped(tmp_path / "c")
    s3.reset()
    report = searchannot.retry_skipped(tmp_path / "c")
    assert (report.added, report.unchanged, report.skipped) == (6, 18, 0)
    assert not any(secret.encode() in written_under(tmp_path) for secret in (KEY, SECRET))

    s3.reset()
    collection = searchannot.Collection(shutil.move(tmp_path / "c", tmp_path / "moved"))
    [nearest] = collection.search(root / "text_sidecars/000000001.jpg", top=1).neighbours
    assert (nearest.id, str(nearest.location.file)) == ("webdataset/000000001", "s3://bucket/webdataset/00000.tar")
    assert collection.info()["sources"] == {"webdataset": "s3://bucket/webdataset"}
    assert not s3.requests


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_output_goes_to_a_bucket_and_outlives_an_outage(suffix, s3, bucket, built, tmp_path, monkeypatch):
    monkeypatch.setenv("SEARCHANNOT_RETRY_SECONDS", "0")
    source, output = "s3://bucket/packed", f"s3://bucket/out/rows.{suffix}"
    s3.fault = every(1, 400, "PUT")
    with pytest.raises(RemoteError):
        searchannot.annotate(source, built, output)
    s3.reset()
    assert searchannot.annotate(source, built, output).resumed == 6
    assert not written_under(os.environ["XDG_STATE_HOME"])
    searchannot.annotate(source, built, here := tmp_path / f"rows.{suffix}")
    assert bucket.get_object(Bucket="bucket", Key=f"out/rows.{suffix}")["Body"].read() == here.read_bytes()

    rows = list(searchannot.read_annotations(output))
    assert {row.location.file for row in rows} == {path_of("s3://bucket/packed/a.tar.gz")}
    searchannot.write_annotations(rows[:2], output)
    assert [row.id for row in searchannot.read_annotations(output)] == [row.id for row in rows[:2]]
    bucket.put_object(Bucket="bucket", Key=f"out/other.{suffix}", Body=b"someone's work")
    with pytest.raises(OutputError, match="not a file of annotations"):
        searchannot.mine(built, f"s3://bucket/out/other.{suffix}")


def test_exports_of_remote_pictures(web, built, tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("SEARCHANNOT_RETRY_SECONDS", "0")
    searchannot.annotate(f"{web.url}/open/text_sidecars/00000000{{0..2}}.jpg", built, rows := tmp_path / "rows.jsonl")
    assert searchannot.export(rows, "txt").created == 3
    assert searchannot.export(rows, "xmp", on_change=(changes := []).append).skipped == 3
    assert "not on a disk" in changes[0].detail
    shown = searchannot.export(rows, "html", collection=built).path.read_text().count("data:image/jpeg")
    web.fault = every(1, 503)
    assert searchannot.export(rows, "html", collection=built).path.read_text().count("data:image/jpeg") == shown - 3
    assert caplog.text.count("Cannot fetch") == 1


def test_a_remote_manifest_names_no_file_of_this_machine(web, root):
    local = root / "text_sidecars/000000000.jpg"
    (root / "large/m.csv").write_text(f"path,caption\n{local},a\n{'../' * 30}{local},b\n../coco/000000000.jpg,c\n")
    assert [bool(item.content) for item in read(f"{web.url}/open/large/m.csv")].count(True) == 1


@pytest.mark.parametrize("form", [f"http://{KEY}:{SECRET}/@@%s/private/%s", f"http://%s/signed/%s?{SIGNATURE}"])
def test_no_credential_is_stored_or_shown(form, web, root, tmp_path, caplog):
    (root / "packed/cut.tar").write_bytes((root / "webdataset/00003.tar").read_bytes()[:-30_000])
    host, caplog.handler.level = web.url.removeprefix("http://"), 0
    sources = [form.replace("%s", host, 1).replace("%s", n) for n in ("webdataset/0000{0,1}.tar", "packed/cut.tar")]
    try:
        web.fault = lambda request: 503 if len(web.requests) == 9 else None
        report = searchannot.build(sources, tmp_path / "c", "li2006")
        searchannot.annotate(sources, tmp_path / "c", tmp_path / "rows.jsonl")
    finally:
        (root / "packed/cut.tar").unlink()
    assert (report.added > 12, report.skipped) == (True, 1)
    assert SECRET.encode() not in written_under(tmp_path) + caplog.text.encode()
    addresses._credentials.clear()
    with pytest.raises(SourceError, match="Access is denied"):
        searchannot.retry_skipped(tmp_path / "c")


def test_a_redirect_keeps_its_signature(web, root):
    target = redirect(f"{web.url}/signed/large/noise.bin?{SIGNATURE}")
    with servers.serving(target) as first:
        assert named(f"{first.url}/noise.bin").read_bytes() == (root / "large/noise.bin").read_bytes()


@pytest.mark.parametrize(
    ("source", "collection", "said"),
    [
        (f"ftp://me:{SECRET}@127.0.0.1/a.tar", "c", "an address begins with"),
        (f"s3://{KEY}:{SECRET}/x@bucket/a.tar", "c", "no user-info or query"),
        *((f"s3://{rest}", "c", "names no bucket") for rest in ("", "/bucket", "/bucket/{0,1}.tar")),
        ("WEB/open/nothing.tar", "c", "no file or folder at"),
        (f"WEB/signed/webdataset/00000.tar?wrong={SECRET}", "c", "Access is denied"),
        ("WEB/open/webdataset/00000.tar", f"s3://{KEY}:{SECRET}@bucket/c", "must be on a disk"),
    ],
)
def test_refusals(source, collection, said, web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(searchannot.SearchannotError, match=said) as raised:
        searchannot.build(source.replace("WEB", web.url), collection, "li2006")
    assert SECRET not in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "call",
    [
        lambda address, built: searchannot.Collection(built).annotate(Stored("x"), vocabulary=address),
        lambda address, built: searchannot.Collection(built).query(Stored(address)),
        lambda address, built: searchannot.Collection(config=address),
        lambda address, built: searchannot.remove(address, built),
        lambda address, built: searchannot.evaluate(built, [], address),
        lambda address, built: searchannot.report(built, address),
        lambda address, built: searchannot.write_copies([], address),
        lambda address, built: searchannot.Index(address),
        lambda address, built: searchannot.Index.build(address, "index"),
        lambda address, built: searchannot.Index.build([[1.0]], Path(address)),
        *(
            lambda address, built, name=name: getattr(searchannot, name)(address)
            for name in ("Collection", "verify", "repair", "compact", "retry_skipped", "prepare")
        ),
    ],
)
def test_no_exception_quotes_a_credential(call, built, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((searchannot.SearchannotError, searchannot.IndexingError)) as raised:
        call(f"s3://{KEY}:{SECRET}@bucket/words.html?token={TOKEN}", built)
    shown = "".join(traceback.format_exception(raised.value)) + repr(raised.value)
    assert (SECRET in shown, TOKEN in shown, list(tmp_path.iterdir())) == (False, False, [])


@pytest.mark.parametrize("command", ["evaluate p", "io-curve -c c", "concepts -c c", "copies -c c", "demo --offline"])
def test_a_command_that_writes_only_to_a_disk_refuses_an_address(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, [*command.split(), "-o", f"s3://{KEY}:{SECRET}@bucket/out.html"])
    assert "must be on a disk, not at s3:" in str(result.exception)
    assert SECRET not in str(result.exception)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scheme", "module"), [("s3", "s3fs"), ("gs", "gcsfs.core")])
def test_a_missing_client_names_its_extra(scheme, module, web, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    remote._client.cache_clear()
    with pytest.raises(SettingsError, match=rf"extra \[{scheme}\]"):
        read(f"{scheme}://bucket/webdataset")


@pytest.mark.slow
@pytest.mark.parametrize(("server", "start"), [("google", "gs://bucket"), ("hub", "hf://datasets/owner/set")])
def test_other_stores(server, start, running, web, root, built, run):
    """These clients read their settings when they are imported, so each runs in a process of its own."""
    pytest.importorskip("gcsfs")
    server, numbers = getattr(running, server), count()
    server.fault = lambda request: {2: 503, 9: 429, 14: "cut"}.get(next(numbers))
    result = run(
        "annotate", f"{start}/parquet", f"{start}/webdataset/0000{{0,1}}.tar", "-c", built, "-o", f"{start}/o.jsonl"
    )
    assert result.returncode == 0, result.stderr
    assert server.faults.total() == 3
    searchannot.annotate([root / "parquet", root / "webdataset"], built, here := io.BytesIO())
    expected = here.getvalue().decode().replace(str(root), start).splitlines()[:36]
    assert list(map(json.loads, (root / "o.jsonl").read_text().splitlines())) == list(map(json.loads, expected))
    (root / "o.jsonl").unlink()

    server.fault = lambda request: 403
    refused = run("annotate", f"{start}/parquet", "-c", built).stderr
    assert "Access is denied" in refused
    assert TOKEN not in refused + result.stderr


@pytest.mark.slow
def test_workers_read_their_own_shards(web, root, built, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    start = web.url.replace("://", f"://{KEY}:{SECRET}/@@") + "/private"
    sources = [f"{start}/webdataset/{{00000..00003}}.tar", f"{start}/parquet/00000.parquet", f"{start}/packed/a.tar.gz"]
    searchannot.annotate(sources, built, here := io.BytesIO())
    opened, own_open = [], remote.Target.open
    monkeypatch.setattr(remote.Target, "open", lambda self: opened.append(self.address) or own_open(self))
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as crew:
        report = searchannot.build(sources, tmp_path / "c", "li2006", scheduler=crew.scheduler_address)
        assert (report.added, report.duplicates) == (24, 12)
        assert not [address for address in opened if address.endswith(".tar")]
        searchannot.annotate(sources, built, there := io.BytesIO(), scheduler=crew.scheduler_address)
    assert there.getvalue() == here.getvalue()
    searchannot.build(sources, tmp_path / "d", "li2006")
    mined = [io.BytesIO(), io.BytesIO()]
    searchannot.mine(tmp_path / "c", mined[0]), searchannot.mine(tmp_path / "d", mined[1])
    assert mined[0].getvalue() == mined[1].getvalue()


def test_a_shard_that_changes_between_two_workers_is_refused(web, root):
    copy = Path(shutil.copy(root / "webdataset/00000.tar", root / "large/a.tar"))
    source = Source.at(f"{web.url}/open/large/a.tar", Columns())
    items = list(Source(**vars(source) | {"unfold": lambda items: unfolded_on(Workers(1), items)}))
    assert not any(item.content for item in items)
    assert with_contents(items) == list(source)
    assert [(i.digest, i.orientation, item_identity(i)) for i in items] == [
        (i.digest, i.orientation, item_identity(i)) for i in source
    ]
    copy.write_bytes(copy.read_bytes().replace(b"JFIF", b"JFIG"))
    with pytest.raises(RemoteError, match="changed while"):
        with_contents(items)


def test_a_local_command_imports_no_client(built, sample, run):
    result = run("search", sample / "views/chelsea.jpg", "-c", built, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert not [name for name in ("fsspec", "aiohttp", "tenacity", "braceexpand") if name in result.stderr]


def test_credentials_are_hidden_in_an_address_that_windows_took_for_a_path():
    assert without_credentials(rf"at s3:\{KEY}:{SECRET}@bucket\c") == r"at s3:\bucket\c"
    assert without_credentials(path := r"C:\me@home\c") == path
