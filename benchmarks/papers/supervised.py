"""Tables 4.2, 4.5, 4.8, 5.2 and 5.5 of the thesis: every training document has its label."""

from pathlib import Path

from benchmarks.papers.common import beside, evaluate, load, print_table, published
from tcstream.evaluation.splits import Plan

CORPORA = ["20ng", "r8", "r52", "webkb"]
WEIGHTED = ["c-normsum", "svm", "knn", "vector"]


def run(data: Path, images: Path) -> None:
    full = published("full_training")
    results = {}
    for name in CORPORA:
        corpus = load(data, name)
        for weighting, methods in ("tfidf", [row["method"] for row in full]), ("td", WEIGHTED):
            for result in evaluate(corpus, Plan().splits(corpus), methods, weighting):
                results[name, weighting, result.method] = result

    def accuracies(row):
        return [beside(results[name, "tfidf", row["method"]].accuracy, row[name]) for name in CORPORA]

    def ranks(row):
        found = [results[row["corpus"], row["weighting"], method] for method in WEIGHTED]
        return [beside(result.mrr(int(row["n"])), row[result.method], 3) for result in found]

    print_table(
        "Accuracy",
        ["Table", "Method", *CORPORA],
        ([row["table"], row["method"], *accuracies(row)] for row in full),
    )
    print_table(
        "Weightings",
        ["Corpus", "Weighting", "MRR", *WEIGHTED],
        ([row["corpus"], row["weighting"], row["n"], *ranks(row)] for row in published("weightings")),
    )
