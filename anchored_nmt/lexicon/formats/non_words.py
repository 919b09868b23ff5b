"""Rejecting a dictionary whose entries in one language are not words, because the wrong field was read."""

import re

from anchored_nmt.lexicon.formats.collector import Collector, Pair, format_names
from anchored_nmt.lexicon.formats.glosses import WORD_CLASS

_SAMPLE_SIZE, _MIN_PAIR_COUNT = 2_000, 3
_NON_WORD_MATCHERS = {
    # A tone is written with up to three digits.
    "digits": re.compile(r"^[\W_]*+\d[\W\d_]*+$|\d{4}").search,
    "markup": re.compile(r"""[<>{}\\]|=["']|&#?\w{1,8};|\*\*|''\w""").search,
    "addresses or file names": re.compile(r"://|\.(?:wav|mp3|ogg|m4a|jpe?g|png|gif|svg|html?)$", re.IGNORECASE).search,
    "parts of speech": WORD_CLASS.fullmatch,
}


def reject_non_words(collector: Collector, pairs: list[Pair], has_fields: bool) -> None:
    """`has_fields` says whether the format lets the user choose what to read."""
    sample = [pair for pair in pairs[:: 1 + len(pairs) // _SAMPLE_SIZE] if pair[0] != pair[1]]
    remedy = "name the two columns or fields to read with --fields" if has_fields else "export it as CSV"
    for language_index, code in enumerate(collector.languages if len(sample) >= _MIN_PAIR_COUNT else ()):
        for kind, is_of_kind in _NON_WORD_MATCHERS.items():
            matches = [pair[language_index] for pair in sample if is_of_kind(pair[language_index])]
            if 2 * len(matches) > len(sample):
                raise collector.build_error(
                    f"the {code} entries are mostly {kind}, such as {format_names(matches[:2])}; {remedy}"
                )
