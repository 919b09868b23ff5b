"""Evaluating a speech-to-speech run by ASR-BLEU on held-out pairs of recordings."""

from pathlib import Path

from anchored_nmt.model.devices import choose_device
from anchored_nmt.speech.audio import read_audio
from anchored_nmt.speech.direct.config import DecodingConfig
from anchored_nmt.speech.direct.inventory import UnitInventory
from anchored_nmt.speech.direct.recordings import filter_usable, find_pairs
from anchored_nmt.speech.direct.scoring import Score, Scorer
from anchored_nmt.speech.direct.translator import DirectTranslator
from anchored_nmt.speech.recogniser import Recogniser


def evaluate_run(
    run: Path,
    source_directory: Path,
    target_directory: Path,
    language: str,
    recogniser: str,
    units: Path | None,
    decoding: DecodingConfig,
    device: str,
) -> tuple[dict[str, Score], list[str], list[str]]:
    """Return the scores, and each pair's name and reference. With `units`, also score the resynthesised targets."""
    translator = DirectTranslator.load(run, decoding, device)
    inventory = UnitInventory.open(units, choose_device(device)) if units else None
    sources, targets = zip(
        *(pair for pair, _ in filter_usable(find_pairs(source_directory, target_directory))), strict=True
    )
    scorer = Scorer(Recogniser.load(recogniser, language), targets, language)
    scores = {"translations": scorer.score(translator.translate(read_audio(source.path)) for source in sources)}
    if inventory:
        scores["resynthesised"] = scorer.score(
            inventory.resynthesise_speech(target.read_samples()) for target in targets
        )
    return scores, [source.name for source in sources], scorer.references
