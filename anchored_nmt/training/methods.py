"""The built-in methods, each declared for languages `s` and `t`. docs/explanation describes them."""

from collections.abc import Callable
from dataclasses import replace

from anchored_nmt.codec.form import Form, Route
from anchored_nmt.training.steps import ALWAYS, Input, Method, Schedule, Stage, Step

DENOISING = Schedule(((0.15, 1), (0.4, 0.1), (0.8, 0)))
SMT_INPUT = Schedule(((0.2, 1), (0.6, 0.1)))
DECODED_INPUT = Schedule(((0.15, 0), (0.2, 1)))


def declare_bootstrap(s: str, t: str) -> Method:
    view = Route("forward", Form(s), Form(t))
    routes = view, view.reversed()
    smt_steps = (Step(route, Input.GLOSSED, SMT_INPUT) for route in routes)
    stage = _build_single_view_stage(view, (*smt_steps, *_build_back_translation_steps(view, DECODED_INPUT)))
    return Method(
        tokeniser="words", embeddings="composed", softmax="sampled", pointer=True, stages=(stage,), routes=routes
    )


def declare_anchored_training(s: str, t: str) -> Method:
    view, _ = _build_views(s, t)
    return Method(stages=(_build_single_view_stage(view, _build_unsupervised_steps(view)),), routes=(view,))


def declare_bi_view(s: str, t: str) -> Method:
    forward, mirror = routes = _build_views(s, t)
    steps, round_trips = (
        _build_unsupervised_steps(forward) + _build_unsupervised_steps(mirror),
        (routes, (mirror, forward)),
    )
    views_stage = Stage("views", steps, round_trips, task="bi_view_anchored_translation")
    combine_stage = replace(
        views_stage,
        name="combine",
        steps=_build_combination_steps(forward, mirror) + _build_combination_steps(mirror, forward),
    )
    return Method(stages=(views_stage, combine_stage), routes=routes)


def declare_unmt(s: str, t: str) -> Method:
    view = Route("forward", Form(s), Form(t))
    return Method(
        dictionary="unused",
        stages=(_build_single_view_stage(view, _build_unsupervised_steps(view)),),
        routes=(view, view.reversed()),
    )


DECLARATIONS: dict[str, Callable[[str, str], Method]] = {
    "bootstrap": declare_bootstrap,
    "gloss": lambda s, t: Method(tokeniser="words", routes=declare_bootstrap(s, t).routes),
    "at": declare_anchored_training,
    "bi-view": declare_bi_view,
    "unmt": declare_unmt,
    "unmt-uwet": lambda s, t: replace(declare_unmt(s, t), embeddings="mapped"),
    "unmt-swet": lambda s, t: replace(declare_unmt(s, t), embeddings="mapped", dictionary="mapping"),
    "word-by-word": lambda s, t: Method(routes=_build_views(s, t)),
}


def _build_views(s: str, t: str) -> tuple[Route, Route]:
    return Route("forward", Form(s, True), Form(t)), Route("mirror", Form(t, True), Form(s))


def _build_single_view_stage(view: Route, steps: tuple[Step, ...]) -> Stage:
    return Stage("translate", steps, round_trips=((view, view.reversed()), (view.reversed(), view)))


def _build_back_translation_steps(view: Route, weight: Schedule) -> tuple[Step, ...]:
    return tuple(Step(route, Input.DECODED, weight, via=route.reversed()) for route in (view, view.reversed()))


def _build_unsupervised_steps(view: Route) -> tuple[Step, ...]:
    denoising = (Step(Route(view.network, form, form), Input.NOISED, DENOISING) for form in (view.source, view.target))
    return (*denoising, *(replace(step, waits=True) for step in _build_back_translation_steps(view, ALWAYS)))


def _build_combination_steps(view: Route, other: Route) -> tuple[Step, ...]:
    return (Step(view, Input.DECODED, via=other), *_build_back_translation_steps(view, Schedule.from_constant(0.25)))
