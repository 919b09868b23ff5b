"""Evaluating the Transformer and the pointer against the SMT decoder, to set the EngineSelection."""

from collections.abc import Callable
from functools import partial

from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.engine_choice import TOLERANCE, EngineSelection
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.search import Search
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.pointer import PointerEngine
from anchored_nmt.engines.protocol import Engine
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu, compute_chrf
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.training.prepared_data import SELECTION_SENTENCES, SELECTION_SET, PreparedData

# The Transformer should win by a point of chrF, and beam search adds about that to the greedy search used here.
_NETWORK_MARGIN = 0
_ROUND_TRIP_MARGIN = -1  # Over the SMT decoder, which inverts its own translations more easily than a network does.
_POINTER_MARGIN = -0.5  # In chrF + BLEU, since the pointer gains most in word order. A smaller loss may be noise.
_TUNED_POINTER_MARGIN = -2  # The SMT decoder was tuned on the evaluation pairs, which inflates its score.
_ROUND_TRIP_COUNT = 80

Translate = Callable[[list[str]], list[str]]


def evaluate_engines(
    data: PreparedData, route: Route, network: Transformer | None, pointer: Tensors | None
) -> EngineSelection:
    """Evaluate on held-out sentence pairs or, if there are none, on round trips of held-out sentences."""
    source, target = route.source.language, route.target.language
    name = next((name for name in (SELECTION_SET, "valid") if data.read_text(name, target)), "held")
    codec = data.selection_codec if name == SELECTION_SET else data.codec
    if round_trips := name == "held":
        # Each engine is best at inverting its own translations, so all are given the output of every engine.
        originals = _sample_lines(data.read_text(name, target), _ROUND_TRIP_COUNT)
        sources = [
            back_translate(originals)
            for back_translate in _build_translators(codec, route.reversed(), network, pointer).values()
        ]
        lines, references = [line for block in sources for line in block], len(sources) * originals
    else:
        lines, references = (
            _sample_lines(data.read_text(name, code), SELECTION_SENTENCES) for code in (source, target)
        )
    outputs = {
        engine: translate(lines) for engine, translate in _build_translators(codec, route, network, pointer).items()
    }
    tokeniser = choose_bleu_tokeniser(references, get_primary_code(target))
    scores = {engine: round(compute_chrf(output, references), 2) for engine, output in outputs.items()}

    def sum_chrf_and_bleu(engine: str) -> float:
        return scores[engine] + compute_bleu(outputs[engine], references, tokeniser, lowercase=True)

    uses_pointer = bool(pointer) and sum_chrf_and_bleu("pointer") - sum_chrf_and_bleu("glosses") > (
        _POINTER_MARGIN if round_trips else _TUNED_POINTER_MARGIN
    )
    margin = _ROUND_TRIP_MARGIN if round_trips and not uses_pointer else _NETWORK_MARGIN
    uses_network = network is not None and scores["network"] - scores["pointer" if uses_pointer else "glosses"] > margin
    return EngineSelection(
        tolerance=TOLERANCE * uses_network,
        uses_pointer=uses_pointer,
        scores=scores,
        sentence_count=len(lines),
        uses_round_trips=round_trips,
    )


def _build_translators(
    codec: Codec, route: Route, network: Transformer | None, pointer: Tensors | None
) -> dict[str, Translate]:
    source, language_indices = route.source.language, route.get_language_indices(codec.pair.codes)
    engines: list[Engine] = [PhraseBasedEngine(codec, source)]
    if pointer:
        engines.append(PointerEngine(codec, source, pointer))
    if network is not None:
        engines.append(NetworkEngine(codec, route, lambda rows, _: Search().translate(network, rows, language_indices)))
    pipeline = Pipeline(codec, source)
    return {engine.name: partial(pipeline.translate_with, engine) for engine in engines}


def _sample_lines(lines: list[str], max_count: int) -> list[str]:
    return lines[:: -(-len(lines) // max_count)]
