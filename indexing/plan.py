"""How one query's page budget is spent."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Plan:
    """The most pages that a query may read from each file, unless it is remote and there is a `recall`."""

    kmeans_pages: int
    va_pages: int = 0
    #: Pages of full vectors, to settle the candidates near the k-th distance.
    refine_pages: int = 0
    #: Stop early, at the first k-means page with a lower yield than this.
    #: The VA+ member's pages shrink in proportion.
    least_yield: float = 0.0
    #: The k for which yields are worked out, if not the search's own. `least_yield` holds for one k only.
    yield_k: int = 0
    #: A query that is far from all the vectors reads on, past these limits, until it expects this recall.
    recall: float = 0.0
    #: A query is that far if it is more spreads than this from its nearest cells, as few of the vectors are themselves.
    reach: float | None = None

    @property
    def budget(self) -> int:
        return self.kmeans_pages + self.va_pages + self.refine_pages

    @property
    def va_share(self) -> float:
        return self.va_pages / (self.kmeans_pages + self.va_pages)

    @classmethod
    def split(cls, budget: int, va_share: float) -> Self:
        va_pages = round(budget * va_share)
        return cls(budget - va_pages, va_pages)
