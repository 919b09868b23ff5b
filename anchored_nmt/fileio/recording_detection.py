"""Detecting audio and video files by suffix or signature, without the `speech` extra."""

import re
from pathlib import Path

from anchored_nmt.fileio.files import open_bytes

_RECORDING_SUFFIXES = ".wav .mp3 .mp4 .m4a .m4b .m4v .ogg .opus .flac .aiff .avi .mov .webm .3gp"
# Some suffixes, such as .amr and .wma, are also language codes, so those formats are detected by signature.
RECORDING_SIGNATURE = (
    rb"(?s)(RIFF|RF64)....(WAVE|AVI )|FORM....AIF|\0...ftyp|OggS\0|fLaC[\0\x80]|ID3[\x02-\x04]"
    rb"|\xff(\xfb|\xf1[\x4c-\x6c][\x40\x80])|#!AMR|caff\0|\x1aE\xdf\xa3|0&\xb2u|\0\0\x01\xba"
)
SIGNATURE_BYTES = 12


def has_recording_suffix(path: Path) -> bool:
    return path.suffix.lower() in _RECORDING_SUFFIXES.split()


def is_recording(path: Path | None, has_recogniser: bool = False) -> bool:
    """A pipe can be read only once, so it counts as a recording if its suffix says so or `has_recogniser` is set."""
    if path and path.is_dir():
        return False
    if not path or (path.exists() and not path.is_file()):
        return has_recogniser or bool(path and has_recording_suffix(path))
    with open_bytes(path) as stream:
        header = stream.read(SIGNATURE_BYTES)
        is_other_binary = has_recogniser and not header.startswith(b"PK") and b"\0\0\0" in stream.read(4096)
    return has_recording_suffix(path) or bool(re.match(RECORDING_SIGNATURE, header)) or is_other_binary
