"""Parse streamed text incrementally into words to translate and markup to copy verbatim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from icu4py.breakers import WordBreaker

from anchored_nmt.markup.scanner import BREAK, WORD_BOUNDARY, Scanner, may_be_line_prefix
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS, split_sentences
from anchored_nmt.text.words import MASK, find_unspaced, join_words, split_word_chunks

_CHUNK = re.compile(r"(\s*)((?:\S|(?<=\d)[\xa0\u202f](?=\d))+)")
_UNCLOSED_MARKUP = re.compile(r"<(?:[A-Za-z!?][^<>]*|(code|kbd|samp|var|tt|pre)\b(?:(?!</\1>).)*)$|(?<!\S)«$")
_WORDLIKE = re.compile(rf"[\w\ue000-\uf8ff{MASK}]")
_MAX_BUFFER_LENGTH = 500  # In characters: the most input to buffer until a tag or placeholder is closed.
_BOUNDARY_CONTEXT = 10  # In words, for finding a sentence boundary.


def split_stream_words(text: str) -> list[str]:
    """Split `text` into the words that are read one at a time, which are also the unit of lag."""
    parts = (WordBreaker(chunk, "und") if find_unspaced(chunk) else [chunk] for chunk in split_word_chunks(text))
    return [word for part in parts for word in part]


def starts_sentence(previous_words: list[str], word: str, language: str) -> bool:
    """Return whether there is a sentence boundary between `previous_words`, which have none, and `word`."""
    (sentences,) = split_sentences([join_words([*previous_words[-_BOUNDARY_CONTEXT:], word])], language)
    return bool(previous_words) and len(sentences) > 1


@dataclass(frozen=True)
class InputStep:
    read_count: int = 0  # The number of source words that this step consumes.
    word: str = ""
    verbatim: str = ""  # Markup. All preceding input must be translated before it is written.
    leading_space: str = ""  # The white space before `word`, `verbatim` or `memory_translation`.
    memory_translation: str = ""  # The translation memory's output for one or more whole sentences.


class InputParser:
    """Parses one line. Output cannot be retracted, so the text on each side of a tag is translated separately."""

    def __init__(self, scanner: Scanner) -> None:
        self.literals: dict[str, str] = {}  # By mask.
        self._scanner, self._buffer, self._pending_space = scanner, "", ""
        self._has_text = self._has_words = False
        self._between_sentences = True

    def parse_text(self, text: str) -> Iterator[InputStep]:
        """`text` must end at a word boundary."""
        for leading_space, chunk in _CHUNK.findall(text.rstrip()):
            self._buffer += (self._pending_space + leading_space or " " * self._has_text) + chunk
            self._pending_space, self._has_text = "", True
            if self._is_markup_unclosed():
                yield InputStep(len(split_stream_words(chunk)))
            else:
                yield from self.flush_buffer(len(split_stream_words(chunk)))
        self._pending_space += text[len(text.rstrip()) :]

    def flush_buffer(self, unread_count: int = 0) -> Iterator[InputStep]:
        """Yield the steps for the buffered text, of which `unread_count` words have not been counted as read."""
        scanned = self._scanner.scan_part(self._buffer, not self._has_words, len(self.literals))
        self.literals |= scanned.literals
        self._buffer, position = "", 0
        if scanned.tags or scanned.literals or not _WORDLIKE.search(scanned.prose):
            yield InputStep(unread_count)
            unread_count = 0
        for tag in [*scanned.tags, None]:
            segment = re.sub(f"[{BREAK}{WORD_BOUNDARY}]", "", scanned.prose[position : tag.offset if tag else None])
            leading_space, text = segment[: len(segment) - len(segment.lstrip())], segment.strip()
            if text and self._between_sentences and not _WORDLIKE.search(text):
                yield InputStep(
                    verbatim=text, leading_space=leading_space
                )  # A network would treat a leading comma or emoji as a word.
            else:
                for index, word in enumerate(split_stream_words(text)):
                    yield InputStep(min(unread_count, 1), word, leading_space="" if index else leading_space)
                    self._has_words, self._between_sentences, unread_count = (
                        True,
                        word[-1] in SENTENCE_TERMINATORS,
                        max(0, unread_count - 1),
                    )
            if tag:
                yield InputStep(verbatim=tag.text, leading_space=segment[len(segment.rstrip()) :])
                position, self._between_sentences = tag.offset, True
        yield InputStep(unread_count)

    def _is_markup_unclosed(self) -> bool:
        text = self._buffer
        is_open = _UNCLOSED_MARKUP.search(text) or text.count("{") > text.count("}") or text.count("`") % 2
        return len(text) < _MAX_BUFFER_LENGTH and bool(is_open or (not self._has_words and may_be_line_prefix(text)))
