"""A run's prepared data: the directory that fairseq-train is given."""

from functools import cached_property
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Form
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json, read_lines, write_json
from anchored_nmt.memory.database import MEMORY_FILENAME
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.storage.codec_files import read_codec, write_codec
from anchored_nmt.storage.corpus import Corpus
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.training.recipe import Recipe
from anchored_nmt.training.steps import Stage

_METADATA_FILE = "data.json"
NEW_WORDS_FILE = "new-words.json"  # See `ModelDirectory.new_words`.
PARTS_FILE = "parts.npz"  # For composed embeddings: each token's weight on each part.
SELECTION_SET, SELECTION_SENTENCES = (
    "trial",
    200,
)  # Held-out pairs for engine selection, and a codec trained without them.
EMBEDDINGS_FILE = "embeddings.npy"  # For mapped embeddings.


def _format_corpus_name(corpus: str, form: Form) -> str:
    return f"{corpus}.{form.language}{'.anchored' * form.anchored}"


class PreparedData:
    def __init__(self, directory: Path) -> None:
        if not self.is_prepared(directory):
            raise AnchoredError(
                f"{directory}: not prepared data; give the data directory that `anchored-nmt prepare` makes"
            )
        metadata = read_json(directory / _METADATA_FILE)
        self.directory = directory
        self.recipe = deserialize(Recipe, metadata["recipe"])
        self.languages = self.recipe.languages
        self.method = self.recipe.build_method()
        self.size: str = metadata["size"]
        self.network = deserialize(NetworkConfig, metadata["network"])

    @staticmethod
    def is_prepared(directory: Path) -> bool:
        return (directory / _METADATA_FILE).is_file()

    @classmethod
    def create(cls, directory: Path, recipe: Recipe, size: str, network: NetworkConfig, codec: Codec) -> "PreparedData":
        """Write the metadata and codec of a data directory, to which corpora can then be appended."""
        write_codec(codec, directory)
        write_json(
            directory / _METADATA_FILE,
            {"recipe": serialize(recipe), "size": size, "network": serialize(network)},
            indent=2,
        )
        data = cls(directory)
        data.codec = codec
        return data

    @cached_property
    def codec(self) -> Codec:
        return read_codec(self.directory)

    @cached_property
    def selection_codec(self) -> Codec:
        return read_codec(self.directory / SELECTION_SET)

    def open_corpus(self, name: str, form: Form) -> Corpus:
        """All the forms of one language in a corpus have the same sentences in the same order."""
        return Corpus(self.directory, _format_corpus_name(name, form), len(self.codec.vocabulary))

    def read_token_counts(self, name: str, form: Form) -> np.ndarray:
        path = self._get_counts_path(name, form)
        return np.load(path) if path.exists() else np.zeros(len(self.codec.vocabulary), np.int64)

    def append_rows(self, name: str, form: Form, rows: RaggedArray) -> None:
        self.open_corpus(name, form).append(rows)
        counts = self.read_token_counts(name, form)
        np.save(self._get_counts_path(name, form), counts + np.bincount(rows.tokens, minlength=len(counts)))

    def _get_counts_path(self, name: str, form: Form) -> Path:
        return self.directory / f"{_format_corpus_name(name, form)}.counts.npy"

    def read_text(self, name: str, language: str) -> list[str]:
        """Read raw lines: `held` (held out of the corpus), `trial` (engine selection), or the user's `valid`."""
        path = self.directory / f"{name}.{language}"
        return list(read_lines(path)) if path.exists() else []

    @property
    def initial_model(self) -> Path:
        """A copy of the model that the run starts from, if it was given one."""
        return self.directory / "init"

    def find_stage(self, task: str, name: str | None) -> Stage:
        stages = [stage for stage in self.method.stages if stage.task == task and name in (None, stage.name)]
        if not stages:
            available = ", ".join(f"--task {stage.task} --stage {stage.name}" for stage in self.method.stages)
            available = available or "no training"
            raise AnchoredError(f"{self.directory}: prepared for --method {self.recipe.method}, which has {available}")
        return stages[0]

    def build_model_directory(self, directory: Path) -> ModelDirectory:
        routes = {route.target.language: route for route in self.method.routes}
        backend, initial_model = "torch" if self.method.stages else None, self.initial_model
        new_words = read_json(self.directory / NEW_WORDS_FILE) if (self.directory / NEW_WORDS_FILE).exists() else {}
        memory = next(filter(Path.exists, (self.directory / MEMORY_FILENAME, initial_model / MEMORY_FILENAME)), None)
        return ModelDirectory(directory, self.languages, self.recipe.method, backend, routes, new_words, memory)
