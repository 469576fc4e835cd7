"""Open the files that vectors are shared in, without loading them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Vectors
from .errors import IndexingError

HDF5 = (".hdf5", ".h5")
SUFFIXES = (".npy", ".fvecs", ".bvecs", ".fbin", *HDF5)


@dataclass(frozen=True)
class _Mapped:
    """Rows of `padding` unused values and then a vector. Each slice is mapped anew, and so let go."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0
    padding: int = 0
    fortran: bool = False

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        shape = self.shape[0], self.padding + self.shape[1]
        whole = np.memmap(self.path, self.dtype, "r", self.offset, shape, "F" if self.fortran else "C")
        return np.array(whole[rows, self.padding :], order="C")


@dataclass(frozen=True)
class _UnitLength:
    """On unit vectors, Euclidean distance ranks as the angle does."""

    vectors: Vectors
    shape: tuple[int, ...]
    dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        chunk = self.vectors[rows].astype(np.float32)
        return np.asarray(chunk / np.maximum(np.linalg.norm(chunk, axis=1, keepdims=True), np.float32(1e-30)))


def open_vectors(path: Path, part: str = "train") -> Vectors:
    """`part` is the dataset to read, "train" or "test", if this is an ann-benchmarks HDF5 file."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES or not path.is_file():
        raise IndexingError(f"Expected a file of vectors ({', '.join(SUFFIXES)}) at {path}.")
    try:
        if suffix in HDF5:
            return _open_hdf5(path, part)
        if suffix == ".npy":
            array = np.lib.format.open_memmap(path, "r")
            return _Mapped(path, array.shape, array.dtype, array.offset, fortran=not array.flags.c_contiguous)
        return _open_headed(path, suffix)
    except (ValueError, OSError, KeyError) as error:
        raise IndexingError(f"Cannot read {path} as {suffix}: {error}.") from error


def _open_headed(path: Path, suffix: str) -> Vectors:
    """.fbin begins with the count and the dimensions. In .fvecs and .bvecs, each row begins with the latter."""
    dtype, size = np.dtype("u1" if suffix == ".bvecs" else "<f4"), path.stat().st_size
    first, second = np.fromfile(path, "<u4", 2).tolist() if size >= 8 else (0, 0)
    if suffix == ".fbin":
        vectors = _Mapped(path, (first, second), dtype, offset=8)
    else:
        vectors = _Mapped(path, (size // (4 + first * dtype.itemsize), first), dtype, padding=4 // dtype.itemsize)
    count, dimensions = vectors.shape
    if vectors.offset + count * (vectors.padding + dimensions) * dtype.itemsize != size:
        raise ValueError(
            f"its header says {dimensions:,} dimensions, which its {size:,} bytes do not fit. Is it cut off?"
        )
    return vectors


def _open_hdf5(path: Path, part: str) -> Vectors:
    import h5py

    file = h5py.File(path, "r")
    vectors: Vectors = file[part]
    distance = file.attrs.get("distance", "euclidean")
    distance = distance.decode() if isinstance(distance, bytes) else distance
    if distance not in ("euclidean", "angular"):
        raise ValueError(f"its distance is {distance}, and only euclidean and angular are supported")
    return _UnitLength(vectors, vectors.shape) if distance == "angular" else vectors
