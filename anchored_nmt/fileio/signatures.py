"""Reading the start of a file, whose signature identifies its format."""

import re

from anchored_nmt.fileio.files import open_bytes, resolve_text_codec
from anchored_nmt.fileio.input_file import InputFile

WORKBOOK = r"\APK\x03\x04"
OTHER_MARKUP = re.compile(r"\s*(<[?!]|<(html|\w+>\s*<)|\[\s*[{\[])", re.IGNORECASE)
_UNSUPPORTED_SIGNATURES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as .xlsx or CSV",
    rb"\x1f\x8b|\xfd7zXZ|BZh\d1AY": "compressed, but its name does not say so; add .gz, .xz or .bz2 to it",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|(?s:.{257})ustar[\0 ]": "an archive; unpack it and give the file inside",
    rb"%PDF-|\{\\rtf": "a document, not a table; copy its text into two columns of a spreadsheet",
}


def read_leading_text(file: InputFile) -> str:
    """Return the start of `file`, decoded as ASCII. Raise if it is empty or has an unsupported signature."""
    if file.path.exists() and not file.path.is_file():
        raise file.build_error("a directory or a pipe, not a file; give the path of a file")
    with open_bytes(file.path) as stream:
        header = stream.read(16_384)
    if not header.strip():
        raise file.build_error("the file is empty; check the path, or fetch it again")
    for signature, cause in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, header):
            raise file.build_error(cause)
    # Every signature is ASCII, so removing NUL bytes makes it match in UTF-16 too.
    resolve_text_codec(file.encoding)
    text = header.decode("ascii", "replace").replace("\0", "").replace("\r", "\n")
    return text[:3].lstrip("\ufffd") + text[3:] if header[0] in b"\xef\xfe\xff" else text
