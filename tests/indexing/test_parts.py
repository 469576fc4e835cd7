import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from searchannot.indexing.best import select_smallest
from searchannot.indexing.errors import DamagedPageError
from searchannot.indexing.kmeans import assign_within_capacity
from searchannot.indexing.pages import PAGE_BYTES, PageFile, write_pages
from searchannot.indexing.quantiser import Quantiser, allocate_bits, pack_into_bytes
from searchannot.indexing.sequences import LONGEST, SequencePages, write_sequences


@given(st.lists(st.floats(2**-20, 2**20, width=32), min_size=1, max_size=20), st.integers(0, 200))
def test_bits_go_one_at_a_time_to_the_widest_dimension(variances, total):
    left, bits = list(variances), [0] * len(variances)
    for _ in range(min(total, 8 * len(variances))):
        widest = max((d for d in range(len(bits)) if bits[d] < 8), key=left.__getitem__)
        bits[widest] += 1
        left[widest] /= 4
    assert allocate_bits(np.array(variances, np.float32), total).tolist() == bits


def test_bits_fill_each_byte_and_no_wide_dimension_is_left_out():
    bits, first_bits = pack_into_bytes(np.ones(24), 19)
    assert (bits.min(), (first_bits % 8 + bits).max()) == (4, 8)
    assert np.bincount(first_bits // 8, bits).tolist() == [8] * 19


@pytest.mark.parametrize(("bits", "error"), [(1, 0.3634), (2, 0.1175), (4, 0.009497)])
def test_lloyd_reaches_the_error_that_max_tabulated_for_a_gaussian(bits, error):
    points = np.random.default_rng(0).standard_normal((8000, 8), np.float32)
    assert Quantiser.fit(points, bits).errors.mean() == pytest.approx(error, rel=0.05)


@given(st.lists(st.integers(0, 2**62), min_size=1, unique=True), st.data())
def test_quickselect(values, data):
    k, keys = data.draw(st.integers(1, len(values))), np.array(values)
    select_smallest(keys, k)
    assert sorted(keys[:k]) == sorted(values)[:k]
    assert keys[k - 1] == sorted(values)[k - 1]


@given(st.integers(0, 1000), st.integers(2, 6), st.integers(1, 8))
def test_the_auction_is_near_the_optimal_assignment(seed, parts, capacity):
    costs = np.random.default_rng(seed).random((parts * capacity, parts), np.float32)
    labels, seats = assign_within_capacity(costs, capacity, 0.01), np.repeat(costs, capacity, axis=1)
    assert np.bincount(labels).tolist() == [capacity] * parts
    assert costs[np.arange(len(costs)), labels].mean() <= seats[linear_sum_assignment(seats)].mean() + 0.03


def test_pages_are_counted_and_checked(tmp_path):
    with write_pages(path := tmp_path / "a.pages") as writer:
        for number in range(3):
            writer.write(bytes([number + 1]) * 100)
    damaged = bytearray(path.read_bytes())
    damaged[2 * PAGE_BYTES + 5000] ^= 1
    path.write_bytes(damaged)
    file = PageFile(path)
    file.read(np.array([0, 1]))
    assert (file.reads, file.pages[1, 99], file.pages[1, 100]) == (2, 2, 0)
    with pytest.raises(DamagedPageError, match="Page 2 of"):
        file.read(np.array([2]))
    with pytest.raises(DamagedPageError, match="Page 2 of"):
        file.stream(0, 3)


@given(st.integers(0, 1000))
def test_sequences_come_back_as_written(tmp_path_factory, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("sequences")
    lengths = random.choice([0, 1, 30, 200, LONGEST], 60)
    written = [(random.integers(2**31, size=n) >> random.choice([0, 12, 25])).tolist() for n in lengths]
    write_sequences(written[:25], folder / "a")
    write_sequences(written[25:], folder / "b")
    store, rows = SequencePages([folder / "a", folder / "b"]), random.integers(60, size=40)

    def lists(ragged):
        return [part.tolist() for part in np.split(ragged.numbers, ragged.starts[1:-1])]

    assert lists(store.take(rows)) == [written[row] for row in rows]
    assert sum(file.reads for file in store.files) == len(set(store.pages_of(rows)))
    assert [sequence for _, run in store.scan() for sequence in lists(run)] == written
