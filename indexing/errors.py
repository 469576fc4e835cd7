"""What can go wrong with an index."""


class IndexingError(Exception):
    """Unusable vectors or arguments, or an index that cannot be read."""


class DamagedPageError(IndexingError):
    """A page does not match its checksum."""
