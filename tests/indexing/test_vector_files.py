import io
import struct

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
    "a.u8bin": lambda path: path.write_bytes(b"\7\0\0\0\5\0\0\0" + bytes(range(1, 36))),
    "a.i8bin": lambda path: path.write_bytes(b"\7\0\0\0\5\0\0\0" + bytes(range(1, 36))),
    "a.npz": lambda path: np.savez(path, BASE),
    "compressed.npz": lambda path: np.savez_compressed(path, test=-BASE, train=BASE),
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


def test_bytes_are_signed_as_the_suffix_says(tmp_path):
    for name, value in (("a.u8bin", 255), ("a.i8bin", -1)):
        (tmp_path / name).write_bytes(struct.pack("<IIB", 1, 1, 255))
        assert open_vectors(tmp_path / name)[:].tolist() == [[value]]


def test_an_array_of_an_npz_can_be_named(tmp_path):
    np.savez(tmp_path / "a.npz", l14_img=BASE, l14_txt=-BASE)
    assert open_vectors(tmp_path / "a.npz:l14_txt")[:].tolist() == (-BASE).tolist()
    with pytest.raises(IndexingError, match=r"Give a\.npz:NAME, with one of l14_img, l14_txt"):
        open_vectors(tmp_path / "a.npz")


def saved(save, array):
    save(file := io.BytesIO(), array)
    return file.getvalue()


FAULTS = {
    "slice.fbin": (struct.pack("<II", 1000, 5) + BASE.tobytes(), "says 1,000 vectors of 5 dimensions, but it holds 7"),
    "bytes.fbin": (struct.pack("<II", 7, 5) + bytes(35), "fits 1-byte values, not 4-byte"),
    "cut.u8bin": (struct.pack("<II", 7, 5) + bytes(33), "middle of vector 6"),
    "text.i8bin": (b"1 2 3\n4 5 6\n", "another format"),
    "short.fbin": (b"\7\0", "too short for a header"),
    "counted.fvecs": (struct.pack("<II", 7, 5) + BASE.tobytes(), "another format"),
    "short.fvecs": (b"\7", "another format"),
    "empty.npy": (b"", "it is empty"),
    "cut.npy": (saved(np.save, BASE)[:-8], "it is cut off"),
    "flat.npy": (saved(np.save, BASE[0]), r"one vector a row, got float32 of shape \(5,\)"),
    "words.npz": (saved(np.savez, np.array([["a"]])), "matrix of numbers"),
    "pickled.npz": (saved(np.savez, np.array([[{}]])), "Object arrays cannot be loaded"),
    "text.npz": (b"hello", "not a zip file"),
    "truth.ivecs": (bytes(8), "ending in one of"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_an_error_names_the_file_and_the_cause(tmp_path, name):
    content, cause = FAULTS[name]
    with pytest.raises(IndexingError, match=f"{name} does not exist"):
        open_vectors(tmp_path / name)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(IndexingError, match=cause) as caught:
        open_vectors(tmp_path / name)
    assert name in str(caught.value)
