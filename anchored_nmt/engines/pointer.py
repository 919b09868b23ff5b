"""Phrase-based decoding that a pointer network guides: it orders the options, and inserts function words."""

from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.protocol import EngineContext
from anchored_nmt.errors import AnchoredError


class PointerEngine(PhraseBasedEngine):
    name = "pointer"

    @classmethod
    def load(cls, context: EngineContext, source_language: str) -> "PointerEngine":
        if not (context.codec.smt_model and context.codec.smt_model.pointer):
            raise AnchoredError(f"--engine {cls.name}: {context.model_directory.directory} has no pointer network")
        return cls(context.codec, source_language, context.codec.smt_model.pointer)
