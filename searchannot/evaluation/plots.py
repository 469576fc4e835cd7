"""The product's plots. They use no pyplot, so they need no display and leave its state alone."""

from collections.abc import Iterable, Sequence
from itertools import cycle, groupby
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from searchannot.evaluation.io_curve import Point
from searchannot.extras import from_extra
from searchannot.files import replacing
from searchannot.fitting.scores import Scores
from searchannot.mining.reranking import Concepts

with from_extra("plots", "Drawing a plot"):
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

# Okabe and Ito's colours, with markers that tell the lines apart in grey too.
_COLOURS = ["#0072B2", "#E69F00", "#D55E00", "#009E73", "#CC79A7", "#000000", "#56B4E9", "#777777"]
STYLES = [
    {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.2, "markerfacecolor": "none"}
    for colour, marker in zip(_COLOURS, "so^Dvx+*", strict=True)
]
# One column of a two-column paper, in inches.
_COLUMN = 3.3
_LONGEST_PAIRED_LABEL = 20


def panels(count: int, width: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * count, 3.1), layout="constrained")
    return figure, _tidied(figure.subplots(1, count, squeeze=False)[0])


def _tidied(axes: Iterable[Axes]) -> list[Axes]:
    for panel in (axes := list(axes)):
        panel.grid(color="0.9", linewidth=0.6)
        panel.set_axisbelow(True)
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def save(figure: Figure, path: Path, dpi: int = 200) -> None:
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with replacing(path) as partial, rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=dpi)


@rc_context({"font.size": 8, "legend.fontsize": 7, "lines.markeredgewidth": 0.6})
def plot_curve(points: Sequence[Point], k: int, paths: Sequence[Path]) -> None:
    """Stack a panel for each measure, one column wide. Bands are 95% confidence intervals."""
    measures = {"error": "Error, $E - 1$", "recall": f"Recall at {k:,}", "latency_ms": "Time (ms)"}
    if points[0].keyword_f1 is not None:
        measures["keyword_f1"] = "F1 of five keywords"
    curves = {label: list(run) for label, run in groupby(points, lambda point: point.label)}
    labels = [*(fill(label, 56) for label in curves), "Least possible"]
    columns = 1 + (max(map(len, labels)) <= _LONGEST_PAIRED_LABEL)
    heights = [1.6, 1.6, 1.0, 1.2][: len(measures)]
    figure = Figure(figsize=(_COLUMN, sum(heights) + 0.4 + 0.14 * len(labels) / columns), layout="constrained")
    axes = _tidied(figure.subplots(len(measures), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    for panel, (measure, title) in zip(axes, measures.items(), strict=True):
        lines = [_draw(panel, run, measure, style) for run, style in zip(curves.values(), cycle(STYLES))]
        least = min(point.least_pages for point in points if point.least_pages)
        lines.append(panel.axvline(least, color="0.45", linestyle=":", linewidth=0.9))
        panel.set(xscale="log", ylabel=title)
    axes[0].set_yscale("symlog", linthresh=1e-4, linscale=0.4)
    axes[0].set_ylim(0, 1.5 * max([1e-3, *(point.error - 1 for point in points if point.error)]))
    axes[1].set_ylim(0, 1.03)
    axes[2].set_ylim(bottom=0)
    axes[-1].set_xlabel("Pages read (8 KB)")
    axes[-1].xaxis.set_major_locator(LogLocator(subs=(1,) if max(point.pages for point in points) > 500 else (1, 3)))
    axes[-1].xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes[-1].xaxis.set_minor_formatter(NullFormatter())
    figure.align_ylabels()
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False, labelspacing=0.3)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A user's name for an index may hold dollar signs.
    for path in paths:
        save(figure, path, dpi=300)


def _draw(panel: Axes, curve: Sequence[Point], measure: str, style: dict[str, Any]) -> Line2D:
    columns = [(point.pages, getattr(point, measure), getattr(point, f"{measure}_margin", None)) for point in curve]
    pages, values, margins = np.array(columns, float).T
    values -= measure == "error"  # The excess over 1 spans decades, which only a log scale can show.
    panel.fill_between(pages, values - margins, values + margins, color=style["color"], alpha=0.18, linewidth=0)
    dashes = "--" if curve[0].index.startswith("K+V") else "-"
    style = style | {"markersize": 2.8, "linewidth": 0.9}
    return panel.plot(pages, values, dashes, **style)[0]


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
