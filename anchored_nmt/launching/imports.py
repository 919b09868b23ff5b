"""Halve the import time of fairseq, which is a large part of a short run."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

# fairseq imports these only for classification tasks. They cost each rank 1.5 s and 100 MB.
_STUBBED_MODULES = "sklearn", "sklearn.metrics"


@contextmanager
def accelerate_imports() -> Iterator[None]:
    """Stub unused modules and pause garbage collection. Use only in our own subprocess; stubs are removed on exit."""
    gc.disable()  # Importing makes a million objects, none of them garbage.
    for name in _STUBBED_MODULES:
        sys.modules[name] = stub = ModuleType(name)
        vars(stub).update(dict.fromkeys(["f1_score", "matthews_corrcoef"]))
    yield
    for name in _STUBBED_MODULES:
        del sys.modules[name]
    gc.freeze()
    gc.enable()
