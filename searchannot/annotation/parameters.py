"""The numbers of the annotator that a collection fits for itself."""

from dataclasses import dataclass, replace
from typing import Self

from searchannot.mining.salience import GENERAL_WEIGHTS, PROPERTIES
from searchannot.settings import Settings


@dataclass(frozen=True)
class Parameters:
    """The defaults are for a collection that is too small to fit. Distances are in units of T."""

    #: The salience regression's coefficient for each property.
    salience: dict[str, float]
    #: Similarity is exp(-scale x squared distance).
    similarity_scale: float = 6.0
    #: The ridge weights' kernel is exp(-sharpness x squared distance), and `ridge` is ρ.
    sharpness: float = 2.0
    ridge: float = 0.35
    omega: float = 0.9
    #: Keywords are ordered by probability x frequency^-specificity.
    specificity: float = 0.0
    #: A query whose nearest neighbour is farther than this is unlike those that the scores were fitted on.
    familiar_distance: float = 0.6

    @classmethod
    def general(cls, settings: Settings) -> Self:
        given = {"similarity_scale": settings.neighbours.similarity_scale, "omega": settings.mining.omega}
        start = cls(dict(zip(PROPERTIES, GENERAL_WEIGHTS.tolist(), strict=True)))
        return replace(start, **{name: value for name, value in given.items() if value != "auto"})  # type: ignore[arg-type]
