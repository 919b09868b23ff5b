"""Create a virtual environment with the Python of .python-version, and install the project there from a lock file.

Any Python 3 runs this, on any system. It uses the standard library alone.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
_PRINT_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


def read_output(command: list[str]) -> str | None:
    """Return the command's standard output, or None if the command is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def has_required_version(python: list[str]) -> bool:
    return read_output([*python, "-c", _PRINT_VERSION]) == PYTHON_VERSION


def list_python_candidates() -> Iterator[list[str]]:
    yield [sys.executable]
    yield [f"python{PYTHON_VERSION}"]
    yield ["py", f"-{PYTHON_VERSION}"]  # The launcher on Windows.
    if path := read_output(["uv", "python", "find", "--system", PYTHON_VERSION]):
        yield [path]


def find_python() -> list[str]:
    for candidate in list_python_candidates():
        if has_required_version(candidate):
            return candidate
    sys.exit(
        f"error: Python {PYTHON_VERSION} is required and was not found; get it from python.org or with "
        f"`uv python install {PYTHON_VERSION}`, and run this again"
    )


def get_interpreter_path(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def create_venv(venv: Path) -> None:
    """Keep an environment that has the required version, and replace one that has another."""
    if has_required_version([str(get_interpreter_path(venv))]):
        return
    python = find_python()
    if (venv / "pyvenv.cfg").exists():
        print(f"Replacing {venv}, which does not have Python {PYTHON_VERSION}.", file=sys.stderr)
        shutil.rmtree(venv)
    subprocess.run([*python, "-m", "venv", str(venv)], check=True, cwd=ROOT)


def install_packages(venv: Path, lock_file: Path, target: str) -> None:
    pip = [str(get_interpreter_path(venv)), "-m", "pip", "install", "--quiet", "--constraint", str(lock_file)]
    # fairseq's setup.py imports torch, so an isolated build would download a second copy.
    subprocess.run([*pip, "torch", "setuptools", "numpy"], check=True)
    # READTHEDOCS makes it skip the C++ extensions, which our tasks do not use. Other projects may need them, so this
    # build stays out of pip's cache.
    pure_build = ["--no-build-isolation", "--no-deps", "--no-cache-dir", "fairseq-fixed"]
    subprocess.run([*pip, *pure_build], check=True, env={**os.environ, "READTHEDOCS": "1"})
    subprocess.run([*pip, "--editable", target], check=True, cwd=ROOT)


def compute_fingerprint(lock_file: Path) -> str:
    return hashlib.sha256(lock_file.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv", help="the environment's directory")
    parser.add_argument("--dev", action="store_true", help="add the extras and the test tools, which need a C compiler")
    arguments = parser.parse_args()
    venv = arguments.venv.absolute()
    base_lock, dev_lock = (ROOT / "requirements" / name for name in ("base.txt", "dev.txt"))
    lock_file, stamp = dev_lock if arguments.dev else base_lock, venv / "installed.sha256"
    if stamp.exists() and stamp.read_text() in map(compute_fingerprint, (lock_file, dev_lock)):
        return
    try:
        create_venv(venv)
        print(f"Installing into {venv}. The first install takes a few minutes.", file=sys.stderr)
        install_packages(venv, lock_file, ".[dev]" if arguments.dev else ".")
    except subprocess.CalledProcessError:
        sys.exit("error: the install failed; the messages above give the cause")
    stamp.write_text(compute_fingerprint(lock_file))


if __name__ == "__main__":
    main()
