"""Decode audio frames from a file or pipe in any format that FFmpeg supports."""

import logging
import os
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.speech.words import format_time

# A playlist is not a recording, and must not make FFmpeg open other files or addresses.
_OPTIONS = {"protocol_whitelist": "none"}
_LOW_LATENCY_OPTIONS = {"probesize": "4096"}
_IGNORE_LENGTH_OPTIONS = {"ignore_length": "1"}  # For a WAV header that was written before the recording was over.
_MIN_UNKNOWN_SIZE = 0x7FFF0000  # From here up, in a WAV header.
_SIZE_TOLERANCE = 1000  # In bytes. Some programs write a slightly wrong size in a WAV header.
_GAP_RANGE = 0.2, 600  # In seconds. A shorter timestamp jump is rounding error, and a longer one is a clock reset.

logger = logging.getLogger(__name__)


def read_frames(file: BufferedReader, name: str) -> Iterator[av.AudioFrame]:
    """Log corrupt or missing audio and replace it with silence, so that later frames keep their timestamps."""
    excess_bytes = _count_excess_bytes(file) if file.seekable() else 0
    options = (
        _LOW_LATENCY_OPTIONS | _IGNORE_LENGTH_OPTIONS
        if not file.seekable()
        else _IGNORE_LENGTH_OPTIONS
        if excess_bytes > _SIZE_TOLERANCE
        else {}
    )
    with _open_container(file, name, options) as container:
        stream = _get_audio_stream(container, name)
        if (track_count := len(container.streams.audio)) > 1:
            track_number = container.streams.audio.index(stream) + 1
            logger.warning("%s: has %d sound tracks; only number %d is read.", name, track_count, track_number)
        origin, position, error_time = (container.start_time or 0) / av.time_base, 0.0, None
        for frame in _decode_stream(container, stream):
            if frame is None:
                error_time = position if error_time is None else error_time
                continue
            if frame.time is not None and _GAP_RANGE[0] < (gap := frame.time - origin - position) < _GAP_RANGE[1]:
                yield from (build_frame(np.zeros(100, np.float32), 1000) for _ in range(round(10 * gap)))
                position += round(gap, 1)
            position += frame.samples / frame.sample_rate
            yield frame
        declared_seconds = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if (
            error_time is None
            and file.seekable()
            and (position < 0.95 * declared_seconds - 0.2 or excess_bytes < -_SIZE_TOLERANCE)
        ):
            error_time = position
    if error_time is not None and not position:
        raise _build_unreadable_error(file, name)
    if error_time is not None and (file.seekable() or position - error_time > 1):  # A pipe may stop anywhere.
        logger.warning("%s: damaged or cut short at %s; what could be read was used.", name, format_time(error_time))


def check_readable(path: Path) -> None:
    with path.open("rb") as file, _open_container(file, str(path), {}) as container:
        _get_audio_stream(container, str(path))


def build_frame(samples: np.ndarray, rate: int) -> av.AudioFrame:
    """`samples` is [samples], or [samples, channels]."""
    layout = f"{samples.shape[1]}c" if samples.ndim > 1 else "mono"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32).reshape(1, -1), "flt", layout)
    frame.sample_rate = rate
    return frame


def _count_excess_bytes(file: BufferedReader) -> int:
    """Return a WAV file's size minus the size in its header. FFmpeg reports neither kind of mismatch."""
    header = file.peek(8)
    size = int.from_bytes(header[4:8], "little")
    return os.fstat(file.fileno()).st_size - 8 - size if header[:4] == b"RIFF" and size < _MIN_UNKNOWN_SIZE else 0


def _open_container(file: BufferedReader, name: str, options: dict[str, str]) -> av.container.InputContainer:
    """Open `file` without its name, so that FFmpeg detects the format from the content."""
    reader: Any = SimpleNamespace(read=file.read1)  # `read` would wait for a pipe to fill FFmpeg's buffer.
    if file.seekable():
        reader.seek, reader.tell = file.seek, file.tell
    if not file.peek(1):
        raise AnchoredError(f"{name}: empty; copy or record it again")
    try:
        return av.open(reader, "r", container_options=_OPTIONS | options)
    except av.FFmpegError as error:
        raise _build_unreadable_error(file, name) from error


def _get_audio_stream(container: av.container.InputContainer, name: str) -> av.AudioStream:
    if not isinstance(stream := container.streams.best("audio"), av.AudioStream):
        raise AnchoredError(f"{name}: has no sound track")
    return stream


def _decode_stream(container: av.container.InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame | None]:
    """Yield None for each decoding error."""
    try:
        for packet in container.demux(stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None


def _build_unreadable_error(file: BufferedReader, name: str) -> AnchoredError:
    remedy = "copy it again, or save it as WAV" if file.seekable() else "send WAV, FLAC, MP3 or Ogg, or give a file"
    return AnchoredError(f"{name}: not a recording, or too damaged to read; {remedy}")
