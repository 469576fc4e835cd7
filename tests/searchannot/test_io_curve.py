import csv
import json
import re
from importlib.metadata import version
from itertools import pairwise

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import sem

from searchannot import Index, SettingsError, SourceError
from searchannot.evaluation.io_curve import Experiment, Point, sweep, trace, with_note_on_va
from searchannot.evaluation.peers import FaissIndex, pages_holding, read_answers
from searchannot.indexing.plan import Plan

BASE, QUERIES = np.split(np.random.default_rng(0).standard_normal((6050, 24), np.float32), [6000])
FIELDS_OF_0_2 = ["index", "pages", "recall", "error", "latency_ms", "va_pages", "least_pages", "keyword_f1"]


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    return Experiment.prepare(Index.build(BASE, tmp_path_factory.mktemp("index"), code_bytes=12).members, QUERIES, 20)


def test_recall_and_error_are_the_papers(experiment):
    distances = ((experiment.index.vectors[:] - QUERIES[:, None]) ** 2).sum(axis=2)
    rows = experiment.index.search(QUERIES, 20, Plan(2, 1)).rows
    found, best = np.take_along_axis(distances, rows, 1), np.sort(distances)[:, :20]
    recalls, errors = (found <= best[:, -1:]).mean(axis=1), found.sum(axis=1) / best.sum(axis=1)
    point = experiment.score(rows, index="K+V", pages=3)
    assert (point.recall, point.error) == pytest.approx((recalls.mean(), errors.mean()))
    assert (point.recall_margin, point.error_margin) == pytest.approx(1.96 * sem([recalls, errors], axis=1), rel=1e-4)
    assert 0.2 < point.recall < 0.9


def test_refinement_passes_the_level_at_which_the_codes_stop(experiment):
    *_, plain = trace(experiment, "K", 0)
    refined = list(trace(experiment, "K, refined", 0))
    assert plain.recall < 0.95 < 0.995 < refined[-1].recall
    assert all(point.refine_pages < point.pages for point in refined)


@pytest.mark.parametrize(
    ("neighbours", "recall_at", "last"),
    [
        (1, lambda pages: pages >= 9, 1),
        (10, lambda pages: 0.3 if pages < 9 else 1, 1),
        (50_000, lambda pages: min(pages / 2000, 0.96), 0.96),
    ],
)
def test_a_curve_that_starts_slowly_is_not_taken_to_have_levelled_off(neighbours, recall_at, last):
    def measure(pages):
        return Point(index="K", pages=pages, recall=recall_at(pages), error=1, recall_margin=0, error_margin=0)

    *_, point = sweep(measure, lambda pages: pages > 10**6, neighbours)
    assert (point.recall, point.pages < 6000) == (last, True)


def test_a_split_that_gives_v_no_page_says_so(experiment):
    for share, label in ((0.001, "K+V (V gets no page)"), (0.1, "K+V (V gets no page below 6)"), (0.5, "K+V")):
        assert {point.label for point in with_note_on_va(list(trace(experiment, "K+V", share)))} == {label}


@given(st.lists(st.tuples(st.integers(0, 60_000), st.sampled_from([0, 1, 700, 8192, 20_000])), max_size=8))
def test_pages_are_those_that_hold_any_byte_read(reads):
    touched = {byte // 8192 for start, size in reads for byte in range(start, start + size)}
    assert pages_holding(*np.array(reads, np.int64).reshape(-1, 2).T) == len(touched)


@pytest.mark.parametrize(
    ("description", "code_bytes"), [("IVF4,Flat", 96), ("PCA16,IVF4,SQ8", 16), ("IVF4,PQ12x4fs", 6)]
)
def test_probing_every_list_of_a_faiss_index_reads_all_its_codes(experiment, description, code_bytes):
    points = list(FaissIndex(description, 24).trace(experiment))
    assert (points[-1].setting, points[-1].code_bytes) == ("nprobe=4", code_bytes)
    assert points[-1].pages == -(-6000 * code_bytes // 8192)
    assert 0.2 < points[0].pages / points[-1].pages < 0.5
    assert (points[-1].recall == 1) == (description == "IVF4,Flat")


def test_faiss_pays_for_what_it_refines(experiment):
    *_, last = FaissIndex("IVF1,SQ4,RFlat", 24).trace(experiment)
    alone, vectors = faiss.index_factory(24, "IVF1,SQ4"), experiment.index.vectors[:]
    alone.train(vectors)
    alone.add(vectors)
    _, candidates = alone.search(QUERIES, int(20 * float(last.setting.rpartition("=")[2])))
    touched = [{*(96 * own // 8192), *((96 * own + 95) // 8192)} for own in candidates]
    assert last.recall > 0.99
    assert last.pages - last.refine_pages == pytest.approx(-(-6000 * 12 // 8192))
    assert last.refine_pages == pytest.approx(np.mean([len(pages) for pages in touched]), rel=0.01)


def test_faiss_neither_finds_removed_rows_nor_counts_a_query_as_its_own_neighbour(experiment):
    index, rows = experiment.index, np.arange(1, 60, 3)
    own = Experiment.prepare(index, index.vectors.take(rows), 5, np.arange(6000) % 3 == 0, rows)
    [point] = FaissIndex("IVF1,Flat", 24).trace(own)
    assert (point.recall, point.error, point.pages) == (1, pytest.approx(1), -(-4000 * 96 // 8192))


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("IVF4,Nonsense", "could not parse"),
        ("IVF4,PQ7", "multiple of the number of subquantizers"),
        ("IVF7000,Flat", r"training points \(6000\)"),
        ("HNSW32", "--results"),
        ("IVF4,PQ4+4", "--results"),
    ],
)
def test_an_unusable_faiss_index_is_explained(experiment, description, cause):
    with pytest.raises(SettingsError, match=cause) as caught:
        list(FaissIndex(description, 24).trace(experiment))
    assert ".cpp" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ids": [3, 3]}, "Line 2 .*an id occurs twice"),
        ({"ids": [10]}, "Line 2 .*rows from 0 to 9, not 10"),
        ({"query": 0}, "Line 2 .*query 0 has a result"),
        ({"reads": [4096]}, "Line 2 .*reads: "),
        ({"query": 2}, "no result of mine for query 1"),
    ],
)
def test_faulty_results_are_refused(tmp_path, change, cause):
    line = {"index": "mine", "query": 0, "ids": [1, 2], "reads": [[0, 9]]}
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(line)}\n{json.dumps(line | {'query': 1} | change)}\n")
    with pytest.raises(SourceError, match=cause):
        read_answers(tmp_path / "a.jsonl", vectors=10, queries=2, k=2)


def test_the_command_on_bare_vectors(run, tmp_path):
    np.savez(tmp_path / "both.npz", base=BASE, queries=QUERIES)
    with (tmp_path / "mine.jsonl").open("w") as file:
        for number, query in enumerate(QUERIES):
            nearest = ((BASE - query) ** 2).sum(axis=1).argsort().tolist()
            for setting, ids, reads in (("all", nearest, [[0, 50_000]]), ("half", nearest[:1200:2], [[8000, 200]])):
                line = {"index": "$mine^$", "setting": setting, "query": number, "ids": ids[:700], "reads": reads}
                print(json.dumps(line), file=file)
    line = "both.npz:base --queries both.npz:queries -k 600 -o out --split 5:5 --faiss IVF8,SQ8 --results mine.jsonl"
    result = run("io-curve", *line.split(), "--refine", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"curve.csv", "curve.json", "curve.pdf", "curve.png"}

    points = json.loads((tmp_path / "out/curve.json").read_text())
    header, *rows = csv.reader((tmp_path / "out/curve.csv").read_text().splitlines())
    assert (header[:8], len(rows)) == (FIELDS_OF_0_2, len(points))
    about = {"k": 600, "data": "both.npz:base", "vectors": 6000, "queries": 50, "version": version("searchannot")}
    assert all(about.items() <= point.items() for point in points)
    for name in ("K", "V", "K+V", "K+V 5:5", "K, refined"):
        curve = [point for point in points if point["index"] == name]
        assert (curve[0]["pages"], curve[0]["error"]) == (1, None)
        assert min(point["pages"] for point in curve if point["error"]) >= curve[0]["least_pages"] >= 2
        assert curve[0]["least_pages"] == -(-600 // (8192 // curve[0]["code_bytes"]))
        assert all(0 < b["pages"] - a["pages"] <= max(1, a["pages"] / 4) for a, b in pairwise(curve))
        assert curve[0]["recall"] < 0.5 < 0.93 < curve[-1]["recall"]
        assert 1 <= curve[-1]["error"] < 1.01
    assert [(p["pages"], p["recall"]) for p in points if p["index"] == "$mine^$"] == [(2, 0.5), (7, 1)]
    assert max(point["recall"] for point in points if point["index"] == "faiss IVF8,SQ8") > 0.98

    pdf = (tmp_path / "out/curve.pdf").read_bytes()
    assert (b"/Type3" in pdf, b"/CIDFontType2" in pdf) == (False, True)
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) <= 3.3 * 72


def test_the_command_on_a_collection(run, built, tmp_path):
    assert run("io-curve", "-c", built, "-k", 20, "-o", tmp_path, "--keywords", "--sample", 40).returncode == 0
    last = [point for point in json.loads((tmp_path / "curve.json").read_text()) if point["index"] == "K"][-1]
    assert last["recall"] > 0.999
    assert last["error"] == pytest.approx(1, abs=1e-3)
    assert last["keyword_f1"] > 0.15
    assert "at most 287 neighbours" in run("io-curve", "-c", built, "-k", 500, "-o", tmp_path).stderr
