"""Decode and encode a stream of items on all cores, keeping their order."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from indexing.arrays import Floats
from indexing.threads import core_count, ordered_map
from searchannot.encoders import Encoder
from searchannot.errors import PictureError
from searchannot.pictures import load_picture
from searchannot.sources.item import Item


@dataclass(frozen=True)
class Encoded:
    """An item without its content. It has no vector if it failed, or if none was needed."""

    item: Item
    #: Of the file's bytes, so equal only for exact copies.
    digest: bytes = b""
    vector: Floats | None = None


def digest_of(item: Item) -> bytes:
    return hashlib.sha256(item.content).digest()[:16] if isinstance(item.content, bytes) else b""


def encode_items(
    items: Iterable[Item], encoder: Encoder, is_known: Callable[[bytes], bool] = lambda digest: False
) -> Iterator[Encoded]:
    """Encode each item, except those whose digest `is_known`, which is asked on the caller's thread."""

    def encode(job: tuple[Item, bytes, bool]) -> Encoded:
        item, digest, known = job
        vector, error = None, item.error
        if not (known or error):
            try:
                vector = encoder.encode(load_picture(item.content, encoder.input_side))
            except PictureError as problem:
                error = str(problem)
        return Encoded(replace(item, content=b"", error=error), digest, vector)

    jobs = ((item, digest := digest_of(item), is_known(digest)) for item in items)
    return ordered_map(encode, jobs, ahead=4 * core_count())
