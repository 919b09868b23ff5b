"""The figures of docs/guides/direct-speech.md: measure_direct_speech.py DIRECTORY [STEP...]

The demo's pair is spoken by two Piper voices. Each step's result and CPU time are kept in DIRECTORY/results.json, and a
step that is there is not repeated.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.demo import LANGUAGES, generate_sentence_pair
from anchored_nmt.fileio.files import read_json, write_json
from anchored_nmt.model.devices import tune_process
from anchored_nmt.speech.audio import SAMPLE_RATE, write_audio
from anchored_nmt.speech.direct.config import DecodingConfig
from anchored_nmt.speech.direct.inventory import UnitInventory
from anchored_nmt.speech.direct.perturbation import perturb_speech
from anchored_nmt.speech.direct.recordings import find_pairs, find_recordings
from anchored_nmt.speech.direct.translator import DirectTranslator
from anchored_nmt.speech.direct.units import collapse_repeats, compute_error_rate
from anchored_nmt.speech.voice import Voice

PAIR_COUNT, HELD_OUT_EVERY, TIMED_COUNT, PERTURBED_COUNT = 1_800, 12, 30, 100
VOICES = {"en": "en_US-ljspeech-medium", "qaa": "en_US-john-medium"}
ENCODER, RECOGNISER = "facebook/wav2vec2-base-960h", "openai/whisper-tiny"


def synthesise_corpus() -> None:
    """The pairs are distinct, so no test pair is in the training set."""
    rng, pairs = random.Random(0), dict[tuple[str, str], None]()
    while len(pairs) < PAIR_COUNT:
        pairs[generate_sentence_pair(rng)] = None
    for language_index, code in enumerate(LANGUAGES):
        voice = Voice.load(VOICES[code])
        for index, pair in enumerate(pairs):
            path = Path("train" if index % HELD_OUT_EVERY else "test", code, f"{index:04}.wav")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".txt").write_text(f"{pair[language_index]}\n", encoding="utf-8")
            if not path.exists():
                write_audio(path, voice.synthesise_speech(pair[language_index]))


def run_speech_command(arguments: str) -> object:
    command = [sys.executable, "-m", "anchored_nmt.cli.main", "speech", *arguments.split(), "--device", "cpu"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout or "null")


def measure_unit_errors() -> dict[str, dict[str, float]]:
    """Return the error rate between the units of held-out recordings and those of perturbed copies."""
    from anchored_nmt.speech.direct.extractor import train_extractor

    cpu, rng = torch.device("cpu"), np.random.default_rng(0)
    clean = [recording.read_samples() for recording in find_recordings(Path("test/en"))[:PERTURBED_COUNT]]
    copies = [perturb_speech(samples, rng) for samples in clean]
    inventory = UnitInventory(Path("units"), cpu)
    control = train_extractor(find_recordings(Path("train/en")), replace(inventory.config, perturbs=False), cpu)
    errors = {}
    for name, extractor in ("with perturbation", inventory.extractor), ("without", control):
        units, perturbed_units = (
            collapse_repeats(
                RaggedArray.from_lists([extractor.label_frames(samples).tolist() for samples in waveforms])
            )[0]
            for waveforms in (clean, copies)
        )
        errors[name] = {
            "error": compute_error_rate(perturbed_units, units),
            "length": units.lengths.mean(),
            "used": len(set(units.tokens)),
        }
    return errors


def measure_speed() -> dict[str, float]:
    """Milliseconds from samples to units, one utterance at a time, on the held-out pairs with the longest targets."""
    pairs = sorted(find_pairs(Path("test/qaa"), Path("test/en")), key=lambda pair: len(pair[1].read_samples()))[
        -TIMED_COUNT:
    ]
    translators = {name: DirectTranslator.load("run", decoding, "cpu") for name, decoding in DECODINGS.items()}
    waveforms, seconds = [source.read_samples() for source, _ in pairs], dict.fromkeys(translators, 0.0)
    for samples, (name, translator) in product(waveforms * 3, translators.items()):  # Interleaved, for equal load.
        start_time = time.process_time()
        translator.predict_units(samples)
        seconds[name] += time.process_time() - start_time
    milliseconds = {name: 1000 * total / (3 * len(waveforms)) for name, total in seconds.items()}
    return milliseconds | {"seconds of speech": sum(map(len, waveforms)) / len(waveforms) / SAMPLE_RATE}


DECODINGS = {
    "teacher": DecodingConfig(teacher=True),
    "teacher, beam 1": DecodingConfig(teacher=True, beam=1),
    "student": DecodingConfig(),
    "student, beam 1": DecodingConfig(beam=1),
}
TRAIN = "train train/qaa train/en --units units --output run"
EVALUATE = f"evaluate run test/qaa test/en --to en --recogniser {RECOGNISER} --json"
STEPS: dict[str, Callable[[], object]] = {
    "synthesis": synthesise_corpus,
    "units": partial(run_speech_command, f"units train/en --encoder {ENCODER} --output units"),
    "teacher": partial(run_speech_command, f"{TRAIN} --student-updates 0"),
    "student": partial(run_speech_command, TRAIN),
    "teacher-score": partial(run_speech_command, f"{EVALUATE} --teacher --units units"),
    "student-score": partial(run_speech_command, EVALUATE),
    "student-beam-1-score": partial(run_speech_command, f"{EVALUATE} --beam 1"),
    "speed": measure_speed,
    "unit-errors": measure_unit_errors,
}


def main(directory: Path, steps: list[str]) -> None:
    tune_process()
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)
    results = read_json(path) if (path := Path("results.json")).exists() else {}
    for step in steps or STEPS:
        if step not in results:
            start_time = sum(os.times()[:4])
            results[step] = {"result": STEPS[step](), "cpu_seconds": round(sum(os.times()[:4]) - start_time)}
            write_json(path, results, indent=1)
        print(step, json.dumps(_remove_transcripts(results[step])))


def _remove_transcripts(result: object) -> object:
    """Return `result` without its lists, which hold the transcripts."""
    if not isinstance(result, dict):
        return result
    return {name: _remove_transcripts(value) for name, value in result.items() if not isinstance(value, list)}


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
