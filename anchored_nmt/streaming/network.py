"""Wait-k with a Transformer: once k words of a sentence are read, a word is written for each further one."""

from collections.abc import Sequence
from dataclasses import replace

from anchored_nmt.anchoring.final_punctuation import split_final_punctuation
from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.codec.codec import Sentence
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming.output import Output
from anchored_nmt.streaming.prefix import SentenceDraft, encode_prefixes
from anchored_nmt.streaming.writer import Writer
from anchored_nmt.text.words import join_words


class NetworkPolicy:
    def __init__(self, model_directory: ModelDirectory, pipeline: Pipeline, k: int, backend: TorchBackend) -> None:
        codec = pipeline.codec
        self._codec, self._route, self._k = codec, model_directory.get_route(pipeline.target_language), k
        self._final_punctuation = pipeline.segmenter.final_punctuation
        network = backend.load_network(self._route.network)
        self._writer = Writer(network, self._route.get_language_indices(model_directory.languages), codec.vocabulary)

    def read_words(self, outputs: Sequence[Output], words: list[str]) -> list[int]:
        drafts = [output.draft for output in outputs]
        texts = [join_words([draft.prefix.text, word]) for draft, word in zip(drafts, words, strict=True)]
        rejected_rows = []
        for row, prefix in enumerate(encode_prefixes(self._codec, self._route.source, texts, drafts)):
            if drafts[row].words and not prefix.is_encodable:
                rejected_rows.append(row)
            else:
                drafts[row].prefix = prefix
                drafts[row].words.append(words[row])
        return rejected_rows

    def write_due_words(self, outputs: Sequence[Output]) -> None:
        while outputs := [output for output in outputs if self._is_due(output.draft)]:
            new_tokens = self._writer.write([output.draft for output in outputs], to_the_end=False)
            outputs = [
                output
                for output, tokens in zip(outputs, new_tokens, strict=True)
                if tokens and self._write_tokens(output, tokens)
            ]

    def complete_drafts(self, outputs: Sequence[Output]) -> None:
        network_drafts = [output.draft for output in outputs if output.draft.prefix.is_for_network]
        new_tokens = iter(self._writer.write(network_drafts, to_the_end=True))
        for output in outputs:
            self._write_tokens(output, next(new_tokens) if output.draft.prefix.is_for_network else None, is_last=True)

    def _is_due(self, draft: SentenceDraft) -> bool:
        return draft.committed_count <= len(draft.words) - self._k and draft.prefix.is_for_network

    def _write_tokens(self, output: Output, tokens: list[int] | None, is_last: bool = False) -> bool:
        """Write `tokens`, or copy the source words if it is None. Return whether any text was written."""
        draft, prefix = output.draft, output.draft.prefix
        target_words = self._codec.vocabulary.decode(tokens or [])
        # Rare final punctuation is also a protected span, and is deferred to the end of the sentence.
        due_placeholders = {
            span.placeholder
            for span in prefix.protected_spans.values()
            if split_final_punctuation(join_words(span.words))[0]
        } & set(target_words)
        protected_spans = {
            key: span for key, span in prefix.protected_spans.items() if is_last or span.placeholder in due_placeholders
        }
        sentence = Sentence(prefix.text, [Clause(prefix.words, list(protected_spans.values()), tokens is not None)])
        words = self._codec.postprocess_sentence(
            sentence, iter([target_words]), self._route.target.language, not draft.has_first_word
        )
        count = output.write_words(words, self._final_punctuation, prefix.text * is_last)
        draft.tokens += tokens or []
        draft.committed_count += count
        draft.placeholders |= {key: span.placeholder for key, span in protected_spans.items()}
        draft.prefix = replace(
            prefix,
            protected_spans={key: span for key, span in prefix.protected_spans.items() if key not in protected_spans},
        )
        return count > 0
