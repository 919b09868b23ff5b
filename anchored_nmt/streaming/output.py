"""The append-only output of one streamed line."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from anchored_nmt.anchoring.final_punctuation import FinalPunctuation
from anchored_nmt.markup.literals import restore_literals
from anchored_nmt.streaming.input_parser import InputParser, InputStep, starts_sentence
from anchored_nmt.streaming.prefix import SentenceDraft
from anchored_nmt.text.language import is_capitalisable
from anchored_nmt.text.words import join_words

_PIECE = re.compile(r" *[^ ]+")
_MAX_SUFFIX_LENGTH = 200  # In characters: enough of a sentence to determine its final punctuation.


@dataclass(kw_only=True)
class Output:
    """`pieces` only ever grows; each is a word, with the space before it if it has one."""

    parser: InputParser
    unread_steps: deque[InputStep] = field(default_factory=deque)  # Received, and visible only to prefetching.
    words_read: int = 0
    pieces: list[str] = field(default_factory=list)
    delays: list[int] = field(default_factory=list)  # How many words had been read when each piece was written.
    draft: SentenceDraft = field(default_factory=SentenceDraft)
    last_word: list[str] = field(default_factory=list)  # With its joiners, which decide whether a space follows.
    pending_space: str = ""  # Precedes the next piece, if that piece starts the line or follows markup.

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def write_words(self, words: list[str], final_punctuation: FinalPunctuation, finished_source: str = "") -> int:
        """Append `words` and return the piece count. With `finished_source`, end with its final punctuation."""
        draft, text = self.draft, join_words(self.last_word + words)[len(join_words(self.last_word)) :]
        if finished_source:
            punctuated = "".join(final_punctuation.split_translation(draft.output_suffix + text, finished_source))
            text = punctuated[len(draft.output_suffix) :] if punctuated.startswith(draft.output_suffix) else text
        self.append_pieces(pieces := _PIECE.findall(text))
        self.last_word = words[-1:] or self.last_word
        draft.output_suffix = (draft.output_suffix + text)[-_MAX_SUFFIX_LENGTH:]
        draft.has_first_word = draft.has_first_word or any(map(is_capitalisable, words))
        return len(pieces)

    def append_pieces(self, pieces: list[str]) -> None:
        for piece in pieces:
            text, self.pending_space = self.pending_space + restore_literals(piece, self.parser.literals), ""
            if text != "." or not self.pieces or not self.pieces[-1].endswith("."):  # Keep one period, not two.
                self.pieces.append(text)
                self.delays.append(self.words_read)


def append_words(outputs: Sequence[Output], words: list[str], language: str) -> list[int]:
    """Append a word to each draft. Returns the rows where it starts a new sentence, and so is not appended."""
    rejected_rows = []
    for row, (output, word) in enumerate(zip(outputs, words, strict=True)):
        if starts_sentence(output.draft.words, word, language):
            rejected_rows.append(row)
        else:
            output.draft.words.append(word)
    return rejected_rows
