"""The precision of routed mail, as it is shown to people."""

import numpy as np

from tcstream.control.calibration import Calibrator
from tcstream.control.log import Entries, Floats
from tcstream.control.threshold import known_errors
from tcstream.domain.learning import Estimate

MIN_OUTCOMES = 30  # with fewer, the figure would be the calibrator's guess and not a measurement


def estimate_precision(feedback: Entries, weights: Floats, calibrator: Calibrator) -> Estimate | None:
    """From outcomes where they tell more than spot checks do, and otherwise from spot checks alone."""
    sampled, closed = feedback["sampled"], feedback["closed"] & np.isfinite(feedback["score"])
    found = []
    if sampled.any():
        # Each check stands for 1 / its probability of routed messages.
        stands_for = weights[sampled] / feedback["check_probability"][sampled].clip(min=1e-6)
        found.append((np.average(~feedback["wrong"][sampled], weights=stands_for), _size(stands_for)))
    if enough := closed.sum() >= MIN_OUTCOMES:
        error = np.average(known_errors(feedback[closed], calibrator), weights=weights[closed])
        value = np.clip(1 - error, 1e-3, 1 - 1e-3)
        unsure = calibrator.standard_error(feedback[closed]) ** 2 / (value * (1 - value))
        found.append((value, 1 / (unsure + 1 / _size(weights[closed]))))
    if not found:
        return None
    value, size = max(found, key=lambda pair: pair[1])
    moved_share = calibrator.moved_share if enough else None
    return Estimate(float(value), *wilson(value, size), int(sampled.sum()), int(closed.sum()), moved_share)


def wilson(share: float, count: float, z: float = 1.96) -> tuple[float, float]:
    """Wilson's interval for a share seen in `count` trials."""
    spread = z * np.sqrt(max(share * (1 - share), 0) / count + (z / count) ** 2 / 4)
    middle, scale = share + z * z / (2 * count), 1 + z * z / count
    # Rounding must not leave a share of 0 or 1 outside its own interval.
    low, high = np.clip([(middle - spread) / scale, (middle + spread) / scale], [0, share], [share, 1])
    return float(low), float(high)


def _size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))
