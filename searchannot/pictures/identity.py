"""Give a picture the identity by which records, output rows and decisions know it."""

import hashlib

IDENTITY_BYTES = 16


def identity_of(content: bytes) -> bytes:
    """Return a digest of a picture file."""
    return hashlib.sha256(content).digest()[:IDENTITY_BYTES]
