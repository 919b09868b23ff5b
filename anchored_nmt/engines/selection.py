"""The one rule for which engines translate, and the loading of an engine by name."""

from importlib.metadata import entry_points

from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.pointer import PointerEngine
from anchored_nmt.engines.protocol import Engine, EngineContext
from anchored_nmt.engines.word_by_word import WordByWordEngine
from anchored_nmt.errors import AnchoredError
from anchored_nmt.storage.model_directory import ModelDirectory

_ENGINE_GROUP = "anchored_nmt.engines"


def select_engines(model_directory: ModelDirectory, codec: Codec, target_language: str) -> list[str]:
    """Return the names of the engines to try, in order. The network is first if it is valid and was selected."""
    is_valid = model_directory.backend is not None and target_language not in model_directory.faults
    is_accepted = not codec.smt_model or codec.selections.get(target_language, EngineSelection()).tolerance > 0
    if not (is_valid and is_accepted):
        return [select_fallback_engine(codec, target_language)]
    has_dictionary = bool(codec.pair.anchorers[codec.pair.get_other_code(target_language)].anchors.entries)
    return [NetworkEngine.name] + [select_fallback_engine(codec, target_language)] * has_dictionary


def select_fallback_engine(codec: Codec, target_language: str) -> str:
    """Return the best engine that cannot hallucinate content."""
    if not codec.smt_model:
        return WordByWordEngine.name
    uses_pointer = codec.selections.get(target_language, EngineSelection()).uses_pointer and codec.smt_model.pointer
    return PointerEngine.name if uses_pointer else PhraseBasedEngine.name


def load_engine(name: str, context: EngineContext, source_language: str) -> Engine:
    """An entry point's name has a hyphen for each space in its engine's."""
    available = entry_points(group=_ENGINE_GROUP)
    for entry_point in available.select(name=name.replace(" ", "-")):
        return entry_point.load()(context, source_language)
    raise AnchoredError(f"--engine {name}: no such engine; choose from {', '.join(sorted(available.names))}")
