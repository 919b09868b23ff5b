"""Stopping, crashing and resuming, through the real fairseq-train."""

import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from fork_server import run_forked
from support import (
    TINY_MODEL_FLAGS,
    build_input_flags,
    check_success,
    get_cli_error,
    get_prepared_commands,
    kill_when,
    read_events,
    read_weights,
    run_cli,
    start_cli,
    wait_for_condition,
)

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.storage.model_directory import ModelDirectory

pytestmark = pytest.mark.slow

# Runs fairseq-train, and prints the fraction of bf16 among the activations kept for the backward pass.
BF16_PROBE = """
import collections, torch
from fairseq_cli.train import cli_main

sizes = collections.Counter()

def count(tensor):
    sizes[tensor.dtype] += tensor.numel()
    return tensor

with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
    cli_main()
print(sizes[torch.bfloat16] / sizes.total())
"""


def build_train_command(toy, directory, *options, flags=()):
    return [
        "train",
        *build_input_flags(toy),
        "--processes",
        1,
        "--output",
        directory,
        *options,
        "--",
        *TINY_MODEL_FLAGS,
        *flags,
    ]


def read_saved_update_count(directory, stage="translate"):
    state = torch.load(directory / "checkpoints" / stage / "checkpoint_last.pt", weights_only=False)
    return state["optimizer_history"][-1]["num_updates"]


@pytest.fixture(scope="module")
def ten(toy, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ten") / "run"
    return directory, run_cli(*build_train_command(toy, directory, "--method", "at", "--updates", 10))


@pytest.fixture
def resumable(ten, tmp_path):
    return shutil.copytree(ten[0], tmp_path / "run")


def test_ten_updates_and_ten_more_equal_twenty_with_prefetch(toy, resumable, tmp_path):
    before = read_weights(resumable)
    for directory, prefetch in (resumable, "never"), (tmp_path / "whole", "always"):
        run_cli(*build_train_command(toy, directory, "--method", "at", "--updates", 20, flags=["--prefetch", prefetch]))
    assert read_weights(resumable) == read_weights(tmp_path / "whole") != before


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_training_uses_the_precision_asked_for(toy, tmp_path, precision):
    flags = ["--precision", precision, "--disable-validation"]
    (command,) = get_prepared_commands(
        *build_train_command(toy, tmp_path, "--method", "at", "--updates", 9, flags=flags)[1:]
    )
    bf16_fraction = float(check_success(run_forked(BF16_PROBE, *command[1:])).stdout.split()[-1])
    assert bf16_fraction > 0.4 if precision == "bf16" else bf16_fraction == 0
    assert read_saved_update_count(tmp_path) == 9
    assert all(np.isfinite(tensor).all() for tensor in ModelDirectory.open(tmp_path).load_weights().tensors.values())


def test_an_untrained_network_is_reported_and_not_used(ten, caplog):
    directory, process = ten
    assert "will not be used" in process.stderr
    assert not (directory / "checkpoints" / "translate" / "checkpoint_best.pt").exists()
    assert Translator.load(directory).translate(["The dog."], to="qaa") == ["The waru."]
    assert "word by word" in caplog.text


def test_a_finished_stage_trains_no_further(toy, resumable):
    (resumable / "checkpoints" / "translate" / "finished.json").unlink()
    before = read_weights(resumable)
    shutil.rmtree(resumable / "model")  # As if the run had been killed straight after its last checkpoint.
    run_cli(*build_train_command(toy, resumable, "--method", "at", "--updates", 10))
    assert (read_saved_update_count(resumable), read_weights(resumable)) == (10, before)


def test_a_truncated_checkpoint_falls_back_to_another_or_is_named(toy, resumable):
    directory, command = (
        resumable / "checkpoints" / "translate",
        build_train_command(toy, resumable, "--method", "at", "--updates", 12),
    )
    last_checkpoint = directory / "checkpoint_last.pt"
    checkpoint_bytes = last_checkpoint.read_bytes()
    last_checkpoint.write_bytes(checkpoint_bytes[: len(checkpoint_bytes) // 2])
    assert "checkpoint_last.pt: missing or damaged" in get_cli_error(*command)
    last_checkpoint.unlink()
    assert "--init" in get_cli_error(*command)
    (directory / "checkpoint_best.pt").write_bytes(checkpoint_bytes)
    assert "goes on from checkpoint_best.pt" in run_cli(*command).stderr
    assert [event["update"] for event in read_events(resumable, "validation")] == [10, 12]


@pytest.mark.parametrize("damage", ["removed", "zeroed"])
def test_a_lost_model_is_named_and_then_restored(toy, resumable, damage):
    before = read_weights(resumable)
    ModelDirectory.open(resumable).memory.add_correction("Hello.", "Salu.", "qaa")
    if damage == "removed":
        shutil.rmtree(resumable / "model")
    else:
        (resumable / "model" / "weights.safetensors").write_bytes(before[: len(before) // 2].ljust(len(before), b"\0"))
    with pytest.raises(AnchoredError, match="repeat its `train` command"):
        Translator.load(resumable).translate(["The dog."], "qaa")
    assert "restoring it" in run_cli(*build_train_command(toy, resumable, "--method", "at", "--updates", 10)).stderr
    assert (read_saved_update_count(resumable), read_weights(resumable)) == (10, before)
    assert len(ModelDirectory.open(resumable).memory.read_entries()) == (damage == "zeroed")


def test_changed_fairseq_flags_are_refused_by_name(toy, resumable):
    assert "other fairseq flags (--lr)" in get_cli_error(
        *build_train_command(toy, resumable, "--method", "at", "--updates", 20, flags=["--lr", 1])
    )


def test_a_smaller_budget_is_refused(toy, resumable):
    message = get_cli_error(*build_train_command(toy, resumable, "--method", "at", "--updates", 4))
    assert "--updates 10, which --updates 4 would not extend" in message


def test_a_run_killed_at_ten_points_ends_with_the_same_weights(toy, tmp_path):
    directory = tmp_path / "killed"
    options = ["--method", "bi-view", "--pretrain", "acp", "--updates", 75, "--seed", 7]
    flags = ["--save-interval-updates", 11]  # Not a whole number of rounds.
    kill_points = [
        [".data.part"],
        [".data.part/mono.en.tokens", "data"],
        ["fairseq.log"],
        ["checkpoints/pretrain/.*.part", "checkpoints/pretrain/*.pt"],  # Polling may miss a .part file.
        ["checkpoints/pretrain/finished.json"],
        ["checkpoints/views/checkpoint_last.pt"],
        ["checkpoints/views/.checkpoint_1_22.pt.part", "checkpoints/views/checkpoint_1_22.pt"],
        ["checkpoints/views/finished.json"],
        ["checkpoints/combine/.checkpoint_last.pt.part", "checkpoints/combine/checkpoint_last.pt"],
        ["checkpoints/combine/checkpoint_1_22.pt"],
    ]
    for patterns in kill_points:
        command = build_train_command(toy, directory, *options, flags=flags)
        kill_when(lambda: any(any(directory.glob(pattern)) for pattern in patterns), *command)  # noqa: B023
    assert not (directory / "checkpoints" / "combine" / "finished.json").exists()
    for run_directory in directory, tmp_path / "whole":
        run_cli(*build_train_command(toy, run_directory, *options, flags=flags))
    assert read_weights(directory) == read_weights(tmp_path / "whole")

    # One pretraining serves another method.
    other = tmp_path / "other"
    run_cli(*build_train_command(toy, other, "--method", "at", "--updates", 1, "--init", directory / "pretrained"))
    start, end = (
        ModelDirectory.open(run_directory).load_weights().tensors["forward.embedding"]
        for run_directory in (directory / "pretrained", other)
    )
    assert (start == end).all()  # The average has not moved after one update.


@pytest.mark.parametrize(("signal_number", "processes"), [(signal.SIGTERM, 2), (signal.SIGINT, 1)])
def test_a_signal_saves_first_and_the_directory_is_locked_meanwhile(toy, tmp_path, signal_number, processes):
    directory = tmp_path / "run"
    command = build_train_command(toy, directory, "--method", "at", "--updates", 10**6, "--processes", processes)
    with start_cli(*command) as process:
        wait_for_condition(process, (directory / "log.jsonl").exists)
        assert "another command is using this run" in get_cli_error(*command)
        logged = read_events(directory, "progress")[-1]["update"]
        process.send_signal(signal_number)
        assert "Stopped" in process.stderr.read()
    assert process.returncode == 128 + signal_number
    assert read_saved_update_count(directory) >= logged


def test_a_full_disk_keeps_the_last_checkpoint_and_model(toy, resumable):
    before, limit = read_weights(resumable), 200_000

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    message = get_cli_error(
        *build_train_command(toy, resumable, "--method", "at", "--updates", 20), preexec_fn=fill_disk
    )
    assert "cannot write" in message
    assert (read_saved_update_count(resumable), read_weights(resumable)) == (10, before)


def test_a_nan_loss_stops_the_run_and_keeps_the_model(toy, resumable):
    before, path = read_weights(resumable), resumable / "checkpoints" / "translate" / "checkpoint_last.pt"
    state = torch.load(path, weights_only=False)
    state["model"]["networks.trained.0.embedding"].fill_(torch.nan)
    torch.save(state, path)
    assert "NaN at update 11" in get_cli_error(*build_train_command(toy, resumable, "--method", "at", "--updates", 20))
    assert read_weights(resumable) == before


def test_a_failed_copy_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    import fairseq_plugins

    def copy_half(source, target):
        Path(target).write_text("ha")
        raise OSError("full")

    (tmp_path / "last.pt").write_text("old")
    monkeypatch.setattr(shutil, "copyfile", copy_half)
    with pytest.raises(OSError, match="full"):
        fairseq_plugins.patches.PathManager.copy("best.pt", str(tmp_path / "last.pt"), overwrite=True)
    assert (tmp_path / "last.pt").read_text() == "old"
