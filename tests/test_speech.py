"""Recordings to text, subtitles and speech, whole and live, with real recognisers and a real voice."""

import json
import shutil

import numpy as np
import pytest
from support import INPUTS, get_cli_error, read_file_lines, run_checked, run_cli, write_file_lines, write_pair_file
from test_meaning import WORDS, generate_sentences

from anchored_nmt.errors import AnchoredError
from anchored_nmt.speech.audio import SAMPLE_RATE, concatenate_samples, read_audio, write_audio
from anchored_nmt.speech.hub import fetch_model_file
from anchored_nmt.speech.interpreter import SpeechTranslationStream
from anchored_nmt.speech.listener import StreamingRecogniser
from anchored_nmt.speech.recogniser import Recogniser
from anchored_nmt.speech.voice import Voice
from anchored_nmt.speech.words import Word
from anchored_nmt.streaming import Simultaneous

pytestmark = pytest.mark.slow

WHISPER, CTC, VOICE = "openai/whisper-tiny", "facebook/wav2vec2-base-960h", "en_US-ljspeech-medium"
SPOKEN_SENTENCES = "The man holds the ball and the shirt.", "The man does not help the woman."
PAUSE_SECONDS = 3


def make_silence(seconds):
    return np.zeros(int(seconds * SAMPLE_RATE), np.float32)


@pytest.fixture(scope="module")
def folder(shared, prepare):
    """A run on synthetic French, a deterministic voice labelled as French, and recordings of SPOKEN_SENTENCES."""

    def create_files(directory):
        corpora = tuple(
            write_file_lines(directory / f"mono.{code}", generate_sentences(code == "fr", 600)) for code in ("en", "fr")
        )
        dictionary = write_pair_file(directory / "words.tsv", WORDS.items()), INPUTS / "meaning" / "negation.en-fr.tsv"
        run = prepare(corpora=corpora, langs=("en", "fr"), dictionary=dictionary, method="gloss")
        shutil.copytree(run.directory, directory / "run")
        stem = f"en/en_US/ljspeech/medium/{VOICE}.onnx"
        (directory / "voice.onnx").symlink_to(fetch_model_file("rhasspy/piper-voices", stem))
        config = json.loads(fetch_model_file("rhasspy/piper-voices", f"{stem}.json").read_bytes())
        config |= {"language": {"code": "fr_FR"}, "inference": {"noise_scale": 0, "noise_w": 0, "length_scale": 1.1}}
        (directory / "voice.onnx.json").write_text(json.dumps(config))
        first, second = map(Voice.load(str(directory)).synthesise_speech, SPOKEN_SENTENCES)
        write_audio(directory / "first.wav", first)
        write_audio(directory / "second.wav", second)
        write_audio(
            directory / "talk.m4a",
            concatenate_samples([make_silence(PAUSE_SECONDS), first, make_silence(PAUSE_SECONDS), second]),
        )

    return shared("speech", create_files)


@pytest.fixture(scope="module")
def whisper():
    return Recogniser.load(WHISPER, "en-GB")


def run_translate(directory, *arguments, **options):
    return run_cli("translate", directory / "run", "--to", "fr", *arguments, **options)


def test_a_recording_becomes_timed_subtitles(folder, tmp_path):
    process = run_translate(
        folder, folder / "talk.m4a", "--recogniser", WHISPER, "--json", "--output", tmp_path / "talk.srt"
    )
    first, second = map(json.loads, process.stdout.splitlines())
    assert (first["source"], second["source"]) == SPOKEN_SENTENCES and " pas " in second["text"]
    middle = PAUSE_SECONDS + len(read_audio(folder / "first.wav")) / SAMPLE_RATE
    assert [first["start"], first["end"], second["start"]] == pytest.approx(
        [PAUSE_SECONDS, middle, middle + PAUSE_SECONDS], abs=0.4
    )
    cues = [cue.splitlines() for cue in (tmp_path / "talk.srt").read_text().strip().split("\n\n")]
    assert [" ".join(cue[2:]) for cue in cues] == [first["text"], second["text"]]
    assert cues[0][1].startswith(f"00:00:0{first['start']:.2f}".replace(".", ",")[:-1])


def test_a_voice_speaks_each_sentence_at_its_time(folder, tmp_path):
    write_file_lines(tmp_path / "note.en", SPOKEN_SENTENCES)
    files = folder / "talk.m4a", tmp_path / "note.en"
    run_translate(
        folder, *files, "--recogniser", WHISPER, "--voice", folder / "voice.onnx", "--output", tmp_path / "out"
    )
    talk, note = (
        np.flatnonzero(read_audio(tmp_path / "out" / name)) / SAMPLE_RATE for name in ("talk.wav", "note.wav")
    )
    assert talk[0] == pytest.approx(PAUSE_SECONDS, abs=0.4) and talk[-1] > 2 * PAUSE_SECONDS + 3
    assert note[0] < 0.2 and note[-1] > 3


def test_invalid_arguments_are_reported(folder, tmp_path):
    command = "translate", folder / "run", "--to", "fr", folder / "first.wav"
    assert "add --voice" in get_cli_error(*command, "--output", tmp_path / "a.wav")
    assert ".srt" in get_cli_error(*command, "--output", tmp_path / "a.docx")
    assert "b.mp3: not a recording" in get_cli_error(*command, write_file_lines(tmp_path / "b.mp3", ["<html>"]))
    assert "--output" in get_cli_error(*command, "--voice", VOICE)
    with pytest.raises(AnchoredError, match=f"{VOICE}: this voice speaks en, not fr"):
        Voice.load(VOICE, "fr")
    for model, language in (WHISPER, "lg"), (CTC, "fr"):
        with pytest.raises(AnchoredError, match=f"{model}: this recogniser does not know {language}"):
            Recogniser.load(model, language)
    with pytest.raises(AnchoredError, match=r"not a directory with a config\.json"):
        Recogniser.load(str(tmp_path), "en")


def test_silence_hum_and_noise_give_no_text(whisper):
    noise = np.random.default_rng(0).normal(size=5 * SAMPLE_RATE).astype(np.float32)
    hum = np.sign(np.sin(2 * np.pi * 50 * np.arange(5 * SAMPLE_RATE, dtype=np.float32) / SAMPLE_RATE))
    assert whisper.transcribe([make_silence(0), make_silence(5), noise / 4, noise / 3000, hum / 4]) == [""] * 5


def test_faint_and_clipped_speech_is_recognised(whisper, folder):
    samples = read_audio(folder / "second.wav")
    assert whisper.transcribe([samples / 500 + 0.01, (5 * samples).clip(-1, 1)]) == [SPOKEN_SENTENCES[1]] * 2


def test_a_ctc_model_gets_sentences_capitals_and_final_punctuation(folder):
    assert Recogniser.load(CTC, "en").transcribe([read_audio(folder / "talk.m4a")]) == [" ".join(SPOKEN_SENTENCES)]


def test_a_ctc_model_is_chosen_by_its_adapters_or_its_letters(tmp_path):
    from safetensors.torch import save_file
    from transformers import Wav2Vec2Config, Wav2Vec2CTCTokenizer, Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

    vocabularies = {
        name: {token: token_id for token_id, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *letters])}
        for name, letters in {"eng": "ab", "srp-script_cyrillic": "абж", "srp-script_latin": "abcž"}.items()
    }
    (tmp_path / "vocab.json").write_text(json.dumps(vocabularies))
    Wav2Vec2CTCTokenizer(tmp_path / "vocab.json", target_lang="eng").save_pretrained(tmp_path)
    Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "conv_dim": [4] * 7}
    for name, vocabulary in reversed(vocabularies.items()):  # Each adapter writes only its last letter.
        config = Wav2Vec2Config(vocab_size=len(vocabulary), adapter_attn_dim=2, do_stable_layer_norm=True, **shape)
        network = Wav2Vec2ForCTC(config)
        network.lm_head.bias.data[-1] = 100
        save_file(network._get_adapters(), tmp_path / f"adapter.{name}.safetensors")
    network.save_pretrained(tmp_path)

    def recognise_words(language):
        return [word.text for word in Recogniser.load(str(tmp_path), language).network.recognise_words(make_silence(1))]

    assert [recognise_words("en"), recognise_words("sr"), recognise_words("sr-Latn")] == [[" b"], [" ж"], [" ž"]]
    with pytest.raises(AnchoredError, match="does not know lg"):
        recognise_words("lg")
    (tmp_path / "vocab.json").write_text(json.dumps(vocabularies["eng"]))
    Wav2Vec2CTCTokenizer(tmp_path / "vocab.json").save_pretrained(tmp_path)
    assert recognise_words("lg") == [" b"]
    with pytest.raises(AnchoredError, match="lacks the letters of ru"):
        recognise_words("ru")


class FakeRecogniserNetwork:
    """A network that recognises one word in any audio."""

    sentence_pause, live_window = 2.0, 5.0

    def __init__(self):
        self.max_seconds = 0

    def recognise_words(self, samples, said=()):
        self.max_seconds = max(self.max_seconds, len(samples) / SAMPLE_RATE)
        return [] if said else [Word(" hmm", 0.3, 0.5, 0.2)]


def test_speech_that_is_missed_or_unclear_is_a_doubt(folder):
    continuous, network = (
        np.tile(read_audio(folder / "first.wav")[: int(1.8 * SAMPLE_RATE)], 50),
        FakeRecogniserNetwork(),
    )
    listener = StreamingRecogniser(recogniser := Recogniser(network, "en"))
    live = [progress.sentence for progress in listener.add(continuous) + listener.finish() if progress.is_final]
    for sentence_list in live, list(recogniser.sentences([continuous])):
        doubts = " ".join(doubt for sentence in sentence_list for doubt in sentence.doubts)
        assert "may have been missed" in doubts and "misheard: hmm" in doubts
        assert sentence_list[-1].end > 80 and network.max_seconds < 25


def test_later_audio_cannot_change_earlier_output(whisper, folder):
    translator = Simultaneous.load(folder / "run", to="fr", k=1)
    first, second = read_audio(folder / "first.wav"), read_audio(folder / "second.wav")
    prefix_length = int(1.7 * SAMPLE_RATE)

    def translate_chunks(*parts):
        listener, interpreter = StreamingRecogniser(whisper), SpeechTranslationStream(translator)
        chunk_updates = [*map(listener.add, parts), listener.finish()]
        return [
            "".join(addition.text for addition in interpreter.translate_updates(updates)) for updates in chunk_updates
        ]

    early, *later = translate_chunks(first[:prefix_length], first[prefix_length:])
    changed = "".join(translate_chunks(concatenate_samples([first[:prefix_length], second])))
    assert early and changed.startswith(early) and changed != early + "".join(later)


def test_live_output_and_lag_are_the_same_from_a_pipe_and_in_simuleval(folder, tmp_path):
    flags = ["--to", "fr", "--wait-k", 2, "--recogniser", WHISPER]
    piped = run_translate(folder, *flags[2:], stdin=(folder / "second.wav").read_bytes()).stdout
    reference = write_file_lines(
        tmp_path / "reference", ["L'homme tient la balle et la chemise.", "L'homme n'aide pas."]
    )
    flags += ["--source", write_file_lines(tmp_path / "list", [folder / "first.wav", folder / "second.wav"])]
    process = run_cli(
        "analyze", "lag", folder / "run", *flags, "--reference", reference, "--json", "--plot", tmp_path / "p.svg"
    )
    (actual,) = json.loads(process.stdout)["points"]
    assert actual["lag"]["al_reference"] < actual["lag_with_computation"]["al_reference"]
    assert "medium" in (tmp_path / "p.svg").read_text()
    flags += ["--agent-class", "anchored_nmt.speech.agent.SpeechAgent", "--run", folder / "run", "--target", reference]
    run_checked("simuleval", *flags, "--latency-metrics", "AL", "DAL", "--output", tmp_path / "theirs")
    simuleval_scores = dict(zip(*map(str.split, read_file_lines(tmp_path / "theirs" / "scores.tsv")), strict=True))
    expected = [float(simuleval_scores["AL"]), float(simuleval_scores["DAL"])]
    assert [actual["lag"]["al_reference"], actual["lag"]["dal"]] == pytest.approx(expected, abs=1e-3)
    assert piped == json.loads(read_file_lines(tmp_path / "theirs" / "instances.log")[1])["prediction"] + "\n"
