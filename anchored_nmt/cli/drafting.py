"""Writing `translate`'s results for text and documents, and counting the lines that have doubts."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from anchored_nmt.cli.options import print_notice, write_lines
from anchored_nmt.jobs.task import Task

if TYPE_CHECKING:
    from anchored_nmt.documents import Document
    from anchored_nmt.translator import Draft

Translate = Callable[[list[str]], list["Draft"]]


@dataclass
class DraftWriter:
    as_json: bool
    confidence: bool
    line_count: int = 0
    flagged_count: int = 0

    @property
    def is_reporting(self) -> bool:
        """Whether standard output gets a line on each translation, and not a document, subtitles or audio."""
        return self.as_json or self.confidence

    def translate_text(self, task: Task, translate: Translate, encoding: str) -> None:
        with task.open_output() as stream:
            for lines in task.read_blocks(encoding):
                stream.writelines(
                    f"{self.format_draft(draft)}\n".encode() for draft in self.count_drafts(translate(lines))
                )
                stream.flush()

    def translate_document(self, task: Task, translate: Translate, translate_document: "Document") -> None:
        drafts = self.count_drafts(translate_document.drafts(lambda lines, _: translate(lines)))
        if self.is_reporting:
            write_lines(
                self.format_draft(
                    replace(draft, text=segment.without_codes(draft.text)),
                    {"source": segment.plain, "file": translate_document.name, "place": segment.place},
                )
                for segment, draft in zip(translate_document.segments, drafts, strict=True)
            )
        if task.output or not self.is_reporting:
            with task.open_output() as stream:
                stream.write(translate_document.write([draft.text for draft in drafts]))
                stream.flush()

    def count_drafts(self, drafts: list["Draft"]) -> list["Draft"]:
        self.line_count += sum(bool(draft.text.strip() or draft.doubts) for draft in drafts)
        self.flagged_count += sum(bool(draft.doubts) for draft in drafts)
        return drafts

    def format_draft(self, draft: "Draft", extra_fields: dict[str, str | float] | None = None) -> str:
        if not self.as_json:
            return f"{draft.text}\t{draft.confidence:.4f}" if self.confidence else draft.text
        fields = {"text": draft.text, "engine": draft.engine, "confidence": round(draft.confidence, 4)}
        return json.dumps({**fields, "doubts": draft.doubts, **(extra_fields or {})}, ensure_ascii=False)

    def report_doubts(self) -> None:
        if self.flagged_count:
            hint = 'see "doubts" in the output' if self.as_json else "add --json to see which, and why"
            print_notice(
                f"Lines that have doubts or were left alone: {self.flagged_count:,} of {self.line_count:,}; {hint}."
            )
