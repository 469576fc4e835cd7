"""Decode and encode a stream of items on all cores, keeping their order."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat

from PIL import Image

from searchannot.encoders import BatchEncoder, Encoder
from searchannot.encoders.external import check_input
from searchannot.errors import PictureError
from searchannot.indexing.arrays import Floats
from searchannot.indexing.threads import ordered_map
from searchannot.pictures import load_picture
from searchannot.sources.item import Item

# Handing a task to a thread costs a good part of what a classic feature does, so quick items share a task.
_TASK_SECONDS, _TASK_ITEMS, _TASK_BYTES = 0.02, 32, 32 << 20


@dataclass(frozen=True)
class Encoded:
    """An item without its content. It has no vector if it failed, or if none was needed."""

    item: Item
    #: Of the file's bytes, so equal only for exact copies.
    digest: bytes = b""
    vector: Floats | None = None


_Job = tuple[Item, bytes, bool]


def digest_of(item: Item) -> bytes:
    content = item.content if item.vector is None else item.vector.tobytes()
    return hashlib.sha256(content).digest()[:16] if isinstance(content, bytes) else b""


def encode_items(
    items: Iterable[Item], encoder: Encoder, is_known: Callable[[bytes], bool] = lambda digest: False
) -> Iterator[Encoded]:
    """Encode each item, except those whose digest `is_known`, which is asked on the caller's thread.

    An item that carries a vector keeps it. Raises EncoderError if such a vector is not the encoder's kind.
    """
    batched = encoder if isinstance(encoder, BatchEncoder) and encoder.batch_size > 1 else None
    seconds_each = _TASK_SECONDS

    def is_full(task: list[_Job]) -> bool:
        if batched:
            return len(task) == batched.batch_size
        return len(task) == _TASK_ITEMS or len(task) * seconds_each >= _TASK_SECONDS

    def encode(task: list[_Job]) -> list[Encoded]:
        nonlocal seconds_each
        if batched:
            return _encode_batch(batched, task)
        start = time.thread_time()
        results = [_encode(encoder, encoder.encode, *job) for job in task]
        if encoded := sum(result.vector is not None for result in results):
            seconds_each = (time.thread_time() - start) / encoded
        return results

    def tasks() -> Iterator[list[_Job]]:
        task: list[_Job] = []
        size = 0
        for item in items:
            task.append((item, digest := digest_of(item), is_known(digest)))
            size += len(item.content) if isinstance(item.content, bytes) else _TASK_BYTES
            if is_full(task) or size >= _TASK_BYTES:
                yield task
                # A large file takes several places in the queue, which bounds the bytes that wait there.
                yield from repeat([], size // _TASK_BYTES - 1)
                task, size = [], 0
        yield task

    return (encoded for task in ordered_map(encode, tasks()) for encoded in task)


def _encode_batch(encoder: BatchEncoder, task: list[_Job]) -> list[Encoded]:
    results = [_encode(encoder, encoder.prepare, *job) for job in task]
    prepared = [result.vector for result in results if result.vector is not None]
    vectors = iter(encoder.encode_batch(prepared) if prepared else ())
    return [result if result.vector is None else replace(result, vector=next(vectors)) for result in results]


def _encode(
    encoder: Encoder, encode: Callable[[Image.Image], Floats], item: Item, digest: bytes, known: bool
) -> Encoded:
    vector, error = item.vector, item.error
    if not error:
        check_input(encoder.identity, item.key, None if vector is None else len(vector))
    if vector is None and not (known or error):
        try:
            vector = encode(load_picture(item.content, encoder.input_side, item.original_size))
        except PictureError as problem:
            error = str(problem)
    return Encoded(replace(item, content=b"", error=error), digest, vector)
