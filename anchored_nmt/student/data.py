"""A student's prepared data: sentences of its teacher's run, with the teacher's translations."""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.clock import read_clock
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.engines.pointer import PointerEngine
from anchored_nmt.engines.selection import select_engines
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json, write_json
from anchored_nmt.memory.database import MEMORY_FILENAME, SHARED_MEMORY_MARKER
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.storage.schema import deserialize
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.sizes import SIZES
from anchored_nmt.training.steps import Input, Stage, Step

logger = logging.getLogger(__name__)

_METADATA_FILE, _CORPUS = "student.json", "distilled"
_TRANSLATION_TIME_FRACTION = 0.25  # Of a budget of minutes.
_MIN_EPOCHS = 4  # With an update budget, distil only as much data as allows this many epochs.
_BLOCK_ROWS = 2_000


class StudentData(PreparedData):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        if not (directory / _METADATA_FILE).is_file():
            raise AnchoredError(
                f"{directory}: not a student's data; give the data directory that `anchored-nmt distill` makes"
            )
        self.teacher_route = ModelDirectory.open(self.initial_model).get_route(
            read_json(directory / _METADATA_FILE)["to"]
        )
        self.route = replace(self.teacher_route, network="student")
        stage = Stage("distill", (Step(self.route, Input.PAIRED, corpus=_CORPUS),), task="anchored_distillation")
        self.method = replace(self.method, stages=(stage,), routes=(self.route,))

    def build_model_directory(self, directory: Path) -> ModelDirectory:
        return replace(super().build_model_directory(directory), backend="student")


def prepare_student_data(run: Path, to: str, budget: Budget, device: str, seed: int, directory: Path) -> None:
    """Create `directory`, and write the teacher's model and distilled corpus in it."""
    deadline = read_clock() + 60 * budget.minutes * _TRANSLATION_TIME_FRACTION if budget.minutes else np.inf
    teacher_data, model_directory = PreparedData(run / "data"), ModelDirectory.open(run)
    directory.mkdir()
    network = deserialize(NetworkConfig, model_directory.load_weights(tensors=False).network)
    initial_model = PreparedData.create(
        directory, teacher_data.recipe, teacher_data.size, network, model_directory.load_codec()
    ).initial_model
    ignored = shutil.ignore_patterns(MEMORY_FILENAME, SHARED_MEMORY_MARKER)
    shutil.copytree(model_directory.directory, initial_model, ignore=ignored, copy_function=shutil.copyfile)
    if model_directory.memory.path.exists():  # It may be outside the model directory.
        shutil.copyfile(model_directory.memory.path, initial_model / MEMORY_FILENAME)
    write_json(directory / _METADATA_FILE, {"to": model_directory.get_route(to).target.language})
    for name in "held", "valid":
        for path in filter(Path.exists, (teacher_data.directory / f"{name}.{code}" for code in teacher_data.languages)):
            shutil.copyfile(path, directory / path.name)
    data = StudentData(directory)
    teacher, route = _Teacher(ModelDirectory.open(initial_model), teacher_data, device), data.teacher_route
    _store_pairs(
        data, "held", *teacher.build_pairs(teacher_data.open_corpus("held", route.source).sample_rows(10**9), route)
    )
    size = SIZES[teacher_data.size]
    max_tokens = budget.updates * size.max_tokens * size.batches / _MIN_EPOCHS or np.inf
    for sources in teacher.iter_sources(route, np.random.default_rng(seed)):
        _store_pairs(data, _CORPUS, *teacher.build_pairs(sources, route))
        if read_clock() > deadline or data.open_corpus(_CORPUS, route.target).token_count > max_tokens:
            break
    logger.info("The teacher translated %s sentences.", f"{len(data.open_corpus(_CORPUS, route.target)):,}")


def _store_pairs(data: StudentData, corpus: str, sources: RaggedArray, targets: RaggedArray) -> None:
    data.append_rows(corpus, data.route.source, sources)
    data.append_rows(corpus, data.route.target, targets)


class _Teacher:
    def __init__(self, model_directory: ModelDirectory, data: PreparedData, device: str) -> None:
        self._model_directory = model_directory
        self._backend, self._codec, self._data = (
            TorchBackend(model_directory, device),
            model_directory.load_codec(),
            data,
        )

    def build_pairs(self, sources: RaggedArray, route: Route) -> tuple[RaggedArray, RaggedArray]:
        """Return `sources` and their translations by the teacher's default engine."""
        codec, language_index = self._codec, route.get_language_indices(self._data.languages)[0]
        engine_name = select_engines(self._model_directory, codec, route.target.language)[0]
        if codec.synthetic_source_generator and codec.smt_model and engine_name != NetworkEngine.name:
            if engine_name == PointerEngine.name:
                return sources, codec.synthetic_source_generator.translate_with_pointer(
                    sources, language_index, codec.smt_model.pointer
                )
            return sources, codec.synthetic_source_generator.translate_phrase_based(sources, language_index)
        return sources, self._backend.translate(
            sources, route, self._backend.beam, codec.get_penalty(route.source.language)
        )

    def iter_sources(self, route: Route, random: np.random.Generator) -> Iterator[RaggedArray]:
        """Yield blocks of the source corpus, then back-translated blocks of the target corpus."""
        for form in route.source, route.target:
            corpus = self._data.open_corpus("mono", form)
            for rows in np.array_split(random.permutation(len(corpus)), -(-len(corpus) // _BLOCK_ROWS)):
                block = corpus[np.sort(rows)]
                yield block if form == route.source else self._backend.translate(block, route.reversed(), 1)
