"""Greedy decoding of a CTC model, such as wav2vec 2.0, HuBERT or MMS."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import regex
import torch
from babel.core import get_global
from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

from anchored_nmt.errors import AnchoredError
from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.speech.hub import build_language_error, read_card_languages, read_model_json, silence_transformers
from anchored_nmt.speech.words import Word
from anchored_nmt.text.codes import get_primary_code, split_subtags
from anchored_nmt.text.words import find_unspaced

_MIN_SAMPLES = SAMPLE_RATE // 4
_UNICODE_SCRIPTS = {"hans": "hani", "hant": "hani", "jpan": "hira", "kore": "hang"}

logger = logging.getLogger(__name__)


class CtcModel:
    sentence_pause = 0.65
    live_window = 5.0

    def __init__(self, model: str, language: str) -> None:
        adapter = _select_adapter(model, language)
        load_options: dict[str, Any] = {"trust_remote_code": False} | ({"target_lang": adapter} if adapter else {})
        with silence_transformers():
            tokenizer = AutoTokenizer.from_pretrained(model, **load_options)
            if not adapter:
                _check_language(model, language, tokenizer.get_vocab())
            self._extractor = AutoFeatureExtractor.from_pretrained(model, trust_remote_code=False)
            self._network = AutoModelForCTC.from_pretrained(
                model, ignore_mismatched_sizes=bool(adapter), **load_options
            )
        if self._extractor.sampling_rate != SAMPLE_RATE:
            raise AnchoredError(
                f"{model}: reads audio at {self._extractor.sampling_rate} Hz; choose one for {SAMPLE_RATE} Hz"
            )
        self._network.float()
        tokens = tokenizer.convert_ids_to_tokens(list(range(self._network.config.vocab_size)))
        replacements = dict.fromkeys([None, *tokenizer.all_special_tokens], "") | {"|": " "}
        self._token_texts = [replacements.get(token, token).replace("▁", " ") for token in tokens]
        if "".join(self._token_texts).isupper():
            self._token_texts = [token_text.lower() for token_text in self._token_texts]

    @torch.inference_mode()
    def recognise_words(self, samples: np.ndarray, prefix_words: Sequence[Word] = ()) -> list[Word]:
        samples = np.pad(samples, (0, max(0, _MIN_SAMPLES - len(samples))))
        inputs = self._extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        probabilities, path = self._network(**inputs).logits[0].softmax(1).max(1)
        words = self._decode_words(path.tolist(), probabilities.numpy(), len(samples) / SAMPLE_RATE / len(path))
        return [word for word in words if not prefix_words or word.middle > prefix_words[-1].end]

    def _decode_words(self, path: list[int], probabilities: np.ndarray, frame_seconds: float) -> list[Word]:
        """A word's probability is the minimum over its letters, squared because CTC is overconfident."""
        words: list[Word] = []
        separator = " "
        for token_text, first, last in self._collapse_path(path):
            separator, text = " " if token_text.startswith(" ") else separator, token_text.strip()
            if not text:
                continue
            word = Word(
                separator + text,
                first * frame_seconds,
                last * frame_seconds,
                float(probabilities[first:last].max()) ** 2,
            )
            if not separator and not find_unspaced(text):
                previous = words.pop()
                word = Word(previous.text + text, previous.start, word.end, min(previous.probability, word.probability))
            words.append(word)
            separator = ""
        return words

    def _collapse_path(self, path: list[int]) -> Iterator[tuple[str, int, int]]:
        position = 0
        for token, repeats in groupby(path):
            first, position = position, position + len(list(repeats))
            yield self._token_texts[token], first, position


def _select_adapter(model: str, language: str) -> str | None:
    """MMS has a vocabulary and an adapter for each language, under names such as lug and srp-script_latin."""
    names = [name for name, entry in read_model_json(model, "vocab.json").items() if isinstance(entry, dict)]
    if not names:
        return None
    matching = [name for name in names if get_primary_code(name) == get_primary_code(language)]
    if not matching:
        raise build_language_error(model, language, names)
    script = _get_script(language) or ""
    script_prefix = {"hans": "sim", "hant": "tra"}.get(script, script[:3])
    return min(matching, key=lambda name: (f"script_{script_prefix}" not in name, len(name)))


def _check_language(model: str, language: str, tokens: Iterable[str]) -> None:
    """Check `language` against the model card, or against the script of `tokens` if the card declares none."""
    if declared := read_card_languages(model):
        if get_primary_code(language) not in declared:
            raise build_language_error(model, language, declared)
        return
    letters = "".join(token for token in tokens if not token.startswith(("<", "[")))
    script = _get_script(language)
    if script and not regex.search(rf"\p{{Script={_UNICODE_SCRIPTS.get(script, script)}}}", letters):
        raise AnchoredError(f"{model}: this recogniser lacks the letters of {language}; choose another --recogniser")
    logger.warning("%s: its README.md names no language, so it is taken to recognise %s.", model, language)


def _get_script(language: str) -> str | None:
    """Return the ISO 15924 script in the code `language`, or else the language's most likely script."""
    likely_code = get_global("likely_subtags").get(get_primary_code(language), "")
    return next(
        (tag for tag in [*split_subtags(language), *split_subtags(likely_code)] if len(tag) == 4 and tag.isalpha()),
        None,
    )
