"""Real gloo ranks on this machine."""

import json
import os
import shlex
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock
from fork_server import FAIRSEQ_TRAIN_SCRIPT, ForkedPython, run_forked
from support import (
    TINY_MODEL_FLAGS,
    build_input_flags,
    get_prepared_commands,
    read_events,
    run_checked,
    run_cli,
    run_program,
)

import fairseq_plugins

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[1] / "scripts"
PROBE = Path(__file__).with_name("rank_probe.py")


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def prepare_commands(toy, output_directory, *options):
    return get_prepared_commands(
        *build_input_flags(toy), "--device", "cpu", "--output", output_directory, *options, "--", *TINY_MODEL_FLAGS
    )


def run_on_two_ranks(*command):
    return run_program(
        "torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", find_free_port(), *command
    )


def probe_two_ranks(directory, *flags):
    """Run rank_probe.py with the environment that torchrun gives, and return each rank's report."""
    rendezvous = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_port()),
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }
    with ExitStack() as stack:
        output = stack.enter_context((directory / "ranks.log").open("ab"))
        environments = (os.environ | rendezvous | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01")
        ranks = [
            stack.enter_context(ForkedPython(PROBE.read_text(), directory, *flags, env=environment, stdout=output))
            for environment in environments
        ]
        for rank in ranks:
            log = rank.communicate()[1]
            assert rank.poll() == 0, log[-4000:]
    return [json.loads((directory / f"{rank}.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("anchored_translation", ["--method", "at"]),
        ("anchored_translation", []),
        ("bi_view_anchored_translation", ["--method", "bi-view"]),
        ("anchored_masked_lm", ["--method", "at", "--pretrain", "acp"]),
    ],
)
def test_ranks_keep_equal_weights_on_different_batches(toy, tmp_path, task, options):
    command = prepare_commands(toy, tmp_path / "run", *options, "--updates", 50)[0]
    assert task in command
    stage = ["--stage", "combine"] if "bi-view" in options else []
    first, second = probe_two_ranks(tmp_path, *command[1:], *stage, "--max-update", 10)
    assert first["weights"] == second["weights"]
    assert len(first["batches"]) == len(second["batches"]) == 20
    assert not any(batch in second["batches"] for batch in first["batches"])


def test_one_word_sentences_and_fewer_of_them_than_ranks(tmp_path):
    (tmp_path / "mono.en").write_text("dog\ndog\n")
    (tmp_path / "mono.qaa").write_text("waru waru\n")
    # 250 updates reach the part of the schedule where denoising has no weight.
    for command in prepare_commands(
        tmp_path, tmp_path / "run", "--method", "at", "--pretrain", "acp", "--updates", 250
    ):
        first, second = probe_two_ranks(tmp_path, *command[1:], "--max-tokens", 1, "--update-freq", 1)
        assert first["weights"] == second["weights"]
    assert read_events(tmp_path / "run", "validation")[-1]["update"] == 200


def test_an_unsafe_ddp_backend_is_refused(toy, tmp_path):
    (command,) = prepare_commands(toy, tmp_path / "run", "--method", "at", "--updates", 2)
    result = run_on_two_ranks("--no-python", *command, "--ddp-backend", "pytorch_ddp")
    assert result.returncode and "use legacy_ddp" in result.stderr


def test_two_trainers_cannot_share_a_checkpoint_directory(toy, tmp_path):
    (command,) = prepare_commands(toy, tmp_path / "run", "--method", "at", "--updates", 2)
    with FileLock(tmp_path / ".lock"):
        assert (
            "another trainer is using it"
            in run_forked(FAIRSEQ_TRAIN_SCRIPT, *command[1:], "--save-dir", tmp_path).stderr
        )


def test_two_torchrun_nodes(toy, tmp_path):
    (command,) = prepare_commands(toy, tmp_path / "run", "--method", "at", "--updates", 9)
    (tmp_path / "stages").write_text(shlex.join(command) + "\n")
    launcher = [SCRIPTS / "launch_nodes.sh", tmp_path / "stages", "--nnodes", "2", "--nproc-per-node", "1"]
    launcher += ["--master-addr", "127.0.0.1", "--master-port", str(find_free_port())]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    nodes = [
        subprocess.Popen([*launcher, "--node-rank", rank], stdout=subprocess.PIPE, text=True, env=environment)
        for rank in "01"
    ]
    outputs = [node.communicate()[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0]
    assert "training on 2 devices" in outputs[0]
    assert read_events(tmp_path / "run", "validation")[-1]["update"] == 9


def test_a_run_resumes_on_another_number_of_ranks(toy, tmp_path):
    options = [*build_input_flags(toy), "--method", "at", "--device", "cpu", "--output", tmp_path / "run"]
    run_cli("train", *options, "--updates", 5, "--processes", 1, "--", *TINY_MODEL_FLAGS)
    (command,) = get_prepared_commands(*options, "--updates", 12, "--processes", 2, "--", *TINY_MODEL_FLAGS)
    output = run_checked(*command).stdout
    assert "training on 2 devices" in output and "@ 5 updates)" in output
    assert [event["update"] for event in read_events(tmp_path / "run", "validation")] == [5, 12]


def test_hydra_train_with_our_config(prepare, tmp_path):
    overrides = [
        f"task.data={prepare(method='at').data.directory}",
        f"checkpoint.save_dir={tmp_path}",
        f"hydra.run.dir={tmp_path}",
    ]
    overrides += [
        f"common.user_dir={Path(fairseq_plugins.__file__).parent}",
        "task.plan_updates=3",
        "dataset.max_tokens=100",
    ]
    run_checked("fairseq-hydra-train", "--config-dir", SCRIPTS / "hydra", "--config-name", "anchored", *overrides)
    assert read_events(tmp_path, "validation")[-1]["update"] == 3
    assert (tmp_path / "model" / "weights.safetensors").exists()
