"""Language identification from characters and from word frequencies."""

import pytest
from support import read_file_lines

from anchored_nmt.langid.characters import CharacterClassifier, count_foreign_script_words, measure_typical_fraction
from anchored_nmt.langid.frequencies import score_language
from anchored_nmt.text.language import Language


def test_character_classifier_detects_the_order_of_unseen_pairs(toy):
    classifier = CharacterClassifier([read_file_lines(toy / f"mono.{code}")[:100] for code in ("en", "qaa")])
    for pair in zip(read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa"), strict=True):
        assert classifier.score_order(pair) > 0 > classifier.score_order(pair[::-1])


def test_typical_fraction_counts_known_and_predictable_words():
    syllables = ["ba", "ki", "lo", "mu", "ne"]
    corpus_words = [first + second + third for first in syllables for second in syllables for third in syllables]
    corpus_words.remove("kilomu")
    assert measure_typical_fraction(["bakilo", "kilomu", "strength", "xyzzy"], [*corpus_words, "xyzzy"]) == 0.75


@pytest.mark.parametrize(("cyrillic_count", "expected"), [(1, 2), (50, 0)])
def test_a_script_is_foreign_if_the_corpus_rarely_uses_it(cyrillic_count, expected):
    corpus_counts = [("the", 1000), ("да", cyrillic_count)]
    assert count_foreign_script_words(["dog", "кот", "дом"], corpus_counts) == expected


@pytest.mark.parametrize(("text", "expected"), [("the dog", 1), ("die Katze", 0), ("the unseen!", 0.5), ("12.", 0)])
def test_language_score_compares_relative_frequencies(text, expected):
    english = Language.learn("en", ["the dog and the cat die"] * 10)
    german = Language.learn("de", ["die Katze"])
    assert score_language(text, english, german) == expected
