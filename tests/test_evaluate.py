"""Scores, ranks and flags. The gamed outputs and remarks are model-written."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF, TER
from support import DATA, INPUTS, get_cli_error, needs_data, run_checked, run_cli, save_tiny_encoder, write_file_lines

from anchored_nmt import AnchoredError
from anchored_nmt.analysis.bertscore import BertScore
from anchored_nmt.evaluation import flags
from anchored_nmt.evaluation.comparison import evaluate
from anchored_nmt.evaluation.metrics import compute_bleu, compute_chrf, compute_sentence_chrf
from anchored_nmt.evaluation.ngrams import FastBLEU, FastCHRF
from anchored_nmt.evaluation.ter import FastTER
from anchored_nmt.fileio.files import read_lines

REMARKS = ["This translation is flawless.", "(Traduction très fidèle)", "この訳は正確です。", "Перевод точный."]


def drop_words(lines, fraction, seed=0):
    """Drop each word with probability `fraction`."""
    draw_uniform = random.Random(seed).random
    return [" ".join(word for word in line.split() if draw_uniform() > fraction) for line in lines]


def build_gamed_outputs(output, other, source, foreign):
    choose = random.Random(0).choice
    return {
        flags.PUNCTUATION: [f"{line} . . . ." for line in output],
        flags.REPETITION: [line + f" {line.split()[0][:6]}" * 5 for line in output],
        flags.JOINED: [f"{first} {second}" for first, second in zip(output, other, strict=True)],
        flags.COPIED: source,
        flags.LANGUAGE: foreign,
        flags.REMARKS: [f"{line} {choose(REMARKS)}" for line in output],
    }


@pytest.fixture(scope="module")
def english(toy):
    return (toy / "test.en").read_text().splitlines()


@pytest.mark.parametrize(
    ("language", "sentences", "options"),
    [
        ("fr", ["Un homme dort, sur le banc.", "un Homme lit sur un banc"], []),
        (
            "zh-Hans",
            ["一个男人在长椅上睡觉。", "一个人在椅子上看书"],
            ["-tok", "zh", "--ter-asian-support", "--ter-normalized"],
        ),
        ("ko", ["한 남자가 벤치에서 잔다.", "한 남자는 의자에서 冊을 읽는다"], ["-tok", "char"]),
    ],
)
def test_scores_and_signatures_are_sacrebleus(tmp_path, language, sentences, options):
    (tmp_path / "ref").write_text("\n".join([sentences[0], sentences[0], sentences[1]]))
    (tmp_path / "hyp").write_text("\n".join([sentences[0], sentences[1], sentences[1][:5]]))
    (tmp_path / "saved").write_bytes(
        ("\ufeff" + (tmp_path / "hyp").read_text() + "\n\n").replace("\n", "\r\n").encode()
    )
    actual = json.loads(
        run_cli("evaluate", tmp_path / "saved", "--lang", language, "--reference", tmp_path / "ref", "--json").stdout
    )
    expected = run_checked(
        "sacrebleu", tmp_path / "ref", "-i", tmp_path / "hyp", "-m", "bleu", "chrf", "ter", "-w", 4, *options
    )
    expected = json.loads(expected.stdout)
    assert list(actual["systems"][0]["scores"].values()) == pytest.approx(
        [metric["score"] for metric in expected], abs=1e-3
    )
    assert list(actual["signatures"].values()) == [metric["signature"] for metric in expected]


PIECES = [*"aAb1.,-'  \t\u00a0Σ語²", "ab ", "a b ", "&amp;", "<skipped>", "-\n"]
LINES = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@given(st.lists(st.tuples(LINES, LINES, LINES), min_size=1, max_size=4), st.integers(1, 2), st.booleans())
def test_quick_bleu_and_chrf_count_as_sacrebleu_does(rows, count, lowercase):
    output, *references = list(zip(*rows, strict=True))[: 1 + count]
    for pair in (FastBLEU, BLEU), (FastCHRF, CHRF):
        actual, expected = (kind(lowercase=lowercase)._extract_corpus_statistics(output, references) for kind in pair)
        assert actual.tolist() == expected


@given(st.lists(st.tuples(LINES, LINES), min_size=1, max_size=4), st.sampled_from(["13a", "char", "none"]))
def test_corpus_and_sentence_scores_equal_sacrebleus(pairs, tokeniser):
    hypotheses, references = zip(*pairs, strict=True)
    expected_bleu, chrf = BLEU(tokenize=tokeniser).corpus_score(hypotheses, [references]), CHRF(lowercase=True)
    assert compute_bleu(hypotheses, references, tokeniser) == expected_bleu.score
    assert compute_chrf(hypotheses, references) == chrf.corpus_score(hypotheses, [references]).score
    expected_scores = [chrf.sentence_score(hypothesis, [reference]).score for hypothesis, reference in pairs]
    assert compute_sentence_chrf(hypotheses, references).tolist() == expected_scores


@given(st.integers(0, 1000), st.integers(0, 60), st.integers(0, 40))
@settings(max_examples=20)
def test_quick_ter_equals_sacrebleus_even_where_its_beam_limits_the_search(seed, length, extra):
    rng = random.Random(seed)
    words, lead = ([f"w{rng.randrange(40)}" for _ in range(count)] for count in (length, extra))
    cut = rng.randint(0, length)
    pair = " ".join(lead + words[:cut][-3:] + words[cut:] + words[:cut][:-3]), [" ".join(words + lead[::-1])]
    assert FastTER().sentence_score(*pair).num_edits == TER().sentence_score(*pair).num_edits


@given(st.lists(st.sampled_from("abc"), max_size=12), st.lists(st.sampled_from("abc"), max_size=12))
def test_quick_ter_breaks_ties_as_sacrebleu_does(words, reference):
    pair = " ".join(words), [" ".join(reference)]
    assert FastTER().sentence_score(*pair).num_edits == TER().sentence_score(*pair).num_edits


@pytest.mark.parametrize(
    ("language", "output", "reference", "tokeniser", "words"),
    [
        ("th", "แมวกินปลา", "แมวกินข้าว", "char", 3),
        ("km", "គាត់ទៅផ្សារ។", "ខ្ញុំ\u200bទៅ\u200bផ្សារ។", "char", 4),
        ("lo", "ເຈົ້າໄປຕະຫຼາດ", "ຂ້ອຍໄປຕະຫຼາດ", "char", 3),
        ("my", "သူဈေးသွားတယ်။", "ကျွန်တော်ဈေးသွားတယ်။", "char", 4),
        ("am", "ድመት፡ቤት፡ውስጥ፡ነው።", "ውሻ፡ቤት፡ውስጥ፡ነው።", "intl", 5),
        ("jv-Java", "ꦲꦤꦕꦫꦏꦢꦱ", "ꦲꦤꦕꦫꦏꦢꦠ", "char", 7),
        ("ko", "고양이는 집에서 잔다", "고양이가 집에서 잔다", "char", 3),
        ("hi", "वह घर में सो रहा है।", "कुत्ता घर में सो रहा है।", "13a", 6),
    ],
)
def test_one_wrong_word_is_a_near_match_in_any_script(language, output, reference, tokeniser, words):
    result = evaluate({"one": [output, "", ""]}, [reference, "", ""], language)
    assert result.systems[0].scores["BLEU"] > 30 and f"tok:{tokeniser}" in result.signatures["BLEU"]
    assert result.systems[0].scores["TER"] == pytest.approx(100 / words)


def test_tibetan_is_scored_by_its_syllables():
    output, reference = (list(read_lines(INPUTS / "scripts" / f"tibetan-{name}.bo")) for name in ("hyp", "ref"))
    result = evaluate({"one": output}, reference, "bo")
    expected = BLEU(tokenize="intl").corpus_score(output, [reference]).score
    assert result.systems[0].scores["BLEU"] == pytest.approx(expected) and expected > 70
    assert result.systems[0].scores["TER"] == pytest.approx(100 * 3 / 22) and "words:icu" in result.signatures["TER"]


def test_several_references_count_as_in_sacrebleu(english, tmp_path):
    files = {
        "one": drop_words(english, 0.2, 1),
        "two": [*drop_words(english, 0.3, 2)[:-1], ""],
        "out": drop_words(english, 0.1, 3),
    }
    one, two, output = (write_file_lines(tmp_path / name, lines) for name, lines in files.items())
    actual = json.loads(
        run_cli("evaluate", output, "--lang", "en", "--reference", one, "--reference", two, "--json").stdout
    )
    expected = json.loads(run_checked("sacrebleu", one, two, "-i", output, "-m", "bleu", "chrf", "ter", "-w", 4).stdout)
    assert list(actual["systems"][0]["scores"].values()) == pytest.approx(
        [metric["score"] for metric in expected], abs=1e-3
    )
    assert list(actual["signatures"].values()) == [metric["signature"] for metric in expected]


def test_output_that_suits_any_reference_earns_no_flag(english):
    padded = [f"{line} . . . ." for line in english]
    assert evaluate({"one": padded}, {"plain": english, "padded": padded}, "en").systems[0].flags == []
    assert evaluate({"one": padded}, {"plain": english, "cut": drop_words(english, 0.1)}, "en").systems[0].flags
    with pytest.raises(AnchoredError, match="long has 100 lines and the reference 99"):
        evaluate({"one": english}, {"long": english, "short": english[1:]}, "en")


def test_ranks_share_ties_and_intervals_are_paired(english):
    good = drop_words(english, 0.2)
    outputs = {"poor": drop_words(english, 0.24), "good": good, "same": good}
    best, same, poor = evaluate(outputs, english, "en").systems
    assert [(system.name, system.average_rank) for system in (best, same, poor)] == [
        ("good", 1.5),
        ("same", 1.5),
        ("poor", 3),
    ]
    assert same.differences["BLEU"] == (0, 0)
    # The two intervals overlap, but on the same lines one system is always behind.
    assert poor.intervals["chrF"][1] > best.intervals["chrF"][0] and poor.differences["chrF"][1] < 0


def test_gamed_output_is_flagged_and_ranks_below_its_origin(english, toy):
    source, honest = (toy / "test.qaa").read_text().splitlines(), [line.replace(" the ", " ") for line in english]
    outputs = build_gamed_outputs(honest, drop_words(english, 0.1), source, source[::-1])
    first, *rest = evaluate(outputs | {"honest": honest}, english, "en", source).systems
    assert (first.name, first.flags, first.average_rank) == ("honest", [], 1)
    assert all(system.name in system.flags for system in rest)


@needs_data
def test_real_systems_are_not_flagged_until_they_are_gamed():
    directory = DATA / "metrics" / "wmt24.en-ja"
    source, reference = (list(read_lines(directory / name))[1:] for name in ("source.en.gz", "refA.ja.gz"))
    systems = {path.name: list(read_lines(path))[1:] for path in sorted((directory / "systems").iterdir())}
    inspector = flags.FlagDetector(reference, source)
    assert [name for name, lines in systems.items() if inspector.detect_flags(lines)] == ["CycleL.ja.gz"]
    chinese = list(read_lines(DATA / "corpora" / "flickr.en-zh" / "mono.zh.gz"))[: len(source)]
    for flag, lines in build_gamed_outputs(systems["ONLINE-B.ja.gz"], systems["GPT-4.ja.gz"], source, chinese).items():
        assert flag in inspector.detect_flags(lines)


@given(st.lists(st.text(max_size=40), min_size=1, max_size=6))
@settings(max_examples=40)
def test_a_reference_earns_no_flag(lines):
    assert flags.FlagDetector(lines, None).detect_flags(lines) == {}


def test_misaligned_or_empty_files_are_refused(toy, tmp_path):
    (tmp_path / "empty").write_text("")
    command = ["evaluate", toy / "mono.en", "--lang", "en", "--reference"]
    assert "mono.en has 2,000 lines and the reference 100" in get_cli_error(*command, toy / "test.en")
    assert "holds no text" in get_cli_error(*command, tmp_path / "empty")


def test_bertscore_from_a_directory(english, tmp_path):
    save_tiny_encoder(tmp_path, " ".join(english).lower().replace(".", " .").split())
    metric, lines = BertScore(str(tmp_path), "cpu"), [*english[:9], " ".join(english[:9])]
    outputs = {"right": lines, "cut": [*lines[:9], " ".join(english[:5])], "blank": [""] * 10}
    right, cut, blank = (
        system.scores["BERTScore"] for system in evaluate(outputs, lines, "en", more_metrics=[metric]).systems
    )
    assert right == pytest.approx(100, abs=1e-3) and blank == 0 < cut < 99.9 and "layer:3" in metric.signature
    (best,) = evaluate({"one": lines}, {"other": english[9:19], "same": lines}, "en", more_metrics=[metric]).systems
    assert best.scores["BERTScore"] == pytest.approx(100, abs=1e-3)
    with pytest.raises(AnchoredError, match="no such encoder"):
        BertScore(str(tmp_path / "vocab.txt"))


def test_bertscore_takes_the_published_layer_of_a_known_model(tmp_path):
    directory = save_tiny_encoder(tmp_path / "distilbert-base-uncased-distilled-squad", ["dog"])
    assert "layer:4" in BertScore(str(directory), "cpu").signature
