"""Changing a stage's noise and schedules by flag."""

from dataclasses import replace

from anchored_nmt.errors import AnchoredError
from anchored_nmt.smt.model import POINTER
from anchored_nmt.training.steps import Input, Method, Schedule, Stage, Step


def parse_schedule(text: str, flag: str) -> Schedule:
    """A constant, or PROGRESS:VALUE points with commas between."""
    try:
        points = [point.split(":") for point in text.split(",")] if ":" in text else [["0", text]]
        return Schedule(tuple((float(progress), float(value)) for progress, value in points))
    except ValueError:
        raise AnchoredError(f"{flag} {text}: give a number, or PROGRESS:VALUE points as in 0.2:1,0.8:0") from None
    except AnchoredError as error:
        raise AnchoredError(f"{flag} {text}: {error}") from None


def override_noise(stage: Stage, method: Method, **overrides: float | None) -> Stage:
    """`overrides` has fields of `Noise`. Every stage gets the same flags, so each need only apply to one stage."""
    for name, value in overrides.items():
        if value is None:
            continue
        flag, required_input = (
            f"--{name.replace('_', '-')} {value:g}",
            Input.MASKED if name == "mask_share" else Input.NOISED,
        )
        if not any(step.input is required_input for step in _list_steps(method)):
            raise AnchoredError(f"{flag}: this run has no {required_input} step for it to change; leave it out")
        try:
            stage = replace(stage, noise=replace(stage.noise, **{name: value}))
        except AnchoredError as error:
            raise AnchoredError(f"{flag}: {error}") from None
    return stage


def override_step_weights(stage: Stage, method: Method, text: str) -> Stage:
    """`text` has a STEPS=SCHEDULE for each change. STEPS is one step's name, a kind of input, or the pointer."""
    valid_names = list(dict.fromkeys(name for step in _list_steps(method) for name in _get_step_names(step)))
    steps = stage.steps
    for change in text.split():
        name, equals, schedule = change.partition("=")
        if not equals or name not in valid_names:
            raise AnchoredError(
                f"--step-weights {change}: give STEPS=SCHEDULE, with STEPS from {', '.join(valid_names)}"
            )
        weight = parse_schedule(schedule, "--step-weights")
        steps = tuple(replace(step, weight=weight) if name in _get_step_names(step) else step for step in steps)
    stage = replace(stage, steps=steps)
    return (
        stage
        if any(step.trains_pointer and weight for step in steps for _, weight in step.weight.points)
        else _remove_pointer(stage)
    )


def _remove_pointer(stage: Stage) -> Stage:
    """Remove the pointer's round trips, and make the Transformer generate its own back-translations."""
    steps = tuple(
        replace(step, via=replace(step.via, network=step.route.network))
        if step.via and step.via.network == POINTER
        else step
        for step in stage.steps
    )
    return replace(
        stage, steps=steps, round_trips=tuple(trip for trip in stage.round_trips if trip[0].network != POINTER)
    )


def _get_step_names(step: Step) -> tuple[str, str]:
    return step.route.network if step.trains_pointer else step.input, step.name


def _list_steps(method: Method) -> list[Step]:
    return [step for stage in method.stages for step in stage.steps]
