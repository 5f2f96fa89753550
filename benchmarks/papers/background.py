"""Silva and Ribeiro's figures 3 and 4: BBK against IBK on the ten largest topics of Reuters ModApte."""

import gzip
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.papers.common import print_table
from tcstream.learn.bbk import Bbk
from tcstream.learn.ibk import Ibk
from tcstream.learn.svm import Svm
from tcstream.learn.tokens import Tokeniser
from tcstream.learn.vocabulary import Vocabulary
from tcstream.learn.weighting import TfIdf

DELTAS = [1.0, 0.8, 0.6, 0.4, 0.2, 0.0]
FEW = 300


def read(path: Path) -> tuple[list[list[str]], list[list[str]]]:
    tokenise = Tokeniser(stop_words=ENGLISH_STOP_WORDS, stemmer="porter")
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return [tokenise(f"{row['subject']} {row['text']}") for row in rows], [row["labels"] for row in rows]


def measure(model: Ibk, X, topics, test, truths) -> list[float]:
    """Macro F1, examples added and those wrongly added, over one binary problem for each topic."""
    scores, added, wrong = [], 0, 0
    for y, truth in zip(topics.T, truths.T, strict=True):
        model.fit(X, y, unlabelled=test)
        scores.append(f1_score(truth, model.predict(test), zero_division=0))
        added += len(model.added_)
        wrong += np.count_nonzero(model.added_labels_ != truth[model.added_])
    return [np.mean(scores), added, wrong]


def run(data: Path, images: Path) -> None:
    (train, train_topics), (test, test_topics) = (
        read(data / "reuters_modapte" / f"{part}.jsonl.gz") for part in ("train", "test")
    )
    vocabulary, binariser, weighting = Vocabulary.of(train), MultiLabelBinarizer(), TfIdf()
    X, topics = weighting.fit_transform(vocabulary.count(train)), binariser.fit_transform(train_topics)
    unseen = weighting.transform(vocabulary.count(test)), binariser.transform(test_topics)

    figure = Figure(figsize=(12, 6), layout="constrained")
    order = np.random.default_rng(0).permutation(len(train))
    for panels, size in zip(figure.subplots(2, 3), (len(train), FEW), strict=True):
        problem = X[order[:size]], topics[order[:size]], *unseen
        bbk = [measure(Bbk(Svm(), delta, weight=1), *problem) for delta in DELTAS]
        ibk = [measure(Ibk(Svm(), DELTAS[: n + 1], weight=1), *problem) for n in range(len(DELTAS))]
        alone, by_default = measure(Ibk(rounds=0), *problem), [measure(m, *problem) for m in (Bbk(), Ibk())]
        lines = [("none added", alone, alone), *zip(DELTAS, bbk, ibk, strict=True), ("default", *by_default)]
        print_table(
            f"BBK and IBK, {size} labels",
            ["Δ", "BBK F1", "Added", "Wrongly", "IBK F1", "Added", "Wrongly"],
            ([delta, f"{b[0]:.4f}", *b[1:], f"{i[0]:.4f}", *i[1:]] for delta, b, i in lines),
        )
        for column, (axes, title) in enumerate(
            zip(panels, ("Macro F1", "Added", "Wrongly added"), strict=True)
        ):
            for name, curve in ("BBK", bbk), ("IBK", ibk):
                axes.plot(DELTAS, [point[column] for point in curve], "o-", markersize=3, label=name)
            axes.set(title=f"{title}, {size} labels", xlabel="Δ", xlim=(1.05, -0.05))
        panels[0].axhline(alone[0], color="grey", linestyle=":", label="SVM alone")
        panels[0].legend()
    figure.savefig(images / "papers-background.png", dpi=75)
