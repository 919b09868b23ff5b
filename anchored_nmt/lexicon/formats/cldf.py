"""CLDF word lists and dictionaries: the dataset's directory, its metadata, or its forms.csv or entries.csv alone."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.lexicon.formats.collector import Collector, format_names
from anchored_nmt.lexicon.formats.delimited import read_normalized_lines, split_cells
from anchored_nmt.lexicon.formats.glosses import extract_headwords, extract_translations
from anchored_nmt.lexicon.formats.table import HEADER_ROWS, WORD_HEADINGS, score_heading
from anchored_nmt.text.codes import get_primary_code, parse_language_label, score_label_match

METADATA = r"(?s)\A\s*\{.*(?:cldf\.clld\.org|w3\.org/ns/csvw)"
TABLE = r"(?im)^(?=.*\bLanguage[_ ]ID\b)(?:(?=.*\bParameter[_ ]ID\b)(?=.*\bForm\b)|(?=.*\bHeadword\b))"
# The standard's name for each component's file, and for the column of each property.
_FILES = {
    **{"FormTable": "forms", "ParameterTable": "parameters", "LanguageTable": "languages"},
    **{"EntryTable": "entries", "SenseTable": "senses", "ExampleTable": "examples"},
}
_COLUMNS = {
    **{"id": "ID", "name": "Name", "form": "Form", "headword": "Headword", "description": "Description"},
    **{"languageReference": "Language_ID", "parameterReference": "Parameter_ID", "entryReference": "Entry_ID"},
    **{"primaryText": "Primary_Text", "translatedText": "Translated_Text", "iso639P3code": "ISO639P3code"},
    **{"metaLanguageReference": "Meta_Language_ID", "glottocode": "Glottocode"},
}
_NUMBER_IN_ID = re.compile(r"^\d+[_-](?=\D)")
Record = defaultdict[str, str]
WordsById = dict[str, list[str]]  # By the ID of a concept or an entry.


@dataclass(frozen=True)
class _Table:
    path: Path
    standard_names: dict[str, str] = field(default_factory=dict)  # Keyed by the dataset's column name.
    delimiter: str | None = None
    concept_separator: str | None = None  # Set if a form may refer to several concepts.


def find_metadata(directory: Path) -> Path | None:
    """Find word list or dictionary metadata in `directory` or its cldf/, skipping datasets of other kinds."""
    for candidate in (directory, directory / "cldf"):
        for path in sorted(candidate.glob("*metadata.json")):
            if path.is_file() and re.search(rb"#(?:Form|Entry)Table", path.read_bytes()):
                return path
    return None


def list_dataset_files(path: Path) -> list[Path]:
    return [table.path for table in _find_tables(path).values()]


def _find_tables(path: Path) -> dict[str, _Table]:
    directory = path if path.is_dir() else path.parent
    metadata = path if ".json" in path.suffixes else find_metadata(directory)
    declared_tables = _parse_metadata(metadata) if metadata else {}
    if metadata and (path in (directory, metadata) or any(table.path == path for table in declared_tables.values())):
        return declared_tables
    tables = {name: _Table(file) for name, stem in _FILES.items() if (file := directory / f"{stem}.csv").is_file()}
    return tables if path == directory or _Table(path) in tables.values() else {"FormTable": _Table(path)}


def _parse_metadata(metadata: Path) -> dict[str, _Table]:
    tables = {}
    try:
        group = json.loads("\n".join(read_lines(metadata, max_line_length=10**8)))
        for table in group["tables"]:
            if (component := table.get("dc:conformsTo", "").partition("#")[2]) not in _FILES:
                continue
            path = metadata.parent / table["url"]
            if not (path.is_file() and path.resolve().is_relative_to(metadata.parent.resolve())):
                raise AnchoredError(
                    f"{metadata}: its table {format_names([table['url']])} is not beside it; fetch or unzip it"
                )
            columns = {
                column.get("propertyUrl", "").partition("#")[2]: column for column in table["tableSchema"]["columns"]
            }
            names = {str(columns[term]["name"]): name for term, name in _COLUMNS.items() if term in columns}
            delimiter = (table.get("dialect") or group.get("dialect") or {}).get("delimiter")
            separator = columns.get("parameterReference", {}).get("separator")
            delimiter = delimiter if delimiter in ("\t", ",", ";", "|") else None
            tables[component] = _Table(path, names, delimiter, separator and str(separator))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OSError) as error:
        raise AnchoredError(f"{metadata}: invalid CLDF metadata; fetch it again, or give forms.csv") from error
    return tables


def _read_records(collector: Collector, table: _Table | None) -> list[Record]:
    if table is None:
        return []
    file = Collector(table.path, collector.languages, collector.encoding)
    lines = read_normalized_lines(file)
    heading = next((line for line in lines[:HEADER_ROWS] if "ID" in line.upper()), lines[0])
    delimiter = table.delimiter or max(",\t;|", key=heading.count)
    rows = [list(map(str.strip, cells)) for _, cells in split_cells(file, lines, delimiter)]
    standardized_rows = [[_standardize_heading(table, cell) for cell in cells] for cells in rows[:HEADER_ROWS]]
    start = next(
        (index for index, names in enumerate(standardized_rows) if {"ID", "Language_ID"}.intersection(names)), None
    )
    if start is None:
        raise file.build_error("no ID column, so not a CLDF table; fetch it again")
    return [
        defaultdict(str, zip(standardized_rows[start], row, strict=False))
        for row in rows[start + 1 :]
        if row != rows[start]
    ]


def _standardize_heading(table: _Table, heading: str) -> str:
    normalized = heading.lower().replace(" ", "_")
    return table.standard_names.get(heading) or next(
        (name for name in _COLUMNS.values() if name.lower() == normalized), heading
    )


def read_cldf(collector: Collector) -> None:
    """Each requested language maps to a dataset language, or to a column of the concept or sense table."""
    tables = _find_tables(collector.path)
    is_word_list = "FormTable" in tables
    if not is_word_list and not {"EntryTable", "SenseTable"} <= set(tables):
        raise collector.build_error(
            "not a dictionary file, nor a CLDF word list or dictionary with all its tables; give a file"
        )
    if is_word_list:
        words, meanings = _read_word_list(collector, tables)
    else:
        words, meanings = _read_dictionary_tables(collector, tables)
    names = {key: [key] for key in words}
    for row in _read_records(collector, tables.get("LanguageTable")):
        if row["ID"] in names:
            names[row["ID"]] += filter(None, (row["ISO639P3code"], row["Name"], row["Glottocode"]))
    selected = _select_fields(collector, names, list(meanings))
    language_index = 0 if selected[0] in words else 1
    head_forms, translations_by_id = (
        words.get(key) or meanings[key] for key in (selected[language_index], selected[1 - language_index])
    )
    language = get_primary_code(collector.languages[1 - language_index])
    if skipped_count := sum(len(forms) for key, forms in words.items() if key not in selected):
        collector.skipped["in another language"] += skipped_count
    for key, texts in head_forms.items():
        translation_texts = translations_by_id.get(key, [])
        translated = (
            (extract_headwords(*translation_texts), "no translation")
            if selected[1 - language_index] in words
            else extract_translations(translation_texts, language)
        )
        collector.add_entry(language_index, extract_headwords(*texts), *translated)
    for example in (
        _read_records(collector, tables.get("ExampleTable")) if selected[1 - language_index] == "Description" else ()
    ):
        if (
            example["Language_ID"] == selected[language_index]
            and collector.get_language_index(example["Meta_Language_ID"]) != language_index
        ):
            collector.add_example(language_index, example["Primary_Text"], example["Translated_Text"])


def _read_word_list(
    collector: Collector, tables: dict[str, _Table]
) -> tuple[dict[str, WordsById], dict[str, WordsById]]:
    """Return the forms by language, and the concept labels by column."""
    words: dict[str, WordsById] = defaultdict(lambda: defaultdict(list))
    separator = tables["FormTable"].concept_separator
    for form in _read_records(collector, tables["FormTable"]):
        for concept in form["Parameter_ID"].split(separator) if separator else [form["Parameter_ID"]]:
            # Lexibank writes a space as _, and divides morphemes with +.
            words[form["Language_ID"]][concept].append(form["Form"].replace("_", " ").replace("+", ""))
    concepts = _read_records(collector, tables.get("ParameterTable")) or [
        defaultdict(str, ID=concept, Name=_NUMBER_IN_ID.sub("", concept).replace("_", " "))
        for concept in dict.fromkeys(concept for forms in words.values() for concept in forms)
    ]
    return dict(words), _group_by_column(concepts, "ID")


def _read_dictionary_tables(
    collector: Collector, tables: dict[str, _Table]
) -> tuple[dict[str, WordsById], dict[str, WordsById]]:
    words: dict[str, WordsById] = defaultdict(dict)
    for entry in _read_records(collector, tables["EntryTable"]):
        words[entry["Language_ID"]][entry["ID"]] = [entry["Headword"]]
    return dict(words), _group_by_column(_read_records(collector, tables["SenseTable"]), "Entry_ID")


def _group_by_column(records: Iterable[Record], key: str) -> dict[str, WordsById]:
    columns: dict[str, WordsById] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for column, text in list(record.items()):
            if text and not column.endswith(("ID", "IDs")):
                columns[column][record[key]].append(text)
    return dict(columns)


def _select_fields(collector: Collector, languages: dict[str, list[str]], columns: list[str]) -> list[str]:
    """Return a language ID or a column name for each requested language. `languages` maps each ID to its labels."""
    available = [*columns[:2], *languages, *columns[2:]]
    if collector.fields:
        labels = {label.casefold(): key for key, aliases in languages.items() for label in aliases}
        labels = {column.casefold(): column for column in columns} | labels | {key: key for key in languages}
        selected = [labels.get(name) or labels.get(name.casefold(), "") for name in collector.fields]
        if not all(selected):
            raise collector.build_missing_fields_error(available)
        return selected
    matches_by_language = [
        [key for key, labels in languages.items() if any(score_label_match(label, code) for label in labels)]
        or [column for column in columns if score_heading(collector, column, code, WORD_HEADINGS)]
        for code in collector.languages
    ]
    is_english = [get_primary_code(code) == "en" for code in collector.languages]
    collector.has_language_labels = any(matches_by_language) or any(is_english)
    if len(languages) == 1 and not any(set(matches) & set(languages) for matches in matches_by_language):
        # Use the dataset's only language, unless it and the requested code are both recognised, and so differ.
        language_index = int(bool(matches_by_language[0]) or is_english[0])
        if not (
            parse_language_label(collector.languages[language_index])
            and any(map(parse_language_label, *languages.values()))
        ):
            matches_by_language[language_index] = matches_by_language[language_index] or list(languages)
    # Concepts are named in English. The standard does not say which language describes a dictionary's senses.
    meaning_column = "Name" if "Name" in columns else "Description"
    for language_index in (0, 1):
        if (
            matches_by_language[1 - language_index]
            and meaning_column in columns
            and (is_english[language_index] or meaning_column == "Description")
        ):
            matches_by_language[language_index] = matches_by_language[language_index] or [meaning_column]
    for code, matches in zip(collector.languages, matches_by_language, strict=True):
        if len(matches) != 1:
            cause = f"{'several' if matches else 'none'} of its languages and columns of meanings are named {code}"
            raise collector.build_ambiguous_fields_error(cause, list(dict.fromkeys(matches + available)))
    return [matches[0] for matches in matches_by_language]
