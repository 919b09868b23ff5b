"""Processes forked from a server that has imported torch and fairseq, which saves each one several seconds.

They run the same code as a new interpreter would. Tests of installed scripts, imports and signals start real ones.
"""

import logging
import multiprocessing
import os
import sys
import tempfile
from contextlib import AbstractContextManager, chdir
from pathlib import Path
from subprocess import CompletedProcess
from unittest import mock

from anchored_nmt.launching import launcher

CLI_SCRIPT = "from anchored_nmt.cli.main import main; main()"
FAIRSEQ_TRAIN_SCRIPT = "from fairseq_cli.train import cli_main; cli_main()"
# Not fairseq_plugins, which reads its environment when it is imported.
_PRELOADED_MODULES = ["torch._dynamo", "fairseq_cli.train", "anchored_nmt.api", "anchored_nmt.training.stage_runner"]


class ForkedPython(AbstractContextManager):
    """As `start_python`, with the methods of Popen that its callers use. The streams must be named files."""

    def __init__(self, code, *arguments, env, stdout, stderr=None):
        context, self._output_path = multiprocessing.get_context("forkserver"), Path((stderr or stdout).name)
        context.set_forkserver_preload([__name__, *_PRELOADED_MODULES])
        self._process = context.Process(
            target=_run_code, args=(code, list(map(str, arguments)), env, (stdout.name, self._output_path))
        )
        with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), CUDA_VISIBLE_DEVICES=""):
            self._process.start()
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def __exit__(self, *_):
        self.kill()
        self.communicate()

    def poll(self):
        return self._process.exitcode

    def communicate(self):
        self._process.join()
        return None, self._output_path.read_text()


def run_forked(code, *arguments, cwd="."):
    """As `subprocess.run` of `python -c`, with captured output."""
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        with chdir(cwd):
            process = ForkedPython(code, *arguments, env=dict(os.environ), stdout=stdout, stderr=stderr)
        errors = process.communicate()[1]
        return CompletedProcess(arguments, process.poll(), Path(stdout.name).read_text(), errors)


def fork_trainers():
    """A context in which the launcher forks its ranks. Where a GPU may be used, it starts real ones."""
    is_cpu_only = sys.platform == "linux" and os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    return mock.patch.object(launcher, "start_python", ForkedPython if is_cpu_only else launcher.start_python)


def _run_code(code, arguments, environment, output_paths):
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(multiprocessing.parent_process().sentinel, 0)  # As with a pipe, it closes when the parent ends.
    for descriptor, path in enumerate(output_paths, 1):
        with Path(path).open("ab") as output:
            os.dup2(output.fileno(), descriptor)
    sys.argv = ["-c", *arguments]
    if code == CLI_SCRIPT:  # The preloaded fairseq_cli.train has sent the root logger to standard output.
        logging.root.handlers.clear()
        logging.root.setLevel(logging.WARNING)
    try:
        with fork_trainers():
            exec(code, {"__name__": "__main__"})
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
