"""The parent run, whose model and training inputs `train --init` and `learn` inherit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.vocabulary import Vocabulary
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.preparation.recovery import is_recoverable, recover_training_inputs
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.preparation.settings import MANIFEST, Settings, hash_paths
from anchored_nmt.preparation.training_inputs import TrainingInputs, has_training_inputs, read_text_pairs
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.storage.codec_files import read_codec
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word
from anchored_nmt.training.prepared_data import SELECTION_SET, PreparedData

_MIN_TEXT_FRACTION = 0.25  # Of the size of the parent's corpus, if that corpus is unavailable.
_TOP_OPTION_COUNT = 3
_MIN_SELECTION_PAIRS = 30


@dataclass(frozen=True)
class NewExamples:
    """The examples that the parent run lacked. Each pair is in the order of the languages."""

    pairs: list[Pair]  # Sentence pairs and dictionary entries.
    corrections: list[Pair]


@dataclass(frozen=True)
class ParentRun:
    model_directory: ModelDirectory
    settings: Settings  # The new run's.

    @classmethod
    def open(cls, settings: Settings) -> "ParentRun | None":
        if not settings.init:
            return None
        model_directory, method = ModelDirectory.open(settings.init), settings.recipe.build_method()
        if model_directory.backend:
            ModelDirectory.open_network(settings.init, "--init")
        if model_directory.languages != settings.langs:
            raise AnchoredError(
                f"--init {settings.init}: that run is for --langs {' '.join(model_directory.languages)}"
            )
        parent = cls(model_directory, settings)
        if parent.vocabulary and parent.vocabulary.kind != method.tokeniser:
            raise AnchoredError(
                f"--init {settings.init}: its vocabulary does not suit --method {settings.method}; "
                f"add --method {model_directory.method}"
            )
        return parent

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        """None unless the parent has a network and the new run's method trains one."""
        is_inherited = self.model_directory.backend and self.settings.recipe.build_method().stages
        return read_codec(self.model_directory.directory, decoders=False).vocabulary if is_inherited else None

    @cached_property
    def training_inputs(self) -> TrainingInputs | None:
        """Entries come from the model's translation memory, which is newer, since corrections are added to it."""
        if not (data := find_prepared_data(self.model_directory)):
            return None
        training_inputs, memory = (
            TrainingInputs.load(data) if has_training_inputs(data) else recover_training_inputs(data),
            self.model_directory.memory,
        )
        if not has_training_inputs(data) and self._has_same_text(data):  # The files are better than what was recovered.
            training_inputs = replace(training_inputs, samples=[Sample([], 1)] * 2)
        return (
            replace(training_inputs, memory_entries=memory.read_entries()) if memory.path.exists() else training_inputs
        )

    def _has_same_text(self, data: PreparedData) -> bool:
        parent_settings = read_json(data.directory.parent / MANIFEST)["settings"]
        return [parent_settings["corpora"], parent_settings["--mono"]] == hash_paths(
            (self.settings.corpora, self.settings.mono)
        )

    @property
    def character_count(self) -> int:
        return (
            sum(len(sentence) for sample in self.training_inputs.samples for sentence in sample.sentences)
            if self.training_inputs
            else 0
        )

    def check_text_size(self, languages: Sequence[Language]) -> None:
        """Fine-tuning on a much smaller corpus makes a network forget most of its vocabulary."""
        if self.training_inputs or self.model_directory.directory.resolve().name == "pretrained":
            return
        parent_languages = read_codec(self.model_directory.directory, decoders=False).pair.languages
        for language in languages:
            if language.token_count < _MIN_TEXT_FRACTION * parent_languages[language.code].token_count:
                raise AnchoredError(
                    f"--init {self.model_directory.directory}: the text that it learnt from is not with it, "
                    "and on so little "
                    f"{language.code} it would forget most of that; give its whole run, or add that text with --mono"
                )

    def filter_unseen_pairs(self, pairs: list[Pair]) -> list[Pair]:
        """Return the `pairs` that the parent did not train on, or none if they are too few for engine selection."""
        if self.training_inputs and (data := find_prepared_data(self.model_directory)):
            seen = {
                *(entry.pair for entry in self.training_inputs.memory_entries),
                *self.training_inputs.lexicon.examples,
            }
            seen -= set(read_text_pairs(data, SELECTION_SET))
            pairs = [pair for pair in pairs if pair not in seen]
        return pairs if len(pairs) >= _MIN_SELECTION_PAIRS else []

    def find_new_words(self, codec: Codec, examples: NewExamples) -> dict[str, list[str]]:
        """By language, the words of `examples` whose best translation is not among the parent's top options."""
        before, after, result = read_codec(self.model_directory.directory).smt_model, codec.smt_model, {}
        assert before and after
        for language_index, (code, language) in enumerate(codec.pair.languages.items()):
            words_by_key = {language.get_key(word): word for word in after.stems[language_index]}
            texts = {pair[language_index] for pair in examples.pairs}
            keys = {
                language.get_key(word) for text in texts for word in language.tokeniser.split(text) if is_word(word)
            }
            stems = {after.stems[language_index][words_by_key[key]] for key in keys & words_by_key.keys()}
            changed = {
                key
                for key, word in words_by_key.items()
                if after.stems[language_index][word] in stems
                and not _get_top_stems(after, language_index, word, 1)
                <= _get_top_stems(before, language_index, word, _TOP_OPTION_COUNT)
            }
            corrected = {language.get_key(pair[language_index]) for pair in examples.corrections}
            result[code] = sorted({*self.model_directory.new_words.get(code, ()), *changed, *corrected})
        return result


def find_prepared_data(model_directory: ModelDirectory) -> PreparedData | None:
    """Return the prepared data of the model's run, if it has the training inputs. A pretrained model has none."""
    directory = model_directory.directory.resolve()
    is_in_run = (
        directory.name == "model"
        and (directory.parent / MANIFEST).is_file()
        and PreparedData.is_prepared(directory.parent / "data")
    )
    if not is_in_run or model_directory.backend not in (None, "torch"):
        return None
    data = PreparedData(directory.parent / "data")
    return data if has_training_inputs(data) or is_recoverable(data) else None


def _get_top_stems(smt_model: SmtModel, language_index: int, word: str, option_count: int) -> set[str]:
    """Return the stems in the `option_count` most probable translation options of `word`."""
    decoder, stems = smt_model.decoders[language_index], smt_model.stems[1 - language_index]
    if word not in smt_model.stems[language_index]:
        return set()
    table, word_id = decoder.table, np.uint64(decoder.words[word])
    first, end = (int(table.sources.searchsorted(word_id, edge)) for edge in ("left", "right"))
    starts = table.targets.starts
    last = min(end, first + option_count) - 1
    target_ids = table.words[starts[first] : starts[last] + table.lengths[last]].tolist() if end > first else []
    return {stems.get(target_word, target_word) for target_word in map(decoder.words.words.__getitem__, target_ids)}
