"""Incremental decoding: the search starts from the state of the committed output, and covers only the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.smt.clause_decoder import ClauseDecoder
from anchored_nmt.smt.decoder import _subtract_future_scores
from anchored_nmt.smt.pointer.decoder import PointerDecoder
from anchored_nmt.smt.pointer.kernels import PointerInputs
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH, DecoderState, search
from anchored_nmt.smt.words import COPY_CLASSES, ExtendedWordTable
from anchored_nmt.text.words import PLACEHOLDERS


@dataclass(frozen=True)
class Move:
    """A step of the search."""

    start: int  # In its clause's words.
    length: int  # 0 for a filler.
    words: list[str]
    option: int


class LatticeBatch:
    """The scored translation options of a batch of clauses, each of which is searched separately."""

    def __init__(self, engine: ClauseDecoder, pointer: PointerDecoder | None, clauses: Sequence[Clause]) -> None:
        decoder, config = engine.decoder, engine.decoder.config
        options = engine.build_options(clauses, bool(pointer))
        scores, weights, beam_size, pointer_inputs = (
            pointer.score_options(options)
            if pointer
            else (decoder.score_options(options), decoder.weights, config.beam_size, PointerInputs.create_empty())
        )
        lattice = decoder.build_lattice(options, scores)
        self.lattice = lattice._replace(scores=_subtract_future_scores(lattice.scores, options.arcs))
        self.models, self.limits = decoder.configure_search(weights, beam_size, pointer_inputs if pointer else None)
        self.pointer_inputs = pointer_inputs
        self.targets, self.vocabulary = options.targets, ExtendedWordTable(decoder.words, options.new_words)


@dataclass(frozen=True)
class ClauseLattice:
    """One row of a batch. A `state` of None is that of a sentence's start."""

    batch: LatticeBatch
    row: int
    clause: Clause

    def decode(self, state: DecoderState | None, start: int) -> list[Move]:
        """Return the best moves for the clause's words from index `start` on."""
        batch, (offset, stop) = self.batch, self.batch.lattice.starts[self.row : self.row + 2].tolist()
        lattice = batch.lattice._replace(starts=np.array([offset + start, stop]))
        steps, _ = search(lattice, batch.models, batch.limits, batch.pointer_inputs, state)
        return [self._create_move(option, index - offset, length) for option, index, length in steps.T.tolist()]

    def copy_words(self, start: int) -> list[Move]:
        """Return a move that copies each word from index `start` on. Its option is the word's most probable one."""
        lattice, words = self.batch.lattice, self.clause.words
        first_arcs = lattice.spans[lattice.starts[self.row] * MAX_PHRASE_LENGTH :: MAX_PHRASE_LENGTH]
        return [Move(i, 1, [words[i]], int(lattice.options[first_arcs[i]])) for i in range(start, len(words))]

    def extend_state(self, state: DecoderState | None, moves: list[Move]) -> DecoderState:
        """Return the state after `moves`, which must leave no untranslated word between their spans."""
        lattice, pointer_inputs = self.batch.lattice, self.batch.pointer_inputs
        state, offset = state or DecoderState.create_initial(pointer_inputs), int(lattice.starts[self.row])
        for move in moves:
            target_ids = lattice.targets[lattice.offsets[move.option] : lattice.offsets[move.option + 1]].tolist()
            source_index = offset + move.start + move.length - 1 if move.length else -1
            state = state.extend(pointer_inputs, move.option, source_index, target_ids)
        ends = [move.start + move.length for move in moves if move.length] or [0]
        return state._replace(end=ends[-1] - max(ends))

    def _create_move(self, option: int, start: int, length: int) -> Move:
        offsets = self.batch.lattice.offsets
        target_ids = self.batch.targets.tokens[offsets[option] : offsets[option + 1]].tolist()
        placeholders = (word for word in self.clause.words[start:] if word in PLACEHOLDERS)
        tokens = (
            next(placeholders, "") if target_id in COPY_CLASSES else token
            for target_id, token in zip(target_ids, self.batch.vocabulary.decode_ids(target_ids), strict=True)
        )
        return Move(start, length, list(chain.from_iterable(map(str.split, tokens))), option)
