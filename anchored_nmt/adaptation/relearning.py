"""`learn`: preparing a run from a parent's training inputs plus new ones, and reusing the parent's networks."""

import logging
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import create_directory, resolve_text_codec
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.memory.database import MEMORY_FILENAME, TranslationMemory, merge_entries
from anchored_nmt.pairs.files import read_pair_file
from anchored_nmt.preparation.inheritance import find_prepared_data
from anchored_nmt.preparation.prepare import prepare_data
from anchored_nmt.preparation.run import Run, write_manifest
from anchored_nmt.preparation.sample import LANGID_SENTENCES
from anchored_nmt.preparation.sentence_pairs import BitextValidator
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.smt.model import extract_pointer_weights
from anchored_nmt.storage.model_directory import ModelDirectory, NetworkWeights
from anchored_nmt.training.prepared_data import SELECTION_SET, PreparedData
from anchored_nmt.training.recipe import Recipe
from anchored_nmt.training.sizes import Machine
from anchored_nmt.workers import get_core_count

logger = logging.getLogger(__name__)

LEARN_FIELDS = "pairs", "parallel", "corrections", "dictionary", "reverse_dictionary", "fields"  # Fields of Settings.


@dataclass(frozen=True, kw_only=True)
class _RelearnSettings(Settings):
    """Uses the recipe that the parent run stored, so that a custom method's module is never imported."""

    def __post_init__(self) -> None:
        resolve_text_codec(self.encoding)

    @cached_property
    def recipe(self) -> Recipe:
        assert self.init
        data = find_prepared_data(ModelDirectory.open(self.init))
        assert data
        return replace(data.recipe, parallel_pairs=0)


def relearn(run: Path, output: Path, encoding: str = "utf-8", **lessons: Any) -> None:
    model_directory = ModelDirectory.open(run)
    data, initial_entries = find_prepared_data(model_directory), set(model_directory.memory.read_entries())
    if output.resolve().is_relative_to(model_directory.directory.resolve()):
        raise AnchoredError(f"{output}: is inside the model; choose another --output")
    if not any(lessons.values()) and not any(entry.target is not None for entry in initial_entries):
        raise AnchoredError("there is nothing to learn; give --pairs, --corrections or --dictionary")
    if not data:
        _extend_memory(model_directory, output, encoding, lessons)
        return
    seed = Run(data.directory.parent, data).manifest["settings"]["--seed"]
    settings = _RelearnSettings(
        corpora=None,
        langs=model_directory.languages,
        method=model_directory.method,
        init=run,
        seed=seed,
        encoding=encoding,
        **lessons,
    )
    fingerprint, weights = (
        settings.compute_fingerprint(),
        model_directory.load_weights() if model_directory.backend else None,
    )
    with create_directory(output) as directory:
        prepare_data(settings, directory / "data", Machine(gpus=0, cores=get_core_count(), minutes=0))
        write_manifest(directory, fingerprint)
        new_data = PreparedData(directory / "data")
        model = new_data.build_model_directory(directory / "model")
        model.write(new_data.codec, weights)
        if weights and new_data.read_text(SELECTION_SET, new_data.languages[0]):
            _reselect_engines(new_data, model, weights)
        # Corrections may have been added to the parent's translation memory during preparation.
        model.memory.add_entries(
            [entry for entry in model_directory.memory.read_entries() if entry not in initial_entries]
        )
    if new_data.method.tokeniser != "words" and (settings.pairs or settings.parallel):
        logger.warning(
            "--method %s has no SMT model, so only `train --init` can learn the pairs' words.", model_directory.method
        )


def _reselect_engines(data: PreparedData, model: ModelDirectory, weights: NetworkWeights) -> None:
    """A network that beat the old SMT model may lose to the new one."""
    if routes := [
        model.routes[to]
        for to, selection in model.load_codec().selections.items()
        if selection.tolerance or selection.uses_pointer
    ]:
        from anchored_nmt.decoding.backend import TorchBackend
        from anchored_nmt.training.engine_evaluation import evaluate_engines

        backend, selections = TorchBackend(model, "cpu"), {}
        for route in routes:
            network = None if route.target.language in weights.faults else backend.load_network(route.network)
            selections[route.target.language] = evaluate_engines(
                data, route, network, extract_pointer_weights(weights.tensors)
            )
        model.write(data.codec, replace(weights, selections=weights.selections | selections))


def _extend_memory(model_directory: ModelDirectory, output: Path, encoding: str, inputs: dict[str, Any]) -> None:
    """Copy a model whose training inputs are unavailable, and add the new pairs to its translation memory."""
    cause = f"{model_directory.directory}: the text that this model learnt from is not with it"
    if any(value for name, value in inputs.items() if name != "pairs"):
        raise AnchoredError(
            f"{cause}, so it can take only --pairs; give its whole run, or use `translate --corrections`"
        )
    words = [
        list(language.counts)[: 10 * LANGID_SENTENCES]
        for language in model_directory.load_codec().pair.languages.values()
    ]
    validator, new_entries = BitextValidator(words, Lexicon(model_directory.languages), [set(), set()]), []
    for path in inputs.get("pairs", ()):
        file = read_pair_file(path, model_directory.languages, encoding)
        new_entries += validator.build_entries(file)
        validator.find_invalid_pairs(file, [entry.pair for entry in new_entries[-len(file.pairs) :]])
    with create_directory(output) as directory:
        ignored = shutil.ignore_patterns(f"{MEMORY_FILENAME}*")
        shutil.copytree(model_directory.directory, directory / "model", ignore=ignored, copy_function=shutil.copyfile)
        (directory / "model").chmod(directory.stat().st_mode)  # The original may be read-only.
        TranslationMemory(directory / "model" / MEMORY_FILENAME, model_directory.languages).add_entries(
            merge_entries(model_directory.memory.read_entries(), new_entries)
        )
    logger.warning("%s, so it remembers these sentences, but learns no words from them.", cause)
