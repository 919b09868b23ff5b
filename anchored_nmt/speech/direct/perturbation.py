"""Bilateral perturbation with Praat's overlap-add: style normalisation and information enhancement."""

import warnings

import numpy as np
from parselmouth import PraatWarning, Sound, praat

from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.speech.direct.spectrogram import normalise_loudness

_MIN_PITCH, _MAX_PITCH = 75, 600
# Each is scaled by at most this, or by its inverse.
_MAX_FORMANT_RATIO, _MAX_PITCH_RATIO, _MAX_PITCH_RANGE_RATIO = 1.4, 2, 1.5
_STRETCH_RANGE = 0.5, 1.5
_SEGMENT_SECONDS = 0.38, 0.64  # Each segment has a stretch and a gain of its own.
_MAX_GAIN_DECIBELS = 10


def compute_median_pitch(samples: np.ndarray) -> float:
    """In hertz. It is NaN if nothing is voiced."""
    pitch = _to_praat_sound(samples).to_pitch(pitch_floor=_MIN_PITCH, pitch_ceiling=_MAX_PITCH)
    return praat.call(pitch, "Get quantile", 0, 0, 0.5, "Hertz")


def normalise_style(samples: np.ndarray, pitch: float, random: np.random.Generator) -> np.ndarray:
    """Shift `samples` to the median pitch `pitch`, in hertz, and normalise their loudness."""
    _seed_praat(random)
    return normalise_loudness(_change_voice(samples, 1, pitch, 1))


def perturb_speech(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Randomise the formants, pitch, rhythm and energy of `samples`."""
    _seed_praat(random)
    formant_ratio, pitch, pitch_range_ratio = random.uniform(
        1, [_MAX_FORMANT_RATIO, _MAX_PITCH_RATIO, _MAX_PITCH_RANGE_RATIO]
    ) ** random.choice([-1, 1], 3)
    samples = _stretch_time(samples, random)
    samples = _change_voice(
        samples, formant_ratio, max(compute_median_pitch(samples) * pitch, _MIN_PITCH), pitch_range_ratio
    )
    segment_starts = _sample_segment_starts(samples, random)
    decibels = np.interp(
        np.arange(len(samples)) / SAMPLE_RATE,
        segment_starts,
        random.uniform(-_MAX_GAIN_DECIBELS, _MAX_GAIN_DECIBELS, len(segment_starts)),
    )
    return (samples * 10 ** (decibels / 20)).astype(np.float32)


def _change_voice(samples: np.ndarray, formant_ratio: float, pitch: float, pitch_range_ratio: float) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=PraatWarning):  # Praat warns about unvoiced speech.
        arguments = _MIN_PITCH, _MAX_PITCH, formant_ratio, float(np.nan_to_num(pitch)), pitch_range_ratio, 1
        return praat.call(_to_praat_sound(samples), "Change gender", *arguments).values[0]


def _stretch_time(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    manipulation = praat.call(_to_praat_sound(samples), "To Manipulation", 0.01, _MIN_PITCH, _MAX_PITCH)
    tier = praat.call(manipulation, "Extract duration tier")
    for time in _sample_segment_starts(samples, random):
        praat.call(tier, "Add point", time, random.uniform(*_STRETCH_RANGE))
    praat.call([manipulation, tier], "Replace duration tier")
    return praat.call(manipulation, "Get resynthesis (overlap-add)").values[0]


def _sample_segment_starts(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return random start times, in seconds."""
    seconds = len(samples) / SAMPLE_RATE
    starts = np.r_[0, random.uniform(*_SEGMENT_SECONDS, int(seconds / _SEGMENT_SECONDS[0])).cumsum()]
    return starts[starts < seconds]


def _to_praat_sound(samples: np.ndarray) -> Sound:
    return Sound(samples.astype(np.float64), SAMPLE_RATE)


def _seed_praat(random: np.random.Generator) -> None:
    """Praat's resynthesis of unvoiced sound is randomised."""
    praat.run(f"random_initializeWithSeedUnsafelyButPredictably({random.integers(2**31)})")
