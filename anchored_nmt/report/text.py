"""The report's dictionary coverage and sample translation sections."""

from collections.abc import Iterator, Mapping
from itertools import islice

from anchored_nmt.anchoring.placeholders import is_literal
from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.preparation.coverage import Coverage
from anchored_nmt.report.markup import Element, build_element, build_table, get_language_name
from anchored_nmt.text.words import is_word, join_words
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.translator import Translator

_MAX_MISSING_WORD_COUNT = 40
_SAMPLE_COUNT = 8


def measure_coverage(data: PreparedData) -> dict[str, Coverage]:
    """Return the coverage by language code, or {} if the method does not anchor its text."""
    codes = data.languages if data.method.dictionary == "anchors" else ()
    return {code: Coverage.from_sentences(data.read_text("held", code), data.codec.get_encoder(code)) for code in codes}


def render_coverage(data: PreparedData, coverages: Mapping[str, Coverage]) -> Iterator[Element]:
    yield build_element("h2", "Dictionary coverage")
    if not coverages:
        yield build_element("p", f"The method {data.recipe.method} does not anchor its text.")
        return
    for code, language in data.codec.pair.languages.items():
        anchorer, sentences = data.codec.pair.anchorers[code], data.read_text("held", code)
        words = (word for word in map(language.truecase_word, language.counts) if is_word(word))
        missing = (word for word in words if not anchorer.translate(word) and not is_literal(word, language, anchorer))
        items = [
            build_element(
                "li",
                build_element("bdi", join_words([word]), lang=code),
                " ",
                build_element("small", f"{language.get_count(word):,}"),
            )
            for word in islice(missing, _MAX_MISSING_WORD_COUNT)
        ]
        yield build_element("h3", get_language_name(code))
        yield build_element(
            "p",
            f"In {len(sentences):,} sentences from the corpus, {coverages[code].format_summary()}. "
            + "The commonest missing words, with their counts:" * bool(items),
        )
        yield build_element("ul", *items, class_="words")
    command, flag = build_element("code", "anchored-nmt dictionary inspect"), build_element("code", "--corrections")
    yield build_element("p", "To add them, fill in the sheet from ", command, " and give it as ", flag, ".")


def render_samples(translator: Translator, data: PreparedData) -> Iterator[Element]:
    yield build_element("h2", "Sample translations")
    pair = data.codec.pair
    if data.method.dictionary == "anchors":
        yield build_element(
            "p",
            "Words that the dictionary knows are ",
            build_element("mark", "marked"),
            ", each with its translation above it.",
        )
    for target in translator.targets:
        source, references = pair.get_other_code(target), data.read_text("valid", target)
        lines = data.read_text("valid", source) or data.read_text("held", source)
        indices = range(len(lines))[:: len(lines) // _SAMPLE_COUNT or 1][:_SAMPLE_COUNT]
        translations = translator.translate([lines[index] for index in indices], target)
        rows = [
            [
                build_element(
                    "span", *_highlight_anchors(lines[index], data.codec.get_encoder(source), target), lang=source
                ),
                *(build_element("span", text, lang=target) for text in (translation, *references[index : index + 1])),
            ]
            for index, translation in zip(indices, translations, strict=True)
        ]
        yield build_element("h3", f"{get_language_name(source)} to {get_language_name(target)}")
        yield build_table(
            ["Original", "Draft", "A person's translation"][: 3 if references else 2], rows, class_="samples"
        )


def _highlight_anchors(line: str, encoder: SentenceEncoder, target: str) -> Iterator[Element | str]:
    (units,) = encoder.table.decode_ids(encoder.dictionary_phrases.merge_matches(encoder.tokenise_lines([line]))[0])
    offset = 0
    for end, unit in enumerate(units, 1):
        if (translation := encoder.anchorer.translate(unit)) and any(map(is_word, unit.split(" "))):
            text, prefix = join_words([unit]), join_words(units[:end])
            yield prefix[offset : len(prefix) - len(text)]
            ruby = build_element(
                "ruby", build_element("mark", text), build_element("rt", join_words(translation), lang=target)
            )
            yield build_element("span", ruby, class_="anchor")  # A browser would break a bare ruby at any letter.
            offset = len(prefix)
    yield join_words(units)[offset:]
