"""Reading and merging a user's dictionaries, and holding out entries for analysis."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import NoSuchFields, ParsedDictionary, read_dictionary
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.lexicon.sheet import apply_correction_sheet, read_corrections
from anchored_nmt.text.language import Language


@dataclass(frozen=True)
class DictionaryFile:
    path: Path
    reading: ParsedDictionary
    reverse: bool

    def __str__(self) -> str:
        return f"{self.path}: {self.reading.format_summary()}"


def read_lexicon(
    languages: tuple[str, str],
    forward: Sequence[Path],
    reverse: Sequence[Path],
    corrections: Path | None,
    encoding: str,
    fields: tuple[str, str] | None = None,
) -> tuple[Lexicon, list[DictionaryFile]]:
    inputs = [(path, False) for path in forward] + [(path, True) for path in reverse]
    files = _read_files(inputs, languages, encoding, fields)
    lexicon = Lexicon(languages)
    for file in files:
        lexicon = lexicon.merge_dictionary(file.reading, file.reverse)
    if corrections:
        files.append(DictionaryFile(corrections, read_corrections(corrections, languages, encoding), False))
        lexicon = apply_correction_sheet(lexicon, files[-1].reading)
    return replace(lexicon, pairs=list(dict.fromkeys(lexicon.pairs))), files


def _read_files(
    inputs: list[tuple[Path, bool]], languages: tuple[str, str], encoding: str, fields: tuple[str, str] | None
) -> list[DictionaryFile]:
    """`fields` applies to each file that has those fields. At least one file must have them."""

    def read_file(path: Path, reverse: bool, fields: tuple[str, str] | None) -> DictionaryFile:
        codes, ordered_fields = (languages[::-1], fields and fields[::-1]) if reverse else (languages, fields)
        return DictionaryFile(path, read_dictionary(path, codes, encoding, fields=ordered_fields), reverse)

    files, errors = {}, []
    for item in inputs:
        try:
            files[item] = read_file(*item, fields)
        except NoSuchFields as error:
            errors.append(error)
    if errors and not files:
        raise errors[0]
    return [files.get(item) or read_file(*item, None) for item in inputs]


def hold_out_entries(lexicon: Lexicon, count: int, source: Language, target: Language, seed: int) -> Lexicon:
    """Hold out `count` headwords that are frequent enough to learn in both corpora, but not the most frequent."""

    def is_learnable(word: str, language: Language) -> bool:
        return 5 <= language.get_count(word) <= max(50, language.token_count / 500)

    corrected = {source.get_key(word) for word, _ in lexicon.corrections}
    pairs = [
        (left, right) for left, right in lexicon.pairs if is_learnable(left, source) and is_learnable(right, target)
    ]
    candidates = sorted(
        {source.get_key(left) for left, right in pairs if source.get_key(left) != target.get_key(right)} - corrected
    )
    if count > len(candidates) / 2:
        raise AnchoredError(
            f"--hold-out {count}: too many for this text and dictionary; {len(candidates) // 2} is the most"
        )
    selected = set(random.Random(seed).sample(candidates, count))
    return replace(
        lexicon,
        pairs=[pair for pair in lexicon.pairs if source.get_key(pair[0]) not in selected],
        held_out=[pair for pair in pairs if source.get_key(pair[0]) in selected],
        answers=[pair for pair in lexicon.pairs if source.get_key(pair[0]) in selected],
    )
