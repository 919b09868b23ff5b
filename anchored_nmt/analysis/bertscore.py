"""BERTScore's F1 (Zhang et al. 2020), with no weighting by frequency and no rescaling."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch

from anchored_nmt.analysis.bertscore_layers import get_published_layer
from anchored_nmt.arrays.ragged import batch_by_tokens
from anchored_nmt.evaluation.metrics import MeanMetric, Segment
from anchored_nmt.model.pretrained import PretrainedEncoder

_LAYER_FRACTION = 0.75  # For a model with no published layer. Multilingual BERT's and XLM-R's is 9 of 12.
_BATCH_TOKENS = 1_024
_SEGMENTS_IN_MEMORY = 50


class BertScore(MeanMetric):
    name, needs_source = "BERTScore", False

    def __init__(self, model: str, device: str = "auto") -> None:
        """`model` is an encoder's name on the Hugging Face hub, or its directory."""
        encoder = PretrainedEncoder(model, "--bertscore", _LAYER_FRACTION, device, get_published_layer(model))
        self._tokeniser, self._window, network = encoder.tokeniser, encoder.max_length, encoder.network
        self._encoder = network.get_encoder() if network.config.is_encoder_decoder else network
        # Where a word's token includes the space before it, the authors give the first word one too.
        self._prefix = " " if type(self._tokeniser).__name__.startswith(("Roberta", "GPT2")) else ""
        self.signature = f"model:{model}|layer:{encoder.layers}|idf:no|rescaled:no"

    def score_lines(self, segments: Sequence[Segment]) -> list[float]:
        """Each line takes its best F1 over the references."""
        scores = []
        for block in batched(segments, _SEGMENTS_IN_MEMORY):
            lines = list(dict.fromkeys(line for segment in block for line in (segment.hypothesis, *segment.references)))
            states = dict(zip(lines, self._encode_lines(lines), strict=True))
            scores += [
                100
                * max(_compute_f1(*states[segment.hypothesis], *states[reference]) for reference in segment.references)
                for segment in block
            ]
        return scores

    @torch.no_grad()
    def _encode_lines(self, lines: list[str]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Return each line's unit vectors [tokens, width] and mask of non-special tokens. Long lines use windows."""
        windows = self._tokeniser(
            [self._prefix + line.strip() if line.strip() else "" for line in lines],
            truncation=True,
            max_length=self._window,
            return_overflowing_tokens=True,
        )
        ids, parts = windows["input_ids"], [([], []) for _ in lines]  # type: ignore[var-annotated]
        special_ids = self._tokeniser.cls_token_id, self._tokeniser.sep_token_id
        for batch in batch_by_tokens(np.array(list(map(len, ids))), _BATCH_TOKENS):
            padded = self._tokeniser.pad({"input_ids": [ids[row] for row in batch]}, return_tensors="pt")
            states = self._encoder(**padded.to(self._encoder.device)).last_hidden_state.float().cpu()
            for row, state in zip(batch, torch.nn.functional.normalize(states, dim=2), strict=True):
                line = windows["overflow_to_sample_mapping"][row]
                vectors, masks = parts[line]
                vectors.append(state[: len(ids[row])])
                masks.append(torch.tensor([token not in special_ids for token in ids[row]]) & bool(lines[line].strip()))
        return [(torch.cat(vectors), torch.cat(masks)) for vectors, masks in parts]


def _compute_f1(
    first: torch.Tensor, first_mask: torch.Tensor, second: torch.Tensor, second_mask: torch.Tensor
) -> float:
    if not first_mask.any() or not second_mask.any():
        return 0.0
    cosines = first @ second.T
    precision, recall = cosines[first_mask].amax(1).mean(), cosines[:, second_mask].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))
