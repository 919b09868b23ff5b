"""Launch fairseq-train for each stage. Only this module builds its flags for text models."""

import importlib.util
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from anchored_nmt.clock import read_clock
from anchored_nmt.errors import AnchoredError
from anchored_nmt.launching import recovery as damage
from anchored_nmt.launching.progress import ProgressDisplay
from anchored_nmt.preparation.run import Run
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.log import Log
from anchored_nmt.training.sizes import SIZES, Machine
from anchored_nmt.training.steps import Stage
from anchored_nmt.workers import get_core_count, start_python

logger = logging.getLogger(__name__)

# A resumed run may change flags with these prefixes, which affect execution and logging but not what is learned.
_MONITORING_FLAGS = ("--log", "--no-progress", "--tensorboard", "--wandb", "--save-interval", "--keep-")
_RUNTIME_FLAGS = (
    "--max-update",
    "--update-freq",
    "--distributed",
    "--precision",
    "--cuda-graphs",
    "--max-tokens",
    "--prefetch",
)
_SIGNAL_EXIT_CODES = (128 + signal.SIGINT, 128 + signal.SIGTERM, -signal.SIGINT, -signal.SIGTERM)
_MAX_SMALL_NETWORK_WIDTH, _MAX_CPU_RANKS = 256, 4
_FINE_TUNING_LR_FACTOR = 0.2  # At the full learning rate, a pretrained network first forgets much of its training.
_FAIRSEQ_TRAIN = """
from anchored_nmt.clock import read_clock
from anchored_nmt.launching.imports import accelerate_imports
read_clock()  # --time-limit counts from here.
with accelerate_imports():
    from fairseq_cli.train import cli_main
    import fairseq_plugins
cli_main()  # All that the fairseq-train script does.
"""


@dataclass(frozen=True)
class Hardware:
    gpus: tuple[int, ...]  # Device indices, one per process. Empty on a CPU.
    processes: int | None  # If None, Launcher chooses the number of CPU processes.

    @classmethod
    def detect(cls, device: str, processes: int | None, planning: bool = False) -> "Hardware":
        """With `planning`, trust `processes` as the GPU count, since a cluster's login node may have no GPUs."""
        if planning and device == "cuda" and processes:
            return cls(tuple(range(processes)), processes)
        gpus: list[int] = []
        if device != "cpu" and not (device == "auto" and _is_torch_cpu_only()):
            import torch

            from anchored_nmt.model.devices import choose_device

            resolved_device = choose_device(device)
            if resolved_device.type == "cuda":
                gpus = (
                    list(range(torch.cuda.device_count())) if resolved_device.index is None else [resolved_device.index]
                )
        if gpus and (processes or 0) > len(gpus):
            raise AnchoredError(f"--processes {processes}: there are only {len(gpus)} GPUs to use")
        return cls(tuple(gpus[:processes]), processes or len(gpus) or None)

    def describe_machine(self, budget: Budget) -> Machine:
        return Machine(gpus=len(self.gpus), cores=get_core_count(), minutes=budget.minutes)


def _is_torch_cpu_only() -> bool:
    """Check without importing torch, which takes seconds."""
    from importlib.metadata import version

    return sys.platform == "darwin" or version("torch").endswith("+cpu")


@dataclass(frozen=True)
class Launcher:
    run: Run
    hardware: Hardware
    extra_flags: list[str]
    deadline: float | None  # In the seconds of read_clock().

    @property
    def processes(self) -> int:
        """A small network's operations are too short to parallelise well, so each rank gets only two threads."""
        is_small = self.run.data.network.width <= _MAX_SMALL_NETWORK_WIDTH
        return self.hardware.processes or (min(max(1, get_core_count() // 2), _MAX_CPU_RANKS) if is_small else 1)

    def build_flags(self, stage: Stage) -> list[str]:
        run, size, budget = self.run, SIZES[self.run.data.size], self.run.get_stage_budget(stage)
        initial_model = run.get_initial_model_path(stage)
        values = {
            "--user-dir": find_plugins_directory(),
            "--task": stage.task,
            "--stage": stage.name,
            "--arch": "anchored_transformer",
            "--criterion": "anchored_loss",
            "--optimizer": size.optimizer,
            "--lr": size.lr * (_FINE_TUNING_LR_FACTOR if run.fine_tunes else 1),
            "--lr-scheduler": "planned",
            "--warmup-updates": size.warmup,
            "--clip-norm": 5,
            "--max-tokens": size.max_tokens,
            "--update-freq": -(-size.batches // self.processes),
            "--plan-updates": budget.updates or None,
            "--plan-minutes": budget.minutes or None,
            "--seed": run.manifest["settings"]["--seed"],
            "--init-from": initial_model and initial_model.absolute(),
            "--save-dir": run.get_checkpoint_directory(stage).absolute(),
            "--model-dir": run.get_model_path(stage).absolute(),
            "--event-log": self._log_path.absolute(),
            "--log-format": "simple",
        }
        flags = [str(part) for pair in values.items() if pair[1] is not None for part in pair]
        flags += ["--no-epoch-checkpoints", "--require-gpu" if self.hardware.gpus else "--cpu"]
        return [str(run.data.directory.absolute()), *flags, *self.extra_flags]

    def build_command(self, stage: Stage) -> list[str]:
        processes, gpus = self.processes, self.hardware.gpus
        if processes > 1:
            rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
            ranks = ["--nproc-per-node", str(processes), "--no-python"]
            return ["torchrun", *rendezvous, *ranks, "fairseq-train", *self.build_flags(stage)]
        # Even with --cpu, fairseq's default is a rank for each GPU.
        single_rank_flags = ["--distributed-world-size", "1", *(["--device-id", str(gpus[0])] if gpus else [])]
        data, *flags = self.build_flags(stage)
        return ["fairseq-train", data, *single_rank_flags, *flags]

    def train(self) -> None:
        run, deadline = self.run, self.deadline
        self._check_extra_flags()
        stages = [
            stage
            for stage in run.data.method.stages
            if not run.get_stage_budget(stage).is_finished(run.get_checkpoint_directory(stage))
        ]
        for model in damage.find_damaged_models(run):
            self._restore_model(model)
        for stage in stages:
            damage.restore_last_checkpoint(run, stage)
        if run.has_trained:
            logger.info("Resuming %s." if stages else "%s is finished; a larger budget would extend it.", run.directory)
        for stage_index, stage in enumerate(stages):
            flags = self.build_flags(stage)
            if deadline:
                # Later stages inherit unused time, up to 1.25 times their own budget.
                minutes = run.get_stage_budget(stage).minutes
                fraction = minutes / sum(run.get_stage_budget(later).minutes for later in stages[stage_index:])
                time_limit = min(max(0, deadline - read_clock()) * fraction, 1.25 * 60 * minutes)
                flags += ["--time-limit", f"{time_limit:.1f}"]
            self._run_stage(stage, flags)
            if not run.get_stage_budget(stage).is_finished(run.get_checkpoint_directory(stage)):
                logger.warning("A fairseq flag stopped the %s stage early; run again without it to go on.", stage.name)
                return

    def _restore_model(self, model: Path) -> None:
        """Run the trainer with --max-update 1: it saves the model on loading the best checkpoint, then exits."""
        logger.warning("%s is missing or damaged; restoring it from the checkpoints.", model)
        for stage in self.run.data.method.stages:
            if self.run.get_model_path(stage) == model and (best := damage.find_best_checkpoint(self.run, stage)):
                self._run_stage(
                    stage, [*self.build_flags(stage), "--restore-file", str(best.absolute()), "--max-update", "1"]
                )
        if not damage.has_weights(model):
            raise AnchoredError(f"{model}: no checkpoint has its weights; restore it from a copy, or train a new run")

    @property
    def _log_path(self) -> Path:
        return self.run.directory / "log.jsonl"

    def _check_extra_flags(self) -> None:
        current_flags: dict[str, list[str]] = {}
        values: list[str] = []
        for argument in self.extra_flags:
            if argument.startswith("--"):
                name, *values = argument.split("=", 1)
                if not name.startswith(_MONITORING_FLAGS + _RUNTIME_FLAGS):
                    current_flags[name] = values
            else:
                values.append(argument)
        stored_flags = self.run.manifest.get("fairseq_flags", current_flags)
        names = (name for name in current_flags | stored_flags if not name.startswith(_RUNTIME_FLAGS))
        changed = sorted(name for name in names if current_flags.get(name) != stored_flags.get(name))
        if changed and self.run.has_trained:
            raise AnchoredError(
                f"{self.run.directory}: holds a run with other fairseq flags ({', '.join(changed)}); "
                "repeat its command to resume it, or choose another --output"
            )
        self.run.update_manifest({"fairseq_flags": current_flags})

    def _run_stage(self, stage: Stage, flags: list[str]) -> None:
        Trainer(self._log_path, self.hardware.gpus, self.processes).run(stage.name, flags)


def find_plugins_directory() -> Path:
    """Return a path for --user-dir, which cannot find an editable installation by its package name."""
    plugins = importlib.util.find_spec("fairseq_plugins")
    assert plugins and plugins.origin
    return Path(plugins.origin).parent


@dataclass(frozen=True)
class Trainer:
    """The ranks of one fairseq-train on this machine."""

    log: Path  # The task's event log. fairseq.log is written in the same directory.
    gpus: tuple[int, ...]
    processes: int

    def run(self, name: str, flags: list[str]) -> None:
        fairseq_log, log = self.log.with_name("fairseq.log"), Log(self.log)
        fairseq_log.touch()
        start_offset = fairseq_log.stat().st_size
        with self._start_ranks(flags, fairseq_log) as ranks, ProgressDisplay(name) as display:
            status, interrupt = _monitor_ranks(ranks, log, display)
        if status in _SIGNAL_EXIT_CODES or (interrupt and not status):
            logger.warning("Stopped. Run the same again to go on from the last checkpoint.")
            raise interrupt or KeyboardInterrupt
        if status:
            with fairseq_log.open("rb") as stream:
                stream.seek(start_offset)
                raise AnchoredError(
                    _describe_failure(stream.read().decode(errors="replace").splitlines(), status, fairseq_log)
                )

    @contextmanager
    def _start_ranks(self, flags: list[str], fairseq_log: Path) -> Iterator[list[subprocess.Popen[bytes]]]:
        processes, gpus = self.processes, self.gpus
        environment = {
            "OMP_NUM_THREADS": str(max(1, get_core_count() // processes)),
            **os.environ,
            "ANCHORED_NMT_CHILD": "1",
        }
        environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin on torch's cores.
        if not gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ""
        if sys.platform == "linux":
            environment.setdefault("GLOO_SOCKET_IFNAME", "lo")
        ranks: list[subprocess.Popen[bytes]] = []
        with tempfile.TemporaryDirectory() as temporary_directory, fairseq_log.open("ab") as stream:
            try:
                for rank in range(processes):
                    rank_flags = [
                        "--distributed-world-size",
                        str(processes),
                        "--device-id",
                        str(gpus[rank] if gpus else 0),
                    ]
                    if processes > 1:
                        rank_flags += ["--distributed-rank", str(rank), "--distributed-no-spawn"]
                        rank_flags += ["--distributed-init-method", Path(temporary_directory, "rendezvous").as_uri()]
                        rank_flags += ["--distributed-backend", "nccl" if gpus else "gloo"]
                    ranks.append(
                        start_python(_FAIRSEQ_TRAIN, *flags, *rank_flags, env=environment, stdout=stream, stderr=stream)
                    )
                yield ranks
            finally:
                for child in ranks:
                    child.kill()
                    child.communicate()


def _monitor_ranks(
    ranks: list[subprocess.Popen[bytes]], log: Log, display: ProgressDisplay
) -> tuple[int, BaseException | None]:
    """Display events until all ranks exit or one fails. Return the exit status and any interrupt received.

    The caller owns the signal handlers, so a signal is detected only by the exception that its handler raises.
    """
    interrupt = None
    while True:
        try:
            statuses = [rank.poll() for rank in ranks]
            for event in log.read_new_events():
                display.show_event(event)
            if None not in statuses or any(statuses):
                return next(filter(None, statuses), 0), interrupt
            time.sleep(0.1)
        except (KeyboardInterrupt, SystemExit) as error:
            interrupt = error
            for rank in ranks if os.name == "posix" else ():  # Windows sends Ctrl-C to the ranks itself.
                rank.terminate()  # The rank saves a checkpoint before it exits.


def _describe_failure(lines: list[str], status: int, fairseq_log: Path) -> str:
    for line in lines:
        if "error: " in line[:20]:
            origin, _, message = line.partition("error: ")
            return f"fairseq-train: {message}" if origin.startswith("-c") else message
    if shutil.disk_usage(fairseq_log.parent).free < 2**20:  # On a full disk, the trainer could not log its error.
        return (
            f"{fairseq_log.parent}: the disk is full; the last checkpoint and model are kept. "
            "Make room, and run this again"
        )
    if status == -9:
        return "training was killed, perhaps for lack of memory; run this again, or start a run with a smaller --size"
    return f"fairseq-train failed: {lines[-1] if lines else status}; see {fairseq_log}"
