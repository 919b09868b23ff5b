"""Normalising a dictionary's spelling to that of the corpus.

Where an orthography is unsettled, dictionaries and writers differ in doubled letters. Tone marks are left as the
dictionary has them, since the analyser ignores them and a translation is better with them.
"""

from dataclasses import replace

import regex

from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.morphology.analyser import get_lemmatiser_code
from anchored_nmt.text.language import Language

_MIN_WORD_LENGTH = 4
_MIN_FREQUENCY_RATIO = 3
_REPEATS = regex.compile(r"(.)\1+")


def _collapse_repeats(key: str) -> str:
    return _REPEATS.sub(r"\1", key)


def respell_lexicon(lexicon: Lexicon, language: Language) -> Lexicon:
    """Replace each dictionary word of `language` by a far more frequent variant that is not itself in `lexicon`."""
    if get_lemmatiser_code(language):  # Such a language's spelling is settled.
        return lexicon
    oriented = lexicon.orient_from(language.code)
    dictionary_keys = {
        language.get_key(word) for entry in lexicon.get_headwords(language.code) for word in entry.split(" ")
    }
    most_frequent = {_collapse_repeats(key): key for key in reversed(language.counts) if key not in dictionary_keys}
    replacements = {
        key: language.truecase_word(variant)
        for key in dictionary_keys
        if len(_collapse_repeats(key)) >= _MIN_WORD_LENGTH
        and (variant := most_frequent.get(_collapse_repeats(key)))
        and language.counts[variant] > _MIN_FREQUENCY_RATIO * language.counts.get(key, 0)
    }
    pairs = [
        (" ".join(replacements.get(language.get_key(word), word) for word in entry.split(" ")), translation)
        for entry, translation in oriented.pairs
    ]
    return replace(oriented, pairs=pairs).orient_from(lexicon.languages[0])
