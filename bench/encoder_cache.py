"""Remember each picture's and each sentence's vector between runs, since encoding takes most of their time."""

import hashlib
import sqlite3
import threading
from functools import cached_property

import numpy as np

from searchannot.encoders import load_encoder

# An interrupted run loses no more sentences than this.
_SENTENCES_AT_ONCE = 64


class RememberingEncoder:
    def __init__(self, settings, folder):
        self._encoder, self._memory = load_encoder(settings), _Memory(folder, settings.precision)
        self.identity, self.input_side = self._encoder.identity, self._encoder.input_side
        self.revision = getattr(self._encoder, "revision", None)

    def encode(self, picture):
        content = str(picture.size).encode() + picture.tobytes()
        if (vector := self._memory.get(self.identity, content)) is None:
            self._memory.put(self.identity, content, vector := self._encoder.encode(picture))
        return vector

    @cached_property
    def text_tower(self):
        tower = getattr(self._encoder, "text_tower", None)
        return tower and _RememberingTower(tower, self._memory)


class _RememberingTower:
    def __init__(self, tower, memory):
        self._tower, self._memory, self.identity = tower, memory, tower.identity

    def __call__(self, sentence):
        return self.read([sentence])[0]

    def read(self, sentences):
        vectors = {sentence: self._memory.get(self.identity, sentence.encode()) for sentence in sentences}
        new = [sentence for sentence, vector in vectors.items() if vector is None]
        for start in range(0, len(new), _SENTENCES_AT_ONCE):
            some = new[start : start + _SENTENCES_AT_ONCE]
            for sentence, vector in zip(some, self._tower.read(some), strict=True):
                self._memory.put(self.identity, sentence.encode(), vector)
                vectors[sentence] = vector
        return np.array([vectors[sentence] for sentence in sentences]) if vectors else self._tower.read([])


class _Memory:
    def __init__(self, folder, precision):
        folder.mkdir(parents=True, exist_ok=True)
        self._precision, self._lock = precision, threading.Lock()
        self._vectors = sqlite3.connect(folder / "vectors.sqlite", 60, isolation_level=None, check_same_thread=False)
        self._vectors.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)"
        )

    def get(self, identity, content):
        key = self._key(identity, content)
        with self._lock:
            known = self._vectors.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        return known and np.frombuffer(known[0], np.float32)

    def put(self, identity, content, vector):
        key = self._key(identity, content)
        with self._lock:
            self._vectors.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (key, vector.tobytes()))

    def _key(self, identity, content):
        return hashlib.sha256(f"{identity} {self._precision}".encode() + content).digest()
