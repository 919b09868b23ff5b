import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INPUTS

from anchored_nmt.arrays.ragged import RaggedArray, batch_by_tokens, split_even_batches
from anchored_nmt.codec.vocabulary import SPECIALS, Vocabulary
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_lines, replace_atomically
from anchored_nmt.storage.corpus import Corpus
from anchored_nmt.text.language import Language
from anchored_nmt.text.sentences import find_split_index, split_sentences
from anchored_nmt.text.words import JOINER, SPACE, join_words, normalise_text, split_chunks

FRAGMENTS = [
    "l'",
    "eau",
    "'s",
    " ",
    " ",
    "我们",
    "。",
    "ภาษาไทย",
    "น้ำ",
    "3.5",
    "-",
    "é",
    "\u0301",
    "www.a.org",
    "’",
    "(",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4)).map("".join)
FRENCH = Language.learn("fr", [])


def format_tokens(language, text):
    return " ".join(language.tokeniser.split(text)).replace(JOINER, "+").replace(SPACE, "_")


@given(texts)
def test_text_survives_splitting_and_joining(text):
    expected = " ".join(split_chunks(normalise_text(text)))
    assert join_words(FRENCH.tokeniser.split(text)) == expected


@pytest.mark.parametrize(
    ("code", "text", "words"),
    [
        ("fr", "(L'eau) qu’il boit !", "(+ L'+ eau +) qu’+ il boit !"),
        ("fr", "aujourd'hui", "aujourd'hui"),
        ("en", "the man's 'red' t-shirt", "the man +'s '+ red +' t +-+ shirt"),
        ("en", "See https://a.org/b?c=1, or me@a.org.", "See https://a.org/b?c=1 +, or me@a.org +."),
        ("en", "1,000.50 at 10:30", "1,000.50 at 10:30"),
        ("haw", "Hawaiʻi ha'a", "Hawaiʻi ha'a"),
        ("yo", "ọ̀rọ̀ ẹ́", "ọ̀rọ̀ ẹ́"),
        ("qaa", "ma˥˩ ka꞉ta ʔa ni3 \uf210a", "ma˥˩ ka꞉ta ʔa ni3 \uf210a"),
        ("fa", "می\u200cخواهم", "می\u200cخواهم"),
        ("hi", "मैं हूँ।", "मैं हूँ +।"),
        ("zh", "我们有3只狗。", "我们 有 + 3 + 只 狗 。"),
        ("th", "ฉันกินข้าว เขานอน", "ฉัน กิน ข้าว _ เขา นอน"),
        ("ja", "猫が好きです。", "猫 が 好き です 。"),
    ],
)
def test_words(code, text, words):
    assert format_tokens(Language.learn(code, []), text) == words


def test_elision_and_glottal_stops_are_learnt_from_a_corpus():
    nouns = [f"omu{letter}ta" for letter in "bcdfghklmn"]
    lines = [f"{noun} ky'{noun} 'ala ta'{noun[3:]}x" for noun in nouns]
    assert (
        format_tokens(Language.learn("qaa", lines), "ky'omubta 'ala ta'btax 'omubta'")
        == "ky'+ omubta 'ala ta'btax '+ omubta +'"
    )


def test_glottal_stops_are_learnt_from_a_dictionary():
    assert format_tokens(Language.learn("qaa", [], ["ha'"]), "ha', ka'") == "ha' +, ka +'"


def test_truecasing_is_learnt_from_the_corpus():
    language = Language.learn(
        "en", ["A dog saw Tom on Main Street.", "Tom saw a dog in the street."] * 3 + ["a street"]
    )
    assert list(map(language.get_medial_form, ["Dog", "TOM", "Street", "Unseen"])) == ["dog", "Tom", "Street", "Unseen"]
    assert language.truecase_word("Street") == "street"


def test_turkish_case():
    splitter = Language.learn("tr", []).tokeniser
    assert [splitter.get_key("IŞIK"), splitter.get_key("İyi"), splitter.capitalise("iyi")] == ["ışık", "iyi", "İyi"]


@pytest.mark.parametrize(
    ("language", "line", "count"),
    [
        ("en", "A dog runs. A cat sleeps! Why?", 3),
        ("en", "Mr. Smith met J. Doe at https://a.org/b?X=1 today.", 1),
        ("de", "Er kam am 3. Mai an.", 1),
        ("zh", "狗在跑。猫在睡觉！", 2),
        ("hi", "वह आया। मैं गया।", 2),
    ],
)
def test_sentences(language, line, count):
    lines = ["Ask. It was Mr.", line, "Yes. No."]
    assert list(map(len, split_sentences(lines, language)))[1:] == [count, 2]


@given(st.lists(texts))
def test_splitting_into_sentences_loses_nothing(lines):
    for line, sentences in zip(lines, split_sentences(lines, "en"), strict=True):
        assert "".join(split_chunks(" ".join(sentences))) == "".join(split_chunks(line))


@given(st.lists(st.sampled_from(["a", JOINER + ",", "b" + JOINER]), min_size=2))
def test_both_halves_have_words(words):
    assert 0 < find_split_index(words) < len(words)


VOCABULARY = Vocabulary.train({"eau": 9, "l'" + JOINER: 9, "我们": 3}, 400)


@given(texts.map(lambda text: text.replace("▁", "").replace("\0", "").replace("\xa0", " ").replace("\u202f", " ")))
def test_text_survives_subwords(text):
    words = FRENCH.tokeniser.split(text)
    ids = VOCABULARY.encode(words)
    assert join_words(VOCABULARY.decode(ids)) == join_words(words)
    assert min(ids, default=len(SPECIALS)) >= len(SPECIALS)


def test_only_lf_ends_a_line():
    assert len(list(read_lines(INPUTS / "text" / "line-breaks.en"))) == 7


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"fine\n" * 5000 + b"caf\xe9\n", "line 5001: not utf-8 text.*--encoding"),
        ("a.txt", "text\n".encode("utf-16-le"), "line 1.*--encoding"),
        ("a.txt", b"ok\n" + b"x" * 1_000_001, "line 2: over 1,000,000 characters"),
        ("a.gz", gzip.compress(b"text\n" * 1000)[:-12], "damaged"),
    ],
    ids=["cp1252", "utf-16", "long line", "cut short"],
)
def test_unreadable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AnchoredError, match=message):
        list(read_lines(tmp_path / name))


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), replace_atomically(tmp_path / "file") as temporary_path:
        temporary_path.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


@pytest.mark.parametrize("size", [1000, 100_000])
def test_a_corpus_returns_its_rows(tmp_path, size):
    corpus = Corpus(tmp_path, "text", size)
    for rows in [[5, size - 1], [7]], [], [[8, 9, 10]]:
        corpus.append(RaggedArray.from_lists(rows))
    assert list(corpus[np.array([2, 0])]) == [[8, 9, 10], [5, size - 1]]
    assert (len(corpus), corpus.token_count) == (3, 6)


@given(st.lists(st.integers(1, 50), min_size=1).map(np.array), st.integers(1, 200))
def test_batches_hold_each_row_once(lengths, limit):
    within = list(batch_by_tokens(lengths, limit))
    assert all(len(batch) == 1 or len(batch) * lengths[batch].max() <= limit for batch in within)
    even = split_even_batches(lengths, limit)
    assert all(lengths[batch].sum() <= lengths.sum() / limit + lengths.max() for batch in even)
    assert sorted(np.concatenate(within)) == sorted(np.concatenate(even)) == list(range(len(lengths)))
