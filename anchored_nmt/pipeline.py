"""The translation pipeline for one direction: memory, segment, engines in order, check, restore markup."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, islice

from anchored_nmt.alignment.competitive_linking import WordAligner
from anchored_nmt.checks.checker import CheckInput, TranslationChecker
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.engines.cascade import EngineOutput, run_cascade
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.protocol import ADEQUACY_ERROR, Alignment, DecodingOptions, Engine, Hypothesis, SourceSentence
from anchored_nmt.engines.word_by_word import WordByWordEngine
from anchored_nmt.markup.segmenter import Layout, Segmenter
from anchored_nmt.memory.database import TranslationMemory
from anchored_nmt.memory.lookup import MEMORY_ENGINE, Draft, MemoryLookup

UNCHANGED = "unchanged"  # The `SentenceDraft.engine` of a line that has no words, or is in the target language already.
DEFAULT_OPTIONS = DecodingOptions()
_MAX_DOUBTFUL_CONFIDENCE = 0.49


@dataclass(frozen=True)
class _TranslatedLine:
    source: str
    layout: Layout
    outputs: list[EngineOutput]  # One for each sentence.
    text: str

    @property
    def alignment(self) -> Alignment | None:
        alignments = [output.hypothesis.alignment for output in self.outputs if output.hypothesis.alignment]
        return Alignment.concatenate(alignments) if alignments else None


class Pipeline:
    def __init__(
        self,
        codec: Codec,
        source_language: str,
        engines: Sequence[Engine] = (),
        memory: TranslationMemory | None = None,
        new_words: Collection[str] = (),
    ) -> None:
        """`new_words` are the keys of the source words that were added after the network was trained."""
        self.codec, self.engines, self.new_words = codec, engines, frozenset(new_words)
        self.source_language, self.target_language = source_language, codec.pair.get_other_code(source_language)
        self.memory = MemoryLookup(memory, codec.pair, self.target_language) if memory else None
        self.aligner = WordAligner(
            codec.pair, source_language, codec.smt_model.get_word_translations if codec.smt_model else None
        )
        self.segmenter = Segmenter(codec.pair, source_language, self.aligner, self.translate_fragment)

    @cached_property
    def checker(self) -> TranslationChecker:
        return TranslationChecker(self.codec, self.source_language, self.segmenter.scanner, self.aligner)

    def translate(
        self, lines: list[str], options: DecodingOptions = DEFAULT_OPTIONS, check: bool = False
    ) -> list[Draft]:
        """Without `check`, which takes time, the drafts have no confidence or doubts."""
        create_drafts = partial(self._create_drafts, options=options, check=check)
        return self.memory.complete_lines(lines, create_drafts) if self.memory else create_drafts(lines)

    def translate_with(self, engine: Engine, lines: Iterable[str]) -> list[str]:
        """Return one engine's own output, with no memory or fallback."""
        return [line.text for line in self._translate_lines(list(lines), [engine], DEFAULT_OPTIONS, memory=None)]

    def translate_fragment(self, text: str) -> str:
        """Translate a few words with no context. Returns nothing if the dictionary has none of them."""
        codec, language = self.codec, self.source_language
        if codec.smt_model:  # The decoder may drop a word that the dictionary has.
            (translation,) = self.translate_with(PhraseBasedEngine(codec, language), [text])
            if translation or not any(map(codec.pair.anchorers[language].translate, text.split())):
                return translation
        return self.translate_with(WordByWordEngine(codec, language), [text])[0]

    def align(self, line: str) -> Alignment | None:
        """Return the engines' alignment of a line with their own translation of it."""
        return self._translate_lines([line], self.engines, DEFAULT_OPTIONS, memory=None)[0].alignment

    def has_new_words(self, text: str) -> bool:
        language = self.codec.pair.languages[self.source_language]
        return bool(self.new_words) and not self.new_words.isdisjoint(
            map(language.get_key, language.tokeniser.split(text))
        )

    def _create_drafts(self, lines: list[str], options: DecodingOptions, check: bool) -> list[Draft]:
        translated = self._translate_lines(lines, self.engines, options, self.memory)
        engine_names = list(map(self._get_engine_name, translated))
        if not check:
            return [Draft(line.text, name, 0, []) for line, name in zip(translated, engine_names, strict=True)]
        results, drafts = self.checker.check_lines(list(map(_create_check_input, translated))), []
        for line, name, result in zip(translated, engine_names, results, strict=True):
            if line.layout.is_in_target:
                doubt = f"This line seems to be in {self.target_language} already, so it was left as it is."
                drafts.append(Draft(line.text, UNCHANGED, _MAX_DOUBTFUL_CONFIDENCE, [doubt]))
            elif name == MEMORY_ENGINE:
                drafts.append(Draft(line.text, name, 1, []))
            else:
                name = name if any(map(str.isalpha, line.source)) else UNCHANGED
                drafts.append(Draft(line.text, name, result.confidence, result.doubts))
        return drafts

    def _translate_lines(
        self, lines: list[str], engines: Sequence[Engine], options: DecodingOptions, memory: MemoryLookup | None
    ) -> list[_TranslatedLine]:
        layouts = self.segmenter.segment_lines(lines)
        sentences = [sentence for layout in layouts for sentence in layout.sentences]
        memory_matches = memory.look_up_sentences(lines, layouts) if memory else [None] * len(sentences)
        pending = [sentence for sentence, text in zip(sentences, memory_matches, strict=True) if not text]
        generated = iter(run_cascade(engines, pending, options, self._accept_hypotheses))
        outputs = (
            EngineOutput(MEMORY_ENGINE, Hypothesis(text)) if text else next(generated) for text in memory_matches
        )
        translated = []
        for line, layout in zip(lines, layouts, strict=True):
            line_outputs = list(islice(outputs, len(layout.sentences)))
            hypotheses = [output.hypothesis for output in line_outputs]
            texts, alignments = (
                [hypothesis.text for hypothesis in hypotheses],
                [hypothesis.alignment for hypothesis in hypotheses],
            )
            text = self.segmenter.assemble_line(layout, texts, alignments)
            translated.append(_TranslatedLine(line, layout, line_outputs, text))
        return translated

    def _accept_hypotheses(self, sentences: list[SourceSentence], hypotheses: list[Hypothesis]) -> list[bool]:
        """Reject a hypothesis that is inadequate, whose source has a new word, or that changes a negation or number."""
        tolerance = self.codec.selections.get(self.target_language, EngineSelection()).tolerance
        sources = [sentence.text for sentence in sentences]
        is_adequate = [
            not (hypothesis.scores.get(ADEQUACY_ERROR, -1) >= tolerance or self.has_new_words(source))
            for source, hypothesis in zip(sources, hypotheses, strict=True)
        ]
        translations = [hypothesis.text for hypothesis in compress(hypotheses, is_adequate)]
        changed = iter(self.checker.detect_changes(list(compress(sources, is_adequate)), translations))
        return [adequate and not next(changed) for adequate in is_adequate]

    def _get_engine_name(self, line: _TranslatedLine) -> str:
        """Return the first engine that translated any of the line, and the memory only if it matched all of it."""
        used_names = {output.engine_name for output in line.outputs}
        names = [*(engine.name for engine in self.engines), MEMORY_ENGINE]
        return next(filter(used_names.__contains__, names), self.engines[-1].name)


def _create_check_input(line: _TranslatedLine) -> CheckInput:
    """A sentence from the translation memory is not checked."""
    is_generated = [output.engine_name != MEMORY_ENGINE for output in line.outputs]
    if all(is_generated):
        return CheckInput(line.source, line.layout.scanned_line, line.text, line.alignment)
    source = " ".join(sentence.bare for sentence in compress(line.layout.sentences, is_generated))
    translation = " ".join(output.hypothesis.text for output in compress(line.outputs, is_generated))
    return CheckInput.from_masked(source, translation, line.layout.scanned_line, line.alignment)
