"""ASR-BLEU: score speech by its automatic transcription."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import regex

from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu
from anchored_nmt.speech.direct.recordings import Recording
from anchored_nmt.speech.direct.units import compute_error_rate
from anchored_nmt.speech.recogniser import Recogniser


@dataclass(frozen=True)
class Score:
    asr_bleu: Annotated[float, "asr_bleu"]
    word_error: Annotated[float, "word_error"]  # In per cent.
    transcripts: Annotated[list[str], "heard"]


class Scorer:
    def __init__(self, recogniser: Recogniser, targets: Sequence[Recording], language: str) -> None:
        """Each reference is the target's transcript, or else its transcription by `recogniser`."""
        self._recogniser = recogniser
        self.references = [
            _normalise_text(target.transcript) or self._transcribe_samples(target.read_samples()) for target in targets
        ]
        self._tokeniser = choose_bleu_tokeniser(self.references, language)

    def score(self, waveforms: Iterable[np.ndarray]) -> Score:
        transcripts = list(map(self._transcribe_samples, waveforms))
        word_error = compute_error_rate(map(str.split, transcripts), map(str.split, self.references))
        return Score(compute_bleu(transcripts, self.references, self._tokeniser), word_error, transcripts)

    def _transcribe_samples(self, samples: np.ndarray) -> str:
        return _normalise_text(self._recogniser.transcribe([samples])[0]) if len(samples) else ""


def _normalise_text(text: str) -> str:
    """Remove case and punctuation, which speech does not have."""
    return " ".join(regex.sub(r"\p{P}", " ", regex.sub("['’]", "", text.lower())).split())
