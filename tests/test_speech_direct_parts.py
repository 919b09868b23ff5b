"""The direct model's parts, on sounds that are simple enough to learn in seconds."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from anchored_nmt import AnchoredError
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.speech.audio import SAMPLE_RATE, write_audio
from anchored_nmt.speech.direct import search
from anchored_nmt.speech.direct.config import SIZES, DecodingConfig, LossConfig
from anchored_nmt.speech.direct.fitting import run_training_loop
from anchored_nmt.speech.direct.losses import Batch, compute_batch_loss
from anchored_nmt.speech.direct.network import SpeechBatch, Teacher, UnitStudent
from anchored_nmt.speech.direct.perturbation import compute_median_pitch, normalise_style, perturb_speech
from anchored_nmt.speech.direct.recordings import filter_usable, find_pairs, find_recordings
from anchored_nmt.speech.direct.spectrogram import BANDS, SpectrogramStore, compute_log_mel, run_griffin_lim
from anchored_nmt.speech.direct.units import collapse_repeats, compute_error_rate
from anchored_nmt.speech.direct.vocoder import Vocoder
from anchored_nmt.training.muon import Muon

TINY_CONFIG = replace(SIZES["small"], width=32, heads=2, encoder_layers=1, decoder_layers=1).network
SOUND_COUNT = 5


def generate_harmonic_tone(pitch, seconds=1.0):
    times = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return sum(np.sin(2 * np.pi * n * pitch * times) / (10 * n) for n in range(1, 9)).astype(np.float32)


def make_spectrogram(sounds, frames):
    """Return a spectrogram in which each sound fills its own frequency bands, after a silence."""
    stripes = np.eye(SOUND_COUNT, dtype=np.float32).repeat(BANDS // SOUND_COUNT, 1)[np.repeat(sounds, frames)]
    return np.pad(stripes, ((frames, 0), (0, 0)))


def make_synthetic_batch(rng, rows):
    """Sound n is translated by the units 2n and 2n + 1, and the order is reversed."""
    sounds = [rng.permutation(SOUND_COUNT)[: rng.integers(1, 3)] for _ in range(rows)]
    units = RaggedArray.from_lists([(2 * sound_ids[::-1, None] + [0, 1]).ravel().tolist() for sound_ids in sounds])
    letters = RaggedArray.from_lists([(sound_ids + 1).tolist() * (index % 2) for index, sound_ids in enumerate(sounds)])
    return Batch([make_spectrogram(sound_ids, 8) for sound_ids in sounds], letters, units, rng)


def train_network(network, updates, loss):
    matrices = [module.weight for module in network.modules() if isinstance(module, torch.nn.Linear)]
    run_training_loop("test", Muon(network.train().parameters(), matrices, 2e-2), updates, loss)
    return network.eval()


def test_the_teacher_and_then_its_student_learn_to_translate():
    rng, objective = np.random.default_rng(0), LossConfig(mask_count=0)
    torch.manual_seed(0)
    teacher = Teacher(replace(TINY_CONFIG, dropout=0), 2 * SOUND_COUNT, 7, SOUND_COUNT, {})
    train_network(teacher, 90, lambda: compute_batch_loss(teacher, make_synthetic_batch(rng, 16), objective))
    student = UnitStudent.from_teacher(teacher)
    train_network(student, 90, lambda: compute_batch_loss(student, make_synthetic_batch(rng, 16), objective))
    test = make_synthetic_batch(rng, 30)
    for network, rescorer in (teacher, None), (student, teacher):
        assert (
            compute_error_rate(
                search.translate_to_units(network, test.spectrograms, DecodingConfig(), rescorer), test.units
            )
            < 10
        )


def test_the_vocoder_learns_each_units_sound_and_duration():
    rng, pitches, frames = np.random.default_rng(0), [120, 200, 300], np.array([6, 12, 18])
    spectra = np.stack([compute_log_mel(generate_harmonic_tone(pitch))[20] for pitch in pitches])

    def loss():
        rows = [np.repeat(units := rng.permutation(3), frames[units]) for _ in range(4)]
        return vocoder.compute_loss(RaggedArray.from_lists(rows), [spectra[row].repeat(2, 0) for row in rows])

    torch.manual_seed(0)
    vocoder = Vocoder(TINY_CONFIG, 3)
    samples = train_network(vocoder, 120, loss).synthesise_speech(np.array([2, 0, 1]))
    assert len(samples) / SAMPLE_RATE == pytest.approx(0.72, abs=0.06)
    assert [compute_median_pitch(samples[:5000]), compute_median_pitch(samples[-3000:])] == pytest.approx(
        [300, 200], rel=0.1
    )


@torch.no_grad()
def test_the_conformer_encodes_a_row_independently_of_its_batch():
    rng, teacher = np.random.default_rng(0), Teacher(TINY_CONFIG, 4, 7, 0, {}).eval()
    short, long = (rng.normal(size=(frames, BANDS)).astype(np.float32) for frames in (21, 90))
    alone, batched = (
        teacher.encode_speech(SpeechBatch(rows, teacher.embedding)).states for rows in ([short], [long, short])
    )
    assert torch.allclose(alone, batched[-len(alone) :], atol=1e-4)


def test_perturbation_varies_what_normalisation_equalises():
    copies = [perturb_speech(generate_harmonic_tone(150), np.random.default_rng(seed)) for seed in range(6)]
    for values in map(len, copies), map(compute_median_pitch, copies), map(np.std, copies):
        assert max(values := list(values)) > 1.15 * min(values)
    normalised_copies = [normalise_style(samples, 180, np.random.default_rng(0)) for samples in copies]
    assert list(map(compute_median_pitch, normalised_copies)) == pytest.approx([180] * 6, rel=0.03)
    assert list(map(np.std, normalised_copies)) == pytest.approx([normalised_copies[0].std()] * 6, rel=1e-3)


def test_unvoiced_audio_is_perturbed_too_and_a_seed_decides_how():
    noise = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE // 4).astype(np.float32)
    first, second = (perturb_speech(noise, np.random.default_rng(1)) for _ in range(2))
    assert np.isfinite(first).all() and first.any() and np.array_equal(first, second)


def test_a_spectrogram_is_stored_and_inverted(tmp_path):
    store, spectrograms = (
        SpectrogramStore(tmp_path),
        [compute_log_mel(generate_harmonic_tone(200)), compute_log_mel(generate_harmonic_tone(310, 0.5))],
    )
    for spectrogram in spectrograms:
        store.append(spectrogram)
    second, first = store[np.array([1, 0])]
    assert np.allclose(first, spectrograms[0], atol=0.01) and compute_median_pitch(
        run_griffin_lim(second)
    ) == pytest.approx(310, 0.03)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1), min_size=1))
def test_reduced_units_and_their_durations_give_back_the_frames(rows):
    units, durations = collapse_repeats(RaggedArray.from_lists(rows))
    assert units.tokens.repeat(durations).tolist() == RaggedArray.from_lists(rows).tokens.tolist()
    assert np.add.reduceat(durations, units.starts).tolist() == list(map(len, rows))
    assert all(np.diff(row).all() for row in units)


def test_recordings_are_paired_by_name_across_formats_and_unicode_forms(tmp_path, caplog):
    silence = np.zeros(SAMPLE_RATE, np.float32)
    files = {
        "a/day 1/cafe\u0301.WAV": np.r_[silence, generate_harmonic_tone(200), silence],
        "b/day 1/caf\u00e9.flac": generate_harmonic_tone(200),
        "a/alone.wav": generate_harmonic_tone(200),
        "a/long.wav": generate_harmonic_tone(200),
        "b/long.wav": np.tile(generate_harmonic_tone(200), 31),
    }
    for name, samples in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_audio(tmp_path / name, samples)
    for subdirectory in "ab":
        (tmp_path / subdirectory / "._long.wav").write_bytes(b"what macOS leaves on a memory stick")
    (((source, _), sounds),) = filter_usable(find_pairs(tmp_path / "a", tmp_path / "b"))
    assert source.name == "day 1/caf\u00e9" and len(sounds[0]) / SAMPLE_RATE == pytest.approx(1.1, abs=0.05)
    assert "alone.wav" in caplog.text and "long.wav" in caplog.text
    write_audio(tmp_path / "a/alone.flac", generate_harmonic_tone(200))
    with pytest.raises(AnchoredError, match="same name"):
        find_recordings(tmp_path / "a")
