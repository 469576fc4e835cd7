"""Jobs give the rows of a clean run, however they were stopped and wherever they ran."""

import io
import json
import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

import searchannot
from bench.processes import command
from searchannot import OutputError, SettingsError, WorkerError
from searchannot.batch import jobs
from searchannot.batch.running import Job, Run, _OpenJob
from searchannot.files import replacing
from searchannot.indexing.threads import one_blas_thread
from searchannot.progress import silent
from searchannot.workers import Workers

SUFFIXES = [".jsonl", ".csv", ".parquet"]


@pytest.fixture(scope="module")
def clean(topics):
    searchannot.mine(topics.collection, rows := io.BytesIO(), workers=1)
    return rows.getvalue()


def stopping_after(rows):
    def progress(stage, total):
        def advance(steps):
            nonlocal rows
            if stage in ("Mining", "Annotating") and (rows := rows - steps) < 0:
                raise KeyboardInterrupt

        return advance

    return progress


def interrupted(job, *arguments, rows=600, **options):
    with pytest.raises(KeyboardInterrupt):
        job(*arguments, workers=1, progress=stopping_after(rows), **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_begun(output):
    return lambda: len(list(output.parent.glob(f"{output.name}.unfinished/*"))) > 2


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_job_goes_on_from_where_it_stopped(topics, tmp_path, suffix):
    whole, output = tmp_path / f"whole{suffix}", tmp_path / f"out{suffix}"
    searchannot.write_annotations(searchannot.Collection(topics.collection).annotate_all(topics.queries), whole)
    interrupted(searchannot.annotate, topics.queries, topics.collection, output)
    assert not output.exists()
    report = searchannot.annotate(topics.queries, topics.collection, output)
    assert (report.annotated, report.resumed) == (800, 768)
    assert repr(list(searchannot.read_annotations(output))) == repr(list(searchannot.read_annotations(whole)))
    assert set(tmp_path.iterdir()) == {whole, output}


def test_torn_or_damaged_chunks_are_made_again(topics, clean, tmp_path):
    interrupted(searchannot.mine, topics.collection, output := tmp_path / "out.jsonl", rows=1100)
    torn, flipped, empty, *_ = tmp_path.glob(f"out.jsonl.unfinished/{'?' * 32}")
    torn.write_bytes(torn.read_bytes()[:-7])
    flipped.write_bytes(flipped.read_bytes().replace(b"score", b"scorf", 1))
    empty.write_bytes(b"")
    assert searchannot.mine(topics.collection, output, workers=1).resumed == 512
    assert output.read_bytes() == clean


@pytest.mark.parametrize(
    ("change", "resumed"), [("option", 0), ("list", 0), ("row", 512), ("fewer", 256), ("remove", 0)]
)
def test_old_rows_never_mix_with_new(topics, tmp_path, change, resumed):
    collection, queries = shutil.copytree(topics.collection, tmp_path / "c"), shutil.copy(topics.queries, tmp_path)
    (barred := tmp_path / "barred.txt").write_text("heron")
    output, options, vectors = tmp_path / "out.jsonl", {"exclude": barred}, np.load(queries)
    interrupted(searchannot.annotate, queries, collection, output, **options)
    match change:
        case "option":
            options["top"] = 2
        case "list":
            barred.write_text("reeds")
        case "row":
            vectors[300] = vectors[0]
            np.save(queries, vectors)
        case "fewer":
            np.save(queries, vectors[:256])
        case "remove":
            searchannot.remove(["base/7"], collection)
    assert searchannot.annotate(queries, collection, output, workers=1, **options).resumed == resumed
    searchannot.annotate(queries, collection, fresh := io.BytesIO(), workers=1, **options)
    assert output.read_bytes() == fresh.getvalue()


def test_after_a_full_disk_and_a_kill(topics, clean, tmp_path):
    resource = pytest.importorskip("resource")
    mine = command("mine", "-c", topics.collection, "-o", output := tmp_path / "out.jsonl")
    with subprocess.Popen(mine) as process:
        wait_for(has_begun(output))
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(OutputError, match="Another process is writing"):
            searchannot.mine(topics.collection, output)
        process.kill()
    limit = (resource.RLIMIT_FSIZE, (len(clean) * 9 // 10,) * 2)
    full = subprocess.run(mine, capture_output=True, text=True, preexec_fn=lambda: resource.setrlimit(*limit))
    assert full.returncode == 1
    assert f"Cannot write {output}" in full.stderr
    assert "Traceback" not in full.stderr
    assert not output.exists()
    assert searchannot.mine(topics.collection, output).resumed > 0
    assert output.read_bytes() == clean


def test_nothing_of_anothers_is_overwritten(topics, tmp_path):
    (output := tmp_path / "out.csv").write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        searchannot.mine(topics.collection, output)
    (tmp_path / "out.csv.unfinished").mkdir()
    (notes := tmp_path / "out.csv.unfinished" / "rows.txt").write_text("mine")
    with pytest.raises(OutputError, match="in the way"):
        searchannot.mine(topics.collection, output, overwrite=True)
    assert output.read_text() == notes.read_text() == "mine"


def test_worker_processes_give_the_same_rows(topics, clean):
    searchannot.mine(topics.collection, rows := io.BytesIO(), workers=2)
    assert rows.getvalue() == clean
    with pytest.raises(WorkerError, match="was killed"):
        list(Workers(2).map(lambda code: code and os._exit(code), enumerate([0, 1])))


@pytest.mark.parametrize("change", ["decide", "remove"])
def test_a_job_keeps_its_state_though_the_collection_changes_before_workers_open_it(topics, tmp_path, caplog, change):
    opened = searchannot.Collection(shutil.copytree(topics.collection, tmp_path / "c"))
    opened.decide(searchannot.Stored("base/1"), accept=["moon"])
    job, rows = Job(opened, {}, jobs._prepare_mining, ".jsonl", marked=True), np.arange(len(opened))[::10]
    if change == "decide":
        opened.decide(searchannot.Stored(opened.store.segments.id_of(0)), accept=["sun"])
    else:
        searchannot.remove("base/2", opened)
    elsewhere = SimpleNamespace(
        map=lambda work, tasks, portable: ((label, pickle.loads(pickle.dumps(work))(task)) for label, task in tasks)
    )
    run = Run(job=job, tasks=iter([("", rows)]), workers=elsewhere, stage="", total=None, progress=silent)
    run.into(output := io.BytesIO(), overwrite=False)
    assert output.getvalue() == job(rows).content
    assert ("run here" in caplog.text) == (change == "remove")


def test_workers_end_with_a_parent_that_is_killed():
    script = (
        "import os, time; from searchannot.workers import Workers\n"
        "for _, pid in Workers(2).map(lambda _: time.sleep(0.05) or os.getpid(), enumerate(range(9999))):\n"
        "    if pid != os.getpid(): print(pid, flush=True)"
    )
    with started(sys.executable, "-c", script, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_file_is_replaced_though_a_reader_has_it_open(tmp_path):
    (path := tmp_path / "file").write_text("old")
    threading.Timer(0.1, path.open().close).start()
    with replacing(path) as partial:
        partial.write_text("new")
    assert path.read_text() == "new"


def test_an_idle_worker_lets_go():
    worker = _OpenJob(0.05)
    held = weakref.ref(worker.get("job", set))
    assert held() is not None
    wait_for(lambda: held() is None)


def test_a_build_does_not_depend_on_the_cores(topics, tmp_path):
    def checksums(folder):
        return [part.checksums for part in searchannot.Collection(folder).store.manifest.parts]

    searchannot.build(topics.base, tmp_path / "c", topics.base.with_name("settings.toml"), workers=1)
    assert checksums(tmp_path / "c") == checksums(topics.collection)


def test_any_thread_can_limit_blas():
    def threads():
        with one_blas_thread():
            return {pool["num_threads"] for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"}

    with ThreadPoolExecutor(1) as pool:
        assert threads() | pool.submit(threads).result() | threads() <= {1}


def test_a_file_that_appears_meanwhile_is_kept_and_a_job_without_rows_leaves_nothing(topics, built, tmp_path):
    def progress(stage, total):
        output.write_text("mine")
        return lambda steps: None

    with pytest.raises(OutputError, match="--overwrite"):
        searchannot.annotate(topics.queries, topics.collection, output := tmp_path / "out.csv", progress=progress)
    assert output.read_text() == "mine"
    (bad := tmp_path / "bad.jpg").write_text("?")
    with pytest.raises(searchannot.SourceError):
        searchannot.annotate(bad, built, tmp_path / "none.csv")
    assert not list(tmp_path.glob("none*"))


def test_a_writer_deletes_nothing_of_anothers(topics, tmp_path):
    (model := shutil.copytree(topics.collection, tmp_path / "c") / "models/my-siglip").mkdir()
    searchannot.remove("base/1", tmp_path / "c")
    assert model.exists()
    with closing(sqlite3.connect(model / "staging.sqlite")) as database:
        database.execute("CREATE TABLE users (name)")
    with pytest.raises(searchannot.CollectionError, match="not a collection"):
        searchannot.build(topics.base, model)


def test_workers_and_a_scheduler_exclude_each_other():
    with pytest.raises(SettingsError, match="not both"):
        Workers(2, "tcp://127.0.0.1:1")


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen(arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_cluster_gives_the_local_rows_though_a_worker_dies(topics, clean, sample, built, tmp_path):
    distributed = pytest.importorskip("distributed")
    dask, file = (sys.executable, "-m", "dask"), tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
    with ExitStack() as stack:
        scheduler = stack.enter_context(started(*dask, "scheduler", "--port", "0", *local))
        crew = [
            stack.enter_context(started(*dask, "worker", "--nthreads", "1", "--no-nanny", *local, cwd=tmp_path))
            for _ in range(2)
        ]
        with distributed.Client(scheduler_file=file) as client:
            client.wait_for_workers(2, 120)
        address = json.loads(file.read_text())["address"]

        def killing(process):
            return lambda stage, total: lambda steps: process.kill()

        searchannot.mine(topics.collection, rows := io.BytesIO(), scheduler=address, progress=killing(crew[0]))
        assert crew[0].poll() is not None
        assert rows.getvalue() == clean

        searchannot.annotate(sample / "reference", built, here := io.BytesIO())
        there = subprocess.check_output(command("annotate", sample / "reference", "-c", built, "--scheduler", address))
        assert there == here.getvalue()

        searchannot.build(sample / "reference", tmp_path / "c", "li2006", scheduler=address)
        searchannot.annotate(sample / "reference", tmp_path / "c", again := io.BytesIO())
        assert again.getvalue() == there

        with pytest.raises(WorkerError, match="Lost the scheduler"):
            searchannot.mine(topics.collection, tmp_path / "out.jsonl", scheduler=address, progress=killing(scheduler))
    assert searchannot.mine(topics.collection, tmp_path / "out.jsonl").resumed > 0
    assert (tmp_path / "out.jsonl").read_bytes() == clean


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_kill_at_a_random_moment_loses_nothing(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "bench.kills", tmp_path, "--kills", "2"], check=True, cwd=Path(__file__).parents[2]
    )
