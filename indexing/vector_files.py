"""Open the files that vectors are shared in, without loading them where the format allows."""

import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .arrays import Vectors
from .checks import check_shape, checked_path
from .errors import IndexingError

HDF5 = (".hdf5", ".h5")
# These begin with the count and the dimensions, and in those each row begins with the dimensions.
_COUNTED, _PREFIXED = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1"}, {".fvecs": "<f4", ".bvecs": "u1"}
_SUFFIXES = (".npy", ".npz", *_PREFIXED, *_COUNTED, *HDF5)
_NAMED_ARRAY = re.compile(r"(.+\.npz):(.+)", re.IGNORECASE)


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


def is_vector_file(path: Path) -> bool:
    return _file_and_array(path)[0].suffix.lower() in _SUFFIXES


def open_vectors(path: Path, part: str = "train") -> Vectors:
    """Open a file of vectors.

    `part` is "train" or "test", for a file that has both. An array of an .npz can be named as FILE.npz:NAME.
    """
    path, name = _file_and_array(checked_path(path))
    if not path.is_file():
        raise IndexingError(
            f"{path} is a folder, not a file of vectors." if path.is_dir() else f"{path} does not exist."
        )
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise IndexingError(f"Expected a file of vectors, ending in one of {', '.join(_SUFFIXES)}. Got {path}.")
    try:
        if not path.stat().st_size:
            raise ValueError("it is empty")
        if suffix in HDF5:
            vectors = _open_hdf5(path, part)
        elif suffix == ".npz":
            vectors = _load_npz(path, name, part)
        elif suffix == ".npy":
            vectors = _open_npy(path)
        else:
            vectors = _open_counted(path, suffix) if suffix in _COUNTED else _open_prefixed(path, suffix)
        check_shape(vectors)
    except (ValueError, OSError, BadZipFile, zlib.error, IndexingError) as error:
        raise IndexingError(f"Cannot read {path} as {suffix}: {str(error).rstrip('.')}.") from error
    return vectors


def _file_and_array(path: Path) -> tuple[Path, str | None]:
    named = _NAMED_ARRAY.fullmatch(path.name)
    return (path.with_name(named[1]), named[2]) if named else (path, None)


def _open_npy(path: Path) -> Vectors:
    with path.open("rb") as file:
        is_first = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
        offset = file.tell()
    if dtype.hasobject:
        raise ValueError("it holds Python objects, not numbers")
    if path.stat().st_size < offset + math.prod(shape) * dtype.itemsize:
        raise ValueError("it is cut off")
    return _Mapped(path, shape, dtype, offset, fortran=fortran)


def _load_npz(path: Path, name: str | None, part: str) -> Vectors:
    """Load an array of an .npz. No other format is loaded whole, but this one may be compressed."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        if (name := name or (arrays.files[0] if len(arrays.files) == 1 else part)) not in arrays.files:
            raise ValueError(f"it has no array {name}. Give {path.name}:NAME, with one of {', '.join(arrays.files)}")
        return np.asarray(arrays[name])


def _open_counted(path: Path, suffix: str) -> Vectors:
    dtype, size = np.dtype(_COUNTED[suffix]), path.stat().st_size - 8
    if size < 0:
        raise ValueError("it is too short for a header")
    count, dimensions = np.fromfile(path, "<u4", 2).tolist()
    if count * (row_bytes := dimensions * dtype.itemsize) == size:
        return _Mapped(path, (count, dimensions), dtype, offset=8)
    says = f"its header says {count:,} vectors of {dimensions:,} dimensions"
    if count * dimensions and size / (count * dimensions) in (1, 2, 4, 8):
        raise ValueError(
            f"{says}, and its size fits {size // (count * dimensions)}-byte values, not {dtype.itemsize}-byte. "
            "Is the suffix wrong? If it is a slice of a larger file, put the slice's count in its first 4 bytes"
        )
    if not 0 < row_bytes <= size:
        raise ValueError(f"{says}, but it has only {size:,} bytes of values. Is it in another format?")
    if size % row_bytes:
        raise ValueError(f"{says}, but it ends in the middle of vector {size // row_bytes:,}. Is it cut off?")
    raise ValueError(
        f"{says}, but it holds {size // row_bytes:,}. "
        "If it is a slice of a larger file, put the slice's count in its first 4 bytes"
    )


def _open_prefixed(path: Path, suffix: str) -> Vectors:
    dtype, size = np.dtype(_PREFIXED[suffix]), path.stat().st_size
    dimensions = int(np.fromfile(path, "<u4", 1).sum())
    count, extra = divmod(size, row_bytes := 4 + dimensions * dtype.itemsize)
    if not count or np.fromfile(path, "<u4", 1, offset=(count - 1) * row_bytes)[0] != dimensions:
        raise ValueError(f"it is not made of rows of {dimensions:,} dimensions, as it begins. Is it in another format?")
    if extra:
        raise ValueError(f"it ends in the middle of vector {count:,}. Is it cut off?")
    return _Mapped(path, (count, dimensions), dtype, padding=4 // dtype.itemsize)


def _open_hdf5(path: Path, part: str) -> Vectors:
    import h5py

    file = h5py.File(path, "r")
    if not isinstance(file.get(part), h5py.Dataset):
        raise ValueError(f"it has no dataset {part}, as ann-benchmarks' files do. It holds: {', '.join(file)}")
    vectors: Vectors = file[part]
    distance = file.attrs.get("distance", "euclidean")
    distance = distance.decode() if isinstance(distance, bytes) else distance
    if distance not in ("euclidean", "angular"):
        raise ValueError(f"its distance is {distance}, and only euclidean and angular are supported")
    return _UnitLength(vectors, vectors.shape) if distance == "angular" else vectors
