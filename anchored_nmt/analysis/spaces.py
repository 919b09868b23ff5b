"""The two languages' word vectors, from two files or from a run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Route
from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.storage.codec_files import read_codec
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.words import is_word
from anchored_nmt.vectors.scaling import normalize_rows
from anchored_nmt.vectors.space import Space, fold_word, read_vectors

DEFAULT_LANGUAGES = ("qaa", "qab")
_DEFAULT_MAX_WORD_COUNT = 200_000


@dataclass(frozen=True)
class Spaces:
    source: Space
    target: Space
    languages: tuple[str, str] = DEFAULT_LANGUAGES
    held_out: list[Pair] = field(default_factory=list)
    # Whether training had a translation of this source word.
    is_seen_in_training: Callable[[str], bool] = lambda word: False

    def add_training_pairs(self, pairs: list[Pair]) -> "Spaces":
        """Return a copy whose `is_seen_in_training` is also true for the headwords of `pairs`."""
        headwords = {fold_word(headword) for headword, _ in pairs}
        return replace(
            self, is_seen_in_training=lambda word: fold_word(word) in headwords or self.is_seen_in_training(word)
        )

    @classmethod
    def of_files(
        cls,
        source: Path,
        target: Path,
        languages: tuple[str, str] = DEFAULT_LANGUAGES,
        max_word_count: int | None = None,
        encoding: str = "utf-8",
    ) -> "Spaces":
        first, second = (read_vectors(Path(path), max_word_count, encoding) for path in (source, target))
        widths = first.vectors.shape[1], second.vectors.shape[1]
        if widths[0] != widths[1]:
            raise AnchoredError(
                f"{source} has {widths[0]} dimensions and {target} {widths[1]}; give vectors of one space"
            )
        return cls(first, second, languages)

    @classmethod
    def of_run(cls, run: Path, to: str | None = None, max_word_count: int | None = None) -> "Spaces":
        """Use the corpora's words and the embeddings of the network into `to` (default: the second language)."""
        run = Path(run)
        model_directory, route = open_network_route(run, to)
        if not (run / "data").is_dir():
            raise AnchoredError(
                f"{run}: has no data directory, which records its training dictionary; give the run directory"
            )
        codec, codes = read_codec(model_directory.directory), (route.source.language, route.target.language)
        table = model_directory.load_weights().tensors[f"{route.network}.embedding"]
        language, anchorer = codec.pair.languages[codes[0]], codec.pair.anchorers[codes[0]]

        def read_pairs(name: str) -> list[Pair]:
            path = run / "data" / name
            entries = read_dictionary(path, model_directory.languages).pairs if path.exists() else []
            return entries if codes == model_directory.languages else [pair[::-1] for pair in entries]

        def is_replaced(word: str) -> bool:
            """An anchored word never reaches the network, so it has no vector of its own."""
            return route.source.anchored and anchorer.has_translation(word)

        dictionary_keys, anchorers = {language.get_key(word) for word, _ in read_pairs("dictionary.tsv")}, [anchorer]
        if (run / "data" / "init").is_dir():
            anchorers.append(read_codec(run / "data" / "init").pair.anchorers[codes[0]])
        return cls(
            _build_space(codec, codes[0], table, is_replaced, max_word_count or _DEFAULT_MAX_WORD_COUNT),
            _build_space(codec, codes[1], table, lambda word: False, max_word_count or _DEFAULT_MAX_WORD_COUNT),
            codes,
            read_pairs("held-out.tsv"),
            lambda word: (
                language.get_key(word) in dictionary_keys or any(candidate.translate(word) for candidate in anchorers)
            ),
        )


def open_network_route(run: Path, to: str | None) -> tuple[ModelDirectory, Route]:
    model_directory = ModelDirectory.open_network(run, "analysis")
    return model_directory, model_directory.get_route(to or model_directory.languages[1])


def _build_space(
    codec: Codec, code: str, table: np.ndarray, is_excluded: Callable[[str], bool], max_word_count: int
) -> Space:
    """A word's vector is the mean of its subwords'. Words seen only once bypass the network, and are excluded."""
    language, encode = codec.pair.languages[code], codec.get_encoder(code).encode_word
    surface_forms = (
        language.truecase_word(key) for key, count in language.counts.items() if count > 1 and is_word(key)
    )
    words = list(islice((word for word in surface_forms if not is_excluded(word) and encode(word)), max_word_count))
    if not words:
        return Space([], table[:0])
    subwords = RaggedArray.from_lists(list(map(encode, words)))
    return Space(words, normalize_rows(np.add.reduceat(table[subwords.tokens], subwords.starts)))
