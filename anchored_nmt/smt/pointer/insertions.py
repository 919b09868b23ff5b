"""Extra translation options for the pointer decoder: insertion and deletion of function words."""

from dataclasses import replace

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.decoder import PhraseBasedDecoder
from anchored_nmt.smt.options import TranslationOptions, compute_span_ids
from anchored_nmt.smt.weights import build_feature_matrix


def add_function_words(
    options: TranslationOptions, decoder: PhraseBasedDecoder, source_ids: np.ndarray, target_ids: np.ndarray
) -> TranslationOptions:
    """Add a deletion option for each function word in `source_ids`, and a filler for each in `target_ids`."""
    config, tokens = decoder.config, options.source.tokens
    target_ids = target_ids[~np.isin(target_ids, options.targets[options.fillers].tokens)]
    insert_log_probs = decoder.unigram_log_probs[target_ids] + np.log(config.default_insertion_probability)
    options, fillers = options.add_options(
        RaggedArray(target_ids, np.ones_like(target_ids)),
        build_feature_matrix(len(target_ids), {"inserted": 1, "insertion": insert_log_probs}),
    )
    drop_log_probs = np.log([config.default_drop_probability, 0.5])  # The second is for an untranslatable word.
    options, drops = options.add_options(
        RaggedArray.from_lists([[], []]),
        build_feature_matrix(2, {"dropped": 1, "direct": drop_log_probs, "lexical": drop_log_probs}),
    )
    positions = np.flatnonzero(np.isin(tokens, source_ids[decoder.drop_probabilities[source_ids] == 0]))
    options = options.add_arcs(compute_span_ids(positions), np.where(decoder.is_translated[tokens[positions]], *drops))
    return replace(options, fillers=np.r_[options.fillers, fillers])
