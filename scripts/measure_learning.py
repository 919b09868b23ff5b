"""Print the table of docs/guides/learning.md: the gain of `learn` on Luganda, from random or selected pairs."""

import argparse
import random
import time
from itertools import accumulate
from pathlib import Path

from sacrebleu.metrics import BLEU, CHRF

from anchored_nmt import Translator, learn, train
from anchored_nmt.adaptation.questions import QuestionSelector
from anchored_nmt.fileio.cells import format_row
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.preparation.sample import read_aligned_pairs
from anchored_nmt.storage.model_directory import ModelDirectory

CODES = "en", "lg"
MAX_CHARACTERS = 12_000  # In the source language: about a hundred sentences.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of real data that docs/guides/development.md lists")
    parser.add_argument("work", type=Path, help="a new directory for the runs")
    data, work_directory = vars(parser.parse_args()).values()
    corpus, gatitos = data / "corpora" / "news.en-lg", data / "dictionaries" / "gatitos"
    pairs, valid = (
        read_aligned_pairs((corpus / f"{name}.en.gz", corpus / f"{name}.lg.gz"), "utf-8") for name in ("pairs", "valid")
    )
    flags = {"method": "gloss", "dictionary": gatitos / "en_lg.tsv", "reverse_dictionary": gatitos / "lg_en.tsv"}
    corpora, base_run = [corpus / f"mono.{code}.gz" for code in CODES], work_directory / "start"
    print_scores("None", 0, train(corpora, langs=CODES, output=base_run, **flags), valid)
    training_sets = {f"{count} at random": random.Random(0).sample(pairs, count) for count in (20, 500)}
    for language_index, code in enumerate(CODES):
        by_sentence = {pair[language_index]: pair for pair in pairs}
        selected = QuestionSelector(
            ModelDirectory.open(base_run).load_codec(), code, list(by_sentence), []
        ).select_sentences(500)
        training_sets[f"Chosen from `{code}`"] = truncate_to_budget(
            [by_sentence[sentence] for sentence in selected], language_index
        )
        training_sets[f"As much `{code}` at random"] = truncate_to_budget(
            random.Random(language_index).sample(pairs, 500), language_index
        )
    for index, (name, training_pairs) in enumerate(training_sets.items()):
        path = work_directory / f"{index}.tsv"
        path.write_text("\n".join(map(format_row, [CODES, *training_pairs])), encoding="utf-8")
        start_time = time.process_time()
        translator = learn(base_run, pairs=path, output=work_directory / str(index))
        print_scores(name, len(training_pairs), translator, valid, f"{time.process_time() - start_time:.0f}")
    retrained = train(corpora, langs=CODES, output=work_directory / "afresh", pairs=work_directory / "1.tsv", **flags)
    print_scores("The 500, by `train`", 500, retrained, valid)


def truncate_to_budget(pairs: list[Pair], language_index: int) -> list[Pair]:
    totals = accumulate(len(pair[language_index]) for pair in pairs)
    return [pair for pair, total in zip(pairs, totals, strict=True) if total <= MAX_CHARACTERS]


def print_scores(name: str, count: int, translator: Translator, valid: list[Pair], seconds: str = "") -> None:
    cells = []
    for language_index in 0, 1:
        output = translator.translate([pair[language_index] for pair in valid], CODES[1 - language_index])
        references = [[pair[1 - language_index] for pair in valid]]
        bleu, chrf = (metric(lowercase=True).corpus_score(output, references).score for metric in (BLEU, CHRF))
        cells.append(f"{bleu:.1f} ({chrf:.1f})")
    print("|", " | ".join([name, str(count), *cells, seconds]), "|", flush=True)


if __name__ == "__main__":
    main()
