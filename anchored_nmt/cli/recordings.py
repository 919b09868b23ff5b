"""The output of `translate` when its input is a recording or it has a --voice."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

from anchored_nmt.cli.drafting import DraftWriter, Translate
from anchored_nmt.cli.options import print_notice, write_lines
from anchored_nmt.jobs.recordings import read_audio_chunks, recognise_live, write_parts
from anchored_nmt.jobs.task import Task
from anchored_nmt.memory.lookup import Draft
from anchored_nmt.speech.interpreter import SpeechTranslationStream
from anchored_nmt.speech.listener import StreamingRecogniser
from anchored_nmt.speech.recogniser import DEFAULT_LIVE_RECOGNISER, DEFAULT_RECOGNISER, Recogniser
from anchored_nmt.speech.sentences import Sentence
from anchored_nmt.speech.subtitles import format_subtitles
from anchored_nmt.speech.words import format_time
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.workers import keep_freed_memory

_PROGRESS_INTERVAL_SECONDS = 300  # Seconds of a recording between notices.


@dataclass
class RecordingTranslator:
    drafting: DraftWriter
    translate: Translate
    languages: tuple[str, str]  # The source and the target.
    recogniser: str | None
    voice: str | None
    has_multiple_inputs: bool

    def __post_init__(self) -> None:
        keep_freed_memory()
        if self.voice:
            from anchored_nmt.speech.voice import Voice

            self._voice = Voice.load(self.voice, self.languages[1])

    @cached_property
    def _recogniser(self) -> Recogniser:
        return Recogniser.load(self.recogniser or DEFAULT_RECOGNISER, self.languages[0])

    def run_task(self, task: Task, encoding: str) -> None:
        suffix = task.output.suffix.lower() if task.output else ""
        if self.voice:
            timed = ((sentence.start, text) for sentence, text in self._translate_recording(task))
            with task.open_output() as stream:
                self._voice.write_timed_speech(
                    timed if task.is_recording else self._translate_text(task, encoding), stream, suffix
                )
        elif suffix in (".srt", ".vtt"):
            write_parts(task, format_subtitles(self._translate_recording(task), is_vtt=suffix == ".vtt"))
        elif self.drafting.is_reporting and not task.output:
            write_parts(task, ("" for _ in self._translate_recording(task)))
        elif self.has_multiple_inputs and not task.output:
            write_parts(task, [" ".join(text for _, text in self._translate_recording(task)), "\n"])
        else:
            write_parts(task, (f"{text}\n" for _, text in self._translate_recording(task)))

    def _translate_recording(self, task: Task) -> Iterator[tuple[Sentence, str]]:
        sentence, reported_intervals = None, 0
        for sentence in self._recogniser.sentences(read_audio_chunks(task)):
            (draft,) = self.translate([sentence.text])
            _report_sentence(self.drafting, task, sentence, draft)
            if task.output and sentence.end // _PROGRESS_INTERVAL_SECONDS > reported_intervals:
                reported_intervals = int(sentence.end // _PROGRESS_INTERVAL_SECONDS)
                print_notice(f"{task.name}: translated as far as {format_time(sentence.end)}")
            yield sentence, draft.text
        if not sentence:
            _print_no_speech_notice(task)

    def _translate_text(self, task: Task, encoding: str) -> Iterator[tuple[float, str]]:
        for lines in task.read_blocks(encoding):
            drafts = self.drafting.count_drafts(self.translate(lines))
            if self.drafting.is_reporting:
                write_lines(map(self.drafting.format_draft, drafts))
            yield from ((0, draft.text) for draft in drafts)


def translate_live(task: Task, translator: Simultaneous, model: str | None, drafting: DraftWriter) -> None:
    listener, is_silent = (
        StreamingRecogniser(Recogniser.load(model or DEFAULT_LIVE_RECOGNISER, translator.source)),
        True,
    )
    warn = partial(
        _print_notice_once, "The recogniser is slower than the audio. To keep up, choose a smaller --recogniser."
    )
    for addition in SpeechTranslationStream(translator).translate_updates(recognise_live(task, listener, on_lag=warn)):
        if not drafting.is_reporting:
            write_parts(task, [addition.text + "\n" * bool(addition.completed)])
        if addition.completed:
            sentence, text = addition.completed
            _report_sentence(drafting, task, sentence, translator.check_translation(sentence.text, text))
            is_silent = False
    if is_silent:
        _print_no_speech_notice(task)


def _report_sentence(drafting: DraftWriter, task: Task, sentence: Sentence, draft: Draft) -> None:
    (weighted_draft,) = drafting.count_drafts([sentence.adjust_confidence(draft)])
    if drafting.is_reporting:
        start, end = round(sentence.start, 2), round(sentence.end, 2)
        write_lines(
            [
                drafting.format_draft(
                    weighted_draft, {"source": sentence.text, "file": task.name, "start": start, "end": end}
                )
            ]
        )
    for doubt in dict.fromkeys(word.doubt for word in sentence.words if word.doubt and not drafting.as_json):
        _print_notice_once(f"{task.name}: {doubt}")  # The transcript may be far from the speech.


@cache
def _print_notice_once(message: str) -> None:
    print_notice(message)


def _print_no_speech_notice(task: Task) -> None:
    print_notice(f"{task.name}: no speech was recognised.")
