"""Print results as Markdown, and work out the measures that several benchmarks share."""

import numpy as np


def table(title, headings, rows):
    """Print a table. Rows are printed as they come, since some take minutes."""
    print(f"\n{title}\n\n| {' | '.join(map(str, headings))} |\n|{' --- |' * len(headings)}")
    for row in rows:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)


def recall_of(found, truth):
    """Return the mean share of each query's true neighbours that were found."""
    return float(np.mean([np.isin(true, own).mean() for true, own in zip(truth, found, strict=True)]))


def cluster_f(classes, clusters):
    """Return the mean over classes, weighted by size, of the best F1 that any cluster reaches for the class."""
    best = (max((2 * len(c & found) / (len(c) + len(found)) for found in clusters), default=0) for c in classes)
    return sum(len(c) * f1 for c, f1 in zip(classes, best, strict=True)) / sum(map(len, classes))
