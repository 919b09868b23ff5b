"""Files that can be read, but that hold the wrong thing."""

import logging
import random
import re

import pytest
from support import DATA, generate_unseen_pairs, needs_data, read_file_lines, write_file_lines, write_pair_file

from anchored_nmt import AnchoredError
from anchored_nmt.demo import DICTIONARY, LANGUAGES
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.preparation.inputs import read_inputs
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.workers import WorkerPool

THIRD_LANGUAGE_TABLE = str.maketrans(
    "abcdefghijklmnopqrstuvwxyz", "ecdfighjoklmnpuqrstvawxzyb"
)  # Makes another language of a text.


@pytest.fixture(scope="module")
def text(toy):
    return [read_file_lines(toy / f"mono.{code}")[:600] for code in LANGUAGES]


@pytest.fixture(scope="module")
def pairs(toy):
    return generate_unseen_pairs(toy, 400)


@pytest.fixture
def files(tmp_path):
    def files(name, first, second):
        return write_file_lines(tmp_path / f"{name}.en", first), write_file_lines(tmp_path / f"{name}.qaa", second)

    return files


@pytest.fixture
def read(text, files):
    def read(corpora=None, **changes):
        defaults = {"corpora": corpora or files("mono", *text), "langs": LANGUAGES, "dictionary": (DICTIONARY,)}
        return read_inputs(Settings(**defaults | changes), WorkerPool(0))

    return read


def to_third_language(sentences):
    return [sentence.lower().translate(THIRD_LANGUAGE_TABLE) for sentence in sentences]


def to_subwords(sentences, marker):
    return [re.sub(r"(\w\w)(\w{3})", rf"\1{marker}\2", sentence) for sentence in sentences]


FAULTS = {
    "swapped": (lambda a, b: (b, a), "the qaa sentences come first"),
    "the same": (lambda a, b: (a, a), "both sides are the same text"),
    "one language": (lambda a, b: (a, a[::-1]), "qaa sentences are not in the language"),
    "a third language": (lambda a, b: (a, to_third_language(b)), "qaa sentences are not in the language"),
    "shifted": (lambda a, b: (a[:-1], b[1:]), r"line \d: from about here .* is 1 back"),
    "few and shifted": (lambda a, b: (a[1:21], b[:20]), r"line \d: from about here .* is 1 further on"),
    "shifted from part-way": (lambda a, b: (a[:-3], b[:300] + b[303:]), r"line 30\d: from about here .* is 3 back"),
    "unrelated": (lambda a, b: (a, b[::-1]), "do not translate each other"),
    "subwords": (lambda a, b: (a, to_subwords(b, "@@ ")), "split into subwords, with @@"),
}


@pytest.mark.parametrize("flag", ["parallel", "pairs", "valid"])
@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_pairs_are_refused(read, files, pairs, tmp_path, flag, fault):
    corrupt, message = FAULTS[fault]
    columns = corrupt(*map(list, zip(*pairs, strict=True)))
    paths = (
        (write_pair_file(tmp_path / "wrong", zip(*columns, strict=True)),)
        if flag == "pairs"
        else files("wrong", *columns)
    )
    with pytest.raises(AnchoredError, match=f"wrong.*{message}"):
        read(**{flag: paths})


def test_a_short_shifted_stretch_is_left_out_and_counted(read, files, pairs):
    first, second = map(list, zip(*pairs, strict=True))
    second[100:115] = [*second[101:115], second[100]]
    inputs = read(parallel=files("pairs", first, second))
    assert 385 <= len(inputs.pairs) <= 390 and len(set(inputs.pairs) - set(pairs)) <= 3
    assert re.search(r"left out 1\d pairs \(shifted: 1\d\), from line 10\d", inputs.notes[-1])


@pytest.mark.parametrize("to_foreign", [list, to_third_language])
def test_a_third_of_a_corpus_in_another_language_is_left_out(prepare, files, text, pairs, caplog, to_foreign):
    foreign_lines = to_foreign(english for english, _ in pairs[:300])
    mixed = random.Random(0).sample(text[1] + foreign_lines, 900)
    with caplog.at_level(logging.INFO, "anchored_nmt"):
        data = prepare(method="at", corpora=files("mixed", text[0], mixed)).data
    assert "qaa: left out 300 sentences that are in another language." in caplog.messages
    assert set(data.read_text("sample", "qaa")) == set(text[1])
    assert len(data.open_corpus("mono", data.method.routes[0].target)) <= 600


@pytest.mark.parametrize("to_foreign", [list, to_third_language])
def test_more_text_in_the_wrong_language_is_refused(read, pairs, tmp_path, to_foreign):
    extra_corpus = write_file_lines(tmp_path / "more", to_foreign(english for english, _ in pairs[:100]))
    with pytest.raises(AnchoredError, match="more: not in the language of the other qaa text"):
        read(mono=(("qaa", extra_corpus),))


def test_a_corpus_in_a_third_language_is_refused_though_a_few_words_match(prepare, files, text):
    corpora = files("wrong", text[0], [f"{line} waru" for line in to_third_language(text[1])])
    with pytest.raises(AnchoredError, match=r"wrong\.qaa: does not seem to be qaa"):
        prepare(method="word-by-word", corpora=corpora)


@pytest.mark.parametrize(("marker", "written_as"), [("@@", "@@ "), ("▁", " ▁"), ("##", " ##")])
def test_a_corpus_in_subwords_is_refused(read, files, text, marker, written_as):
    with pytest.raises(AnchoredError, match=rf"split\.qaa: already split into subwords, with {marker}"):
        read(files("split", text[0], to_subwords(text[1], written_as)))


def test_validation_lines_are_left_out_of_training_and_counted(prepare, files, text, pairs, caplog):
    first, second = map(list, zip(*pairs[:30], strict=True))
    corpora = files("mono", text[0] + [line.lower() for line in first], text[1] + second[:7])
    others = {"valid": files("valid", first, second), "parallel": files("pairs", *zip(*pairs[20:60], strict=True))}
    with caplog.at_level(logging.INFO, "anchored_nmt"):
        data = prepare(method="unmt", corpora=corpora, **others).data
    for note in "en: left out 30 sentences that are in --valid", "qaa: left out 7 ", "(also in --valid: 10)":
        assert note in caplog.text
    route = data.method.routes[0]
    assert data.recipe.parallel_pairs == 30
    assert set(map(tuple, data.open_corpus("mono", route.target).sample_rows(10**6))).isdisjoint(
        map(tuple, data.codec.encode(second, route.target).rows)
    )


@pytest.mark.parametrize("changed_fraction", [0.1, 0.4])
def test_closely_related_languages_lose_nothing(read, files, text, pairs, tmp_path, changed_fraction):
    """The second language is English, with `changed_fraction` of its words respelt."""
    words = sorted({word for line in text[0] for word in re.findall("[a-z]+", line)})
    dialect = {word: word + "e" for word in random.Random(0).sample(words, round(changed_fraction * len(words)))}
    english = [sentence for sentence, _ in pairs]
    dialect_lines, paired = (
        [re.sub("[a-z]+", lambda word: dialect.get(word[0], word[0]), line) for line in corpus]
        for corpus in (text[0][300:], english)
    )
    entries = write_pair_file(tmp_path / "close.tsv", dialect.items())
    inputs = read(
        files("close", text[0][:300], dialect_lines), dictionary=(entries,), parallel=files("pairs", english, paired)
    )
    assert len(inputs.pairs) == len(pairs) and [len(corpus.sentences) for corpus in inputs.training_inputs.samples] == [
        300,
        300,
    ]


@needs_data
@pytest.mark.parametrize(("corpus", "dictionary"), [("news.en-lg", "gatitos/en_lg.tsv")])
def test_real_text_loses_almost_nothing(read, files, corpus, dictionary):
    codes, directory = tuple(corpus[-5:].split("-")), DATA / "corpora" / corpus
    mono, valid, parallel = (
        tuple(directory / f"{name}.{code}.gz" for code in codes) for name in ("mono", "valid", "pairs")
    )
    corpora = files("mono", *(list(read_lines(path))[::5] for path in mono))
    inputs = read(
        corpora, langs=codes, dictionary=(DATA / "dictionaries" / dictionary,), valid=valid, parallel=parallel
    )
    assert len(inputs.pairs) > 4_050 and len(inputs.training_inputs.valid) == 1_500
    assert not any(text.excluded.classifiers for text in inputs.texts)
