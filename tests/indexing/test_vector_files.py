import h5py
import numpy as np
import pytest
from faiss.contrib.vecs_io import fvecs_write

from searchannot.indexing.errors import IndexingError
from searchannot.indexing.vector_files import open_vectors

BASE = np.arange(1, 36, dtype=np.float32).reshape(7, 5)


def write_hdf5(path, distance):
    with h5py.File(path, "w") as file:
        file["train"], file["test"], file.attrs["distance"] = BASE, BASE[:2], distance


WRITERS = {
    "a.npy": lambda path: np.save(path, BASE),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(BASE, ">f8")),
    "a.fvecs": lambda path: fvecs_write(str(path), BASE),
    "a.bvecs": lambda path: path.write_bytes(b"".join(b"\5\0\0\0" + bytes(map(int, row)) for row in BASE)),
    "a.FBIN": lambda path: path.write_bytes(b"\7\0\0\0\5\0\0\0" + BASE.tobytes()),
    "a.hdf5": lambda path: write_hdf5(path, "euclidean"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_rows_and_says_if_it_is_cut_off(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    vectors = open_vectors(path)
    assert (vectors.shape, vectors[2:99].tolist()) == ((7, 5), BASE[2:].tolist())
    (cut := tmp_path / f"cut-{name}").write_bytes(path.read_bytes()[:-3])
    with pytest.raises(IndexingError, match=f"Cannot read .*cut-{name}"):
        open_vectors(cut)


def test_an_angular_benchmark_is_normalised_and_others_are_refused(tmp_path):
    write_hdf5(tmp_path / "a.h5", "angular")
    assert np.linalg.norm(open_vectors(tmp_path / "a.h5", "test")[:9], axis=1) == pytest.approx([1, 1])
    write_hdf5(tmp_path / "b.h5", "hamming")
    with pytest.raises(IndexingError, match="hamming"):
        open_vectors(tmp_path / "b.h5")
