"""A first pass over a corpus, which checks every line and keeps an even sample of bounded size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, filterfalse
from math import ceil
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_aligned_lines, read_lines
from anchored_nmt.pairs.files import PairFile
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.text.words import find_letter

MAX_PAIRS = 1_000_000
LANGID_SENTENCES = 3_000  # Enough to identify the language of a text.
_MAX_LANGID_CHARACTERS = 2_000
_SAMPLE_CHARACTERS = 16_000_000


@dataclass(frozen=True)
class Sample:
    sentences: list[str]
    stride: int  # One line in this many was kept.
    file_samples: dict[Path, list[str]] = field(default_factory=dict)  # An even sample of each file.

    @classmethod
    def from_files(cls, paths: Sequence[Path], language: str, encoding: str) -> "Sample":
        lines: list[str] = []
        stride, characters, file_samples = 1, 0, {}
        for path in paths:
            has_text, file_sample, step = False, [], 1
            for index, line in enumerate(filter(None, map(str.strip, read_lines(path, encoding)))):
                has_text = has_text or bool(find_letter(line))
                if index % step == 0:
                    file_sample.append(line[:_MAX_LANGID_CHARACTERS])
                    if len(file_sample) > 2 * LANGID_SENTENCES:
                        file_sample, step = file_sample[::2], step * 2
                if index % stride == 0:
                    lines.append(line)
                    characters += len(line)
                    if characters > _SAMPLE_CHARACTERS:
                        lines, stride = lines[::2], stride * 2
                        characters = sum(map(len, lines))
            if not has_text:
                raise AnchoredError(f"{path}: holds no text; a corpus has a sentence or paragraph on each line")
            file_samples[path] = sample_evenly(split_into_sentences(file_sample, language), LANGID_SENTENCES)
        return cls(split_into_sentences(lines, language), stride, file_samples)

    def take_evenly(self, max_count: int) -> list[str]:
        """Return at most `max_count` evenly spaced sentences."""
        return sample_evenly(self.sentences, max_count)

    def find_missing_from(self, other: "Sample") -> list[str]:
        return list(filterfalse(set(other.sentences).__contains__, self.sentences))

    def merge_sentences(self, added: list[str], stride: int) -> "Sample":
        """Add sentences of another sample, which had `stride`. Subsample evenly if the result is too large."""
        sentences = self.sentences + added
        fraction = min(1, _SAMPLE_CHARACTERS / sum(map(len, sentences))) if added and self.sentences else 1
        kept = [
            sentence for index, sentence in enumerate(sentences) if int(index * fraction) < int((index + 1) * fraction)
        ]
        return Sample(kept, max(self.stride, stride, ceil(1 / fraction)))


def sample_evenly(sentences: list[str], max_count: int) -> list[str]:
    return sentences[:: max(1, ceil(len(sentences) / max_count))]


def split_into_sentences(lines: Iterable[str], language: str) -> list[str]:
    return list(chain.from_iterable(split_sentences(lines, get_primary_code(language))))


def read_aligned_pairs(paths: tuple[Path, Path], encoding: str) -> list[tuple[str, str]]:
    """The pairs of lines of two files that translate each other, without those where either is blank."""
    return read_aligned_file(paths, encoding).pairs


def read_aligned_file(paths: tuple[Path, Path], encoding: str) -> PairFile:
    lines = zip(*read_aligned_lines(paths, encoding, MAX_PAIRS), strict=True)
    pairs = {index: (a, b) for index, (a, b) in enumerate(lines, 1) if a.strip() and b.strip()}
    if not pairs:
        raise AnchoredError(f"{paths[0]} and {paths[1]} hold no pair of sentences")
    return PairFile(f"{paths[0]} and {paths[1]}", list(pairs.values()), list(pairs))
