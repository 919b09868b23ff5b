"""Building batches one round (ROUND_UPDATES updates) at a time, so that back-translation is efficient.

A round's batches depend only on the seed, the round's index, the rank and the averaged networks. All of these are in
a checkpoint, so a resumed run makes the same batches with no further state.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, split_even_batches
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.codec.vocabulary import EOS, MAX_TOKENS
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.storage.corpus import Corpus
from anchored_nmt.training.losses import Batch
from anchored_nmt.training.noise import drop_and_shuffle_words, mask_tokens
from anchored_nmt.training.pointer_batches import PointerBatchBuilder
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.sampled import Sampler
from anchored_nmt.training.steps import Input, Stage, Step

ROUND_UPDATES = 8

_POINTER_BATCH_SCALE = 2  # Pointer batches are this many times as large, since a token costs the pointer less.

Translate = Callable[[RaggedArray, Route], RaggedArray]


def convert_form(form: Form, rows: RaggedArray, current_form: Form, data: PreparedData) -> RaggedArray:
    """Convert `rows` from `current_form` to `form`. Text that is already anchored is never anchored again."""
    return data.codec.anchor_rows(rows, form.language) if form.anchored and not current_form.anchored else rows


@dataclass(frozen=True, kw_only=True)
class BatchBuilder:
    data: PreparedData
    stage: Stage
    max_tokens: int  # A batch has about this many target tokens.
    batches_per_update: int
    seed: int
    rank: int = 0
    world_size: int = 1

    def build_round(
        self,
        round_index: int,
        progress: float,
        translate: Translate,
        waiting: bool = False,
        pointer: Tensors | None = None,
    ) -> list[Batch]:
        """Return this rank's batches, divided among the steps by weight and interleaved. `pointer` is its tensors."""
        stage_index = [stage.name for stage in self.data.method.stages].index(self.stage.name)
        random = np.random.default_rng([self.seed, stage_index, round_index, self.rank])
        batch_count = ROUND_UPDATES * self.batches_per_update
        # Every rank has the same mix of steps, so that none waits while another decodes.
        offset = np.random.default_rng([self.seed, stage_index, round_index]).random()
        weights = self.stage.compute_weights(progress, waiting)
        ends = np.floor(np.cumsum(weights).round(9) * batch_count + offset).astype(int)
        schedule = []
        for step, count in zip(self.stage.steps, np.diff(ends, prepend=0), strict=True):
            phase = random.random()
            if step.trains_pointer:
                batches = self._build_pointer_batches(step, count, pointer or {}, random) if count else ()
            else:
                batches = self._build_batches(step, count, translate, random) if count else ()
            schedule += [((index + phase) / count, batch) for index, batch in enumerate(batches)]
        return [batch for _, batch in sorted(schedule, key=lambda entry: entry[0])]

    def _build_batches(
        self, step: Step, count: int, translate: Translate, random: np.random.Generator
    ) -> Iterator[Batch]:
        """Sample target sentences for `count` batches of `step`, and build their sources."""
        corpus = self.data.open_corpus(step.corpus, step.route.target)
        indices = self._sample_for_batches(corpus, count, 0.5 if step.joined else 1, random)
        target = corpus[indices]
        if step.joined:
            other = self.data.open_corpus(step.corpus, step.joined)
            pairs = zip(target, other[self._sample_shard(other, len(indices), random)], strict=True)
            target = RaggedArray.from_lists([[*first, EOS, *second][:MAX_TOKENS] for first, second in pairs])
        source = self._build_source(step, indices, target, translate, random)
        sampler = self._samplers.get((step.corpus, step.route.target))
        groups = split_even_batches(target.lengths + 1, count)
        for group in random.permutation(count):
            rows = groups[group] if len(groups[group]) else random.integers(len(target), size=1)
            softmax = sampler.sample_candidates(target[rows], random) if sampler else None
            if step.input is Input.MASKED:
                masked, predicted = mask_tokens(target[rows], self.stage.noise, random)
                yield Batch(step, masked, target[rows], predicted, softmax)
            else:
                yield Batch(step, source[rows], target[rows], softmax=softmax)

    def _build_pointer_batches(
        self, step: Step, count: int, pointer: Tensors, random: np.random.Generator
    ) -> Iterator[Batch]:
        """As `_build_batches`, for the pointer."""
        data, generator, language_indices = (
            self.data,
            self.data.codec.synthetic_source_generator,
            step.route.get_language_indices(self.data.languages),
        )
        assert generator
        corpus = data.open_corpus(step.corpus, step.route.target)
        indices = self._sample_for_batches(corpus, count, _POINTER_BATCH_SCALE, random)
        target = generator.to_word_ids(corpus[indices])
        if step.input is Input.PAIRED:
            source = generator.to_word_ids(data.open_corpus(step.corpus, step.route.source)[indices])
        else:
            target = self._pointer_builder.infer_placeholder_kinds(target, language_indices[1])
            source = self._pointer_builder.generate_source(
                target, language_indices[1], pointer if step.via else None, random
            )
        groups = split_even_batches(target.lengths + 1, count)
        for group in random.permutation(count):
            rows = groups[group] if len(groups[group]) else random.integers(len(target), size=1)
            pointer_batch = self._pointer_builder.build_batch(source[rows], target[rows], language_indices[0], pointer)
            yield Batch(step, source[rows], target[rows], pointer_batch=pointer_batch)

    @cached_property
    def _pointer_builder(self) -> PointerBatchBuilder:
        return PointerBatchBuilder(self.data)

    def _sample_for_batches(
        self, corpus: Corpus, batch_count: int, scale: float, random: np.random.Generator
    ) -> np.ndarray:
        """Sample row indices for `batch_count` batches, each of `scale` * `max_tokens` tokens."""
        tokens_per_row = (corpus.token_count / len(corpus) + 1) / scale
        return self._sample_shard(
            corpus, max(batch_count, round(batch_count * self.max_tokens / tokens_per_row)), random
        )

    def _build_source(
        self, step: Step, indices: np.ndarray, target: RaggedArray, translate: Translate, random: np.random.Generator
    ) -> RaggedArray:
        data, decoded = self.data, None
        if step.via:
            decoded = translate(data.open_corpus(step.corpus, step.via.source)[indices], step.via)
            decoded = convert_form(step.route.source, decoded, step.via.target, data)
        if data.codec.synthetic_source_generator and step.input in (Input.DECODED, Input.GLOSSED):
            return data.codec.synthetic_source_generator.generate_sources(
                target, decoded, step.route.get_language_indices(data.languages)[1], random
            )
        if decoded is not None:
            return decoded
        source = data.open_corpus(step.corpus, step.route.source)[indices]
        if step.input is Input.NOISED:
            return drop_and_shuffle_words(source, data.codec.vocabulary, self.stage.noise, random)
        return source

    @cached_property
    def _samplers(self) -> dict[tuple[str, Form], Sampler]:
        targets = {
            (step.corpus, step.route.target) for step in self.stage.steps if self.data.method.softmax == "sampled"
        }
        return {key: Sampler(self.data.read_token_counts(*key), self.max_tokens) for key in targets}

    def _sample_shard(self, corpus: Corpus, row_count: int, random: np.random.Generator) -> np.ndarray:
        """Sample row indices from this rank's shard: one row in every `world_size`."""
        shard = range(self.rank % len(corpus), len(corpus), self.world_size)
        return np.sort(shard.start + shard.step * random.choice(len(shard), row_count, replace=row_count > len(shard)))
