"""Splitting a line into sentences, and an overlong sentence into clauses."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import regex
from icu4py.breakers import SentenceBreaker

from anchored_nmt.text.words import JOINER, SPACE, find_letter

_BLOCK_CHARACTERS = 1_000_000
_UNSPACED_TERMINATORS = "。！？།༎።፧។៕။"  # No space need follow these.
_SPACED_TERMINATORS = ".!?։؟۔܀܁܂।॥၊፨᙮‼‽꓿꘎"
SENTENCE_TERMINATORS = _SPACED_TERMINATORS + _UNSPACED_TERMINATORS
_UNKNOWN_TO_ICU = re.compile("[།༎។៕]|፡፡")
_WHITESPACE = re.compile(r"(?:(?!(?<=\d)[\xa0\u202f]\d)\s)+")
# Most lines are one sentence, and this prefilter avoids calling ICU for them.
_POSSIBLE_BREAK = re.compile(
    rf"[{SENTENCE_TERMINATORS}፡](?:(?<=[{_UNSPACED_TERMINATORS}]).|(?<=፡)፡.|[^\w\s]{{0,9}}\s+[^a-z\s])", re.DOTALL
)
# ICU also breaks inside addresses, after initials and after ordinal numbers.
_SENTENCE_END = regex.compile(
    rf"(?r)(?:(?<!(?:^|[\s.])(?:\p{{Lu}}|\d\d?)\.) |(?:[{_UNSPACED_TERMINATORS}]|፡፡)\p{{P}}*)$"
)
_BREAK = "\ufdef"  # A noncharacter.
_CLAUSE_DELIMITERS = frozenset(",;:，、；：،—–" + SPACE)


def group_into_blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    """Group `lines` into blocks large enough to amortise array operations, and small enough to bound memory."""
    block, character_count = [], 0
    for line in lines:
        block.append(line)
        character_count += len(line) + 1
        if character_count > _BLOCK_CHARACTERS:
            yield block
            block, character_count = [], 0
    if block:
        yield block


def split_sentences(lines: Iterable[str], language: str) -> list[list[str]]:
    """Return the sentences of each line."""
    result = [[line] for line in lines]
    candidates = [line for line in result if _POSSIBLE_BREAK.search(line[0])]
    if not candidates:
        return result
    # One breaker serves all the lines, since making one costs more than using it.
    text = "\n".join(_WHITESPACE.sub(" ", line.pop().replace(_BREAK, "")).strip() for line in candidates)
    breaker = SentenceBreaker(_UNKNOWN_TO_ICU.sub(lambda stop: "।" * len(stop[0]), text), f"{language}@ss=standard")
    delimited = _BREAK.join(text[start:end] for start, end in pairwise([0, *accumulate(map(len, breaker))]))
    for line, parts in zip(candidates, delimited.split("\n"), strict=True):
        sentences: list[list[str]] = []
        for part in filter(None, parts.split(_BREAK)):
            if sentences and not (_SENTENCE_END.match(sentences[-1][-1]) and find_letter(part)):
                sentences[-1].append(part)
            else:
                sentences.append([part])
        line += ["".join(sentence).rstrip() for sentence in sentences]
    return result


def find_split_index(words: list[str]) -> int:
    """Return an index that splits two or more `words` near the middle: at a clause delimiter, or else at a space."""
    middle = len(words) // 2

    def compute_cost(index: int) -> tuple[bool, bool, int]:
        is_joined = words[index - 1].endswith(JOINER) or words[index].startswith(JOINER)
        return words[index - 1].strip(JOINER) not in _CLAUSE_DELIMITERS, is_joined, abs(index - middle)

    return min(range(max(1, middle // 2), middle + middle // 2 + 1), key=compute_cost)
