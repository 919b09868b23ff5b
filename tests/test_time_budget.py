"""Turning minutes into updates, on a fake clock."""

import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchored_nmt.clock import MAX_IDLE_SECONDS, AwakeClock
from anchored_nmt.training.batch_builder import ROUND_UPDATES
from anchored_nmt.training.recipe import Recipe
from anchored_nmt.training.scheduler import PATIENCE, Plan, TimeBudget, TrainingScheduler
from anchored_nmt.training.timing import BatchCosts

(STAGE,) = Recipe(method="at", languages=("en", "fr")).build_method().stages
get_decoded_fraction = cache(STAGE.compute_decoded_fraction)


@dataclass
class FakeMachine:
    """Runs the loop of one training process. Durations are in seconds."""

    update_seconds: float = 0.2
    decoding_cost: float = 1  # Relative to an update.
    validation_seconds: float = 1
    prefetch: bool = False
    one_off_costs: dict[int, float] = field(default_factory=dict)  # By the count of this process's updates.
    suspensions: dict[int, float] = field(default_factory=dict)
    speed_changes: dict[int, float] = field(default_factory=dict)  # Factors of update_seconds.

    def train(self, plan, minutes, updates=0, max_updates=10**9):
        """Return the update count at the end. `busy_seconds` is then the time that the process was awake."""
        self.wall_time = self.busy_seconds = 0
        self.validations, self.plans = [], []
        self.clock = AwakeClock(lambda: self.wall_time, lambda: self.busy_seconds)
        budget, costs = TimeBudget(minutes=minutes, deadline=60 * minutes), BatchCosts()
        scheduler = TrainingScheduler(plan, STAGE, budget, 5, self.prefetch, self.clock.read)
        first_update, update_seconds = updates, self.update_seconds
        while not scheduler.is_finished(updates) and updates < max_updates:
            decoded, index = get_decoded_fraction(round(scheduler.compute_progress(updates), 2)), updates - first_update
            update_seconds *= self.speed_changes.get(index, 1)
            build_seconds = self.decoding_cost * update_seconds * decoded + self.one_off_costs.get(index, 0)
            wait_seconds = max(0, build_seconds - update_seconds * self.prefetch)
            costs.wait_seconds += wait_seconds
            costs.build_seconds += build_seconds
            costs.decoded_updates += decoded
            self.wall_time += self.suspensions.get(index, 0)
            self.advance_clock(update_seconds + wait_seconds)
            updates += 1
            if planned := scheduler.propose_plan(updates, costs):
                scheduler.adopt_plan(planned)
                self.plans.append((updates - first_update, planned))
            if scheduler.is_validation_due(updates, end_of_epoch=updates % 1000 == 0):
                self.advance_clock(self.validation_seconds)
                scheduler.record_validation(updates, score=updates, failure_count=0)
                self.validations.append(updates)
        return updates

    def advance_clock(self, seconds):
        self.wall_time += seconds
        self.busy_seconds += seconds


machines = st.builds(
    FakeMachine,
    update_seconds=st.floats(0.1, 0.6),
    decoding_cost=st.floats(0.2, 2),
    validation_seconds=st.floats(0.5, 6),
    prefetch=st.booleans(),
    # The first update compiles, and so may the first use of any step.
    one_off_costs=st.builds(
        lambda first, later: later | {0: first},
        st.floats(0, 100),
        st.dictionaries(st.integers(1, 40), st.floats(0, 20), max_size=1),
    ),
    suspensions=st.dictionaries(st.integers(0, 300), st.floats(10, 50_000), max_size=2),
    speed_changes=st.dictionaries(st.integers(0, 400), st.floats(0.5, 2), max_size=1),
)


@settings(max_examples=60)
@given(machines, st.floats(4, 8))
def test_a_run_uses_its_minutes_whatever_its_start_and_suspensions(machine, minutes):
    updates = machine.train(Plan(), minutes)
    assert 0.85 <= machine.busy_seconds / (60 * minutes) <= 1.05
    assert machine.plans[0][0] >= 3 * ROUND_UPDATES
    assert updates - machine.validations[-1] < updates / 8
    assert all(later - earlier >= 24 for earlier, later in pairwise(machine.validations))


@settings(max_examples=30)
@given(machines, st.integers(1, 1000), st.floats(3, 6))
def test_an_extension_uses_the_added_minutes_whatever_the_earlier_plan(machine, earlier_updates, added_minutes):
    plan = Plan(updates=earlier_updates, minutes=4)
    machine.train(plan, 4 + added_minutes, earlier_updates)
    first_round = sum(seconds for index, seconds in machine.one_off_costs.items() if index < 2 * ROUND_UPDATES)
    assert 0.85 * 60 * added_minutes <= machine.busy_seconds <= 1.05 * 60 * added_minutes + first_round + 30
    assert plan.minutes == 4 + added_minutes


@settings(max_examples=30)
@given(machines, st.floats(0.01, 0.99))
def test_a_resumed_run_follows_its_plan_or_makes_one(machine, interrupted_fraction):
    machine = replace(machine, speed_changes={})
    plan, uninterrupted_updates = Plan(), machine.train(Plan(), 5)
    updates = machine.train(plan, 5, max_updates=int(interrupted_fraction * uninterrupted_updates))
    saved_updates = plan.updates
    final_updates = machine.train(plan, 5, updates)
    assert machine.busy_seconds <= 1.05 * 300
    if saved_updates is None:
        assert machine.busy_seconds >= 0.85 * 300
    else:
        assert final_updates == saved_updates or machine.busy_seconds > 0.95 * 300


def test_an_extension_that_is_interrupted_before_it_is_planned_is_not_lost():
    machine, plan = FakeMachine(), Plan(updates=100, minutes=1)
    updates = machine.train(plan, 3, 100, max_updates=110)
    assert (plan.updates, plan.minutes) == (100, 1)
    machine.train(plan, 3, updates)
    assert machine.busy_seconds > 100


def test_a_start_that_outlasts_the_budget_stops_after_one_update():
    machine = FakeMachine(one_off_costs={0: 100})
    assert machine.train(Plan(), 1) == 1 and machine.validations == [1]


def test_time_is_kept_for_a_last_validation_as_slow_as_an_earlier_one():
    machine = FakeMachine(validation_seconds=30)
    machine.train(Plan(updates=10**4, minutes=10), 10)
    assert 590 < machine.busy_seconds <= 600


@pytest.mark.parametrize("planned_updates", [700, 1001, 1030, 8000])
def test_no_validation_comes_just_before_the_last(planned_updates):
    scheduler = TrainingScheduler(Plan(updates=planned_updates), STAGE, None, 1)
    due = [count for count in range(1, planned_updates + 1) if scheduler.is_validation_due(count, count % 1000 == 0)]
    assert due[-1] == planned_updates and due[-1] - due[-2] > planned_updates / 20


def test_a_checkpoint_that_fails_validation_never_beats_a_valid_one():
    scheduler = TrainingScheduler(Plan(), STAGE, None, 1)
    validations = (1, 0, 1), (2, 3.0, 0), (3, 99.0, 1), (4, 2.0, 0)
    assert [scheduler.record_validation(*validation) for validation in validations] == [True, True, False, False]


def test_with_no_budget_a_stage_ends_when_validation_stalls():
    scheduler = TrainingScheduler(Plan(updates=1000, open_ended=True), STAGE, None, 1)
    for index in range(PATIENCE + 1):
        assert not scheduler.is_finished(2000)
        scheduler.record_validation(2000 + index, 10 - index, 0)
    assert scheduler.is_finished(2000)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGSTOP")
def test_the_clock_does_not_count_the_time_that_a_process_is_stopped():
    script = "from anchored_nmt.clock import read_clock; print(read_clock(), flush=True); input(); print(read_clock())"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        time.sleep(MAX_IDLE_SECONDS + 2)
        process.send_signal(signal.SIGCONT)
        assert float(process.communicate(b"\n")[0]) < MAX_IDLE_SECONDS + 2
