"""The gettext PO adapter. polib parses the file, and only changed lines are rewritten, to keep diffs short."""

import gettext
import re
from collections.abc import Iterator
from typing import Any

import polib
from babel.messages.plurals import PLURALS

from anchored_nmt.documents.inline import InlineCode, Piece, serialize_pieces, split_breaks, split_codes
from anchored_nmt.documents.paragraph_buffer import LineIndex
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.markup.tags import TagRole
from anchored_nmt.text.codes import get_primary_code, score_label_match

_STRINGS = r'[ \t]*".*"(?:\s*\n[ \t]*".*")*'
_ENTRY = re.compile(
    rf"^[ \t]*(?P<source>(?:msgctxt{_STRINGS}\s*)?msgid{_STRINGS}\s*(?:msgid_plural{_STRINGS}\s*)?)"
    rf"(?P<target>msgstr(?:\[\d+\])?{_STRINGS}(?:\s*msgstr\[\d+\]{_STRINGS})*)",
    re.MULTILINE,
)
_VARIABLE = re.compile(
    r"%(?P<name>\(\w+\)|\d+\$)?[-+#0]*+(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:(?:hh?|ll?|[Lzjt])?[a-zA-Z]|<PRI\w+>|@)|%%|%\d"
    r"|\$?\{\{?[\w.]*(?:[!:][^{}\s]*)?\}\}?|\$[A-Za-z_]\w*|(?P<escape>\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|a)(?:\[[\d;]*m)?)"
)
_CHARSET = re.compile(rb"Content-Type:[^\n]{0,99}charset=([\w.:-]+)")
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_CREDITS = {"translator-credits", "translator_credits"}  # These ask for the translators' names.


def rewrite_po(job: RewritePass) -> bytes:
    declared = _CHARSET.search(job.data)
    text = job.decode_text(declared[1].decode() if declared else None)
    catalogue, lines = _parse_catalogue(job, text), LineIndex(text)
    entries = [entry for entry in catalogue if not entry.obsolete]
    header = _build_header(job, catalogue.metadata, entries)
    newline = "\r\n" if "\r\n" in text else "\n"
    parts, end, remaining, has_header = [], 0, iter(entries), False
    for match in _ENTRY.finditer(text):
        comments, source, target = text[end : match.start("source")], match["source"], match["target"]
        if not has_header and re.fullmatch(r'msgid\s*""\s*', source):
            has_header = True
            target = target if header == catalogue.metadata else _format_header(header, newline)
        elif (entry := next(remaining, None)) and (
            msgstr_lines := _translate_entry(job, entry, header, source, lines.format_location(match.start()))
        ):
            comments, target = _add_fuzzy_flag(comments, entry, newline), msgstr_lines.replace("\n", newline)
        parts += [comments, source, target]
        end = match.end()
    if entry := next(remaining, None):
        raise job.build_error("a msgid has no msgstr; check the file with msgfmt")
    if entries and not has_header:
        parts.insert(0, f'msgid ""{newline}{_format_header(header, newline)}{newline * 2}')
    return "".join([*parts, text[end:]]).encode()  # Gettext refuses a byte order mark.


def _parse_catalogue(job: RewritePass, text: str) -> Any:
    try:
        # Given one line, polib would look for a file of that name. It also takes more than LF for a line end.
        return polib.pofile(re.sub("[\v\f\x1c-\x1e\x85\u2028\u2029]", " ", text) + "\n", encoding="utf-8")
    except (OSError, ValueError, IndexError) as error:
        line = re.search(r"line \d+", str(error))
        raise job.build_error("not a PO file, or damaged; check it with msgfmt", line[0] if line else "") from error


def _build_header(job: RewritePass, old: dict[str, str], entries: list[Any]) -> dict[str, str]:
    language, code = old.get("Language", "").partition("@")[0], job.target.code
    is_same_language = bool(language) and score_label_match(language, code) > 0
    if (
        language
        and not is_same_language
        and any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in entries)
    ):
        raise job.build_error(
            f"has translations into {language}, not {code}; give the .pot file, or the catalogue for {code}"
        )
    new = old | ({} if is_same_language else {"Language": code.replace("-", "_")})
    if "charset=utf-8" not in old.get("Content-Type", "").lower():
        new["Content-Type"] = "text/plain; charset=UTF-8"
    has_valid_rule = (is_same_language or not language) and _PLURAL_FORMS.search(old.get("Plural-Forms", ""))
    if not has_valid_rule and ("Plural-Forms" in old or any(entry.msgid_plural for entry in entries)):
        rule = PLURALS.get(code.replace("-", "_")) or PLURALS.get(get_primary_code(code), (2, "(n != 1)"))
        new["Plural-Forms"] = "nplurals={}; plural={};".format(*rule)
    return new


def _format_header(header: dict[str, str], newline: str) -> str:
    return newline.join(['msgstr ""', *(f'"{polib.escape(f"{name}: {value}")}\\n"' for name, value in header.items())])


def _translate_entry(job: RewritePass, entry: Any, header: dict[str, str], raw: str, location: str) -> str | None:
    """Return the entry's new msgstr lines, or None if it needs no translation."""

    def translate_message(message: str) -> str:
        pieces = list(_split_message(message, raw))
        return serialize_pieces(job.translate_paragraph(pieces, location, entry.msgctxt or "") or pieces, polib.escape)

    if not entry.msgid_plural:
        return None if entry.msgstr or entry.msgid in _CREDITS else f'msgstr "{translate_message(entry.msgid)}"'
    count, singular = _parse_plural_forms(job, header["Plural-Forms"])
    old = [entry.msgstr_plural.get(form, "") for form in range(max(count, 1))]
    if all(old):
        return None
    sources = [entry.msgid if form == singular else entry.msgid_plural for form in range(count)]
    new = [polib.escape(existing) or translate_message(source) for existing, source in zip(old, sources, strict=True)]
    return "\n".join(f'msgstr[{form}] "{string}"' for form, string in enumerate(new))


def _parse_plural_forms(job: RewritePass, rule: str) -> tuple[int, int | None]:
    """Return the number of plural forms, and the index of the singular-only form if there is one."""
    count, expression = _PLURAL_FORMS.findall(rule)[0]
    try:
        form = gettext.c2py(expression.strip())
        return int(count), form(1) if form(1) != form(2) else None
    except (ValueError, ArithmeticError) as error:
        raise job.build_error("the header's Plural-Forms cannot be read; correct it, or remove that line") from error


def _split_message(message: str, raw: str) -> Iterator[Piece]:
    def build_variable_code(match: re.Match[str]) -> InlineCode:
        if match["escape"] and f"\\{match[0]}" not in raw:  # polib leaves these escapes as they are.
            return InlineCode(TagRole.STANDALONE, match[0], ordered=True)
        is_positional = match[0] == "{}" or (
            match[0][0] == "%" and not match["name"] and match[0][1:] not in "%123456789"
        )
        return InlineCode(TagRole.STANDALONE, polib.escape(match[0]), match[0], ordered=is_positional)

    for piece in split_breaks(message):
        if isinstance(piece, str):
            yield from split_codes(piece, _VARIABLE, build_variable_code)
        else:
            yield InlineCode(TagRole.BREAK, polib.escape(piece.native))


def _add_fuzzy_flag(comments: str, entry: Any, newline: str) -> str:
    if "fuzzy" in entry.flags:
        return comments
    if entry.flags:
        return "\n#, fuzzy,".join(f"\n{comments}".rsplit("\n#,", 1))[1:]
    previous = re.search(r"^#\|", comments, re.MULTILINE)
    offset = previous.start() if previous else len(comments)
    return f"{comments[:offset]}#, fuzzy{newline}{comments[offset:]}"
