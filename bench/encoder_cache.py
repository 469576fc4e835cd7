"""Remember each picture's and each phrase's vector between runs, since encoding takes most of their time."""

import hashlib
import sqlite3
import threading

import numpy as np

from searchannot.encoders import load_encoder


class RememberingEncoder:
    def __init__(self, settings, folder):
        self._encoder, self._lock = load_encoder(settings), threading.Lock()
        self._precision = settings.precision
        self.identity, self.input_side = self._encoder.identity, self._encoder.input_side
        folder.mkdir(parents=True, exist_ok=True)
        self._vectors = sqlite3.connect(folder / "vectors.sqlite", 60, isolation_level=None, check_same_thread=False)
        self._vectors.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)"
        )

    def encode(self, picture):
        content = str(picture.size).encode() + picture.tobytes()
        return self._remembered(self.identity, content, lambda: self._encoder.encode(picture))

    @property
    def text_tower(self):
        tower = getattr(self._encoder, "text_tower", None)
        return tower and (lambda sentence: self._remembered(tower.identity, sentence.encode(), lambda: tower(sentence)))

    def _remembered(self, identity, content, compute):
        key = hashlib.sha256(f"{identity} {self._precision}".encode() + content).digest()
        with self._lock:
            known = self._vectors.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        if known:
            return np.frombuffer(known[0], np.float32)
        vector = compute()
        with self._lock:
            self._vectors.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (key, vector.tobytes()))
        return vector
