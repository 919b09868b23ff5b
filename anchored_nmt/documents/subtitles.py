"""The SRT and WebVTT adapters. Only cue text changes; numbers, timings, settings, notes and styles are preserved."""

import html
import re
from collections.abc import Callable
from itertools import groupby

from anchored_nmt.documents.html import escape_html
from anchored_nmt.documents.inline import LINE_END, InlineCode, serialize_pieces, split_codes
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.markup.tags import TagRole

_TIMING = re.compile(r"\s*(?:\d+:)?\d+:\d+(?:[.,:]\d+)?\s*-->\s*\d")
_DASH = r"[-‐–—](?![-\d]) ?"
_SHARED = (
    rf"(?P<wrap>{LINE_END})"
    rf"|(?P<speaker>(?:^|(?<=[\r}}])|(?<=<[ibu]>)|(?<=[.!?…] )){_DASH})"
    r"|(?P<point><\d[\d:.]+>|\{\\[^{}]*\}|<rt>[^<]*</rt>)"
)
_SRT = re.compile(rf"{_SHARED}|<(?P<end>/?)(?P<tag>[bius]|font)(?:\s[^<>]*)?>", re.IGNORECASE | re.MULTILINE)
_VTT = re.compile(rf"{_SHARED}|<(?P<end>/?)(?P<tag>[a-z]+)(?:[.\s][^<>]*)?>", re.IGNORECASE | re.MULTILINE)


def rewrite_srt(job: RewritePass) -> bytes:
    return job.encode_text(_rewrite_cues(job, job.decode_text(), _SRT, str, escape_srt))


def rewrite_vtt(job: RewritePass) -> bytes:
    text = job.decode_text()
    if not text.lstrip().startswith("WEBVTT"):
        raise job.build_error("does not start with WEBVTT; if it is an SRT file, name it .srt", "line 1")
    header = re.compile(r"\A(WEBVTT.*\n(?:\w+:.*\n)*?Language: *)([\w-]+)")
    text = header.sub(lambda match: match[1] + job.target.choose_language_tag(match[2]), text)
    return job.encode_text(_rewrite_cues(job, text, _VTT, html.unescape, escape_html))


def escape_srt(text: str) -> str:
    """SRT has no escapes, so an invisible word joiner (U+2060) keeps text from parsing as a tag or a timing."""
    return re.sub(r"(?i)<(?=/?(?:[bius]|font|rt)\b|\d[\d:.]+>)|\{(?=\\)|--(?=>)", "\\g<0>\u2060", text)


def _rewrite_cues(
    job: RewritePass, text: str, markup: re.Pattern[str], unescape: Callable[[str], str], escape: Callable[[str], str]
) -> str:
    lines = re.findall(rf"[^\r\n]*(?:{LINE_END})|[^\r\n]+", text)
    if text.strip() and markup is _SRT and not any(map(_TIMING.match, lines)):
        raise job.build_error("has no timings such as 00:00:01,000 --> 00:00:04,000; if it is plain text, name it .txt")
    parts, line_number = [], 1
    for is_cue_text, group in groupby(
        zip(_find_cue_lines(lines, markup is _SRT), lines, strict=True), lambda pair: pair[0]
    ):
        cue = [line for _, line in group]
        translation = None
        if is_cue_text:
            pieces = split_codes("".join(cue), markup, _build_code)
            translation = job.translate_paragraph(
                [unescape(p) if isinstance(p, str) else p for p in pieces], f"line {line_number}"
            )
        parts.append(serialize_pieces(translation, escape) if translation else "".join(cue))
        line_number += len(cue)
    return "".join(parts)


def _find_cue_lines(lines: list[str], is_srt: bool) -> list[bool]:
    """Return whether each line is cue text. SRT files may have blank lines inside a cue, and none after it."""
    is_cue_text, in_cue = [], False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        timing = bool(_TIMING.match(line))
        in_cue = timing or (in_cue and (is_srt or bool(line.strip("\r\n"))))
        is_cue_number = line.strip().isdigit() and _TIMING.match(following)
        is_cue_text.append(in_cue and not timing and not is_cue_number and bool(line.strip()))
    return is_cue_text


def _build_code(match: re.Match[str]) -> InlineCode:
    if match["tag"] and match["tag"] != "v":
        return InlineCode(TagRole.CLOSING if match["end"] else TagRole.OPENING, match[0], name=match["tag"].lower())
    return InlineCode(TagRole.WRAP if match["wrap"] else TagRole.HIDDEN if match["point"] else TagRole.BREAK, match[0])
