"""Loading and validating a custom method, given as --method MODULE:FUNCTION.

Only the --method that the user types is ever imported. A run stores the declaration itself, so other nodes need no
copy of the module, and opening somebody else's run or model runs none of their code.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

import msgspec

from anchored_nmt.codec.form import Form
from anchored_nmt.errors import AnchoredError
from anchored_nmt.smt.model import POINTER
from anchored_nmt.training.steps import Input, Method, Stage

_REFERENCE = re.compile(r"(\w+(?:\.\w+)*):(\w+)")
_TASKS = ("anchored_translation", "bi_view_anchored_translation")


def load_custom_method(reference: str, languages: tuple[str, str]) -> Method | None:
    """Return the method that MODULE:FUNCTION declares for `languages`, or None if `reference` has another format."""
    if not (match := _REFERENCE.fullmatch(reference)):
        return None
    try:
        module = _import_user_module(match[1])
        if not callable(declare := getattr(module, match[2], None)):
            raise AnchoredError(f"{getattr(module, '__file__', match[1])} has no function {match[2]}; check the name")
        if not isinstance(declared := declare(*languages), Method):
            raise AnchoredError(f"it returned a {type(declared).__name__}; return a Method")
        # Round-trip through JSON, as a run does. This makes every weight a float, which the fingerprint needs.
        method = msgspec.convert(json.loads(json.dumps(asdict(declared), default=repr)), Method, strict=False)
        if problem := next(_find_method_errors(method, languages), None):
            raise AnchoredError(problem)
    except AnchoredError as error:
        raise AnchoredError(f"--method {reference}: {error}") from None
    except msgspec.ValidationError as error:
        raise AnchoredError(
            f"--method {reference}: {error}; docs/explanation/methods.md lists the fields and values"
        ) from None
    return method


def _import_user_module(name: str) -> ModuleType:
    sys.path.append(directory := str(Path.cwd()))  # Last, so that no file there shadows a library.
    invalidate_caches()
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise AnchoredError(f"no module {error.name}; put it in the working directory or on PYTHONPATH") from None
    finally:
        del sys.path[-1 - sys.path[::-1].index(directory)]


def _find_method_errors(method: Method, languages: tuple[str, str]) -> Iterator[str]:
    """Yield the errors that would otherwise surface only after preparation, far from their cause."""
    stored = method.collect_stored_forms().get("mono", set())
    forms = stored | {form for route in method.routes for form in (route.source, route.target)}
    if {form.language for form in forms} != set(languages):
        yield "its forms must be of the two language codes that the function is given"
    if not method.routes or any(route.target.anchored for route in method.routes):
        yield "give it routes that write plain text, one for each direction that it serves"
    if method.dictionary != "anchors" and (method.tokeniser == "words" or any(form.anchored for form in forms)):
        yield 'whole words and anchored forms need dictionary="anchors"'
    if method.tokeniser == "words" and any(form.anchored for form in forms):
        yield 'anchored forms need tokeniser="subwords"'
    if method.embeddings == "composed" and method.tokeniser != "words":
        yield 'composed embeddings need tokeniser="words"'
    if method.pointer and (method.tokeniser != "words" or not method.stages):
        yield 'a pointer needs tokeniser="words", and a stage'
    if POINTER in method.networks:
        yield f"the name {POINTER} is taken; give your network another"
    if method.embeddings == "mapped" and (method.dictionary == "anchors" or not method.stages):
        yield 'mapped embeddings need a stage, and dictionary="mapping" or "unused"'
    if method.dictionary == "mapping" and method.embeddings != "mapped":
        yield 'dictionary="mapping" needs embeddings="mapped"'
    names = [stage.name for stage in method.stages]
    for stage in method.stages:
        if not re.fullmatch(r"\w[\w-]*", stage.name) or stage.name in (
            "pretrain",
            *names[names.index(stage.name) + 1 :],
        ):
            yield f"stage {stage.name!r}: give each stage its own one-word name, other than pretrain"
        yield from (f"stage {stage.name}: {problem}" for problem in _find_stage_errors(stage, method, stored))


def _find_stage_errors(stage: Stage, method: Method, stored: set[Form]) -> Iterator[str]:
    if not stage.share > 0 or stage.task not in _TASKS:
        yield f"give it a share above 0, and one of the tasks {' and '.join(_TASKS)}"
    for step in stage.steps:
        if step.input in (Input.PAIRED, Input.MASKED) or step.corpus != "mono" or step.joined:
            yield f"{step.name}: leave sentence pairs, masking and other corpora to --parallel and --pretrain"
        if (step.input is Input.DECODED) != bool(step.via):
            yield f"{step.name}: a decoded step needs a `via`, and no other step takes one"
        source, target = step.route.source.language, step.route.target.language
        if step.via and (step.via.source.language, step.via.target.language) != (target, source):
            yield f"{step.name}: its `via` must translate {target} into {source}"
        if step.input is Input.NOISED and source != target:
            yield f"{step.name}: a noised step must read and write one language"
        if step.input is Input.GLOSSED and method.tokeniser != "words":
            yield f'{step.name}: glosses need tokeniser="words"'
        if step.waits and not any(other.input is Input.NOISED for other in stage.steps):
            yield f"{step.name}: it waits until the network can copy, so add a noised step"
    trip_routes = [route for trip in stage.round_trips for route in trip]
    if not trip_routes:
        yield "give it round_trips for validation, each a route there and a route back"
    if unread := {str(form) for route in trip_routes for form in (route.source, route.target) if form not in stored}:
        yield f"no step reads {min(unread)}, so no round trip can use it"
    trained = {(step.route.network, step.route.target.language) for step in stage.steps}
    for route in (*method.routes, *trip_routes, *(step.via for step in stage.steps if step.via)):
        if (route.network, route.target.language) not in trained:
            yield f"{route} uses the network {route.network}; add a step in which it writes {route.target.language}"
    if unused := {network for network, _ in trained} - set(method.networks):
        yield f"the network {min(unused)} is in none of the method's routes; add one, or check its name"
