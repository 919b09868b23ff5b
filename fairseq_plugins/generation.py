"""fairseq-generate and fairseq-interactive: raw text in and out, searched by fairseq's own SequenceGenerator.

Those commands use the ids of a Dictionary. Ours holds the space-separated words of the raw text, added on demand.
Anchoring, subwords and placeholders are applied and removed inside `inference_step`.
"""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary, LanguagePairDataset
from fairseq.models import FairseqEncoder, FairseqEncoderDecoderModel, FairseqIncrementalDecoder
from fairseq.tasks import FairseqTask
from torch import Tensor

from anchored_nmt.arrays.ragged import Penalty, RaggedArray, batch_by_tokens
from anchored_nmt.codec.form import Route
from anchored_nmt.codec.vocabulary import EOS, PAD
from anchored_nmt.decoding.search import Search
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import DECOMPRESSORS, read_lines
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.transformer import POSITIONS, Transformer
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.storage.codec_files import read_codec
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.words import split_chunks
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.translator import Translator


class _TextDataset(LanguagePairDataset):
    def batch_by_size(self, indices: np.ndarray, max_tokens: int | None, max_sentences: int | None, **_: Any) -> Any:
        """fairseq's own batching can silently leave out the last few lines."""
        batch_size = max_sentences or len(indices)
        batches = batch_by_tokens(self.src_sizes[indices], max_tokens or sys.maxsize)
        return [
            indices[batch[start : start + batch_size]]
            for batch in batches
            for start in range(0, len(batch), batch_size)
        ]


class _NBestBackend:
    """Searches each distinct row once, with fairseq's generator, and returns its hypothesis of the current `rank`."""

    beam = 1  # Unused, since fairseq's flags configure the generator.

    def __init__(self, generate: Callable[[RaggedArray], list[list[dict[str, Any]]]]) -> None:
        self._generate, self.rank = generate, 0
        self.hypotheses: dict[tuple[int, ...], list[dict[str, Any]]] = {}
        self.returned: list[dict[str, Any]] = []

    def translate(self, rows: RaggedArray, route: Route, beam: int, penalty: Penalty | None) -> RaggedArray:
        keys = list(map(tuple, rows))
        if new_keys := [key for key in keys if key not in self.hypotheses]:
            self.hypotheses |= zip(
                new_keys, self._generate(RaggedArray.from_lists(new_keys).append_token(EOS)), strict=True
            )
        self.returned = [self.hypotheses[key][: self.rank + 1][-1] for key in keys]
        return RaggedArray.from_lists([hypothesis["tokens"][:-1].tolist() for hypothesis in self.returned])


class GeneratingTask(FairseqTask):
    def __init__(self, cfg: Any, data: PreparedData) -> None:
        super().__init__(cfg)
        self.data = data
        self._words = Dictionary()
        self._words.indices.clear()  # So that text which looks like a special token is a word like any other.

    @property
    def source_dictionary(self) -> Dictionary:
        return self._words

    @property
    def target_dictionary(self) -> Dictionary:
        return self._words

    def _create_translator(self, pointer_weights: Tensors) -> Translator:
        """The checkpoint's networks, in the pipeline of the run's model. With no model, the Transformer alone."""
        directory, engine = self.data.directory.absolute().parent / "model", self.cfg.engine
        if directory.is_dir():
            model_directory = ModelDirectory.open(directory)
            codec = model_directory.load_codec()
        else:
            model_directory, engine = self.data.build_model_directory(directory), engine or NetworkEngine.name
            codec = read_codec(self.data.directory, Lexicon(self.data.languages))
        if codec.smt_model:
            codec.smt_model.pointer.update(pointer_weights)  # The model's calibration stays.
        return Translator(model_directory, codec, engine=engine, backend=self._backend)

    @property
    def route(self) -> Route:
        routes = {route.target.language: route for route in self.data.method.routes}
        language = self.cfg.target_lang or self.data.languages[1]
        if language not in routes:
            raise AnchoredError(f"--target-lang {language}: this model translates into {' and '.join(routes)}")
        return routes[language]

    def load_text(self, split: str) -> None:
        """Read SPLIT.SOURCE, and SPLIT.TARGET if it exists, from the data directory or an absolute path."""
        corpora: list[list[Tensor] | None] = []
        for form in self.route.source, self.route.target:
            paths = [Path(self.data.directory, f"{split}.{form.language}{suffix}") for suffix in ("", *DECOMPRESSORS)]
            path = next(filter(Path.exists, paths), None)
            if not path and not corpora:
                raise AnchoredError(
                    f"{paths[0]}: no such file; --gen-subset takes valid, or an absolute path without .{form.language}"
                )
            corpora.append(self._encode_lines(read_lines(path)) if path else None)
        source, target = corpora
        assert source is not None
        self.datasets[split] = _TextDataset(
            source,
            list(map(len, source)),
            self._words,
            target,
            target and list(map(len, target)),
            self._words,
            shuffle=False,
        )

    def get_interactive_tokens_and_lengths(self, lines: list[str], encode: Callable[[str], str]) -> Any:
        tokens = self._encode_lines(map(encode, lines))
        return tokens, list(map(len, tokens))

    def build_dataset_for_inference(self, tokens: list[Tensor], lengths: list[int], **_: Any) -> LanguagePairDataset:
        return _TextDataset(tokens, lengths, self._words, shuffle=False)

    def build_generator(self, models: list[Any], args: Any, **options: Any) -> Any:
        for name in "score_reference", "constraints", "prefix_size", "print_alignment", "lm_path":
            if getattr(args, name, None):
                raise AnchoredError(f"--{name.replace('_', '-')} does not work with anchored models")
        subwords = Dictionary()
        for token_id in range(len(subwords), len(self.data.codec.vocabulary)):
            subwords.add_symbol(str(token_id))
        language_indices = self.route.get_language_indices(self.data.languages)
        networks = [model.networks.get_network(self.route.network, averaged=True) for model in models]
        wrapped = [
            FairseqEncoderDecoderModel(_Encoder(subwords), _Decoder(subwords, network, language_indices))
            for network in networks
        ]
        generator = FairseqTask.build_generator(SimpleNamespace(target_dictionary=subwords), wrapped, args, **options)
        self._backend = _NBestBackend(
            lambda rows: generator.generate(wrapped, _build_sample(rows, networks[0].embedding.device))
        )
        self._translator = self._create_translator(models[0].networks.get_averages().pointer)
        self._hypothesis_count = getattr(args, "nbest", 1)
        return generator

    def inference_step(self, generator: Any, models: list[Any], sample: Any, **_: Any) -> list[list[dict[str, Any]]]:
        batch = sample["net_input"]["src_tokens"].tolist()
        lines = [" ".join(self._words[word] for word in row if word not in (PAD, EOS)) for row in batch]
        self._backend.hypotheses.clear()
        self._translator.translate(lines, self.route.target.language)  # Searches the whole batch at once.
        return [[self._create_hypothesis(line, rank) for rank in range(self._hypothesis_count)] for line in lines]

    def _create_hypothesis(self, line: str, rank: int) -> dict[str, Any]:
        """Join the hypothesis of this rank for each clause. The score is 0 if the Transformer did not run."""
        self._backend.rank, self._backend.returned = rank, []
        (tokens,) = self._encode_lines(self._translator.translate([line], self.route.target.language))
        parts = self._backend.returned
        scores = torch.cat([part["positional_scores"] for part in parts] or [torch.zeros(1)])
        score = sum(part["score"] for part in parts) / max(1, len(parts))
        return {"tokens": tokens, "score": score, "positional_scores": scores, "alignment": None}

    def _encode_lines(self, lines: Iterable[str]) -> list[Tensor]:
        return [self._words.encode_line(line, line_tokenizer=split_chunks).long() for line in lines]


def _build_sample(rows: RaggedArray, device: torch.device) -> dict[str, Any]:
    tokens = np.full((len(rows), rows.lengths.max()), PAD)
    tokens[rows.row_of_token, rows.positions] = rows.tokens
    return {"net_input": {"src_tokens": torch.tensor(tokens, device=device), "src_lengths": torch.tensor(rows.lengths)}}


class _Encoder(FairseqEncoder):
    """Passes the tokens through, since the decoder builds its cache directly from them."""

    def forward(self, src_tokens: Tensor, src_lengths: Tensor) -> Tensor:
        return src_tokens

    def reorder_encoder_out(self, tokens: Tensor, order: Tensor) -> Tensor:
        return tokens.index_select(0, order)


class _Decoder(FairseqIncrementalDecoder):
    def __init__(self, dictionary: Dictionary, network: Transformer, language_indices: tuple[int, int]) -> None:
        super().__init__(dictionary)
        self.network, self.language_indices = network, language_indices

    def forward(self, previous: Tensor, encoder_out: Tensor, incremental_state: dict[str, Any]) -> tuple[Tensor, None]:
        not_padding, language = encoder_out != PAD, self.language_indices[1]
        lengths = not_padding.sum(1).cpu().numpy()
        limits = Search().compute_max_lengths(lengths - 1)
        if not incremental_state:
            source = Packed(RaggedArray(encoder_out[not_padding].cpu().numpy(), lengths), self.network.embedding)
            incremental_state["cache"] = self.network.start_decoding(
                source, self.language_indices[0], int(limits.max()) + 2
            )
        states = self.network.step(previous[:, -1], language, incremental_state["cache"])
        logits = (states @ self.network.embedding.t()).masked_fill_(~self.network.writable[language], -torch.inf)
        at_limit = torch.from_numpy(limits < previous.size(1)).to(previous.device)
        logits[at_limit] = -torch.inf
        logits[at_limit, EOS] = 0
        return logits[:, None], None

    def reorder_incremental_state_scripting(self, incremental_state: dict[str, Any], order: Tensor) -> None:
        incremental_state["cache"].select(order, order)

    def max_positions(self) -> int:
        return POSITIONS
