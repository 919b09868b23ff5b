"""Reading two corpora and a dictionary as a Bitext, for sentence alignment and mining."""

from itertools import chain
from pathlib import Path

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.pairs.bitext import Bitext, Text
from anchored_nmt.preparation.prepare import create_workers, learn_pair
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.preparation.smt_training import read_corpora
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.stem_links import Links
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.sentences import group_into_blocks, split_sentences
from anchored_nmt.text.words import split_chunks


def read_bitext(settings: Settings, *, distinct: bool) -> Bitext:
    """Every sentence of the two corpora, in order. With `distinct`, a repeated one is read once."""
    with create_workers(settings) as workers:
        assert settings.corpora
        lexicon, pair, _ = learn_pair(settings, workers)
        sentences = [
            _read_sentences(path, code, settings.encoding, distinct)
            for path, code in zip(settings.corpora, settings.langs, strict=True)
        ]
        corpora, entries = read_corpora(pair, lexicon, sentences, workers, config := SmtConfig())
    first, second = (
        Text(text, RaggedArray(corpus.stem_ids[corpus.rows.tokens], corpus.rows.lengths), corpus.stems)
        for text, corpus in zip(sentences, corpora, strict=True)
    )
    return Bitext(
        (first, second),
        Links.from_dictionary(corpora, entries, config).to_matrix((len(first.stems), len(second.stems))),
    )


def _read_sentences(path: Path, code: str, encoding: str, distinct: bool) -> list[str]:
    lines = filter(None, (" ".join(split_chunks(line)) for line in read_lines(path, encoding)))
    split = chain.from_iterable(split_sentences(block, get_primary_code(code)) for block in group_into_blocks(lines))
    sentences = chain.from_iterable(split)
    return list(dict.fromkeys(sentences) if distinct else sentences)
