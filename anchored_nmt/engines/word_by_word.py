"""The baseline engine: each word is replaced by its dictionary translation, in the source's order."""

from dataclasses import dataclass

from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.codec.codec import Codec, Sentence
from anchored_nmt.engines.protocol import DecodingOptions, EngineContext, Hypothesis, SourceSentence


@dataclass
class WordByWordEngine:
    codec: Codec
    source_language: str
    name = "word by word"
    is_fork_safe = True

    @classmethod
    def load(cls, context: EngineContext, source_language: str) -> "WordByWordEngine":
        return cls(context.codec, source_language)

    def translate_batch(self, sentences: list[SourceSentence], options: DecodingOptions) -> list[Hypothesis]:
        encoder, texts = self.codec.get_encoder(self.source_language), [sentence.text for sentence in sentences]
        anchored_rows = encoder.table.decode_ids(encoder.anchor_rows(encoder.tokenise_source(texts)))
        anchored = [
            Sentence(text, [Clause(words, [], translated=False)])
            for text, words in zip(texts, anchored_rows, strict=True)
        ]
        return list(
            map(Hypothesis, self.codec.detokenize(anchored, (), self.codec.pair.get_other_code(self.source_language)))
        )
