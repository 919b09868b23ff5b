"""Greedy search whose step is captured as a CUDA graph, once for each of a few shapes, and replayed for every batch."""

from collections.abc import Callable

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS, MAX_TOKENS
from anchored_nmt.decoding.greedy import GreedySearch, advance_to_end
from anchored_nmt.decoding.search import Search, remove_end_tokens
from anchored_nmt.model.cache import FixedCache
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.model.transformer import Transformer

# Rows, and the most tokens in each. A step over so few rows costs a GPU about the same, however many are real.
SHAPES = (512, 24), (256, 48), (64, 96), (16, MAX_TOKENS)

Step = Callable[[], None]


def capture_graph(step: Step) -> Step:
    step()  # Libraries initialise at their first call, which a capture forbids.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        step()
    return graph.replay


class GraphedSearch:
    """The network's weights may change, but only in place. Create it before any other thread uses the GPU."""

    @torch.no_grad()
    def __init__(
        self,
        network: Transformer,
        languages: tuple[int, int],
        search: Search,
        capture: Callable[[Step], Step] = capture_graph,
    ) -> None:
        self._network, self._languages, self._compute_max_lengths = network, languages, search.compute_max_lengths
        self._output, embedding = network.build_projection(languages[1]), network.embedding
        self._searches: list[tuple[GreedySearch, Step]] = []
        for row_count, length in SHAPES:
            steps = int(search.compute_max_lengths(np.array(length))) + 1
            source, mask = (
                embedding.new_zeros(row_count, length + 1, embedding.size(1)),
                embedding.new_zeros(row_count, 1, length + 1),
            )
            cache = FixedCache(source, mask, network.config.decoder_layers, steps)
            greedy = GreedySearch(
                network, languages[1], cache, cache.position.new_zeros(row_count), steps, self._output
            )
            self._searches.append((greedy, capture(greedy.advance)))

    @torch.no_grad()
    def translate(self, rows: RaggedArray) -> RaggedArray:
        self._output.weight.copy_(self._network.embed_tokens(self._output.ids)[0])
        shape_indices = np.searchsorted([length for _, length in SHAPES], rows.lengths)
        order, outputs = np.argsort(rows.lengths, kind="stable"), [RaggedArray.from_lists([])]
        for shape_index, (max_rows, _) in enumerate(SHAPES):
            indices = order[shape_indices[order] == shape_index]
            outputs += [
                self._translate_batch(rows[indices[first:][:max_rows]], shape_index)
                for first in range(0, len(indices), max_rows)
            ]
        return RaggedArray.concatenate(outputs)[np.argsort(order)]

    def _translate_batch(self, rows: RaggedArray, shape_index: int) -> RaggedArray:
        (greedy, step), embedding, max_lengths = (
            self._searches[shape_index],
            self._network.embedding,
            self._compute_max_lengths(rows.lengths),
        )
        encoded = self._network.start_decoding(Packed(rows.append_token(EOS), embedding), self._languages[0], steps=0)
        greedy.restart(encoded, to_device(max_lengths, embedding.device))
        return remove_end_tokens(advance_to_end(greedy, step, int(max_lengths.max()) + 1)[: len(rows)])
