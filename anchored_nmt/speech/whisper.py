"""Whisper, in CTranslate2's int8."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import _LANGUAGE_CODES, Tokenizer
from filelock import FileLock
from huggingface_hub import cached_assets_path, snapshot_download

from anchored_nmt.fileio.files import replace_atomically
from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.speech.hub import build_language_error, read_card_languages, read_model_json, silence_transformers
from anchored_nmt.speech.words import Word
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.words import find_unspaced
from anchored_nmt.workers import get_thread_count

# In seconds. Whisper was trained on 30; 15 takes a quarter of the time, and anything shorter causes loops.
_WINDOWS = 15, 30
_TRAILING_SILENCE = 3  # Seconds of silence that the shorter window must end in.
_TOKENS_PER_SECOND = 8  # The first limit on the search, which keeps a loop cheap.
_MAX_TOKENS = 224
_WHISPER_CODES = {"jv": "jw", "nb": "no", "fil": "tl"}  # Whisper's own.
_NO_SPEECH_THRESHOLD, _MIN_SCORE = 0.6, -1.0  # OpenAI's test for text invented over noise.
_OTHER_LANGUAGE_THRESHOLD = 0.9  # The detection probability above which another language is reported.

logger = logging.getLogger(__name__)


class Whisper:
    sentence_pause = 2.0
    live_window = 11.0

    def __init__(self, model: str, config: Path, language: str) -> None:
        requested = _WHISPER_CODES.get(get_primary_code(language), get_primary_code(language))
        # Refuse before fetching the weights.
        code = requested if requested in _LANGUAGE_CODES else _find_substitute_language(model, language)
        directory = (
            _convert_model(model, config)
            if "model_type" in read_model_json(model, config.name)
            else _fetch_model(model)
        )
        self._model = WhisperModel(str(directory), "cpu", compute_type="int8", cpu_threads=get_thread_count())
        supported = [code for code in self._model.supported_languages if self._has_token(code)]
        if code not in supported:
            raise build_language_error(model, language, supported)
        self._tokenizer = Tokenizer(self._model.hf_tokenizer, len(supported) > 1, "transcribe", code)
        self._detects_language = len(supported) > 1 and code == requested

    def recognise_words(self, samples: np.ndarray, prefix_words: Sequence[Word] = ()) -> list[Word]:
        window = _WINDOWS[len(samples) / SAMPLE_RATE > _WINDOWS[0] - _TRAILING_SILENCE]
        features = self._model.feature_extractor(np.pad(samples, (0, window * SAMPLE_RATE - len(samples))), padding=0)
        encoded, seconds = self._model.encode(features), len(samples) / SAMPLE_RATE
        prefix = self._tokenizer.encode("".join(word.text for word in prefix_words))
        tokens, hit_limit = self._search_tokens(encoded, prefix, len(prefix) + int(_TOKENS_PER_SECOND * (seconds + 1)))
        # Not a loop, but a script that needs many tokens.
        if hit_limit and len(set(pairwise(tokens))) > 0.8 * len(tokens):
            tokens, hit_limit = self._search_tokens(encoded, prefix, _MAX_TOKENS)
        if len(tokens) <= len(prefix):
            return []
        words = self._align_words(encoded, tokens, len(prefix), seconds)
        if hit_limit and words and words[-1].start < seconds - 1:
            words = [replace(word, probability=0) for word in words]
        doubt = self._check_language(encoded) if seconds > 2 else ""
        return [replace(word, doubt=doubt) for word in words]

    def _has_token(self, code: str) -> bool:
        return code == "en" or self._model.hf_tokenizer.token_to_id(f"<|{code}|>") is not None

    def _search_tokens(self, encoded: Any, prefix: list[int], limit: int) -> tuple[list[int], bool]:
        """Search greedily. Return the tokens, which start with `prefix`, and whether they reached `limit`."""
        if len(prefix) >= _MAX_TOKENS:
            return [], False
        prompt = self._model.get_prompt(self._tokenizer, [], without_timestamps=True)
        limit = min(limit, _MAX_TOKENS)
        (result,) = self._model.model.generate(
            encoded,
            [prompt + prefix],
            beam_size=1,
            max_length=2 * limit,  # CTranslate2 keeps half for a prompt.
            return_scores=True,
            return_no_speech_prob=True,
            suppress_blank=not prefix,
        )
        if result.no_speech_prob > _NO_SPEECH_THRESHOLD and result.scores[0] < _MIN_SCORE:
            return [], False
        tokens = result.sequences_ids[0]
        return [token for token in tokens if token < self._tokenizer.eot], len(tokens) >= limit

    def _align_words(self, encoded: Any, tokens: list[int], prefix_length: int, seconds: float) -> list[Word]:
        """Time the words after `prefix_length` tokens by attention. Drop hallucinations that start after `seconds`."""
        frames = min(int(100 * seconds) + 20, 100 * _WINDOWS[-1])
        (parts,) = self._model.find_alignment(self._tokenizer, [tokens], encoded, frames)
        words: list[Word] = []
        position = 0
        for part in parts:
            position += len(part["tokens"])
            # The first word's probability is split between its upper-case and lower-case forms.
            probability = min(1.0, float(part["probability"]) * (2 if part is parts[0] else 1))
            word = Word(part["word"].replace("\ufffd", ""), float(part["start"]), float(part["end"]), probability)
            is_punctuation = not any(map(str.isalnum, word.text))
            if position <= prefix_length or (is_punctuation and not words):
                continue
            if words and (is_punctuation or not (word.text[0].isspace() or find_unspaced(word.text))):
                last = words.pop()
                end, part_probability = (last.end, 1.0) if is_punctuation else (word.end, word.probability)
                word = Word(last.text + word.text, last.start, end, min(last.probability, part_probability))
            elif word.start > seconds:
                break
            words.append(word)
        return words

    def _check_language(self, encoded: Any) -> str:
        if not self._detects_language:
            return ""
        token, probability = self._model.model.detect_language(encoded)[0][0]
        requested, detected = self._tokenizer.language_code, token.strip("<|>")
        is_other = detected != requested and probability > _OTHER_LANGUAGE_THRESHOLD
        return f"The speech seems to be in {detected}, but it was read as {requested}." if is_other else ""


def _find_substitute_language(model: str, language: str) -> str:
    """Return the language token that a model fine-tuned on a new language reuses. Its card must list `language`."""
    if get_primary_code(language) not in read_card_languages(model):
        raise build_language_error(model, language, _LANGUAGE_CODES)
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    stored = read_model_json(model, "generation_config.json").get("language")
    name = str(stored or read_model_json(model, "tokenizer_config.json").get("language")).strip("<|>").lower()
    return code if (code := TO_LANGUAGE_CODE.get(name, name)) in _LANGUAGE_CODES else "en"


def _fetch_model(model: str) -> Path:
    """Return the directory of a model that is already in CTranslate2's format."""
    return Path(model if Path(model).is_dir() else snapshot_download(model))


def _convert_model(model: str, config: Path) -> Path:
    """Convert `model` to CTranslate2's format once, and return its directory in the hub's cache."""
    files = sorted(config.parent.iterdir()) if Path(model).is_dir() else [config]
    version = repr([(file.absolute(), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    directory = cached_assets_path("anchored-nmt", "whisper") / hashlib.sha256(version.encode()).hexdigest()[:16]
    with FileLock(directory.with_suffix(".lock")):
        if not directory.exists():
            from ctranslate2.converters import TransformersConverter
            from transformers import AutoFeatureExtractor, AutoTokenizer

            logger.info("Preparing %s, which is done only once.", model)
            with silence_transformers(), replace_atomically(directory) as temporary_path:
                TransformersConverter(model).convert(str(temporary_path), quantization="int8")
                AutoTokenizer.from_pretrained(model, trust_remote_code=False).save_pretrained(temporary_path)
                AutoFeatureExtractor.from_pretrained(model, trust_remote_code=False).save_pretrained(temporary_path)
    return directory
