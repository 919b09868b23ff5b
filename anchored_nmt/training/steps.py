"""The declaration of a training method: a Method has Stages, and a Stage has Steps."""

import math
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal

import numpy as np

from anchored_nmt.codec.form import Form, Route
from anchored_nmt.errors import AnchoredError
from anchored_nmt.smt.model import POINTER
from anchored_nmt.training.noise import Noise


@dataclass(frozen=True)
class Schedule:
    """A piecewise linear function of a stage's progress from 0 to 1."""

    points: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        positions = [x for x, y in self.points if 0 <= x <= 1 and 0 <= y < math.inf]
        if not positions or len(positions) < len(self.points) or positions != sorted(set(positions)):
            raise AnchoredError("a schedule needs points whose progress rises within 0 to 1, with values of 0 or more")

    @classmethod
    def from_constant(cls, value: float) -> "Schedule":
        return cls(((0, value),))

    def get_value(self, progress: float) -> float:
        return float(np.interp(progress, [x for x, _ in self.points], [y for _, y in self.points]))


ALWAYS = Schedule.from_constant(1)


class Input(StrEnum):
    """How a step's source is built from its target sentence."""

    NOISED = auto()  # The same sentence in the source form, with words dropped and shuffled.
    GLOSSED = auto()  # Its translation, sampled from the SMT model and shuffled.
    DECODED = auto()  # Its translation by the step's `via`.
    PAIRED = auto()  # Its stored translation.
    MASKED = auto()  # The sentence with tokens masked, which the encoder alone must restore.


@dataclass(frozen=True)
class Step:
    route: Route
    input: Input
    weight: Schedule = ALWAYS  # The step's fraction of the batches is proportional to this.
    corpus: str = "mono"
    via: Route | None = None  # For decoded input. Its output is anchored if the source form requires that.
    joined: Form | None = None  # For masked input: each sentence is followed by an unrelated one in this form.
    waits: bool = False  # Delay it until the network can copy. Earlier back-translations teach it to ignore its input.

    @property
    def name(self) -> str:
        """For flags and logs."""
        teacher = f".via-{self.via.network}" if self.via and self.via.network != self.route.network else ""
        return f"{self.input}.{self.route.network}.{self.route}{teacher}{'.joined' * bool(self.joined)}"

    @property
    def trains_pointer(self) -> bool:
        return self.route.network == POINTER

    @property
    def decoding_cost(self) -> float:
        """The cost of decoding its input, relative to a Transformer's."""
        return 0 if not self.via else 0.4 if self.via.network == POINTER else 1

    @property
    def required_forms(self) -> set[Form]:
        """The forms in which its corpus must be stored."""
        if self.input is Input.GLOSSED:
            return {self.route.target}
        forms = {self.route.target, self.via.source if self.via else self.route.source}
        return forms | {self.joined} if self.joined else forms


@dataclass(frozen=True)
class Stage:
    name: str
    steps: tuple[Step, ...]
    round_trips: tuple[tuple[Route, Route], ...] = ()  # What validation scores.
    share: float = 1  # Of the budget, in proportion to the other stages'.
    task: str = "anchored_translation"  # The fairseq task that runs it.
    decoder_from_encoder: bool = False  # Start by copying the encoder's layers into the decoder.
    noise: Noise = field(default_factory=Noise)

    def __post_init__(self) -> None:
        # Weights are piecewise linear, so their sum is smallest at one of their points.
        for progress in sorted({0, *(x for step in self.steps for x, _ in step.weight.points)}):
            if not any(step.weight.get_value(progress) for step in self.steps):
                raise AnchoredError(
                    f"stage {self.name}: no step has any weight at progress {progress:g}; set a weight above 0"
                )

    @property
    def pretrains(self) -> bool:
        return any(step.input is Input.MASKED for step in self.steps)

    def compute_weights(self, progress: float, waiting: bool = False) -> np.ndarray:
        """Return each step's fraction of the batches."""
        weights = np.array([step.weight.get_value(progress) for step in self.steps])
        ready = weights * [not (waiting and step.waits) for step in self.steps]
        return ready / ready.sum() if ready.any() else weights / weights.sum()

    @property
    def trains_pointer(self) -> bool:
        return any(step.trains_pointer for step in self.steps)

    def compute_decoded_fraction(self, progress: float) -> float:
        return float(self.compute_weights(progress) @ [step.decoding_cost for step in self.steps])


@dataclass(frozen=True, kw_only=True)
class Method:
    """All that preparation and training know of a method. The defaults are those of anchored training."""

    tokeniser: Literal["subwords", "words"] = "subwords"  # Joint BPE, or whole words with an SMT model.
    embeddings: Literal["random", "composed", "mapped"] = "random"  # Sums of a word's parts, or from skip-gram vectors.
    softmax: Literal["full", "sampled"] = "full"
    dictionary: Literal["anchors", "mapping", "unused"] = "anchors"  # It rewrites text, or only maps the embeddings.
    pointer: bool = False  # Whether its last stage also trains a pointer, where the size has one.
    stages: tuple[Stage, ...] = ()  # With none, there is no network.
    routes: tuple[Route, ...]  # The directions that it serves.

    @property
    def networks(self) -> list[str]:
        return list(dict.fromkeys(route.network for route in self.routes))

    def collect_stored_forms(self) -> dict[str, set[Form]]:
        """For each corpus, the forms that some step reads."""
        forms: dict[str, set[Form]] = {}
        for stage in self.stages:
            for step in stage.steps:
                forms.setdefault(step.corpus, set()).update(step.required_forms)
        return forms
