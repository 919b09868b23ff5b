"""anchored-nmt speech: the direct speech-to-speech model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from anchored_nmt.cli import options
from anchored_nmt.cli.shell import quote_arguments
from anchored_nmt.errors import AnchoredError
from anchored_nmt.storage.schema import serialize

if TYPE_CHECKING:
    from anchored_nmt.speech.direct.config import DecodingConfig

app = typer.Typer(help="Translate speech straight into speech, with no text between.", rich_markup_mode=None)

_ENCODER_HELP = "A self-supervised speech encoder, such as HuBERT: a name on the Hugging Face hub, or a directory."
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run of `speech train`, or its model directory.")]
Sources = Annotated[Path, typer.Argument(metavar="SOURCE", help="A directory of recordings, one utterance in each.")]
Targets = Annotated[Path, typer.Argument(metavar="TARGET", help="Their translations, under the same names.")]
AudioIn = Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")]
AudioOut = Annotated[Path, typer.Option(metavar="FILE", help="A new recording, such as out.wav.")]
Size = Annotated[Literal["small", "base"], typer.Option(help="small is for a CPU; base is the paper's, for GPUs.")]
Layer = Annotated[int | None, typer.Option(metavar="N", min=1, help="The encoder's layer to cluster; by default 6.")]
Clusters = Annotated[int | None, typer.Option(metavar="N", min=2, max=20_000, help="How many units; by default 100.")]
UnitUpdates = Annotated[int | None, typer.Option(metavar="N", min=0, help="Of the encoder's fine-tuning.")]
VocoderUpdates = Annotated[int | None, typer.Option(metavar="N", min=1, help="Of the vocoder.")]
UseTeacher = Annotated[bool, typer.Option("--teacher", help="Use the autoregressive teacher, and not the student.")]
Beam = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=50, help="The student's lengths, by default 2, or the teacher's hypotheses, 5."
    ),
]
Iterations = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=100, help="The student's passes; by default 2.")
]
Rescore = Annotated[bool, typer.Option(help="Let the teacher choose between the student's lengths.")]


@app.command()
def pairs(
    run: options.Model,
    sources: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A directory of recordings, or a sentence on each line.")
    ],
    to: options.Target,
    voice: Annotated[str, typer.Option(metavar="MODEL", help="The Piper voice that speaks the translations.")],
    output: Annotated[Path, typer.Option(metavar="DIRECTORY", help="It gets the directories source and target.")],
    source_voice: Annotated[str | None, typer.Option(metavar="MODEL", help="The voice that reads text.")] = None,
    recogniser: Annotated[str | None, typer.Option(metavar="MODEL", help="For recordings with no transcript.")] = None,
    device: options.Device = "auto",
    encoding: options.Encoding = "utf-8",
) -> None:
    """Make pairs of recordings with a text translator and a voice. The same command resumes."""
    from anchored_nmt.speech.direct.synthesis import synthesise_pairs

    synthesise_pairs(run, sources, output, to, voice, source_voice, recogniser, device, encoding)
    directories = quote_arguments(output / name for name in ("source", "target"))
    options.print_notice(f"Done. Train with: anchored-nmt speech train {directories} --encoder MODEL --output RUN")


@app.command()
def units(
    recordings: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="Recordings of the target language.")],
    encoder: Annotated[str, typer.Option(metavar="MODEL", help=_ENCODER_HELP)],
    output: Annotated[Path, typer.Option(metavar="UNITS", help="The directory to make.")],
    size: Size = "small",
    layer: Layer = None,
    clusters: Clusters = None,
    unit_updates: UnitUpdates = None,
    vocoder_updates: VocoderUpdates = None,
    perturbation: Annotated[bool, typer.Option(help="Fine-tune with bilateral perturbation.")] = True,
    device: options.Device = "auto",
    seed: options.Seed = 1,
) -> None:
    """Learn a language's units and their vocoder, from recordings alone. The same command resumes."""
    from anchored_nmt.model.devices import choose_device
    from anchored_nmt.speech.direct.config import build_unit_config
    from anchored_nmt.speech.direct.inventory import UnitInventory
    from anchored_nmt.speech.direct.recordings import find_recordings

    _initialise_process()
    overrides = {"layer": layer, "clusters": clusters, "updates": unit_updates, "vocoder_updates": vocoder_updates}
    config = build_unit_config(encoder, size, seed, overrides | {"perturbs": perturbation})
    UnitInventory.learn(output, find_recordings(recordings), config, choose_device(device))
    options.print_notice(
        f"Done. Hear them with: anchored-nmt speech resynthesise {quote_arguments([output])} FILE --output NEW"
    )


@app.command()
def train(
    source: Sources,
    target: Targets,
    output: Annotated[Path, typer.Option(metavar="RUN", help="The run's directory.")],
    fairseq_flags: options.FairseqFlags = None,
    encoder: Annotated[str | None, typer.Option(metavar="MODEL", help=_ENCODER_HELP)] = None,
    units: Annotated[
        Path | None, typer.Option("--units", metavar="UNITS", help="From `speech units`, in place of --encoder.")
    ] = None,
    size: Size = "small",
    layer: Layer = None,
    clusters: Clusters = None,
    unit_updates: UnitUpdates = None,
    vocoder_updates: VocoderUpdates = None,
    updates: Annotated[int | None, typer.Option(metavar="N", min=1, help="Of the teacher.")] = None,
    student_updates: Annotated[int | None, typer.Option(metavar="N", min=0, help="0 makes no student.")] = None,
    device: options.Device = "auto",
    processes: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="Ranks. By default, one, or one for each GPU.")
    ] = None,
    seed: options.Seed = 1,
) -> None:
    """Train units, a vocoder, a teacher and its student on pairs of recordings. The same command resumes."""
    overrides = {"layer": layer, "clusters": clusters, "updates": unit_updates, "vocoder_updates": vocoder_updates}
    if not (units or encoder):
        raise AnchoredError("give --encoder, such as facebook/hubert-base-ls960, or --units from `speech units`")
    if units and any(value is not None for value in (encoder, *overrides.values())):
        raise AnchoredError(
            "--units takes none of --encoder, --layer, --clusters, --unit-updates and --vocoder-updates"
        )
    from anchored_nmt.launching.launcher import Hardware
    from anchored_nmt.model.devices import choose_device
    from anchored_nmt.speech.direct.config import build_unit_config
    from anchored_nmt.speech.direct.inventory import UnitInventory
    from anchored_nmt.speech.direct.recordings import find_pairs
    from anchored_nmt.speech.direct.training import Training

    _initialise_process()
    training = Training(
        directory=output,
        size=size,
        updates=updates,
        student_updates=student_updates,
        seed=seed,
        hardware=Hardware.detect(device, processes),
        device=choose_device(device),
        fairseq_flags=fairseq_flags or [],
    )
    inventory_or_config = (
        UnitInventory.open(units, training.device) if units else build_unit_config(encoder or "", size, seed, overrides)
    )
    training.run(find_pairs(source, target), inventory_or_config)
    options.print_notice(
        f"Done. Translate with: anchored-nmt speech translate {quote_arguments([output])} FILE --output NEW"
    )


@app.command()
def translate(
    run: Run,
    recording: AudioIn,
    output: AudioOut,
    teacher: UseTeacher = False,
    beam: Beam = None,
    iterations: Iterations = None,
    rescore: Rescore = True,
    device: options.Device = "auto",
) -> None:
    """Translate a recording of any length into a recording."""
    from anchored_nmt.speech.audio import audio_chunks, write_speech
    from anchored_nmt.speech.direct.translator import DirectTranslator

    _initialise_process()
    translator = DirectTranslator.load(run, _build_decoding_config(teacher, beam, iterations, rescore), device)
    write_speech(output, translator.translate_stream(audio_chunks(recording, 30)), recording)


@app.command()
def resynthesise(
    units: Annotated[Path, typer.Argument(metavar="UNITS", help="From `speech units`, or a run that learnt its own.")],
    recording: AudioIn,
    output: AudioOut,
    device: options.Device = "auto",
) -> None:
    """Turn a recording into units and speak them: no translation can sound better than this."""
    from anchored_nmt.model.devices import choose_device
    from anchored_nmt.speech.audio import audio_chunks, write_speech
    from anchored_nmt.speech.direct.inventory import UnitInventory
    from anchored_nmt.speech.direct.utterances import SegmentationConfig, map_utterances

    _initialise_process()
    inventory = UnitInventory.open(units, choose_device(device))
    write_speech(
        output,
        map_utterances(inventory.resynthesise_speech, audio_chunks(recording, 30), SegmentationConfig()),
        recording,
    )


@app.command()
def evaluate(
    run: Run,
    source: Sources,
    target: Targets,
    to: Annotated[str, typer.Option(metavar="LANG", help="The target's language, for the recogniser.")],
    recogniser: Annotated[str, typer.Option(metavar="MODEL", help="A Whisper or CTC model that knows it.")],
    units: Annotated[
        Path | None, typer.Option("--units", metavar="UNITS", help="Also score the targets, resynthesised by these.")
    ] = None,
    teacher: UseTeacher = False,
    beam: Beam = None,
    iterations: Iterations = None,
    rescore: Rescore = True,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Give the ASR-BLEU of a run's translations of held-out pairs."""
    from anchored_nmt.speech.direct.evaluation import evaluate_run

    _initialise_process()
    decoding = _build_decoding_config(teacher, beam, iterations, rescore)
    scores, names, references = evaluate_run(run, source, target, to, recogniser, units, decoding, device)
    if as_json:
        lines = {"names": names, "references": references}
        options.write_lines(
            [json.dumps({name: serialize(score) for name, score in scores.items()} | lines, ensure_ascii=False)]
        )
        return
    rows = [[name, f"{score.asr_bleu:.1f}", f"{score.word_error:.1f}%"] for name, score in scores.items()]
    options.write_table([[f"{len(names):,} pairs", "ASR-BLEU", "Word error"], *rows])


def _initialise_process() -> None:
    from anchored_nmt.model.devices import tune_process

    options.unwind_on_sigterm()
    tune_process()


def _build_decoding_config(teacher: bool, beam: int | None, iterations: int | None, rescore: bool) -> "DecodingConfig":
    from anchored_nmt.speech.direct.config import DecodingConfig

    iterations = DecodingConfig.iterations if iterations is None else iterations
    return DecodingConfig(teacher=teacher, beam=beam, iterations=iterations, rescore=rescore)
