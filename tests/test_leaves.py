"""The core works without the leaf packages of the import graph."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import TINY_MODEL_FLAGS, build_input_flags

import anchored_nmt

LEAF_PACKAGES = "documents", "export", "quality", "report", "serving", "speech", "streaming", "student"


@pytest.mark.slow
def test_training_and_translating_need_no_leaf_package(toy, tmp_path):
    for package in "anchored_nmt", "fairseq_plugins":
        source = Path(anchored_nmt.__file__).parents[1] / package
        shutil.copytree(source, tmp_path / package)
    for leaf_package in LEAF_PACKAGES:  # Not deleted, since an editable install would find the original.
        (tmp_path / "anchored_nmt" / leaf_package / "__init__.py").write_text("raise ImportError('deleted')")

    def run_command(*arguments):
        command_line = [sys.executable, "-P", "-m", "anchored_nmt.cli.main", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(command_line, input="The dog waits.", env=environment, capture_output=True, text=True)

    assert (
        run_command(
            "train", *build_input_flags(toy), "--updates", 2, "--output", tmp_path / "run", "--", *TINY_MODEL_FLAGS
        ).returncode
        == 0
    )
    assert "waru" in run_command("translate", tmp_path / "run", "--to", "qaa").stdout.lower()
    assert "deleted" in run_command("report", tmp_path / "run").stderr
