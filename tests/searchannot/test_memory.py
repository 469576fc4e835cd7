"""Commands collect garbage rarely, so a large array that only a cycle holds would stay for most of a run."""

import gc
import json
from contextlib import contextmanager

import numpy as np

import searchannot

LARGE = 1 << 16


@contextmanager
def arrays_in_cycles():
    """Yield a list, which afterwards has the shapes of the large arrays that cyclic garbage referred to."""
    shapes = []
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield shapes
        gc.collect()
        level = gc.garbage
        while level:  # The collector tracks neither arrays, nor the tuples and dictionaries that hold only those.
            level = [each for each in gc.get_referents(*level) if not gc.is_tracked(each)]
            arrays = (each for each in level if type(each) is np.ndarray)
            shapes += [a.shape for a in arrays if max(a.nbytes, getattr(a.base, "nbytes", 0)) > LARGE]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def test_an_array_in_a_cycle_is_noticed():
    with arrays_in_cycles() as shapes:
        cycle = [{"view": np.zeros(LARGE)[:2]}]
        cycle.append(cycle)
        del cycle
    assert shapes == [(2,)]


def test_build_and_mine_leave_no_large_array_to_the_collector(tmp_path):
    np.save(tmp_path / "base.npy", np.random.default_rng(0).standard_normal((700, 128), np.float32))
    words = ["heron", "reeds", "pond", "dune", "camel", "sand", "tram"]
    rows = ({"caption": f"A {words[n % 7]} by the {words[n % 5]}"} for n in range(700))
    (tmp_path / "base.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def build_and_mine(name):
        searchannot.build(tmp_path / "base.npy", tmp_path / name)
        searchannot.mine(tmp_path / name, tmp_path / f"{name}.jsonl", workers=1)

    build_and_mine("first")  # numba's compiler leaves cycles of its own, which hold its callers' frames.
    with arrays_in_cycles() as shapes:
        build_and_mine("second")
    assert shapes == []
