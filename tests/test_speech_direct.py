"""The direct speech-to-speech model through its commands, with the real fairseq-train and a tiny untrained encoder."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from support import read_events, read_file_lines, run_checked, save_tiny_encoder, write_file_lines
from test_network import needs_cuda
from transformers import HubertConfig, HubertModel
from typer.main import get_command

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.cli.main import app
from anchored_nmt.speech.audio import SAMPLE_RATE, read_audio, write_audio
from anchored_nmt.speech.direct.fitting import load_weights
from anchored_nmt.speech.direct.recordings import find_recordings
from anchored_nmt.speech.direct.scoring import Scorer
from anchored_nmt.speech.direct.translator import DirectTranslator
from anchored_nmt.speech.direct.utterances import SegmentationConfig, split_utterances
from anchored_nmt.speech.recogniser import Recogniser
from anchored_nmt.speech.voice import Voice

pytestmark = pytest.mark.slow

VOICE, WHISPER = "en_US-ljspeech-medium", "openai/whisper-tiny"
FAST_FLAGS = ["--", "--max-tokens", 300, "--save-interval-updates", 0]
UNIT_FLAGS = ["--layer", 2, "--clusters", 12, "--unit-updates", 1, "--vocoder-updates", 3]


def run_speech_command(*arguments):
    """In this process, which saves importing torch and transformers for each command."""
    get_command(app).main(["speech", *map(str, arguments)], standalone_mode=False)


def get_error_message(*arguments):
    with pytest.raises(AnchoredError) as error:
        run_speech_command(*arguments)
    return str(error.value)


@pytest.fixture(scope="module", autouse=True)
def process_is_left_alone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("anchored_nmt.cli.speech._initialise_process", lambda: None)
        yield


@pytest.fixture(scope="module", autouse=True)
def cache_pretrained_models():
    """Loading a voice takes longer than most commands here. test_speech.py covers the loaders."""
    with pytest.MonkeyPatch.context() as patch:
        for model_class in Voice, Recogniser:
            patch.setattr(model_class, "load", cache(model_class.load))
        yield


@pytest.fixture(scope="module")
def encoder(shared):
    def create_files(directory):
        torch.manual_seed(0)
        shape = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
        config = HubertConfig(conv_dim=[8] * 7, num_conv_pos_embeddings=8, num_conv_pos_embedding_groups=2, **shape)
        HubertModel(config).save_pretrained(directory)

    return shared("speech encoder", create_files)


@pytest.fixture(scope="module")
def glosser(prepare):
    return prepare(method="word-by-word").directory


@pytest.fixture(scope="module")
def pairs(shared, glosser, toy):
    """Five pairs that the text translator and a voice made."""

    def create_files(directory):
        text = write_file_lines(directory / "text", ["", *sorted(read_file_lines(toy / "test.qaa"), key=len)[:5]])
        voices = ["--voice", VOICE, "--source-voice", VOICE]
        run_speech_command("pairs", glosser, text, "--to", "en", *voices, "--output", directory / "pairs")

    return shared("speech pairs", create_files) / "pairs"


def build_train_command(pairs, encoder, directory, *extra_flags):
    return [
        "train",
        pairs / "source",
        pairs / "target",
        "--encoder",
        encoder,
        *UNIT_FLAGS,
        "--output",
        directory,
        *extra_flags,
    ]


@pytest.fixture(scope="module")
def run(shared, pairs, encoder):
    return shared(
        "speech run",
        lambda directory: run_speech_command(
            *build_train_command(pairs, encoder, directory, "--updates", 4, *FAST_FLAGS)
        ),
    )


def test_the_translator_and_a_voice_make_pairs(pairs, glosser, tmp_path):
    sources = [read_file_lines(path)[0] for path in sorted(pairs.glob("source/*.txt"))]
    translations = Translator.load(glosser).translate(sources, "en")
    assert [read_file_lines(path)[0] for path in sorted(pairs.glob("target/*.txt"))] == translations
    assert [path.stem for path in sorted(pairs.glob("target/*.wav"))] == [f"000000{n}" for n in range(2, 7)]

    shutil.copy(pairs / "source/0000002.wav", tmp_path / "take 1.2.WAV")
    command = ["pairs", glosser, tmp_path, "--to", "en", "--voice", VOICE, "--output", tmp_path / ".made"]
    assert "give --recogniser" in get_error_message(*command)
    (tmp_path / "take 1.2.txt").write_text(f"{sources[0]}\r\n", "utf-8-sig")
    run_speech_command(*command)
    assert read_file_lines(tmp_path / ".made/target/take 1.2.txt") == translations[:1]
    first = (tmp_path / ".made/target/take 1.2.wav").read_bytes()
    run_speech_command(*command)
    assert (
        tmp_path / ".made/target/take 1.2.wav"
    ).read_bytes() == first  # Synthesis is random, so the file was reused.


def test_one_command_trains_everything_and_its_model_directory_translates(run, pairs, tmp_path):
    assert {event["stage"] for event in read_events(run, "validation")} == {"teacher", "student"}
    model, source = shutil.copytree(run / "model", tmp_path / "model"), pairs / "source/0000002.wav"
    run_speech_command("translate", model, source, "--output", tmp_path / "student.flac")
    run_speech_command("translate", model, source, "--teacher", "--output", tmp_path / "teacher.wav")
    run_speech_command("resynthesise", run, pairs / "target/0000002.wav", "--output", tmp_path / "again.wav")
    student, teacher, resynthesised = (
        read_audio(tmp_path / name) for name in ("student.flac", "teacher.wav", "again.wav")
    )
    assert student.any() and teacher.any() and len(resynthesised) > SAMPLE_RATE / 10
    assert "exists already" in get_error_message("translate", run, source, "--output", tmp_path / "again.wav")


def test_a_finished_run_is_left_as_it_is(run, pairs, encoder, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    run_speech_command(*build_train_command(pairs, encoder, copy, "--updates", 4))
    assert (copy / "fairseq.log").read_bytes() == (run / "fairseq.log").read_bytes()
    assert "give --updates 4 or more" in get_error_message(*build_train_command(pairs, encoder, copy, "--updates", 3))
    assert "other settings (--layer)" in get_error_message(*build_train_command(pairs, encoder, copy, "--layer", 1))


def test_a_stopped_run_ends_with_the_same_weights(run, pairs, tmp_path):
    command = ["train", pairs / "source", pairs / "target", "--units", run, "--output", tmp_path / "run"]
    command += ["--updates", 4, "--student-updates", 0, *FAST_FLAGS]
    assert "a fairseq flag" in get_error_message(*command, "--max-update", 2)
    run_speech_command(*command)
    resumed, uninterrupted = (
        load_weights(run_directory / "model/teacher.safetensors")[0] for run_directory in (tmp_path / "run", run)
    )
    assert all(torch.equal(resumed[name], uninterrupted[name]) for name in uninterrupted)


def test_silence_is_not_translated(run, tmp_path):
    write_audio(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.003, 3 * SAMPLE_RATE))
    assert not len(DirectTranslator.load(run).translate(np.zeros(SAMPLE_RATE, np.float32)))
    assert "no speech" in get_error_message("translate", run, tmp_path / "hiss.wav", "--output", tmp_path / "out.wav")
    assert [path.name for path in tmp_path.iterdir()] == ["hiss.wav"]


def test_a_long_recording_is_segmented_at_its_pauses_however_it_arrives(pairs):
    spoken = [clip.read_samples() for clip in find_recordings(pairs / "target")]
    paused = np.concatenate([part for clip in spoken for part in (np.zeros(SAMPLE_RATE, np.float32), clip)])
    for chunks in [paused], np.array_split(paused, 23):
        durations = [len(clip) / SAMPLE_RATE for clip in split_utterances(chunks, SegmentationConfig(4))]
        assert durations == pytest.approx([len(clip) / SAMPLE_RATE for clip in spoken], abs=0.3)
    assert (
        SegmentationConfig.from_sample([paused], 9).min_pause > 1 > SegmentationConfig.from_sample(spoken, 9).min_pause
    )  # Pauses as long as those in the training data do not end an utterance.
    continuous = np.concatenate(spoken)
    durations = [len(clip) / SAMPLE_RATE for clip in split_utterances([continuous], SegmentationConfig(2))]
    assert max(durations) < 2.6 and sum(durations) > 0.8 * len(continuous) / SAMPLE_RATE


def test_asr_bleu_distinguishes_reference_speech_from_an_untrained_models(run, tmp_path, capfd):
    directories, voice = (tmp_path / "source", tmp_path / "target"), Voice.load(VOICE)
    for directory in directories:
        directory.mkdir()
        write_audio(directory / "one.wav", voice.synthesise_speech("A man is sitting in the garden with his dog."))
    write_file_lines(tmp_path / "target/one.txt", ["A man is sitting, in the GARDEN with his dog!"])
    run_speech_command("evaluate", run, *directories, "--to", "en", "--recogniser", WHISPER, "--json")
    result, targets = json.loads(capfd.readouterr().out), find_recordings(directories[1])
    assert result["references"] == ["a man is sitting in the garden with his dog"]
    reference_score = Scorer(Recogniser.load(WHISPER, "en"), targets, "en").score([targets[0].read_samples()])
    assert result["translations"]["asr_bleu"] < 10 and reference_score.asr_bleu > 25 and reference_score.word_error < 35


def test_wrong_input_is_refused_and_leaves_nothing(pairs, encoder, glosser, tmp_path):
    new, other = tmp_path / "new", tmp_path / "other"
    units = ["units", pairs / "target", "--output", new, "--encoder"]
    assert "only 3 layers" in get_error_message(*units, encoder)
    assert "not a speech encoder" in get_error_message(*units, save_tiny_encoder(tmp_path / "bert", ["word"]))
    assert "no such encoder" in get_error_message(*build_train_command(pairs, tmp_path, new))
    assert "give --encoder" in get_error_message("train", pairs / "source", pairs / "target", "--output", new)
    assert "takes none of" in get_error_message(*build_train_command(pairs, encoder, new, "--units", new))
    assert "no direct model" in get_error_message("translate", glosser, "in.wav", "--output", new)
    assert "has no units" in get_error_message("resynthesise", glosser, "in.wav", "--output", new)
    other.mkdir()
    write_audio(other / "silent.wav", np.zeros(SAMPLE_RATE))
    assert "no name in common" in get_error_message(
        "train", pairs / "source", other, "--encoder", encoder, "--output", new
    )
    assert "silent.wav: silent" in get_error_message("units", other, "--encoder", encoder, *UNIT_FLAGS, "--output", new)
    assert not new.exists()


def test_on_a_fake_device_no_operation_mixes_devices(encoder, pairs):
    run_checked("python", Path(__file__).with_name("pretend_speech.py"), encoder, pairs / "target")


@needs_cuda
def test_training_and_translating_with_cuda(pairs, encoder, tmp_path):
    run_speech_command(*build_train_command(pairs, encoder, tmp_path, "--updates", 4, "--device", "cuda"))
    assert DirectTranslator.load(tmp_path, device="cuda").translate(read_audio(pairs / "source/0000002.wav")).any()
