"""Build one segment of the index, in bounded memory whatever its size."""

from collections.abc import Callable, Iterator
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Bytes, Floats, Ints, Vectors, chunks
from .checks import check_shape, check_values
from .code_size import choose_code_bytes
from .directory import Directory
from .frame import REGION_PAGES, Partition, arrange, encode_frame
from .kd_split import KdSplit
from .kmeans import KMeans
from .layout import Layout
from .pages import write_pages
from .regions import Block, sort_into_blocks
from .segment import KMEANS, LABELS, VA, VECTORS, Segment
from .threads import core_count, one_blas_thread, ordered_map
from .vector_pages import VectorPages, write_vectors

# Bounds on memory, in numbers of 4 bytes: for the training sample, and for one block.
_SAMPLE_VALUES, _BLOCK_VALUES = 1 << 24, 1 << 25
_MOST_BLOCKS_AT_ONCE = 4
# A frame's rotation takes dimensions² numbers, so it must serve many rows for each dimension.
_FRAME_ROWS_PER_DIMENSION = 256
# The directory may spend this much on the cells of one page: a fraction of the page itself.
_CELL_BYTES = {KMEANS: 1600, VA: 320}


def build_segment(
    vectors: Vectors,
    folder: Path,
    *,
    coded: bool = True,
    code_bytes: int | None = None,
    advance: Callable[[int], None] = lambda rows: None,
) -> Ints:
    """Write both members and the full vectors into `folder`. Returns each row's position in `vectors`.

    The k-means member's pages hold codes if `coded`, else whole points. `advance` hears of the rows
    as they are written, each once for each member.
    """
    check_shape(vectors)
    count, dimensions = vectors.shape
    dtype = np.dtype(np.float16 if vectors.dtype in (np.float16, np.uint8, np.int8) else np.float32)
    sample = _checked_sample(vectors)
    code_bytes = min(code_bytes or choose_code_bytes(sample), dimensions)
    kmeans = Layout.coded(code_bytes, with_rows=False) if coded else Layout.whole(dimensions * dtype.itemsize)
    va = Layout.coded(code_bytes, with_rows=True)

    # Trained now, the partitions need not keep the sample while the blocks take their memory.
    in_kmeans, in_va = KMeans(sample, _region_count(vectors, kmeans)), KdSplit(sample, _region_count(vectors, va))
    del sample

    labels, done = np.empty(count, np.uint32), 0
    with write_vectors(folder / VECTORS) as writer:
        for rows, ordered in _write_member(vectors, in_kmeans, kmeans, dtype, folder / KMEANS):
            writer.append(ordered)
            labels[done : done + len(rows)] = rows
            done += len(rows)
            advance(len(rows))
    np.save(folder / LABELS, labels)
    # Built from the vectors in their new order, the VA+ member stores the k-means member's rows.
    stored = VectorPages([folder / VECTORS], [count], dimensions, dtype)
    for rows, _ in _write_member(stored, in_va, va, dtype, folder / VA):
        advance(len(rows))
    Segment(count, dimensions, dtype.name, kmeans, va).save(folder)
    return labels


def _checked_sample(vectors: Vectors) -> Floats:
    count, dimensions = vectors.shape
    size = min(count, _SAMPLE_VALUES // dimensions)
    rows = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    sample = np.empty((size, dimensions), np.float32)
    for start, chunk in chunks(vectors):
        check_values(chunk, start)
        run = slice(*np.searchsorted(rows, [start, start + len(chunk)]))
        sample[run] = chunk[rows[run] - start]
    return sample


def _region_count(vectors: Vectors, layout: Layout) -> int:
    """Return how many regions to fit. Each needs a few sample points, so past that they grow and are cut later."""
    count, dimensions = vectors.shape
    return max(1, min(count // (REGION_PAGES * layout.capacity), _SAMPLE_VALUES // dimensions // 16))


def _write_member(
    vectors: Vectors, partition: Partition, layout: Layout, dtype: np.dtype[Any], stem: Path
) -> Iterator[tuple[Ints, NDArray[Any]]]:
    """Write a member's pages and directory. Yields the rows and vectors in the order written."""
    dimensions = vectors.shape[1]
    cells_per_page = max(1, _CELL_BYTES[stem.name] // (dimensions + 12))

    def encode(block: Block) -> tuple[Ints, NDArray[Any], Directory, Bytes, Bytes]:
        arranged = arrange(block, partition, layout.capacity, cells_per_page)
        ordered = block.vectors[arranged.order].astype(dtype, copy=False)
        coded = encode_frame(ordered, arranged, layout.code_bytes)
        return block.rows[arranged.order], ordered, *coded

    most_rows = _BLOCK_VALUES // dimensions
    block_rows = min(most_rows, _FRAME_ROWS_PER_DIMENSION * dimensions * (1 if stem.name == KMEANS else 16))
    blocks = sort_into_blocks(vectors, partition.assign, block_rows, most_rows, stem.parent)
    frames = []
    with (
        write_pages(stem.with_suffix(".pages")) as pages,
        one_blas_thread(),
    ):
        ahead = min(core_count() + 1, _MOST_BLOCKS_AT_ONCE)
        for rows, ordered, frame, gains, codes in ordered_map(encode, blocks, ahead=ahead):
            for page in starmap(slice, pairwise(frame.point_starts[frame.cell_starts])):
                content = (
                    layout.pack(gains[page], codes[page], rows[page]) if layout.code_bytes else ordered[page].tobytes()
                )
                pages.write(content)
            frames.append(frame)
            yield rows, ordered
            del ordered  # Or it would stay while the next is awaited.
    Directory.join(frames).save(stem.with_suffix(".npz"))
