"""Phrase-based SMT: stack decoding over the phrase table and the language models."""

from dataclasses import dataclass
from itertools import islice

from anchored_nmt.alignment.links import Alignment
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Form
from anchored_nmt.engines.protocol import DecodingOptions, EngineContext, Hypothesis, SourceSentence
from anchored_nmt.errors import AnchoredError
from anchored_nmt.smt.clause_decoder import Tensors


@dataclass
class PhraseBasedEngine:
    codec: Codec
    source_language: str
    pointer_weights: Tensors | None = None
    name = "glosses"
    is_fork_safe = True

    @classmethod
    def load(cls, context: EngineContext, source_language: str) -> "PhraseBasedEngine":
        if not context.codec.smt_model:
            raise AnchoredError(f"--engine {cls.name}: --method {context.model_directory.method} has no phrase table")
        return cls(context.codec, source_language)

    def translate_batch(self, sentences: list[SourceSentence], options: DecodingOptions) -> list[Hypothesis]:
        codec, language = self.codec, self.source_language
        encoded = codec.encode([sentence.text for sentence in sentences], Form(language), for_smt=True)
        clauses = [[clause for clause in sentence.clauses if clause.translated] for sentence in encoded.sentences]
        decoded = codec.get_clause_decoder(language).decode(
            [clause for row in clauses for clause in row], self.pointer_weights
        )
        rows = (clause.alignment.target_words for clause in decoded)
        texts, remaining = codec.detokenize(encoded.sentences, rows, codec.pair.get_other_code(language)), iter(decoded)
        hypotheses = []
        for text, sentence_clauses in zip(texts, clauses, strict=True):
            results = list(islice(remaining, len(sentence_clauses)))
            alignment = Alignment.concatenate(result.alignment for result in results)
            hypotheses.append(
                Hypothesis(text, alignment, {"translation_model": sum(result.score for result in results)})
            )
        return hypotheses
