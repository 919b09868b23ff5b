"""Our optimisers and learning-rate schedule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, List, Optional

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from anchored_nmt.training.muon import ADAM_BETAS, Muon
from anchored_nmt.training.overrides import parse_schedule
from anchored_nmt.training.scheduler import LEARNING_RATE_FACTOR
from fairseq_plugins.model import define_flag


@dataclass
class RateConfig(FairseqDataclass):
    lr: List[float] = II("optimization.lr")


@register_optimizer("fused_adam", dataclass=RateConfig)
class FusedAdam(FairseqOptimizer):
    """Adam in torch's single kernel. fairseq's own makes a dozen passes over each parameter."""

    def __init__(self, cfg: RateConfig, parameters: Iterable[torch.Tensor]) -> None:
        super().__init__(cfg)
        self._optimizer = self.build_torch_optimizer(list(parameters), cfg.lr[0])

    def build_torch_optimizer(self, parameters: list[torch.Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(parameters, lr=lr, betas=ADAM_BETAS, fused=True)

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return {"lr": self.cfg.lr[0]}


@register_optimizer("muon", dataclass=RateConfig)
class MuonOptimizer(FusedAdam):
    def build_torch_optimizer(self, parameters: list[torch.Tensor], lr: float) -> torch.optim.Optimizer:
        return Muon(parameters, [p for p in parameters if getattr(p, "is_layer_matrix", False)], lr)


@dataclass
class PlannedRateConfig(RateConfig):
    warmup_updates: int = define_flag("updates over which the learning rate rises from 0", 50)
    lr_factor: Optional[str] = define_flag("the factor on --lr by the stage's progress, as in 0.4:1,1:0.05")


@register_lr_scheduler("planned", dataclass=PlannedRateConfig)
class PlannedRate(FairseqLRScheduler):
    """Warmup, a constant phase, and decay toward the end of the stage's plan."""

    def __init__(self, cfg: PlannedRateConfig, optimizer: FairseqOptimizer) -> None:
        super().__init__(cfg, optimizer)
        self._lr, self._warmup = cfg.lr[0], cfg.warmup_updates
        self._factor = (
            LEARNING_RATE_FACTOR if cfg.lr_factor is None else parse_schedule(str(cfg.lr_factor), "--lr-factor")
        )
        self.progress: Callable[[int], float] = lambda updates: 0  # The task replaces this when it has a plan.

    def step_update(self, num_updates: int) -> float:
        lr = (
            self._lr
            * min(1, (num_updates + 1) / (self._warmup + 1))
            * self._factor.get_value(self.progress(num_updates))
        )
        self.optimizer.set_lr(lr)
        return lr
