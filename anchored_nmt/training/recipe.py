"""What a run adds to a method: its sentence pairs, a pointer, and pretraining."""

from dataclasses import dataclass, replace
from typing import Annotated

from anchored_nmt.codec.form import Form, Route
from anchored_nmt.errors import AnchoredError
from anchored_nmt.smt.model import POINTER
from anchored_nmt.training.methods import DECLARATIONS
from anchored_nmt.training.names import METHODS, PRETRAININGS
from anchored_nmt.training.steps import Input, Method, Schedule, Stage, Step

FULL_WEIGHT_PAIR_COUNT = 5_000  # Sentence pairs get the weight of back-translation at this count, and less below it.
_POINTER_PAIR_WEIGHT = 0.4  # Lower, since the pointer's translation options were estimated from the same pairs.


@dataclass(frozen=True, kw_only=True)
class Recipe:
    languages: Annotated[tuple[str, str], "languages"]
    method: Annotated[str, "method"]
    # What `method` declared, if it is from the user's module.
    custom_method: Annotated[Method | None, "own_method"] = None
    pretrain: Annotated[str, "pretrain"] = "none"
    # Pretraining also restores the original sentence from the anchored one.
    acp_restore: Annotated[bool, "acp_restore"] = False
    # Pretraining also joins an anchored sentence to one of the other language.
    acp_join: Annotated[bool, "acp_join"] = False
    # The pretrained encoder initialises the decoder too.
    init_decoder: Annotated[bool, "init_decoder"] = False
    pretrain_corpus: Annotated[str, "pretrain_corpus"] = "mono"
    parallel_pairs: Annotated[int, "parallel_pairs"] = 0
    # The weight of the pointer's steps, where each direction of the Transformer has about 1.
    pointer_weight: Annotated[float, "pointer_weight"] = 0

    def __post_init__(self) -> None:
        if not self.custom_method and self.method not in METHODS:
            raise AnchoredError(f"--method {self.method}: choose from {', '.join(METHODS)}, or give MODULE:FUNCTION")
        if self.pretrain not in PRETRAININGS:
            raise AnchoredError(f"--pretrain {self.pretrain}: choose from {', '.join(PRETRAININGS)}")
        if (self.acp_restore or self.acp_join) and self.pretrain != "acp":
            raise AnchoredError("--acp-restore and --acp-join need --pretrain acp")
        if (self.init_decoder or self.pretrain_corpus != "mono") and self.pretrain == "none":
            raise AnchoredError("--init-decoder and --pretrain-data need --pretrain mlm or acp")

    def build_method(self) -> Method:
        method = self.custom_method or DECLARATIONS[self.method](*self.languages)
        paired = tuple(map(self._build_paired_step, method.routes)) if self.parallel_pairs else ()
        stages = tuple(replace(stage, steps=stage.steps + paired) for stage in method.stages)
        if method.pointer and self.pointer_weight:
            stages = (*stages[:-1], self._add_pointer_steps(stages[-1]))
        return replace(method, stages=stages if self.pretrain == "none" else self._add_pretraining_stage(stages))

    def _build_paired_step(self, route: Route, max_weight: float = 1) -> Step:
        weight = Schedule.from_constant(max_weight * min(1, max(0.05, self.parallel_pairs / FULL_WEIGHT_PAIR_COUNT)))
        return Step(route, Input.PAIRED, weight, f"parallel-{route.target}")

    def _add_pointer_steps(self, stage: Stage) -> Stage:
        """The pointer trains first on SMT output, then on its own back-translations, and on any sentence pairs."""
        weight, steps = self.pointer_weight, list(stage.steps)
        if weight >= 1:  # The Transformer then gets too few updates to back-translate well.
            steps = [replace(step, via=step.via and replace(step.via, network=POINTER)) for step in steps]
        view = Route(POINTER, *map(Form, self.languages))
        for route in view, view.reversed():
            steps.append(Step(route, Input.GLOSSED, Schedule(((0.15, weight), (0.16, 0)))))
            steps.append(Step(route, Input.DECODED, Schedule(((0.15, 0), (0.16, 1.3 * weight))), via=route.reversed()))
            if self.parallel_pairs:
                steps.append(self._build_paired_step(route, _POINTER_PAIR_WEIGHT * weight))
        round_trips = (view, view.reversed()), (view.reversed(), view)
        return replace(stage, steps=tuple(steps), round_trips=stage.round_trips + round_trips)

    def _add_pretraining_stage(self, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        if not stages:
            raise AnchoredError(f"--method {self.method} has no network to pretrain; leave out --pretrain")
        views: dict[str, Route] = {}  # Each network is pretrained on the two forms of its first round trip.
        for forward, _ in stages[0].round_trips:
            views.setdefault(forward.network, forward)
        views.pop(POINTER, None)
        steps = tuple(step for view in views.values() for step in self._build_pretraining_steps(view))
        first = Stage("pretrain", steps, share=sum(stage.share for stage in stages) / 4, task="anchored_masked_lm")
        return (first, replace(stages[0], decoder_from_encoder=self.init_decoder), *stages[1:])

    def _build_pretraining_steps(self, view: Route) -> list[Step]:
        if self.pretrain == "acp" and not view.source.anchored:
            raise AnchoredError(f"--pretrain acp needs anchored text, which --method {self.method} lacks; use mlm")
        source = view.source if self.pretrain == "acp" else Form(view.source.language)
        steps = [Step(Route(view.network, form, form), Input.MASKED) for form in (source, view.target)]
        if self.acp_restore:
            steps.append(Step(Route(view.network, source, Form(source.language)), Input.NOISED))
        if self.acp_join:
            steps.append(replace(steps[0], joined=view.target))
        return [replace(step, corpus=self.pretrain_corpus) for step in steps]
