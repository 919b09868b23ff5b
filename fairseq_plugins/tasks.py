"""The three text tasks, which share one implementation that runs a stage of the prepared method."""

import os
from argparse import ArgumentParser
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, List, Optional

import torch
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import register_task
from omegaconf import II, MISSING

from anchored_nmt.clock import read_clock
from anchored_nmt.errors import AnchoredError, require_extra
from anchored_nmt.model.devices import has_fast_bf16, tune_process
from anchored_nmt.model.products import set_training_precision
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.training.batch_builder import BatchBuilder
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.log import Log
from anchored_nmt.training.networks import Networks
from anchored_nmt.training.noise import Noise
from anchored_nmt.training.overrides import override_noise, override_step_weights
from anchored_nmt.training.prefetch import PrefetchConfig
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.scheduler import Plan
from anchored_nmt.training.stage_runner import StageRunner
from anchored_nmt.training.steps import Stage
from anchored_nmt.workers import get_core_count
from fairseq_plugins.batch_indices import BatchIndexDataset
from fairseq_plugins.generation import GeneratingTask
from fairseq_plugins.model import define_flag
from fairseq_plugins.step_losses import log_step_losses, log_validation_score, split_loss_by_step

read_clock()  # Starts the clock, unless the launcher did so before it imported fairseq.
_PRECISIONS: Any = ChoiceEnum(["auto", "fp32", "bf16"])
_SWITCH: Any = ChoiceEnum(["auto", "always", "never"])


@dataclass
class AnchoredConfig(FairseqDataclass):
    data: str = define_flag("the data directory that `anchored-nmt prepare` made", MISSING)
    stage: Optional[str] = define_flag("the method's stage; by default this task's first")
    init_from: Optional[str] = define_flag("a run or model directory whose weights the stage starts from")
    model_dir: Optional[str] = define_flag("where the best model is kept; by default SAVE_DIR/model")
    event_log: Optional[str] = define_flag("the JSON-lines log; by default SAVE_DIR/log.jsonl")
    plan_updates: int = define_flag("the stage's length, which schedules follow; by default --max-update", 0)
    plan_minutes: float = define_flag("the stage's length in minutes, which becomes a number of updates", 0.0)
    time_limit: Optional[float] = define_flag(
        "the seconds within which to have saved and ended; by default --plan-minutes"
    )
    copy_loss: float = define_flag("back-translation waits until copying a token costs less than this", 1.5)
    drop_share: Optional[float] = define_flag("the fraction of words that denoising drops; by default the method's")
    shuffle_distance: Optional[float] = define_flag(
        "denoising moves words by fewer positions than this; by default the method's"
    )
    mask_share: Optional[float] = define_flag("the fraction of tokens that pretraining masks; by default 0.15")
    step_weights: str = define_flag("schedules in place of the method's, as in 'noised=0.2:1,0.8:0 decoded=1'", "")
    precision: _PRECISIONS = define_flag("auto is bf16 autocast where the device has it natively", "auto")
    cuda_graphs: bool = define_flag("replay back-translation's decoding step as a CUDA graph", False)
    prefetch: _SWITCH = define_flag("make batches in a second thread; auto is where that is quicker", "auto")
    require_gpu: bool = define_flag("refuse to train where there is no GPU that works", False)
    target_lang: Optional[str] = define_flag("for generation: the language to write; by default the second")
    engine: Optional[str] = define_flag("for generation: give one engine's own output, with no fallback or memory")
    batches_per_update: List[int] = II("optimization.update_freq")


class AnchoredTask(GeneratingTask):
    networks_class: type[Networks] = Networks
    runner_class: type[StageRunner] = StageRunner

    def __init__(self, cfg: AnchoredConfig) -> None:
        tune_process()
        super().__init__(cfg, self.open_data(Path(cfg.data)))
        self.plan = Plan()
        self.runner: StageRunner | None = None
        self.from_checkpoint = False

    def open_data(self, directory: Path) -> PreparedData:
        return PreparedData(directory)

    @property
    def stage(self) -> Stage:
        cfg, method = self.cfg, self.data.method
        if self.from_checkpoint:  # Any of the three tasks can generate from any checkpoint.
            return method.stages[-1]
        noise = {field.name: getattr(cfg, field.name) for field in fields(Noise)}
        return override_step_weights(
            override_noise(self.data.find_stage(cfg._name, cfg.stage), method, **noise), method, cfg.step_weights
        )

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.set_defaults(ddp_backend="legacy_ddp", criterion="anchored_loss")
        parser.set_defaults(scoring="sacrebleu")  # The default, bleu, needs a C++ extension that a build may lack.

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        self.from_checkpoint = from_checkpoint
        return super().build_model(cfg, from_checkpoint)

    def start_stage(self, cfg: Any, trainer: Any) -> StageRunner:
        """Begin or resume the stage, once fairseq has built its trainer and loaded any checkpoint."""
        task_config, directory = self.cfg, Path(cfg.checkpoint.save_dir)
        if cfg.common.tensorboard_logdir:
            require_extra("tensorboard", "--tensorboard-logdir")  # fairseq would only warn, in a log that few read.
            # Each stage counts updates from 0, so their curves would overlap in one directory.
            cfg.common.tensorboard_logdir = str(Path(cfg.common.tensorboard_logdir, self.stage.name))
        batch_builder = BatchBuilder(
            data=self.data,
            stage=self.stage,
            max_tokens=cfg.dataset.max_tokens,
            batches_per_update=cfg.optimization.update_freq[0],
            seed=cfg.common.seed,
            rank=trainer.data_parallel_rank,
            world_size=trainer.data_parallel_world_size,
        )
        budget = Budget(
            updates=0 if task_config.plan_minutes else task_config.plan_updates or cfg.optimization.max_update,
            minutes=task_config.plan_minutes,
        )
        self.runner = self.runner_class(
            batch_builder,
            trainer.get_model().networks,
            self.plan,
            budget,
            deadline=60 * task_config.plan_minutes if task_config.time_limit is None else task_config.time_limit,
            model=Path(task_config.model_dir or directory / "model"),
            checkpoints=directory,
            log=Log(Path(task_config.event_log or directory / "log.jsonl")),
            prefetch_config=PrefetchConfig(
                dtype=_select_dtype(str(task_config.precision), trainer),
                copy_loss=task_config.copy_loss,
                cuda_graphs=task_config.cuda_graphs,
                prefetch=_configure_prefetch(str(task_config.prefetch), trainer, self.stage),
            ),
        )
        trainer.lr_scheduler.progress = self.runner.scheduler.compute_progress
        self._trainer = trainer
        return self.runner

    def load_dataset(self, split: str, **options: Any) -> None:
        if "task_cfg" in options:  # Only fairseq-generate passes this.
            self.load_text(split)
        else:
            self.datasets[split] = BatchIndexDataset(
                training="tpu" in options
            )  # Only the trainer passes this, for its own set.

    def get_batch_iterator(self, dataset: Any, epoch: int = 1, **options: Any) -> Any:
        if isinstance(dataset, BatchIndexDataset):
            return dataset.build_iterator(epoch, self.cfg.batches_per_update[0])
        return super().get_batch_iterator(dataset, epoch=epoch, **options)

    def train_step(self, sample: Any, model: Any, criterion: Any, optimizer: Any, update_num: int, **_: Any) -> Any:
        assert self.runner
        batch, dtype = self.runner.prefetcher.get_batch(update_num, sample["turn"]), self.runner.dtype
        with set_training_precision(self._trainer.device, dtype):
            loss, size, log = criterion(model, batch)
        optimizer.backward(loss)
        self.runner.record_batch(batch, loss)
        return loss, size, log | split_loss_by_step(self.runner.batch_builder.stage, batch, loss)

    def valid_step(self, sample: Any, model: Any, criterion: Any) -> Any:
        assert self.runner
        score = self.runner.record_validation(self._trainer.get_num_updates()).score
        return score, 1, {"score": score, "ranks": 1}

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        if "score" in logging_outputs[0]:
            log_validation_score(logging_outputs)
        else:
            assert self.runner
            super().reduce_metrics(logging_outputs, criterion)
            log_step_losses(self.runner.batch_builder.stage, logging_outputs)

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        """fairseq logs whatever this adds to `stats`."""
        assert self.runner
        details = self.runner.get_validation(self._trainer.get_num_updates()).details
        stats.update({name: round(value, 3) for name, value in details.items()})

    def get_checkpoint_dict(self) -> dict[str, Any]:
        return {type(self).__name__: serialize(self.plan)}

    def set_checkpoint_dict(self, state: dict[str, Any]) -> None:
        self.plan = deserialize(Plan, state)  # This ignores "seconds_per_update", which earlier releases stored.


def _select_dtype(name: str, trainer: Any) -> torch.dtype:
    if isinstance(trainer.optimizer, AMPOptimizer):
        return torch.float16
    return torch.bfloat16 if name == "bf16" or (name == "auto" and has_fast_bf16(trainer.device)) else torch.float32


def _configure_prefetch(mode: str, trainer: Any, stage: Stage) -> bool:
    """Return whether to prefetch. With no spare core, that halves torch's threads, which suits only the pointer."""
    local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE", trainer.data_parallel_world_size))
    if mode == "never" or trainer.cuda or get_core_count() // local_ranks > torch.get_num_threads():
        return mode != "never"
    is_mostly_pointer = stage.compute_weights(progress=1) @ [step.trains_pointer for step in stage.steps] > 0.5
    if should_prefetch := mode == "always" or bool(is_mostly_pointer and torch.get_num_threads() > 1):
        torch.set_num_threads(max(1, torch.get_num_threads() // 2))
    return should_prefetch


def validate_config(cfg: Any, ranks: int) -> None:
    backend = str(cfg.distributed_training.ddp_backend)
    if ranks > 1 and backend not in ("legacy_ddp", "no_c10d"):
        raise AnchoredError(f"--ddp-backend {backend} would leave the ranks' gradients apart; use legacy_ddp")
    if cfg.common.fp16 or cfg.common.bf16:
        raise AnchoredError(
            "--fp16 and --bf16 would keep the weights' average in half precision; use --precision bf16 or --amp"
        )
    if not cfg.dataset.max_tokens or cfg.dataset.max_tokens < 1 or cfg.dataset.batch_size:
        raise AnchoredError("batches are sized in tokens: give a positive --max-tokens, and no --batch-size")
    if len(cfg.optimization.update_freq) > 1:
        raise AnchoredError("--update-freq takes one number for this task")
    if cfg.criterion._name != "anchored_loss":
        raise AnchoredError("this task needs --criterion anchored_loss")


@register_task("anchored_translation", dataclass=AnchoredConfig)
class AnchoredTranslationTask(AnchoredTask):
    """Denoising and back-translation, on anchored text or, for the baselines, on plain text."""


@register_task("bi_view_anchored_translation", dataclass=AnchoredConfig)
class BiViewAnchoredTranslationTask(AnchoredTask):
    """Both views, each alone (--stage views) and then teaching each other (--stage combine)."""


@register_task("anchored_masked_lm", dataclass=AnchoredConfig)
class AnchoredMaskedLMTask(AnchoredTask):
    """Masked-language-model pretraining, on anchored or plain text."""
