"""A run's training inputs, stored in its data directory so that another run can extend them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anchored_nmt.fileio.files import read_json, write_json
from anchored_nmt.lexicon.lexicon import Lexicon, Pair
from anchored_nmt.memory.database import MEMORY_FILENAME, MemoryEntry, TranslationMemory
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.training.prepared_data import PreparedData

_METADATA_FILE = "material.json"


@dataclass(frozen=True)
class TrainingInputs:
    lexicon: Lexicon  # As read: before spelling normalisation, and with nothing held out.
    samples: list[Sample]
    memory_entries: list[MemoryEntry]
    valid: list[Pair]

    def save(self, directory: Path) -> None:
        codes, lexicon = self.lexicon.languages, serialize(self.lexicon)
        write_json(
            directory / _METADATA_FILE, {"strides": [sample.stride for sample in self.samples], "lexicon": lexicon}
        )
        for language_index, code in enumerate(codes):
            write_text(directory / f"sample.{code}", self.samples[language_index].sentences)
            write_text(directory / f"valid.{code}", [pair[language_index] for pair in self.valid])
        TranslationMemory(directory / MEMORY_FILENAME, codes).add_entries(self.memory_entries)

    @classmethod
    def load(cls, data: PreparedData) -> "TrainingInputs":
        metadata, codes = read_json(data.directory / _METADATA_FILE), data.languages
        lexicon = deserialize(Lexicon, metadata["lexicon"] | {"languages": codes})
        samples = [
            Sample(data.read_text("sample", code), stride)
            for code, stride in zip(codes, metadata["strides"], strict=True)
        ]
        return cls(
            lexicon,
            samples,
            TranslationMemory(data.directory / MEMORY_FILENAME, codes).read_entries(),
            read_text_pairs(data, "valid"),
        )


def has_training_inputs(data: PreparedData) -> bool:
    return (data.directory / _METADATA_FILE).exists()


def read_text_pairs(data: PreparedData, name: str) -> list[Pair]:
    first, second = (data.read_text(name, code) for code in data.languages)
    return list(zip(first, second, strict=True))


def merge_lexicons(earlier: Lexicon, later: Lexicon) -> Lexicon:
    """The later entries win ties, and a later correction replaces those of its word."""
    earlier_values = serialize(earlier)
    combined = deserialize(
        Lexicon, {key: _merge_values(value, earlier_values[key]) for key, value in serialize(later).items()}
    )
    return replace(
        combined,
        corrections=earlier.corrections + later.corrections,
        reverse_corrections=earlier.reverse_corrections + later.reverse_corrections,
    )


def _merge_values(first: Any, second: Any) -> Any:
    """Merge two values of one Lexicon field."""
    if isinstance(first, dict):
        return second | {
            key: _merge_values(value, second[key]) if key in second else value for key, value in first.items()
        }
    return list(dict.fromkeys(first + second)) if isinstance(first, list) else first


def write_text(path: Path, lines: list[str]) -> None:
    if lines:
        with path.open("wb") as stream:
            stream.writelines(f"{line}\n".encode() for line in lines)
