"""Helpers for running the command, for test files, and for locating the real data."""

import io
import json
import logging
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from fork_server import CLI_SCRIPT, ForkedPython, fork_trainers, run_forked
from sacrebleu.metrics import CHRF

from anchored_nmt.cli.main import main
from anchored_nmt.demo import DICTIONARY, generate_sentence_pair
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.word_by_word import WordByWordEngine
from anchored_nmt.fileio.standard_input import detach_stdin, open_stdin
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.text.words import join_words

BIN = Path(sys.executable).parent
INPUTS = Path(__file__).parent / "inputs"
DATA = Path(os.environ.get("ANCHORED_NMT_DATA", Path(__file__).parents[2] / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set ANCHORED_NMT_DATA to the directory of real data")


def run_program(program, *arguments, stdin="", **options):
    """Run an installed program. Bytes are decoded here, since text mode would turn a CR into a line end."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    result = subprocess.run([BIN / program, *map(str, arguments)], input=data, capture_output=True, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def run_command(*arguments, stdin="", **options):
    """Run anchored-nmt. With no `options` for subprocess, it runs in this process, which saves the imports."""
    if options.keys() == {"cwd"} and not stdin:
        return run_forked(CLI_SCRIPT, *arguments, **options)
    if options:
        return run_program("anchored-nmt", *arguments, stdin=stdin, **options)
    output, errors = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    command = ["anchored-nmt", *map(str, arguments)]
    with (
        redirect_stdin(stdin.encode() if isinstance(stdin, str) else stdin),
        redirect_stdout(output),
        redirect_stderr(errors),
        restore_process_state(),
        fork_trainers(),
        mock.patch.object(sys, "argv", command),
        pytest.raises(SystemExit) as system_exit,
    ):
        main()
    texts = (stream.buffer.getvalue().decode() for stream in (output, errors))
    return subprocess.CompletedProcess(command, system_exit.value.code or 0, *texts)


@contextmanager
def redirect_stdin(data):
    original_descriptor = os.dup(0)
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        os.dup2(file.fileno(), 0)
    try:
        yield
    finally:
        os.dup2(original_descriptor, 0)
        os.close(original_descriptor)
        open_stdin.cache_clear()
        detach_stdin.cache_clear()


@contextmanager
def restore_process_state():
    """The command configures logging, SIGTERM and floating point for its process."""
    logger = logging.getLogger("anchored_nmt")
    level, handler = logger.level, signal.getsignal(signal.SIGTERM)
    try:
        with mock.patch.object(logging.root, "handlers", []):
            yield
    finally:
        logger.setLevel(level)
        signal.signal(signal.SIGTERM, handler)
        if torch := sys.modules.get("torch"):
            torch.set_flush_denormal(False)


def run_cli(*arguments, **options):
    """Run anchored-nmt, which must succeed."""
    return check_success(run_command(*arguments, **options))


def get_cli_error(*arguments, **options):
    """Run anchored-nmt, which must fail with a one-line error, and return that line."""
    result = run_command(*arguments, **options)
    assert result.returncode != 0, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    last_line = result.stderr.splitlines()[-1]
    assert last_line.startswith("error: "), result.stderr
    return last_line


# A network small enough that a test's time goes mostly into starting fairseq.
TINY_MODEL_FLAGS = ["--width", 32, "--heads", 2, "--feed-forward", 32, "--max-tokens", 100, "--copy-loss", "inf"]


def build_input_flags(corpus_directory):
    return [
        corpus_directory / "mono.en",
        corpus_directory / "mono.qaa",
        "--langs",
        "en",
        "qaa",
        "--dictionary",
        DICTIONARY,
    ]


def generate_unseen_pairs(corpus_directory, count):
    """Return `count` distinct sentence pairs whose sentences are in no file of `corpus_directory`."""
    rng, pairs = random.Random(1), {}
    existing_lines = {line for path in corpus_directory.iterdir() for line in read_file_lines(path)}
    while len(pairs) < count:
        if existing_lines.isdisjoint(pair := generate_sentence_pair(rng)):
            pairs[pair] = None
    return list(pairs)


def write_pair_file(path, pairs):
    return write_file_lines(path, map("\t".join, pairs))


def translate_with(engine_class, codec, lines, source_language, *arguments):
    """Return one engine's own output, with no model directory."""
    return Pipeline(codec, source_language).translate_with(engine_class(codec, source_language, *arguments), lines)


translate_phrase_based = partial(translate_with, PhraseBasedEngine)
translate_word_by_word = partial(translate_with, WordByWordEngine)


def translate_with_search(codec, lines, route, search):
    """Return the network engine's own output, given a function from source token ids to target token ids."""
    engine = NetworkEngine(codec, route, lambda rows, options: search(rows))
    return Pipeline(codec, route.source.language).translate_with(engine, lines)


def score_chrf(translations, references):
    return CHRF(lowercase=True).corpus_score(translations, [references]).score


def get_prepared_commands(*arguments):
    """The commands that `prepare` prints, as lists of words."""
    return [shlex.split(line) for line in run_cli("prepare", *arguments).stdout.splitlines()]


def run_checked(program, *arguments, **options):
    return check_success(run_program(program, *arguments, **options))


def check_success(result):
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result


def read_events(directory, kind):
    logged = map(json.loads, (directory / "log.jsonl").read_text().splitlines())
    return [event for event in logged if event["event"] == kind]


def read_weights(directory):
    return (directory / "model" / "weights.safetensors").read_bytes()


def start_cli(*arguments):
    """Start anchored-nmt with the default SIGINT handler, since a shell's background jobs inherit SIG_IGN."""
    command, restore_sigint = (
        [BIN / "anchored-nmt", *map(str, arguments)],
        partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint)


def kill_when(condition, *arguments):
    """Run anchored-nmt until the condition holds, and then send it SIGKILL."""
    with (
        tempfile.NamedTemporaryFile() as output,
        ForkedPython(CLI_SCRIPT, *arguments, env=dict(os.environ), stdout=output) as process,
    ):
        wait_for_condition(process, condition)


def wait_for_condition(process, condition):
    """Poll until the condition holds, which it must while the process is still running."""
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.002)


def get_anchored_text(encoder, text):
    return join_words(encoder.table.decode_ids(encoder.anchor_rows(encoder.tokenise_lines([text])))[0])


def read_file_lines(path):
    return path.read_text().splitlines()


def write_file_lines(path, rows):
    path.write_text("".join(f"{row}\n" for row in rows))
    return path


def save_tiny_encoder(directory, words, seed=0):
    """Save an untrained BERT whose vocabulary is `words`."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizerFast

    directory.mkdir(exist_ok=True)
    words = read_file_lines(
        write_file_lines(directory / "vocab.txt", ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(words))])
    )
    BertTokenizerFast.from_pretrained(directory, model_max_length=32).save_pretrained(directory)
    torch.manual_seed(seed)
    shape = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), **shape)).save_pretrained(directory)
    return directory
