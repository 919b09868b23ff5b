"""BLEU against lag, for several values of k."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated

from matplotlib.figure import Figure

from anchored_nmt.analysis.pictures import BLUE, ORANGE
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming.lag import Lag
from anchored_nmt.streaming.stream import Simultaneous
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.translator import Translator


@dataclass(frozen=True)
class Point:
    k: Annotated[int, "k"]
    bleu: Annotated[float, "bleu"]
    lag: Annotated[Lag, "lag"]


@dataclass(frozen=True)
class Tradeoff:
    offline_bleu: Annotated[float, "offline_bleu"]  # The BLEU of `translate` with its defaults.
    points: Annotated[Sequence[Point], "points"]

    @classmethod
    def measure(
        cls, run: Path, to: str, sources: list[str], references: list[str], ks: Sequence[int], device: str = "auto"
    ) -> "Tradeoff":
        model_directory = ModelDirectory.open(Path(run))
        codec, tokeniser, points = (
            model_directory.load_codec(),
            choose_bleu_tokeniser(references, get_primary_code(to)),
            [],
        )
        for k in sorted(set(ks)):
            streams = Simultaneous(model_directory, codec, to, k, device).translate(sources)
            lag = Lag.from_delays(
                [stream.delays for stream in streams], [stream.words_read for stream in streams], references
            )
            points.append(Point(k, compute_bleu([stream.text for stream in streams], references, tokeniser), lag))
        return cls(
            compute_bleu(Translator(model_directory, codec, device).translate(sources, to), references, tokeniser),
            points,
        )

    def format_table(self) -> list[list[str]]:
        rows = [[f"{value:.2f}" for value in astuple(point.lag)] for point in self.points]
        return self._build_table(["AL", "AL by reference", "DAL"], rows)

    def _build_table(self, headings: list[str], lags: list[list[str]]) -> list[list[str]]:
        rows = [[str(point.k), f"{point.bleu:.1f}", *row] for point, row in zip(self.points, lags, strict=True)]
        return [["k", "BLEU", *headings], *rows, ["offline", f"{self.offline_bleu:.1f}", *[""] * len(headings)]]

    def draw_figure(self) -> Figure:
        return self._plot_bleu([point.lag.al for point in self.points], "Average Lagging, in source words")

    def _plot_bleu(self, lags: list[float], x_label: str, label_offset: tuple[int, int] = (4, -13)) -> Figure:
        figure = Figure((5.5, 3.5), layout="constrained")
        axes, scores = figure.subplots(), [point.bleu for point in self.points]
        axes.axhline(self.offline_bleu, color=ORANGE, linestyle="--", label="offline")
        axes.plot(lags, scores, color=BLUE, marker="o", label="wait-k")
        for point, coordinates in zip(self.points, zip(lags, scores, strict=True), strict=True):
            axes.annotate(f"k={point.k}", coordinates, xytext=label_offset, textcoords="offset points")
        axes.set(xlabel=x_label, ylabel="BLEU")
        axes.margins(0.12)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right")
        return figure
