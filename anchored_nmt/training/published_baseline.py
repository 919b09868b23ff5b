"""The model that a run published before it was extended: a baseline that no worse model may replace.

A validation score averages all the networks, so it can rise while the network in use gets worse. And an evaluation on
round trips can reject a network that is better than the SMT decoder.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.smt.model import extract_pointer_weights
from anchored_nmt.smt.pointer.decoder import FILLER_SHIFTS
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.training.networks import Averages
from anchored_nmt.training.validation import Validation


@dataclass(frozen=True)
class PublishedBaseline:
    selections: dict[str, EngineSelection]  # By target language.
    engine_scores: dict[str, float]  # The validation score of each network that those selections use.

    @classmethod
    def measure(
        cls, model_directory: ModelDirectory, device: torch.device, validate: Callable[[Averages], Validation]
    ) -> "PublishedBaseline":
        """Validate the stored model again, since an earlier release may have scored it differently."""
        backend, pointer = (
            TorchBackend(model_directory, str(device)),
            extract_pointer_weights(model_directory.load_weights().tensors),
        )
        pointer.pop(FILLER_SHIFTS, None)  # Candidates are validated before calibration.
        networks = {route.network: backend.load_network(route.network) for route in model_directory.routes.values()}
        selections = {
            target: replace(selection, tolerance=0) if target in model_directory.faults else selection
            for target, selection in model_directory.load_codec().selections.items()
        }
        engines = {
            "network" if selection.tolerance else "pointer" * selection.uses_pointer
            for selection in selections.values()
        }
        scores = validate(Averages(networks, pointer)).engine_scores
        return cls(selections, {engine: score for engine, score in scores.items() if engine in engines})

    def is_better_than(self, candidate: Validation) -> bool:
        return any(candidate.engine_scores[engine] < score for engine, score in self.engine_scores.items())

    def keep_engines(self, target: str, selection: EngineSelection) -> EngineSelection:
        """The engines in use are no worse than they were, so only real sentence pairs may reject them."""
        if not selection.uses_round_trips or not (previous := self.selections.get(target)):
            return selection
        tolerance = selection.tolerance or previous.tolerance * ("network" in selection.scores)
        return replace(selection, tolerance=tolerance, uses_pointer=selection.uses_pointer or previous.uses_pointer)
