"""Selection of BLEU and TER tokenisers by the script of the references."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import regex
from icu4py.breakers import WordBreaker

_SEPARATORS = regex.compile("[\u200b་༌፡]")  # The zero-width space, Tibetan's tshegs and Ethiopic's wordspace.


@dataclass(frozen=True)
class Tokenisers:
    bleu: str  # One of sacreBLEU's, so that its command gives the same score.
    ter: Literal["spaces", "asian", "icu", "char"]  # The first two are sacreBLEU's; see `segment_words` for the rest.


_DEFAULT_TOKENISERS = Tokenisers("13a", "spaces")
_TOKENISERS_BY_SCRIPT = {
    r"\p{Hangul}": Tokenisers("char", "spaces"),  # Korean writes particles and endings as part of the word.
    r"\p{Han}\p{Hiragana}\p{Katakana}": Tokenisers("char", "asian"),
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}": Tokenisers("char", "icu"),  # ICU has a word list for each.
    # 13a handles only ASCII punctuation, not these scripts' separators.
    r"\p{Tibetan}\p{Ethiopic}": Tokenisers("intl", "icu"),
    # Any other script in which Unicode lets a line break without a space, such as Javanese, Tai Tham and Yi.
    r"\p{Line_Break=SA}\p{Line_Break=ID}\p{Line_Break=AK}\p{Line_Break=AS}": Tokenisers("char", "char"),
}


def choose_tokenisers(references: Sequence[str], language: str) -> Tokenisers:
    """sacreBLEU's own choice for Chinese. Its choices for Japanese and Korean need MeCab."""
    if language in ("zh", "yue"):
        return Tokenisers("zh", "asian")
    lines = [line for line in references if line.strip()]
    for scripts, tokenisers in _TOKENISERS_BY_SCRIPT.items():
        find = regex.compile(rf"[[{scripts}]&&\p{{L}}]", regex.V1).search
        if sum(bool(find(line)) for line in lines) > len(lines) / 2:
            return tokenisers
    return _DEFAULT_TOKENISERS


def segment_words(line: str, method: str) -> str:
    """Insert spaces at ICU word boundaries if `method` is "icu", or else between grapheme clusters."""
    line = _SEPARATORS.sub(" ", line)
    return " ".join(WordBreaker(line, "und") if method == "icu" else regex.findall(r"\X", line))
