"""The model directory: all that translation needs, with no pickle. docs/reference/storage.md gives the format."""

import json
import logging
import os
import shutil
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import create_directory, read_json, replace_atomically, write_arrays, write_json
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.memory.database import MEMORY_FILENAME, TranslationMemory, find_memory_path
from anchored_nmt.smt.model import extract_pointer_weights
from anchored_nmt.storage.codec_files import read_codec, write_codec
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.text.codes import get_primary_code

FORMAT = 2
METADATA_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class NetworkWeights:
    """Network tensors and their metadata. They share a file, so that one rename replaces them atomically."""

    # Named NETWORK.PARAMETER.
    tensors: Annotated[dict[str, np.ndarray], None]
    # The serialized NetworkConfig of all the networks.
    network: Annotated[dict[str, Any], "network"]
    score: Annotated[float, "score"]
    # By target language: the validation failure that disqualifies the network.
    faults: Annotated[dict[str, str], "faults"]
    # By target language, if there is an SMT model.
    selections: Annotated[dict[str, EngineSelection], "choices"] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelDirectory:
    directory: Path
    languages: tuple[str, str]
    method: str
    backend: str | None  # An entry point in anchored_nmt.backends; None where there is no network.
    routes: dict[str, Route]  # By target language.
    # By source language, the keys of words whose translations were added after the network's vocabulary was fixed.
    new_words: dict[str, list[str]] = field(default_factory=dict)
    initial_memory: Path | None = None  # The translation memory that `write` copies into a new directory.

    @classmethod
    def open(cls, path: Path) -> "ModelDirectory":
        """Open a model directory, or the one in a run."""
        directory = path if (path / METADATA_FILE).is_file() else path / "model"
        if not (directory / METADATA_FILE).is_file():
            cause = "holds no model yet" if path.is_dir() else "no such directory"
            if any(path.glob("checkpoints/*/finished.json")):
                raise AnchoredError(f"{path}: its model is gone; repeat its `train` command, which restores it")
            raise AnchoredError(f"{path}: {cause}; give the --output of an `anchored-nmt train` that has saved one")
        metadata = read_json(directory / METADATA_FILE)
        try:
            if metadata["format"] > FORMAT:
                raise AnchoredError(f"{directory}: model format {metadata['format']} is from a later release; upgrade")
            if (
                metadata["format"] == 1 and metadata["method"] == "bootstrap"
            ):  # Its star meant stand-ins, not anchoring.
                metadata["routes"] = {
                    to: route | {"source": route["source"][:-1]} for to, route in metadata["routes"].items()
                }
            routes = {
                target: Route(route["network"], Form.parse(route["source"]), Form(target))
                for target, route in metadata["routes"].items()
            }
            return cls(
                directory,
                tuple(metadata["languages"]),
                metadata["method"],
                metadata["backend"],
                routes,
                metadata.get("new_words", {}),
            )
        except (KeyError, TypeError) as error:
            raise AnchoredError(f"{directory / METADATA_FILE}: not an anchored-nmt model, or damaged") from error

    @classmethod
    def open_network(cls, path: Path, purpose: str) -> "ModelDirectory":
        """As `open`, for a purpose that needs the network as `train` saved it."""
        model_directory = cls.open(path)
        if model_directory.backend != "torch":
            kind = (
                f"is a {model_directory.backend} model"
                if model_directory.backend
                else f"--method {model_directory.method} has no network"
            )
            raise AnchoredError(f"{path}: {kind}; {purpose} needs a network from `anchored-nmt train`")
        return model_directory

    @property
    def memory(self) -> TranslationMemory:
        return TranslationMemory(find_memory_path(self.directory), self.languages)

    @property
    def identity_path(self) -> Path:
        """A file that differs between any two models, and that a correction leaves as it is."""
        return self.directory / (WEIGHTS_FILE if self.backend == "torch" else "languages.json")

    def load_codec(self, corrections: str | os.PathLike[str] | None = None, encoding: str = "utf-8") -> Codec:
        added = Lexicon(self.languages)
        if corrections:
            from anchored_nmt.lexicon.sheet import (
                apply_correction_sheet,
                read_corrections,
            )  # Its readers take a while to import.

            added = apply_correction_sheet(added, read_corrections(Path(corrections), self.languages, encoding))
        codec = read_codec(self.directory, added)
        if self.backend == "torch":  # Engine selections change with the weights, so they are stored with them.
            # A network that will run is checksummed when it is loaded. Load any other now, to report corruption.
            weights = self.load_weights(tensors=bool(codec.smt_model or self.faults))
            codec.selections |= weights.selections
            if codec.smt_model:
                codec.smt_model.pointer.update(extract_pointer_weights(weights.tensors))
        return codec

    @cached_property
    def faults(self) -> dict[str, str]:
        """By target language: the Transformer's validation failure, which also disqualifies it in an export."""
        return self.load_weights(tensors=False).faults if (self.directory / WEIGHTS_FILE).exists() else {}

    def format_summary(self) -> list[str]:
        """Describe each direction's engine selection, for non-programmers."""
        selections = self.load_weights(tensors=False).selections if self.backend == "torch" else {}
        return [selection.format_summary(language) for language, selection in selections.items()]

    def get_validated_route(self, to: str) -> Route:
        """As `get_route`, for a caller that cannot fall back on the dictionary."""
        route = self.get_route(to)
        weights = self.load_weights(tensors=False)
        fault, selection = weights.faults.get(route.target.language), weights.selections.get(route.target.language)
        if fault and not (selection and selection.uses_pointer):
            raise AnchoredError(f"{self.directory}: into {to}, the network {fault}; train it for longer")
        if selection and not selection.tolerance:
            logger.warning("Into %s, engine selection rejected the Transformer, so its output alone is worse.", to)
        return route

    def get_route(self, to: str) -> Route:
        languages, routes = self.languages, self.routes
        matches = (
            [to] if to in languages else [code for code in languages if get_primary_code(code) == get_primary_code(to)]
        )
        if len(matches) != 1:
            raise AnchoredError(f"this model translates into {' and '.join(routes)}, not {to}")
        if matches[0] not in routes:
            cause = f"--method {self.method} serves one direction. For both, leave out --method"
            if self.backend != "torch":
                cause = f"make another from the run, with --to {to}"
            raise AnchoredError(f"this model translates only into {' and '.join(routes)}: {cause}")
        return routes[matches[0]]

    def write(self, codec: Codec, weights: NetworkWeights | None) -> None:
        """Create the directory, or replace the weights in it."""
        if self.directory.exists():
            if weights:
                _write_weights(self.directory, weights)
            return
        with create_directory(self.directory) as temporary_path:
            self.write_metadata(temporary_path, codec)
            if self.initial_memory:
                shutil.copyfile(self.initial_memory, temporary_path / MEMORY_FILENAME)
            if weights:
                _write_weights(temporary_path, weights)

    def write_metadata(self, directory: Path, codec: Codec) -> None:
        """Write all but the networks and the memory."""
        routes = {to: {"network": route.network, "source": str(route.source)} for to, route in self.routes.items()}
        metadata = {"format": FORMAT, "languages": self.languages, "method": self.method, "backend": self.backend}
        write_json(directory / METADATA_FILE, metadata | {"routes": routes, "new_words": self.new_words}, indent=2)
        write_codec(codec, directory)
        if self.memory.path.exists():  # Only an export calls this on an existing model.
            logger.warning("The remembered sentences are left out. To share them, copy %s too.", self.memory.path)

    def load_weights(self, tensors: bool = True) -> NetworkWeights:
        path = self.directory / WEIGHTS_FILE
        try:
            with safe_open(path, "numpy") as stored:
                metadata = json.loads(stored.metadata()["anchored-nmt"])
                arrays = {name: stored.get_tensor(name) for name in (stored.keys() if tensors else ())}
            if (checksums := metadata.get("crc32", {})) and not _compute_checksums(arrays).items() <= checksums.items():
                raise SafetensorError("wrong checksum")
            return deserialize(NetworkWeights, metadata, arrays)
        except (OSError, SafetensorError) as error:
            raise AnchoredError(
                f"{path}: missing or damaged ({error}); restore it from a copy, or repeat its `train` command"
            ) from error


def _compute_checksums(tensors: dict[str, np.ndarray]) -> dict[str, int]:
    return {name: zlib.crc32(np.ascontiguousarray(tensors[name]).data) for name in sorted(tensors)}


def _write_weights(directory: Path, weights: NetworkWeights) -> None:
    # One key, because safetensors writes several in no fixed order.
    metadata = json.dumps(serialize(weights) | {"crc32": _compute_checksums(weights.tensors)})
    with replace_atomically(directory / WEIGHTS_FILE) as temporary_path:
        write_arrays(temporary_path, weights.tensors, {"anchored-nmt": metadata})
