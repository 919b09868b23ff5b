"""Converting format 1's text settings and SMT model to format 2 in memory. No file is modified."""

from pathlib import Path
from typing import Any

import numpy as np

from anchored_nmt.codec.vocabulary import EOS, PLACEHOLDER_IDS
from anchored_nmt.codec.word_vocabulary import FIRST_WORD_ID, WordVocabulary
from anchored_nmt.fileio.files import read_arrays, read_json
from anchored_nmt.morphology.cores import learn_affixes
from anchored_nmt.smt.language_model import NGramModel, extend_hashes
from anchored_nmt.smt.phrase_table import PhraseTable
from anchored_nmt.smt.weights import FeatureWeights
from anchored_nmt.smt.words import NAME, NULL_WORD, RESERVED, SENTENCE_BOUNDARY, build_word_table
from anchored_nmt.storage.schema import serialize

# Format 1's constants, where it had any. A swap of two words is three jumps, of four words in all.
_WEIGHTS = FeatureWeights(
    direct=1.6, lexical=0, dropped=-3, inserted=1, words=0, letters=0, rarity=0, jump=0, distance=-2.5 / 4, word_model=1
)
_TOLERANCE = 1 / 3  # It was 1/4, on top of the SMT output's own adequacy error.


def from_format_1(directory: Path, sections: list[dict[str, Any]]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """`sections` is the content of languages.json. Only the directory's files show whether it has an SMT model."""
    words = None if (directory / "whole-words.json").exists() else read_json(directory / "words.json")
    for section in sections:
        corrected = section["anchors"].pop("corrected")  # They were written out of the first language.
        entries = {key: section["anchors"]["entries"][key] for key in corrected if section is sections[0]}
        section["anchors"]["corrections"] = {"words": entries}
        inflected, inflection = section["anchors"].pop("inflected"), section["anchors"].pop("inflection")
        section["anchors"]["morphology"] = {
            "listed": inflection["listed"],
            "lemmatiser": inflection["lemmatiser"],
            "affixes": learn_affixes(
                () if inflection["lemmatiser"] else section["language"]["counts"], section["anchors"]["entries"]
            ),
            "exhaustive": not words,  # A subword network must see its corpus's words anchored as they were.
            "stems": {key: analysis[0] for key, analysis in inflected.items() if not analysis[1:]},
            "parts": {key: analysis for key, analysis in inflected.items() if analysis[1:]},
        }
    if not words:
        return {"sides": sections, "tokeniser": "subwords", "glossary": None, "choices": {}}, {}
    stems = [dict(zip(*columns, strict=True)) for columns in zip(words["words"], words["stems"], strict=True)]
    arrays = read_arrays(directory / "glossary.safetensors")
    smt_model = {
        "stems": stems,
        "names": words["names"],
        "order_agreement": float(arrays["order_agreement"]),
        "config": {"reach": 1},
        "weights": [serialize(_WEIGHTS)] * 2,
    }
    table, vocabulary = build_word_table(stems), WordVocabulary(words["words"])
    # Format 1 used the network's token ids as SMT word ids, and the first placeholder for every protected span.
    word_ids = np.array([table.get(word, NAME) for word in vocabulary.spellings])
    word_ids[EOS], word_ids[PLACEHOLDER_IDS] = SENTENCE_BOUNDARY, NAME
    parts = {}
    for language_index in 0, 1:
        old = {name[2:]: array for name, array in arrays.items() if name.startswith(f"{language_index}.")}
        source, target = (
            np.array(list(vocabulary.get_token_ids(index).values())[len(PLACEHOLDER_IDS) :])
            for index in (language_index, 1 - language_index)
        )
        token_ids = np.full(len(table), PLACEHOLDER_IDS[0])
        token_ids[SENTENCE_BOUNDARY], token_ids[word_ids[source]], token_ids[word_ids[target]] = EOS, source, target
        parts[f"{language_index}.text.log_shares"] = np.where(
            token_ids == PLACEHOLDER_IDS[0], old["log_shares"].min(), old["log_shares"][token_ids]
        )
        for name, part in (
            ("table", _convert_phrase_table(old, source[source >= FIRST_WORD_ID], word_ids)),
            ("word_model", _convert_bigram_model(old, token_ids)),
        ):
            parts |= {f"{language_index}.{name}.{field}": array for field, array in serialize(part).items()}
    selections = {section["language"]["code"]: {"tolerance": _compute_tolerance(arrays)} for section in sections}
    return {"sides": sections, "tokeniser": "words", "glossary": smt_model, "choices": selections}, parts


def _compute_tolerance(arrays: dict[str, np.ndarray]) -> float:
    """Format 1's tolerance fell as the untranslatable fraction of either corpus rose."""
    fractions = []
    for language_index in 0, 1:
        frequencies = np.exp(arrays[f"{1 - language_index}.log_shares"]) * (
            arrays[f"{1 - language_index}.unseen_after"] != 0
        )
        fractions.append(
            (frequencies * (arrays[f"{language_index}.options"][:, 0] == np.arange(len(frequencies))))[EOS + 1 :].sum()
        )
    return float(np.interp(max(fractions), (0.12, 0.25), (_TOLERANCE, 0)))


def _convert_phrase_table(old: dict[str, np.ndarray], tokens: np.ndarray, word_ids: np.ndarray) -> PhraseTable:
    """Build the table from the translation options of the source language's `tokens`, and the fillers."""
    rows, ranks = np.nonzero(old["scores"][tokens] > -100)
    options, scores = word_ids[old["options"][tokens[rows], ranks]], old["scores"][tokens[rows], ranks]
    fillers, filler_log_probs = word_ids[old["fillers"]], old["filler_scores"] + old["log_shares"][old["fillers"]]
    copies = np.arange(NAME, len(RESERVED))
    sources, targets = (
        np.r_[np.full(len(fillers), NULL_WORD), copies, word_ids[tokens[rows]]],
        np.r_[fillers, copies, options],
    )
    totals = np.r_[
        filler_log_probs + _WEIGHTS.inserted,
        0 * copies,
        _WEIGHTS.direct * scores + _WEIGHTS.dropped * (options == NULL_WORD),
    ]
    # A word with no translation was its own option. Probability 0 keeps that from counting as a translation.
    unlinked = (options == word_ids[tokens[rows]]) & (old["unseen_after"][tokens[rows]] == 0)
    probabilities = np.exp(np.r_[filler_log_probs, 0 * copies, np.where(unlinked, -np.inf, scores)])
    order = np.argsort(sources, kind="stable")
    has_target = targets[order] != NULL_WORD
    return PhraseTable(
        sources[order].astype(np.uint64),
        probabilities[order],
        totals[order],
        has_target.astype(np.uint8),
        targets[order][has_target],
    )


def _convert_bigram_model(old: dict[str, np.ndarray], token_ids: np.ndarray) -> NGramModel:
    """Format 1's token ids become the model's word classes."""
    unigram_keys = extend_hashes(np.zeros(len(old["unseen_after"]), np.uint64), np.arange(len(old["unseen_after"])))
    keys = np.r_[unigram_keys, extend_hashes(unigram_keys[old["pairs"] & 2**32 - 1], old["pairs"] >> 32)]
    return NGramModel.from_scores(
        token_ids, keys, np.r_[old["unseen_before"], old["lifts"]], np.r_[old["unseen_after"], 0 * old["lifts"]]
    )
