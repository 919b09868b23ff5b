"""The encoded source prefix of a sentence, and the state of its partial translation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from anchored_nmt.anchoring.placeholders import ProtectedSpan
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Form
from anchored_nmt.codec.vocabulary import MAX_TOKENS
from anchored_nmt.smt.search import DecoderState
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.text.words import PLACEHOLDERS, is_word

SpanKey = tuple[int, tuple[str, ...]]  # The count of earlier spans with the same words, and the words.


@dataclass(frozen=True)
class Prefix:
    text: str = ""
    words: list[str] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    protected_spans: dict[SpanKey, ProtectedSpan] = field(default_factory=dict)  # Those not yet written.
    is_encodable: bool = True  # Whether it is one sentence within the network's length and placeholder limits.

    @property
    def is_for_network(self) -> bool:
        return self.is_encodable and any(is_word(part) for word in self.words for part in word.split(" "))


@dataclass
class SentenceDraft:
    """One sentence's translation so far."""

    words: list[str] = field(default_factory=list)  # The source words read so far.
    committed_count: int = 0  # The number of `words` that the policy has processed.
    output_suffix: str = ""  # The last characters written.
    touches_markup: bool = False
    has_first_word: bool = False  # Whether the word that takes the initial capital has been written.
    # For a Transformer.
    prefix: Prefix = field(default_factory=Prefix)
    tokens: list[int] = field(default_factory=list)
    placeholders: dict[SpanKey, str] = field(default_factory=dict)  # Those among `tokens`.
    uses_fallback: bool = False  # Whether the pipeline's fallback engine translates it instead.
    # For the pointer and phrase-based decoders: the state after the committed words.
    decoder_state: DecoderState | None = None


def encode_prefixes(codec: Codec, form: Form, texts: list[str], drafts: Sequence[SentenceDraft]) -> list[Prefix]:
    """Each text is anchored again from its start, since one more word may complete a phrase."""
    encoder = codec.get_encoder(form.language)
    words = encoder.tokenise_source(texts)
    inputs = encoder.decode_model_input(encoder.build_model_input(words, codec.select_rewrite(form)))
    clauses = [
        _renumber_placeholders(*clause, draft.placeholders) for clause, draft in zip(inputs, drafts, strict=True)
    ]
    ids = encoder.encode_rows([clause[0] for clause in clauses])
    sentences = split_sentences(texts, encoder.language.primary_code)
    is_within_limit = (words.lengths <= encoder.language.max_sentence_length) & (ids.lengths <= MAX_TOKENS)
    return [
        Prefix(
            text,
            input_words,
            row,
            protected_spans,
            is_encodable=bool(is_short_enough) and has_placeholders and len(parts) == 1,
        )
        for text, (input_words, protected_spans, has_placeholders), row, parts, is_short_enough in zip(
            texts, clauses, ids, sentences, is_within_limit, strict=True
        )
    ]


def _renumber_placeholders(
    words: list[str], protected_spans: list[ProtectedSpan], assigned: dict[SpanKey, str]
) -> tuple[list[str], dict[SpanKey, ProtectedSpan], bool]:
    """Reuse each span's `assigned` placeholder. Return the words, pending spans and whether placeholders sufficed."""
    free = [placeholder for placeholder in PLACEHOLDERS if placeholder not in assigned.values()]
    occurrences: Counter[tuple[str, ...]] = Counter()
    pending_spans: dict[SpanKey, ProtectedSpan] = {}
    words = list(words)
    for index, span in zip(
        (index for index, word in enumerate(words) if word in PLACEHOLDERS), protected_spans, strict=True
    ):
        key = occurrences[text := tuple(span.words)], text
        occurrences[text] += 1
        words[index] = assigned.get(key) or (free or PLACEHOLDERS)[len(pending_spans) % len(free or PLACEHOLDERS)]
        if key not in assigned:
            pending_spans[key] = replace(span, placeholder=words[index])
    return words, pending_spans, len(pending_spans) <= len(free)
