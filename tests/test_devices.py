"""What would go wrong on a GPU or a cluster. Only the tests named for CUDA need a GPU."""

import json
import os
import shlex
import subprocess
from argparse import Namespace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import (
    TINY_MODEL_FLAGS,
    build_input_flags,
    get_cli_error,
    get_prepared_commands,
    read_events,
    read_file_lines,
    run_checked,
    run_cli,
    run_program,
    write_file_lines,
)
from test_network import make_random_network, make_random_rows, needs_cuda

from anchored_nmt.decoding.search import Search
from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.devices import choose_device
from anchored_nmt.quality.estimator import Estimator
from anchored_nmt.quality.examples import Examples

SCRIPTS = Path(__file__).parents[1] / "scripts"

# fairseq-train, with the plugins imported first, on a machine that claims a GPU and has memory for only a few updates.
OUT_OF_MEMORY_SCRIPT = """
import sys, torch
import fairseq_plugins
from fairseq_cli import train

loss_class, calls = fairseq_plugins.criterion.AnchoredLoss, []
def forward(*arguments, original=loss_class.forward):
    calls.append(None)
    if len(calls) > 6:
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    return original(*arguments)
loss_class.forward, torch.cuda.is_available = forward, lambda: True
train.cli_main()
"""


@pytest.fixture(scope="module")
def planned(toy, tmp_path_factory):
    """The commands for 16 GPUs, and their run."""
    directory = tmp_path_factory.mktemp("planned") / "run"
    options = ["--method", "at", "--device", "cuda", "--processes", 16, "--updates", 2, "--output", directory]
    return get_prepared_commands(*build_input_flags(toy), *options), directory


def test_a_login_node_plans_for_a_cluster(planned, toy, tmp_path):
    (command,), _ = planned
    value = dict(pairwise(command))
    assert "--cpu" not in command and (value["--update-freq"], value["--max-tokens"]) == ("1", "2000")
    assert "--device cuda" in get_cli_error(
        "train",
        *build_input_flags(toy),
        "--device",
        "cuda",
        "--processes",
        16,
        "--output",
        tmp_path / "run",
        env=get_environment_without_gpus(),
    )


def get_environment_without_gpus():
    return os.environ | {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.slow
def test_such_a_plan_never_trains_on_a_cpu(planned):
    (command,), directory = planned
    result = run_program(*command[command.index("fairseq-train") :], env=get_environment_without_gpus())
    assert result.returncode and "error: --device cuda: this machine has no such device" in result.stderr
    assert not list(directory.glob("checkpoints/*/*.pt"))


def test_the_scripts_give_torchrun_the_clusters_flags_and_time_to_save(planned, tmp_path):
    (command,), _ = planned
    torchrun = write_file_lines(
        tmp_path / "torchrun", ["#!/bin/sh", 'printf "%s\\n" $TORCH_ELASTIC_SHUTDOWN_TIMEOUT "$@"']
    )
    torchrun.chmod(0o755)
    stages, path = (
        write_file_lines(tmp_path / "stages", [shlex.join(command)]),
        f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
    )
    printed = run_checked(SCRIPTS / "launch_nodes.sh", stages, "--nnodes", 2, env={"PATH": path}).stdout.splitlines()
    assert printed == ["270", "--nnodes", "2", *command[command.index("--no-python") :]]
    write_file_lines(stages, ["fairseq-train data --cpu"])
    result = subprocess.run(["bash", SCRIPTS / "slurm.sbatch", stages], capture_output=True, text=True)
    assert result.returncode and "planned for a CPU" in result.stderr


@pytest.mark.slow
def test_running_out_of_memory_stops_with_a_remedy_that_works(toy, tmp_path):
    """It also needs the patches to apply in any order of imports, and --cpu to keep off a GPU."""
    options = [*build_input_flags(toy), "--method", "at", "--device", "cpu", "--processes", 1, "--updates", 6]
    options += ["--output", tmp_path / "run", "--", *TINY_MODEL_FLAGS]
    (command,) = get_prepared_commands(*options)
    result = run_program("python", "-c", OUT_OF_MEMORY_SCRIPT, *command[1:], "--save-interval-updates", 2)
    (error,) = (line for line in result.stderr.splitlines() if line.startswith("error: "))
    assert error.startswith("error: the GPU ran out of memory at update 4;") and "--max-tokens 50," in error
    assert "Resuming" in run_cli("train", *options, "--max-tokens", 50).stderr
    assert read_events(tmp_path / "run", "validation")[-1]["update"] == 6


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FusedAdam", "MuonOptimizer"])
def test_amp_unscales_once_and_skips_an_overflow(name):
    from fairseq.optim.amp_optimizer import AMPOptimizer

    from fairseq_plugins import optimizers

    weight = torch.nn.Parameter(torch.zeros(3))
    inner = getattr(optimizers, name)(Namespace(lr=[0.1]), [weight])
    config = Namespace(optimizer=None, common=Namespace(fp16_init_scale=128, min_loss_scale=1e-4))
    amp = AMPOptimizer(config, [weight], inner)
    amp._grad_scaler = torch.amp.GradScaler("cpu", init_scale=128)
    for factor in torch.inf, 2:
        amp.zero_grad()
        amp.backward(factor * weight.sum())
        amp.clip_grad_norm(0)
        amp.step()
    assert weight.grad.tolist() == [2] * 3 and weight.tolist() == pytest.approx([-0.1] * 3)


def test_a_driver_that_is_too_old_is_named(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("cpu").type == "cpu" and not caplog.text
    assert choose_device("auto").type == "cpu" and "update the NVIDIA driver" in caplog.text
    with pytest.raises(AnchoredError, match="update the NVIDIA driver"):
        choose_device("cuda:0")


def test_fused_attention_never_uses_the_kernel_that_compiles_each_shape(monkeypatch):
    allowed, attention = [], torch.nn.functional.scaled_dot_product_attention

    def record_attention(*arguments, **options):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attention(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", record_attention)
    Search().translate(
        make_random_network().double(), make_random_rows(2), (0, 1)
    )  # In double, a CPU takes a GPU's path.
    assert allowed and not any(allowed)


def test_ctranslate2_uses_the_cpu_if_it_lacks_its_cublas(monkeypatch, tmp_path):
    ctranslate2 = pytest.importorskip("ctranslate2")
    from anchored_nmt.export.ctranslate2 import CTranslate2Backend

    def raise_missing_library(*arguments, **options):
        raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")

    def create_fake_translator(directory, kind, **options):
        return SimpleNamespace(device=kind, translate_batch=raise_missing_library)

    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "Translator", create_fake_translator)
    assert CTranslate2Backend(SimpleNamespace(directory=tmp_path), "auto")._network.device == "cpu"
    with pytest.raises(AnchoredError, match="libcublas"):
        CTranslate2Backend(SimpleNamespace(directory=tmp_path), "cuda")


def test_an_estimator_on_the_cpu_starts_no_other_device(monkeypatch, toy):
    requested_devices, fork = [], torch.random.fork_rng
    monkeypatch.setattr(
        torch.random, "fork_rng", lambda devices=None: requested_devices.append(devices) or fork(devices)
    )
    Estimator.fit(
        Examples(read_file_lines(toy / "test.en")[:50], read_file_lines(toy / "test.qaa")[:50]),
        np.arange(50),
        device="cpu",
    )
    assert requested_devices and all(devices == [] for devices in requested_devices)


@pytest.mark.slow
def test_on_a_fake_device_no_devices_are_mixed_and_hot_loops_never_synchronize(prepare, tmp_path):
    directories = prepare().data.directory, prepare(method="at", pretrain="acp").data.directory
    reads = json.loads(
        run_checked("python", Path(__file__).with_name("pretend_device.py"), tmp_path, *directories).stdout
    )
    assert (reads["a known read"], reads["update"], reads["eight fixed steps"]) == (1, 0, 0) and reads["stored models"]


@needs_cuda
@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--amp"], ["--cuda-graphs"], ["--precision", "fp32"]], ids=" ".join)
@pytest.mark.parametrize("method", ["bootstrap", "at"])
def test_training_resuming_and_translating_with_cuda(toy, tmp_path, method, flags):
    options = [*build_input_flags(toy), "--method", method, "--device", "cuda", "--output", tmp_path]
    for updates in 16, 32:
        run_cli("train", *options, "--updates", updates, "--", *TINY_MODEL_FLAGS, *flags)
    assert read_events(tmp_path, "validation")[-1]["update"] == 32
    assert run_cli("translate", tmp_path, "--to", "qaa", "--device", "cuda", stdin="The dog waits.\n").stdout.strip()
