"""sil-machine's Thot engine, set up as its SMT build job sets it up, but with no truecaser.

train MODEL SOURCE TARGET SOURCE_TERMS TARGET_TERMS TUNING_SECONDS
translate MODEL < INPUT
"""

import json
import shutil
import sys
import time
from pathlib import Path

import machine
from machine.corpora import TextFileTextCorpus
from machine.tokenization import LatinWordDetokenizer, LatinWordTokenizer
from machine.translation.thot import ThotSmtModel, ThotSmtModelTrainer, ThotWordAlignmentModelType
from machine.translation.thot.simplex_model_weight_tuner import SimplexModelWeightTuner

# Found by path, since importing machine.jobs needs its cloud clients.
_NEW_MODEL = Path(machine.__file__).parent / "jobs" / "thot" / "thot-new-model"
_ALIGNMENT, _BATCH_SIZE = ThotWordAlignmentModelType.HMM, 1024
_TOKENISER_OPTIONS = {
    "source_tokenizer": LatinWordTokenizer(),
    "target_tokenizer": LatinWordTokenizer(),
    "lowercase_source": True,
    "lowercase_target": True,
}


class BoundedTuner(SimplexModelWeightTuner):
    """Thot's weight tuner with a timeout, after which it starts no further pass over the tuning set."""

    def __init__(self, seconds: float) -> None:
        super().__init__(_ALIGNMENT)
        self.seconds_left, self.pass_count, self.timed_out = seconds, 0, False

    def _calculate_bleu(self, *arguments: object) -> float:
        if self.pass_count and self.seconds_left <= 0:
            self.timed_out = True
            return 1e9  # This is an error to minimise, so the search ends and keeps its best weights.
        start_time = time.perf_counter()
        error = super()._calculate_bleu(*arguments)
        self.seconds_left -= time.perf_counter() - start_time
        self.pass_count += 1
        return error


def train_model(model: str, source: str, target: str, source_terms: str, target_terms: str, seconds: str) -> None:
    shutil.copytree(_NEW_MODEL, model)
    corpus = TextFileTextCorpus([source, source_terms]).align_rows(TextFileTextCorpus([target, target_terms]))
    with ThotSmtModelTrainer(_ALIGNMENT, corpus, Path(model, "smt.cfg"), **_TOKENISER_OPTIONS) as trainer:
        trainer._model_weight_tuner = tuner = BoundedTuner(float(seconds))
        trainer.train()
        trainer.save()
    print(
        json.dumps({"pairs": trainer.stats.train_corpus_size, "passes": tuner.pass_count, "cut_short": tuner.timed_out})
    )


def translate_stdin(model: str) -> None:
    lines = [line.strip() for line in sys.stdin]
    with ThotSmtModel(
        _ALIGNMENT, Path(model, "smt.cfg"), target_detokenizer=LatinWordDetokenizer(), **_TOKENISER_OPTIONS
    ) as engine:
        for start in range(0, len(lines), _BATCH_SIZE):
            for result in engine.translate_batch(lines[start : start + _BATCH_SIZE]):
                print(result.translation)


if __name__ == "__main__":
    if sys.argv[1] == "train":
        train_model(*sys.argv[2:])
    else:
        translate_stdin(*sys.argv[2:])
