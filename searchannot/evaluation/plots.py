"""The product's plots. They use no pyplot, so they need no display and leave its state alone."""

from collections.abc import Sequence
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from searchannot.evaluation.io_curve import Point
from searchannot.files import replacing
from searchannot.fitting.scores import Scores
from searchannot.mining.reranking import Concepts

# Okabe and Ito's colours, with markers that tell the lines apart in grey too.
STYLES = [
    {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.2, "markerfacecolor": "none"}
    for colour, marker in zip(["#0072B2", "#E69F00", "#D55E00", "#009E73", "#CC79A7", "#000000"], "so^Dvx", strict=True)
]


def panels(count: int, width: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * count, 3.1), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.grid(color="0.9", linewidth=0.6)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=200)


def plot_curve(points: Sequence[Point], k: int, paths: Sequence[Path]) -> None:
    measures = {
        "error": "Approximation error, $E - 1$",
        "recall": f"Recall of the {k:,} nearest",
        "latency_ms": "Time a query (ms)",
    }
    if points[0].keyword_f1 is not None:
        measures["keyword_f1"] = "Image F1 of five keywords"
    figure, axes = panels(len(measures))
    for panel, (measure, label) in zip(axes, measures.items(), strict=True):
        for (name, run), style in zip(groupby(points, lambda point: point.index), cycle(STYLES)):
            pairs = np.array([(point.pages, getattr(point, measure)) for point in run], float)
            pairs[:, 1] -= measure == "error"  # The excess over 1 spans decades, which only a log scale can show.
            panel.plot(*pairs.T, "--" if "+" in name else "-", label=name, **style)  # type: ignore[arg-type]
        panel.axvline(min(point.least_pages for point in points), color="0.45", linestyle=":", label="Least possible")
        panel.set(xscale="log", xlabel="Pages read (8 KB)", ylabel=label)
        panel.xaxis.set_major_locator(LogLocator(subs=(1,) if max(point.pages for point in points) > 500 else (1, 3)))
        panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        panel.xaxis.set_minor_formatter(NullFormatter())
    axes[0].legend(frameon=False, fontsize="small")
    axes[0].set_yscale("symlog", linthresh=1e-4, linscale=0.3)
    axes[0].set_ylim(bottom=0)
    axes[1].set_ylim(0, 1.02)
    for path in paths:
        save(figure, path)


def plot_scores(scores: Sequence[Scores], path: Path) -> None:
    figure, axes = panels(3)
    tops = [score.top for score in scores]
    for panel, unit in zip(axes, ("image", "word"), strict=False):
        for measure, style in zip(("precision", "recall", "F1"), STYLES, strict=False):
            panel.plot(tops, [getattr(s, f"{unit}_{measure.lower()}") for s in scores], label=measure, **style)  # type: ignore[arg-type]
        panel.set(title=f"Per {unit}", ylim=(0, 1))
    axes[0].legend(frameon=False, fontsize="small")
    axes[2].plot(tops, [score.words_recalled for score in scores], **STYLES[3])  # type: ignore[arg-type]
    axes[2].set(title="Words recalled", ylim=(0, None))
    for panel in axes:
        panel.set(xlabel="Keywords given", xticks=tops)
    save(figure, path)


def plot_concepts(concepts: Concepts, path: Path) -> None:
    figure, [panel] = panels(1, width=7)
    remaining = len(concepts.terms) - np.arange(len(concepts.inter_level_distances))
    panel.plot(remaining, concepts.inter_level_distances, color="#0072B2", linewidth=0.7)
    panel.axvline(len(concepts.names), color="#D55E00", linestyle="--", label=f"Cut: {len(concepts.names):,} concepts")
    panel.set(xscale="log", yscale="log", xlabel="Clusters before the merge", ylabel="Inter-level distance")
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panel.invert_xaxis()
    panel.legend(frameon=False)
    save(figure, path)
