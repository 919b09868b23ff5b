"""`anchored-nmt translate` against fairseq-interactive with a Transformer of the same shape, start-up included."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from anchored_nmt.codec.form import Form
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.training.prepared_data import PreparedData
from benchmarking.measure import BIN, Benchmark, measure_commands, write_lines
from benchmarking.training import binarise_rows, build_transformer_flags

_CORPUS = "multi30k.en-fr"


def prepare_peer(bench: Benchmark) -> list[object]:
    """Return a fairseq-interactive command with the same subwords and dimensions as the anchored-nmt run."""
    directory = bench.work_directory / "translate"
    measure_commands([BIN / "anchored-nmt", "prepare", *_build_flags(bench), "--output", directory / "ours"])
    return _build_peer_command(bench, PreparedData(directory / "ours" / "data"), directory / "peer")


def _build_flags(bench: Benchmark) -> list[object]:
    return [*bench.build_input_flags(_CORPUS), "--size", "tiny", "--updates", 600]


def compare_translation(bench: Benchmark) -> Iterator[str]:
    peer_command, directory = prepare_peer(bench), bench.work_directory / "translate"
    run_path = directory / "ours"
    measure_commands([BIN / "anchored-nmt", "train", *_build_flags(bench), "--output", run_path])
    if (
        "word by word"
        in measure_commands(["sh", "-c", '"$0" translate "$1" --to fr 2>&1', BIN / "anchored-nmt", run_path]).output
    ):
        raise RuntimeError("the network failed validation, so the word-by-word fallback would be timed")
    for line_count in 1, 10_000:
        source = write_lines(
            directory / f"{line_count}.en", islice(read_lines(bench.get_text_path(_CORPUS, "mono.en")), line_count)
        )
        for beam in 1, 5:
            command = [
                BIN / "anchored-nmt",
                "translate",
                run_path,
                "--to",
                "fr",
                "--beam",
                beam,
                "--device",
                bench.device,
            ]
            yield bench.compare_with_peer(
                f"Translating {line_count:,} line{'s' * (line_count > 1)}, beam {beam}",
                partial(measure_commands, command, stdin=source),
                partial(measure_commands, [*peer_command, "--beam", beam, "--max-tokens", 8_000 // beam], stdin=source),
                "s",
            )


def _build_peer_command(bench: Benchmark, data: PreparedData, directory: Path) -> list[object]:
    """The peer is untrained, so it is made to write as many tokens as it reads. Ours writes French, which is longer."""
    model = data.directory / "subwords.model"
    subwords = SentencePieceProcessor(model_file=str(model))
    rows = data.open_corpus("held", Form("fr")).sample_rows(20)
    for code in data.languages:
        binarise_rows(rows.filter_tokens(rows.tokens < len(subwords)), directory / f"train.en-fr.{code}", len(subwords))
        pieces = (subwords.id_to_piece(piece_id) for piece_id in range(1, len(subwords)))
        (directory / f"dict.{code}.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    common_flags = [directory, "--source-lang", "en", "--target-lang", "fr", *bench.fairseq_device]
    training = ["--optimizer", "adam", "--lr", 1e-9, "--max-tokens", 999, "--max-update", 1, "--disable-validation"]
    if not (directory / "checkpoint_last.pt").exists():
        measure_commands(
            [
                BIN / "fairseq-train",
                *common_flags,
                *build_transformer_flags(data.network),
                *training,
                "--save-dir",
                directory,
            ]
        )
    # Its checkpoint holds a Namespace, which torch.load otherwise refuses.
    command = ["env", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1", BIN / "fairseq-interactive", *common_flags]
    command += ["--path", directory / "checkpoint_last.pt", "--bpe", "sentencepiece", "--sentencepiece-model", model]
    return [*command, "--buffer-size", 10_000, "--required-batch-size-multiple", 1, "--match-source-len"]
