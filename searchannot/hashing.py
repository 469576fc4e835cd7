"""Name a few facts by a short hash, which is the same in every process."""

import hashlib


def hash_of(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
