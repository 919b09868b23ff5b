"""The table of token ids: special tokens, then unsegmented words, then SentencePiece's subwords."""

import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import open_bytes, read_json, write_json
from anchored_nmt.text.words import JOINER, PLACEHOLDERS, SPECIAL_SYMBOLS

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")  # The first four are numbered as in fairseq.
PAD, EOS, MASK = 1, 2, 4
PLACEHOLDER_IDS = range(len(SPECIALS), len(SPECIALS) + len(PLACEHOLDERS))
MAX_TOKENS = 254  # In one sentence, before its end token.

_WORD_START = "▁"
MAX_TRAINING_WORDS = 60_000


class Vocabulary:
    kind = "subwords"

    def __init__(self, whole_words: Sequence[str], subword_model: bytes) -> None:
        self._model = subword_model
        self._subwords = SentencePieceProcessor(model_proto=subword_model)
        self._whole_word_ids = {word: token_id for token_id, word in enumerate(whole_words, len(SPECIALS))}
        self._first_subword = len(SPECIALS) + len(whole_words)

    @classmethod
    def train(cls, counts: Mapping[str, int], size: int, subword_model: Path | None = None) -> "Vocabulary":
        """Learn one joint BPE of about `size` pieces from word counts, or adopt a given SentencePiece model."""
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        reserved_words = list(SPECIAL_SYMBOLS)
        whole_words = (
            reserved_words + [word for word in ranked if JOINER in word and word != JOINER and counts[word] > 4][:200]
        )
        if subword_model:
            common_words = [word for word in ranked[:200] if word not in reserved_words]
            return cls._adopt_subword_model(subword_model, whole_words, common_words)
        words = [word for word in ranked if JOINER not in word and word not in reserved_words]
        words = words[:MAX_TRAINING_WORDS] or ["."]
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{counts.get(word, 1)}" for word in words),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            # Every character needs a piece, and Chinese has thousands.
            vocab_size=max(size - len(whole_words), 2 * len(set("".join(words))) + 300),
            hard_vocab_limit=False,
            character_coverage=0.9999,
            byte_fallback=True,
            normalization_rule_name="identity",
            split_by_unicode_script=False,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(whole_words, model.getvalue())

    @classmethod
    def _adopt_subword_model(cls, path: Path, whole_words: list[str], common_words: list[str]) -> "Vocabulary":
        """Refuse a model that cannot encode and decode 90% of `common_words`."""
        with open_bytes(path) as stream:
            try:
                vocabulary = cls(whole_words, stream.read())
            except RuntimeError as error:
                raise AnchoredError(f"{path}: not a SentencePiece model; give a .model file") from error
        preserved = [word for word in common_words if vocabulary.decode(vocabulary.encode([word] * 2)) == [word] * 2]
        if len(preserved) < 0.9 * len(common_words):
            raise AnchoredError(f"{path}: cannot encode the corpus; give a model made for these languages")
        return vocabulary

    @classmethod
    def load(cls, directory: Path) -> "Vocabulary":
        with open_bytes(directory / "subwords.model") as stream:
            try:
                return cls(read_json(directory / "whole-words.json"), stream.read())
            except RuntimeError as error:
                raise AnchoredError(f"{directory / 'subwords.model'}: damaged; restore it from a copy") from error

    def save(self, directory: Path) -> None:
        write_json(directory / "whole-words.json", list(self._whole_word_ids))
        (directory / "subwords.model").write_bytes(self._model)

    def __len__(self) -> int:
        return self._first_subword + self._subwords.get_piece_size()

    def encode(self, words: Iterable[str]) -> list[int]:
        return list(chain.from_iterable(map(self.encode_word, words)))

    def decode(self, ids: Iterable[int]) -> list[str]:
        return b"".join(map(self._bytes.__getitem__, ids)).decode(errors="ignore").split()

    @cached_property
    def starts_word(self) -> np.ndarray:
        return np.array([spelling.startswith(b" ") for spelling in self._bytes])

    @cached_property
    def _bytes(self) -> list[bytes]:
        table = [b""] * len(SPECIALS) + [f" {word} ".encode() for word in self._whole_word_ids]
        subwords = self._subwords
        for piece_id, piece in enumerate(subwords.id_to_piece(list(range(subwords.get_piece_size())))):
            if piece[0] == "<" and subwords.is_byte(piece_id):
                table.append(bytes([int(piece[1:-1], 16)]))
            elif piece[0] == "<" and (subwords.is_control(piece_id) or subwords.is_unknown(piece_id)):
                table.append(b"")
            else:
                table.append(piece.replace(_WORD_START, " ").encode())
        return table

    def encode_word(self, word: str) -> tuple[int, ...]:
        if word in self._whole_word_ids:
            return (self._whole_word_ids[word],)
        joiner = (self._whole_word_ids[JOINER],)
        pieces = tuple(self._first_subword + piece for piece in self._subwords.encode(word.strip(JOINER)))
        return joiner * word.startswith(JOINER) + pieces + joiner * word.endswith(JOINER)
