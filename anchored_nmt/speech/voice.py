"""Text to speech, with a Piper voice."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from textwrap import wrap
from typing import IO

import numpy as np
import onnxruntime
from piper_tts import PiperConfig, PiperVoice

from anchored_nmt.errors import AnchoredError
from anchored_nmt.speech.audio import SAMPLE_RATE, concatenate_samples, open_audio_writer, resample_audio
from anchored_nmt.speech.hub import fetch_model_file
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.workers import get_thread_count

_VOICES_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"(?P<locale>(?P<family>[a-z]{2,3})_[A-Z]{2})-(?P<speaker>\w+)-(?P<quality>\w+)")
_MAX_CHARACTERS = 500  # Per synthesis call. Memory use is quadratic in this.
_SENTENCE_SILENCE = np.zeros(SAMPLE_RATE // 4, np.float32)


class Voice:
    def __init__(self, piper: PiperVoice, language: str) -> None:
        self._piper, self.language = piper, language

    @classmethod
    def load(cls, model: str, language: str | None = None) -> "Voice":
        """`model` is a name such as en_US-ljspeech-medium, an .onnx file, or a directory with one.

        Raise if `language` is given and the voice does not speak it.
        """
        network, settings = _find_voice_files(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = get_thread_count()
        try:
            config_data = json.loads(settings.read_bytes())
            config = PiperConfig.from_dict(config_data)
            session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no other base.
            raise AnchoredError(f"{network}: damaged, or not a Piper voice; fetch it again") from error
        voice_language = config_data.get("language", {}).get("code") or config.espeak_voice
        if (
            language
            and get_primary_code(voice_language) != get_primary_code(language)
            and {get_primary_code(voice_language), get_primary_code(language)} != {"no", "nb"}
        ):
            raise AnchoredError(
                f"{model}: this voice speaks {get_primary_code(voice_language)}, not {language}; choose another --voice"
            )
        return cls(PiperVoice(session, config), voice_language)

    def synthesise_speech(self, text: str) -> np.ndarray:
        """Return samples at SAMPLE_RATE. Synthesis is not deterministic."""
        text = re.sub(r"\[(?=\[)", "[ ", text)  # Piper takes [[this]] for phonemes.
        texts = [
            part
            for line in split_sentences([text], get_primary_code(self.language))[0]
            for part in wrap(line, _MAX_CHARACTERS)
        ]
        parts = (part for text in texts for part in self._piper.synthesize(text))
        waveforms = [resample_audio(part.audio_float_array, part.sample_rate) for part in parts]
        return concatenate_samples([piece for sentence in waveforms for piece in (_SENTENCE_SILENCE, sentence)][1:])

    def write_timed_speech(self, lines: Iterable[tuple[float, str]], file: IO[bytes], suffix: str) -> None:
        """Synthesise each (seconds, text) of `lines` at its time, or as soon as the previous one ends."""
        with open_audio_writer(file, suffix) as write:
            sample_count = 0
            for time, text in lines:
                if len(samples := self.synthesise_speech(text)):
                    pause = max(round(time * SAMPLE_RATE) - sample_count, len(_SENTENCE_SILENCE) if sample_count else 0)
                    for start in range(0, pause, SAMPLE_RATE):
                        write(np.zeros(min(SAMPLE_RATE, pause - start), np.float32))
                    write(samples)
                    sample_count += pause + len(samples)
            write(_SENTENCE_SILENCE)


def _find_voice_files(model: str) -> tuple[Path, Path]:
    path = Path(model)
    if path.exists():
        networks = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
        if len(networks) != 1:
            raise AnchoredError(f"{model}: has {len(networks)} .onnx files; give --voice one voice's file")
        if not (settings := Path(f"{networks[0]}.json")).is_file():
            raise AnchoredError(f"{settings}: missing; a Piper voice is an .onnx file and this file beside it")
        return networks[0], settings
    if name := _NAME.fullmatch(model):
        stem = "{family}/{locale}/{speaker}/{quality}/".format_map(name.groupdict()) + model
        if (config_file := fetch_model_file(_VOICES_REPOSITORY, f"{stem}.onnx.json")) and (
            network := fetch_model_file(_VOICES_REPOSITORY, f"{stem}.onnx")
        ):
            return network, config_file
    raise AnchoredError(
        f"{model}: no such file, and no such voice could be fetched from {_VOICES_REPOSITORY}; "
        "give a name such as en_US-ljspeech-medium, or an .onnx file"
    )
