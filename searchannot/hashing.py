"""Short hashes, which are the same in every process and on every machine."""

import hashlib
from pathlib import Path


def hash_of(*facts: object) -> str:
    """Return a name for a few plain values, in hexadecimal."""
    return digest_of(ascii(facts).encode()).hex()


def digest_of(content: bytes) -> bytes:
    """Return the first 16 bytes of the content's SHA-256."""
    return hashlib.sha256(content).digest()[:16]


def checksum(path: Path) -> str:
    """Return a file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
