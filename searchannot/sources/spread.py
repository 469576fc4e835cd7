"""Let a cluster's workers read remote shards, so that no picture passes through the process that leads them.

A worker reads a shard, and returns its items with a fingerprint in place of each picture. Whichever worker then
encodes a picture fetches it by its location. Tasks stay small, and a picture that is known is never fetched again.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby

from searchannot.addresses import Address
from searchannot.errors import RemoteError
from searchannot.sources import contents_at
from searchannot.sources.item import Fingerprint, Item, unfolded
from searchannot.sources.registry import fetcher_of
from searchannot.workers import Workers


def unfolded_on(workers: Workers, items: Iterator[Item]) -> Iterator[Item]:
    """Do what `unfolded` does, with the remote shards read by the workers."""
    for is_remote, run in groupby(items, _is_remote_shard):
        if not is_remote:
            yield from unfolded(run)
            continue
        for shard, inside in workers.map(_fingerprinted, ((shard, shard) for shard in run)):
            yield from unfolded([shard]) if inside is None else inside


def with_contents(items: list[Item]) -> list[Item]:
    """Return the items, with the picture in place of each fingerprint."""
    absent = (item.location for item in items if item.fingerprint and item.location)
    found = {item.location: item.content for item in contents_at(absent, is_patient=True)}

    def filled(item: Item) -> Item:
        whole = replace(item, content=found.get(item.location, b""), fingerprint=None)
        if item.fingerprint and item.location and whole.digest != item.fingerprint.digest:
            raise RemoteError(f"{item.location.file} changed while it was being read. Run the same command to go on.")
        return whole

    return [filled(item) if item.fingerprint else item for item in items]


def _is_remote_shard(item: Item) -> bool:
    return bool(item.shard and item.location and isinstance(item.location.file, Address))


def _fingerprinted(shard: Item) -> list[Item] | None:
    """Return a shard's items without their pictures, or None if those cannot be fetched a few at a time."""
    can_seek = cache(lambda path: not (kind := fetcher_of(path)) or kind.can_seek(path))
    if not (shard.location and can_seek(shard.location.file)):
        return None
    items = []
    for item in unfolded([shard]):
        if item.location and not item.error:
            if not can_seek(item.location.file):
                return None
            item = replace(item, content=b"", fingerprint=Fingerprint.of(item))
        items.append(item)
    return items
