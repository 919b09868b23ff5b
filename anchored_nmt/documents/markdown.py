"""The Markdown adapter: CommonMark with GitHub's extensions, footnotes, formulas and front matter."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import unquote

import pyromark
from pyromark import Options

from anchored_nmt.documents.html import TEMPLATE, HtmlReader, build_template_code
from anchored_nmt.documents.inline import LINE_END, InlineCode, Piece, split_codes
from anchored_nmt.documents.paragraph_buffer import LineIndex, ParagraphBuffer
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.markup.tags import TagRole

_OPTIONS = (
    Options.ENABLE_FOOTNOTES
    | Options.ENABLE_GFM
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_MATH
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TABLES
    | Options.ENABLE_TASKLISTS
)
_EMPHASES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_STANDALONE = {"Code", "InlineMath", "DisplayMath", "FootnoteReference"}
_INLINE = {*_EMPHASES, *_STANDALONE, "Text", "Link", "Image", "InlineHtml", "SoftBreak", "HardBreak"}
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(?=[\w#\[])(?s:.*?)\n(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)")
_FIELD = re.compile(
    r"""^((?:title|subtitle|description|summary|lang)(?:: +| *= *))("[^"\\\n]*"|'[^'\n]*'|\w[^#\r\n]*)(?=\r?\n\S)""",
    re.MULTILINE,
)
_VERBATIM = re.compile(
    rf"{TEMPLATE.pattern}|\[\[[^\[\]]*\]\]|\[(?:!\w+|TOC|@[^\[\]]+)\]|(?:https?://|www\.)[^\s<>]*[\w/]"
)
_DIRECTIVES = ("!!! ", "??? ", ":::")  # The call-outs of site generators.
_TITLE = re.compile(r"""\s(["'])((?:(?!\1)[^\\]|\\.)*)\1\s*\)\Z""")
_SPECIAL = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|<(?![\s\d])|&(?=#?\w{1,32};)|(?<!\s)\$|\{(?=[#.])|#\Z")
_STARTS_BLOCK = re.compile(r"\A(\s*)(\d{1,9}(?=[.)](?:\s|\Z))|(?=[>#=]|[-+:](?:[-:\s]|\Z)))")


@dataclass(frozen=True)
class _Event:
    name: str
    edge: str  # Start, End, or nothing.
    value: Any
    start: int
    end: int


def rewrite_markdown(job: RewritePass) -> bytes:
    text = job.decode_text()
    front = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    translated_front = _FIELD.sub(lambda field: _translate_field(job, field), front)
    return job.encode_text(translated_front + _BodyRewriter(job, text, len(front)).rewrite_body())


def _translate_field(job: RewritePass, field: re.Match[str]) -> str:
    value = field[2][1:-1] if field[2][0] in "\"'" else field[2].rstrip()
    new = (
        job.target.choose_language_tag(value)
        if field[1].startswith("lang")
        else job.translate_text(value, "front matter")
    )
    return field[0] if new == value else field[1] + json.dumps(new, ensure_ascii=False)


def _parse_events(text: str, offset: int) -> Iterator[_Event]:
    """Yield the parser's events for `text[offset:]`, with byte ranges converted to character ranges."""
    data = text[offset:].encode()
    source = re.sub(r"\r(?!\n)", "\n", text[offset:])  # The parser takes a lone CR for a space.
    events: list[Any] = list(pyromark.events_with_range(source, options=_OPTIONS))
    byte_offsets = sorted({0, *(boundary for _, span in events for boundary in span.values())})
    sizes = (len(data[start:end].decode()) for start, end in pairwise(byte_offsets))
    character_offsets = dict(zip(byte_offsets, accumulate(sizes, initial=offset), strict=True))
    for event, span in events:
        name, value = _unpack_event(event)
        edge, (name, value) = (name, _unpack_event(value)) if name in ("Start", "End") else ("", (name, value))
        start = character_offsets[span["start"]]
        is_escaped = name == "Text" and text[max(0, start - 1) : start] == "\\"
        yield _Event(name, edge, value, start - is_escaped, character_offsets[span["end"]])


def _unpack_event(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


class _BodyRewriter:
    def __init__(self, job: RewritePass, text: str, start: int) -> None:
        self._job, self._text, self._cursor = job, text, start  # The text before `_cursor` has been consumed.
        self._events, self._lines = list(_parse_events(text, start)), LineIndex(text)
        self._buffer = ParagraphBuffer(job, _serialize_paragraph)
        self._html = HtmlReader(job, self._buffer)
        links = (event.value["dest_url"] for event in self._events if (event.edge, event.name) == ("Start", "Link"))
        self._fragments = {unquote(url[1:]) for url in links if url.startswith("#")}
        self._partners: dict[int, int] = {}
        open_indices = []
        for index, event in enumerate(self._events):
            if event.edge == "Start":
                open_indices.append(index)
            elif event.edge == "End":
                self._partners |= {open_indices[-1]: index, index: open_indices.pop()}

    def rewrite_body(self) -> str:
        index, inline = 0, False
        while index < len(self._events):
            event = self._events[index]
            self._buffer.location = self._lines.format_location(event.start)
            if event.name in _INLINE:
                if not inline:
                    self._html.add_verbatim(self._consume_text(event.start))
                    self._add_heading_anchor(index - 1)
                index = self._read_inline(index)
            elif event.edge == "Start" and event.name in ("CodeBlock", "HtmlBlock"):
                if event.name == "HtmlBlock":
                    self._read_html_block(index)
                index = self._partners[index]
            index, inline = index + 1, event.name in _INLINE
        self._html.add_verbatim(self._consume_text(len(self._text)))
        return self._html.finish_text()

    def _consume_text(self, end: int) -> str:
        start, self._cursor = self._cursor, max(self._cursor, end)
        return self._text[start : self._cursor]

    def _get_plain_text(self, index: int) -> str:
        children = self._events[index : self._partners[index]]
        return "".join(event.value or " " for event in children if event.name in ("Text", "Code", "SoftBreak"))

    def _add_heading_anchor(self, index: int) -> None:
        """Fragment links use a heading's source slug, so give a linked heading an explicit anchor."""
        heading = self._events[index]
        if (heading.edge, heading.name) == ("Start", "Heading") and not heading.value["id"]:
            slug = re.sub(r"[^\w -]", "", self._get_plain_text(index).strip().lower()).replace(" ", "-")
            if slug in self._fragments:
                self._html.add_pieces("", [InlineCode(TagRole.HIDDEN, f'<a id="{slug}"></a>')])

    def _read_html_block(self, index: int) -> None:
        lines = self._events[index + 1 : self._partners[index]]
        if lines and not any(self._text[a.end : b.start].strip() for a, b in pairwise(lines)):  # No "> " between them.
            start = lines[0].start
            self._html.add_verbatim(self._consume_text(start))
            self._html.read_html(
                self._consume_text(lines[-1].end), lambda offset: self._lines.format_location(start + offset)
            )

    def _read_inline(self, index: int) -> int:
        """Buffer the inline element that starts at event `index`, and return the index of its last event."""
        event, following = self._events[index], self._events[index + 1]
        if event.name == "Text":
            texts = [event.value]
            while self._events[index + 1].name == "Text":
                index += 1
                texts.append(self._events[index].value)
            raw = self._consume_text(self._events[index].end)
            if raw.startswith(_DIRECTIVES):
                self._html.add_verbatim(raw)
            else:
                self._html.add_pieces(
                    raw, split_codes("".join(texts), _VERBATIM, lambda match: _build_verbatim_code(match, raw))
                )
        elif event.name == "InlineHtml":
            self._html.read_html(self._consume_text(event.end), lambda _: self._buffer.location)
        elif event.name in ("SoftBreak", "HardBreak"):  # With the next line's indent or ">".
            end = following.start if following.name in _INLINE and following.edge != "End" else event.end
            self._add_code(TagRole.WRAP if event.name == "SoftBreak" else TagRole.BREAK, self._consume_text(end))
        elif event.name in _STANDALONE:
            raw = self._consume_text(event.end)
            self._add_code(TagRole.STANDALONE, raw, {"Code": event.value, "FootnoteReference": ""}.get(event.name, raw))
        elif event.edge == "End":
            self._add_code(TagRole.CLOSING, self._read_closing_markup(index), name=event.name)
        elif event.name == "Image":
            self._read_image(index)
            return self._partners[index]
        elif following.edge == "End" or (event.name == "Link" and event.value["link_type"] in ("Autolink", "Email")):
            self._add_code(TagRole.STANDALONE, self._consume_text(event.end), self._get_plain_text(index))
            return self._partners[index]
        else:
            self._add_code(TagRole.OPENING, self._consume_text(following.start), name=event.name)
        return index

    def _add_code(self, role: TagRole, raw: str | tuple[str, str], plain_text: str = "", name: str = "") -> None:
        """A tuple `raw` holds the markup for an unchanged paragraph, then the markup for a translated one."""
        unchanged, native = (raw, raw) if isinstance(raw, str) else raw
        self._html.add_pieces(unchanged, [InlineCode(role, native, plain_text, name)])

    def _read_closing_markup(self, index: int) -> tuple[str, str]:
        start, raw = self._events[self._partners[index]], self._consume_text(self._events[index].end)
        link_type = start.value["link_type"] if start.value else ""
        if link_type in ("Shortcut", "Collapsed"):  # Its text was also its label.
            return raw + self._consume_text(
                self._cursor + 2 * self._text.startswith("[]", self._cursor)
            ), f"][{start.value['id']}]"
        if link_type == "Inline" and start.value["title"] and (title := _TITLE.search(raw)):
            new = self._job.translate_text(start.value["title"], self._buffer.location)
            if new != start.value["title"]:
                quoted = re.sub(r'(?=["\\|&])', r"\\", new)
                raw = f'{raw[: title.start()]} "{quoted}")'
        return raw, raw

    def _read_image(self, index: int) -> None:
        last, description = self._partners[index], self._get_plain_text(index)
        new = self._job.translate_text(description, self._buffer.location)
        opening = self._consume_text(self._events[last - 1].end if last > index + 1 else self._events[index].start + 2)
        unchanged, closing = self._read_closing_markup(last)
        self._add_code(
            TagRole.STANDALONE, opening + unchanged if new == description else f"![{_escape_markdown(new)}{closing}"
        )


def _build_verbatim_code(match: re.Match[str], raw: str) -> InlineCode:
    """A template tag, wiki link or bare URL is escaped only if the source escaped it."""
    if match[0].startswith("{") and match[0] in raw:
        return build_template_code(match)
    is_url = match[0][0] in "hw"
    native = match[0] if match[0] in raw else html.escape(match[0]) if is_url else _escape_markdown(match[0])
    return InlineCode(TagRole.STANDALONE, native, match[0])


def _escape_markdown(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _serialize_paragraph(pieces: Sequence[Piece]) -> str:
    """Serialize `pieces`. Emphasis delimiters fail beside some punctuation; then HTML tags replace them."""
    delimiters = [
        (index, code) for index, code in enumerate(pieces) if isinstance(code, InlineCode) and code.name in _EMPHASES
    ]
    if not delimiters:
        return "".join(_iter_serialized_pieces(pieces, {}))
    parts = [*_iter_serialized_pieces(pieces, {}, bare=True), " "]
    expected = [(code.name, code.role is TagRole.OPENING) for _, code in delimiters]
    parsed = [(event.name, event.edge == "Start") for event in _parse_events("".join(parts).strip(), 0)]
    # Parsers disagree about ~~ inside a word.
    outside = (
        parts[index - 1][-1:] if code.role is TagRole.OPENING else parts[index + 1][:1]
        for index, code in delimiters
        if "~" in parts[index]
    )
    is_valid = expected == [delimiter for delimiter in parsed if delimiter[0] in _EMPHASES] and all(
        char in " .,;:!?" for char in outside
    )
    return "".join(_iter_serialized_pieces(pieces, {} if is_valid else _EMPHASES))


def _iter_serialized_pieces(pieces: Sequence[Piece], tags: dict[Any, str], bare: bool = False) -> Iterator[str]:
    """`tags` maps code names to HTML tags. `bare` omits line breaks, which carry the enclosing blocks' markup."""
    last, starts_line = "", True
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
        if isinstance(piece, str):
            text = _STARTS_BLOCK.sub(r"\1\2\\", _escape_markdown(piece)) if starts_line else _escape_markdown(piece)
            if last.endswith("]") and text[0] in "(:":  # It would make a link or a definition.
                text = "\\" + text
            if text.endswith("!") and isinstance(following, InlineCode) and following.native.startswith("["):
                text = text[:-1] + "\\!"
        elif piece.name in tags:
            text = f"<{'/' * (piece.role is TagRole.CLOSING)}{tags[piece.name]}>"
        else:
            text = " " if bare and piece.role in (TagRole.BREAK, TagRole.WRAP) else piece.native
        last, starts_line = text, isinstance(piece, InlineCode) and bool(re.search(LINE_END, piece.native))
        yield text
