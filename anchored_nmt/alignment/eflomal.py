"""Word alignment of sentence pairs, by the eflomal model in Thot (Östling and Tiedemann 2016)."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.openmp import call_isolated


@dataclass(frozen=True, kw_only=True)
class AlignmentConfig:
    # Passes of Gibbs sampling under IBM model 1, then with jumps (an HMM), then with fertility too. Eflomal's own
    # schedule makes many more passes over a small corpus.
    passes: tuple[int, int, int] = (2, 2, 4)
    samplers: int = 3  # Independent chains, which are averaged. They sharpen the links more than further passes do.
    max_length: int = 150  # A pair with a longer row gets no links, since its cost is the product of the two lengths.


def require_aligner(purpose: str) -> None:
    """Raise if Thot is not installed, as on Linux on Arm. `purpose` is the subject of the message."""
    if not find_spec("thot"):
        raise AnchoredError(
            f"{purpose} needs the word aligner sil-thot, which is not installed; run `pip install sil-thot`, which on "
            "Linux on Arm compiles it and needs gcc, g++, Python's headers, git and access to github.com"
        )


def align_words(
    source: RaggedArray, target: RaggedArray, seed: int, config: AlignmentConfig | None = None
) -> np.ndarray:
    """Return [2, links]: the sorted links between paired rows, as indices in `source.tokens` and `target.tokens`.

    A model is trained each way, and the two are symmetrised by grow-diag-final-and.
    """
    require_aligner("aligning sentence pairs")
    return call_isolated("thot", _compute_links, source, target, seed, config or AlignmentConfig())


def _compute_links(source: RaggedArray, target: RaggedArray, seed: int, config: AlignmentConfig) -> np.ndarray:
    from thot.alignment import SymmetrizationHeuristic, SymmetrizedAlignmentModel

    lengths = np.stack([source.lengths, target.lengths])
    usable = np.flatnonzero(((lengths > 0) & (lengths <= config.max_length)).all(0))
    if not len(usable):
        return np.zeros((2, 0), np.int64)
    # Thot trains on strings only.
    sources, targets = ([list(map(str, row)) for row in rows[usable]] for rows in (source, target))
    forward, backward = _train_model(sources, targets, seed, config), _train_model(targets, sources, seed, config)
    model = SymmetrizedAlignmentModel(forward, backward)
    model.heuristic = SymmetrizationHeuristic.GROW_DIAG_FINAL_AND
    links = [model.get_training_alignment(index)[1].to_numpy().nonzero() for index in range(len(usable))]
    rows = np.repeat(usable, [len(positions) for positions, _ in links])
    return np.concatenate(links, axis=1) + np.stack([source.starts[rows], target.starts[rows]])


def _train_model(sources: list[list[str]], targets: list[list[str]], seed: int, config: AlignmentConfig) -> Any:
    from thot.alignment import EflomalAlignmentModel

    model = EflomalAlignmentModel()
    model.seed, model.num_samplers = seed, config.samplers
    model.deterministic = model.emit_training_alignments = True
    model.auto_iterations = False
    model.set_iterations(*config.passes)
    for source, target in zip(sources, targets, strict=True):
        model.add_sentence_pair(source, target)
    model.start_training()
    for _ in range(model.scheduled_iterations):
        model.train()
    model.end_training()
    return model
