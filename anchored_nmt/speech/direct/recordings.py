"""Directories of recordings, one utterance per file. NAME.txt beside a recording is its transcript."""

import hashlib
import logging
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.preparation.settings import hash_paths
from anchored_nmt.speech.audio import SAMPLE_RATE, audio_chunks, concatenate_samples
from anchored_nmt.speech.direct.config import MAX_UTTERANCE_SECONDS, MIN_UTTERANCE_SECONDS

logger = logging.getLogger(__name__)

_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")
_ABSOLUTE_SILENCE, _RELATIVE_SILENCE = 1e-4, 0.02  # Of full scale, and of the recording's loudest frame.
_FRAME_SIZE, _MARGIN_FRAMES = 320, 3  # In samples, and in frames.


@dataclass(frozen=True)
class Recording:
    name: str  # The path relative to the directory, without the suffix.
    path: Path

    @cached_property
    def digest(self) -> str:
        return str(hash_paths(self.path))

    @cached_property
    def transcript(self) -> str:
        """Empty if it has none."""
        path = self.path.with_suffix(".txt")
        return unicodedata.normalize("NFC", " ".join(" ".join(read_lines(path)).split())) if path.is_file() else ""

    def read_samples(self) -> np.ndarray:
        """Read with leading and trailing silence trimmed. An overlong recording is read only in part."""
        samples = concatenate_samples(islice(audio_chunks(self.path, MAX_UTTERANCE_SECONDS), 2))
        return trim_silence(samples) if len(samples) < 2 * MAX_UTTERANCE_SECONDS * SAMPLE_RATE else samples


def trim_silence(samples: np.ndarray) -> np.ndarray:
    loudness = samples[: len(samples) // _FRAME_SIZE * _FRAME_SIZE].reshape(-1, _FRAME_SIZE).std(1)
    loud = np.flatnonzero(loudness > max(_ABSOLUTE_SILENCE, _RELATIVE_SILENCE * loudness.max(initial=0)))
    return (
        samples[max(0, loud[0] - _MARGIN_FRAMES) * _FRAME_SIZE : (loud[-1] + 1 + _MARGIN_FRAMES) * _FRAME_SIZE]
        if len(loud)
        else samples[:0]
    )


def find_recordings(directory: Path) -> list[Recording]:
    if not directory.is_dir():
        raise AnchoredError(f"{directory}: not a directory; give a directory of recordings, with one utterance in each")
    recordings: dict[str, Recording] = {}
    for path in sorted(directory.rglob("*")):
        relative_path = path.relative_to(directory)
        if (
            path.suffix.lower() in _SUFFIXES
            and path.is_file()
            and not any(p.startswith(".") for p in relative_path.parts)
        ):
            name = unicodedata.normalize("NFC", relative_path.with_suffix("").as_posix())  # macOS decomposes accents.
            if name in recordings:
                raise AnchoredError(f"{path}: has the same name as {recordings[name].path.name}; keep one of them")
            recordings[name] = Recording(name, path)
    if not recordings:
        raise AnchoredError(f"{directory}: has no recordings; they must end in {', '.join(_SUFFIXES)}")
    return list(recordings.values())


def find_pairs(source: Path, target: Path) -> list[tuple[Recording, Recording]]:
    """Pair the recordings that have the same name in the directories `source` and `target`."""
    sources, targets = (
        {recording.name: recording for recording in find_recordings(directory)} for directory in (source, target)
    )
    pairs = [(sources[name], targets[name]) for name in sources if name in targets]
    if not pairs:
        raise AnchoredError(f"{source} and {target} have no name in common; give a translation its source's name")
    if unpaired := [(sources | targets)[name].path for name in sorted(sources.keys() ^ targets.keys())]:
        logger.warning(
            "Recordings left out, as the other directory lacks their name: %d, such as %s.", len(unpaired), unpaired[0]
        )
    return pairs


def filter_usable(groups: Iterable[Sequence[Recording]]) -> Iterator[tuple[Sequence[Recording], list[np.ndarray]]]:
    """Yield each group with its samples, unless one of its recordings is silent, too short or too long."""
    skipped, usable_count = [], 0
    for group in groups:
        waveforms = [recording.read_samples() for recording in group]
        invalid = [
            recording.path for recording, waveform in zip(group, waveforms, strict=True) if not _is_utterance(waveform)
        ]
        skipped += invalid
        if not invalid:
            usable_count += 1
            yield group, waveforms
    reason = f"silent, or not from {MIN_UTTERANCE_SECONDS} to {MAX_UTTERANCE_SECONDS} seconds long"
    if not usable_count:
        raise AnchoredError(f"{skipped[0]}: {reason}, which leaves nothing to use; give one utterance in each file")
    if skipped:
        logger.warning("Recordings left out as %s: %d, such as %s.", reason, len(skipped), skipped[0])


def _is_utterance(samples: np.ndarray) -> bool:
    return MIN_UTTERANCE_SECONDS <= len(samples) / SAMPLE_RATE <= MAX_UTTERANCE_SECONDS


def compute_fingerprint(recordings: Iterable[Recording]) -> str:
    return hashlib.sha256("".join(recording.digest for recording in recordings).encode()).hexdigest()
