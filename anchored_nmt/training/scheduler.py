"""Scheduling a stage: its number of updates, its progress, and when it validates and stops."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from anchored_nmt.clock import read_clock
from anchored_nmt.training.batch_builder import ROUND_UPDATES
from anchored_nmt.training.steps import Schedule, Stage
from anchored_nmt.training.timing import BatchCosts, UpdateTimer

LEARNING_RATE_FACTOR = Schedule(((0.4, 1), (1, 0.05)))  # Of the learning rate, after warm-up.
MIN_SCHEDULE_UPDATES = 200  # Schedules span at least this many updates, so shorter runs are prefixes of one another.
TIMING_FRACTION = 0.15  # The fraction of a time budget that is timed before planning. No schedule changes before then.
PATIENCE = 5
_EXIT_SECONDS = 4
_FIRST_VALIDATION_FACTOR = 1.5  # The first validation also builds tables and loads the lemmatisers.
# As fractions of the stage's time: how often the plan is checked, and how far from the end it may be predicted to end.
_REVISION_INTERVAL, _MAX_DRIFT = 0.05, 0.03
_MAX_VALIDATION_FRACTION = 0.05
_VALIDATION_COUNT = 8


@dataclass
class Plan:
    """The part that is saved in checkpoints. It holds no timing, since a run may resume on any machine."""

    # Unknown until the machine has been timed.
    updates: Annotated[int | None, "updates"] = None
    # The budget that `updates` was planned for.
    minutes: Annotated[float, "minutes"] = 0
    # `updates` is only the span of the schedules: the stage continues until early stopping.
    open_ended: Annotated[bool, "open_ended"] = False
    best_rank: Annotated[tuple[int, float] | None, "best_rank"] = None
    best_update: Annotated[int, "best_update"] = 0
    validations_since_best: Annotated[int, "validations_since_best"] = 0


@dataclass(frozen=True, kw_only=True)
class TimeBudget:
    minutes: float  # The stage's, over all the commands that have trained it.
    deadline: float  # The time by which this process must have ended.


class TrainingScheduler:
    def __init__(
        self,
        plan: Plan,
        stage: Stage,
        budget: TimeBudget | None,
        validation_cost: float,
        prefetch: bool = False,
        clock: Callable[[], float] = read_clock,
    ) -> None:
        """`validation_cost` is in updates. With `prefetch`, batches are made while others are trained on."""
        self.plan, self._budget, self._validation_cost = plan, budget, validation_cost
        self._clock, self._timer = clock, UpdateTimer(prefetch)
        # A resumed plan is followed as it is, so that an interruption does not change the weights.
        self._is_planner = self._needs_plan
        self._end_time: float | None = None  # What the plan aims at. For an extension it precedes the deadline.
        self._planned_time = -math.inf
        self._update_time = clock()
        self._validated_update: int | None = None
        self._validation_seconds = 0.0
        self._decoded_fractions = np.array([stage.compute_decoded_fraction(percent / 100) for percent in range(101)])
        self._update_seconds = 0.0  # The estimated mean over the rest of the schedules.

    @property
    def _needs_plan(self) -> bool:
        return self._budget is not None and (self.plan.updates is None or self._budget.minutes > self.plan.minutes)

    @property
    def is_timed(self) -> bool:
        return self._timer.has_estimate

    def compute_progress(self, updates: int) -> float:
        return min(1, updates / max(self.plan.updates, MIN_SCHEDULE_UPDATES)) if self.plan.updates else 0

    def is_finished(self, updates: int) -> bool:
        plan = self.plan
        if plan.open_ended:
            return plan.validations_since_best >= PATIENCE and self.compute_progress(updates) >= 0.8
        return not self._needs_plan and plan.updates is not None and updates >= plan.updates

    def is_validation_due(self, updates: int, end_of_epoch: bool = False) -> bool:
        """No two validations are close together, and the last is at the end unless the one before just preceded it."""
        interval = self._validation_interval
        since_previous = math.inf
        if self._budget and self._validated_update is not None:  # Only a timed plan can move its validations.
            since_previous = updates - self._validated_update
        if self.is_finished(updates):
            return since_previous >= interval / 4
        if self._needs_plan or not self.plan.updates:
            return end_of_epoch
        until_end = math.inf if self.plan.open_ended else self.plan.updates - updates
        return (end_of_epoch or updates % interval == 0) and min(since_previous, until_end) >= interval / 2

    @property
    def _validation_interval(self) -> int:
        count = 20 if self.plan.open_ended else _VALIDATION_COUNT
        interval = max((self.plan.updates or 0) / count, self._validation_cost / _MAX_VALIDATION_FRACTION, 50)
        return int(interval) // ROUND_UPDATES * ROUND_UPDATES

    def estimate_seconds_left(self, updates: int) -> float | None:
        if self._budget and self.plan.updates is None:
            return self._budget.deadline - self._clock()
        if self._needs_plan or self.plan.open_ended or not self.plan.updates or not self.is_timed:
            return None
        return (self.plan.updates - updates) * self._update_seconds

    def propose_plan(self, updates: int, costs: BatchCosts) -> int | None:
        """Call after each update. Returns a new number of updates for `adopt_plan`, if the plan should change."""
        now = self._clock()
        if self._validated_update == updates - 1:
            self._record_validation_time(now - self._update_time)
        self._update_time = now
        self._timer.record_update(updates, now, costs)
        has_new_estimate = self.is_timed and updates % ROUND_UPDATES == 0
        if has_new_estimate:
            self._update_seconds = self._estimate_update_seconds(updates)
        if not self._budget or self.is_finished(updates):
            return None
        if now + self._closing_seconds >= self._budget.deadline:
            return updates
        return self._fit_plan(self._budget, updates, now) if self._is_planner and has_new_estimate else None

    def adopt_plan(self, planned_updates: int) -> None:
        assert self._budget
        self.plan.updates, self.plan.minutes = planned_updates, max(self.plan.minutes, self._budget.minutes)

    def record_validation(self, updates: int, score: float, failure_count: int, is_eligible: bool = True) -> bool:
        """Record the validation at `updates` and return whether it is the best: fewest failures, then highest score."""
        plan, rank = self.plan, (-failure_count, score)
        self._validated_update = updates
        self._timer.discard_round()
        improved = is_eligible and (plan.best_rank is None or rank > plan.best_rank)
        plan.validations_since_best = 0 if improved else plan.validations_since_best + 1
        if improved or (is_eligible and rank == plan.best_rank):
            plan.best_rank, plan.best_update = rank, updates
        return plan.best_update == updates

    def _record_validation_time(self, seconds: float) -> None:
        """Only a best validation is published, as the last one may be, so no other lowers the estimate."""
        was_published = self.plan.best_update == self._validated_update
        self._validation_seconds = seconds if was_published else max(seconds, self._validation_seconds)

    def _fit_plan(self, budget: TimeBudget, updates: int, now: float) -> int | None:
        assert self._timer.warm_time is not None
        update_seconds, closing_seconds = self._update_seconds, self._closing_seconds
        remaining_seconds = max(0, (self.plan.updates or 0) - updates) * update_seconds
        if self._end_time is None:
            added_seconds = 60 * (budget.minutes - self.plan.minutes) if self.plan.updates else math.inf
            self._end_time = min(budget.deadline, self._timer.warm_time + remaining_seconds + added_seconds)
        stage_seconds = self._end_time - self._timer.warm_time
        if self.plan.updates is None:
            # Decoding may not have begun, so allow twice as long for timing it.
            awaits_decoding = self._decoded_fractions[0] and not self._timer.has_decoded
            if now - self._timer.warm_time < TIMING_FRACTION * (2 if awaits_decoding else 1) * stage_seconds:
                return None
        elif now - self._planned_time < _REVISION_INTERVAL * stage_seconds:
            return None
        self._planned_time = now
        available_seconds = max(0, self._end_time - now - closing_seconds)
        validation_count = (_VALIDATION_COUNT - 1) * (self._end_time - now) / max(stage_seconds, 1)
        available_seconds -= min(validation_count * closing_seconds, _MAX_VALIDATION_FRACTION * available_seconds)
        if not self._needs_plan and abs(remaining_seconds - available_seconds) < _MAX_DRIFT * stage_seconds:
            return None
        return updates + max(0, int(available_seconds / update_seconds))

    def _estimate_update_seconds(self, updates: int) -> float:
        percent_done = int(100 * max(TIMING_FRACTION, self.compute_progress(updates)))
        return self._timer.estimate_update_seconds(self._decoded_fractions[percent_done:])

    @property
    def _closing_seconds(self) -> float:
        """The time for the last validation, publishing and exiting."""
        prior_seconds = _FIRST_VALIDATION_FACTOR * (self._validation_cost + 2) * self._update_seconds
        return (self._validation_seconds or prior_seconds) + _EXIT_SECONDS
