"""python -m benchmarks.ablation DATA: what each of the controller's mechanisms is worth on ordinary mail.

Each stream is replayed once, and its scores are recorded. Each variant of the controller then decides on those
scores, with several draws of the spot checks. `benchmarks.robustness --without` tries the mechanisms that are
there for trouble.
"""

from dataclasses import replace
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.reviews import (
    STREAMS,
    TARGET,
    encoders_for,
    parser_for,
    print_headings,
    print_row,
    read_stream,
    run,
)
from tcstream.control import controller
from tcstream.control.controller import Controller
from tcstream.control.parameters import DEFAULTS
from tcstream.control.stats import ControllerState
from tcstream.domain.learning import Document, Feedback, Record
from tcstream.evaluation.replay import goal_for, replay
from tcstream.evaluation.replay_summary import Figures

FIXED = 1e-4  # the standard deviation of a prior that no evidence moves
WITHOUT = {
    "nothing": {},
    "margin": {"caution": 0.0},
    "making-up": {"horizon": 10**9},
    "lapse": {"lapse": (-20.0, FIXED)},
    "bend": {"bend": (0.0, FIXED)},
    "trend": {"trend": (0.0, FIXED)},
    "teams": {"team_sd": FIXED, "team_lapse_sd": FIXED},
    "held-out": {"held_out_weight": 0.0},
    "detector": {"watch": 1e9, "alarm": 1e9},
    "slips": {"max_label_noise": 0.0},
    "novelty": {"novel_ratio": 0.0},
}
ON_RECORDED_SCORES = list(WITHOUT)[:-2]  # the last two act in training


class RecordedDesk:
    """A desk whose classifier is a recording: for each round, the held-out scores and the candidates."""

    def __init__(self, goal, rounds, parameters):
        self.goal, self._rounds, self._parameters = goal, iter(rounds), parameters
        self._controller = Controller(goal, ControllerState(), parameters)
        self._records, self._labelled, self._serial = {}, [], 0

    def receive(self, documents):
        (held_out, candidates), state = next(self._rounds), self._controller.state
        if held_out is not state.held_out:
            self._controller = Controller(self.goal, state._replace(held_out=held_out), self._parameters)
        made = self._controller.decide(candidates)
        self._records = {d.id: Record(d, each) for d, each in zip(documents, made, strict=True)}
        return made

    def label(self, document, team, source):
        self._serial += 1
        self._records[document].label = Feedback(team, source, self._serial)

    def catch_up(self):
        self._controller.update(self._records.values())


def record(history, encoders):
    """The rounds of a replay with no outcomes, and what `run` gives for it."""
    rounds, decide = [], Controller.decide

    def recording(self, candidates):
        rounds.append((self.state.held_out, candidates))
        return decide(self, candidates)

    with patch.object(Controller, "decide", recording):
        return rounds, run(history.documents, history.labels, encoders)


def decide_again(rounds, labels, parameters, draw):
    """Each `draw` checks other messages."""
    documents, is_drawn = [Document(id, "", "") for id in range(1, len(labels) + 1)], controller._is_drawn
    with patch.object(controller, "_is_drawn", lambda id, chance: is_drawn(id + draw * len(labels), chance)):
        return list(replay(RecordedDesk(goal_for(labels, TARGET), rounds, parameters), documents, labels))


def compare(recordings, draws):
    print_headings(["Without", "Reviews", "Mean precision", "Lowest precision", "Log loss"])
    for name in ON_RECORDED_SCORES:
        results, parameters = [], replace(DEFAULTS, **WITHOUT[name])
        for rounds, labels in recordings:
            for draw in range(draws):
                made = decide_again(rounds, labels, parameters, draw)
                loss = log_loss(
                    [each.right for each in made], np.clip([each.confidence for each in made], 1e-4, 0.9999)
                )
                results.append((Figures.of(made).reviews, Figures.of(made).precision, loss))
        reviews, precision, loss = np.array(results).T
        print_row(name, geometric_mean(reviews), precision.mean(), precision.min(), loss.mean())


def main() -> None:
    parser = parser_for("ablation")
    parser.add_argument("--draws", type=int, default=2)
    arguments = parser.parse_args()
    histories, encoders = (read_stream(arguments.data, name) for name in STREAMS), encoders_for(arguments)
    compare([(record(history, encoders)[0], history.labels) for history in histories], arguments.draws)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
