"""The Python interface: a loaded model, with a pipeline for each direction."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.checks.checker import CheckResult
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.vocabulary import SPECIALS
from anchored_nmt.engines.network import Backend, NetworkEngine, encode_sentences, select_backend
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.pointer import PointerEngine
from anchored_nmt.engines.protocol import DecodingOptions, Engine, EngineContext
from anchored_nmt.engines.selection import load_engine, select_engines
from anchored_nmt.engines.word_by_word import WordByWordEngine
from anchored_nmt.errors import AnchoredError
from anchored_nmt.forking import CAN_FORK, map_shards
from anchored_nmt.memory.lookup import Draft
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.sentences import group_into_blocks

MAX_BEAM = 100
_MIN_SHARD_CHARACTERS = 30_000  # A smaller shard costs more to fork than it saves.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EncodedLines:
    lines: list[str]
    rows: RaggedArray  # The network's input: the token ids of each clause.


class Translator:
    def __init__(
        self,
        model_directory: ModelDirectory,
        codec: Codec,
        device: str = "auto",
        engine: str | None = None,
        backend: Backend | None = None,
        **options: object,
    ) -> None:
        """`backend` runs the Transformer in place of the model's own. `options` are for a student's."""
        self._model_directory, self._codec, self._engine_name = model_directory, codec, engine
        cache = {NetworkEngine.name: backend} if backend else {}
        self._context = EngineContext(
            model_directory=model_directory, codec=codec, device=device, options=options, cache=cache
        )
        self._pipelines: dict[str, Pipeline] = {}
        self.max_processes = 1  # With more, a large batch is divided among forked processes, if its engines allow that.
        self.glossed = 0  # How many lines so far were translated with no network.

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        corrections: str | os.PathLike[str] | None = None,
        encoding: str = "utf-8",
        device: str = "auto",
        engine: str | None = None,
        iterations: int | None = None,
        rescore: bool = False,
    ) -> "Translator":
        """Open a run or a model directory. `corrections` is a sheet or dictionary file, in the given encoding.

        With `engine`, that engine's own output is returned, with no fallback or memory. `iterations` and `rescore` are
        for a student.
        """
        model_directory = ModelDirectory.open(Path(path))
        options = {"iterations": iterations, "rescore": rescore} if iterations is not None or rescore else {}
        if options and model_directory.backend != "student":
            raise AnchoredError(
                f"{path}: --iterations and --rescore are only for a student, from `anchored-nmt distill`"
            )
        return cls(model_directory, model_directory.load_codec(corrections, encoding), device, engine, None, **options)

    @property
    def targets(self) -> list[str]:
        """The languages that this model translates into."""
        return list(self._model_directory.routes)

    @property
    def uses_torch(self) -> bool:
        runs_network = any(NetworkEngine.name in self.get_engine_names(target) for target in self.targets)
        return runs_network and select_backend(self._context) not in (None, "ctranslate2", "converted")

    def translate(self, lines: Iterable[str], to: str, beam: int | None = None) -> list[str]:
        """One translation for each line. A beam of 1 is greedy search."""
        return [draft.text for draft in self._create_drafts(lines, to, beam, check=False)]

    def drafts(self, lines: Iterable[str], to: str, beam: int | None = None) -> list[Draft]:
        """As `translate`, with what a person needs to check each line."""
        return self._create_drafts(lines, to, beam, check=True)

    def judge(self, lines: list[str], translations: list[str], to: str) -> list[CheckResult]:
        """The confidence and doubts of any translations of these lines."""
        return self._create_pipeline(to, engines=[]).checker.check_translations(lines, translations)

    def correct(self, source: str, translation: str, to: str) -> None:
        """Save a sentence's correct translation in the memory. It is used at once, and `learn` learns its words."""
        self._model_directory.memory.add_correction(
            source, translation, self._model_directory.get_route(to).target.language
        )

    def forget(self, source: str, to: str) -> str | None:
        """Delete a sentence's translation from the memory, and return it."""
        return self._model_directory.memory.remove_translation(
            source, self._model_directory.get_route(to).target.language
        )

    def encode(self, lines: Iterable[str], to: str) -> EncodedLines:
        """For running the network yourself: the result's `rows` are its input, as lists of anchored token ids."""
        lines = list(lines)
        layouts = self._create_pipeline(to, engines=[]).segmenter.segment_lines(lines)
        sentences = [sentence for layout in layouts for sentence in layout.sentences]
        return EncodedLines(lines, encode_sentences(self._codec, self._model_directory.get_route(to), sentences).rows)

    def decode(self, encoded: EncodedLines, outputs: Iterable[Iterable[int | str]], to: str) -> list[str]:
        """The translated lines, from the network's output for each of `encoded.rows`. Special tokens are skipped."""
        rows = RaggedArray.from_lists([[int(token) for token in output] for output in outputs])
        if len(rows) != len(encoded.rows):
            raise ValueError(f"got {len(rows)} outputs for {len(encoded.rows)} rows; give one for each of encoded.rows")
        route, rows = self._model_directory.get_route(to), rows.filter_tokens(rows.tokens >= len(SPECIALS))
        engines = self._load_engines(to, NetworkEngine(self._codec, route, lambda *_: rows))
        return [draft.text for draft in self._create_pipeline(to, engines).translate(encoded.lines)]

    def get_engine_names(self, to: str) -> list[str]:
        """Return the engines that translate into this language, in the order in which they are tried."""
        target = self._model_directory.get_route(to).target.language
        return [self._engine_name] if self._engine_name else select_engines(self._model_directory, self._codec, target)

    def _load_engines(self, to: str, network: Engine | None = None) -> list[Engine]:
        """`network` is used in place of the model's own Transformer."""
        source = self._model_directory.get_route(to).source.language
        return [
            network if network and name == NetworkEngine.name else load_engine(name, self._context, source)
            for name in self.get_engine_names(to)
        ]

    def get_pipeline(self, to: str) -> Pipeline:
        target = self._model_directory.get_route(to).target.language
        if target not in self._pipelines:
            self._pipelines[target] = self._create_pipeline(to, self._load_engines(to), not self._engine_name)
            self._log_model_warnings(target)
        return self._pipelines[target]

    def _create_pipeline(self, to: str, engines: list[Engine], uses_memory: bool = False) -> Pipeline:
        model_directory, source = self._model_directory, self._model_directory.get_route(to).source.language
        memory = model_directory.memory if uses_memory else None
        return Pipeline(self._codec, source, engines, memory, model_directory.new_words.get(source, ()))

    def _create_drafts(self, lines: Iterable[str], to: str, beam: int | None, check: bool) -> list[Draft]:
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines; put a single one in a list")
        if beam is not None and not 1 <= beam <= MAX_BEAM:
            raise AnchoredError(f"the beam must be from 1 to {MAX_BEAM}, not {beam}")
        pipeline, options = self.get_pipeline(to), DecodingOptions(beam_size=beam)
        can_fork = CAN_FORK and all(getattr(engine, "is_fork_safe", False) for engine in pipeline.engines)
        translate_shard, drafts = partial(pipeline.translate, options=options, check=check), list[Draft]()
        for block in group_into_blocks(lines):
            shards = _split_into_shards(block, self.max_processes if can_fork else 1)
            drafts += chain.from_iterable(map_shards(translate_shard, shards))
        self.glossed += sum(draft.engine in (PhraseBasedEngine.name, WordByWordEngine.name) for draft in drafts)
        return drafts

    def _log_model_warnings(self, target: str) -> None:
        source, fault = self._codec.pair.get_other_code(target), self._model_directory.faults.get(target)
        if fault and self._engine_name == NetworkEngine.name:
            logger.warning("Into %s, the network %s.", target, fault)
        elif fault and not self._engine_name and PointerEngine.name not in self.get_engine_names(target):
            method_description = "from the glosses" if self._codec.smt_model else "word by word"
            logger.warning("Translating %s: the network %s. Train it for longer.", method_description, fault)
        added_entries = self._codec.pair.overrides.orient_from(source)
        if added_entries.reverse_corrections and not added_entries.corrections:
            logger.warning(
                "The corrections lead out of %s, so into %s they only add words that the dictionary lacks. "
                "For this direction, put %s in the first column.",
                target,
                target,
                source,
            )


def _split_into_shards(lines: list[str], max_shards: int) -> list[list[str]]:
    shard_count = max(1, min(max_shards, len(lines), sum(map(len, lines)) // _MIN_SHARD_CHARACTERS))
    offsets = (len(lines) * index // shard_count for index in range(shard_count + 1))
    return [lines[start:end] for start, end in pairwise(offsets)]
