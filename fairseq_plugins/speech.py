"""Speech to units. Its code is imported only when used, so that the other tasks need neither it nor its extra."""

import time
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from typing import Any, List, Optional

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.distributed import utils as distributed_utils
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import FairseqTask, register_task
from omegaconf import II, MISSING
from torch import Tensor, nn

from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.devices import tune_process
from anchored_nmt.training.log import Log
from fairseq_plugins.batch_indices import BatchIndexDataset
from fairseq_plugins.criterion import AnchoredLoss
from fairseq_plugins.model import define_flag
from fairseq_plugins.step_losses import log_validation_score

_REPORT_SECONDS = 3


@dataclass
class SpeechToUnitsConfig(FairseqDataclass):
    data: str = define_flag("the data directory that `anchored-nmt speech train` made", MISSING)
    targets: str = define_flag("the subdirectory of the data with the units to learn", "references")
    teacher: Optional[str] = define_flag("train a mask-predict student, starting from this teacher's weights")
    event_log: Optional[str] = define_flag("the JSON-lines log; by default SAVE_DIR/log.jsonl")
    require_gpu: bool = define_flag("refuse to train where there is no GPU that works", False)
    frames: Optional[int] = II("dataset.max_tokens")
    batches_per_update: List[int] = II("optimization.update_freq")
    updates: int = II("optimization.max_update")
    folder: str = II("checkpoint.save_dir")
    seed: int = II("common.seed")


@register_model("unit_conformer", dataclass=FairseqDataclass)
class UnitConformer(BaseFairseqModel):
    """Its shape is that of the size that the data was prepared for."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network: Any = network
        for module in network.modules():
            if isinstance(module, nn.Linear):
                module.weight.is_layer_matrix = True  # type: ignore[attr-defined]

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "UnitConformer":
        from anchored_nmt.speech.direct.network import Teacher, UnitStudent

        data, teacher = task.data, task.cfg.teacher
        if teacher:
            return cls(UnitStudent.from_teacher(Teacher.load(Path(teacher), torch.device("cpu"))))
        return cls(Teacher.from_shape(data.size.network, data.shape))

    def forward(self, batch: Any) -> Tensor:
        from anchored_nmt.speech.direct.config import LossConfig
        from anchored_nmt.speech.direct.fitting import enable_autocast
        from anchored_nmt.speech.direct.losses import compute_batch_loss

        with enable_autocast(self.network.embedding.device):
            return compute_batch_loss(self.network, batch, LossConfig())


@register_criterion("unit_loss", dataclass=FairseqDataclass)
class UnitLoss(FairseqCriterion):
    reduce_metrics = staticmethod(AnchoredLoss.reduce_metrics)
    logging_outputs_can_be_summed = staticmethod(AnchoredLoss.logging_outputs_can_be_summed)

    def forward(self, model: Any, batch: Any) -> tuple[Tensor, int, dict[str, Any]]:
        loss = model(batch)
        return loss, batch.size, {"loss": loss.detach(), "ntokens": batch.size, "nsentences": len(batch.units)}


@register_task("speech_to_units", dataclass=SpeechToUnitsConfig)
class SpeechToUnitsTask(FairseqTask):
    """Trains the direct model's teacher or student. --max-tokens counts the source's frames, of 10 ms."""

    source_dictionary = target_dictionary = None

    def __init__(self, cfg: SpeechToUnitsConfig) -> None:
        from anchored_nmt.speech.direct.data import SpeechData

        super().__init__(cfg)
        tune_process()
        if not cfg.frames:
            raise AnchoredError("batches are sized in frames: give --max-tokens")
        self.data, self._log = SpeechData(Path(cfg.data)), Log(Path(cfg.event_log or Path(cfg.folder, "log.jsonl")))
        self._stage = "student" if cfg.teacher else "teacher"
        self._updates = 0
        self._unreported: list[tuple[Tensor, int]] = []  # Each batch's loss and size.
        self._last_report_time = time.time()

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.set_defaults(ddp_backend="legacy_ddp", criterion="unit_loss")

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        self._model = super().build_model(cfg, from_checkpoint)
        return self._model

    def build_generator(self, *arguments: Any, **options: Any) -> Any:
        raise AnchoredError("fairseq cannot generate speech; use `anchored-nmt speech translate`")

    def load_dataset(self, split: str, **options: Any) -> None:
        self.datasets[split] = BatchIndexDataset(
            training="tpu" in options
        )  # Only the trainer passes this, for its own set.

    def get_batch_iterator(self, dataset: BatchIndexDataset, epoch: int = 1, **options: Any) -> Any:
        return dataset.build_iterator(epoch, self.cfg.batches_per_update[0])

    def train_step(self, sample: Any, model: Any, criterion: Any, optimizer: Any, update_num: int, **_: Any) -> Any:
        cfg, rank, ranks = self.cfg, distributed_utils.get_global_rank(), distributed_utils.get_global_world_size()
        batch_index = (update_num * cfg.batches_per_update[0] + sample["turn"]) * ranks + rank
        try:
            loss, size, log = criterion(model, self.data.build_batch(cfg.targets, batch_index, cfg.frames, cfg.seed))
            optimizer.backward(loss)
        except torch.OutOfMemoryError as error:  # fairseq would skip the batch, and then be given the same one again.
            flags = f"--max-tokens {-(-cfg.frames // 2)} --update-freq {2 * cfg.batches_per_update[0]}"
            raise AnchoredError(f"the GPU ran out of memory; run this again with the fairseq flags {flags}") from error
        self._updates = update_num + 1
        self._unreported.append((loss.detach(), size))
        if (seconds := time.time() - self._last_report_time) > _REPORT_SECONDS:
            self._report_progress(seconds, ranks)
        return loss, size, log

    def _report_progress(self, seconds: float, ranks: int) -> None:
        cfg, (losses, sizes) = self.cfg, zip(*self._unreported, strict=True)
        seconds_left = (cfg.updates - self._updates) * cfg.batches_per_update[0] * seconds / len(sizes)
        self._write_event(
            "progress",
            {
                "planned": cfg.updates,
                "loss": round(float(sum(losses)) / sum(sizes), 3),
                "tokens_per_second": round(sum(sizes) * ranks / seconds),
                "seconds_left": seconds_left if cfg.updates else None,
            },
        )
        self._unreported, self._last_report_time = [], time.time()

    def valid_step(self, sample: Any, model: Any, criterion: Any) -> Any:
        """Score 100 minus the held-out unit error rate, and save the weights. This runs before each checkpoint."""
        from anchored_nmt.speech.direct.training import WEIGHTS, compute_held_out_error

        score = 100 - compute_held_out_error(self._model.network, self.data)
        if distributed_utils.get_global_rank() == 0:
            self._model.network.save(Path(self.cfg.folder, WEIGHTS), self._updates)
        self._write_event("validation", {"score": score, "best": False, "details": {}, "faults": {}, "samples": []})
        return score, 1, {"score": score, "ranks": 1}

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        if "score" in logging_outputs[0]:
            log_validation_score(logging_outputs)
        else:
            super().reduce_metrics(logging_outputs, criterion)

    def _write_event(self, event: str, fields: dict[str, object]) -> None:
        if distributed_utils.get_global_rank() == 0:
            self._log.write(event, {"stage": self._stage, "update": self._updates, **fields})
