"""Greedy decoding that extends the committed output by one word, or to the end of the sentence."""

from collections.abc import Sequence

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS, PLACEHOLDER_IDS, Vocabulary
from anchored_nmt.decoding.candidates import compute_max_lengths
from anchored_nmt.decoding.scoring import compute_decoder_states
from anchored_nmt.model.packed import to_device
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.streaming.prefix import SentenceDraft
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS
from anchored_nmt.text.words import JOINER, PLACEHOLDERS, SPACE


class Writer:
    def __init__(self, network: Transformer, language_indices: tuple[int, int], vocabulary: Vocabulary) -> None:
        self._network, self._language_indices = network, language_indices
        with torch.no_grad():
            self._output = network.build_projection(language_indices[1])
        self._ids = self._output.ids.cpu().numpy()
        self._placeholder_columns = np.searchsorted(self._ids, PLACEHOLDER_IDS)
        self._word_starts = vocabulary.starts_word[self._ids] | (self._ids == EOS)
        token_texts = ["".join(vocabulary.decode([token])) for token in range(len(vocabulary))]
        self._joins_previous = ~vocabulary.starts_word | [word.startswith(JOINER) for word in token_texts]
        self._joins_next = [word.endswith((JOINER, SPACE)) for word in token_texts]
        self._final_punctuation_ids = frozenset(
            token for token, word in enumerate(token_texts) if word.strip(JOINER) in set(SENTENCE_TERMINATORS)
        )

    def write(self, drafts: Sequence[SentenceDraft], to_the_end: bool) -> list[list[int]]:
        """Return each draft's next word as tokens (empty if it needs more input), or with `to_the_end` all the rest."""
        new_tokens: list[list[int]] = [[] for _ in drafts]
        limits = compute_max_lengths(np.array([len(draft.prefix.ids) for draft in drafts]))
        active_rows = list(range(len(drafts)))
        while active_rows := [
            row for row in active_rows if len(drafts[row].tokens) + len(new_tokens[row]) < limits[row]
        ]:
            tokens = self._predict_next_tokens(
                [drafts[row] for row in active_rows], [new_tokens[row] for row in active_rows]
            )
            predictions = zip(active_rows, tokens, strict=True)
            active_rows = []
            for row, token in predictions:
                if token != EOS and (to_the_end or self._may_follow(drafts[row], new_tokens[row], token)):
                    new_tokens[row].append(token)
                    active_rows.append(row)
                elif not to_the_end and new_tokens[row] and self._joins_next[new_tokens[row][-1]]:
                    new_tokens[row].clear()
        return new_tokens

    def _may_follow(self, draft: SentenceDraft, word: list[int], token: int) -> bool:
        prefix = draft.prefix
        if token in self._final_punctuation_ids and self._final_punctuation_ids.isdisjoint(prefix.ids):
            return False  # The network is treating the prefix as a whole sentence.
        if token in self._final_punctuation_ids and prefix.protected_spans:
            return False  # A name or a number is still to be written.
        if token in PLACEHOLDER_IDS and token == prefix.ids[-1]:
            return False  # The next source word may extend the same name.
        return not word or self._joins_previous[token] or self._joins_next[word[-1]]

    @torch.no_grad()
    def _predict_next_tokens(self, drafts: list[SentenceDraft], new_tokens: list[list[int]]) -> list[int]:
        targets = RaggedArray.from_lists(
            [draft.tokens + tokens for draft, tokens in zip(drafts, new_tokens, strict=True)]
        )
        states = compute_decoder_states(
            self._network,
            RaggedArray.from_lists([draft.prefix.ids for draft in drafts]),
            targets,
            self._language_indices,
        )
        last = to_device(np.cumsum(targets.lengths + 1) - 1, states.device)
        logits = self._output.compute_logits(states[last]).float().cpu().numpy()
        logits[targets.lengths == 0, 0] = -np.inf
        logits[np.ix_([not tokens for tokens in new_tokens], ~self._word_starts)] = -np.inf
        is_masked = np.ones((len(drafts), len(PLACEHOLDERS)), bool)
        for flags, draft, tokens in zip(is_masked, drafts, new_tokens, strict=True):
            for span in draft.prefix.protected_spans.values():
                index = PLACEHOLDERS.index(span.placeholder)
                flags[index] = PLACEHOLDER_IDS[index] in tokens
        logits[:, self._placeholder_columns] += np.where(is_masked, -np.inf, 0)
        return self._ids[logits.argmax(1)].tolist()
