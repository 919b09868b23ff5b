"""Scanning a line into its prose and its markup: tags, quotes, brackets and list markers."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import regex

from anchored_nmt.markup.literals import ABBREVIATION, CODE, ENTITY, LITERAL, build_mask
from anchored_nmt.markup.tags import InlineTag, TagRole, match_tag_pairs
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import JOINER, MASK, find_unspaced, normalise_text

# Inserted into prose only: a forced sentence boundary, and a word boundary that only a tag indicates.
BREAK, WORD_BOUNDARY = "\n", "\x1f"

_BLOCK = re.compile(
    "address|article|aside|blockquote|body|button|caption|d[dlt]|details|div|figcaption|figure|footer|form|h[1-6r]|head"
    "|header|html|label|legend|li|main|nav|[ou]l|option|p|section|select|summary|table|tbody|t[dhr]|tfoot|thead|title"
)
_CLOSERS = {
    **{'"': '"”', "“": '”"', "„": '“”"', "”": "”", "«": "»", "»": "«»", "‹": "›", "›": "‹"},
    **{"'": "'’", "‘": "’'", "‚": "‘’"},
    **dict(zip("([（［「『《〈【〔༼", ")]）］」』》〉】〕༽", strict=True)),
}
_APOSTROPHES = "'‘’‚"
QUOTES = '"“”„«»‹›「」『』《》〈〉'
BRACKETS = "()[]（）［］【】〔〕༼༽"
_ONLY_OPEN, _ONLY_CLOSE = "([（［「『《〈【〔༼„", ")]）］」』》〉】〕༽"
_MAX_UNCLOSED = 8  # Unmatched openers to skip when matching a closer.

_TIME = r"\d{1,2}(?::\d\d){1,2}(?:[.,]\d{1,3})?"
_ITEM = r"(?:\d{1,3}(?:\.\d{1,3})*+|[a-zA-Zа-я]|[ivx]{2,5}|[IVX]{2,5})"
_VERSE = r"\d{1,3}[:.]\d{1,3}[a-z]?(?:[-–]\d{1,3})?"
_LINE_PREFIX = regex.compile(
    rf"""\s*+(?:
        (?:\#{{1,6}} | >++ | [*+] | [-–—](?!\ \d) | -(?=\ \d++[\ .)]) | ={{2,6}} | //++
          | \[[\ xX]\] | \[\^?\w{{1,20}}\]:
          | {_ITEM}[.)] | \({_ITEM}\) | \[\d{{1,3}}\] | (?:\d{{1,3}}(?:[.:]\d{{1,3}})++|{_TIME})(?=\s++[\p{{Lu}}\t])
          | [\[(]?{_TIME}\ ?(?:-->|[-–])\ ?{_TIME}(?:[\])]|(?=\s*+(?:$|\P{{Ll}}))) | [\[(]{_TIME}[\])]
          | \[?\d{{4}}-\d\d-\d\d[T\ ]{_TIME}Z?\]?
          | (?:\d\ ?)?\p{{L}}++\.?\ ?{_VERSE}(?=\t) | [A-Z1-4][A-Z]{{2}}\ {_VERSE}(?!\ \p{{Ll}})
          | \\[cv]\ \d++(?:-\d++)? | \\[a-z]{{1,4}}\d?
        )(?=\s|$|</|<\w+/>)
      | [•◦▪▫‣⁃●○■□►▶➢➤✓✔·・] | \d{{1,3}}[、．](?!\d) | （\d{{1,3}}） | -(?=\p{{Lu}}\p{{Ll}}) | (?:```|~~~)[\w+-]*+$
    )""",
    regex.VERBOSE | regex.V1,
)
_PARTIAL_LINE_PREFIX = regex.compile(
    rf"\s*(?:[\[(]?{_TIME}(?: (?:-->|[-–]))?|[A-Z1-4][A-Z]{{2}}|\\[cv]|\[|\[?\d{{4}}-\d\d-\d\d)"
)
_ATTRIBUTES = r"""(?:\s(?:[^<>"']++|"[^"]{0,5000}+"|'[^']{0,5000}+'|["'])*+)?"""
_MARKUP = regex.compile(
    rf"""(?P<literal>{CODE})
    | (?P<note>(?<=\p{{L}}\p{{Ll}}{{2}}|\p{{L}}[.,;:!?”"])
        (?:<(?P<raised>\w++){_ATTRIBUTES}>[\d,*†–-]{{1,9}}</(?P=raised)>(?!\w) | \[\^?\d{{1,3}}\](?![(\[]\D))
      | <!--.{{0,5000}}?--> | <[!?][A-Za-z\[][^<>]*+> | \{{\\[^{{}}]*+\}})
    | (?P<tag></?(?:(?P<name>[A-Za-z][\w.-]*+(?::[\w.-]++)?){_ATTRIBUTES} | (?P<name>\d{{1,2}})\ ?)/?>
      | \[/?(?P<name>[biusBIUS]|url|color|size|quote)(?:=[^\[\]]*+)?\](?!\())
    | (?P<space>(?:&nbsp;|&\#160;|&\#x[aA]0;|\\[nrtN](?![a-z]*+[\\{{.]\w))++)
    | (?P<wall>\t++ | (?<!\S)\|++(?!\S) | ^\| | \|$ | (?<=\s)(?:\#++|={{2,6}})$)
    | (?P<entity>{ENTITY})
    | (?P<literal>{LITERAL} | \\[A-Za-z]++(?:\{{[^{{}}]*+\}})*+ | \\[*_`\[\]\#$%&])
    | (?P<abbreviation>{ABBREVIATION})
    | (?P<link>\]\((?:[^()\s]|\([^()\s]*+\))*+(?:\ "[^"]*+")?\) | \]\[[\w-]*+\])
    | (?P<emphasis>(?<!\*)\*{{1,3}}+(?!\*) | (?<!_)_{{1,3}}+(?!_) | ~~)
    | (?P<quote>(?<![^\s(\[>'’])[«‹][\ \xa0\u202f] | [\ \xa0\u202f][»›](?!\w) | !\[ | \\"
      | [{regex.escape(QUOTES + BRACKETS)}] | (?<!\w)[{_APOSTROPHES}] | [{_APOSTROPHES}](?!\w))
    """,
    regex.VERBOSE | regex.V1,
)
# Each match of _MARKUP is in a word that matches this, which is far quicker to search for.
_PREFILTER = re.compile(
    rf"[<{{%$&*_~`\\/@#|=\t{MASK}{re.escape(QUOTES + BRACKETS)}]|[.:][^\W\d]|--|[Nn]o\.\s?\d"
    r"|\d\s(?:[kcmµμndMGT°]\w\w?|m[²³]|[ghlLm]|[apAP][mM])\b"
    rf"|[{_APOSTROPHES}](?:(?!\w)|(?<!\w.))"
)
_BEFORE_NOON = re.compile(r"[\d:.–-]+\sam", re.IGNORECASE)
_NUMBERED_TAG = re.compile(r"</?([a-z]\d+)>")
_LINE_ENDS = re.compile("[\n-\r\x1c-\x1f\x85\u2028\u2029]")
_LAST_WORD, _FIRST_WORD = regex.compile(r"(?r)[\w'’]{1,40}$"), regex.compile(r"[\w'’]{1,40}")
_MISSING_SPACE = regex.compile(rf"[\w{MASK}][.!?]\p{{Lu}}|[\w{MASK}][,;:!?]\p{{L}}|.\p{{Ll}}\p{{Lu}}")
_AFTER_SENTENCE = regex.compile(r"(?:</\w+>|[\p{Pe}\p{Pf}\"*_])*+\s*+(?:$|(\p{Lu}\w*+))")


@dataclass(frozen=True)
class ScannedLine:
    prose: str  # With a mask for each literal.
    tags: list[InlineTag] = field(default_factory=list)  # Pairs are properly nested.
    literals: dict[str, str] = field(default_factory=dict)  # By mask.
    entities: dict[int, str] = field(default_factory=dict)  # Entities that encoded a letter, by code point.


@dataclass(frozen=True)
class _MarkupToken:
    kind: str  # A group of _MARKUP.
    start: int
    end: int
    tag: InlineTag
    name: str = ""  # A tag's name, or a quote's decoded character.


class Scanner:
    def __init__(self, language: Language, is_headword: Callable[[str], bool]) -> None:
        self._language, self._is_headword = language, is_headword

    def scan_line(self, line: str) -> ScannedLine:
        return self._scan_text(line, at_start=True, is_whole=True, mask_count=0)

    def scan_part(self, text: str, at_start: bool, mask_count: int) -> ScannedLine:
        """Scan part of a line that has `mask_count` masks before `text`. A tag's partner may be outside it."""
        return self._scan_text(text, at_start, False, mask_count)

    def _scan_text(self, line: str, at_start: bool, is_whole: bool, mask_count: int) -> ScannedLine:
        line = replace_line_breaks(line)
        if not (tokens := list(self._find_tokens(line, at_start))):
            return ScannedLine(normalise_text(line))
        _pair_tags(tokens)
        _pair_quotes(tokens, line)
        return self._insert_word_boundaries(*self._extract_prose(line, tokens, is_whole, mask_count))

    def _find_tokens(self, line: str, at_start: bool) -> Iterator[_MarkupToken]:
        position = 0
        match = _find_next_markup(line, 0)
        while True:
            if at_start and (prefix := _LINE_PREFIX.match(line, position)):
                yield _MarkupToken("wall", position, position := prefix.end(), InlineTag(prefix[0], TagRole.BREAK))
                continue
            if match and match.start() < position:
                match = _find_next_markup(line, position)
            if not match:
                return
            token = self._classify_match(match)
            is_next = at_start and not line[position : match.start()].strip()
            at_start = token.tag.role is TagRole.BREAK or (is_next and token.kind in ("tag", "note"))
            position = match.end()
            yield from _split_at_tags(token) if token.kind == "literal" else [token]

    def _classify_match(self, match: regex.Match[str]) -> _MarkupToken:
        kind, text, line, (start, end) = match.lastgroup or "", match[0], match.string, match.span()
        name = (match["name"] or "").lower()
        if kind == "entity":
            name = html.unescape(text)
            inside = line[start - 1 : start].isalpha(), line[end : end + 1].isalpha()
            if len(name) == 1 and ((name.isalpha() and any(inside)) or (name in _APOSTROPHES and all(inside))):
                kind = "letter"
            else:
                kind = "quote" if len(name) == 1 and name in QUOTES + _APOSTROPHES else "literal"
        elif kind in ("quote", "link", "emphasis"):
            name = {"quote": text.strip()[-1], "link": "]", "emphasis": text}[kind]
            if text in _APOSTROPHES and self._is_part_of_word(line, start):
                kind = "text"
        elif kind == "abbreviation" and self._is_headword(text):
            kind = "text"
        elif kind == "literal" and _BEFORE_NOON.fullmatch(text) and self._language.primary_code != "en":
            kind = "text"  # In German, am is a preposition.
        elif name == "br" or (kind == "space" and "\\" in text):
            kind = "space" if line[end : end + 9].lstrip()[:1].islower() and "t" not in text else "wall"
        return _MarkupToken(
            kind,
            start,
            end,
            InlineTag(text, TagRole.BREAK if kind == "wall" or _BLOCK.fullmatch(name) else TagRole.STANDALONE),
            name,
        )

    def _is_part_of_word(self, line: str, position: int) -> bool:
        """Return whether the apostrophe at `position` is a glottal stop or an elision."""
        before, after = _get_word_before(line, position), _get_word_after(line, position + 1)
        words = self._language.tokeniser.split_chunk(before + line[position] + after)
        return len(words[-1 if before else 0].strip(JOINER)) > 1

    def _extract_prose(
        self, line: str, tokens: list[_MarkupToken], is_whole: bool, mask_count: int
    ) -> tuple[list[str], ScannedLine]:
        """Return the prose before each tag and after the last, and a ScannedLine of the tags, literals and entities."""
        scanned_line, position = ScannedLine(""), 0
        segments: list[list[str]] = [[]]
        for token in tokens:
            parts, text, between = segments[-1], token.tag.text, normalise_text(line[position : token.start])
            kind, position = token.kind, token.end
            is_weak = kind == "emphasis" or (kind == "quote" and token.name in _APOSTROPHES)
            if is_weak and not token.tag.partner and (is_whole or not any(_check_flanking(token, line))):
                kind = "literal" if text[0] == "&" else "text"
            if kind in ("literal", "abbreviation"):
                if parts and parts[-1] in scanned_line.literals and between in ("", *"-/:=+×"):  # %d%%, {day}/{month}
                    scanned_line.literals[parts[-1]] += between + text
                    continue
                scanned_line.literals[masked := build_mask(text, mask_count + len(scanned_line.literals))] = text
                parts += [between, masked]
                if kind == "abbreviation" and is_whole and self._ends_sentence(line, token.end):
                    parts.append(".")
            elif kind == "letter":
                scanned_line.entities[ord(token.name)] = text
                parts += [between, token.name]
            elif kind == "text":
                parts += [between, text]
            else:
                parts.append(between)
                segments.append(
                    [BREAK if token.tag.role is TagRole.BREAK else WORD_BOUNDARY if kind == "space" else ""]
                )
                scanned_line.tags.append(token.tag)
        segments[-1].append(normalise_text(line[position:]))
        return list(map("".join, segments)), scanned_line

    def _ends_sentence(self, line: str, position: int) -> bool:
        after = _AFTER_SENTENCE.match(line, position)
        return bool(after and (not after[1] or self._language.is_function_word(after[1])))

    def _insert_word_boundaries(self, segments: list[str], scanned_line: ScannedLine) -> ScannedLine:
        """Join `segments` and set the tag offsets, adding a WORD_BOUNDARY where only tags separate two words."""
        offset, tail, group = 0, "", list[InlineTag]()
        for index, segment in enumerate(segments):
            if segment and group:
                if self._separates_words(tail, segment, group):
                    segments[index] = segment = WORD_BOUNDARY + segment
                group = []
            offset, tail = offset + len(segment), (tail + segment[-40:])[-40:]
            if index < len(scanned_line.tags):
                scanned_line.tags[index].offset = offset
                group.append(scanned_line.tags[index])
        return ScannedLine("".join(segments), scanned_line.tags, scanned_line.literals, scanned_line.entities)

    def _separates_words(self, before: str, after: str, tags: list[InlineTag]) -> bool:
        if not before or before[-1].isspace() or after[0].isspace() or find_unspaced(before[-1] + after[0]):
            return False
        left, right = _get_word_before(before, len(before)), _get_word_after(after, 0)
        is_single = any(tag.role is TagRole.STANDALONE for tag in tags)
        if (
            left
            and right
            and self._is_known(left + right)
            and not (left[-1].islower() and right.istitle() and is_single)
        ):
            return False
        if _MISSING_SPACE.match(before[-2:].rjust(2) + after[0]) or (MASK in before[-1] + after[0] and (left or right)):
            return True
        if not left or not right or right[0] in _APOSTROPHES or left[-1] in _APOSTROPHES:
            return False
        return all(self._is_known(word) if len(word) > 1 else is_single for word in (left, right)) or (
            is_single and left[-1].isdigit() != right[0].isdigit()
        )

    def _is_known(self, word: str) -> bool:
        return word[0].isalpha() and (self._language.get_count(word) > 0 or self._is_headword(word))


def replace_line_breaks(text: str) -> str:
    """Return `text` with a space for each character that some programs treat as a line break."""
    return text if text.isprintable() else _LINE_ENDS.sub(" ", text)


def may_be_line_prefix(text: str) -> bool:
    """Return whether more words could extend `text` into a timestamp, a verse reference or a checkbox."""
    return bool(_PARTIAL_LINE_PREFIX.fullmatch(text))


def _find_next_markup(line: str, position: int) -> regex.Match[str] | None:
    candidate = _PREFILTER.search(line, position)
    return _MARKUP.search(line, max(position, line.rfind(" ", position, candidate.start()))) if candidate else None


def _split_at_tags(literal: _MarkupToken) -> Iterator[_MarkupToken]:
    """Split `literal` at numbered tags, since a word processor may change formatting inside a placeholder."""
    text, position = literal.tag.text, 0
    tags = list(_NUMBERED_TAG.finditer(text)) if text[0] not in "`<" else []
    for tag in [*tags, None]:
        if part := text[position : tag.start() if tag else None]:
            yield _MarkupToken("literal", start := literal.start + position, start + len(part), InlineTag(part))
        if tag:
            yield _MarkupToken("tag", literal.start + tag.start(), literal.start + tag.end(), InlineTag(tag[0]), tag[1])
            position = tag.end()


def _get_word_before(text: str, position: int) -> str:
    match = _LAST_WORD.search(text[max(0, position - 40) : position])
    return match[0] if match else ""


def _get_word_after(text: str, position: int) -> str:
    match = _FIRST_WORD.match(text, position)
    return match[0] if match else ""


def _link_partners(opener: InlineTag, closer: InlineTag) -> None:
    opener.role, opener.partner, closer.role, closer.partner = TagRole.OPENING, closer, TagRole.CLOSING, opener


def _pair_tags(tokens: list[_MarkupToken]) -> None:
    """A tag that has no partner, or that crosses another pair, stays single."""
    tags = (
        (match.tag, match.name, match.tag.text[1] == "/")
        for match in tokens
        if match.kind == "tag" and match.tag.role is not TagRole.BREAK and not match.tag.text.endswith("/>")
    )
    for opener, closer in match_tag_pairs(tags):
        _link_partners(opener, closer)


def _pair_quotes(tokens: list[_MarkupToken], line: str) -> None:
    """Pair quotes, brackets and Markdown delimiters, inside each pair of tags."""
    scopes: list[list[_MarkupToken]] = [[]]
    for token in tokens:
        if token.kind == "tag" and token.tag.partner:
            scopes.append([]) if token.tag.role is TagRole.OPENING else scopes.pop()
        elif token.kind in ("quote", "link", "emphasis"):
            stack, (opens, closes) = scopes[-1], _check_flanking(token, line)
            if token.kind == "quote" and token.name not in _APOSTROPHES:
                token.tag.plain_text = token.name
            nearest = range(len(stack) - 1, max(-1, len(stack) - 1 - _MAX_UNCLOSED), -1)
            depth = next(
                (
                    index
                    for index in nearest
                    if token.name in tuple(_CLOSERS.get(stack[index].name, [stack[index].name]))
                ),
                None,
            )
            if closes and depth is not None:
                _link_partners(stack[depth].tag, token.tag)
                if token.kind == "link":
                    stack[depth].tag.plain_text = ""
                del stack[depth:]
            elif opens:
                stack.append(token)


def _check_flanking(token: _MarkupToken, line: str) -> tuple[bool, bool]:
    """Return whether `token` can open a pair, and whether it can close one, by its adjacent characters."""
    name, before, after = token.name, line[token.start - 1 : token.start] or " ", line[token.end : token.end + 1] or " "
    if name in _ONLY_OPEN or name in _ONLY_CLOSE:
        return name in _ONLY_OPEN, name in _ONLY_CLOSE
    if (text := token.tag.text) != text.strip():
        return text[-1].isspace(), text[0].isspace()
    if before.isspace() and after.isspace():
        return name in '«‹“"', name in '»›”"'
    left, right = (character.isalnum() and not find_unspaced(character) for character in (before, after))
    if left and right:
        return (name in ("**", "~~") or name in QUOTES,) * 2
    follows_opener = unicodedata.category(before) == "Ps"
    return not after.isspace() and not left, not before.isspace() and not right and not follows_opener
