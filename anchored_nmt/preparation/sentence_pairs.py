"""Reading and validating a run's sentence pairs, and detecting the direction of review sheets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse
from math import ceil

from anchored_nmt.errors import AnchoredError
from anchored_nmt.langid.characters import CharacterClassifier
from anchored_nmt.langid.corpora import detect_foreign_language, extract_tokens
from anchored_nmt.lexicon.lexicon import Lexicon, Pair
from anchored_nmt.memory.database import MemoryEntry, to_single_line
from anchored_nmt.pairs.files import PairFile, read_pair_file
from anchored_nmt.pairs.shifts import ShiftDetector
from anchored_nmt.preparation import checks
from anchored_nmt.preparation.sample import LANGID_SENTENCES, MAX_PAIRS, read_aligned_file, sample_evenly
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.text.words import fold_diacritics

_BLOCK_SIZE, _MAX_BLOCKS = 5_000, 4  # Pairs in each block that is searched for an offset, and the number of blocks.
_FILE_ORDER_MARGIN, _ROW_ORDER_MARGIN = 10, 30  # In nats: for a file's language order, and for a row to override it.
_MAX_SHIFTED_FRACTION = 0.05  # A smaller shifted fraction of a block is dropped without an error.


def read_pair_files(settings: Settings) -> list[PairFile]:
    files = [read_aligned_file(settings.parallel, settings.encoding)] if settings.parallel else []
    files = [read_pair_file(path, settings.langs, settings.encoding) for path in settings.pairs] + files
    if sum(len(file.pairs) for file in files) > MAX_PAIRS:
        names = ", ".join(file.name for file in files)
        raise AnchoredError(f"{names}: over {MAX_PAIRS:,} sentence pairs; train a supervised model")
    return files


@dataclass(frozen=True)
class BitextValidator:
    """Validates sentence pairs using only the monolingual corpora and the dictionary."""

    samples: Sequence[list[str]]  # Of each language's text.
    lexicon: Lexicon
    dictionary_tokens: Sequence[set[str]]  # See `extract_dictionary_tokens`.

    def build_entries(self, file: PairFile) -> list[MemoryEntry]:
        """Return the pairs of `file`, with each row of a review sheet put in the order of the languages."""
        orders = {index: self._classifier.score_order(file.pairs[index]) for index in file.corrections}
        file_order, result = sum(orders.values()), []
        for index, (first, second) in enumerate(file.pairs):
            pair = to_single_line(first), to_single_line(second)
            if index not in orders:
                result.append(MemoryEntry(pair))
            elif (orders[index] if abs(orders[index]) > _ROW_ORDER_MARGIN else file_order) >= 0:
                result.append(MemoryEntry(pair, 1))
            else:
                result.append(MemoryEntry(pair[::-1], 0))
        return result

    def find_invalid_pairs(self, file: PairFile, pairs: list[Pair]) -> dict[int, str]:
        """Return the reason for dropping each invalid pair, by index. Raise if the whole `file` is invalid."""
        checks.check_sides_differ(file.name, pairs)
        for language_index in 0, 1:
            checks.check_whole_words(
                file.name, sample_evenly([pair[language_index] for pair in pairs], LANGID_SENTENCES)
            )
        if sum(map(self._classifier.score_order, pairs[:: 1 + len(pairs) // 500])) < -_FILE_ORDER_MARGIN:
            first, second = self.lexicon.languages
            raise AnchoredError(
                f"{file.name}: the {second} sentences come first; give {first} first, or add a header that names them"
            )
        return (
            self._find_foreign_pairs(file, pairs, 0)
            | self._find_foreign_pairs(file, pairs, 1)
            | self._find_shifted_pairs(file, pairs)
        )

    def _find_foreign_pairs(self, file: PairFile, pairs: list[Pair], language_index: int) -> dict[int, str]:
        code, sentences = self.lexicon.languages[language_index], [pair[language_index] for pair in pairs]
        classifier = detect_foreign_language(
            sample_evenly(sentences, LANGID_SENTENCES),
            self.dictionary_tokens[language_index],
            self.samples[language_index],
        )
        foreign = (
            [index for index, sentence in enumerate(sentences) if classifier.is_foreign(sentence)] if classifier else []
        )
        if len(foreign) > len(pairs) / 2:
            raise AnchoredError(
                f"{file.name}, line {file.lines[foreign[0]]}: this and most other {code} sentences are not in the "
                f"language of the {code} corpus; check the file"
            )
        return dict.fromkeys(foreign, f"not in {code}")

    def _find_shifted_pairs(self, file: PairFile, pairs: list[Pair]) -> dict[int, str]:
        reasons: dict[int, str] = {}
        size, blocks = min(len(pairs), _BLOCK_SIZE), min(_MAX_BLOCKS, ceil(len(pairs) / _BLOCK_SIZE))
        for first in ((len(pairs) - size) * index // max(1, blocks - 1) for index in range(blocks)):
            block = pairs[first : first + size]
            fit = ShiftDetector([(extract_tokens(a), extract_tokens(b)) for a, b in block], self._links)
            for shift in fit.find_shifts():
                if shift.end - shift.start > _MAX_SHIFTED_FRACTION * len(block):
                    where = f"{abs(shift.offset)} {'further on' if shift.offset > 0 else 'back'}"
                    raise AnchoredError(
                        f"{file.name}, line {file.lines[first + shift.start]}: from about here the two sides are "
                        f"shifted, and each {self.lexicon.languages[0]} sentence's translation is {where}; add or "
                        "remove a line, or use `anchored-nmt pairs align`"
                    )
                reasons |= dict.fromkeys(range(first + shift.start, first + shift.end), "shifted")
            if fit.is_unrelated():
                raise AnchoredError(
                    f"{file.name}, line {file.lines[first]} on: the two sides do not translate each other line by "
                    "line; check the files, or find their pairs with `anchored-nmt pairs align` or `pairs mine`"
                )
        return reasons

    @cached_property
    def _classifier(self) -> CharacterClassifier:
        return CharacterClassifier(self.samples)

    @cached_property
    def _links(self) -> list[Pair]:
        used = set(chain.from_iterable(map(extract_tokens, self.samples[0])))
        entries = ((fold_diacritics(word), translation) for word, translation in self.lexicon.pairs)
        return [(word, token) for word, translation in entries if word in used for token in extract_tokens(translation)]


def append_paired_sentences(text: list[str], paired: list[str]) -> list[str]:
    """Append `paired` to `text`, and remove its other occurrences, so that a held-out pair is unseen."""
    return [*filterfalse(set(paired).__contains__, text), *paired]
