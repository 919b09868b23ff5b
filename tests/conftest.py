import os
import shutil
from functools import partial

import pytest
from filelock import FileLock
from hypothesis import settings
from support import BIN, build_input_flags, get_prepared_commands, needs_data, run_checked, run_cli

from anchored_nmt.demo import DICTIONARY, LANGUAGES, write_corpora
from anchored_nmt.preparation.run import Run
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.names import METHODS
from anchored_nmt.training.sizes import Machine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"  # torchrun looks for fairseq-train there.


# `run` is a test module's own fixture: a trained run, or a parametrised choice among the other three.
TRAINED_FIXTURES = {"trained", "default_run", "transformer_run", "run"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_real_data = needs_data.mark in item.own_markers
        if needs_real_data or TRAINED_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Return a function that creates a named directory once across xdist workers. Tests must only read it."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def get_or_create(name, populate):
        directory, done_marker = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done_marker.exists():
                shutil.rmtree(directory, ignore_errors=True)  # Another worker may have failed half way.
                directory.mkdir()
                populate(directory)
                done_marker.touch()
        return directory

    return get_or_create


@pytest.fixture(scope="session")
def toy(shared):
    """A directory with the demo pair's mono.* and test.*."""
    return shared("toy", lambda directory: write_corpora(directory, line_count=2000, test_count=100))


@pytest.fixture(scope="session")
def prepare(toy, shared, tmp_path_factory):
    """Return a function that prepares a writable run in this process, by default on the synthetic corpus."""
    defaults = {"corpora": (toy / "mono.en", toy / "mono.qaa"), "langs": LANGUAGES, "dictionary": (DICTIONARY,)}

    def claim_run(directory, settings):
        with Run.acquire(directory, settings, Budget(), Machine(gpus=0, cores=1, minutes=0)) as run:
            return run

    def prepare_run(**changes):
        directory, settings = tmp_path_factory.mktemp("prepared") / "run", Settings(**defaults | changes)
        if changes.keys() <= {"method", "pretrain"} and settings.method in METHODS:  # Many tests ask for these.
            name = f"prepared-{settings.method}-{settings.pretrain}"
            shutil.copytree(shared(name, partial(claim_run, settings=settings)), directory)
        return claim_run(directory, settings)

    return prepare_run


@pytest.fixture(scope="session")
def trained(toy, shared):
    """A run of --method at, trained by the fairseq-train command that `prepare` prints."""

    def train_run(directory):
        options = [
            "--method",
            "at",
            "--updates",
            300,
            "--valid",
            toy / "test.en",
            toy / "test.qaa",
            "--output",
            directory,
        ]
        (command,) = get_prepared_commands(*build_input_flags(toy), *options, "--", "--width", 64, "--max-tokens", 300)
        assert command[0] == "fairseq-train"
        run_checked(*command)

    return shared("trained", train_run)


def train_default_method(toy, directory, updates, *flags):
    options = [*build_input_flags(toy), "--updates", updates, "--processes", 1, "--output", directory]
    run_cli("train", *options, "--", "--width", 64, "--feed-forward", 128, "--max-tokens", 250, *flags)


@pytest.fixture(scope="session")
def default_run(toy, shared):
    """A run of the default method that translates from English with its pointer, as nearly all real ones do."""
    return shared("default-run", lambda directory: train_default_method(toy, directory, 150))


@pytest.fixture(scope="session")
def transformer_run(toy, shared):
    """A run of the default method in which the Transformer gets every batch, and so is the selected engine."""
    flags = "--step-weights", "pointer=0"
    return shared("transformer-run", lambda directory: train_default_method(toy, directory, 250, *flags))
