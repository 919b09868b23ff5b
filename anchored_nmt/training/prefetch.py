"""Prefetching each round's batches in a second thread during the previous round, if a core or a GPU is available.

Back-translation therefore uses the averaged networks of the previous round, with or without prefetching.
"""

import copy
import math
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import torch

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.clock import read_clock
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.graphs import GraphedSearch
from anchored_nmt.decoding.search import Search
from anchored_nmt.model.products import set_training_precision
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.model import POINTER
from anchored_nmt.training.batch_builder import ROUND_UPDATES, BatchBuilder
from anchored_nmt.training.losses import Batch
from anchored_nmt.training.networks import Averages, Networks
from anchored_nmt.training.scheduler import TrainingScheduler
from anchored_nmt.training.timing import BatchCosts
from anchored_nmt.training.validation import Validator
from anchored_nmt.workers import release_memory

BACK_TRANSLATION = Search(max_length_ratio=1.5, max_length_offset=5)
_MAX_WAIT_FRACTION = 0.4  # Of the stage, for steps that wait until the network can copy.


@dataclass(frozen=True, kw_only=True)
class PrefetchConfig:
    dtype: torch.dtype  # For back-translation.
    copy_loss: float  # Steps with `waits` start once the copy loss per token is below this.
    cuda_graphs: bool = False
    prefetch: bool = False


class BatchPrefetcher:
    def __init__(
        self,
        batch_builder: BatchBuilder,
        networks: Networks,
        validator: Validator,
        scheduler: TrainingScheduler,
        config: PrefetchConfig,
    ) -> None:
        self._batch_builder, self._networks, self._validator, self._scheduler = (
            batch_builder,
            networks,
            validator,
            scheduler,
        )
        self._config, self.costs = config, BatchCosts()
        device = next(networks.parameters()).device
        self._teachers = {
            name: network.to(config.dtype) for name, network in networks.get_averages(earlier=True).networks.items()
        }
        self._has_copies = config.prefetch or config.cuda_graphs  # Their weights change in place, as a graph needs.
        if self._has_copies:
            self._teachers = copy.deepcopy(self._teachers)
        routes = {step.via for step in batch_builder.stage.steps if step.via and step.via.network != POINTER}
        self._graphs = {
            route: GraphedSearch(
                self._teachers[route.network],
                route.get_language_indices(batch_builder.data.languages),
                BACK_TRANSLATION,
            )
            for route in (routes if config.cuda_graphs and device.type == "cuda" else ())
        }
        # A new thread would start on the first GPU, whichever its rank has.
        set_device = partial(torch.cuda.set_device, device) if device.type == "cuda" else None
        self._executor = ThreadPoolExecutor(1, "batches", set_device)
        self._round_index, self._batches = -1, list[Batch]()
        self._next: tuple[tuple[int, float], Future[tuple[list[Batch], float]]] | None = None

    def get_batch(self, update: int, batch_index: int) -> Batch:
        """Return batch `batch_index` of `update`. Both count from 0."""
        round_index, offset = divmod(update, ROUND_UPDATES)
        if round_index != self._round_index:
            self._start_round(round_index)
        return self._batches[offset * self._batch_builder.batches_per_update + batch_index]

    def wait_until_idle(self) -> None:
        """Call before changing the averaged networks, or using them or the SMT decoders."""
        if self._next:
            start_time = read_clock()
            self._next[1].result()
            self.costs.wait_seconds += read_clock() - start_time

    def _start_round(self, round_index: int) -> None:
        self.wait_until_idle()
        key, start_time = self._get_round_key(round_index), read_clock()
        if self._next and self._next[0] == key:
            self._batches, seconds = self._next[1].result()
        else:  # Nothing was prefetched, or the plan has changed since.
            self._batches, seconds = self._build_round(*key, self._networks.get_averages(earlier=True))
        if self._round_index < 0:
            release_memory()  # The first round builds the SMT decoders' tables.
        self._round_index, self._next = round_index, None
        self.costs.wait_seconds += read_clock() - start_time
        self.costs.build_seconds += seconds
        decoded_batches = sum(batch.step.decoding_cost for batch in self._batches)
        self.costs.decoded_updates += decoded_batches / self._batch_builder.batches_per_update
        if self._config.prefetch and not self._scheduler.is_finished((round_index + 1) * ROUND_UPDATES):
            key = self._get_round_key(round_index + 1)
            self._next = key, self._executor.submit(self._build_round, *key, self._networks.get_averages())

    def _get_round_key(self, round_index: int) -> tuple[int, float]:
        return round_index, self._scheduler.compute_progress(round_index * ROUND_UPDATES)

    def _build_round(self, round_index: int, progress: float, averages: Averages) -> tuple[list[Batch], float]:
        """Return a round's batches, and the seconds spent building them."""
        start_time, data, teachers = read_clock(), self._batch_builder.data, self._teachers
        for name in teachers if self._has_copies else ():
            torch._foreach_copy_(list(teachers[name].parameters()), list(averages.networks[name].parameters()))
        in_fp32 = self._config.dtype == torch.float32  # Any other teacher needs no autocast.

        def translate(rows: RaggedArray, route: Route) -> RaggedArray:
            language_indices, name = route.get_language_indices(data.languages), route.network
            if data.codec.synthetic_source_generator and name == POINTER:
                return data.codec.synthetic_source_generator.translate_with_pointer(
                    rows, language_indices[0], averages.pointer, SmtConfig.training_interpolation
                )
            if route in self._graphs:
                return self._graphs[route].translate(rows)
            with set_training_precision(teachers[name].embedding.device, torch.float32) if in_fp32 else nullcontext():
                return BACK_TRANSLATION.translate(teachers[name], rows, language_indices)

        batches = self._batch_builder.build_round(
            round_index, progress, translate, self._is_waiting(progress), averages.pointer
        )
        return batches, read_clock() - start_time

    def _is_waiting(self, progress: float) -> bool:
        limit, steps = self._config.copy_loss, self._batch_builder.stage.steps
        may_wait = progress < _MAX_WAIT_FRACTION and math.isfinite(limit) and any(step.waits for step in steps)
        return may_wait and self._validator.compute_copy_loss(self._teachers) > limit
