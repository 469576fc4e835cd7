"""The Multi-Index against a plain NumPy search."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from searchannot import Index, IndexingError
from searchannot.indexing import build, standalone, tuning
from searchannot.indexing.build import build_segment
from searchannot.indexing.directory import Directory
from searchannot.indexing.exact import exact_search
from searchannot.indexing.growing_index import GrowingIndex
from searchannot.indexing.multi_index import MultiIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.tuning import Tuner


def curved(count, dimensions, seed=0):
    """Points near a curved surface of few dimensions, as real features are."""
    random, basis = np.random.default_rng(seed), np.random.default_rng(99).standard_normal((8, dimensions))
    return (
        np.tanh(random.standard_normal((count, 8)) @ basis / 3) + random.normal(0, 0.05, (count, dimensions))
    ).astype(np.float32)


def plain_search(base, queries, k):
    distances = np.array([((base.astype(float) - query) ** 2).sum(axis=1) for query in queries])
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, 1), rows


def recall(found, truth):
    return np.mean([np.isin(true, row).mean() for row, true in zip(found, truth, strict=True)])


@pytest.fixture(scope="module", params=[True, False], ids=["codes", "points"])
def large(request, tmp_path_factory):
    """An index of many regions and frames, its vectors, and queries with their true neighbours."""
    base, queries = curved(40_000, 48).astype(np.float16), curved(200, 48, seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "REGION_PAGES", 8)
        index = Index.build(base, tmp_path_factory.mktemp("index"), coded=request.param)
    assert len(index.members.kmeans.directory.frame_centres) > 1
    return index, base, queries, plain_search(base, queries, 100)


@pytest.mark.parametrize("wanted", [0.8, 0.9, 0.995])
def test_fresh_queries_reach_the_recall_asked_for(large, wanted):
    index, _, queries, (_, truth) = large
    matches = index.search(queries, 50, recall=wanted)
    assert wanted - 0.015 <= recall(matches.ids, truth[:, :50]) <= wanted + 0.07
    assert matches.pages.mean() < index.members.kmeans.page_count * (0.2 if wanted < 0.95 else 0.8)
    assert all(len(set(row)) == 50 for row in matches.ids)


@pytest.mark.parametrize("budget", [1, 2, 7, 40, 300, 10**6])
def test_the_budget_is_never_exceeded_and_every_read_is_reported(large, budget):
    index, _, queries, _ = large
    for query in (*queries[:5], 9 * queries[0]):
        before = index.members.reads
        [pages] = index.search(query, 50, pages=budget).pages
        assert index.members.reads - before == pages <= budget


def test_a_budget_for_every_page_is_brute_force(large):
    index, _, queries, (distances, truth) = large
    matches = index.search(queries, 50, pages=10**6)
    assert matches.ids.tolist() == truth[:, :50].tolist()
    assert matches.distances == pytest.approx(distances[:, :50], rel=1e-6)


def test_exact_search_is_brute_force_and_refines_little(large):
    index, _, queries, (_, truth) = large
    matches = index.search_exact(queries[:20], 10)
    assert matches.ids.tolist() == truth[:20, :10].tolist()
    assert (matches.pages - index.members.va.page_count).mean() < index.members.vectors.page_count / 4


def test_a_batch_reads_a_shared_page_once_and_answers_as_single_queries_do(large):
    index, _, queries, _ = large
    members, plan, before = index.members, Plan(9, 3), index.members.reads
    together = members.search(np.repeat(queries[:1], 40, axis=0), 30, plan)
    assert members.reads - before == 12 == together.pages.max()
    alone = [members.search(query[None], 30, plan).rows[0].tolist() for query in queries[:40]]
    assert members.search(queries[:40], 30, plan).rows.tolist() == alone


def test_estimates_and_offsets_agree_with_the_vectors(large):
    index, _, queries, _ = large
    for plan in (Plan(20), Plan(2, 20)):
        found = index.members.search(queries[:1], 100, plan)
        true = index.members.vectors.take(found.rows[0]) - queries[0]
        coordinates = index.members.coordinates(found.positions[0], queries[:1])
        offsets = coordinates[:-1] - coordinates[-1]
        assert found.distances[0] == pytest.approx((true**2).sum(axis=1), rel=0.25)
        assert np.abs(offsets @ offsets.T - true @ true.T).mean() < 0.05 * found.distances.mean()


AWKWARD = {
    "one": curved(1, 5),
    "two dimensions": curved(3000, 2),
    "1536 dimensions": curved(300, 1536),
    "thousands identical": np.vstack([np.ones((9000, 12), np.float32), curved(500, 12)]),
    "all identical": np.zeros((5000, 6), np.float32),
    "constant dimensions": np.hstack([curved(2000, 6), np.full((2000, 10), 7, np.float32)]),
    "far from the origin": curved(2000, 16) + 5000,
    "tiny": curved(2000, 16) * 1e-7,
    "huge": curved(2000, 16) * 1e9,
    "bytes": (curved(2000, 16) * 60 + 128).astype(np.uint8),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_vectors(name, tmp_path):
    base = AWKWARD[name]
    index, k, queries = (
        Index.build(base, tmp_path),
        min(10, len(base)),
        base[:: -len(base) // 40 or 1].astype(np.float32),
    )
    distances, _ = plain_search(base, queries, k)
    assert index.search_exact(queries, k).distances == pytest.approx(distances, rel=1e-6)
    found = ((base[index.search(queries, k).ids].astype(float) - queries[:, None]) ** 2).sum(axis=2)
    assert np.mean(found <= distances[:, -1:] * (1 + 1e-9)) > 0.85


@settings(max_examples=15)
@given(st.lists(st.integers(1, 900), min_size=1, max_size=3), st.integers(1, 20), st.booleans(), st.integers(0, 99))
def test_segments_search_as_one_and_pass_over_excluded_rows(tmp_path_factory, sizes, dimensions, coded, seed):
    folders, parts = [tmp_path_factory.mktemp("segment") for _ in sizes], []
    for number, (size, folder) in enumerate(zip(sizes, folders, strict=True)):
        base = curved(size, dimensions, seed + number) + number
        parts.append(base[build_segment(base, folder, coded=coded)])
    index, base, queries = MultiIndex(folders), np.vstack(parts), curved(3, dimensions, 1000 + seed)
    k = min(5, len(base))
    assert exact_search(index, queries, k).rows.tolist() == plain_search(base, queries, k)[1].tolist()
    excluded = np.random.default_rng(seed).random(len(base)) < 0.4
    for plan in (Plan(999), Plan(0, 999), Plan(1, 999)):
        for rows in index.search(queries, len(base), plan, excluded).rows:
            assert sorted(rows[rows >= 0]) == np.flatnonzero(~excluded).tolist()


def test_bad_vectors_and_queries_are_named(tmp_path):
    base = curved(50, 4)
    index = Index.build(base, tmp_path / "index")
    assert index.search(base[0], 60).ids[0, 50:].tolist() == [-1] * 10
    with pytest.raises(IndexingError, match="not empty"):
        Index.build(base, tmp_path / "index")
    with pytest.raises(IndexingError, match="must be on a disk"):
        Index.build(base, "s3://bucket/index")
    with pytest.raises(IndexingError, match="Expected queries of 4 numbers"):
        index.search(np.zeros(5), 1)
    base[17, 2] = np.nan
    with pytest.raises(IndexingError, match="Vector 17 has NaN in dimension 2"):
        Index.build(base, tmp_path / "other")
    with pytest.raises(IndexingError, match="Query 17 has NaN"):
        index.search(base, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["index"]


@pytest.mark.parametrize(("dimensions", "k"), [(32, 1), (32, 10), (200, 5)])
def test_a_small_k_reaches_its_recall_on_fresh_queries(tmp_path, dimensions, k):
    base, queries = np.split(np.random.default_rng(0).standard_normal((5400, dimensions), np.float32), [5000])
    assert recall(Index.build(base, tmp_path).search(queries, k).ids, plain_search(base, queries, k)[1]) > 0.87


@pytest.mark.parametrize("size", [1500, 3000])
def test_when_k_is_most_of_the_index_every_vector_still_finds_itself(tmp_path, size):
    base = curved(size, 64)
    assert (Index.build(base, tmp_path).search(base, 2000).ids[:, :10] == np.arange(size)[:, None]).any(axis=1).all()


def test_a_segment_of_one_vector_is_not_passed_over(tmp_path_factory):
    folders, base = [tmp_path_factory.mktemp("segment") for _ in range(2)], curved(20_001, 32)
    build_segment(base[:-1], folders[0])
    build_segment(base[-1:], folders[1])
    index = MultiIndex(folders)
    assert index.search(base[-1:], 2000, Tuner(index).fit(2000, 0.9).plan).rows[0, 0] == 20_000


def test_an_outlier_that_ruins_the_codes_does_not_ruin_the_answers(tmp_path):
    base, queries = curved(3000, 16), curved(50, 16, seed=1)
    base[7] = 1e9
    assert recall(Index.build(base, tmp_path).search(queries, 10).ids, plain_search(base, queries, 10)[1]) > 0.87


def clustered(count, seed):
    random, centres = np.random.default_rng(seed), np.random.default_rng(7).standard_normal((40, 32))
    return (centres[random.integers(40, size=count)] + 0.6 * random.standard_normal((count, 32))).astype(np.float32)


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    """The folder of an index of tight clusters, its vectors, and queries from between the clusters."""
    Index.build(base := clustered(8000, 0), folder := tmp_path_factory.mktemp("clusters"))
    return folder, base, 1.2 * np.random.default_rng(1).standard_normal((60, 32), np.float32)


@pytest.mark.parametrize("options", [{}, {"pages": 1}, {"pages": 10**30}, {"recall": 1}])
def test_no_queries_have_no_answers(clusters, options):
    found = Index(clusters[0]).search(clusters[2][:0], 10, **options)
    assert (found.ids.shape, found.distances.shape, found.pages.shape) == ((0, 10), (0, 10), (0,))


def test_counts_may_be_any_integers_and_nothing_else(clusters, tmp_path):
    index, queries = Index(clusters[0]), clusters[2]
    narrow, plain = (index.search(queries, kind(200), pages=kind(3)) for kind in (np.uint8, int))
    assert (narrow.ids.tolist(), narrow.pages.max()) == (plain.ids.tolist(), 3)
    for said, call in {
        "k must be from 1 to 100,000, and a whole number, not 2.5": lambda: index.search(queries, 2.5),
        "pages must be at least 1": lambda: index.search(queries, 1, pages=7.5),
        "k must be from 1": lambda: index.fit(-1, 0.9),
        "0 < recall <= 1": lambda: index.fit(10, 90),
        "code_bytes must be": lambda: Index.build(queries, tmp_path, code_bytes=-1),
    }.items():
        with pytest.raises(IndexingError, match=said):
            call()


def test_many_queries_for_few_neighbours_are_taken_in_bounded_batches(clusters, monkeypatch):
    index, sizes, search = Index(clusters[0]), [], MultiIndex.search
    whole = index.search(clusters[2], 1, pages=20)
    monkeypatch.setattr(standalone, "_VALUES_AT_ONCE", 500)
    monkeypatch.setattr(MultiIndex, "search", lambda *given: sizes.append(len(given[1])) or search(*given))
    assert index.search(clusters[2], 1, pages=20).ids.tolist() == whole.ids.tolist()
    assert max(sizes) * 32 <= 500


@pytest.mark.parametrize(("k", "wanted"), [(1, 0.9), (10, 0.9), (10, 0.98), (300, 0.9)])
def test_queries_unlike_the_vectors_reach_the_recall_and_most_others_read_no_more(clusters, k, wanted):
    folder, base, unlike = clusters
    index, ordinary, truth = Index(folder), clustered(200, 2), plain_search(base, unlike, k)[1]
    plan = index.fit(k, wanted).plan
    assert recall(index.search(unlike, k, recall=wanted).ids, truth) >= wanted
    assert (
        np.mean(index.search(ordinary, k, recall=wanted).pages == index.members.search(ordinary, k, plan).pages) > 0.8
    )


def test_a_remote_query_refines_what_the_codes_cannot_tell_apart(tmp_path):
    """As text does beside pictures, the queries differ along axes to which the codes give no bits."""
    random, scales = np.random.default_rng(0), np.where(np.arange(64) < 6, 1, 0.08)
    base, queries = random.normal(0, scales, (6000, 64)), random.normal(0, 0.4 / scales**0.7, (40, 64))
    index, truth = Index.build(base, tmp_path, code_bytes=4), plain_search(base, queries, 10)[1]
    whole = Plan(index.members.kmeans.page_count)
    assert recall(index.matches(index.members.search(queries.astype(np.float32), 10, whole)).ids, truth) < 0.6
    found = index.members.search(queries.astype(np.float32), 10, Plan(2, recall=0.9))
    # Two standard errors of 400 neighbours: k-means rounds differently on each system.
    assert recall(index.matches(found).ids, truth) >= 0.9 - 0.03
    assert found.pages.mean() < index.members.vectors.page_count


@pytest.mark.parametrize("plan", [Plan(3, recall=0.9), Plan(3, 2, 2, recall=0.9), Plan(1, recall=1)])
def test_a_mixed_batch_answers_as_single_queries_do_and_reports_every_read(large, plan):
    members, queries = large[0].members, large[2][:12] * np.float32([1, 4, 1] * 4)[:, None]
    excluded = np.random.default_rng(0).random(len(members)) < 0.3
    together = members.search(queries, 20, plan, excluded)
    assert (together.pages[1::3] > plan.budget).all()
    assert not excluded[together.rows].any()
    for query, rows, pages in zip(queries, together.rows, together.pages, strict=True):
        before, alone = members.reads, members.search(query[None], 20, plan, excluded)
        assert (alone.rows[0].tolist(), alone.pages[0], members.reads - before) == (rows.tolist(), pages, pages)
        assert len(set(rows)) == 20


def test_how_far_one_remote_query_reads_on_does_not_change_what_another_reads(tmp_path):
    """A ranking's order depends a little on its length. Here it depends a lot."""
    members = Index.build(curved(3000, 128), tmp_path, coded=False).members
    rank, plan = members.kmeans.rank, Plan(20, least_yield=0.1, recall=0.8, reach=0.1)
    members.kmeans.rank = lambda *given: (found := rank(*given))._replace(pages=found.pages[:, ::-1].copy())
    queries = curved(20, 128, seed=1) + np.random.default_rng(0).standard_normal((20, 128), np.float32)
    together, alone = members.search(queries, 50, plan), [members.search(query[None], 50, plan) for query in queries]
    assert together.rows.tolist() == [found.rows[0].tolist() for found in alone]
    assert together.pages.tolist() == [found.pages[0] for found in alone]


def test_a_remote_query_ends_when_fewer_than_k_can_be_found(clusters):
    members, excluded = Index(clusters[0]).members, np.arange(8000) >= 3
    for rows in members.search(3 * clusters[2][:5], 10, Plan(1, recall=0.9), excluded).rows:
        assert sorted(rows) == [-1] * 7 + [0, 1, 2]


def test_a_budget_needs_no_fit_and_a_recall_is_fitted_once(clusters, tmp_path, caplog):
    folder = shutil.copytree(clusters[0], tmp_path / "index", ignore=shutil.ignore_patterns("plans"))
    caplog.set_level(logging.INFO)
    (index := Index(folder)).search(clusters[1][0], 10, pages=3)
    assert (index.members.reads, caplog.text) == (3, "")
    fitted = index.fit(10, 0.9)
    assert "Fitting a plan for k = 10 at recall 0.9" in caplog.text
    assert ((again := Index(folder)).fit(10, 0.9), again.members.reads) == (fitted, 0)

    [saved] = (folder / "plans").iterdir()
    saved.write_text(saved.read_text()[:30])
    assert Index(folder).fit(10, 0.9) == fitted
    shutil.rmtree(folder / "plans")
    (folder / "plans").touch()
    assert Index(folder).fit(10, 0.9) == fitted
    assert "Cannot save" in caplog.text


def test_plans_that_read_many_pages_are_tried_on_few_queries(tmp_path, monkeypatch):
    base, queries = np.split(np.random.default_rng(0).standard_normal((12_300, 32), np.float32), [12_000])
    index, search, read = Index.build(base, tmp_path), MultiIndex.search, []

    def counted(*arguments):
        read.append((found := search(*arguments)).pages)
        return found

    monkeypatch.setattr(MultiIndex, "search", counted)
    monkeypatch.setattr(tuning, "_TRIAL", (3000, 16))
    monkeypatch.setattr(tuning, "_GLANCE", (500, 16))
    assert index.fit(10, 0.9).mean_pages * 384 > 2 * 3000
    assert max(pages.sum() for pages in read) < 1.2 * 3000
    assert recall(index.search(queries, 10).ids, plain_search(base, queries, 10)[1]) > 0.89


def test_the_va_member_is_loaded_only_when_used_even_if_its_files_have_gone(clusters, tmp_path, monkeypatch):
    folder, load, loaded = shutil.copytree(clusters[0], tmp_path / "index"), Directory.load, []
    plan = Index(folder).fit(10, 0.9).plan
    monkeypatch.setattr(Directory, "load", lambda file: loaded.append(file) or load(file))
    members, queries = MultiIndex([folder]), np.vstack([clusters[1][:3], clusters[2][:3]])
    members.search(queries, 10, replace(plan, recall=0.9))
    assert loaded == [folder / "kmeans.npz"]
    shutil.rmtree(folder, ignore_errors=True)
    assert members.search(queries[:3], 1, Plan(0, 99)).distances.max() < 1


@settings(max_examples=8)
@given(st.lists(st.integers(1, 2500), min_size=1, max_size=3), st.integers(2, 40), st.booleans(), st.integers(0, 99))
def test_remote_queries_reach_the_recall_across_segments(tmp_path_factory, sizes, dimensions, coded, seed):
    folders, parts = [tmp_path_factory.mktemp("segment") for _ in sizes], []
    for number, (size, folder) in enumerate(zip(sizes, folders, strict=True)):
        base = curved(size, dimensions, seed + number)
        parts.append(base[build_segment(base, folder, coded=coded)])
    base, queries = np.vstack(parts), np.random.default_rng(seed).standard_normal((20, dimensions), np.float32)
    queries *= 4 * dimensions**0.5 / np.linalg.norm(queries, axis=1, keepdims=True)
    found = GrowingIndex(folders).search(queries, k := min(10, len(base)), Plan(2, recall=0.9))
    assert recall(found.rows, plain_search(base, queries, k)[1]) >= 0.9


def test_a_remote_query_finds_neighbours_in_regions_whose_centres_are_far(tmp_path, monkeypatch):
    """As with text, a query is about as far from everything, and its nearest stick out of some wide region."""
    monkeypatch.setattr(build, "REGION_PAGES", 8)
    random = np.random.default_rng(0)
    base = np.repeat(random.standard_normal((1200, 128)), 16, axis=0) + random.normal(0, 0.02, (19_200, 128))
    index, queries = Index.build(base, tmp_path, coded=False), random.normal(0, 8, (60, 128)).astype(np.float32)
    found = index.matches(index.members.search(queries, 10, Plan(2, recall=0.97)))
    assert recall(found.ids, plain_search(base, queries, 10)[1]) >= 0.95


def test_a_large_budget_is_spent_where_the_codes_are_poor(tmp_path):
    base, queries = np.split(np.random.default_rng(0).standard_normal((10_050, 256)).astype(np.float32), [10_000])
    found = Index.build(base, tmp_path, code_bytes=8).search(queries, 10, pages=600)
    assert 550 < found.pages.min() <= found.pages.max() <= 600
    assert recall(found.ids, plain_search(base, queries, 10)[1]) > 0.8
