"""Encode a build's pictures in other processes, here or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from searchannot.batch.workers import Workers
from searchannot.encoders import Encoder, load_encoder
from searchannot.encoding import Encoded, digest_of, encode_items
from searchannot.errors import EncoderError
from searchannot.indexing.arrays import Floats
from searchannot.pictures import Content
from searchannot.pictures.padding import Size
from searchannot.settings import EncoderSettings
from searchannot.sources.item import Item

# A task holds this many pictures or vectors, or this many bytes.
_PICTURES, _VECTORS, _BYTES = 32, 256, 32 << 20
_Picture = tuple[Content, Size | None]


def in_tasks(items: Iterable[Item]) -> Iterator[list[Item]]:
    task: list[Item] = []
    size = 0
    for item in items:
        task.append(item)
        size += len(item.content) if isinstance(item.content, bytes) else 0
        if size >= _BYTES or len(task) >= (_PICTURES if size else _VECTORS):
            yield task
            task, size = [], 0
    if task:
        yield task


def encode_on(
    workers: Workers,
    settings: EncoderSettings,
    encoder: Encoder,
    items: Iterable[Item],
    is_known: Callable[[bytes], bool],
) -> Iterator[Encoded]:
    """As `encode_items` does. Only the bytes of the pictures that are not known go to the workers."""
    waiting: deque[list[tuple[Item, bytes, bool]]] = deque()

    def tasks() -> Iterator[list[_Picture]]:
        for task in in_tasks(items):
            digests = list(map(digest_of, task))
            waiting.append([(i, d, not (i.error or is_known(d))) for i, d in zip(task, digests, strict=True)])
            yield [(item.content, item.original_size) for item, _, wanted in waiting[-1] if wanted]

    for results in map(iter, workers.map(partial(_encode, settings, encoder.identity), tasks())):
        for item, digest, wanted in waiting.popleft():
            vector, error = next(results) if wanted else (None, None)
            yield Encoded(replace(item, error=error) if error else item, digest, vector)


def _encode(settings: EncoderSettings, identity: str, task: list[_Picture]) -> list[tuple[Floats | None, str | None]]:
    if (encoder := _loaded(settings)).identity != identity:
        raise EncoderError(f"A worker has another version of {settings.model}: {encoder.identity}, not {identity}.")
    items = (Item("", None, content, original_size=size) for content, size in task)
    return [(encoded.vector, encoded.item.error) for encoded in encode_items(items, encoder)]


_loaded = lru_cache(1)(load_encoder)
