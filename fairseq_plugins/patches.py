"""Every change that we make to fairseq, each with its reason."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.distributed import utils as distributed_utils
from fairseq.file_io import PathManager
from fairseq.optim.amp_optimizer import AMPOptimizer
from filelock import FileLock, Timeout

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import replace_atomically
from anchored_nmt.model.devices import choose_device
from anchored_nmt.workers import exit_with_parent
from fairseq_plugins.tasks import AnchoredTask, validate_config

_signals: list[int] = []
_locks = ExitStack()


def apply_patches() -> None:
    # Checkpoints hold a Namespace, which torch.load refuses unless told that it is harmless.
    torch.serialization.add_safe_globals([argparse.Namespace])
    _wrap_function(distributed_utils, "call_main", _enforce_device)
    _wrap_function(distributed_utils, "infer_init_method", _read_torchrun_environment)
    _wrap_function(checkpoint_utils, "load_checkpoint", _load_on_every_rank)
    _wrap_function(checkpoint_utils, "torch_persistent_save", _save_atomically)
    PathManager.copy = staticmethod(partial(_copy_atomically, PathManager.copy))
    AMPOptimizer.step = _step_unscaled_once
    sys.excepthook = partial(_print_one_line_error, sys.excepthook)
    if os.environ.pop("ANCHORED_NMT_CHILD", None):  # Popped, since our own children do not inherit the pipe.
        exit_with_parent()  # If `anchored-nmt train` is killed, we must not go on writing to the run.


def _wrap_function(module: ModuleType, name: str, patch: Callable[..., Any]) -> None:
    original = getattr(module, name)
    setattr(module, name, wraps(original)(partial(patch, original)))


@cache
def _patch_trainer_script() -> None:
    """Not on import, when the script may not be loaded yet. Loading it ourselves would take over a program's logs."""
    modules = map(sys.modules.get, ("fairseq_cli.train", "__main__"))
    scripts = [module for module in modules if module and hasattr(module, "validate_and_save")]
    if not scripts:
        raise AnchoredError("this task needs fairseq's own loop; use fairseq-train, or call fairseq_cli.train.main")
    for script in scripts:
        _wrap_function(script, "train", _train_epoch)
        _wrap_function(script, "validate_and_save", _validate_and_save)
        _wrap_function(script, "validate", _validate_checkpoint)


def _enforce_device(original: Callable[..., None], cfg: Any, *arguments: Any, **options: Any) -> None:
    """Enforce --cpu and --require-gpu. fairseq moves gradient norms to any GPU, and silently falls back to the CPU."""
    if cfg.common.cpu:
        torch.cuda.is_available = lambda: False
    elif getattr(cfg.task, "require_gpu", False):
        choose_device("cuda")
    original(cfg, *arguments, **options)


def _step_unscaled_once(amp: AMPOptimizer) -> None:
    """fairseq unscales torch's optimiser and then steps its own wrapper, which the scaler therefore unscales again."""
    amp.scaler.step(amp.optimizer)
    amp.scaler.update()


def _read_torchrun_environment(original: Callable[..., None], cfg: Any, *arguments: Any, **options: Any) -> None:
    """Under torchrun, fairseq's CPU ranks silently train apart, or divide by a GPU count of zero.

    And a single process ignores --device-id.
    """
    if cfg.distributed_world_size == 1 and int(cfg.device_id) and torch.cuda.is_available():
        torch.cuda.set_device(int(cfg.device_id))
    if cfg.distributed_init_method or int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        original(cfg, *arguments, **options)
        return
    cfg.distributed_init_method, cfg.distributed_no_spawn = "env://", True
    cfg.distributed_world_size, cfg.distributed_rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
    cfg.device_id = int(os.environ["LOCAL_RANK"])
    if not torch.cuda.is_available():
        cfg.distributed_backend = "gloo"


def _load_on_every_rank(original: Callable[..., Any], cfg: Any, trainer: Any, **options: Any) -> Any:
    """Load per rank, since broadcasting crashes on the config, and lock `cfg.save_dir` against a second trainer."""
    cfg.load_checkpoint_on_all_dp_ranks = True
    if not isinstance(trainer.task, AnchoredTask):
        return original(cfg, trainer, **options)
    _patch_trainer_script()
    validate_config(trainer.cfg, trainer.data_parallel_world_size)  # The full config is first available here.
    if trainer.is_data_parallel_master:
        try:
            _locks.enter_context(FileLock(Path(cfg.save_dir, ".lock"), timeout=2))
        except Timeout:
            raise AnchoredError(f"{cfg.save_dir}: another trainer is using it; wait, or stop that one") from None
    return original(cfg, trainer, **options)


def _save_atomically(original: Callable[..., None], state: Any, filename: str, async_write: bool = False) -> None:
    """After a failed write fairseq tries again without rewinding, which can leave a damaged checkpoint."""
    if async_write or PathManager.path_requires_pathmanager(filename):
        original(state, filename, async_write)
        return
    try:
        with replace_atomically(Path(filename)) as temporary_path, temporary_path.open("wb") as stream:
            torch.save(state, stream)
    except RuntimeError as error:  # torch wraps the OSError in a RuntimeError.
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def _copy_atomically(original: Callable[..., bool], source: str, target: str, overwrite: bool = False) -> bool:
    """checkpoint_last.pt is often a plain copy of another checkpoint, and a crash would leave half of it."""
    if PathManager.path_requires_pathmanager(target):
        return original(source, target, overwrite)
    with replace_atomically(Path(target)) as temporary_path:
        shutil.copyfile(source, temporary_path)
    return True


def _train_epoch(original: Callable[..., Any], cfg: Any, trainer: Any, task: Any, epoch: Any) -> Any:
    """fairseq gives a task no hook at the start, saves nothing on SIGTERM, and trains on in a finished run.

    It also skips a batch for which memory ran out, but ours are keyed on the update, so the same one would return.
    """
    if not isinstance(task, AnchoredTask):
        return original(cfg, trainer, task, epoch)
    note = "the last checkpoint and the best model so far are kept"
    try:
        if not task.runner:
            runner, updates = task.start_stage(cfg, trainer), trainer.get_num_updates()
            trainer._log_oom = _raise_error  # fairseq calls this before every out-of-memory recovery.
            for signal_number in signal.SIGTERM, signal.SIGINT:
                signal.signal(signal_number, lambda signal_number, _: _signals.append(signal_number))
            runner.publish_resumed(updates)
            if runner.scheduler.is_finished(updates):
                runner.mark_finished()
            if runner.scheduler.is_finished(updates) or 0 < cfg.optimization.max_update <= updates:
                return [None], True
        return original(cfg, trainer, task, epoch)
    except FloatingPointError as error:
        raise AnchoredError(
            f"the loss became NaN at update {trainer.get_num_updates() + 1}; {note}. Start a new run with a lower --lr"
        ) from error
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        raise AnchoredError(
            f"the GPU ran out of memory at update {trainer.get_num_updates() + 1}; {note}. Run this again with the "
            f"fairseq flag --max-tokens {-(-cfg.dataset.max_tokens // 2)}, or start a run with a smaller --size"
        ) from error
    except OSError as error:
        raise AnchoredError(
            f"cannot write in {cfg.checkpoint.save_dir}: {error.strerror}; {note}. Make room, and run this again"
        ) from error


def _raise_error(error: RuntimeError) -> None:
    raise error


def _validate_and_save(
    original: Callable[..., Any], cfg: Any, trainer: Any, task: Any, epoch: Any, subsets: Any, end_of_epoch: bool
) -> Any:
    """fairseq validates, saves and stops only at fixed counts, while our plan may come from the clock."""
    if not isinstance(task, AnchoredTask) or not task.runner:
        return original(cfg, trainer, task, epoch, subsets, end_of_epoch)
    runner, updates = task.runner, trainer.get_num_updates()
    due = runner.finish_update(updates, max(_signals, default=0), end_of_epoch)
    if cfg.dataset.disable_validation and runner.scheduler.is_finished(updates):
        runner.record_validation(updates)  # Only a validated model is published.
    losses, stop = original(cfg, trainer, task, epoch, subsets, due.validate)
    if due.save and not runner.has_validated(updates):
        checkpoint_utils.save_checkpoint(cfg.checkpoint, trainer, epoch, None)
    if due.save or runner.has_validated(updates):
        trainer.lr_step_update()
        runner.publish_model(updates)
    if runner.scheduler.is_finished(updates):
        runner.mark_finished()
    elif due.signal:
        if torch.distributed.is_initialized():
            torch.distributed.barrier()  # A launcher kills the other ranks as soon as one leaves.
        sys.exit(128 + due.signal)
    return losses, stop or runner.scheduler.is_finished(updates)


def _validate_checkpoint(original: Callable[..., Any], cfg: Any, trainer: Any, task: Any, *arguments: Any) -> Any:
    """fairseq would make the first checkpoint its best even if it were faulty, or worse than the published model."""
    losses = original(cfg, trainer, task, *arguments)
    if not isinstance(task, AnchoredTask) or not task.runner:
        return losses
    validation = task.runner.get_validation(trainer.get_num_updates())
    return losses if not validation.faults and task.runner.is_eligible(validation) else [None]


def _print_one_line_error(original: Callable[..., Any], error_type: type, error: BaseException, traceback: Any) -> None:
    if isinstance(error, AnchoredError):
        print(f"error: {error}", file=sys.stderr)
    else:
        original(error_type, error, traceback)
