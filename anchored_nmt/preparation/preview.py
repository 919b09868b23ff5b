"""Applying dictionaries to a text without preparing a run, for `dictionary anchor` and `dictionary inspect`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

from anchored_nmt.alignment.competitive_linking import WordAligner
from anchored_nmt.anchoring.building import build_anchors
from anchored_nmt.anchoring.corrections import orient_corrections
from anchored_nmt.anchoring.respelling import respell_lexicon
from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.markup.segmenter import Segmenter
from anchored_nmt.morphology.affixes import find_candidate_affixes
from anchored_nmt.preparation.coverage import Coverage
from anchored_nmt.preparation.dictionaries import read_lexicon
from anchored_nmt.preparation.dictionary_languages import check_languages
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import join_words
from anchored_nmt.workers import WorkerPool

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MissingEntries:
    """Each row is a word or an affix, its count in the text, and an example."""

    coverage: Coverage
    words: list[tuple[str, int, str]]
    affixes: list[tuple[str, int, str]]

    @property
    def coverage_gain(self) -> float:
        """The fraction of running words that entries for `words` would cover."""
        return sum(count for _, count, _ in self.words) / max(1, self.coverage.words)


def read_preview_pair(
    text_paths: Sequence[Path | None],
    codes: tuple[str, str],
    dictionaries: Sequence[Path],
    reverse_dictionaries: Sequence[Path],
    corrections: Path | None,
    encoding: str,
    fields: tuple[str, str] | None,
) -> tuple[LanguagePair, list[str]]:
    """Return a pair with anchors out of the first language only, and the sentences of `text_paths[0]`."""
    lexicon, files = read_lexicon(codes, dictionaries, reverse_dictionaries, corrections, encoding, fields)
    logger.info("\n".join(map(str, files)))
    samples = [
        Sample.from_files([path], code, encoding).sentences if path else []
        for path, code in zip(text_paths, codes, strict=True)
    ]
    languages = list(map(Language.learn, codes, samples, map(lexicon.get_headwords, codes)))
    for file in files[:-1] if corrections else files:
        check_languages(file.path, file.reading, languages[::-1] if file.reverse else languages)
    lexicon = reduce(respell_lexicon, languages, orient_corrections(lexicon, languages))
    return LanguagePair(languages, build_anchors(lexicon, languages, WorkerPool(1), forward_only=True)), samples[0]


def anchor_blocks(pair: LanguagePair, blocks: Iterable[list[str]]) -> Iterator[list[str]]:
    """Yield each block of lines in the first language, with in-dictionary words replaced and markup preserved."""

    def anchor_texts(texts: list[str]) -> Iterator[str]:
        return map(
            join_words,
            encoder.table.decode_ids(encoder.anchor_rows(encoder.expand_contractions(encoder.tokenise_lines(texts)))),
        )

    code = pair.codes[0]
    encoder = SentenceEncoder(pair, code)
    segmenter = Segmenter(pair, code, WordAligner(pair, code), lambda text: next(anchor_texts([text])))
    for lines in blocks:
        encoder = SentenceEncoder(pair, code) if encoder.is_full else encoder
        layouts = segmenter.segment_lines(lines)
        anchored = anchor_texts([passage.text for layout in layouts for passage in layout.sentences])
        yield [segmenter.assemble_line(layout, islice(anchored, len(layout.sentences))) for layout in layouts]


def find_missing_entries(pair: LanguagePair, sentences: list[str], max_words: int) -> MissingEntries:
    """Find the `max_words` most frequent OOV words of `sentences`, and a tenth as many affixes with no entry."""
    code = pair.codes[0]
    language, anchors = pair.languages[code], pair.anchorers[code].anchors
    coverage = Coverage.from_sentences(sentences, SentenceEncoder(pair, code))
    word_rows = [
        (join_words([language.truecase_word(key)]), count, coverage.examples[key])
        for key, count in coverage.missing.most_common(max_words)
    ]
    affixes = (
        []
        if anchors.morphology.lemmatiser
        else find_candidate_affixes(language.counts, anchors.entries, max_words // 10)
    )
    affix_rows = [
        (affix, count, ", ".join(words)) for affix, count, words in affixes if affix not in anchors.corrections.affixes
    ]
    return MissingEntries(coverage, word_rows, affix_rows)
