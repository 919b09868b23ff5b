"""BLEU against lag in milliseconds, for live translation of recordings."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from matplotlib.figure import Figure

from anchored_nmt.analysis.pictures import BLUE, GREY
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu
from anchored_nmt.speech.audio import SAMPLE_RATE, audio_chunks
from anchored_nmt.speech.interpreter import SpeechTranslationStream, collect_words
from anchored_nmt.speech.listener import STEP_SECONDS, RecognitionUpdate, StreamingRecogniser
from anchored_nmt.speech.recogniser import Recogniser
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.streaming.lag import Lag
from anchored_nmt.streaming.tradeoff import Point, Tradeoff
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.translator import Translator

Clock = Callable[[], float]

REGIMES = {"low": 1000, "medium": 2000, "high": 4000}  # IWSLT's limits on AL, from English speech to German text.


@dataclass(frozen=True)
class TimedPoint(Point):
    # As in SimulEval, each delay gains all the time spent on its recording so far.
    lag_with_computation: Annotated[Lag, "lag_with_computation"]
    # Below 1, processing is faster than real time.
    real_time_factor: Annotated[float, "real_time_factor"]


@dataclass(frozen=True)
class _Step:
    """All in milliseconds."""

    updates: list[RecognitionUpdate]
    audio_time: float
    compute_time: float


@dataclass(frozen=True)
class SpeechTradeoff(Tradeoff):
    points: Annotated[Sequence[TimedPoint], "points"]

    @classmethod
    def from_recordings(
        cls,
        run: Path,
        to: str,
        recordings: list[Path],
        references: list[str],
        ks: Sequence[int],
        model: str,
        device: str = "auto",
        clock: Clock = time.perf_counter,
    ) -> "SpeechTradeoff":
        """Recognition does not depend on k, so it is done once, and its time is counted for each k."""
        model_directory = ModelDirectory.open(Path(run))
        recogniser = Recogniser.load(model, model_directory.get_route(to).source.language)
        codec, tokeniser = model_directory.load_codec(), choose_bleu_tokeniser(references, get_primary_code(to))
        transcripts = [
            [sentence.text for sentence in recogniser.sentences(audio_chunks(path, 1))] for path in recordings
        ]
        offline = Translator(model_directory, codec, device).translate(map(" ".join, transcripts), to)
        steps, points = [list(_measure_recognition(recogniser, path, clock)) for path in recordings], []
        lengths = [recording_steps[-1].audio_time for recording_steps in steps]
        for k in sorted(set(ks)):
            translator = Simultaneous(model_directory, codec, to, k, device)
            _measure_translation(translator, steps[0], clock)  # The first use loads code, which is not part of the lag.
            words, delays, elapsed, costs = zip(
                *(_measure_translation(translator, recording_steps, clock) for recording_steps in steps), strict=True
            )
            score = compute_bleu([" ".join(hypothesis) for hypothesis in words], references, tokeniser)
            lags = Lag.from_delays(delays, lengths, references), Lag.from_delays(elapsed, lengths, references)
            points.append(TimedPoint(k, score, *lags, sum(costs) / sum(lengths)))
        return cls(compute_bleu(offline, references, tokeniser), points)

    def format_table(self) -> list[list[str]]:
        rows = [
            [
                *(f"{lag:.0f}" for lag in (point.lag.al_reference, point.lag_with_computation.al_reference)),
                f"{point.real_time_factor:.2f}",
            ]
            for point in self.points
        ]
        return self._build_table(["AL, ms", "AL with computation, ms", "Share of real time"], rows)

    def draw_figure(self) -> Figure:
        lags = [point.lag.al_reference for point in self.points]
        figure = self._plot_bleu(lags, "Average Lagging, in milliseconds", label_offset=(-26, 2))
        (axes,) = figure.axes
        timed = [(point.lag_with_computation.al_reference, point.bleu) for point in self.points]
        axes.plot(*zip(*timed, strict=True), ":o", color=BLUE, markerfacecolor="white", label="with computation")
        for limit in REGIMES.values():
            axes.axvline(limit, color=GREY, linewidth=0.8, zorder=0)
        top = axes.secondary_xaxis("top")
        top.set_xticks(list(REGIMES.values()), list(REGIMES))
        top.set_xlabel("IWSLT's regimes for en-de end at")
        top.spines["top"].set_visible(False)
        axes.legend(frameon=False, loc="lower right")
        return figure


def _measure_recognition(recogniser: Recogniser, path: Path, clock: Clock) -> Iterator[_Step]:
    stream, sample_count, start = StreamingRecogniser(recogniser), 0, clock()
    for chunk in audio_chunks(path, STEP_SECONDS):
        sample_count += len(chunk)
        yield _Step(stream.add(chunk), 1000 * sample_count / SAMPLE_RATE, 1000 * (clock() - start))
        start = clock()
    yield _Step(stream.finish(), 1000 * sample_count / SAMPLE_RATE, 1000 * (clock() - start))


def _measure_translation(
    translator: Simultaneous, steps: list[_Step], clock: Clock
) -> tuple[list[str], list[float], list[float], float]:
    """Return the words, their delays without and with computation, and the total computation time."""
    stream, words, delays, elapsed, compute_time = SpeechTranslationStream(translator), [], [], [], 0.0
    for step in steps:
        start = clock()
        new_words = collect_words(stream.translate_updates(step.updates))
        compute_time += step.compute_time + 1000 * (clock() - start)
        words += new_words
        delays += [step.audio_time] * len(new_words)
        elapsed += [step.audio_time + compute_time] * len(new_words)
    return words, delays, elapsed, compute_time
