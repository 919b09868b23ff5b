"""The report's plain-language quality summary. docs/guides/analysis.md has the rules."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.preparation.coverage import Coverage
from anchored_nmt.report.markup import Element, build_element, get_language_name
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word
from anchored_nmt.training.prepared_data import SELECTION_SET, PreparedData
from anchored_nmt.translator import Translator

_MIN_SENTENCE_COUNT, _MAX_SENTENCE_COUNT = 10, 100
# Keyed by the minimum word overlap with the references.
_GRADES = {
    0.6: "Useful drafts. Expect to correct most sentences.",
    0.3: "Rough drafts. They may give the gist; expect to rewrite most sentences.",
    0: "Very rough. Expect hints of the subject, and little that you can keep.",
}
_UNMEASURED = "Not measured. Treat its translations as rough drafts."
_GOOD_COVERAGE = 0.9


@dataclass(frozen=True)
class Agreement:
    """The word overlap between one direction's hypotheses and their references."""

    fraction: float
    sentence_count: int

    @property
    def grade(self) -> str:
        return next(text for threshold, text in _GRADES.items() if round(self.fraction, 2) >= threshold)


def render_verdict(
    model_directory: ModelDirectory, translator: Translator, data: PreparedData, coverages: Mapping[str, Coverage]
) -> Element:
    agreements = {target: measure_agreement(translator, data, target) for target in translator.targets}
    faults = model_directory.load_weights(tensors=False).faults if model_directory.backend else {}
    lead = "This translator makes drafts. Someone who knows both languages must check every sentence before it is used."
    section = build_element("section", build_element("p", lead, class_="lead"), class_="verdict")
    for target, agreement in agreements.items():
        source = data.codec.pair.get_other_code(target)
        grade = agreement.grade if agreement else _UNMEASURED
        title = f"{get_language_name(source)} to {get_language_name(target)}: {grade}"
        facts = _describe_direction(agreement, coverages.get(source), source, target in faults)
        section.append(build_element("p", build_element("strong", title), " ", " ".join(facts)))
    if steps := [
        build_element("li", *step)
        for step in _suggest_next_steps(data, coverages, all(agreements.values()), bool(faults))
    ]:
        section.extend([build_element("p", "What would help:"), build_element("ul", *steps)])
    return section


def render_engine_description(model_directory: ModelDirectory, data: PreparedData) -> Iterator[Element]:
    """Describe which engine produces the translations."""
    gloss = "A gloss is put together from the dictionary's translations, chosen and ordered to suit the language."
    if summary := model_directory.format_summary():
        yield build_element("p", f"{gloss} The network is a neural model that was trained on the texts.")
        yield from (build_element("p", text) for text in summary)
    elif model_directory.backend:
        yield build_element(
            "p", "A network, which is a neural model that was trained on the texts, writes the translations."
        )
    elif data.codec.smt_model:
        yield build_element("p", f"Every translation is a gloss. {gloss}")
    else:
        yield build_element("p", "Each word is looked up in the dictionary, and stays in its place.")
    for language, fault in (
        model_directory.load_weights(tensors=False).faults.items() if model_directory.backend else ()
    ):
        yield build_element(
            "p", f"Into {language}, the network {fault}, so translations do not come from it.", class_="notice"
        )


def measure_agreement(translator: Translator, data: PreparedData, target: str) -> Agreement | None:
    source = data.codec.pair.get_other_code(target)
    for name in "valid", SELECTION_SET:
        pairs = list(zip(data.read_text(name, source), data.read_text(name, target), strict=True))
        if len(pairs) >= _MIN_SENTENCE_COUNT:
            lines, references = zip(*pairs[:: -(-len(pairs) // _MAX_SENTENCE_COUNT)], strict=True)
            # The final model was trained on the engine selection pairs, so score the SMT model that excludes them.
            hypotheses = (
                Pipeline(data.selection_codec, source).translate_with(
                    PhraseBasedEngine(data.selection_codec, source), lines
                )
                if name == SELECTION_SET
                else translator.translate(lines, target)
            )
            language = data.codec.pair.languages[target]
            words = [
                (_count_words(hypothesis, language), _count_words(reference, language))
                for hypothesis, reference in zip(hypotheses, references, strict=True)
            ]
            overlap_count = sum(
                (hypothesis_words & reference_words).total() for hypothesis_words, reference_words in words
            )
            total_count = sum(
                max(hypothesis_words.total(), reference_words.total()) for hypothesis_words, reference_words in words
            )
            return Agreement(overlap_count / max(1, total_count), len(lines))
    return None


def _count_words(line: str, language: Language) -> Counter[str]:
    return Counter(language.get_key(word) for word in language.tokeniser.split(line) if is_word(word))


def _describe_direction(
    agreement: Agreement | None, coverage: Coverage | None, source: str, has_failed: bool
) -> Iterator[str]:
    if has_failed:
        yield "Training has not worked so far, so only the dictionary is used."
    if agreement:
        yield (
            f"In {agreement.sentence_count} sentences that a person had also translated, "
            f"{agreement.fraction:.0%} of its words were the same as theirs."
        )
    if coverage:
        yield f"The dictionary knows {coverage.fraction:.0%} of the words in the {get_language_name(source)} text."


def _suggest_next_steps(
    data: PreparedData, coverages: Mapping[str, Coverage], is_measured: bool, has_failed: bool
) -> Iterator[list[Element | str]]:
    if has_failed:
        yield ["Train it for longer."]
    if any(coverage.fraction < _GOOD_COVERAGE for coverage in coverages.values()):
        yield ["Ask a speaker to translate the commonest missing words, which are listed below."]
    if not data.recipe.parallel_pairs and (data.method.stages or data.codec.smt_model):
        yield [
            "Give it sentences that a person has translated (",
            build_element("code", "--pairs"),
            "). A few hundred help.",
        ]
    if not is_measured:
        yield [
            "To measure it, give it about 100 translated sentences as a test (",
            build_element("code", "--valid"),
            "). Until then, ask a speaker to read the samples below.",
        ]
