"""Storing text as token ids, in each form that training reads."""

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.form import Form
from anchored_nmt.codec.vocabulary import MAX_TOKENS
from anchored_nmt.storage.codec_files import read_codec
from anchored_nmt.text.sentences import group_into_blocks, split_sentences
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.steps import Step
from anchored_nmt.workers import WorkerPool


def store_lines(
    data: PreparedData,
    corpus: str,
    forms: Sequence[Form],
    lines: Iterable[str],
    workers: WorkerPool,
    excluded: Container[str] = (),
) -> None:
    """Encode and store the sentences of `lines` that are not in `excluded`. All `forms` are of one language."""
    blocks = ((data.directory, forms, block, excluded) for block in group_into_blocks(lines))
    for encoded in workers.map(_encode_block, blocks):
        for form, rows in zip(forms, encoded, strict=True):
            data.append_rows(corpus, form, rows)


def store_pairs(data: PreparedData, step: Step, pairs: Sequence[tuple[str, str]]) -> None:
    """Store sentence pairs, which are in the order of the languages, for one direction."""
    route = step.route
    encoded = data.codec.encode_pairs(
        route,
        *([pair[language_index] for pair in pairs] for language_index in route.get_language_indices(data.languages)),
    )
    for form, rows in zip((route.source, route.target), _filter_by_length(encoded), strict=True):
        data.append_rows(step.corpus, form, rows)


load_codec = lru_cache(1)(partial(read_codec, decoders=False))


def _encode_block(
    directory: Path, forms: Sequence[Form], lines: list[str], excluded: Container[str]
) -> list[RaggedArray]:
    codec = load_codec(directory)
    encoder = codec.get_encoder(forms[0].language)
    sentences = chain.from_iterable(split_sentences(lines, encoder.language.primary_code))
    words = encoder.split_clauses(
        encoder.tokenise_truecased([sentence for sentence in sentences if sentence.strip() not in excluded])
    )
    return _filter_by_length(
        [
            encoder.encode_subwords(encoder.build_model_input(words, codec.select_rewrite(form, training=True)).words)
            for form in forms
        ]
    )


def _filter_by_length(encoded: Sequence[RaggedArray]) -> list[RaggedArray]:
    indices = np.flatnonzero(np.all([(rows.lengths > 0) & (rows.lengths <= MAX_TOKENS) for rows in encoded], axis=0))
    return [rows[indices] for rows in encoded]
