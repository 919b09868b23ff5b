"""The mapped word vectors from which a network may start."""

import logging

import numpy as np

from anchored_nmt.codec.form import Form
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.training.prepared_data import EMBEDDINGS_FILE, PreparedData

logger = logging.getLogger(__name__)

_EMBEDDING_ROWS = 1_000_000


def store_embeddings(data: PreparedData, lexicon: Lexicon, seed: int) -> None:
    from anchored_nmt.vectors.initial import build_mapped_embeddings

    logger.info("Learning and mapping word vectors.")
    pair, vocabulary = data.codec.pair, data.codec.vocabulary
    first, second = (
        np.split(rows.tokens, rows.starts[1:])
        for rows in (data.open_corpus("mono", Form(code)).sample_rows(_EMBEDDING_ROWS) for code in data.languages)
    )
    pairs = None
    if data.method.dictionary == "mapping":
        source, target = pair.languages.values()
        entries = lexicon.senses
        attested = (
            (source.truecase_word(a), target.truecase_word(b))
            for a, b in entries
            if source.get_count(a) and target.get_count(b)
        )
        pieces = (map(vocabulary.encode_word, entry) for entry in attested)
        pairs = [(left[0], right[0]) for left, right in pieces if len(left) == len(right) == 1]
    np.save(
        data.directory / EMBEDDINGS_FILE,
        build_mapped_embeddings((first, second), len(vocabulary), data.network.width, pairs, seed),
    )
