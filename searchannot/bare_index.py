"""The index on bare vectors, under the product's name."""

from searchannot.indexing.errors import IndexingError
from searchannot.indexing.standalone import Index, Matches

__all__ = ["Index", "IndexingError", "Matches"]
