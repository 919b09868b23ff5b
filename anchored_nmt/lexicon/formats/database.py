"""Shared by dictd and StarDict: locating companion files, and decoding entries."""

from pathlib import Path

from anchored_nmt.fileio.files import DECOMPRESSORS, resolve_text_codec, strip_compression_suffix
from anchored_nmt.lexicon.formats.collector import Collector


def find_companion_file(path: Path, suffix: str) -> Path | None:
    """Return the sibling of `path` that has `suffix`, compressed or not."""
    base_path = strip_compression_suffix(path).with_suffix(suffix)
    return next(
        (
            file
            for compression_suffix in ("", *DECOMPRESSORS)
            if (file := Path(f"{base_path}{compression_suffix}")).is_file()
        ),
        None,
    )


def decode_entry(collector: Collector, data: bytes | bytearray) -> str:
    try:
        return data.decode(resolve_text_codec(collector.encoding)).replace("\0", "")
    except UnicodeError:
        raise collector.build_error(
            f"an entry is not {collector.encoding} text; name its encoding with --encoding"
        ) from None
