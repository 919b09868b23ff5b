"""The HTML adapter, for whole pages and for HTML inside Markdown."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import pairwise

from anchored_nmt.documents.inline import InlineCode, Piece, serialize_pieces, split_codes
from anchored_nmt.documents.paragraph_buffer import LineIndex, ParagraphBuffer
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.markup.tags import TagRole
from anchored_nmt.text.codes import get_primary_code

_INLINE = {
    *("a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "data", "del", "dfn", "em", "font", "i", "ins"),
    *("mark", "nobr", "q", "ruby", "s", "small", "span", "strike", "strong", "sub", "sup", "time", "u"),
}
_STANDALONE = {"embed", "img", "input", "wbr"}
_VOID = _STANDALONE | {"area", "base", "br", "col", "hr", "link", "meta", "param", "source", "track"}
_VERBATIM_INLINE = {"code", "kbd", "math", "rp", "rt", "samp", "svg", "tt", "var"}
_VERBATIM = _VERBATIM_INLINE | {"pre", "script", "style", "textarea"}
_PARAGRAPH_ENDS = {"p", "li", "td", "th", "dd", "dt", "div", "body", "h1", "h2", "h3", "h4", "h5", "h6"}
_TRANSLATABLE_ATTRIBUTES = {"alt", "title", "placeholder", "label", "summary", "aria-label", "aria-description"}
_META_TEXT = re.compile(r"(og:|twitter:)?(title|description|keywords|image:alt)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/=>]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
_CHARSET = re.compile(r"""(charset\s*=\s*["']?)([\w.:-]+)""", re.IGNORECASE)
_DECLARED_ENCODING = re.compile(
    rb"""<(?:meta[^<>]{0,200}charset|\?xml[^<>]{0,200}encoding)\s*=\s*["']?([\w.:-]+)""", re.I
)
TEMPLATE = re.compile(r"\{\{[^{}]*\}\}|\{%[^{}]*%\}")


def rewrite_html(job: RewritePass) -> bytes:
    declared = _DECLARED_ENCODING.search(job.data)
    text = job.decode_text(declared[1].decode() if declared else None)
    buffer, lines = ParagraphBuffer(job, lambda pieces: serialize_pieces(pieces, escape_html)), LineIndex(text)
    reader = HtmlReader(job, buffer)
    reader.read_html(text, lines.format_location)
    page = re.sub(r"""\A(<\?xml[^<>]*encoding\s*=\s*["'])(?!(?i:utf-8))[\w.:-]+""", r"\1UTF-8", reader.finish_text())
    # A browser takes a page that names no encoding for Latin-1, unless it starts with a byte order mark.
    newly_utf8 = not page.isascii() and (text.isascii() or text.encode() != job.data)
    return job.encode_text(page, add_bom=reader.is_page and not declared and newly_utf8)


def escape_html(text: str) -> str:
    return html.escape(text, quote=False)


def build_template_code(match: re.Match[str]) -> InlineCode:
    is_variable = match[0].startswith("{{")
    return InlineCode(TagRole.STANDALONE, match[0], match[0] if is_variable else "", ordered=not is_variable)


@dataclass(frozen=True)
class _Token:
    kind: str  # start, end, empty (as in <br/>), text, comment, unfinished or other.
    tag: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


class _Tokeniser(HTMLParser):
    """Records each token with its start position."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens: list[tuple[tuple[int, int], _Token]] = []

    def _record_token(self, kind: str, tag: str = "", attributes: list[tuple[str, str | None]] | None = None) -> None:
        values = {name: value or "" for name, value in attributes or []}
        self.tokens.append((self.getpos(), _Token(kind, tag, values)))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._record_token("start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._record_token("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._record_token("end", tag)

    def handle_data(self, data: str) -> None:
        self._record_token("text")

    def handle_comment(self, data: str) -> None:
        self._record_token("comment")

    def handle_pi(self, data: str) -> None:
        self._record_token("other")

    handle_decl = handle_pi  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        return self.parse_bogus_comment(i)  # As browsers do. The base class raises on an unknown section.


def _iter_tokens(text: str) -> Iterator[tuple[int, str, _Token]]:
    tokeniser = _Tokeniser()
    # The appended "<" flushes the parser's buffered text. An unterminated tag or comment remains unparsed.
    tokeniser.feed(text + "<")
    tokeniser.tokens.append((tokeniser.getpos(), _Token("unfinished")))
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    starts = [line_starts[line - 1] + column for (line, column), _ in tokeniser.tokens]
    if starts[0]:
        yield 0, text[: starts[0]], _Token("other")
    for (start, end), (_, token) in zip(pairwise([*starts, len(text)]), tokeniser.tokens, strict=True):
        if start < end:
            yield start, text[start:end], token


class HtmlReader:
    """Feeds HTML to a ParagraphBuffer. An untranslatable element is collected whole, as one inline code."""

    def __init__(self, job: RewritePass, buffer: ParagraphBuffer) -> None:
        self.is_page = False
        self._job, self._buffer, self._language = job, buffer, ""
        self._verbatim_tag, self._verbatim_location, self._depth = "", "", 0
        self._verbatim_parts: list[str] = []
        self._plain_parts: list[str] = []

    def read_html(self, text: str, format_location: Callable[[int], str]) -> None:
        for start, raw, token in _iter_tokens(text):
            self._buffer.location = format_location(start + len(raw) - len(raw.lstrip()))
            if token.kind == "unfinished" and not self._depth and raw.strip("< \t\r\n"):
                self._job.notices.append(
                    f"A tag or comment on {self._buffer.location} never ends, so the rest is left."
                )
            if token.kind == "end" and token.tag in _PARAGRAPH_ENDS:
                self.end_paragraph()
            if self._depth and self._verbatim_tag == "p" and token.tag in _PARAGRAPH_ENDS and raw.lower() != "</p>":
                self._flush_verbatim()  # Its end tag may be left out.
            if self._depth:
                self._collect_verbatim(raw, token)
            elif token.kind == "text":
                parts = split_codes(raw, TEMPLATE, build_template_code)
                self._buffer.add_pieces(raw, [html.unescape(part) if isinstance(part, str) else part for part in parts])
            elif not token.tag:
                self._buffer.add_code(
                    TagRole.HIDDEN if token.kind == "comment" else TagRole.STANDALONE, raw, ordered=True
                )
            else:
                self._handle_tag(raw, token)

    def add_pieces(self, raw: str, pieces: list[Piece]) -> None:
        """Add content that the Markdown parser found between HTML tags."""
        if self._depth:
            self._verbatim_parts.append(raw)
            self._plain_parts += [piece for piece in pieces if isinstance(piece, str)]
        else:
            self._buffer.add_pieces(raw, pieces)

    def end_paragraph(self) -> None:
        """Close any unterminated verbatim inline element."""
        if self._depth and self._verbatim_tag in (_INLINE | _VERBATIM_INLINE) - {"svg", "math"}:
            self._flush_verbatim()

    def add_verbatim(self, raw: str) -> None:
        self.end_paragraph()
        (self._verbatim_parts.append if self._depth else self._buffer.add_verbatim)(raw)

    def finish_text(self) -> str:
        if self._depth:
            self._job.notices.append(
                f"The <{self._verbatim_tag}> on {self._verbatim_location} never ends, so the rest is left."
            )
        self._flush_verbatim()
        return self._buffer.finish_text()

    def _handle_tag(self, raw: str, token: _Token) -> None:
        tag, untranslated = token.tag, self._is_untranslated(token)
        if token.kind != "end" and not untranslated and tag not in _VERBATIM - {"textarea"}:
            raw = self._rewrite_attributes(raw, token)
        if token.kind == "start" and tag not in _VOID and (tag in _VERBATIM or untranslated):
            self._verbatim_tag, self._verbatim_location = tag, self._buffer.location
            self._collect_verbatim(raw, token)
        elif tag == "br":
            self._buffer.add_code(TagRole.BREAK, raw)
        elif tag in _INLINE and token.kind != "empty":
            self._buffer.add_code(TagRole.OPENING if token.kind == "start" else TagRole.CLOSING, raw, name=tag)
        elif tag in _STANDALONE | _INLINE:
            self._buffer.add_code(TagRole.HIDDEN if tag == "wbr" else TagRole.STANDALONE, raw)
        else:
            self._buffer.add_verbatim(raw)

    def _is_untranslated(self, token: _Token) -> bool:
        """Ignore translate="no" on <html> and <body>: it is meant for browsers, and the user asked to translate."""
        get = token.attributes.get
        is_excluded = get("translate", "").lower() == "no" or "notranslate" in get("class", "").split()
        is_foreign = (
            token.tag in _INLINE
            and self._language
            and get("lang")
            and get_primary_code(get("lang", "")) != self._language
        )
        return bool(is_excluded or is_foreign) and token.tag not in ("html", "body")

    def _collect_verbatim(self, raw: str, token: _Token) -> None:
        self._verbatim_parts.append(raw)
        if token.kind == "text":
            self._plain_parts.append(html.unescape(raw))
        elif token.tag == self._verbatim_tag:
            self._depth += {"start": 1, "end": -1}.get(token.kind, 0)
            if not self._depth:
                self._flush_verbatim()

    def _flush_verbatim(self) -> None:
        raw, plain_text = "".join(self._verbatim_parts), "".join(self._plain_parts).strip()
        self._verbatim_parts, self._plain_parts, self._depth = [], [], 0
        if raw and self._verbatim_tag in _INLINE | _VERBATIM_INLINE:
            self._buffer.add_code(
                TagRole.STANDALONE, raw, "" if self._verbatim_tag in ("rp", "rt", "svg") else plain_text
            )
        elif raw:
            self._buffer.add_verbatim(raw)

    def _rewrite_attributes(self, raw: str, token: _Token) -> str:
        changes = self._compute_attribute_changes(token)
        if not changes:
            return raw

        def replace_attribute(match: re.Match[str]) -> str:
            name = match[1].lower()
            return f'{match[1]}="{_escape_attribute(changes.pop(name))}"' if name in changes else match[0]

        raw = _ATTRIBUTE.sub(replace_attribute, raw)
        end = len(raw) - (2 if token.kind == "empty" else 1)
        return raw[:end] + "".join(f' {name}="{value}"' for name, value in changes.items()) + raw[end:]

    def _compute_attribute_changes(self, token: _Token) -> dict[str, str]:
        tag, old, target = token.tag, token.attributes, self._job.target
        names = set(_TRANSLATABLE_ATTRIBUTES)
        if tag == "input" and old.get("type", "").lower() in ("button", "reset", "submit") and "name" not in old:
            names.add("value")  # A named button's value is submitted to the server.
        if tag == "meta" and _META_TEXT.fullmatch(old.get("name") or old.get("property", "")):
            names.add("content")
        new = {name: self._translate_attribute(value) for name, value in old.items() if name in names}
        if tag == "html":
            self.is_page, self._language = True, get_primary_code(old.get("lang") or old.get("xml:lang") or "")
        if "hreflang" not in old:
            new |= {name: target.choose_language_tag(old[name]) for name in ("lang", "xml:lang") if name in old}
        if tag == "html" and "lang" not in old and "xml:lang" not in old:
            new["lang"] = target.choose_language_tag(None)
        if target.direction and (old.get("dir", "").lower() in ("ltr", "rtl") or tag == "html"):
            new["dir"] = target.direction
        if tag == "meta":
            new |= self._compute_meta_changes(old)
        return {name: value for name, value in new.items() if value != old.get(name)}

    def _compute_meta_changes(self, old: dict[str, str]) -> dict[str, str]:
        header, content = old.get("http-equiv", "").lower(), old.get("content", "")
        if header == "content-language":
            return {"content": self._job.target.choose_language_tag(content)}
        if header == "content-type" and "utf-8" not in content.lower():
            return {"content": _CHARSET.sub(r"\1utf-8", content)}
        return {"charset": "utf-8"} if old.get("charset", "utf-8").lower() != "utf-8" else {}

    def _translate_attribute(self, value: str) -> str:
        return serialize_pieces(
            self._job.translate_paragraph(split_codes(value, TEMPLATE, build_template_code), self._buffer.location)
            or [value]
        )


def _escape_attribute(value: str) -> str:
    return escape_html(value).replace('"', "&quot;")
