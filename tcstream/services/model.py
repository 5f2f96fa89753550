"""A trained model, and its stored form: one .npz file of arrays and a little JSON."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from tcstream.control.log import PredictionLog
from tcstream.control.stats import ControllerState
from tcstream.domain.learning import Card
from tcstream.errors import UserError
from tcstream.learn import classifier

FORMAT = 7

Arrays = Mapping[str, NDArray[Any]]


class UnreadableModel(UserError):
    """A stored model is damaged, or has the format of another release."""


@dataclass(frozen=True)
class Model:
    """What one training produced. It never changes, so any number of learners can start from it."""

    card: Card
    teams: list[int]  # those that were configured
    changes: list[int]  # the documents from which some team has had a new subject
    novelty_threshold: float
    controller: ControllerState
    classifier: Arrays
    duplicates: Arrays
    ranks: Arrays  # where the model and each member put the latest labels

    def to_bytes(self) -> bytes:
        log, held_out, label_noise = self.controller
        outline = {
            "format": FORMAT,
            "card": asdict(self.card),
            "teams": self.teams,
            "changes": self.changes,
            "novelty_threshold": self.novelty_threshold,
            "label_noise": label_noise,
        }
        parts = {
            "log": vars(log),
            "classifier": self.classifier,
            "duplicates": self.duplicates,
            "ranks": self.ranks,
        }
        arrays = {f"{part}.{name}": array for part, each in parts.items() for name, array in each.items()}
        arrays |= {"held_out": held_out, "outline": np.frombuffer(json.dumps(outline).encode(), np.uint8)}
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        remedy = "Run `tcstream train` to rebuild it from the labels."
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
                outline = json.loads(arrays["outline"].tobytes())
                if outline["format"] != FORMAT:
                    raise UnreadableModel(f"The model has format {outline['format']}, not {FORMAT}. {remedy}")
                if arrays["classifier.format"] != classifier.FORMAT:
                    raise UnreadableModel(f"The model's classifier is of another release. {remedy}")
                log = PredictionLog(**_part(arrays, "log"))
                return cls(
                    Card(**outline["card"]),
                    outline["teams"],
                    outline["changes"],
                    outline["novelty_threshold"],
                    ControllerState(log, arrays["held_out"], outline["label_noise"]),
                    *(_part(arrays, name) for name in ("classifier", "duplicates", "ranks")),
                )
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise UnreadableModel(f"The stored model is damaged. {remedy}") from error


def _part(arrays: Arrays, part: str) -> Arrays:
    prefix = f"{part}."
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
