"""Open a matrix in a `.npy` or `.npz` file, to read it a few rows at a time."""

import io
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from searchannot.errors import SourceError
from searchannot.indexing.checks import check_shape
from searchannot.indexing.errors import IndexingError
from searchannot.sources.item import DAMAGE

ENDINGS = ".npy", ".npz"
#: DataComp's archives have the pictures' vectors by two models, as `b32_img` and `l14_img`, among other arrays.
_OF_PICTURES = "_img.npy"
# numpy refuses a header of over 10,000 bytes, but only after it has made room for the length that the file states.
_LONGEST_HEADER = 2**14
# zipfile raises RuntimeError for a password, and for a compression that it lacks.
_DAMAGE = *DAMAGE, BadZipFile, IndexingError, RuntimeError, SyntaxError, TokenError, TypeError, struct.error


class Matrix:
    """Reads rows from a stream. A map would hold its pages as the process's memory, and cannot be compressed."""

    def __init__(self, path: Path, file: IO[bytes], name: str | None = None) -> None:
        head = io.BytesIO(file.read(_LONGEST_HEADER))
        read_header = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
        shape, self._is_by_column, self.dtype = read_header(head)
        self.shape: tuple[int, ...] = (1,) * (2 - len(shape)) + shape
        #: The array's name, if it is in an archive.
        self.name = name
        self._path, self._file, self._start = path, file, head.tell()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        (start, stop, _), (length, width) = rows.indices(len(self)), self.shape
        with _reading(self._path):
            if self._is_by_column:
                return np.stack([self._values(column * length + start, stop - start) for column in range(width)], 1)
            return self._values(start * width, (stop - start) * width).reshape(-1, width)

    def check(self, size: int) -> None:
        """Raise unless a stream of `size` bytes holds vectors that can be read."""
        check_shape(self)
        if size < self._start + self.dtype.itemsize * self.shape[0] * self.shape[1]:
            raise ValueError(f"it is too short for the shape {self.shape}")
        if self._is_by_column and self.name:  # An archive is read again from its start for each step back.
            raise ValueError(f"{self.name} is in Fortran's order. Save it through numpy.ascontiguousarray")

    def _values(self, first: int, count: int) -> NDArray[Any]:
        self._file.seek(self._start + first * self.dtype.itemsize)
        return np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype, count)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


@contextmanager
def open_matrix(path: Path, dimensions: int | None = None, name: str | None = None) -> Iterator[Matrix]:
    """Yield a file's matrix. Of an archive's it is the one with this `name`, or these `dimensions`, or the widest."""
    with ExitStack() as opened:
        with _reading(path):
            if is_archive(path):
                archive = opened.enter_context(ZipFile(path))
                found = {
                    Matrix(path, opened.enter_context(archive.open(member)), member.filename[:-4]): member.file_size
                    for member in _of_pictures(archive)
                }
            else:
                found = {Matrix(path, opened.enter_context(path.open("rb"))): path.stat().st_size}
            matrix = max(found, key=lambda own: (own.name == name, own.shape[1] == dimensions, own.shape[1]))
            matrix.check(found[matrix])
        yield matrix


def _of_pictures(archive: ZipFile) -> list[ZipInfo]:
    members = archive.infolist()
    if len(members) != 1 and not (members := [own for own in members if own.filename.endswith(_OF_PICTURES)]):
        found = ", ".join(name.removesuffix(".npy") for name in archive.namelist()[:20]) or "nothing"
        raise ValueError(f"it must hold one array, or the pictures' under a name that ends in _img, but holds {found}")
    return members


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        ending = ENDINGS[is_archive(path)]
        raise SourceError(f"{path} is cut off, or is not a {ending} matrix with one vector a row: {error}") from None
