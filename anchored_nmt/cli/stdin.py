"""Reading standard input word by word, for `translate --wait-k`."""

import codecs
import re
from collections.abc import Iterator

from anchored_nmt.fileio.files import build_decode_error, check_line, resolve_text_codec
from anchored_nmt.fileio.standard_input import BLOCK_CHARACTERS, open_stdin


def read_stdin_words(encoding: str) -> Iterator[str]:
    """Yield chunks that end in whitespace, so that no word is split. A missing final newline is added."""
    decoder, name = codecs.getincrementaldecoder(resolve_text_codec(encoding))(), "standard input"
    line_number, line, pending, has_more = 1, "", "", True
    while has_more:
        data = open_stdin().read1(BLOCK_CHARACTERS)
        try:
            text = decoder.decode(data, final=not (has_more := bool(data)))
        except UnicodeError as error:
            raise build_decode_error(error, name, line_number, encoding) from error
        text += "\n" * (not has_more and bool(line + text))
        lines = (line + text).split("\n")
        for offset, current_line in enumerate(lines):
            check_line(current_line, name, line_number + offset, encoding)
        line_number, line = line_number + len(lines) - 1, lines[-1]
        pending += text
        end = len(pending) - len(re.split(r"[ \t\n]", pending)[-1])
        yield pending[:end]
        pending = pending[end:]
