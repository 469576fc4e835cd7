"""The index on bare vectors, under the product's name."""

from indexing.errors import IndexingError
from indexing.standalone import Index, Matches

__all__ = ["Index", "IndexingError", "Matches"]
