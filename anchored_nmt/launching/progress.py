"""Display a stage's events: a progress bar on a terminal, and periodic lines otherwise."""

import sys
import time
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 30


class ProgressDisplay:
    def __init__(self, stage: str) -> None:
        self._stage = stage
        # Samples are the user's text, and must not be taken for markup. A notebook gets plain lines.
        plain_text_options: dict[str, Any] = dict.fromkeys(("markup", "highlight", "emoji", "force_jupyter"), False)
        self._console = Console(stderr=True, soft_wrap=True, force_terminal=sys.stderr.isatty(), **plain_text_options)
        self._bar = Progress(
            *(TextColumn(stage), BarColumn(bar_width=20), TextColumn("{task.description}")),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,  # Other threads of the caller's may be using them.
            redirect_stderr=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._last_line_time = 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show_event(self, event: dict[str, Any]) -> None:
        if event["event"] == "progress":
            self._show_progress(event)
        elif event["event"] == "validation":
            self._show_validation(event)
        elif event["event"] == "plan" and not event["timed"]:
            self._console.print(
                f"{self._stage}: the time ran out at update {event['updates']:,}, having gone to preparation and "
                "start-up. Repeat the command with a larger --minutes to train on."
            )

    def _show_progress(self, event: dict[str, Any]) -> None:
        text = f"update {event['update']:,}" + (f" of {event['planned']:,}" if event["planned"] else "")
        text += f", loss {event['loss']:.2f}, {event['tokens_per_second']:,} tokens/s"
        if event["seconds_left"] is not None:
            minutes, seconds = divmod(max(0, round(event["seconds_left"])), 60)
            text += f", {minutes}:{seconds:02} left in this stage"
        self._bar.update(self._task, description=text, completed=event["update"], total=event["planned"])
        if self._bar.disable and time.time() - self._last_line_time > _SECONDS_BETWEEN_LINES:
            self._last_line_time = time.time()
            self._console.print(f"{self._stage}: {text}")

    def _show_validation(self, event: dict[str, Any]) -> None:
        details = "".join(
            f", {name} {value:.1f}" for name, value in event["details"].items() if name.startswith(("BLEU", "perp"))
        )
        best = " (best so far)" if event["best"] else ""
        self._console.print(f"{self._stage}: update {event['update']:,}: score {event['score']:.1f}{best}{details}")
        for language, fault in event["faults"].items():
            self._console.print(f"  Into {language}, the network {fault}, so it will not be used.")
        for source, translation in event["samples"]:
            self._console.print(f"    {source[:200]}\n  > {translation[:200]}")
