"""Tables 6.1 to 6.3 of the thesis: few labels, and many unlabelled documents (algorithm 6.4)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.common import beside, evaluate, load, print_table, published
from tcstream.evaluation.corpus import Corpus
from tcstream.evaluation.plots import plot_curves
from tcstream.evaluation.splits import Plan
from tcstream.learn.ranker import places_within

UNLABELLED = {"r8": 1000, "20ng": 5000, "webkb": 1000}
METHODS = ["c-normsum", "c-em", "c-inc", "svm", "naive-bayes", "knn", "lsi", "vector"]
PLOTTED = METHODS[:3]
PRINTED = [1, 5, 20, 40]


def run(data: Path, images: Path) -> None:
    figure = Figure(figsize=(12, 4), layout="constrained")
    rows, gaps, background = [], [], []
    for axes, (name, unlabelled) in zip(figure.subplots(1, 3), UNLABELLED.items(), strict=True):
        corpus = load(data, name)
        theirs = {int(row["labels"]): row for row in published("few_labels") if row["corpus"] == name}
        splits = Plan(labels_per_class=list(theirs), unlabelled=unlabelled).splits(corpus)
        results = evaluate(corpus, splits, METHODS)
        ours = {(result.labels_per_class, result.method): result.accuracy for result in results}
        rows += [[name, k, *(beside(ours[k, m], theirs[k][m], 3) for m in METHODS)] for k in PRINTED]
        means = [np.mean([ours[k, m] - float(theirs[k][m]) for k in theirs]) for m in METHODS]
        gaps.append([name, *(f"{mean:+.3f}" for mean in means)])

        trained = evaluate(
            corpus, [s for s in splits if s.labels_per_class in (5, 20)], ["svm", "bbk", "ibk"]
        )
        background.append([name, *(f"{result.accuracy:.3f}" for result in trained)])

        plot_curves(axes, [result for result in results if result.method in PLOTTED])
        for number, method in enumerate(PLOTTED):
            axes.plot(list(theirs), [float(row[method]) for row in theirs.values()], f"C{number}:")
        axes.set_xticks(ticks := [1, 2, 5, 10, 20, 40], map(str, ticks))
        axes.set_title(f"{name} (dotted: published)")
        axes.legend(loc="lower right")
        if name == "r8":
            _with_even_classes(corpus, theirs)
    figure.savefig(images / "papers-few-labels.png", dpi=75)
    print_table("Few labels", ["Corpus", "Labels", *METHODS], rows)
    print_table("Ours less published, mean over every row", ["Corpus", *METHODS], gaps)
    header = [f"{method}, {k} labels" for k in (5, 20) for method in ("svm", "bbk", "ibk")]
    print_table("Self-training with many classes", ["Corpus", *header], background)


def _with_even_classes(corpus: Corpus, theirs: dict[int, dict[str, str]]) -> None:
    """Tests a guess: the thesis drew unlabelled documents evenly from the classes, and read no others."""
    random = np.random.default_rng(0)
    splits = []
    for split in Plan(labels_per_class=PRINTED, unlabelled=corpus.training).splits(corpus):
        in_turn = np.argsort(places_within(corpus.labels[split.unlabelled]), kind="stable")
        drawn = split.unlabelled[in_turn[: UNLABELLED["r8"]]]
        readable = np.append(split.labelled, drawn)
        splits.append(replace(split, unlabelled=random.permutation(drawn), readable=readable))
    results = evaluate(corpus, splits, PLOTTED)
    print_table(
        "r8, with unlabelled documents drawn evenly",
        ["Method", *(f"{k} a class" for k in PRINTED)],
        (
            [m, *(beside(r.accuracy, theirs[r.labels_per_class][m], 3) for r in results if r.method == m)]
            for m in PLOTTED
        ),
    )
