"""Decode and encode a stream of items, on this machine's cores or on other workers, keeping their order."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np

from searchannot.encoders import BatchEncoder, Encoder, external, has_weights, load_encoder
from searchannot.errors import EncoderError, PictureError, SettingsError
from searchannot.hashing import digest_of
from searchannot.indexing.arrays import Floats
from searchannot.indexing.threads import ordered_map
from searchannot.pictures import load_picture, load_pixels
from searchannot.pictures.identity import identity_of
from searchannot.pictures.sketches import sketch_of
from searchannot.settings import EncoderSettings
from searchannot.sources.item import Item
from searchannot.sources.spread import with_contents
from searchannot.workers import Workers, in_tasks

# A task holds at most this many pictures or vectors, and about this many bytes.
_TASK_PICTURES, _TASK_VECTORS, _TASK_BYTES = 32, 256, 32 << 20
# Handing a task to a thread costs a good part of what a classic feature does, so quick items share a task.
_THREAD_SECONDS = 0.02


@dataclass(frozen=True)
class Encoded:
    """An item on its way through the encoder. It has no vector afterwards if it failed, or if none was needed."""

    item: Item
    #: Empty for pixels in memory, which only their vector can identify.
    identity: bytes = b""
    vector: Floats | None = None
    is_needed: bool = True
    #: Whether a picture that is encoded also gets a sketch, as a collection's own do, and that sketch.
    is_sketched: bool = False
    sketch: bytes | None = None


def item_identity(item: Item) -> bytes:
    """Return the identity of an item's file, or of its vector if it was made elsewhere."""
    if item.vector is not None:
        return digest_of(item.vector.tobytes())
    if item.fingerprint:
        return item.fingerprint.identity
    return identity_of(item.content) if isinstance(item.content, bytes) and not item.error else b""


def vector_identity(vector: Floats) -> bytes:
    """Return the identity of a picture that has no file: a digest of its vector, as a collection stores it."""
    return digest_of(vector.astype("<f2").tobytes())


def comparable(item: Item, encoder: str) -> Item:
    """Return an item with its vector made elsewhere, if it has one, at length 1 like those of the named encoder.

    An unknown model's vector stays as it is. An identity is of the vector as it was given, so take that first.
    """
    if item.vector is None or item.error or external.dimensions_in(encoder):
        return item
    if not item.vector.any():
        return replace(item, vector=None, error="the vector is all zeros, which no picture's is")
    return replace(item, vector=external.unit(item.vector))


def task_share(item: Item) -> float:
    """Return how much of a worker's task an item fills."""
    size = len(item.content) if isinstance(item.content, bytes) else _TASK_BYTES
    size = item.fingerprint.size if item.fingerprint else size
    return max(size / _TASK_BYTES, 1 / (_TASK_PICTURES if size else _TASK_VECTORS))


def encode_items(
    items: Iterable[Item], encoder: Encoder, identify: Callable[[Item], bytes] = item_identity
) -> Iterator[Encoded]:
    """Encode each item on this machine's threads. One that carries a vector needs no encoding."""
    return encode_here((Encoded(item, identify(item)) for item in items), encoder)


def encode_here(stream: Iterable[Encoded], encoder: Encoder) -> Iterator[Encoded]:
    """Give a vector to each that needs one, on threads, and let go of its content."""
    batched = encoder if isinstance(encoder, BatchEncoder) and encoder.batch_size > 1 else None
    seconds_each = _THREAD_SECONDS

    def share(encoded: Encoded) -> float:
        own = task_share(encoded.item)
        if batched:
            return max(own if own > 1 / _TASK_PICTURES else 0, 1 / batched.batch_size)
        return max(own, min(seconds_each / _THREAD_SECONDS, 1))

    def encode(task: list[Encoded]) -> list[Encoded]:
        nonlocal seconds_each
        if batched:
            return _encode_batch(batched, task)
        start = time.thread_time()
        results = [_encode(encoder, encoder.encode, encoded) for encoded in task]
        if count := sum(result.vector is not None for result in results):
            seconds_each = (time.thread_time() - start) / count
        return results

    # A large file takes several turns in the queue, which bounds the bytes that wait there.
    padded = ([task, *[[]] * int(task_share(task[-1].item) - 1)] for task in in_tasks(stream, share))
    return chain.from_iterable(ordered_map(encode, chain.from_iterable(padded)))


def uses_cluster(workers: Workers, *, own_encoder: bool) -> bool:
    """Return whether a cluster is to encode. Raises SettingsError if it would need the caller's own encoder."""
    if workers.scheduler and own_encoder:
        raise SettingsError("An encoder of your own cannot be sent to a cluster. Leave out the scheduler.")
    return bool(workers.scheduler)


def is_portable(workers: Workers, settings: EncoderSettings, *, own_encoder: bool) -> bool:
    """Return whether other processes may encode. On one machine, threads share a model and spread it well."""
    return uses_cluster(workers, own_encoder=own_encoder) or (not own_encoder and not has_weights(settings.model))


def encode_on(
    stream: Iterable[Encoded], workers: Workers, settings: EncoderSettings, identity: str
) -> Iterator[Encoded]:
    """Do what `encode_here` does, on a cluster's workers. Only pictures that need a vector are sent and sketched."""

    def message(task: list[Encoded]) -> list[Item]:
        wanted = (e.item for e in task if e.is_needed and not e.item.error)
        return [_bare(item) for item in wanted]

    tasks = ((task, message(task)) for task in in_tasks(stream, lambda encoded: task_share(encoded.item)))
    for task, results in workers.map(partial(_encode_message, settings, identity), tasks):
        remaining = iter(results)
        for encoded in task:
            is_sent = encoded.is_needed and not encoded.item.error
            vector, sketch, error = next(remaining) if is_sent else (encoded.vector, None, None)
            item = replace(encoded.item, error=error) if error else encoded.item
            yield Encoded(item, encoded.identity, vector, sketch=sketch)


# The threads of a worker would otherwise each load a model of their own.
_loaded, _loading = lru_cache(1)(load_encoder), threading.Lock()


def _encode_message(
    settings: EncoderSettings, identity: str, items: list[Item]
) -> list[tuple[Floats | None, bytes | None, str | None]]:
    with _loading:
        encoder = _loaded(settings, identity)
    if encoder.identity != identity:
        raise EncoderError(f"A worker has another version of {settings.model}: {encoder.identity}, not {identity}.")
    stream = (Encoded(item, is_sketched=True) for item in with_contents(items))
    return [(e.vector, e.sketch, e.item.error) for e in encode_here(stream, encoder)]


def _bare(item: Item) -> Item:
    """Return as much of an item as a worker needs to encode it."""
    location = item.location if item.fingerprint else None
    return Item("", location, item.content, original_size=item.original_size, fingerprint=item.fingerprint)


def _encode_batch(encoder: BatchEncoder, task: list[Encoded]) -> list[Encoded]:
    results = [_encode(encoder, encoder.prepare, encoded) for encoded in task]
    prepared = {n: e.vector for n, e in enumerate(results) if e.vector is not None and e.item.vector is None}
    vectors = dict(zip(prepared, encoder.encode_batch([*prepared.values()]) if prepared else (), strict=True))
    return [Encoded(e.item, e.identity, vectors.get(n, e.vector), sketch=e.sketch) for n, e in enumerate(results)]


def _encode(encoder: Encoder, encode: Callable[[Any], Floats], encoded: Encoded) -> Encoded:
    item = comparable(encoded.item, encoder.identity)
    vector, sketch, error = item.vector, None, item.error
    if vector is None and encoded.is_needed and not error:
        try:
            # An encoder of ours that `takes_pixels` reads an array as it would a picture.
            load = load_pixels if getattr(encoder, "takes_pixels", False) else load_picture
            vector = encode(picture := load(item.content, encoder.input_side, item.original_size))
            if encoded.is_sketched and isinstance(item.content, bytes):
                sketch = sketch_of(np.asarray(picture), item.content)
        except PictureError as problem:
            error = str(problem)
    return Encoded(item.changed(content=b"", error=error), encoded.identity, vector, sketch=sketch)
