"""The exception for errors that a user can fix."""

from importlib.util import find_spec


class AnchoredError(Exception):
    """Its message is one line that names the file and line where there is one, the cause, and the remedy."""


def require_extra(name: str, purpose: str) -> None:
    """Each optional extra is named for the library that it installs."""
    if not find_spec(name):
        raise AnchoredError(f"{purpose} needs an extra: in the project's directory, pip install '.[{name}]'")
