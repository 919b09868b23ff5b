"""The student's training stage: initialisation, loss and validation."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.codec.vocabulary import EOS, MASK
from anchored_nmt.decoding.backend import extract_state_dict
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.packed import Packed, compiles_shapes, round_size, to_device
from anchored_nmt.model.transformer import OutputProjection
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.storage.model_directory import ModelDirectory, NetworkWeights
from anchored_nmt.student.backend import TEACHER
from anchored_nmt.student.data import StudentData
from anchored_nmt.student.network import Student
from anchored_nmt.student.search import ITERATIONS, build_output_without_eos, find_lowest, run_mask_predict
from anchored_nmt.training.losses import Batch, compute_cross_entropy, select_output_ids
from anchored_nmt.training.networks import Networks
from anchored_nmt.training.stage_runner import StageRunner
from anchored_nmt.training.steps import Stage
from anchored_nmt.training.validation import Validation

_LENGTH_WEIGHT = 0.5
_MIN_TEACHER_BLEU = 5  # BLEU against the teacher.


class StudentNetworks(Networks):
    network_type = Student

    def __init__(
        self, config: NetworkConfig, data: StudentData, stage: Stage, start: ModelDirectory | None = None
    ) -> None:
        teacher = ModelDirectory.open(data.initial_model)
        self._teacher = extract_state_dict(teacher.load_weights(), data.teacher_route.network)
        super().__init__(config, data, stage, teacher)

    def get_initial_state(self, name: str, weights: NetworkWeights) -> dict[str, Tensor]:
        return self._teacher

    def compute_loss(self, batch: Batch, language_indices: tuple[int, int], smoothing: float) -> Tensor:
        """Each row has from one to all of its tokens masked. Since that is half of them, their loss counts twice."""
        network, target, terminated = (
            self.get_network(batch.step.route.network),
            batch.target,
            batch.source.append_token(EOS),
        )
        assert isinstance(network, Student)
        device = network.embedding.device
        draws = torch.rand(len(target) + len(target.tokens)).numpy()  # fairseq seeds torch for each update.
        masked = find_lowest(draws[len(target) :], target, 1 + (draws[: len(target)] * target.lengths).astype(np.int64))
        slots, indices = target.prepend_token(EOS), masked + target.row_of_token[masked]
        slots.tokens[indices + 1] = MASK
        source, packed = Packed(terminated, network.embedding), Packed(slots, network.embedding)
        ids, bias = select_output_ids(network, batch, language_indices[1])
        source_vectors, target_vectors, weight = network.embed_tokens(source.tokens, packed.tokens, ids)
        encoded = network.encode(source_vectors, source, language_indices[0])
        layout = torch.nn.functional.pad(
            network.compute_slot_inputs(slots, encoded, terminated), (0, 0, 0, len(target_vectors) - packed.token_count)
        )
        states = network.decode(target_vectors + layout, packed, language_indices[1], encoded, source)
        indices = np.resize(indices, round_size(len(indices))) if compiles_shapes(source_vectors) else indices
        states, expected = states.index_select(0, to_device(indices, device)), to_device(target.tokens[masked], device)
        errors = network.predict_lengths(encoded, source) - to_device(slots.lengths, device)
        token_loss = compute_cross_entropy(states, OutputProjection(ids, weight), expected, smoothing, bias)
        return 2 * token_loss + _LENGTH_WEIGHT * errors.square().add(1).sqrt().sub(1).sum()

    def export_weights(self, score: float, faults: dict[str, str]) -> NetworkWeights:
        student_weights = super().export_weights(score, faults)
        return replace(
            student_weights,
            tensors=student_weights.tensors | {f"{TEACHER}.{k}": v.numpy() for k, v in self._teacher.items()},
        )


class StudentRunner(StageRunner):
    def compute_validation(self) -> Validation:
        return self.broadcast_value(self._validate_against_teacher())

    def select_engines(self, faults: dict[str, str], pointer: Tensors) -> dict[str, EngineSelection]:
        return {}  # The student keeps the teacher's engine selection.

    def _validate_against_teacher(self) -> Validation:
        data = self.batch_builder.data
        route, network = data.method.routes[0], self.networks.get_network("student", averaged=True)
        assert isinstance(network, Student)
        language_indices, source = route.get_language_indices(data.languages), self.validator.get_held_out(route.source)
        hypotheses, _ = run_mask_predict(
            network, build_output_without_eos(network, language_indices[1]), source, language_indices, 1, ITERATIONS
        )
        score = self.validator.compute_word_bleu(hypotheses, self.validator.get_held_out(route.target))
        faults = {route.target.language: "has not learnt from its teacher yet"} if score < _MIN_TEACHER_BLEU else {}
        return Validation(score, faults, {"BLEU against the teacher": score})
