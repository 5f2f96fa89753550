"""Section 6.4.2 of the thesis: two Gaussians on a line, at -1 and 1 (algorithm 6.3)."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from benchmarks.papers.common import print_table
from tcstream.learn.c_em import CEm
from tcstream.learn.c_inc import CInc
from tcstream.learn.centroids import Centroids

WIDTHS = [0.5, 1, 2, 4]
SIZES = [1, 2, 5, 10, 20]
DOCUMENTS = 5000
RUNS = 500
C_INC_RUNS = 20  # it takes documents one at a time, so 500 runs would take most of an hour


def draw(classes: np.ndarray, width: float, random: np.random.Generator) -> np.ndarray:
    """Points on a short arc of the unit circle, where the nearest centroid by cosine is the nearest mean."""
    angles = random.normal(2 * classes - 1, width) / 100
    return np.column_stack([np.cos(angles), np.sin(angles)])


def trial(size: int, width: float, seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    y, hidden, truth = np.repeat([0, 1], size), *random.integers(2, size=(2, DOCUMENTS))
    X, unlabelled, test = (draw(classes, width, random) for classes in (y, hidden, truth))
    models = [Centroids().fit(X, y), CEm().fit(X, y, unlabelled=unlabelled)]
    if seed < C_INC_RUNS:
        models.append(CInc().fit(X, y, unlabelled=unlabelled))
    return [np.mean(model.predict(test) == truth) for model in models]


def run(data: Path, images: Path) -> None:
    figure = Figure(figsize=(12, 3.2), layout="constrained")
    rows = []
    for axes, width in zip(figure.subplots(1, len(WIDTHS)), WIDTHS, strict=True):
        limit, curves = norm.cdf(1 / width), []
        for size in SIZES:
            trials = [trial(size, width, seed) for seed in range(RUNS)]
            curves.append(means := np.mean([accuracies[:2] for accuracies in trials], axis=0))
            gap = np.mean([inc - em for _, em, inc in trials[:C_INC_RUNS]])
            if size in (SIZES[0], SIZES[-1]):
                rows.append([width, size, *(f"{mean:.4f}" for mean in means), f"{gap:+.4f}", f"{limit:.4f}"])
        axes.plot(SIZES, curves, "o-", markersize=3, label=["c-normsum", "c-em"])
        axes.axhline(limit, color="grey", linestyle=":", label="best possible")
        axes.set(title=f"σ = {width}", xlabel="Labels a class", xticks=SIZES)
    figure.axes[0].set_ylabel("Accuracy")
    figure.axes[0].legend()
    figure.savefig(images / "papers-gaussians.png", dpi=75)
    print_table("Gaussians", ["σ", "Labels", "c-normsum", "c-em", "c-inc less c-em", "Best possible"], rows)
