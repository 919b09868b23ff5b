"""Reversible tokenisation and detokenisation.

A token is the same string in every context, so that a dictionary can match it. Tokens are joined by a space, or by
nothing in scripts that use none; special symbols record each exception. `(l'eau)` becomes `(+ l'+ eau +)`, with +
standing for JOINER. The symbols are Unicode noncharacters, which are reserved for such internal use.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import chain, takewhile
from operator import eq

import regex
from icu4py.breakers import WordBreaker
from opencc import OpenCC

from anchored_nmt.text.apostrophes import APOSTROPHES, Apostrophes
from anchored_nmt.text.confusables import compute_skeleton

JOINER = "\ufdd0"  # No space on this side. Alone, it joins two words.
SPACE = "\ufdd1"  # A space between two words of a script that uses none.
PLACEHOLDERS = tuple(chr(0xFDE0 + index) for index in range(8))
MASK = "\ufffc"  # Delimits the index of a literal that is hidden from the engines.
SPECIAL_SYMBOLS = (*PLACEHOLDERS, JOINER, SPACE)
MAX_WORD_LENGTH = 40  # A longer run of letters is passed through untranslated.
WORD_CACHE_SIZE = 2**16

_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = rf"[{_SCRIPTS}\u3001-\u303f\u30fb\uff01-\uff65]"
# Besides letters: digits and tone letters, private-use characters, joiners and the soft hyphen.
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\p{{Co}}_\u02c2-\u02ff\ua700-\ua721\ua789\ua78a\u200c\u200d\xad]--[{_SCRIPTS}]]"
_IN_URL = rf"[^\s\"<>«»“”{UNSPACED[1:-1]}]"
URL = rf"(?:[A-Za-z]{{2,12}}://|www\.){_IN_URL}*(?:\({_IN_URL}{{1,80}}\)|[{_IN_URL}--[.,;:!?)\]'’…*]])"
_AMOUNT = r"(?:[A-Z]{0,2}\p{Sc}[-−]?|%)?[.,٫]?\d++(?:[.,:/٫٬\xa0\u202f'’]\d++)*+"
_UNIT = rf"(?:[%‰٪°℃℉′″\p{{Sc}}]|{_LETTER})*+(?:(?<=\p{{L}})/\p{{Ll}}{{1,3}}\d?(?!{_LETTER}))?"
# A hyphen or full stop after a word is not a sign or decimal point. Digits with letters (1st) may be a headword.
_NUMBER = rf"""(?!\d++(?:{_LETTER}++(?![/–]|-\d)|[{APOSTROPHES}]\p{{L}}))
    (?:(?<![{_LETTER}\p{{Pe}}\p{{Pf}}%.–-])[-−–+±~≈<>≤≥]?|(?=[\d\p{{Sc}}]))
    {_AMOUNT}{_UNIT}(?:[-–—~×/:+±][-−]?{_AMOUNT}{_UNIT})*+"""
_TOKEN = regex.compile(
    rf"""(?P<literal>
        {URL} | {MASK}[^{MASK}]{{1,9}}{MASK}
      | [A-Za-z0-9._+-]{{0,64}}[@\#]{_LETTER}+(?:[.-]{_LETTER}+)*
      | </?[A-Za-z][^<>]{{0,80}}>
      | [a-z0-9-]{{2,64}}(?:\.[a-z][a-z0-9-]{{1,64}})+(?!{_LETTER})(?:/[A-Za-z0-9/_-]*)?
      | {_NUMBER})
    | (?P<unspaced>[[{_SCRIPTS}]&&\p{{L}}][[[{_SCRIPTS}]&&\p{{L}}]\p{{M}}]*)
    | (?P<word>[{APOSTROPHES}]?{_LETTER}+(?:[{APOSTROPHES}·]{_LETTER}+)*[{APOSTROPHES}]?)
    | \.{{3}} | \X""",
    regex.VERBOSE | regex.V1,
)
_CHUNK = re.compile(r"(?:\S|(?<=\d)[\xa0\u202f](?=\d))+")
_FORMAT_CONTROLS = r"[\ufdd0-\ufdef\ufeff\u2060\p{Bidi_Control}]"
_INVISIBLE = regex.compile(rf"{_FORMAT_CONTROLS}|\u200b")
_REMOVABLE = regex.compile(
    rf"{_FORMAT_CONTROLS}|(?<![{_SCRIPTS}])\u200b|\u200b(?![{_SCRIPTS}])"
)  # Others separate words.
# Ethiopic's word space and Tibetan's tsheg count as spaces. Two Ethiopic word spaces stand for a full stop.
SEPARATORS = "፡་༌"
_ETHIOPIC_STOP = regex.compile(r"(?<=\p{Ethiopic} ?)(?:፡፡|::)")
_SEPARATOR = regex.compile(rf"[{SEPARATORS}](?=\p{{Term}})|(?<!\d)([{SEPARATORS}])")
_TIBETAN_GAP = regex.compile(r"(?<=[\p{Tibetan}--\p{P}]) (?=[\p{Tibetan}--\p{P}])", regex.V1)
_UNSPACED_GAP = regex.compile(rf"(?<={UNSPACED}) (?={UNSPACED})")
_KEY_TRANSLATION = str.maketrans(
    dict.fromkeys(APOSTROPHES + "ʼʻꞌ", "'") | dict.fromkeys("‐‑", "-") | dict.fromkeys(JOINER)
)
_IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# Ligatures, and letters encoded by their shape or width.
_PRESENTATION_FORMS = regex.compile(
    r"[[\p{dt=init}\p{dt=med}\p{dt=fin}\p{dt=iso}\p{dt=wide}\p{dt=nar}\ufb00-\ufb4f]&&\p{L}]+", regex.V1
)
_NOT_IN_KEYS = regex.compile(
    f"[{''.join(map(chr, _KEY_TRANSLATION))}]|{_IGNORABLE.pattern}|{_PRESENTATION_FORMS.pattern}", regex.V1
)
# In abjads, vowel points are optional, and a tatweel only stretches a word.
_ABJADS = r"[\p{scx=Arabic}\p{scx=Hebrew}\p{scx=Syriac}]"
_OPTIONAL_DIACRITICS = regex.compile(rf"[{_ABJADS}&&[\p{{Mn}}\p{{Extender}}]]", regex.V1)
_ACCENTS = regex.compile(rf"\p{{Block=CombiningDiacriticalMarks}}|{_OPTIONAL_DIACRITICS.pattern}", regex.V1)
_PLAIN_WORD = regex.compile(rf"(?:{_LETTER}|[{_SCRIPTS}{APOSTROPHES}·{JOINER}])+", regex.V1)

# The blocks that hold every unspaced script and separator: far quicker to search for than the scripts themselves.
_find_eastern = re.compile("[\u0e00-\u109f\u1200-\u137f\u1780-\u19ff\u2e80-\ufdcf\ufdf0-\U0003ffff]").search
find_unspaced = regex.compile(UNSPACED).search
find_letter = regex.compile(r"[\p{L}\p{Co}]").search
find_abjad = regex.compile(rf"[{_ABJADS}&&\p{{Lo}}]", regex.V1).search
find_han = regex.compile(r"\p{Han}").search


@cache
def get_han_converter(name: str) -> Callable[[str], str]:
    """Return OpenCC's conversion between Chinese scripts. `name` is t2s or s2t."""
    return OpenCC(name).convert


def is_word(word: str) -> bool:
    """Return whether `word` is lexical, and not punctuation, a number or an address."""
    return word.isalpha() or bool(_PLAIN_WORD.fullmatch(word) and find_letter(word))


def fold_diacritics(text: str) -> str:
    """Return `text` in lower case, without accents, tone marks or optional vowels, and with confusables folded.

    The vowel signs of scripts that always write them stay.
    """
    return (
        text.lower()
        if text.isascii()
        else compute_skeleton(_ACCENTS.sub("", unicodedata.normalize("NFD", text.lower())))
    )


def strip_vowel_points(text: str) -> str:
    return text if text.isascii() else _OPTIONAL_DIACRITICS.sub("", text)


def measure_common_affixes(first: str, second: str) -> tuple[int, int]:
    """Return the lengths of the longest common prefix and suffix of `first` and `second`."""
    start, end = (sum(takewhile(bool, map(eq, first[::step], second[::step]))) for step in (1, -1))
    return start, end


def normalise_text(text: str) -> str:
    """Return `text` in NFC, without invisible characters, and with a space for each word separator."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text if text.isprintable() else _REMOVABLE.sub("", text))
    if not _find_eastern(text):
        return text
    return _SEPARATOR.sub(lambda match: " " if match[1] else "", _ETHIOPIC_STOP.sub("።", text))


def split_chunks(text: str) -> list[str]:
    """Split `text` at whitespace, except at a no-break space inside a number."""
    if text.isascii() or text.isprintable():
        return text.split()
    return _CHUNK.findall(_INVISIBLE.sub("", text))


def split_word_chunks(text: str) -> list[str]:
    """Split `text` at whitespace and at any script's word separators."""
    return split_chunks(
        normalise_text(text).replace("\u200b", " ") if not text.isascii() and _find_eastern(text) else text
    )


def split_spaced_chunks(text: str) -> list[str]:
    """As `split_word_chunks`, with a SPACE wherever `join_words` would not restore a space."""
    if text.isascii() or not _find_eastern(text):
        return split_chunks(text)
    result: list[str] = []
    for part in normalise_text(text).split("\u200b"):
        for index, chunk in enumerate(split_chunks(part)):
            result += [SPACE, chunk] if index and _is_unspaced_boundary(result[-1], chunk) else [chunk]
    return result


def join_words(words: Iterable[str]) -> str:
    text = " ".join(words)
    text = _TIBETAN_GAP.sub("་", _UNSPACED_GAP.sub("", text)) if _find_eastern(text) else text
    for symbol in JOINER, SPACE:
        text = text.replace(f" {symbol}", symbol).replace(f"{symbol} ", symbol)
    return " ".join(filter(None, text.replace(JOINER, "").split(SPACE))).strip(" ")


def _is_unspaced_boundary(left: str, right: str) -> bool:
    return bool(find_unspaced(left[-1]) and find_unspaced(right[0]))


class Tokeniser:
    """Splits text into words, and computes their keys, which ignore case and the choice of Chinese script."""

    def __init__(self, language: str, apostrophes: Apostrophes) -> None:
        self.apostrophes = apostrophes
        self._dotless_i = language in ("tr", "az", "crh", "gag")
        self.split_chunk = lru_cache(WORD_CACHE_SIZE)(self._split_chunk)
        self.get_key = lru_cache(WORD_CACHE_SIZE)(self._compute_key)

    def split(self, text: str) -> list[str]:
        return list(chain.from_iterable(map(self.split_chunk, split_spaced_chunks(text))))

    def lower(self, text: str) -> str:
        return (text.replace("I", "ı") if self._dotless_i else text).replace("İ", "i").lower()

    def upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self._dotless_i else text).upper()

    def capitalise(self, word: str) -> str:
        first = find_letter(word)
        if not first:
            return word
        # Title case, not upper case: Georgian has capitals but starts no word with one.
        letter = "İ" if self._dotless_i and first[0] == "i" else first[0].title()
        return word[: first.start()] + letter + word[first.end() :]

    def _compute_key(self, word: str) -> str:
        key = self.lower(word)
        if key.isascii():
            return key
        if _NOT_IN_KEYS.search(key):
            key = _IGNORABLE.sub("", key.translate(_KEY_TRANSLATION))
            key = _PRESENTATION_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]).strip(), key)
        return get_han_converter("t2s")(key) if _find_eastern(key) and find_han(key) else key

    def _split_chunk(self, chunk: str) -> tuple[str, ...]:
        if chunk.isalpha() and not _find_eastern(chunk):
            return (unicodedata.normalize("NFC", chunk),)
        words: list[str] = []
        left_takes_joiner = False
        for word, takes_joiner in self._scan_tokens(unicodedata.normalize("NFC", chunk)):
            if words and not _is_unspaced_boundary(words[-1], word):
                if takes_joiner and not (left_takes_joiner and word[0].isalpha()):
                    word = JOINER + word
                elif left_takes_joiner:
                    words[-1] += JOINER
                else:
                    words.append(JOINER)
            words.append(word)
            left_takes_joiner = takes_joiner
        return tuple(words)

    def _scan_tokens(self, chunk: str) -> Iterable[tuple[str, bool]]:
        """Yield each token, and whether it may carry a JOINER, as punctuation and clitics do."""
        for match in _TOKEN.finditer(chunk):
            if match.lastgroup == "unspaced":
                yield from ((word, False) for word in WordBreaker(match[0], "und"))
            elif match.lastgroup == "word":
                yield from self.apostrophes.split(match[0], self.get_key)
            else:
                yield match[0], match.lastgroup is None
