"""The Transformer, on any backend that runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Protocol

import numpy as np

from anchored_nmt.anchoring.placeholders import is_literal
from anchored_nmt.arrays.ragged import Penalty, RaggedArray
from anchored_nmt.codec.codec import Codec, EncodedBatch
from anchored_nmt.codec.form import Route
from anchored_nmt.engines.protocol import ADEQUACY_ERROR, DecodingOptions, EngineContext, Hypothesis, SourceSentence
from anchored_nmt.errors import AnchoredError

_BACKEND_GROUP = "anchored_nmt.backends"
_CONTENT_SMOOTHING = 2.4  # Added to a sentence's content weight, so that a short one may have a small error too.

SearchFunction = Callable[[RaggedArray, DecodingOptions], RaggedArray]  # From source token ids to target token ids.


class Backend(Protocol):
    """Runs a model directory's networks. Its class is called with that directory and a device name."""

    beam: int  # The default beam size.

    def translate(self, rows: RaggedArray, route: Route, beam: int, penalty: Penalty | None) -> RaggedArray: ...


@dataclass
class NetworkEngine:
    codec: Codec
    route: Route
    search: SearchFunction
    is_fork_safe: bool = False  # A thread pool or a CUDA context does not survive a fork.
    name = "network"

    @classmethod
    def load(cls, context: EngineContext, source_language: str) -> "NetworkEngine":
        route = context.model_directory.get_route(context.codec.pair.get_other_code(source_language))
        if cls.name not in context.cache:
            context.cache[cls.name] = _load_backend(context)
        backend, penalty = context.cache[cls.name], context.codec.get_penalty(source_language)
        return cls(
            context.codec,
            route,
            lambda rows, options: backend.translate(rows, route, options.beam_size or backend.beam, penalty),
            getattr(backend, "is_fork_safe", False),
        )

    def translate_batch(self, sentences: list[SourceSentence], options: DecodingOptions) -> list[Hypothesis]:
        encoded = encode_sentences(self.codec, self.route, sentences)
        rows = self.search(encoded.rows, options)
        texts = self.codec.decode(encoded, rows, self.route.target.language)
        if not self.codec.smt_model:
            return list(map(Hypothesis, texts))
        errors = self._compute_adequacy_errors(encoded, rows).tolist()
        return [Hypothesis(text, scores={ADEQUACY_ERROR: error}) for text, error in zip(texts, errors, strict=True)]

    def _compute_adequacy_errors(self, encoded: EncodedBatch, rows: RaggedArray) -> np.ndarray:
        """Return the fraction of each sentence's content that is omitted, inserted, or absent from the corpus.

        Any sentence may have one rare word, but several show that its domain is new to the network.
        """
        scorer = self.codec.synthetic_source_generator
        language_index = self.route.get_language_indices(self.codec.pair.codes)[0]
        assert scorer
        errors = np.where(rows.lengths > 0, scorer.compute_adequacy_error(encoded.rows, rows, language_index), np.inf)
        sum_by_sentence = partial(np.bincount, encoded.sentence_indices, minlength=len(encoded.sentences))
        content = sum_by_sentence(scorer.compute_content_weight(encoded.rows, language_index))
        return (sum_by_sentence(errors) + encoded.rare_word_counts**2 / 2) / (content + _CONTENT_SMOOTHING)


def encode_sentences(codec: Codec, route: Route, sentences: list[SourceSentence]) -> EncodedBatch:
    anchorer = codec.pair.anchorers[route.source.language]
    is_rare = partial(is_literal, language=anchorer.source, anchorer=anchorer)
    return codec.encode([_remove_rare_punctuation(sentence, is_rare) for sentence in sentences], route.source)


def _remove_rare_punctuation(sentence: SourceSentence, is_rare: Callable[[str], bool]) -> str:
    """The network would read a placeholder for a rare quote, bracket or final punctuation, and treat it as a name."""
    text = sentence.bare if any(tag.plain_text and is_rare(tag.plain_text) for tag in sentence.tags) else sentence.text
    return f"{text.rstrip('?! ')}." if text[-1] in "?!" and is_rare(text[-1]) and not is_rare(".") else text


def select_backend(context: EngineContext) -> str | None:
    """With no phrase table there is no adequacy penalty, which only the torch search applies."""
    name = context.model_directory.backend
    return "converted" if name == "torch" and not context.codec.smt_model else name


def _load_backend(context: EngineContext) -> Backend:
    directory, name = context.model_directory, select_backend(context)
    if name is None:
        raise AnchoredError(f"--engine network: --method {directory.method} has no network")
    for entry_point in entry_points(group=_BACKEND_GROUP, name=name):
        return entry_point.load()(directory, context.device, **context.options)
    raise AnchoredError(f"{directory.directory}: needs the {name} backend; upgrade or reinstall anchored-nmt")
