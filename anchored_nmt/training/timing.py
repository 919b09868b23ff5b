"""Estimating the duration of an update from the rounds that this process has trained."""

from collections import deque
from dataclasses import astuple, dataclass

import numpy as np

from anchored_nmt.training.batch_builder import ROUND_UPDATES

MIN_ROUNDS = 2
_MAX_ROUNDS = 64
_DEFAULT_DECODING_COST = 1.0  # Relative to training on the same tokens.


@dataclass
class BatchCosts:
    """Running totals of what building batches has cost."""

    wait_seconds: float = 0  # For which training was blocked.
    build_seconds: float = 0  # In whichever thread.
    decoded_updates: float = 0  # In either thread.


class UpdateTimer:
    """Leaves out the first round, which compiles kernels and builds tables, and any round with a validation."""

    def __init__(self, prefetch: bool) -> None:
        """With `prefetch`, batches are built while others are trained on."""
        self._combine_costs = np.maximum if prefetch else np.add
        self._update_count = 0
        self._totals: np.ndarray | None = None  # The time and the BatchCosts at the start of the current round.
        self._rounds: deque[np.ndarray] = deque(maxlen=_MAX_ROUNDS)  # The increase of those in each round.
        self.warm_time: float | None = None  # When the first round ended.

    def record_update(self, updates: int, now: float, costs: BatchCosts) -> None:
        self._update_count += 1
        if updates % ROUND_UPDATES or self._update_count < ROUND_UPDATES:
            return
        totals = np.array([now, *astuple(costs)])
        if self._totals is not None:
            self._rounds.append(totals - self._totals)
        self._totals = totals
        if self.warm_time is None:
            self.warm_time = now

    def discard_round(self) -> None:
        self._totals = None

    @property
    def has_estimate(self) -> bool:
        return len(self._rounds) >= MIN_ROUNDS

    @property
    def has_decoded(self) -> bool:
        return bool(self._get_median_round()[-1])

    def estimate_update_seconds(self, decoded_fractions: np.ndarray) -> float:
        """Return the mean duration of updates in which these fractions of the input are decoded."""
        seconds, wait_seconds, build_seconds, decoded_updates = self._get_median_round()
        training = (seconds - wait_seconds) / ROUND_UPDATES
        if decoded_updates:
            building = build_seconds / decoded_updates * decoded_fractions
        else:
            building = build_seconds / ROUND_UPDATES + _DEFAULT_DECODING_COST * training * decoded_fractions
        return float(np.mean(self._combine_costs(training, building)))

    def _get_median_round(self) -> np.ndarray:
        """The lower median of the recent half, so that a late compilation or a stall has no effect."""
        recent = list(self._rounds)[-max(MIN_ROUNDS, len(self._rounds) // 2) :]
        return sorted(recent, key=lambda costs: costs[0])[(len(recent) - 1) // 2]
