"""Measure translation of recordings, whole or live.

    python scripts/measure_speech.py whole RUN SOURCE REFERENCE --to fr --audio DIRECTORY
    python scripts/measure_speech.py live RUN SOURCE REFERENCE --to fr --audio DIRECTORY --plot lag.png
    python scripts/measure_speech.py human RUN TRANSCRIPTS --to fr --audio DIRECTORY

The first two have a voice read SOURCE into DIRECTORY, once, since it never reads the same way twice. For the third,
TRANSCRIPTS has lines of `name: text` for the files DIRECTORY/name.wav, as Asterisk's core-sounds-en.txt does.
Times are CPU time.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from anchored_nmt.analysis.pictures import save
from anchored_nmt.cli.options import write_table
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.speech.audio import SAMPLE_RATE, read_audio, write_audio
from anchored_nmt.speech.direct.units import compute_error_rate
from anchored_nmt.speech.recogniser import DEFAULT_LIVE_RECOGNISER, DEFAULT_RECOGNISER
from anchored_nmt.speech.tradeoff import SpeechTradeoff
from anchored_nmt.speech.voice import Voice
from anchored_nmt.translator import Translator


def synthesise_lines(lines: list[str], directory: Path, model: str) -> list[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    paths, voice = [directory / f"{index:04}.wav" for index in range(len(lines))], Voice.load(model)
    for line, path in zip(lines, paths, strict=True):
        if not path.exists():
            write_audio(path, voice.synthesise_speech(line))
    return paths


def read_prompts(transcripts: Path, directory: Path) -> dict[Path, str]:
    """Return the prompts of five words or more that have no digits or markup, so are spoken as written."""
    rows = (line.partition(": ") for line in read_lines(transcripts))
    prompts_by_path = {directory / f"{name}.wav": text for name, _, text in rows if not re.search(r"[\d\[<(*#]", text)}
    return {path: text for path, text in prompts_by_path.items() if len(text.split()) >= 5 and path.is_file()}


def translate_recordings(args: argparse.Namespace, paths: list[Path], sources: list[str]) -> list[str]:
    """Run `translate`, print its word error rate and real-time factor, and return its translations."""
    command = [sys.executable, "-m", "anchored_nmt.cli.main", "translate", args.run, "--to", args.to, "--json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output([*command, "--recogniser", args.recogniser or DEFAULT_RECOGNISER, *paths])
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    if args.keep:
        args.keep.write_bytes(output)
    sentences, seconds = (
        list(map(json.loads, output.splitlines())),
        sum(len(read_audio(p)) for p in paths) / SAMPLE_RATE,
    )
    sentences_by_file = [[sentence for sentence in sentences if sentence["file"] == str(path)] for path in paths]
    transcripts, translations = (
        [" ".join(sentence[key] for sentence in line) for line in sentences_by_file] for key in ("source", "text")
    )
    word_error = compute_error_rate(
        *([re.findall(r"\w+", line.lower()) for line in texts] for texts in (transcripts, sources))
    )
    print(
        f"{len(paths)} recordings, {seconds:.0f} s: "
        f"word error {word_error:.1f}%, {cpu_seconds / seconds:.2f} of real time"
    )
    return translations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["whole", "live", "human"])
    parser.add_argument("run", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--to", required=True)
    parser.add_argument("--audio", type=Path, required=True)
    parser.add_argument("--recogniser")
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--lines", type=int, default=300)
    parser.add_argument("--wait-k", type=int, nargs="+", default=[1, 2, 3, 5])
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--keep", type=Path, help="a file for the command's output")
    args = parser.parse_args()
    if args.mode == "human":
        prompts_by_path = read_prompts(args.source, args.audio)
        translate_recordings(args, list(prompts_by_path)[: args.lines], list(prompts_by_path.values())[: args.lines])
        return
    sources, references = (list(read_lines(path))[: args.lines] for path in (args.source, args.reference))
    paths, tokeniser = synthesise_lines(sources, args.audio, args.voice), choose_bleu_tokeniser(references, args.to)
    from_text = compute_bleu(Translator.load(args.run).translate(sources, args.to), references, tokeniser)
    print(f"BLEU from text: {from_text:.1f}")
    if args.mode == "whole":
        from_speech = compute_bleu(translate_recordings(args, paths, sources), references, tokeniser)
        print(f"BLEU from speech: {from_speech:.1f}, which is {from_speech / from_text:.0%}")
        return
    model = args.recogniser or DEFAULT_LIVE_RECOGNISER
    result = SpeechTradeoff.from_recordings(
        args.run, args.to, paths, references, args.wait_k, model, clock=time.process_time
    )
    write_table(result.format_table())
    if args.plot:
        save(result.draw_figure(), args.plot)


if __name__ == "__main__":
    main()
