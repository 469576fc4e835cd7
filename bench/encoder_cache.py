"""Remember each picture's vector between benchmark runs, since encoding takes most of their time."""

import hashlib
import sqlite3
import threading

import numpy as np

from searchannot.encoders import load_encoder


class RememberingEncoder:
    def __init__(self, settings, folder):
        self._encoder, self._lock = load_encoder(settings), threading.Lock()
        self._recipe = f"{self._encoder.identity} {settings.precision}".encode()
        folder.mkdir(parents=True, exist_ok=True)
        self._vectors = sqlite3.connect(
            folder / "vectors.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._vectors.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)"
        )

    def __getattr__(self, name):
        return getattr(self._encoder, name)

    def key(self, picture):
        return hashlib.sha256(self._recipe + str(picture.size).encode() + picture.tobytes()).digest()

    def encode(self, picture):
        key = self.key(picture)
        with self._lock:
            known = self._vectors.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        if known:
            return np.frombuffer(known[0], np.float32)
        vector = self._encoder.encode(picture)
        with self._lock:
            self._vectors.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (key, vector.tobytes()))
        return vector
