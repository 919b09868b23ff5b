"""Reading a task's audio, and writing its results incrementally."""

from collections.abc import Callable, Iterable, Iterator
from time import perf_counter

import numpy as np

from anchored_nmt.fileio.standard_input import open_stdin
from anchored_nmt.jobs.task import Task
from anchored_nmt.speech.audio import SAMPLE_RATE, audio_chunks
from anchored_nmt.speech.listener import STEP_SECONDS, RecognitionUpdate, StreamingRecogniser

_MAX_LAG_SECONDS = 10


def read_audio_chunks(task: Task) -> Iterator[np.ndarray]:
    return audio_chunks(task.source or open_stdin(), STEP_SECONDS)


def recognise_live(
    task: Task, listener: StreamingRecogniser, on_lag: Callable[[], None]
) -> Iterator[RecognitionUpdate]:
    """Call `on_lag` after each chunk of a live stream that ends more than `_MAX_LAG_SECONDS` behind the audio."""
    lag_seconds, is_file = 0.0, bool(task.source and task.source.is_file())
    for chunk in read_audio_chunks(task):
        start = perf_counter()
        yield from listener.add(chunk)
        lag_seconds = max(0, lag_seconds + perf_counter() - start - len(chunk) / SAMPLE_RATE)
        if lag_seconds > _MAX_LAG_SECONDS and not is_file:
            on_lag()
    yield from listener.finish()


def write_parts(task: Task, parts: Iterable[str]) -> None:
    with task.open_output() as stream:
        for part in parts:
            stream.write(part.encode())
            stream.flush()
