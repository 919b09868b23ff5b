"""Cosine similarity of the encoder states of parallel sentences, by layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Annotated

import numpy as np
import torch

from anchored_nmt.analysis.spaces import open_network_route
from anchored_nmt.arrays.ragged import batch_by_tokens
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Form
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.storage.codec_files import read_codec
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.vectors.scaling import normalize_rows

_BATCH_TOKENS = 8_000
_BLOCK_PAIRS = 10_000


@dataclass(frozen=True)
class Similarity:
    """Mean cosines. Layer 0 is the embeddings."""

    layer: Annotated[int, "layer"]
    parallel: Annotated[float, "parallel"]
    mismatched: Annotated[float, "mismatched"]  # Of each sentence with every other pair's translation.

    @property
    def cells(self) -> list[str]:
        return [str(self.layer or "embeddings"), f"{self.parallel:.3f}", f"{self.mismatched:.3f}"]


def find_validation_files(run: Path) -> tuple[Path, Path]:
    first, second = (run / "data" / f"valid.{code}" for code in ModelDirectory.open(run).languages)
    if not first.exists():
        raise AnchoredError(f"{run}: was trained without --valid; give sentence pairs as --parallel A B")
    return first, second


def similarity(
    run: Path, pairs: Iterable[tuple[str, str]], to: str | None = None, device: str = "auto"
) -> list[Similarity]:
    """`pairs` are in the order of the run's languages. `to` picks a network, where there is one for each direction."""
    model_directory, route = open_network_route(Path(run), to)
    codec, network = (
        read_codec(model_directory.directory),
        TorchBackend(model_directory, device).load_network(route.network),
    )
    forms = {form.language: form for form in (route.source, route.target)}
    layer_count = network.config.encoder_layers + 1
    pair_count, products, sums = 0, np.zeros(layer_count), np.zeros((2, layer_count, network.config.width))
    for block in batched(pairs, _BLOCK_PAIRS):
        lines_by_language = zip(model_directory.languages, zip(*block, strict=True), strict=True)
        pooled = np.stack([_pool_states(network, codec, lines, forms[code]) for code, lines in lines_by_language])
        pooled = pooled[:, np.isfinite(pooled).all((0, 2, 3))]
        pooled = normalize_rows(pooled.reshape(-1, pooled.shape[-1])).reshape(pooled.shape)
        pair_count += len(pooled[0])
        products += (pooled[0] * pooled[1]).sum((0, 2), dtype=float)
        sums += pooled.sum(1, dtype=float)
    if pair_count < 2:
        raise AnchoredError("fewer than two sentence pairs have words that the network knows; check their order")
    mismatched_means = ((sums[0] * sums[1]).sum(1) - products) / (pair_count * (pair_count - 1))
    return [
        Similarity(layer, float(products[layer] / pair_count), float(mismatched_means[layer]))
        for layer in range(layer_count)
    ]


@torch.no_grad()
def _pool_states(network: Transformer, codec: Codec, lines: Iterable[str], form: Form) -> np.ndarray:
    """Max-pool each line's states, excluding EOS: [lines, layers, width]. A line with no tokens gets -inf."""
    layouts = Pipeline(codec, form.language).segmenter.segment_lines(lines)
    encoded = codec.encode([sentence.text for layout in layouts for sentence in layout.sentences], form)
    counts, config = [len(layout.sentences) for layout in layouts], network.config
    line_indices = np.repeat(np.arange(len(counts)), counts)[encoded.sentence_indices]
    result = np.full((len(counts), config.encoder_layers + 1, config.width), -np.inf, np.float32)
    for batch in batch_by_tokens(encoded.rows.lengths, _BATCH_TOKENS):
        rows = encoded.rows[batch]
        terminated = rows.append_token(EOS)
        source = Packed(terminated, network.embedding)
        states = network.iter_encoder_states(
            network.embed_tokens(source.tokens)[0], source, codec.pair.codes.index(form.language)
        )
        stacked = torch.stack(list(states), 1).float().cpu().numpy()[terminated.tokens != EOS]
        np.maximum.at(result, line_indices[batch], np.maximum.reduceat(stacked, rows.starts))
    return result
