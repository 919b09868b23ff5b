"""One stage as fairseq's loop drives it: the next batch, what is due after an update, validation and publishing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.clock import read_clock
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.search import Search
from anchored_nmt.errors import AnchoredError
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.smt.model import POINTER
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.storage.schema import serialize
from anchored_nmt.training.batch_builder import ROUND_UPDATES, BatchBuilder
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.calibration import calibrate_pointer
from anchored_nmt.training.engine_evaluation import evaluate_engines
from anchored_nmt.training.log import Log
from anchored_nmt.training.losses import Batch
from anchored_nmt.training.networks import Averages, Networks
from anchored_nmt.training.prefetch import BACK_TRANSLATION, BatchPrefetcher, PrefetchConfig
from anchored_nmt.training.published_baseline import PublishedBaseline
from anchored_nmt.training.scheduler import Plan, TimeBudget, TrainingScheduler
from anchored_nmt.training.validation import Validation, Validator
from anchored_nmt.workers import release_memory, trim_heap

_SAVE_SECONDS = 180
_REPORT_SECONDS = 3
_OPEN_ENDED_EPOCHS = 25


@dataclass(frozen=True)
class DueActions:
    validate: bool
    save: bool
    signal: int  # The number of a signal that requests a checkpoint and exit, or 0.


class StageRunner:
    def __init__(
        self,
        batch_builder: BatchBuilder,
        networks: Networks,
        plan: Plan,
        budget: Budget,
        *,
        deadline: float,
        model: Path,
        checkpoints: Path,
        log: Log,
        prefetch_config: PrefetchConfig,
    ) -> None:
        self.batch_builder, self.networks, self.dtype = batch_builder, networks, prefetch_config.dtype
        self._data, self._stage = batch_builder.data, batch_builder.stage
        self._budget, self._model_path, self._checkpoints, self._log = budget, model, checkpoints, log
        self._device = next(networks.parameters()).device
        self.validator = Validator(self._data, self._stage)
        update_tokens = batch_builder.max_tokens * batch_builder.batches_per_update * batch_builder.world_size
        self._initialise_plan(plan, budget, update_tokens)
        time_budget = TimeBudget(minutes=budget.minutes, deadline=deadline) if budget.minutes else None
        self.scheduler = TrainingScheduler(
            plan, self._stage, time_budget, self.validator.token_count / 2 / update_tokens, prefetch_config.prefetch
        )
        self.prefetcher = BatchPrefetcher(batch_builder, networks, self.validator, self.scheduler, prefetch_config)
        self._reported_wait_seconds = 0.0
        self._save_time = self._report_time = read_clock()
        self._tokens, self._loss = 0, torch.zeros((), device=self._device)
        self._validation: tuple[int, Validation] | None = None
        self._baseline = self._measure_baseline() if budget.is_extension(checkpoints) else None

    def _measure_baseline(self) -> PublishedBaseline | None:
        """None where there is one engine, since the validation score is then that engine's."""
        if not self._data.codec.smt_model or self._stage.pretrains or not self._read_published_tensors():
            return None
        model_directory = ModelDirectory.open(self._model_path)
        return (
            PublishedBaseline.measure(model_directory, self._device, self._validate_networks)
            if model_directory.backend == "torch"
            else None
        )

    def _initialise_plan(self, plan: Plan, budget: Budget, update_tokens: int) -> None:
        """Initialise `plan` from `budget`, or extend a resumed plan. TrainingScheduler plans a budget of minutes."""
        if budget.minutes:
            plan.open_ended = False
        elif budget.updates:
            plan.updates, plan.open_ended = budget.updates, False
        elif not plan.open_ended:
            corpora = {(step.corpus, step.route.target) for step in self._stage.steps}
            tokens = sum(self._data.open_corpus(*corpus).token_count for corpus in corpora)
            plan.updates = int(np.clip(_OPEN_ENDED_EPOCHS * tokens / update_tokens, 1000, 300_000))
            plan.open_ended = True
        if plan.best_rank is None and self._model_path.exists():  # An earlier stage's model stays until it is beaten.
            earlier = ModelDirectory.open(self._model_path).load_weights(tensors=False)
            plan.best_rank, plan.best_update = (-len(earlier.faults), earlier.score), -1

    def record_batch(self, batch: Batch, loss: torch.Tensor) -> None:
        self._tokens += batch.size
        self._loss += loss.detach()

    def finish_update(self, updates: int, signal: int, end_of_epoch: bool = False) -> DueActions:
        if updates % ROUND_UPDATES == 0:
            self.prefetcher.wait_until_idle()
        self.networks.update_averages(updates)
        now, scheduler = read_clock(), self.scheduler
        planned = scheduler.propose_plan(updates, self.prefetcher.costs) if self.batch_builder.rank == 0 else None
        # Clocks and signals differ between ranks, so they must agree before acting on them.
        requests = [planned or 0, int(now - self._save_time > _SAVE_SECONDS), signal]
        if self.batch_builder.world_size > 1:
            shared = torch.tensor(requests, device=self._device)
            distributed.all_reduce(shared, distributed.ReduceOp.MAX)
            requests = shared.tolist()
        planned, save, signal = requests
        if planned:
            scheduler.adopt_plan(planned)
            self.log_event("plan", {"updates": planned, "timed": scheduler.is_timed})
        if now - self._report_time > _REPORT_SECONDS:
            self._report_progress(updates, now)
        must_save = bool(save or planned or signal or scheduler.is_finished(updates))
        return DueActions(scheduler.is_validation_due(updates, end_of_epoch), must_save, signal)

    def _report_progress(self, updates: int, now: float) -> None:
        seconds, wait_seconds, plan = now - self._report_time, self.prefetcher.costs.wait_seconds, self.scheduler.plan
        progress = {
            "update": updates,
            "planned": None if plan.open_ended else plan.updates,
            "loss": round(float(self._loss) / self._tokens, 3),
            "tokens_per_second": round(self._tokens * self.batch_builder.world_size / seconds),
            "seconds_left": self.scheduler.estimate_seconds_left(updates),
            "waiting": round((wait_seconds - self._reported_wait_seconds) / seconds, 3),
        }
        self.log_event("progress", progress)
        self._reported_wait_seconds = wait_seconds
        self._report_time, self._tokens, self._loss = now, 0, self._loss.zero_()

    def has_validated(self, updates: int) -> bool:
        return self._validation is not None and self._validation[0] == updates

    def get_validation(self, updates: int) -> Validation:
        """Score the averaged networks. Every rank calls this and gets the same result."""
        if not self._validation or self._validation[0] != updates:
            self.prefetcher.wait_until_idle()
            self._validation = updates, self.compute_validation()
        return self._validation[1]

    def compute_validation(self) -> Validation:
        if self._stage.pretrains:
            return self.broadcast_value(self.validator.validate_masked_lm(self.networks.get_averages().networks))
        return self._validate_networks(self.networks.get_averages())

    def _validate_networks(self, averages: Averages) -> Validation:
        translate = partial(self._translate_distributed, averages)
        return self.validator(partial(translate, BACK_TRANSLATION), partial(translate, Search()))

    def broadcast_value[Value](self, value: Value) -> Value:
        """Return rank 0's `value`. Different devices could differ in the last digit, and so on which model is best."""
        shared = [value]
        if self.batch_builder.world_size > 1:
            distributed.broadcast_object_list(shared)
        return shared[0]

    def is_eligible(self, validation: Validation) -> bool:
        return not (self._baseline and self._baseline.is_better_than(validation))

    def record_validation(self, updates: int) -> Validation:
        validation = self.get_validation(updates)
        best = self.scheduler.record_validation(
            updates, validation.score, len(validation.faults), self.is_eligible(validation)
        )
        self.log_event(
            "validation", {"update": updates, "best": best and not validation.faults, **serialize(validation)}
        )
        return validation

    def publish_resumed(self, updates: int) -> None:
        """The last process may have been killed between saving a checkpoint and publishing it."""
        if self.scheduler.plan.best_update == updates and not self.broadcast_value(self._is_published()):
            self.publish_model(updates)

    def _is_published(self) -> bool:
        stored, tensors = self._read_published_tensors(), self.networks.export_weights(score=0, faults={}).tensors
        return all(np.array_equal(stored.get(name, ()), tensor) for name, tensor in tensors.items())

    def _read_published_tensors(self) -> Tensors:
        """Empty if the model is missing or damaged."""
        try:
            return ModelDirectory.open(self._model_path).load_weights().tensors
        except AnchoredError:
            return {}

    def publish_model(self, updates: int) -> None:
        """Call once a checkpoint is safe on disk."""
        self._save_time = read_clock()
        if updates and self.scheduler.plan.best_update == updates:
            validation = self.get_validation(updates)
            faults = validation.faults
            if self._stage.pretrains:
                faults = dict.fromkeys(self._data.languages, "is only pretrained")
            if self.batch_builder.rank == 0:
                release_memory()
                pointer = self.networks.get_averages().pointer
                pointer = pointer and calibrate_pointer(self._data, pointer)
                selections = self.select_engines(faults, pointer)
                release_memory()
                weights = self.networks.export_weights(validation.score, faults)
                tensors = weights.tensors | {f"{POINTER}.{name}": array for name, array in pointer.items()}
                weights = replace(weights, tensors=tensors, selections=selections)
                self._data.build_model_directory(self._model_path).write(self._data.codec, weights)

    def select_engines(self, faults: dict[str, str], pointer: Tensors) -> dict[str, EngineSelection]:
        data, selections = self._data, {}
        for route in data.method.routes if data.codec.smt_model else ():
            network = (
                None if route.target.language in faults else self.networks.get_network(route.network, averaged=True)
            )
            if network is not None or pointer:
                release_memory()
                target, selection = route.target.language, evaluate_engines(data, route, network, pointer)
                selections[target] = self._baseline.keep_engines(target, selection) if self._baseline else selection
        return selections

    def mark_finished(self) -> None:
        if self.batch_builder.rank == 0:
            self._budget.mark_finished(self._checkpoints)

    def log_event(self, event: str, fields: Mapping[str, object]) -> None:
        if self.batch_builder.rank == 0:
            self._log.write(event, {"stage": self._stage.name, **fields})

    def _translate_distributed(
        self, averages: Averages, search: Search, rows: RaggedArray, route: Route
    ) -> RaggedArray:
        """Each rank translates one shard of `rows`, and all ranks get the whole result."""
        trim_heap()  # Decoding needs blocks of other sizes than have been freed.
        shards = np.array_split(np.arange(len(rows)), self.batch_builder.world_size)
        shard, generator = rows[shards[self.batch_builder.rank]], self._data.codec.synthetic_source_generator
        language_indices = route.get_language_indices(self._data.languages)
        if generator and route.network == POINTER:
            parts = [generator.translate_with_pointer(shard, language_indices[0], averages.pointer)]
        else:
            parts = [search.translate(averages.networks[route.network], shard, language_indices)]
        if self.batch_builder.world_size > 1:
            local_part, parts = parts[0], parts * self.batch_builder.world_size
            distributed.all_gather_object(parts, local_part)
        return RaggedArray.concatenate(parts)
