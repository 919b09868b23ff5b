"""SentencePiece as it is usually run before fairseq-preprocess: peer_subwords.py OUTPUT PIECES THREADS TEXT..."""

import sys
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer


def main() -> None:
    output, vocabulary_size, thread_count, texts = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
    SentencePieceTrainer.train(
        input=texts,
        model_prefix=output / "subwords",
        model_type="bpe",
        vocab_size=vocabulary_size,
        input_sentence_size=300_000,  # It learns from a sample, as we do.
        num_threads=thread_count,
        minloglevel=2,
    )
    subwords = SentencePieceProcessor(model_file=str(output / "subwords.model"))
    (output / "dict.txt").write_text(
        "".join(f"{subwords.id_to_piece(piece_id)} 1\n" for piece_id in range(3, vocabulary_size))
    )
    for text in map(Path, texts):
        with text.open(encoding="utf-8") as source, (output / text.name).open("w", encoding="utf-8") as target:
            while lines := source.readlines(2**20):
                target.writelines(
                    " ".join(row) + "\n" for row in subwords.encode(lines, out_type=str, num_threads=thread_count)
                )


if __name__ == "__main__":
    main()
