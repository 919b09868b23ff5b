"""An import hook that makes fairseq 0.12 importable on Python 3.14 and torch 2.16.

fairseq's scripts fail in `import fairseq`, before they read --user-dir, so fairseq_plugins cannot apply these patches.
The .pth file beside this module installs the hook when Python starts. It does nothing until fairseq is imported.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, UnionType

ExecuteModule = Callable[[ModuleType], None]


def _execute_with_optional_types(execute: ExecuteModule, module: ModuleType) -> None:
    """fairseq recognises `Optional[T]` by its repr, which is `T | None` from Python 3.14."""
    execute(module)
    interpret_type = module.interpret_dc_type

    def unwrap_optional(field_type: object) -> object:
        if isinstance(field_type, UnionType) and field_type.__args__[-1] is type(None):
            return field_type.__args__[0]
        return interpret_type(field_type)

    vars(module)["interpret_dc_type"] = unwrap_optional


def _execute_without_torchscript(execute: ExecuteModule, module: ModuleType) -> None:
    """The module decorates its functions with `torch.jit.script`, which torch has removed. They also run eagerly."""
    import torch

    if hasattr(torch.jit, "script"):
        execute(module)
        return
    vars(torch.jit)["script"] = lambda function: function
    try:
        execute(module)
    finally:
        del vars(torch.jit)["script"]


def _execute_with_lazy_help(execute: ExecuteModule, module: ModuleType) -> None:
    """Hydra 1.3.2 gives argparse an object as a help string, which argparse refuses from Python 3.14."""
    import argparse

    if check_help := getattr(argparse._ActionsContainer, "_check_help", None):

        def check_string_help(container: object, action: argparse.Action) -> None:
            if isinstance(action.help, str):
                check_help(container, action)

        argparse._ActionsContainer._check_help = check_string_help  # type: ignore[attr-defined]
    execute(module)


_PATCHES = {
    "fairseq.dataclass.utils": _execute_with_optional_types,
    "fairseq.models.model_utils": _execute_without_torchscript,
    "fairseq_cli.hydra_train": _execute_with_lazy_help,
}


class FairseqFinder:
    """A meta path finder that wraps the execution of each module in `_PATCHES`."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _PATCHES or not (spec := PathFinder.find_spec(name, path, target)) or not spec.loader:
            return None
        execute = spec.loader.exec_module
        vars(spec.loader)["exec_module"] = lambda module: _PATCHES[name](execute, module)
        return spec


sys.meta_path.insert(0, FairseqFinder)
