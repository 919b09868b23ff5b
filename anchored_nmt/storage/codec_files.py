"""Reading and writing the files that hold a Codec, in a model directory or in a run's prepared data."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from anchored_nmt.anchoring.anchors import Anchors
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.codec.vocabulary import Vocabulary
from anchored_nmt.codec.word_vocabulary import WordVocabulary
from anchored_nmt.fileio.files import read_arrays, read_large_json, write_arrays, write_json
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.decoder import PhraseBasedDecoder
from anchored_nmt.smt.language_model import NGramModel
from anchored_nmt.smt.model import POINTER, SmtModel, extract_pointer_weights
from anchored_nmt.smt.phrase_table import PhraseTable
from anchored_nmt.smt.weights import FeatureWeights
from anchored_nmt.smt.words import build_word_table
from anchored_nmt.storage.migration import from_format_1
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.text.language import Language

_LANGUAGES_FILE, _SMT_ARRAYS_FILE = "languages.json", "glossary.safetensors"
_VOCABULARIES = {vocabulary.kind: vocabulary for vocabulary in (Vocabulary, WordVocabulary)}


def read_codec(directory: Path, corrections: Lexicon | None = None, decoders: bool = True) -> Codec:
    """Without `decoders`, which are large, it can only encode text. Without `corrections`, it is for training."""
    stored = read_large_json(directory / _LANGUAGES_FILE)
    if isinstance(stored, list):
        stored, arrays = from_format_1(directory, stored)
    else:
        arrays = read_arrays(directory / _SMT_ARRAYS_FILE) if decoders and stored["glossary"] else {}
    languages = [deserialize(Language, section["language"]) for section in stored["sides"]]
    pair = LanguagePair(
        languages, [deserialize(Anchors, section["anchors"]) for section in stored["sides"]], corrections
    )
    smt_model = stored["glossary"] and _deserialize_smt_model(stored["glossary"], arrays)
    selections = {
        language: deserialize(EngineSelection, selection) for language, selection in stored["choices"].items()
    }
    return Codec(pair, _VOCABULARIES[stored["tokeniser"]].load(directory), smt_model, selections)


def write_codec(codec: Codec, directory: Path) -> None:
    smt_model, arrays = _serialize_smt_model(codec.smt_model) if codec.smt_model else (None, {})
    sections = [
        {"language": serialize(codec.pair.languages[code]), "anchors": serialize(codec.pair.anchorers[code].anchors)}
        for code in codec.pair.codes
    ]
    stored = {"sides": sections, "tokeniser": codec.vocabulary.kind, "glossary": smt_model}
    write_json(directory / _LANGUAGES_FILE, stored | {"choices": serialize(codec.selections)})
    codec.vocabulary.save(directory)
    if arrays:
        write_arrays(directory / _SMT_ARRAYS_FILE, arrays)


def _deserialize_smt_model(stored: dict[str, Any], arrays: dict[str, np.ndarray]) -> SmtModel:
    """`arrays` are named LANGUAGE_INDEX.PART.KEY. If there are none, the model has no decoders."""
    if not arrays:
        return deserialize(SmtModel, stored, (), {})
    words, config, decoders = build_word_table(stored["stems"]), deserialize(SmtConfig, stored["config"]), []
    for language_index, weights in enumerate(stored["weights"]):
        parts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for name in sorted(name for name in arrays if name.startswith(f"{language_index}.")):
            parts[name.split(".")[1]][name.split(".")[2]] = arrays[name]
        table, log_frequencies = deserialize(PhraseTable, parts.pop("table")), parts.pop("text")["log_shares"]
        models = {name: deserialize(NGramModel, part) for name, part in parts.items()}
        decoders.append(
            PhraseBasedDecoder(words, table, models, log_frequencies, deserialize(FeatureWeights, weights), config)
        )
    return deserialize(SmtModel, stored, decoders, extract_pointer_weights(arrays))


def _serialize_smt_model(model: SmtModel) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = {f"{POINTER}.{name}": array for name, array in model.pointer.items()}
    for language_index, decoder in enumerate(model.decoders):
        arrays[f"{language_index}.text.log_shares"] = decoder.unigram_log_probs
        for name, part in serialize({"table": decoder.table, **decoder.language_models}).items():
            arrays |= {f"{language_index}.{name}.{key}": array for key, array in part.items()}
    weights = serialize([decoder.weights for decoder in model.decoders])
    return serialize(model) | {"config": serialize(model.decoders[0].config), "weights": weights}, arrays
