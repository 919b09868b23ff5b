"""Read, resample and write audio as mono samples at SAMPLE_RATE."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO

import av
import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import check_absent, create_file, replace_atomically
from anchored_nmt.speech.decoding import build_frame, read_frames

SAMPLE_RATE = 16000
ENCODERS = {  # FFmpeg's names for the container and the codec.
    ".wav": ("wav", "pcm_s16le"),
    ".flac": ("flac", "flac"),
    ".mp3": ("mp3", "mp3"),
    ".ogg": ("ogg", "libopus"),
    ".m4a": ("ipod", "aac"),
}
# FFmpeg's other AAC coders never return if sound follows digital silence, at the default bit rate and 16 kHz.
_ENCODER_OPTIONS = {"aac": {"aac_coder": "fast"}}
_INVERTED_CORRELATION = -0.5  # A channel whose correlation with the loudest is below this has inverted polarity.


def read_audio(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a whole recording as mono float32 at SAMPLE_RATE."""
    return concatenate_samples(audio_chunks(Path(path), 60))


def audio_chunks(source: Path | BufferedReader, seconds: float) -> Iterator[np.ndarray]:
    """Yield chunks of `seconds` as they arrive; the last may be shorter. An open file is named standard input."""
    chunker, mixer = Chunker(seconds), Mixer()
    with source.open("rb") if isinstance(source, Path) else source as file:
        for frame in read_frames(file, str(source) if isinstance(source, Path) else "standard input"):
            yield from chunker.add(mixer.add(frame))
    yield from chunker.add(mixer.flush())
    if len(remainder := chunker.get_remainder()):
        yield remainder


def concatenate_samples(chunks: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *chunks])


def resample_audio(samples: np.ndarray, rate: int) -> np.ndarray:
    """Convert `samples` at `rate` to mono at SAMPLE_RATE."""
    mixer = Mixer()
    return concatenate_samples([mixer.add(build_frame(samples, rate)), mixer.flush()] if len(samples) else [])


class Chunker:
    """Splits samples into chunks of equal length, regardless of the sizes in which they arrive."""

    def __init__(self, seconds: float) -> None:
        self._chunk_size, self._pending_count = round(seconds * SAMPLE_RATE), 0
        self._pending: list[np.ndarray] = []

    def add(self, samples: np.ndarray) -> list[np.ndarray]:
        self._pending.append(samples)
        self._pending_count += len(samples)
        if self._pending_count < self._chunk_size:
            return []
        full_chunks, remainder = np.split(
            self.get_remainder(), [self._pending_count - self._pending_count % self._chunk_size]
        )
        self._pending, self._pending_count = [remainder], len(remainder)
        return list(full_chunks.reshape(-1, self._chunk_size))

    def get_remainder(self) -> np.ndarray:
        return concatenate_samples(self._pending)


class Mixer:
    """Converts frames to mono at SAMPLE_RATE. The rate or channel layout of concatenated files may change midway."""

    def __init__(self) -> None:
        self._input_format: tuple[str, str, int] | None = None
        self._resampler, self._covariance = av.AudioResampler(), np.zeros((1, 1))

    def add(self, frame: av.AudioFrame) -> np.ndarray:
        flushed = []
        if (input_format := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._input_format:
            flushed.append(self.flush())
            self._input_format, self._resampler = input_format, av.AudioResampler("flt", rate=SAMPLE_RATE)
            self._covariance = np.zeros((frame.layout.nb_channels,) * 2)
        return concatenate_samples([*flushed, *map(self._downmix_frame, self._resampler.resample(frame))])

    def flush(self) -> np.ndarray:
        return concatenate_samples(map(self._downmix_frame, self._resampler.resample(None)))

    def _downmix_frame(self, frame: av.AudioFrame) -> np.ndarray:
        """Average the channels, after inverting any that would cancel the loudest."""
        samples = frame.to_ndarray().reshape(frame.samples, -1)  # [samples, channels]
        samples = np.where(np.isfinite(samples), samples, 0)
        if samples.shape[1] == 1:
            return samples[:, 0]
        centred = samples - samples.mean(0, np.float64)
        self._covariance += centred.T @ centred
        powers = self._covariance.diagonal()
        is_inverted = self._covariance[powers.argmax()] < _INVERTED_CORRELATION * np.sqrt(powers * powers.max())
        return np.where(is_inverted ^ is_inverted[0], -samples, samples).mean(1)


def write_audio(path: str | os.PathLike[str], samples: np.ndarray, rate: int = SAMPLE_RATE) -> None:
    """The suffix chooses the format."""
    if (suffix := Path(path).suffix.lower()) not in ENCODERS:
        raise AnchoredError(f"{path}: a recording's name must end in {', '.join(ENCODERS)}")
    with (
        replace_atomically(Path(path)) as temporary_path,
        temporary_path.open("wb") as file,
        open_audio_writer(file, suffix, rate) as write,
    ):
        write(samples)


@contextmanager
def open_audio_writer(file: IO[bytes], suffix: str, rate: int = SAMPLE_RATE) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that encodes samples and appends them to `file`."""
    container_format, codec = ENCODERS[suffix]
    with av.open(file, "w", container_format) as container:
        stream = container.add_stream(codec, rate, _ENCODER_OPTIONS.get(codec), layout="mono")
        assert isinstance(stream, av.AudioStream)
        container.start_encoding()

        def write(samples: np.ndarray) -> None:
            if len(samples):
                container.mux(stream.encode(build_frame(samples.clip(-1, 1), rate)))

        yield write
        container.mux(stream.encode())


def write_speech(output: Path, chunks: Iterable[np.ndarray], source: Path) -> None:
    """Write the new file `output` from the `chunks` made from `source`. Raise if there are none."""
    check_absent(output)
    if (suffix := output.suffix.lower()) not in ENCODERS:
        raise AnchoredError(f"{output}: a recording's name must end in {', '.join(ENCODERS)}")
    output.parent.mkdir(parents=True, exist_ok=True)
    with (
        create_file(output) as temporary_path,
        temporary_path.open("wb") as file,
        open_audio_writer(file, suffix) as write,
    ):
        if not sum(1 for _ in map(write, chunks)):
            raise AnchoredError(f"{source}: no speech was found in it, so nothing was written")
