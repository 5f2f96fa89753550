"""The candidates for the ensemble. Each gives its scorer, and its scores on labels that it did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil, inf

import numpy as np
from scipy.sparse import csr_matrix, issparse
from scipy.special import softmax
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from tcstream.learn.auto.kernel import SelfTraining, fit_kernel
from tcstream.learn.auto.scorers import Centres, Kernel, Linear, Scorer, reweigh
from tcstream.learn.auto.spaces import Space, Views, unit
from tcstream.learn.c_inc import CInc
from tcstream.learn.ibk import Ibk
from tcstream.learn.ranker import Floats, Integers, Matrix, membership
from tcstream.learn.svm import Svm

FOLDS = 5
NAME_WEIGHT = 2.0  # a team's name is more typical of it than any one message


@dataclass
class Lesson:
    """What members learn from. The first `labels` examples are people's labels, and the rest team names."""

    examples: Views
    teams: Integers  # of each example, as a column
    width: int  # the number of teams
    labels: int
    judged: int  # this many of the first examples need held-out scores
    backlog: Views
    encoded_backlog: Views  # the part of it that has vectors

    @cached_property
    def weights(self) -> Floats:
        return np.where(np.arange(len(self.teams)) < self.labels, 1, NAME_WEIGHT).astype(np.float32)

    @cached_property
    def folds(self) -> list[Integers]:
        """The judged rows, dealt out team by team, as undated history is often sorted by team."""
        count = max(ceil(FOLDS * self.judged / self.labels), 1)
        order = np.argsort(self.teams[: self.judged], kind="stable")
        return [order[start::count] for start in range(min(count, self.judged))]

    def backlog_for(self, space: Space) -> Views:
        return self.encoded_backlog if space == "meaning" else self.backlog

    def unlabelled(self, space: Space) -> Matrix:
        return self.backlog_for(space)[space]

    def sums(self, space: Space, rows: Integers | slice = slice(None)) -> Matrix:
        by_team = membership(self.teams[rows], self.width, self.weights[rows])
        return by_team @ self.examples[space][rows]


Trained = tuple[Scorer, Floats]


@dataclass(frozen=True)
class Member:
    space: Space
    train: Callable[[Lesson, Space], Trained]
    reads_backlog: bool = False
    price: float = 0.003  # the share of the log loss that it must save; more if it is slow to train
    most_labels: float = inf

    def suits(self, lesson: Lesson) -> bool:
        backlog = lesson.backlog_for(self.space).documents
        return lesson.labels <= self.most_labels and (
            not self.reads_backlog or len(backlog) >= lesson.labels / 4
        )


def _by_folds(fit: Callable[[Lesson, Space, Integers], Scorer], lesson: Lesson, space: Space) -> Trained:
    everything = np.arange(len(lesson.teams))
    held_out = np.zeros((lesson.judged, lesson.width), dtype=np.float32)
    for fold in lesson.folds:
        held_out[fold] = fit(lesson, space, np.delete(everything, fold))(lesson.examples[space][fold])
    return fit(lesson, space, everything), held_out


def _centroids(lesson: Lesson, space: Space) -> Trained:
    """Leaving d out of the sum s leaves the cosine (s·d - d·d) / √(s·s - 2 s·d + d·d)."""
    sums, rows = lesson.sums(space), lesson.examples[space][: lesson.judged]
    products = safe_sparse_dot(rows, sums.T, dense_output=True)
    own = np.eye(lesson.width, dtype=np.float32)[lesson.teams[: lesson.judged]]
    own_square = own * row_norms(rows, squared=True)[:, None]
    squares = row_norms(sums, squared=True) - 2 * own * products + own_square
    return Centres(space, sums), (products - own_square) / np.sqrt(np.maximum(squares, 1e-3))


def _c_inc(lesson: Lesson, space: Space, rows: Integers) -> Scorer:
    sums = lesson.sums(space, rows)
    grown = CInc().fit(sums, np.arange(lesson.width), unlabelled=lesson.unlabelled(space)).to_arrays()
    return Centres(space, csr_matrix((grown["sums"], (grown["positions"], grown["terms"])), shape=sums.shape))


def _soft_em(lesson: Lesson, space: Space, rows: Integers) -> Scorer:
    """C-EM on dense rows, in which an unlabelled message is shared among the teams that it is close to."""
    backlog = lesson.unlabelled(space)
    sums = labelled = lesson.sums(space, rows)
    for _ in range(3):
        shares = softmax(30 * backlog @ unit(sums).T, axis=1) * labelled.any(axis=1)
        sums = labelled + 0.5 * shares.T @ backlog
    return Linear(space, np.ascontiguousarray(unit(sums).T), np.zeros(lesson.width, dtype=np.float32))


def _svm(lesson: Lesson, space: Space, rows: Integers, telling: bool = False) -> Scorer:
    examples, teams = lesson.examples[space][rows], lesson.teams[rows]
    factors = _telling_terms(examples, teams, lesson.width) if telling else None
    return _linear(Svm().fit(reweigh(examples, factors), teams), space, lesson.width, factors)


def _ibk(lesson: Lesson, space: Space, rows: Integers) -> Scorer:
    ibk = Ibk(rounds=2).fit(lesson.examples[space][rows], lesson.teams[rows], None, lesson.unlabelled(space))
    assert isinstance(ibk.estimator_, Svm)
    return _linear(ibk.estimator_, space, lesson.width)


def _linear(svm: Svm, space: Space, width: int, factors: Floats | None = None) -> Linear:
    coefficients = np.zeros((svm.coef_.shape[1], width), dtype=np.float32)
    intercepts = np.full(width, -1, dtype=np.float32)
    coefficients[:, svm.classes_], intercepts[svm.classes_] = svm.coef_.T, svm.intercept_
    return Linear(space, coefficients, intercepts, factors)


def _telling_terms(rows: Matrix, teams: Integers, width: int) -> Floats:
    """Weighs a term by how far its spread over the teams is from that of all mail (Kullback-Leibler)."""
    assert issparse(rows)
    found = (membership(teams, width) @ rows.sign()).T.toarray().astype(np.float32)
    usual = ((np.bincount(teams, minlength=width) + 0.1) / (len(teams) + 0.1 * width)).astype(np.float32)
    spread = (found + 2 * usual) / (found.sum(axis=1, keepdims=True) + 2)
    return np.asarray((spread * np.log(spread / usual)).sum(axis=1) + 0.03)


def _kernel(lesson: Lesson, space: Space, landmarks: int) -> Trained:
    *scorer, held_out = fit_kernel(
        lesson.examples[space], lesson.teams, lesson.width, _ridge(lesson), landmarks, lesson.judged
    )
    return Kernel(space, scorer[0], np.ascontiguousarray(scorer[1])), held_out


def _self_trained_kernel(lesson: Lesson, space: Space) -> Trained:
    machine = SelfTraining(lesson.examples[space], lesson.unlabelled(space), _ridge(lesson))

    def fit(lesson: Lesson, space: Space, rows: Integers) -> Scorer:
        return Kernel(space, machine.landmarks, machine.fit(rows, lesson.teams[rows], lesson.width))

    return _by_folds(fit, lesson, space)


def _ridge(lesson: Lesson) -> float:
    """Many teams are many small clusters, which a stiff fit would blur."""
    return float(np.clip(10 / lesson.width, 0.1, 0.7))


MEMBERS = {
    "c-inc": Member("words", _centroids),
    "c-inc-backlog": Member("words", partial(_by_folds, _c_inc), reads_backlog=True, price=0.01),
    "svm": Member("words", partial(_by_folds, _svm)),
    "svm-weighted": Member("words", partial(_by_folds, partial(_svm, telling=True))),
    "ibk": Member("words", partial(_by_folds, _ibk), reads_backlog=True, price=0.015),
    "svm-lsi": Member("topics", partial(_by_folds, _svm), price=0.01),
    "kernel-lsi": Member("topics", partial(_kernel, landmarks=1200)),
    "em-lsi": Member("topics", partial(_by_folds, _soft_em), reads_backlog=True),
    "encoder-centroids": Member("meaning", _centroids),
    "encoder-kernel": Member("meaning", partial(_kernel, landmarks=3000)),
    "encoder-ibk": Member("meaning", _self_trained_kernel, reads_backlog=True, price=0.01, most_labels=800),
    "encoder-em": Member("meaning", partial(_by_folds, _soft_em), reads_backlog=True),
}
