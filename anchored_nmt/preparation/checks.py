"""Validating corpora, sentence pairs and dictionaries before training."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import ParsedDictionary
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word

MIN_COVERAGE = 0.005
_MAX_CHECKED_PAIRS = 20_000
_MAX_OVERLAP = 0.8  # The fraction of sentences that two corpora may have in common, as close dialects might.
_SUBWORD_MARKERS = {"@@": r"\w@@ \w", "▁": r"▁\w", "##": r"\w ##\w", "￭": r"\w￭ | ￭\w"}
_MAX_SUBWORD_FRACTION = 0.05  # Of the sentences.
# Of a corpus's most frequent headwords, the right language has translations of half or more, and a wrong one a tenth.
_MAX_HEADWORDS, _MIN_HEADWORDS, _MIN_TRANSLATED_FRACTION = 100, 30, 0.2
_MIN_EXPECTED_COUNT, _MAX_RARITY_RATIO = 3, 30


def check_corpora_differ(samples: Sequence[Sample], paths: Sequence[Path]) -> None:
    first, second = (set(map(str.strip, sample.sentences)) for sample in samples)
    if len(first & second) > _MAX_OVERLAP * min(len(first), len(second)):
        raise AnchoredError(f"{paths[0]} and {paths[1]} hold the same text; give one corpus in each language")


def check_whole_words(name: object, sentences: Sequence[str]) -> None:
    for marker, pattern in _SUBWORD_MARKERS.items():
        if sum(map(bool, map(re.compile(pattern).search, sentences))) > max(2, _MAX_SUBWORD_FRACTION * len(sentences)):
            raise AnchoredError(f"{name}: already split into subwords, with {marker}; give the text as it was before")


def check_sides_differ(name: str, pairs: Sequence[Pair]) -> None:
    multiword_pairs = [
        (first, second) for first, second in pairs[:: 1 + len(pairs) // _MAX_CHECKED_PAIRS] if " " in first.strip()
    ]
    if sum(first.split() == second.split() for first, second in multiword_pairs) > max(
        2, _MAX_OVERLAP * len(multiword_pairs)
    ):
        raise AnchoredError(f"{name}: both sides are the same text; give each sentence beside its translation")


def check_language(path: Path, anchorer: Anchorer, language: Language) -> None:
    """A corpus in the right language has translations of the most frequent words of `anchorer.source`."""
    source, entries = anchorer.source, anchorer.anchors.entries
    scale = language.token_count / source.token_count
    headwords = (key for key in source.counts if key in entries and is_word(key) and anchorer.has_translation(key))
    expected = {key: source.counts[key] * scale for key in islice(headwords, _MAX_HEADWORDS)}
    attested = [
        min(map(language.get_count, entries[key].split(" "))) > max(1, count / _MAX_RARITY_RATIO)
        for key, count in expected.items()
        if count >= _MIN_EXPECTED_COUNT
    ]
    if len(attested) >= _MIN_HEADWORDS and sum(attested) < _MIN_TRANSLATED_FRACTION * len(attested):
        raise AnchoredError(
            f"{path}: does not seem to be {language.code}, since it has the dictionary's translations of only "
            f"{sum(attested)} of the {len(attested)} commonest {source.code} words; check that the file and the "
            "dictionary are for the same language and spelling"
        )


def check_orientation(path: Path, reading: ParsedDictionary, source: Language, target: Language) -> None:
    """A reversed dictionary cannot be distinguished from swapped corpora, so neither is corrected automatically."""
    pairs = reading.pairs[:: 1 + len(reading.pairs) // _MAX_CHECKED_PAIRS]
    unflipped, flipped = _count_attested(pairs, source, target), _count_attested(pairs, target, source)
    if flipped <= 1.5 * unflipped + 1:
        return
    columns = f"its {source.code} words are found in the {target.code} corpus, and the reverse"
    if reading.has_language_labels:
        raise AnchoredError(f"{path}: {columns}; the corpora are swapped, so give them in the order of --langs")
    raise AnchoredError(
        f"{path}: {columns}. Either the dictionary is the wrong way round (exchange --dictionary and "
        "--reverse-dictionary), or the corpora are swapped (give them in the order of --langs)"
    )


def _count_attested(pairs: Iterable[Pair], source: Language, target: Language) -> int:
    return sum(bool(source.get_count(left)) + bool(target.get_count(right)) for left, right in pairs if left != right)


def check_coverage(paths: Sequence[Path], language: str, coverage: float) -> None:
    if coverage < MIN_COVERAGE:
        raise AnchoredError(
            f"{', '.join(map(str, paths))}: matches almost nothing ({coverage:.1%} of the {language} words); "
            "check that the dictionary is for these languages, and uses the corpus's script and spelling"
        )
