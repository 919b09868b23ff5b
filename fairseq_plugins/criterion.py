"""The criterion, which computes the loss of each batch's training step."""

import math
from dataclasses import dataclass
from typing import Any

from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor

from anchored_nmt.training.losses import Batch
from fairseq_plugins.model import define_flag


@dataclass
class AnchoredLossConfig(FairseqDataclass):
    label_smoothing: float = define_flag("fraction of the target spread over all the language's tokens", 0.1)


@register_criterion("anchored_loss", dataclass=AnchoredLossConfig)
class AnchoredLoss(FairseqCriterion):
    def __init__(self, task: Any, label_smoothing: float) -> None:
        super().__init__(task)
        self.label_smoothing = label_smoothing

    def forward(self, model: Any, batch: Batch) -> tuple[Tensor, int, dict[str, Any]]:
        loss = model.networks.compute_loss(
            batch, batch.step.route.get_language_indices(self.task.data.languages), self.label_smoothing
        )
        return loss, batch.size, {"loss": loss.detach(), "ntokens": batch.size, "nsentences": len(batch.target)}

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        token_count = sum(log["ntokens"] for log in logging_outputs)
        loss = sum(log["loss"] for log in logging_outputs)
        # In bits, as is fairseq's custom.
        metrics.log_scalar("loss", loss / token_count / math.log(2), token_count, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
