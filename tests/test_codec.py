import gc
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import translate_with_search, translate_word_by_word

from anchored_nmt.anchoring.placeholders import renumber_placeholders, restore_spans
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.codec.vocabulary import MAX_TOKENS
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.text.words import PLACEHOLDERS

ENGLISH = Form("en")


@pytest.fixture(scope="module")
def codec(prepare):
    return prepare(method="at").data.codec


@pytest.mark.parametrize(
    "line",
    [
        "The dog follows Zbigniew and Jean-Luc near the river.",
        "THE DOG WAITS.",
        "the dog waits. The cat jumps!",
        "The king wants 10\u202f000 € (3.5%) at www.a.org/b_c, </s> ☃.",
        "",
    ],
)
def test_a_network_that_copies_gives_the_text_back(codec, line):
    assert translate_with_search(codec, [line], Route("forward", ENGLISH, ENGLISH), lambda rows: rows) == [line]


@given(st.lists(st.text()))
def test_line_counts_never_change(codec, lines):
    route = Route("forward", Form("en", anchored=True), Form("qaa"))
    for result in (
        translate_with_search(codec, lines, route, lambda rows: rows),
        translate_word_by_word(codec, lines, "en"),
    ):
        assert len(result) == len(lines)
        assert all(len(line.splitlines()) <= 1 for line in result)


def test_a_long_line_is_cut_into_parts_and_none_is_lost(codec):
    line = "The dog waits near the river, " + "the cat follows the king " * 400 + "near the hill."
    encoded = codec.encode([line], ENGLISH)
    assert encoded.rows.lengths.max() <= MAX_TOKENS
    assert codec.decode(encoded, encoded.rows, "en") == [line]


def test_the_network_never_sees_names_or_numbers(codec):
    encoded = codec.encode(["The dog follows Zbigniew near 12 boats.", "42!"], Form("en", anchored=True))
    (row,) = encoded.rows
    input_words = ["#" if word in PLACEHOLDERS else word for word in codec.vocabulary.decode(row)]
    assert input_words[:-1] == ["the", "waru", "seki", "#", "ke", "#", "darum"]


def protect_spans(codec, words):
    (clause,) = codec.encode([" ".join(words)], ENGLISH).sentences[0].clauses
    return clause.words, clause.protected_spans


@given(st.lists(st.booleans(), min_size=1, max_size=20), st.lists(st.sampled_from(["x", *PLACEHOLDERS])))
def test_protected_words_are_restored_exactly_once_for_any_network_output(codec, flags, output):
    words = [f"w{index}" if flag else "dog" for index, flag in enumerate(flags)]
    input_words, protected_spans = protect_spans(codec, words)
    assert restore_spans(input_words, protected_spans) == words
    assert len({span.placeholder for span in protected_spans}) == min(len(protected_spans), len(PLACEHOLDERS))
    assert sorted(word for word in restore_spans(output, protected_spans) if word != "x") == sorted(
        set(words) - {"dog"}
    )


def test_placeholders_follow_reordering_and_pair_up_in_parallel_text(codec):
    source, protected_spans = protect_spans(codec, ["Ann", "helps", "Bob"])
    assert restore_spans(source[::-1], protected_spans) == ["Bob", "helps", "Ann"]
    target, target_spans = protect_spans(codec, ["Bob", "the", "king", "helped", "Anna"])
    assert renumber_placeholders(target, target_spans, protected_spans) == [
        source[2],
        "the",
        "king",
        "helped",
        source[0],
    ]


@pytest.fixture(scope="module")
def phrases(prepare, tmp_path_factory):
    path = tmp_path_factory.mktemp("phrases") / "phrases.tsv"
    path.write_text("the small dog\twaru\nbeside\tke ke po\nthe king\treku\n")
    return prepare(method="at", dictionary=(DICTIONARY, path)).data.codec


@given(st.lists(st.lists(st.sampled_from(["the", "small", "dog", "king", "beside", "7狗", ","]))))
def test_anchoring_takes_the_longest_match_from_the_left(phrases, sentences):
    def anchor_words(words):
        size = next((size for size in (3, 2) if " ".join(words[:size]) in entries), 1)
        return [*entries.get(" ".join(words[:size]), words[0]).split(), *anchor_words(words[size:])] if words else []

    encoder, entries = phrases.get_encoder("en"), phrases.pair.anchorers["en"].anchors.entries
    assert encoder.table.decode_ids(encoder.anchor_rows(encoder.table.encode_sentences(sentences))) == list(
        map(anchor_words, sentences)
    )


def test_a_placeholder_has_the_same_number_in_both_forms(phrases):
    line = ["The small dog near Ann helps the king near Bob."]
    plain, anchored = (phrases.encode(line, Form("en", flag)).sentences[0].clauses[0] for flag in (False, True))
    assert len(plain.words) != len(anchored.words)
    assert (
        [span.placeholder for span in plain.protected_spans]
        == [span.placeholder for span in anchored.protected_spans]
        != []
    )


def test_generated_text_is_anchored_as_files_are(codec):
    lines = ["The small dogs follow the king near the river."]
    plain, anchored = (codec.encode(lines, Form("en", flag)).rows for flag in (False, True))
    assert list(codec.anchor_rows(plain, "en")) == list(anchored) != list(plain)
    assert list(codec.anchor_rows(RaggedArray.from_lists([[]]), "en")) == [[]]


def test_a_full_encoder_is_freed_without_garbage_collection(codec, monkeypatch):
    gc.disable()
    try:
        full = weakref.ref(codec.get_encoder("en"))
        monkeypatch.setattr("anchored_nmt.codec.reader._MAX_CACHED_WORDS", 0)
        codec.get_encoder("en")
        assert full() is None
    finally:
        gc.enable()
