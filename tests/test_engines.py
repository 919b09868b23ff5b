"""The cascade that chooses between phrase-based and network output, tested with a fake network."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import read_file_lines, translate_phrase_based, translate_with_search, write_file_lines

from anchored_nmt import Translator
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.engine_choice import TOLERANCE, EngineSelection
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.protocol import ADEQUACY_ERROR, DecodingOptions, SourceSentence
from anchored_nmt.engines.selection import select_engines
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.storage.codec_files import read_codec
from anchored_nmt.storage.model_directory import ModelDirectory

ROUTE = Route("forward", Form("en"), Form("qaa"))
REFERENCES = {
    "The king helps the small dog.": "Reku warum tini adu.",
    "The cat waits near the river.": "Misa suvi ke spera.",
}


@pytest.fixture(scope="module")
def run_folder(prepare, tmp_path_factory):
    extra_dictionary = write_file_lines(
        tmp_path_factory.mktemp("more") / "more.tsv", ["zebra\tzibo", "votes\tvoto", "senate\tsena"]
    )
    return prepare(method="gloss", dictionary=(DICTIONARY, extra_dictionary)).directory


@pytest.fixture(scope="module")
def codec(run_folder):
    return read_codec(run_folder / "model")


def translate_with_cascade(codec, source_lines, network_output, tolerance=TOLERANCE):
    """Return the texts and their engines' names. `network_output` has a sentence for each of the source's."""
    codec = Codec(codec.pair, codec.vocabulary, codec.smt_model, {"qaa": EngineSelection(tolerance=tolerance)})
    rows = (
        codec.encode(network_output, Form("qaa")).rows
        if network_output
        else RaggedArray.from_lists([[]] * len(source_lines))
    )
    engines = [NetworkEngine(codec, ROUTE, lambda *_: rows), PhraseBasedEngine(codec, "en")]
    drafts = Pipeline(codec, "en", engines).translate(source_lines)
    return [draft.text for draft in drafts], [draft.engine for draft in drafts]


def test_an_inadequate_sentence_falls_back_and_its_neighbour_is_kept(codec):
    (first, second), (correct, _) = zip(*REFERENCES.items(), strict=True)
    wrong, (fallback,) = "Simo jado po salta.", translate_phrase_based(codec, [second], "en")
    assert translate_with_cascade(codec, [f"{first} {second}", "", second], [correct, wrong, wrong]) == (
        [f"{correct} {fallback}", "", fallback],
        ["network", "glosses", "glosses"],
    )


def test_correct_translations_are_kept_and_empty_ones_never(codec, toy):
    source, references = read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa")
    output, names = translate_with_cascade(codec, source, references)
    network_output = translate_with_search(codec, source, ROUTE, lambda _: codec.encode(references, Form("qaa")).rows)
    changed_count = sum(text != network_text for text, network_text in zip(output, network_output, strict=True))
    assert changed_count <= names.count("glosses") <= 5  # The dictionary lacks some words.
    expected = translate_phrase_based(codec, source, "en"), ["glosses"] * len(source)
    assert translate_with_cascade(codec, source, None) == expected


@pytest.mark.parametrize(
    ("choice", "faults", "expected"),
    [
        (EngineSelection(), {}, ["glosses"]),
        (EngineSelection(uses_pointer=True), {}, ["pointer"]),
        (EngineSelection(tolerance=TOLERANCE, uses_pointer=True), {}, ["network", "pointer"]),
        (EngineSelection(tolerance=TOLERANCE), {"qaa": "copies its input"}, ["glosses"]),
    ],
)
def test_the_network_is_used_only_if_it_is_valid_and_was_selected(choice, faults, expected):
    codec = ModelDirectory.open(Path(__file__).parent / "stored" / "format-2-run" / "run").load_codec()
    codec.selections["qaa"] = choice
    assert select_engines(SimpleNamespace(backend="torch", faults=faults), codec, "qaa") == expected


def test_an_out_of_domain_sentence_is_inadequate_whatever_the_network_writes(codec):
    engine = NetworkEngine(
        codec, ROUTE, lambda rows, _: codec.synthetic_source_generator.translate_phrase_based(rows, 0)
    )
    sentences = [SourceSentence(text, []) for text in ("The zebra votes in the senate.", "The dog waits.")]
    out_of_domain, in_domain = engine.translate_batch(sentences, DecodingOptions())
    assert out_of_domain.scores[ADEQUACY_ERROR] > TOLERANCE > in_domain.scores[ADEQUACY_ERROR]


def test_the_decoders_alignment_tells_repeated_words_apart(codec):
    sentence = SourceSentence("The dog helps the dog.", [])
    (hypothesis,) = PhraseBasedEngine(codec, "en").translate_batch([sentence], DecodingOptions())
    source, target = sentence.text.rstrip(".").split(), hypothesis.text.rstrip(".").split()
    linked_words = dict(list(hypothesis.alignment.project(source, target)))
    assert linked_words[1] != linked_words[4] and target[linked_words[2]].startswith("adu")
    assert all(target[linked_words[index]].lower().startswith("waru") for index in (1, 4))


def test_threads_may_share_a_translator(run_folder, toy):
    texts = [
        [
            f"{line} Name{index} sees {index} flurb{'abcdefgh'[index]}s."
            for line in read_file_lines(toy / f"test.{code}")
        ]
        for index, code in enumerate(["en", "qaa"] * 4)
    ]
    targets = ["qaa", "en"] * 4
    with ThreadPoolExecutor(8) as threads:
        concurrent_outputs = list(threads.map(Translator.load(run_folder).translate, texts, targets))
    assert concurrent_outputs == list(map(Translator.load(run_folder).translate, texts, targets))
