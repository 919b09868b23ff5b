"""Timed subtitles from translated sentences: two short lines at most, shown for long enough to be read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from icu4py.breakers import LineBreaker
from rich.cells import cell_len

from anchored_nmt.documents.html import escape_html
from anchored_nmt.documents.subtitles import escape_srt
from anchored_nmt.speech.sentences import Sentence

_MAX_LINE_WIDTH = 42  # Of a line. A Chinese character counts as two.
_READING_SPEED = 17  # In characters a second.
_MIN_CUE_SECONDS, _PREFERRED_MIN_CUE_SECONDS, _MAX_CUE_SECONDS = (
    0.3,
    1.0,
    7.0,
)  # A cue is under the preferred minimum only if the next must start.
_PUNCTUATION = tuple(",;:.!?…，、；：。！？،؛")


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    lines: list[str]


def format_subtitles(translated: Iterable[tuple[Sentence, str]], is_vtt: bool) -> Iterator[str]:
    """Yield the header and cues of a WebVTT or SRT file."""
    if is_vtt:
        yield "WEBVTT\n\n"
    decimal_separator, escape = (".", escape_html) if is_vtt else (",", escape_srt)
    cues = _extend_cues(cue for sentence, text in translated for cue in _build_cues(sentence, text))
    for number, cue in enumerate(cues, 1):
        text = escape("\n".join(cue.lines))
        start, end = (_format_timestamp(time, decimal_separator) for time in (cue.start, cue.end))
        yield f"{number}\n{start} --> {end}\n{text}\n\n"


def _build_cues(sentence: Sentence, translation: str) -> Iterator[Cue]:
    """Time each part of `translation` by the same fraction of the source's characters."""
    pieces = list(LineBreaker(translation.strip(), "und"))
    letters = np.cumsum([0, *(len(word.text) for word in sentence.words)])
    fractions = np.cumsum([0, *map(len, pieces)]) / max(1, len(translation.strip()))
    times = np.interp(fractions, letters / letters[-1], [*(word.start for word in sentence.words), sentence.end])

    def split_cue(first: int, last: int) -> Iterator[Cue]:
        lines = _wrap_lines(pieces[first:last])
        if last - first > 1 and (
            max(map(cell_len, lines)) > _MAX_LINE_WIDTH or times[last] - times[first] > _MAX_CUE_SECONDS
        ):
            middle = first + _find_best_break(pieces[first:last])
            yield from (*split_cue(first, middle), *split_cue(middle, last))
        else:
            yield Cue(times[first], min(times[last], times[first] + _MAX_CUE_SECONDS), lines)

    return split_cue(0, len(pieces)) if pieces else iter([])


def _wrap_lines(pieces: list[str]) -> list[str]:
    if cell_len(line := "".join(pieces).strip()) <= _MAX_LINE_WIDTH or len(pieces) == 1:
        return [line]
    middle = _find_best_break(pieces, _MAX_LINE_WIDTH)
    return ["".join(pieces[:middle]).strip(), "".join(pieces[middle:]).strip()]


def _find_best_break(pieces: list[str], max_width: float = np.inf) -> int:
    """Prefer a break near the middle, after punctuation, and not after a short word."""
    widths = list(accumulate(map(cell_len, pieces), initial=0))

    def compute_cost(index: int) -> tuple[bool, float]:
        before, wider = pieces[index - 1].strip(), max(widths[index] - 1, widths[-1] - widths[index])
        penalty = -0.2 if before.endswith(_PUNCTUATION) else 0.2 if before.endswith("-") else 0.1 * (len(before) < 4)
        return wider > max_width, wider / widths[-1] + penalty

    return min(range(1, len(pieces)), key=compute_cost)


def _extend_cues(cues: Iterable[Cue]) -> Iterator[Cue]:
    """Extend each cue to its reading time, or until the next one starts."""
    previous: Cue | None = None
    for cue in cues:
        if previous:
            cue = replace(cue, start=max(cue.start, previous.start + _MIN_CUE_SECONDS))
            yield replace(previous, end=min(previous.end, cue.start))
        reading_seconds = max(_PREFERRED_MIN_CUE_SECONDS, sum(map(cell_len, cue.lines)) / _READING_SPEED)
        previous = replace(cue, end=max(cue.end, cue.start + reading_seconds))
    if previous:
        yield previous


def _format_timestamp(seconds: float, decimal_separator: str) -> str:
    whole_seconds, milliseconds = divmod(round(1000 * seconds), 1000)
    clock_time = f"{whole_seconds // 3600:02}:{whole_seconds // 60 % 60:02}:{whole_seconds % 60:02}"
    return f"{clock_time}{decimal_separator}{milliseconds:03}"
