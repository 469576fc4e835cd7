"""Hold a few encoded pictures in memory, so that a slider or a decision does not encode them again."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import replace

from searchannot.api import Collection
from searchannot.inputs import Query
from searchannot.pictures import shrunk


class Recent:
    """The least lately used are let go. Each has only a small copy of its content."""

    def __init__(self, most: int) -> None:
        self._queries, self._most, self._lock = OrderedDict[Hashable, Query](), most, threading.Lock()

    def get(self, collection: Collection, key: Hashable) -> Query | None:
        with self._lock:
            if query := self._queries.get(key := (key, collection.store.manifest.encoder)):
                self._queries.move_to_end(key)
            return query

    def put(self, collection: Collection, key: Hashable, query: Query) -> Query:
        query = replace(query, content=None if query.content is None else shrunk(query.content))
        with self._lock:
            self._queries[key := (key, collection.store.manifest.encoder)] = query
            self._queries.move_to_end(key)
            if len(self._queries) > self._most:
                self._queries.popitem(last=False)
        return query

    def drop(self, collection: Collection, key: Hashable) -> None:
        with self._lock:
            self._queries.pop((key, collection.store.manifest.encoder), None)
