"""The installer, the lock files and the import hook."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import read_file_lines, run_checked

ROOT = Path(__file__).parents[1]
HOOK_PROBE = """
import argparse, sys
check_help = argparse._ActionsContainer._check_help
assert not any(name.startswith(("torch", "fairseq", "anchored_nmt.")) for name in sys.modules)
import torch, hydra
torchscript = set(vars(torch.jit))
assert argparse._ActionsContainer._check_help is check_help
import fairseq
assert set(vars(torch.jit)) == torchscript
"""


@pytest.mark.parametrize(("lock_file", "extras"), [("base.txt", []), ("dev.txt", ["dev", "speech", "simuleval"])])
def test_the_lock_file_pins_a_permitted_version_of_each_dependency(lock_file, extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = [
        Requirement(line) for line in read_file_lines(ROOT / "requirements" / lock_file) if not line.startswith("#")
    ]
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    declared = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]
    for requirement in map(Requirement, declared):
        if requirement.name != project["name"]:
            assert versions[canonicalize_name(requirement.name)] in requirement.specifier


def test_the_installer_reports_in_one_line_how_to_get_a_missing_python(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "install.py").write_bytes((ROOT / "scripts" / "install.py").read_bytes())
    (tmp_path / ".python-version").write_text("3.99\n")
    command = [sys.executable, tmp_path / "scripts" / "install.py"]
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": ""})
    (message,) = process.stderr.splitlines()
    assert process.returncode and "uv python install 3.99" in message and not (tmp_path / ".venv").exists()


@pytest.mark.slow
def test_the_import_hook_changes_nothing_outside_fairseq():
    run_checked("python", "-c", HOOK_PROBE)
