"""The SIMD kernels against plain NumPy."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from searchannot.indexing.build import build_segment
from searchannot.indexing.layout import GAINS
from searchannot.indexing.multi_index import MultiIndex
from searchannot.indexing.plan import Plan
from searchannot.indexing.products import UNIT, as_rows, products_with
from searchannot.indexing.vector_pages import VectorPages, write_vectors


@given(st.integers(1, 9), st.integers(1, 40), st.integers(1, 70), st.integers(0, 99))
def test_integer_products_are_the_real_ones_whatever_the_batch(askers, rows, dimensions, seed):
    random = np.random.default_rng(seed)
    queries, axes = (random.standard_normal((count, dimensions), np.float32) for count in (askers + 1, rows))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    centre, queries, matrix = queries[0], queries[1:], as_rows(np.asfortranarray(UNIT * axes), np.int16)
    squares = products_with(matrix, centre, queries, np.arange(askers), all_ := np.empty((askers, rows), np.float32))
    products_with(matrix, centre, queries, np.array([askers - 1]), last := np.empty((1, rows), np.float32))
    assert squares == pytest.approx(((queries - centre) ** 2).sum(axis=1), rel=1e-5)
    assert all_ / UNIT == pytest.approx((queries - centre) @ axes.T, abs=5e-4 * float(squares.max()) ** 0.5)
    assert last.tolist() == all_[-1:].tolist()


def plain_points(member):
    """Decode every point a dimension at a time. Returns them, and the error that each is expected to have."""
    directory, capacity, points, errors = member.directory, member.layouts[0].capacity, [], []
    [axes], [bits], [places] = directory.frame_axes / UNIT, directory.frame_bits, directory.frame_places.astype(int)
    cells = np.repeat(np.arange(len(directory.cell_scales)), np.diff(directory.point_starts))
    for number, page in enumerate(member.files[0].pages):
        own = cells[member.page_bounds[number] : member.page_bounds[number + 1]]
        planes = page[: capacity * (1 + member.layouts[0].code_bytes)].reshape(-1, capacity)[:, : len(own)].astype(int)
        codes = planes[1 + places // 8].T >> places % 8 & (1 << bits.astype(int)) - 1
        origin = directory.region_origins[directory.page_starts.searchsorted(number, side="right") - 1]
        residuals = GAINS[planes[0], None] * directory.levels[directory.level_starts[:-1] + codes]
        points.append(origin + directory.cell_scales[own, None] * directory.cell_codes[own] + residuals)
        errors.append(GAINS[planes[0]] ** 2 * directory.frame_errors.sum())
    return np.vstack(points) @ axes[:, : len(axes)] + directory.frame_centres[0], np.concatenate(errors)


@settings(max_examples=12)
@given(st.integers(2, 90), st.floats(0.05, 1), st.integers(0, 99))
def test_a_scan_gives_the_distances_to_the_decoded_points_at_every_width_of_code(
    tmp_path_factory, dimensions, share, seed
):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("index")
    queries, base = np.split(random.normal(0, np.geomspace(1, 0.02, dimensions), (703, dimensions)), [3])
    build_segment(base, folder, code_bytes=max(1, round(share * dimensions)))
    index = MultiIndex([folder])
    found = index.search(queries.astype(np.float32), len(base), Plan(index.kmeans.page_count))
    points, errors = plain_points(index.kmeans)
    expected = ((points - queries[:, None]) ** 2).sum(axis=2) + errors
    assert found.distances == pytest.approx(np.take_along_axis(expected, found.rows, 1), rel=1e-3, abs=1e-3)
    assert index.kmeans.points(found.rows[0]) == pytest.approx(points[found.rows[0]], abs=1e-4)


def test_every_half_precision_number_is_read_as_numpy_reads_it(tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    with write_vectors(tmp_path / "v.pages") as writer:
        writer.append(halves[:, None])
    vectors, rows = VectorPages([tmp_path / "v.pages"], [len(halves)], 1, halves.dtype), np.arange(len(halves))
    assert not vectors.distances(halves.astype(np.float32)[:, None], rows, rows).any()


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="The processors named are x86's.")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_the_kernels_give_the_same_on_processors_with_fewer_instructions(processor, features, tmp_path):
    target = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", __file__]
    assert subprocess.run(command, env=os.environ | target, check=False).returncode == 0
