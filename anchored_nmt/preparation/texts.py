"""Reading one language's monolingual text: the user's files after filtering, and any parent run's sentences."""

import unicodedata
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.langid.corpora import LanguageClassifier, detect_foreign_language
from anchored_nmt.preparation import checks
from anchored_nmt.preparation.sample import LANGID_SENTENCES, Sample, split_into_sentences
from anchored_nmt.preparation.settings import Settings


def normalize_sentence(sentence: str) -> str:
    """Return a key that tokenisation and lower-casing do not change."""
    return unicodedata.normalize("NFC", "".join(sentence.lower().split()))


@dataclass(frozen=True)
class ExcludedSentences:
    """The sentences to exclude from training."""

    valid: frozenset[str]  # Keys from `normalize_sentence`.
    classifiers: tuple[LanguageClassifier, ...] = ()
    held_out: frozenset[str] = frozenset()

    def __contains__(self, sentence: object) -> bool:
        assert isinstance(sentence, str)
        return sentence in self.held_out or self.is_in_validation(sentence) or self.is_foreign(sentence)

    def is_in_validation(self, sentence: str) -> bool:
        return bool(self.valid) and normalize_sentence(sentence) in self.valid

    def is_foreign(self, sentence: str) -> bool:
        return bool(self.classifiers) and any(classifier.is_foreign(sentence) for classifier in self.classifiers)


@dataclass(frozen=True)
class Text:
    sample: Sample
    inherited: list[str]  # The parent run's sentences that the files do not have.
    excluded: ExcludedSentences
    notes: list[str]

    def exclude_held_out(self, held_out: set[str]) -> "Text":
        return replace(self, excluded=replace(self.excluded, held_out=frozenset(held_out)))


def read_text(
    settings: Settings, code: str, dictionary_tokens: set[str], valid: list[str], parent_sample: Sample | None
) -> Text:
    """`dictionary_tokens` are those of the language `code`."""
    paths = dict.fromkeys(settings.list_files("mono", code) + settings.list_files("pretrain", code))
    new_sample = Sample.from_files(list(paths), code, settings.encoding)
    classifiers = _find_foreign_languages(
        new_sample.file_samples,
        code,
        dictionary_tokens,
        parent_sample.take_evenly(LANGID_SENTENCES) if parent_sample else [],
    )
    excluded = ExcludedSentences(frozenset(map(normalize_sentence, split_into_sentences(valid, code))), classifiers)
    native = list(filterfalse(excluded.is_foreign, new_sample.sentences))
    kept = list(filterfalse(excluded.is_in_validation, native))
    if len(kept) < len(native) / 2:
        raise AnchoredError(f"{next(iter(paths))}: most of it is also in --valid; validate on other text")
    counts = {
        "are in another language": len(new_sample.sentences) - len(native),
        "are in --valid": len(native) - len(kept),
    }
    about = "about " * (new_sample.stride > 1)
    notes = [
        f"{code}: left out {about}{count * new_sample.stride:,} sentences that {reason}."
        for reason, count in counts.items()
        if count
    ]
    sample = Sample(kept, new_sample.stride)
    if not parent_sample:
        return Text(sample, [], excluded, notes)
    inherited = list(filterfalse(excluded.is_in_validation, parent_sample.find_missing_from(new_sample)))
    return Text(sample.merge_sentences(inherited, parent_sample.stride), inherited, excluded, notes)


def _find_foreign_languages(
    file_samples: dict[Path, list[str]], code: str, dictionary_tokens: set[str], trusted: list[str]
) -> tuple[LanguageClassifier, ...]:
    """Return a classifier for each file with foreign sentences. If `trusted` is empty, the first file is trusted."""
    classifiers = []
    for path, file_sample in file_samples.items():
        checks.check_whole_words(path, file_sample)
        if classifier := detect_foreign_language(file_sample, dictionary_tokens, trusted):
            classifiers.append(classifier)
            native = list(filterfalse(classifier.is_foreign, file_sample))
            if trusted and len(native) < len(file_sample) / 2:
                raise AnchoredError(f"{path}: not in the language of the other {code} text; check the file")
            file_sample = native
        trusted = trusted or file_sample
    return tuple(classifiers)
