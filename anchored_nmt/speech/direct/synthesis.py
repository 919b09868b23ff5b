"""Synthesise speech pairs with a text translator and text-to-speech, as in CVSS (Jia et al. 2022)."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_lines, replace_atomically
from anchored_nmt.preparation.run import acquire_run_directory
from anchored_nmt.preparation.settings import hash_paths
from anchored_nmt.speech.audio import write_audio
from anchored_nmt.speech.direct.recordings import Recording, compute_fingerprint, filter_usable, find_recordings
from anchored_nmt.speech.recogniser import Recogniser
from anchored_nmt.speech.voice import Voice
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.translator import Translator

logger = logging.getLogger(__name__)

_LOG_INTERVAL = 200  # In pairs.


def synthesise_pairs(
    run: Path,
    sources: Path,
    output_directory: Path,
    to: str,
    voice: str,
    source_voice: str | None,
    recogniser: str | None,
    device: str,
    encoding: str,
) -> None:
    """`sources` is a directory of recordings, or a text file."""
    route = ModelDirectory.open(run).get_route(to)
    settings = {"RUN": str(run.resolve()), "--to": route.target.language, "--voice": voice}
    if sources.is_dir():
        recordings = [
            recording for (recording,), _ in filter_usable([recording] for recording in find_recordings(sources))
        ]
        if not recogniser and (
            untranscribed := next((recording for recording in recordings if not recording.transcript), None)
        ):
            raise AnchoredError(f"{untranscribed.path}: has no transcript in a .txt file beside it; give --recogniser")
        loaded_recogniser = Recogniser.load(recogniser, route.source.language) if recogniser else None
        write_pairs = partial(_PairWriter.write_from_recordings, recordings=recordings, recogniser=loaded_recogniser)
        settings |= {"INPUT": compute_fingerprint(recordings), "--recogniser": recogniser or ""}
    else:
        lines = list(read_lines(sources, encoding))
        if not source_voice:
            raise AnchoredError(f"{sources}: text needs a voice to read it; give --source-voice")
        write_pairs = partial(_PairWriter.write_from_text, lines=lines, source_voice=Voice.load(source_voice))
        settings |= {"INPUT": str(hash_paths(sources)), "--source-voice": source_voice}
    writer = _PairWriter(
        output_directory, Translator.load(run, device=device), to, Voice.load(voice, route.target.language)
    )
    with acquire_run_directory(output_directory, settings, Path.mkdir):
        write_pairs(writer)


@dataclass(frozen=True)
class _PairWriter:
    """Writes the source and target subdirectories. A pair whose target audio exists is complete, and is skipped."""

    output_directory: Path
    translator: Translator
    language: str
    voice: Voice

    def write_from_text(self, lines: Iterable[str], source_voice: Voice) -> None:
        """A pair is named for its line's number."""
        for number, line in enumerate(lines, 1):
            if any(map(str.isalnum, line)) and not self._has_pair(name := f"{number:07}"):
                write_audio(self._prepare_path("source", name, ".wav"), source_voice.synthesise_speech(line))
                self._complete_pair(name, line, number)

    def write_from_recordings(self, recordings: Iterable[Recording], recogniser: Recogniser | None) -> None:
        """`recogniser` transcribes the recordings that have no transcript."""
        for number, recording in enumerate(recordings, 1):
            if self._has_pair(recording.name):
                continue
            text = recording.transcript or (recogniser.transcribe([recording.read_samples()])[0] if recogniser else "")
            if any(map(str.isalnum, text)):
                shutil.copyfile(recording.path, self._prepare_path("source", recording.name, recording.path.suffix))
                self._complete_pair(recording.name, text, number)

    def _complete_pair(self, name: str, text: str, number: int) -> None:
        (translation,) = self.translator.translate([text], self.language)
        for subdirectory, line in ("source", text), ("target", translation):
            with replace_atomically(self._prepare_path(subdirectory, name, ".txt")) as temporary_path:
                temporary_path.write_text(f"{line}\n", encoding="utf-8", newline="\n")
        write_audio(self._prepare_path("target", name, ".wav"), self.voice.synthesise_speech(translation))
        if number % _LOG_INTERVAL == 0:
            logger.info("Made %s pairs.", f"{number:,}")

    def _has_pair(self, name: str) -> bool:
        return self._prepare_path("target", name, ".wav").exists()

    def _prepare_path(self, subdirectory: str, name: str, suffix: str) -> Path:
        path = self.output_directory / subdirectory / (name + suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
