"""The model behind a server. One thread runs it, so that its caches stay warm and need no locks."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

import babel
import numpy as np

from anchored_nmt.arrays.ragged import split_into_blocks
from anchored_nmt.langid.frequencies import score_language
from anchored_nmt.memory.lookup import Draft
from anchored_nmt.serving.alternatives import AlternativeFinder, Alternatives
from anchored_nmt.serving.learner import Learner
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.direction import is_right_to_left
from anchored_nmt.text.words import is_word, join_words
from anchored_nmt.translator import Translator

_JOB_CHARACTERS = 5_000  # Per job, so that a long request does not block other clients.
_COMMON_WORDS = 1_000


@dataclass(frozen=True)
class LanguageInfo:
    """A language's entry in API responses."""

    code: Annotated[str, "code"]
    name: Annotated[str, "name"]
    direction: Annotated[str, "direction"]
    targets: Annotated[list[str], "targets"]


class Model:
    def __init__(self, run: Path, device: str = "auto", engine: str | None = None) -> None:
        self._model_directory, self._device, self._engine_name = ModelDirectory.open(run), device, engine
        self._executor = ThreadPoolExecutor(1)
        self.learner = Learner.from_model_directory(self._model_directory, self._load_model)
        self._load_model(self.learner.open_latest_model if self.learner else lambda: self._model_directory)
        self.languages = [self._describe_language(code) for code in self._model_directory.languages]

    def translate(self, lines: list[str], to: str) -> list[str]:
        return self._run_in_blocks(lambda block: self._translator.translate(block, to), lines)

    def make_drafts(self, lines: list[str], to: str) -> list[Draft]:
        return self._run_in_blocks(lambda block: self._translator.drafts(block, to), lines)

    def detect_languages(self, texts: list[str], to: str) -> list[tuple[str, float]]:
        """Return each text's language, and the fraction of its words that are more frequent in that language."""
        return self._run_in_blocks(lambda block: list(self._detect_languages(block, to)), texts)

    def find_alternatives(self, source: str, translation: str, to: str) -> Alternatives:
        target = self._model_directory.get_route(to).target.language
        return self._executor.submit(lambda: self._finders[target].find_alternatives(source, translation)).result()

    def save_correction(self, source: str, translation: str, to: str) -> None:
        """Write the correction to disk before returning, without queueing on the model's thread."""
        self._model_directory.memory.add_correction(
            source, translation, self._model_directory.get_route(to).target.language
        )

    def delete_correction(self, source: str, to: str) -> str | None:
        return self._model_directory.memory.remove_translation(
            source, self._model_directory.get_route(to).target.language
        )

    def close(self) -> None:
        if self.learner:
            self.learner.stop()
        self._executor.shutdown(cancel_futures=True)

    def _run_in_blocks[Result](self, job: Callable[[list[str]], list[Result]], lines: list[str]) -> list[Result]:
        blocks = split_into_blocks(np.array([len(line) + 1 for line in lines], np.int64), _JOB_CHARACTERS)
        return [result for block in blocks for result in self._executor.submit(job, [lines[n] for n in block]).result()]

    def _load_model(self, open_model: Callable[[], ModelDirectory]) -> None:
        self._executor.submit(lambda: self._activate_model(open_model())).result()

    def _activate_model(self, model_directory: ModelDirectory) -> None:
        codec = model_directory.load_codec()
        translator = Translator(model_directory, codec, self._device, self._engine_name)
        if translator.uses_torch:
            from anchored_nmt.model.devices import tune_process

            tune_process()
        finders = {to: AlternativeFinder(model_directory, translator.get_pipeline(to)) for to in translator.targets}
        for to, finder in finders.items():
            line = _build_warmup_line(list(codec.pair.languages[codec.pair.get_other_code(to)].counts))
            finder.find_alternatives(line, translator.drafts([line], to)[0].text)
        self._codec, self._translator, self._finders = codec, translator, finders
        # Garbage collection would otherwise pause requests to traverse the model's millions of objects.
        gc.unfreeze()
        gc.collect()
        gc.freeze()

    def _detect_languages(self, texts: list[str], to: str) -> Iterator[tuple[str, float]]:
        pair, segmenter = self._codec.pair, self._translator.get_pipeline(to).segmenter
        for text in texts:
            code = to if segmenter.is_in_target(text) else pair.get_other_code(to)
            yield code, score_language(text, pair.languages[code], pair.languages[pair.get_other_code(code)])

    def _describe_language(self, code: str) -> LanguageInfo:
        pair = self._codec.pair
        name = babel.Locale("en").languages.get(get_primary_code(code), code)
        return LanguageInfo(
            code,
            name if code in (name, get_primary_code(code)) else f"{name} ({code})",
            "rtl" if is_right_to_left(islice(pair.languages[code].counts, _COMMON_WORDS)) else "ltr",
            [to for to in self._model_directory.routes if to != code],
        )


def _build_warmup_line(words: list[str]) -> str:
    """Include a common, a rare and an unknown word, a name, a number and markup: each triggers a lazy load."""
    common, *others, rare = [*filter(is_word, words)] or ["a", "b"]
    return f"{join_words([common, *others[:5], rare, rare + common])}. <b>{common}</b> Qwerty 12 “{rare}”."
