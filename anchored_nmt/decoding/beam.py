"""Beam search. Finished hypotheses are compared by their mean log-probability per token."""

from collections.abc import Callable

import torch
from torch import Tensor

from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.transformer import Transformer

_BLOCK_SIZE = 64


def beam_search(
    network: Transformer,
    source: Packed,
    languages: tuple[int, int],
    max_lengths: Tensor,
    steps: int,
    beam_size: int,
    penalty: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """Return [rows, steps]: each row's best tokens, from one to its `max_lengths`, padded with EOS.

    `penalty` takes row indices and finished hypotheses, and returns what to subtract from their log-probabilities.
    """
    cache, output = network.start_decoding(source, languages[0], steps), network.build_projection(languages[1])
    result = max_lengths.new_full((len(max_lengths), steps), EOS)
    sentences = torch.arange(len(max_lengths), device=max_lengths.device)  # Those still being decoded.
    best = torch.full_like(max_lengths, -torch.inf, dtype=torch.float)
    # There is one hypothesis per sentence at first, and `beam_size` from then on.
    scores = torch.zeros_like(best)[:, None]  # [sentences, hypotheses]
    history = max_lengths.new_full((len(max_lengths), 1), EOS)  # [sentences * hypotheses, tokens]
    for step in range(steps):
        log_probs = output.compute_logits(network.step(history[:, -1], languages[1], cache)).float()
        torch.log_softmax(log_probs, 1, out=log_probs)
        first_rows = torch.arange(0, len(log_probs), scores.size(1), device=max_lengths.device)
        eos_scores = scores + log_probs[:, 0].view_as(scores)
        log_probs[:, 0] = -torch.inf
        values, columns = _select_top_k(log_probs, beam_size)
        scores, choices = (scores.view(-1, 1) + values).view(len(scores), -1).topk(beam_size)
        at_limit = max_lengths <= step
        if step:
            # As in fairseq, a hypothesis ends only if its EOS score would rank within the beam.
            ends = (eos_scores > scores[:, -1:]) | at_limit[:, None]
            if penalty and ends.any():
                eos_scores[ends] -= penalty(sentences[ends.nonzero()[:, 0]], history[ends.flatten(), 1:])
            score, hypothesis = (eos_scores / (step + 1)).masked_fill(~ends, -torch.inf).max(1)
            better = score > best
            result[sentences[better], :step] = history[(first_rows + hypothesis)[better], 1:]
            best = torch.maximum(best, score)
        rows = first_rows[:, None] + choices // beam_size
        tokens = output.ids[columns.view(len(scores), -1).gather(1, choices)]
        is_active = ~at_limit & (scores[:, 0] / (step + 1) > best)
        kept = None
        if not is_active.all():
            kept = is_active.nonzero()[:, 0]
            if not len(kept):
                break
            sentences, max_lengths, best = sentences[kept], max_lengths[kept], best[kept]
            scores, rows, tokens = scores[kept], rows[kept], tokens[kept]
        cache.select(rows.flatten(), kept)
        history = torch.cat([history[rows.flatten()], tokens.view(-1, 1)], 1)
    return result


def _select_top_k(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As topk, which is slow on a CPU: a row's top `count` lie in its `count` best blocks, or in the remainder."""
    rows, columns = scores.shape
    blocked_columns = columns // _BLOCK_SIZE * _BLOCK_SIZE
    if not scores.is_cpu or blocked_columns <= 4 * count * _BLOCK_SIZE:
        values, indices = scores.topk(min(count, columns))
        missing = (0, count - values.size(1))
        return torch.nn.functional.pad(values, missing, value=-torch.inf), torch.nn.functional.pad(indices, missing)
    blocks = scores[:, :blocked_columns].unflatten(1, (-1, _BLOCK_SIZE)).amax(2).topk(count, sorted=False).indices
    indices = (blocks[:, :, None] * _BLOCK_SIZE + torch.arange(_BLOCK_SIZE)).flatten(1)
    indices = torch.cat([indices, torch.arange(blocked_columns, columns).expand(rows, -1)], 1)
    values, chosen = scores.gather(1, indices).topk(count)
    return values, indices.gather(1, chosen)
