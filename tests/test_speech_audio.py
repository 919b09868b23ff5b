"""Audio input and output in real-world formats, and subtitles. Nothing here needs a recogniser."""

import fcntl
import io
import os
import re
import tracemalloc
import wave
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from support import run_checked

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.recording_detection import is_recording
from anchored_nmt.speech.audio import (
    ENCODERS,
    SAMPLE_RATE,
    Chunker,
    audio_chunks,
    concatenate_samples,
    read_audio,
    write_audio,
)
from anchored_nmt.speech.decoding import build_frame
from anchored_nmt.speech.sentences import Sentence, SentenceSplitter
from anchored_nmt.speech.subtitles import format_subtitles
from anchored_nmt.speech.words import Word


def generate_tone(rate, seconds=2):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)).astype(np.float32)


def assert_is_tone(samples, amplitude=0.5):
    assert samples.dtype == np.float32 and len(samples) == pytest.approx(2 * SAMPLE_RATE, abs=0.2 * SAMPLE_RATE)
    spectrum = np.abs(np.fft.rfft(samples[SAMPLE_RATE // 2 :][:SAMPLE_RATE])) / (SAMPLE_RATE / 2)
    assert spectrum.argmax() == 440 and spectrum.max() == pytest.approx(amplitude, rel=0.15)


def encode_wav(samples, rate):
    """Return a WAV file, whose header is 44 bytes long."""
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return data.getvalue()


def write_file(path, data):
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", ENCODERS)
@pytest.mark.parametrize("rate", [8000, 48000])
def test_any_format_and_rate_is_read_whatever_its_name(tmp_path, suffix, rate, caplog):
    write_audio(path := tmp_path / f"tone{suffix}", generate_tone(rate), rate)
    assert_is_tone(read_audio(path := path.rename(tmp_path / "http:tone.wav")))
    assert is_recording(path.rename(tmp_path / "tone")) and not caplog.text


@pytest.mark.parametrize(
    ("gains", "amplitude"), [((1, 1), 0.5), ((1, -1), 0.5), ((0, 1), 0.25), ((-0.8, 1), 0.45), ((1, -1) * 5, 0.5)]
)
def test_no_channel_cancels_another(tmp_path, gains, amplitude):
    assert_is_tone(
        read_audio(write_file(tmp_path / "a.wav", encode_wav(np.outer(generate_tone(44100), gains), 44100))), amplitude
    )


def test_aac_encoding_terminates_when_sound_follows_digital_silence(tmp_path):
    source = write_file(
        tmp_path / "a.wav",
        encode_wav(concatenate_samples([np.zeros(3 * SAMPLE_RATE), generate_tone(SAMPLE_RATE)]), SAMPLE_RATE),
    )
    script = "import sys, anchored_nmt.speech.audio as a; a.write_audio(sys.argv[2], a.read_audio(sys.argv[1]))"
    run_checked("python", "-c", script, source, tmp_path / "a.m4a", timeout=60)  # A subprocess, since the loop is in C.
    assert_is_tone(read_audio(tmp_path / "a.m4a")[3 * SAMPLE_RATE :])


@pytest.mark.parametrize("suffix", ENCODERS)
def test_metadata_that_is_not_utf8_is_ignored(tmp_path, suffix):
    container_format, codec = ENCODERS[suffix]
    with av.open(path := tmp_path / f"a{suffix}", "w", container_format) as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono")
        container.metadata["title"] = stream.metadata["title"] = "caf\udce9"
        container.mux([*stream.encode(build_frame(generate_tone(SAMPLE_RATE), SAMPLE_RATE)), *stream.encode()])
    assert b"caf\xe9" in path.read_bytes()
    assert_is_tone(read_audio(path))


def write_video(path, delay):
    with av.open(path, "w") as container:
        video_stream = container.add_stream("mpeg4", 1, width=16, height=16)
        audio_stream = container.add_stream("flac", SAMPLE_RATE, layout="mono") if delay is not None else None
        container.mux([*video_stream.encode(av.VideoFrame(16, 16, "yuv420p")), *video_stream.encode()])
        if audio_stream:
            frame = build_frame(generate_tone(SAMPLE_RATE), SAMPLE_RATE)
            frame.pts = delay * SAMPLE_RATE
            container.mux([*audio_stream.encode(frame), *audio_stream.encode()])
    return path


def test_a_sound_track_keeps_the_times_of_its_video(tmp_path):
    samples = read_audio(write_video(tmp_path / "late.mkv", delay=3))
    assert not samples[: 3 * SAMPLE_RATE - 100].any()
    assert_is_tone(samples[3 * SAMPLE_RATE :])
    with pytest.raises(AnchoredError, match="no sound track"):
        read_audio(write_video(tmp_path / "mute.mkv", delay=None))


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3"])
def test_a_file_that_is_truncated_is_read_and_reported(tmp_path, suffix, caplog):
    write_audio(path := tmp_path / f"a{suffix}", generate_tone(SAMPLE_RATE, 20))
    samples = read_audio(write_file(path, path.read_bytes()[: path.stat().st_size // 2]))
    assert 6 < len(samples) / SAMPLE_RATE < 11 and "cut short at 0:" in caplog.text


@pytest.mark.parametrize("size", [0, 4000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_recorder_need_not_have_written_the_length(tmp_path, size, caplog):
    data = bytearray(encode_wav(generate_tone(8000), 8000))
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    assert_is_tone(read_audio(write_file(tmp_path / "a.wav", data)))
    assert not caplog.text


def test_a_file_that_is_not_audio_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio("whole.m4a", generate_tone(SAMPLE_RATE))
    playlist, truncated = b"ffconcat version 1.0\nfile whole.m4a\n", (tmp_path / "whole.m4a").read_bytes()[:2000]
    for data in b"", b"<html>Not found</html>", playlist, truncated:
        with pytest.raises(AnchoredError, match=r"a\.wav: (empty|not a recording)"):
            read_audio(write_file(tmp_path / "a.wav", data))


def test_text_is_not_taken_for_a_recording(tmp_path):
    for text, encoding in ("ID3 tags", "utf-8"), ("RIFF", "utf-16"), ("ясно", "cp1251"), ("OggS are", "utf-8"):
        assert not is_recording(write_file(tmp_path / "news.amr", text.encode(encoding)), has_recogniser=True)


def test_a_pipe_is_read_before_it_ends():
    read_descriptor, write_descriptor = os.pipe()
    data = encode_wav(generate_tone(SAMPLE_RATE, 3), SAMPLE_RATE)
    fcntl.fcntl(write_descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)
    with os.fdopen(write_descriptor, "wb", buffering=0) as pipe:
        pipe.write(data)
        chunks = audio_chunks(os.fdopen(read_descriptor, "rb"), 0.7)
        early = [next(chunks) for _ in range(4)]
        pipe.write(data[44:])  # More than the header declares.
    assert len(concatenate_samples([*early, *chunks])) == 6 * SAMPLE_RATE


def test_a_long_recording_is_read_in_bounded_memory(tmp_path):
    path = write_file(tmp_path / "long.wav", encode_wav(np.zeros(120 * 8000), 8000))
    tracemalloc.start()
    count, peak = sum(map(len, audio_chunks(path, 1))), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 120 * SAMPLE_RATE and peak < 2e6


@given(st.lists(st.integers(0, 500), max_size=8))
def test_chunks_do_not_depend_on_how_samples_arrive(sizes):
    samples, chunker = np.arange(sum(sizes), dtype=np.float32), Chunker(0.01)
    chunks = [chunk for part in np.split(samples, np.cumsum(sizes, dtype=int)) for chunk in chunker.add(part)]
    assert list(map(len, chunks)) == [160] * (len(samples) // 160)
    assert np.array_equal(concatenate_samples([*chunks, chunker.get_remainder()]), samples)


def split_transcript(text, sentence_pause=2.0):
    """Each word takes 0.3 seconds, and each | is a pause of 0.6."""
    splitter, time, sentences = SentenceSplitter("en", sentence_pause), 0, []
    for word in text.split():
        sentences += splitter.add(Word(f" {word}", time, time + 0.3)) if word != "|" else []
        time += 0.6 if word == "|" else 0.3
    return [*sentences, *splitter.finish()]


@pytest.mark.parametrize(
    ("transcript", "pause", "sentences"),
    [
        ("Mr. Lee waits. he sleeps", 2, ["Mr. Lee waits.", "He sleeps."]),
        ("I do not... | want it", 2, ["I do not... want it."]),
        ("the dog | waits | | | | | he sleeps", 2, ["The dog waits.", "He sleeps."]),
        ("the dog waits | he sleeps", 0.5, ["The dog waits.", "He sleeps."]),
    ],
)
def test_words_become_sentences(transcript, pause, sentences):
    assert [sentence.text for sentence in split_transcript(transcript, pause)] == sentences


def test_speech_with_no_pause_is_still_segmented():
    sentences = split_transcript("and " * 1000)
    assert sum(len(sentence.words) for sentence in sentences) == 1000
    assert max(sentence.end - sentence.start for sentence in sentences) <= 25


TRANSLATIONS = st.lists(st.sampled_from(["un", "chien,", "extraordinaire", "oui ?", "一个男人在跑步"]), max_size=60)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 60), TRANSLATIONS), max_size=4))
def test_subtitles_keep_the_text_and_can_be_read(parts):
    translated, time = [], 3590.0
    for pause, count, words in parts:
        source_words = [
            Word(" word", time + pause + 0.3 * index, time + pause + 0.3 * index + 0.3) for index in range(count)
        ]
        translated.append((Sentence(tuple(source_words)), " ".join(words)))
        time = source_words[-1].end
    cues = [cue.splitlines() for cue in format_subtitles(translated, is_vtt=False)]
    stamps = [
        re.fullmatch(r"(\d\d):(\d\d):(\d\d),(\d{3})", timestamp) for cue in cues for timestamp in cue[1].split(" --> ")
    ]
    times = [np.dot(list(map(int, stamp.groups())), [3600, 60, 1, 0.001]) for stamp in stamps]
    assert all(earlier <= later for earlier, later in pairwise(times))
    assert all(0.29 < end - start < 7.01 for start, end in zip(times[::2], times[1::2], strict=True))
    assert all(len(cue) <= 5 and max(map(cell_len, cue[2:])) <= 42 for cue in cues)
    cue_text = "".join(line for cue in cues for line in cue[2:])
    assert cue_text.replace(" ", "") == "".join(text for _, text in translated).replace(" ", "")


def test_a_translation_is_never_read_as_subtitle_markup():
    translated = [(Sentence((Word(" a", 1, 2),)), "<b> --> R&D")]
    assert (
        "".join(format_subtitles(translated, True))
        == "WEBVTT\n\n1\n00:00:01.000 --> 00:00:02.000\n&lt;b&gt; --&gt; R&amp;D\n\n"
    )
    assert "".join(format_subtitles(translated, False)).count("-->") == 1
