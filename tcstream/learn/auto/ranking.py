"""The few likeliest teams for a message, with their probabilities."""

from collections.abc import Collection, Sequence

import numpy as np

from tcstream.learn.ranker import Floats, best_first

RANKED = 5
PRECEDENT = 9  # a label on a near-identical message outweighs the model by this much

Ranking = list[tuple[int, float]]


def rank(teams: Sequence[int], chances: Floats, firsts: Floats) -> list[Ranking]:
    """The first team gets its calibrated probability, from `firsts`, and the others share what is left."""
    order = best_first(chances)[:, :RANKED]
    best = np.take_along_axis(chances, order, axis=1)
    shares = best * ((1 - firsts) / np.maximum(1 - best[:, 0], 1e-12))[:, None]
    shares = np.minimum(shares, np.minimum(firsts, 1 - firsts)[:, None])
    shares[:, 0] = firsts
    rows = zip(np.array(teams)[order].tolist(), shares.round(4).tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def follow_precedents(ranking: Ranking, labels: Collection[int]) -> Ranking:
    weights = dict(ranking)
    for team in labels:
        weights[team] = weights.get(team, 0.0) + PRECEDENT
    total = 1 + PRECEDENT * len(labels)
    best = sorted(weights.items(), key=lambda pair: -pair[1])[:RANKED]
    return [(team, round(weight / total, 4)) for team, weight in best]
