"""Recognised words with timestamps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Word:
    text: str  # With its punctuation, and the space before it if it has one.
    start: float  # In seconds.
    end: float
    probability: float = 1  # 0 if decoding ended in a repetition loop.
    doubt: str = ""  # A warning about the surrounding speech.

    def shift_times(self, seconds: float) -> "Word":
        return replace(self, start=self.start + seconds, end=self.end + seconds)

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


def join_words(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()


def format_time(seconds: float) -> str:
    """Format as M:SS or H:MM:SS."""
    minutes, remainder = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{remainder:02}" if minutes >= 60 else f"{minutes}:{remainder:02}"
