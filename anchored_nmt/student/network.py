"""The student network: the teacher's Transformer with a bidirectional decoder and a length predictor."""

import numpy as np
import torch
from torch import Tensor, nn

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.model.transformer import POSITIONS, Transformer


class Student(Transformer):
    """As in the teacher, the state at a token predicts the next, so that the teacher's weights are a good start."""

    causal = False

    def __init__(self, config: NetworkConfig, vocabulary_size: int) -> None:
        super().__init__(config, vocabulary_size)
        width = config.width
        self.countdown = nn.Parameter(torch.empty(POSITIONS, width))  # Positions, counted from the end.
        self.hint = nn.Linear(width, width, bias=False)
        self.fertility = nn.Linear(width, width)
        self.fertility_output = nn.Parameter(torch.empty(width))

    @torch.no_grad()
    def initialise(self) -> "Student":
        super().initialise()
        for parameter in self.countdown, self.hint.weight, self.fertility_output:
            parameter.zero_()
        return self

    def predict_lengths(self, encoded: Tensor, source: Packed) -> Tensor:
        """Predict each row's output length, including EOS, as the sum of the source tokens' fertilities."""
        fertilities = 1 + (nn.functional.gelu(self.fertility(encoded)).float() * self.fertility_output).mean(1)
        return (source.pad(fertilities[:, None], 1, 1).view(source.row_count, -1) * source.token_mask).sum(1)

    def compute_slot_inputs(self, slots: RaggedArray, encoded: Tensor, source: RaggedArray) -> Tensor:
        """Return the decoder input terms that do not depend on masking. `slots` and `source` both include EOS.

        They encode each slot's distance from the end, and the source state at the same relative position.
        """
        row = slots.row_of_token
        aligned = source.starts[row] + (2 * slots.positions + 1) * source.lengths[row] // (2 * slots.lengths[row])
        aligned, remaining = to_device(np.stack([aligned, slots.lengths[row] - slots.positions]), encoded.device)
        return self.countdown.index_select(0, remaining) + self.hint(encoded).index_select(0, aligned)
