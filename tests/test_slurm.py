"""scripts/slurm.sbatch under a real one-node Slurm. As root, with Debian's slurm-wlm: SLURM_TESTS=1 pytest THIS_FILE

The daemons keep their files in a temporary directory, and run in a network namespace that has only loopback.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from support import TINY_MODEL_FLAGS, build_input_flags, read_weights, run_cli, write_file_lines

ROOT = Path(__file__).parents[1]
SIGTERM_LOG_MESSAGE = "Received 15 death signal"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (os.environ.get("SLURM_TESTS") and all(map(shutil.which, ("slurmd", "slurmctld", "munged", "ip"))))
        or os.geteuid() != 0,
        reason="set SLURM_TESTS=1, as root, with slurm-wlm and iproute2 installed",
    ),
]

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
SlurmctldDebug=debug
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MessageTimeout=100
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=localhost Default=YES
"""

# Slurm's name look-ups fail unless there is some address other than 127.0.0.1.
NAMESPACE_SCRIPT = 'hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'

# A fake trainer that takes SAVING seconds to save, or else saves nothing. With FAIL it exits with status 1.
SLOW_SAVE_SCRIPT = """#!/bin/bash
trap 'trap "" TERM; [[ $SAVING ]] && sleep "$SAVING" && touch "$3/checkpoint_last.pt"; exit 143' TERM
[[ $FAIL ]] && exit 1
touch "$3/started"
while :; do sleep 1; done
"""


def wait_until(condition, seconds=1):
    deadline = time.monotonic() + 900
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(seconds)
    return result


class Slurm:
    def __init__(self, directory, stack):
        self.directory, self._stack = directory, stack
        self._environment = {name: value for name, value in os.environ.items() if not re.match("S(LURM|BATCH)_", name)}
        self._environment["SLURM_CONF"] = str(
            write_file_lines(directory / "slurm.conf", [CONFIG.format(folder=directory)])
        )
        subprocess.run(["mungekey", "--keyfile", directory / "munge.key"], check=True)
        files = [f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        munge = ["munged", "--foreground", f"--socket={directory}/munge.socket", *files]
        namespace_process = self._start("unshare", "--net", "--uts", "sh", "-c", NAMESPACE_SCRIPT, "sh", *munge)
        wait_until(lambda: (directory / "munge.socket").exists() or namespace_process.poll() is not None)
        assert namespace_process.poll() is None
        self._namespace_prefix = ["nsenter", f"--target={namespace_process.pid}", "--net", "--uts"]
        self._start(*self._namespace_prefix, "slurmctld", "-D")
        self._start(*self._namespace_prefix, "slurmd", "-D")
        wait_until(lambda: self("sinfo", "--noheader", "--format=%T") == "idle")

    def _start(self, *command):
        process = subprocess.Popen(command, env=self._environment, cwd=self.directory)
        self._stack.callback(process.wait)
        self._stack.callback(process.terminate)
        return process

    def __call__(self, *command, **variables):
        command_line, environment = [*self._namespace_prefix, *map(str, command)], self._environment | variables
        return subprocess.check_output(command_line, env=environment, cwd=ROOT, text=True).strip()

    def submit(self, stages, **variables):
        options = ["--parsable", "--time=60", f"--output={stages.parent}/job.log"]
        return self("sbatch", *options, "scripts/slurm.sbatch", stages, **{"PROCESSES_PER_NODE": "2"} | variables)

    def trigger_time_limit_warning(self, job, log):
        """Lower the time limit of `job` until Slurm's warning signal has reached torchrun."""
        warnings = log.read_text().count(SIGTERM_LOG_MESSAGE)
        self("scontrol", "update", f"JobId={job}", "TimeLimit=5")
        wait_until(lambda: log.read_text().count(SIGTERM_LOG_MESSAGE) > warnings)
        self("scontrol", "update", f"JobId={job}", "TimeLimit=60")

    def get_job_field(self, job, field):
        return re.search(rf"\b{field}=(\S*)", self("scontrol", "show", "job", job))[1]

    def wait_for_outcome(self, job):
        """Wait until `job` stops running, and return its state and requeue count."""
        wait_until(lambda: self.get_job_field(job, "JobState") not in ("RUNNING", "COMPLETING"))
        return self.get_job_field(job, "JobState"), int(self.get_job_field(job, "Restarts"))

    def wait_for_final_outcome(self, job):
        wait_until(lambda: self.wait_for_outcome(job)[0] not in ("PENDING", "RUNNING", "COMPLETING"))
        return self.wait_for_outcome(job)

    def cancel_jobs(self):
        self("scancel", "--partition=all")
        wait_until(lambda: not self("squeue", "--noheader"))
        self("scontrol", "update", "PartitionName=all", "State=UP")


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        directory.chmod(0o711)  # munged insists that everyone can reach its socket.
        yield Slurm(directory, stack)


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_jobs()


def find_rank_processes(run):
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(run / "data") in process.cmdline() and "LOCAL_RANK" in process.environ():
                processes.append(process)
    return processes


def test_a_job_warned_of_its_time_limit_is_requeued_and_ends_as_an_uninterrupted_one(slurm, toy, tmp_path):
    def prepare_stages(run):
        options = [*build_input_flags(toy), "--method", "at", "--device", "cpu", "--processes", 2, "--updates", 90]
        run.mkdir(parents=True)
        stages = run_cli(
            "prepare", *options, "--output", run, "--", *TINY_MODEL_FLAGS, "--log-interval", 1
        ).stdout.splitlines()
        return write_file_lines(run.parent / "stages.txt", stages)

    uninterrupted, interrupted = tmp_path / "whole" / "run", tmp_path / "it's broken" / "run"
    job, log = slurm.submit(prepare_stages(interrupted)), interrupted.parent / "job.log"
    wait_until(lambda: log.exists() and "num_updates" in log.read_text(), 0.02)
    # Slurm looks at its time limits twice a minute, by when this little run would have ended.
    for rank in (ranks := find_rank_processes(interrupted)):
        rank.suspend()
    slurm.trigger_time_limit_warning(job, log)
    for rank in ranks:
        with suppress(psutil.NoSuchProcess):
            rank.resume()
    assert slurm.wait_for_final_outcome(job) == ("COMPLETED", 1), log.read_text()
    assert len(ranks) == log.read_text().count("training on 2 devices") == 2
    assert 0 < int(re.search(r"Loaded checkpoint .* @ (\d+) updates", log.read_text())[1]) < 90

    assert slurm.wait_for_final_outcome(slurm.submit(prepare_stages(uninterrupted))) == ("COMPLETED", 0)
    assert read_weights(interrupted) == read_weights(uninterrupted)


@pytest.fixture
def submit_slow_saver(slurm, tmp_path):
    def submit(**variables):
        write_file_lines(tmp_path / "fairseq-train", [SLOW_SAVE_SCRIPT]).chmod(0o755)
        stages = write_file_lines(tmp_path / "stages.txt", [f"fairseq-train data --save-dir {tmp_path}"])
        job = slurm.submit(
            stages, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}", PROCESSES_PER_NODE="1", **variables
        )
        wait_until(lambda: (tmp_path / "started").exists() or slurm.get_job_field(job, "JobState") == "FAILED")
        return job

    return submit


@pytest.mark.parametrize(
    ("command", "seconds", "outcome"),
    [
        (["scancel", "--signal=TERM"], "40", ("PENDING", 1)),  # As the warning is sent. torchrun's own wait is 30.
        (["scontrol", "requeuehold"], "5", ("PENDING", 1)),  # As a job is preempted.
        (["scancel"], "5", ("CANCELLED", 0)),
    ],
)
def test_slow_ranks_get_time_to_save(slurm, submit_slow_saver, tmp_path, command, seconds, outcome):
    job = submit_slow_saver(SAVING=seconds)
    slurm(*command, job)
    slurm("scontrol", "update", "PartitionName=all", "State=DOWN")  # So that a requeued job waits.
    assert slurm.wait_for_outcome(job) == outcome and (tmp_path / "checkpoint_last.pt").exists()


def test_a_requeued_job_is_warned_again(slurm, submit_slow_saver, tmp_path):
    job = submit_slow_saver(SAVING="10")
    for restarts in 1, 2:
        wait_until((tmp_path / "started").exists)
        (tmp_path / "started").unlink()
        slurm.trigger_time_limit_warning(job, tmp_path / "job.log")
        assert slurm.wait_for_outcome(job) == ("PENDING", restarts)


def test_a_job_that_makes_no_progress_is_not_requeued(slurm, submit_slow_saver, tmp_path):
    assert slurm.wait_for_outcome(submit_slow_saver(FAIL="1")) == ("FAILED", 0)
    job = submit_slow_saver()
    slurm("scancel", "--signal=TERM", job)
    assert slurm.wait_for_outcome(job) == ("FAILED", 0) and "longer --time" in (tmp_path / "job.log").read_text()
