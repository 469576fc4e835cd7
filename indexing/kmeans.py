"""How the k-means member orders its points: plain k-means into regions, balanced into pages."""

import faiss
import numpy as np

from .arrays import Floats, Ints, groups, kernel, squared_distances
from .kd_split import split_evenly

_REGION_ROUNDS = 15
_BALANCED_ROUNDS, _CELL_ROUNDS = 12, 4
# In this many dimensions, the later rounds would take a fifth of a build and save 2% of the pages.
_MANY_DIMENSIONS, _ROUNDS_IN_MANY = 256, 7
_ASSIGN_ROWS = 2048
# A region is cut before it has this many pages.
_PART_BITS = 1023


class KMeans:
    def __init__(self, sample: Floats, regions: int) -> None:
        self._centre = sample.mean(axis=0)
        clustering = faiss.Kmeans(sample.shape[1], regions, niter=_REGION_ROUNDS, seed=0, min_points_per_centroid=1)
        clustering.train(sample - self._centre)
        found = np.asarray(clustering.centroids)
        # Successive regions share a quantiser, so number them in an order that keeps them close.
        self._centroids = found[np.concatenate(split_evenly(found, regions))]

    def assign(self, points: Floats) -> Ints:
        pieces = (piece - self._centre for piece in np.array_split(points, len(points) // _ASSIGN_ROWS + 1))
        return np.concatenate([squared_distances(piece, self._centroids).argmin(axis=1) for piece in pieces])

    def split(self, points: Floats, parts: int, capacity: int) -> list[Ints]:
        if parts == 1:
            return [np.arange(len(points))]
        points = points - points.mean(axis=0)
        labels: Ints = np.empty(len(points), np.int64)
        for label, rows in enumerate(split_evenly(points, parts)):
            labels[rows] = label
        tight = parts * capacity < 1.5 * len(points)
        squares = np.einsum("ij,ij->i", points, points)
        rounds = _BALANCED_ROUNDS if points.shape[1] < _MANY_DIMENSIONS else _ROUNDS_IN_MANY
        for _ in range(rounds if tight else _CELL_ROUNDS):
            distances = squared_distances(points, means_by_label(points, labels, parts), squares)
            step = 0.02 * float(distances[np.arange(len(points)), labels].mean())
            labels = assign_within_capacity(distances, capacity, step if step > 0 else 1.0)
        return groups(labels)


@kernel
def means_by_label(points: Floats, labels: Ints, parts: int) -> Floats:
    sums, sizes = np.zeros((parts, points.shape[1]), np.float32), np.zeros(parts, np.float32)
    for point in range(len(points)):
        total = sums[labels[point]]
        sizes[labels[point]] += 1
        for dimension in range(len(total)):
            total[dimension] += points[point, dimension]
    for part in range(parts):
        for dimension in range(points.shape[1]):
            sums[part, dimension] /= max(sizes[part], 1)
    return sums


@kernel
def assign_within_capacity(distances: Floats, capacity: int, step: float) -> Ints:
    """Return the cheapest clusters for the points, none holding over `capacity`, by Bertsekas's auction.

    Each point bids for a seat, and may push out the lowest bidder, who bids again. Bids rise by at
    least `step`, which bounds how far each point ends from the optimum. It grows in a long war.
    """
    count, parts = distances.shape
    # Each cluster's seats are a min-heap by bid; the cheapest seat's bid is the cluster's price.
    bids, seated = np.zeros((parts, capacity), np.float32), np.full((parts, capacity), -1)
    prices, labels, turns = np.zeros(parts, np.float32), np.empty(count, np.int64), 0
    keys = np.empty(parts, np.int32)
    for point in range(count):
        while point >= 0:
            best, margin = _cheapest(distances[point], prices, keys)
            turns += 1
            if turns % (4 * count) == 0:
                step *= 2
            labels[point] = best
            point = _take_seat(bids[best], seated[best], prices[best] + margin + step, point)
            prices[best] = bids[best, 0]
    return labels


@kernel
def _cheapest(distances: Floats, prices: Floats, keys: Ints) -> tuple[int, float]:
    """Return the cluster of least cost, and its lead over the next.

    Costs are not negative, so their bits order as they do. With the cluster's number in place of the
    lowest bits, each search is a minimum of integers, which is SIMD.
    """
    lowest = second = np.int32(0x7FFFFFFF)
    for part in range(len(keys)):
        bits = np.float32(abs(distances[part] + prices[part])).view(np.int32)
        keys[part] = bits & ~_PART_BITS | part
        lowest = min(lowest, np.int32(keys[part]))
    keys[lowest & _PART_BITS] = second
    for part in range(len(keys)):
        second = min(second, np.int32(keys[part]))
    best, other = int(lowest & _PART_BITS), int(second & _PART_BITS)
    return best, max(distances[other] + prices[other] - distances[best] - prices[best], 0.0)


@kernel
def _take_seat(bids: Floats, seated: Ints, bid: float, point: int) -> int:
    """Replace the heap's lowest bid. Returns who sat there, or -1."""
    ousted, seat = int(seated[0]), 0
    while 2 * seat + 1 < len(bids):
        child = 2 * seat + 1
        if child + 1 < len(bids) and bids[child + 1] < bids[child]:
            child += 1
        if bids[child] >= bid:
            break
        bids[seat], seated[seat], seat = bids[child], seated[child], child
    bids[seat], seated[seat] = bid, point
    return ousted
