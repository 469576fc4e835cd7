"""What each entry of a vocabulary looks like to one text tower, and what a picture looks like against them all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .arrays import Floats, Ints


class Sighting(NamedTuple):
    """One picture, against a vocabulary."""

    vector: Floats
    #: Its cosine with each entry.
    cosines: Floats
    #: For each taught entry, how much likelier the regression finds it here than on the usual picture.
    rises: Floats


@dataclass(frozen=True)
class Descriptions:
    #: The tower's reading of each entry.
    vectors: Floats
    #: The mean of a broad set of pictures, and the main axes of their spread about it, in shape (axes, dimensions).
    centre: Floats
    spread: Floats
    #: The entries that labelled pictures taught, and the slopes of a ridge regression from a picture to each.
    #: They know "sky" and "animal", which the tower ranks low.
    taught: Ints
    slopes: Floats

    @classmethod
    def bare(cls, vectors: Floats) -> Self:
        """Return the descriptions of a tower that has been shown no pictures."""
        none = np.empty((0, vectors.shape[1]), np.float32)
        return cls(vectors, np.zeros(vectors.shape[1], np.float32), none, np.empty(0, np.int64), none)

    @property
    def is_bare(self) -> bool:
        return not len(self.spread)

    @cached_property
    def typical_distance(self) -> float:
        """The mean squared distance between two pictures of the broad set, or 0 if there was none."""
        return 0.0 if self.is_bare else 2 * (1 - float(self.centre @ self.centre))

    def with_vectors(self, vectors: Floats) -> Self:
        return replace(self, vectors=np.vstack([self.vectors, vectors])) if len(vectors) else self

    def sightings(self, pictures: Floats) -> list[Sighting]:
        """Return the sighting of each of a batch of pictures' vectors."""
        pictures = np.asarray(pictures[:, : self.vectors.shape[1]], np.float32)
        return list(map(Sighting, pictures, pictures @ self.vectors.T, (pictures - self.centre) @ self.slopes.T))

    def moments(self, vectors: Floats) -> Floats:
        """Return the mean and the deviation of each vector's cosine with pictures, in shape (2, vectors)."""
        deviations = np.ones(len(vectors)) if self.is_bare else np.linalg.norm(vectors @ self.spread.T, axis=1)
        return np.array([vectors @ self.centre, deviations + 1e-6], np.float32)


def sentence_for(keyword: str) -> str:
    """Return what the text tower is given to read for a keyword."""
    return f"a photo of {keyword}"


def packed(vectors: Floats) -> tuple[Ints, Floats]:
    """Return vectors in 8 bits, and the scale of each row and each column."""
    columns = np.abs(vectors).max(axis=0, initial=1e-9)
    rows = np.abs(vectors / columns).max(axis=1, initial=1e-9) / 127
    return np.round(vectors / columns / rows[:, None]).astype(np.int8), np.concatenate([rows, columns])


def unpacked(codes: Ints, scales: Floats) -> Floats:
    vectors = codes * scales[: len(codes), None].astype(np.float32)
    return np.asarray(np.multiply(vectors, scales[len(codes) :].astype(np.float32), out=vectors))
