"""The adapter for USFM, the scripture markup format. Markers, references and attributes are preserved."""

import re

from anchored_nmt.documents.inline import InlineCode, serialize_pieces, split_codes
from anchored_nmt.documents.paragraph_buffer import LineIndex, ParagraphBuffer
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.markup.tags import TagRole

_SPACE = r"(?:\r\n|[ \t\r\n])?"  # One space belongs to the marker before it.
_UNTIL_CLOSED = r"(?:(?!\\(?:v|c|{0})\s).){{0,5000}}?"
_TOKEN = re.compile(
    r"(?P<kept>\\(?:id|ide|usfm|sts|rem|restore|cp|r|mr|sr|toc3|toca3)\b(?:[ \t][^\r\n\\]*)?"
    rf"|\\[cv]\s+[^\s\\]+{_SPACE})"
    rf"|(?P<note>\\(?P<caller>f|fe|ef|x|ex)\s+[^\s\\]+{_SPACE})(?P<body>{_UNTIL_CLOSED.format('(?P=caller)')})"
    r"(?P<note_end>\\(?P=caller)\*)"
    r"|(?P<point>\\\+?(?P<reference>ca|va|vp|fv|fm|rq|ior|cat|xt)\s[^\\]*\\\+?(?P=reference)\*"
    r"|\\(?:fr|xo|xt)\s[^\\]*)"
    rf"|(?P<figure>\\fig\s)(?P<caption>[^\\|]*)(?P<figure_end>\|[^\\]*\\fig\*)"
    r"|(?P<milestone>\\[\w-]+\s*(?:\|[^\\]*)?\\\*)"
    r"|(?:\|[^\\|]*)?\\\+?(?P<close>[\w-]+)\*"
    rf"|\\\+?(?P<open>[a-z][\w-]*){_SPACE}"
    r"|(?P<text>(?:[^\\|]|\\[\\|~])+|.)",
    re.DOTALL,
)
_NOTE_PARTS = re.compile(r"f[a-z]{1,2}|x[a-z]{1,2}")
_BREAKS = re.compile(r"//|\r\n?|\n")


def rewrite_usfm(job: RewritePass) -> bytes:
    text = job.decode_text()
    if text.strip() and not re.search(r"\\(?:id|c|v|p|mt\d?)\s", text):
        raise job.build_error("has no USFM markers such as \\id or \\v; if it is plain text, name it .txt")
    text = re.sub(r"(\\ide[ \t]+)(?!(?i:utf-?8)|65001)[^\r\n\\]+", r"\1UTF-8", text)
    styles = {name for name in re.findall(r"\\\+?([\w-]+)\*", text) if not _NOTE_PARTS.fullmatch(name)}
    return job.encode_text(_rewrite_range(job, text, range(len(text)), styles, LineIndex(text)))


def _rewrite_range(job: RewritePass, text: str, part: range, styles: set[str], lines: LineIndex) -> str:
    """`styles` are the markers that enclose words. Any other starts a paragraph, a cell or a part of a note."""
    buffer = ParagraphBuffer(job, lambda pieces: serialize_pieces(pieces, _escape_usfm))
    for token in _TOKEN.finditer(text, part.start, part.stop):
        buffer.location, raw, name = lines.format_location(token.start()), token[0], token["open"] or token["close"]
        if token["text"]:
            parts = split_codes(raw, _BREAKS, lambda match: InlineCode(TagRole.WRAP, match[0]))
            buffer.add_pieces(raw, [_unescape_usfm(piece) if isinstance(piece, str) else piece for piece in parts])
        elif token["note"]:
            body = _rewrite_range(job, text, range(*token.span("body")), styles, lines)
            buffer.add_code(TagRole.STANDALONE, token["note"] + body + token["note_end"])
        elif token["figure"]:  # Before USFM 3, the caption is the sixth of seven fields.
            fields = (token["caption"] + token["figure_end"]).split("|")
            caption_index = 5 if len(fields) == 7 else 0
            start = token.start("caption") + sum(len(field) + 1 for field in fields[:caption_index])
            fields[caption_index] = _rewrite_range(
                job, text, range(start, start + len(fields[caption_index])), styles, lines
            )
            buffer.add_code(TagRole.STANDALONE, token["figure"] + "|".join(fields))
        elif token["milestone"]:
            buffer.add_code(TagRole.HIDDEN, raw)
        elif token["point"] and raw.endswith("*"):
            buffer.add_code(TagRole.STANDALONE, raw)
        elif name in styles:
            buffer.add_code(TagRole.OPENING if token["open"] else TagRole.CLOSING, raw, name=name)
        else:
            buffer.add_verbatim(raw)
    return buffer.finish_text()


def _unescape_usfm(text: str) -> str:
    return re.sub(r"\\([\\|~])|~", lambda match: match[1] or "\xa0", text)


def _escape_usfm(text: str) -> str:
    return re.sub(r"(?=[\\|~])", r"\\", text).replace("\xa0", "~")
