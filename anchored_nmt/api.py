"""Training and learning from Python. The commands come through here too."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_type_hints

from anchored_nmt.adaptation.relearning import LEARN_FIELDS, relearn
from anchored_nmt.clock import read_clock
from anchored_nmt.errors import AnchoredError
from anchored_nmt.keywords import convert_keywords
from anchored_nmt.launching.launcher import Hardware, Launcher
from anchored_nmt.preparation.run import Run
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.training.budget import Budget
from anchored_nmt.translator import Translator

_SETTINGS_HINTS = get_type_hints(Settings)
# The keywords that set where and for how long to train, and are not fields of Settings.
_RUNTIME_HINTS = {
    "output": Path,
    "minutes": float,
    "updates": int,
    "device": str,
    "processes": int,
    "fairseq_flags": object,
}
_LEARN_HINTS = {name: _SETTINGS_HINTS[name] for name in LEARN_FIELDS} | {"run": Path, "output": Path, "encoding": str}
_RANGES = {"updates": (1, 10**12), "processes": (1, 256), "seed": (0, 2**31), "hold_out": (0, 10**9)}


def train(
    corpora: Sequence[str | os.PathLike[str]], *, langs: Sequence[str], output: str | os.PathLike[str], **flags: Any
) -> Translator:
    """Train in the directory `output`, or resume or extend the run there, and return its best model.

    Each flag in `anchored-nmt train --help` is a keyword, with `_` for `-`:

        train(["mono.en", "mono.fr"], langs=("en", "fr"), dictionary="en-fr.txt", output="run", minutes=10,
              mono=[("fr", "more.fr")], valid=("valid.en", "valid.fr"), fairseq_flags="--dropout 0.2")

    An interrupt saves a checkpoint, and then raises KeyboardInterrupt.
    """
    with prepare_run({"corpora": corpora, "langs": langs, "output": output, **flags}, read_clock()) as launcher:
        launcher.train()
    return Translator.load(Path(output).absolute(), device=flags.get("device") or "auto")


def learn(run: str | os.PathLike[str], *, output: str | os.PathLike[str], **flags: Any) -> Translator:
    """Create a run in `output` from the inputs of `run` plus new ones, with no network training, and return its model.

    Each flag in `anchored-nmt learn --help` is a keyword, with `_` for `-`:

        learn("run", pairs="reviewed.xlsx", corrections="words.xlsx", dictionary=["more.tsv"], output="run-2")
    """
    relearn(**convert_keywords({"run": run, "output": output, **flags}, _LEARN_HINTS, required=("run", "output")))
    return Translator.load(Path(output).absolute())


@contextmanager
def prepare_run(keywords: dict[str, Any], start_time: float, planning: bool = False) -> Iterator[Launcher]:
    """Prepare or reopen the run that `train`'s keywords describe, and lock it. Minutes count from `start_time`."""
    values = convert_keywords(keywords, _SETTINGS_HINTS | _RUNTIME_HINTS, required=("corpora", "langs", "output"))
    for name, (minimum, maximum) in _RANGES.items():
        if not minimum <= values.get(name, minimum) <= maximum:
            raise AnchoredError(f"{name}={values[name]}: give a number from {minimum} to {maximum:,}")
    budget = Budget.from_flags(values.get("minutes"), values.get("updates"))
    flags = _split_flags(values.get("fairseq_flags", ()))
    settings = Settings(**{name: value for name, value in values.items() if name in _SETTINGS_HINTS})
    hardware = Hardware.detect(values.get("device", "auto"), values.get("processes"), planning)
    with Run.acquire(values["output"], settings, budget, hardware.describe_machine(budget)) as run:
        yield Launcher(run, hardware, flags, budget.compute_deadline(start_time))


def _split_flags(flags: object) -> list[str]:
    if not isinstance(flags, str | list | tuple):
        raise TypeError(f"fairseq_flags={flags!r}: give a string or a list, such as ['--lr', 1e-3]")
    arguments = shlex.split(flags) if isinstance(flags, str) else list(map(str, flags))
    if arguments and not arguments[0].startswith("-"):
        raise AnchoredError(f"fairseq_flags={flags!r}: start with a flag, as in '--lr 1e-3'")
    return arguments
