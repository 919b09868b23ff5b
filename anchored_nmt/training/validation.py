"""Scoring networks, with or without parallel text.

A round trip alone would reward a network that copies its input. So its BLEU is multiplied by the fluency of the
intermediate translation: the fraction of its bigrams that the corpus has, relative to that of held-out text.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.codec.vocabulary import EOS, PLACEHOLDER_IDS
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.smt.model import POINTER
from anchored_nmt.training.batch_builder import Translate, convert_form
from anchored_nmt.training.losses import Batch, compute_batch_loss
from anchored_nmt.training.noise import Noise, mask_tokens
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.steps import Input, Stage, Step

_FLUENCY_ROWS = 100_000
_SAMPLE_COUNT = 2
_COPY_LOSS_ROWS = 20
_PROBE_ROWS = 25


@dataclass(frozen=True)
class Validation:
    score: Annotated[float, "score"]
    # By target language; each completes "the network ...".
    faults: Annotated[dict[str, str], "faults"] = field(default_factory=dict)
    details: Annotated[dict[str, float], "details"] = field(default_factory=dict)
    samples: Annotated[list[tuple[str, str]], "samples"] = field(default_factory=list)
    # The score of the "network" and of any "pointer".
    engine_scores: Annotated[dict[str, float], "engine_scores"] = field(default_factory=dict)


class Validator:
    def __init__(self, data: PreparedData, stage: Stage) -> None:
        self._data, self._stage = data, stage
        self.get_held_out = cache(self._read_held_out)
        self._get_corpus_bigrams = cache(self._read_corpus_bigrams)

    @property
    def token_count(self) -> int:
        """About how many tokens one validation decodes, including the engine selection that may follow it."""
        held_out_tokens = sum(len(self.get_held_out(forward.source).tokens) for forward, _ in self._stage.round_trips)
        valid = (
            line for route in self._data.method.routes for line in self._data.read_text("valid", route.source.language)
        )
        return (3 if self._data.codec.smt_model else 2) * held_out_tokens + sum(map(len, valid)) // 4

    def __call__(self, translate: Translate, translate_full: Translate) -> Validation:
        """`translate` may have a lower length limit, which saves time while a network fails to emit EOS."""
        data = self._data
        details: dict[str, float] = {}
        faults = {}
        round_trip_scores, reference_scores = defaultdict(list), defaultdict(list)
        for forward, backward in self._stage.round_trips:
            round_trip_bleu, fluency, failure = self._score_round_trip(forward, backward, translate)
            details |= {
                f"round trip {_format_route(forward)}": round_trip_bleu,
                f"fluency {_format_route(forward)}": fluency,
            }
            round_trip_scores[_name_engine(forward)].append(0.0 if failure else round_trip_bleu * fluency**2)
            if failure and not forward.target.anchored:
                faults[forward.target.language] = failure
        samples = []
        pointer_routes = [forward for forward, _ in self._stage.round_trips if forward.network == POINTER]
        for route in (*data.method.routes, *pointer_routes):
            source, target = route.source.language, route.target.language
            lines = data.read_text("valid", source) or data.read_text("held", source)[:_SAMPLE_COUNT]
            translations = self._translate_lines(lines, route, translate_full)
            if route in pointer_routes or not pointer_routes:
                samples += list(zip(lines[:_SAMPLE_COUNT], translations, strict=False))
            if references := data.read_text("valid", target):
                tokeniser = choose_bleu_tokeniser(references, data.codec.pair.languages[target].primary_code)
                reference_scores[_name_engine(route)].append(score := compute_bleu(translations, references, tokeniser))
                details[f"BLEU {'pointer ' * (route in pointer_routes)}{source}>{target}"] = score
        engine_scores = {
            engine: float(np.mean(scores)) for engine, scores in (reference_scores or round_trip_scores).items()
        }
        score = 0.0 if faults and not pointer_routes else float(np.mean(list(engine_scores.values())))
        return Validation(score, faults, details, samples, engine_scores)

    def _translate_lines(self, lines: list[str], route: Route, translate: Translate) -> list[str]:
        engine = NetworkEngine(self._data.codec, route, lambda rows, _: translate(rows, route))
        return Pipeline(self._data.codec, route.source.language).translate_with(engine, lines)

    def _score_round_trip(
        self, forward: Route, backward: Route, translate: Translate
    ) -> tuple[float, float, str | None]:
        """Return the round trip's BLEU, the fluency of the intermediate translation, and any failure.

        When trained with a pointer, the Transformer often fails to converge and is then slow to decode, so the first
        _PROBE_ROWS rows are checked for a failure first.
        """
        row_count = len(self.get_held_out(forward.source))
        is_probed = self._stage.trains_pointer and forward.network != POINTER and row_count > 2 * _PROBE_ROWS
        for rows in map(np.arange, (_PROBE_ROWS, row_count) if is_probed else (row_count,)):
            source = self.get_held_out(forward.source)[rows]
            translation = translate(source, forward)
            reconstruction = translate(convert_form(backward.source, translation, forward.target, self._data), backward)
            round_trip_bleu = self.compute_word_bleu(reconstruction, self.get_held_out(backward.target)[rows])
            if (
                failure := None
                if forward.network == POINTER
                else self._detect_failure(source, translation, forward, round_trip_bleu)
            ):
                break
        return round_trip_bleu, self._compute_fluency(translation, forward.target), failure

    def validate_masked_lm(self, networks: dict[str, Transformer]) -> Validation:
        """Score 100 / perplexity of masked tokens, at the default `mask_share` so that runs are comparable."""
        batches = []
        for step in self._stage.steps:
            if step.input is Input.MASKED and not step.joined:
                rows = self._sample_held_out(step, networks, max_rows=10**9)
                masked, predicted = mask_tokens(rows, Noise(), np.random.default_rng(0))
                batches.append(Batch(step, masked, rows, predicted))
        perplexity = float(np.exp(self._compute_mean_loss(batches, networks)))
        return Validation(100 / perplexity, details={"perplexity": perplexity})

    def compute_copy_loss(self, networks: dict[str, Transformer]) -> float:
        """Return the loss per token of the denoising steps on sentences without noise."""
        steps = [step for step in self._stage.steps if step.input is Input.NOISED]
        samples = [self._sample_held_out(step, networks, _COPY_LOSS_ROWS) for step in steps]
        return self._compute_mean_loss(
            [Batch(step, rows, rows) for step, rows in zip(steps, samples, strict=True)], networks
        )

    def _sample_held_out(self, step: Step, networks: dict[str, Transformer], max_rows: int) -> RaggedArray:
        """Sample held-out sentences, with a placeholder for any token outside the network's output mask."""
        held_out = self._data.open_corpus("held", step.route.target).sample_rows(max_rows)
        writable = (
            networks[step.route.network]
            .writable[step.route.get_language_indices(self._data.languages)[1]]
            .cpu()
            .numpy()
        )
        return RaggedArray(np.where(writable[held_out.tokens], held_out.tokens, PLACEHOLDER_IDS[0]), held_out.lengths)

    @torch.no_grad()
    def _compute_mean_loss(self, batches: list[Batch], networks: dict[str, Transformer]) -> float:
        loss = 0.0
        for batch in batches:
            route = batch.step.route
            loss += float(
                compute_batch_loss(
                    networks[route.network], batch, route.get_language_indices(self._data.languages), smoothing=0
                )
            )
        return loss / sum(batch.size for batch in batches)

    def _detect_failure(
        self, source: RaggedArray, translation: RaggedArray, route: Route, round_trip: float
    ) -> str | None:
        inputs, outputs = set(map(tuple, source)), set(map(tuple, translation))
        if len(outputs) <= len(inputs) / 5 or not len(translation.tokens):
            return "gives the same output for different inputs"
        # Anchored text is partly translated already, so keeping much of it is right if the result is more fluent.
        before, after = self._compute_fluency(source, route.target), self._compute_fluency(translation, route.target)
        if self.compute_word_bleu(translation, source) > 60 and before < 0.9 and after - before < (1 - before) / 4:
            return "copies its input"
        return "has not learnt to translate yet" if round_trip < 1 else None

    def compute_word_bleu(self, rows: RaggedArray, references: RaggedArray) -> float:
        """BLEU over words."""
        decode = self._data.codec.vocabulary.decode
        texts = [[" ".join(decode(row)) for row in sequences] for sequences in (rows, references)]
        return compute_bleu(texts[0], texts[1], "none") if len(rows) else 0.0

    def _compute_fluency(self, rows: RaggedArray, form: Form) -> float:
        corpus_bigrams = self._get_corpus_bigrams(form)
        actual, expected = (
            np.isin(_encode_bigrams(text), corpus_bigrams).sum() / max(1, len(text.tokens) + len(text))
            for text in (rows, self.get_held_out(form))
        )
        return float(min(1, actual / max(expected, 1e-9)))

    def _read_held_out(self, form: Form) -> RaggedArray:
        return self._data.open_corpus("held", form).sample_rows(10**9)

    def _read_corpus_bigrams(self, form: Form) -> np.ndarray:
        return np.unique(_encode_bigrams(self._data.open_corpus("mono", form).sample_rows(_FLUENCY_ROWS)))


def _name_engine(route: Route) -> str:
    return "pointer" if route.network == POINTER else "network"


def _format_route(route: Route) -> str:
    return f"{POINTER} {route}" if route.network == POINTER else str(route)


def _encode_bigrams(rows: RaggedArray) -> np.ndarray:
    return rows.prepend_token(EOS).tokens << 32 | rows.append_token(EOS).tokens
