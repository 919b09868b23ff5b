"""Format detection: selects a file's adapter, and rejects unsupported formats."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from anchored_nmt.documents import docx, html, markdown, po, subtitles, text, usfm, xliff, xlsx
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.errors import AnchoredError
from anchored_nmt.text.codes import parse_language_label


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    media_type: str
    rewrite: Callable[[RewritePass], bytes]
    is_zipped: bool = False


_OFFICE = "application/vnd.openxmlformats-officedocument"
TEXT = Format("plain text", (".txt", ".text", ".tsv", ".src", ""), "text/plain", text.rewrite_text)
FORMATS = (
    Format("docx", (".docx",), f"{_OFFICE}.wordprocessingml.document", docx.rewrite_docx, is_zipped=True),
    Format("xlsx", (".xlsx",), f"{_OFFICE}.spreadsheetml.sheet", xlsx.rewrite_xlsx, is_zipped=True),
    Format("HTML", (".html", ".htm", ".xhtml"), "text/html", html.rewrite_html),
    Format("Markdown", (".md", ".markdown"), "text/markdown", markdown.rewrite_markdown),
    Format("SRT", (".srt",), "application/x-subrip", subtitles.rewrite_srt),
    Format("WebVTT", (".vtt",), "text/vtt", subtitles.rewrite_vtt),
    Format("PO", (".po", ".pot"), "text/x-gettext-translation", po.rewrite_po),
    Format("XLIFF", (".xlf", ".xliff"), "application/xliff+xml", xliff.rewrite_xliff),
    Format("USFM", (".usfm", ".sfm"), "text/plain", usfm.rewrite_usfm),
    TEXT,
)
_AS_DOCX, _AS_XLSX = "save it as .docx", "save it as .xlsx"
_SUPPORTED_FORMATS = f"the formats are {', '.join(format.name for format in FORMATS)} (.txt)"
# Suffixes, and the name and the remedy of their format. Many of them are also language codes.
_UNSUPPORTED_FORMATS = {
    "pdf": ("PDF", "translate the file that it was made from, or open it in a word processor and " + _AS_DOCX),
    "doc dot": ("the old Word format", _AS_DOCX),
    "docm dotx dotm": ("a Word template or macro file", _AS_DOCX),
    "odt": ("OpenDocument text", _AS_DOCX),
    "rtf": ("RTF", _AS_DOCX),
    "xls xlsb xlsm": ("an old, binary or macro Excel file", _AS_XLSX),
    "ods": ("an OpenDocument spreadsheet", _AS_XLSX),
    "csv": ("CSV", _AS_XLSX),
    "ppt pptx odp key": ("a presentation", _SUPPORTED_FORMATS),
    "ass ssa sub sbv": ("a kind of subtitle file", "save it as .srt or .vtt"),
    "mo gmo": ("a compiled catalogue", "give its .po file"),
    "usx": ("USX", "export it as USFM"),
    "png jpg jpeg gif tif tiff bmp svg": ("a picture", _SUPPORTED_FORMATS),
    "wav mp3 mp4 m4a ogg opus flac avi mov": ("a recording", "give it to `anchored-nmt translate`"),
    "zip tar gz bz2 xz 7z rar": ("an archive", "unpack it, and give the files inside"),
    "xml tmx tex rst org ini php css sql yml bib pub": ("a format with markup of its own", _SUPPORTED_FORMATS),
}
_SIGNATURES = {
    rb"%PDF-": "a PDF file; " + _UNSUPPORTED_FORMATS["pdf"][1],
    rb"\{\\rtf": "an RTF file; " + _AS_DOCX,
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as .docx or .xlsx, with no password",
}


def is_language_suffix(suffix: str) -> bool:
    """Return whether `suffix` is a language code and not the suffix of an unsupported format."""
    is_unsupported = any(suffix[1:] in suffixes.split() for suffixes in _UNSUPPORTED_FORMATS)
    return not is_unsupported and bool(parse_language_label(suffix[1:]) or re.fullmatch(r"\.q[a-t][a-z]", suffix))


def detect_format(name: str, header: bytes = b"") -> Format:
    """`header` is the file's first bytes. A suffix that is a language code, as in news.en, means plain text."""
    suffix = PurePath(name).suffix.lower()
    for signature, cause in _SIGNATURES.items():
        if re.match(signature, header):
            raise AnchoredError(f"{name}: cannot translate {cause}")
    for suffixes, (kind, remedy) in _UNSUPPORTED_FORMATS.items():
        if suffix[1:] in suffixes.split():
            raise AnchoredError(f"{name}: cannot translate {suffix}, which is {kind}; {remedy}")
    matching_format = next((format for format in FORMATS if suffix in format.suffixes), None)
    if not matching_format and not is_language_suffix(suffix):
        raise AnchoredError(f"{name}: cannot translate {suffix} files; {_SUPPORTED_FORMATS}")
    if header.startswith(b"PK\x03\x04") and not (matching_format and matching_format.is_zipped):
        raise AnchoredError(f"{name}: a zip archive; if it is a .docx or .xlsx file, give it that suffix")
    return matching_format or TEXT
