"""Every engine preserves markup, numbers, and each line's prefix and suffix."""

import random
import re
from collections import Counter
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import INPUTS, read_file_lines, translate_phrase_based, translate_with_search, translate_word_by_word

from anchored_nmt import Translator
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.demo import generate_sentence_pair
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.lexicon import Lexicon

# The pattern that each input line's translation must match: `…` is any text that has a word.
EXPECTED_PATTERNS = {
    "markup/addresses.en": [
        "…Amazon.com*.",
        "…bbc.co.uk/news?page=red*.",
        "*chloé@dog.org*.",
        "…/home/user/red/dog.txt*.",
    ],
    "markup/html.en": [
        '*<a href="x.html" class="big red">…</a>*.',
        "*<b>…</b>*.",
        "… &amp;*.",
        "<i>….</i>",
        "* **…***.",
        "## …",
    ],
    "markup/line-break-tag.en": ["….<br/>…."],
    "markup/nested-quotes.en": ["“…‘….’”"],
    "markup/placeholders.en": ["*%d*.", "*{count}*.", "*{{city}}*.", "*%(name)s*."],
    "markup/punctuation.en": ["…?", "…!", '*"…"*"…"*', "*(…)*.", "…. 😀 …."],
    "markup/timestamp.txt": ["[00:00:01.200 --> 00:00:03.400]  …."],
    "markup/verse-ref.tsv": ["MRK 1:1\t…."],
}
LITERALS = [
    *("%s", "%d", "%5.2f", "%(name)s", "%1$s", "%@", "{0}", "{dog}", "{{king}}", "${dog}", "$king", "%{dog}", "&amp;"),
    *("&#8364;", ":dog", "--big-dog", "Dog.com", "dog.co.uk/king?big=red", "https://dog.org/a_(b)#c", "élan@dog.org"),
    *("/red/dog", "~/red/dog.txt", "red/dog.py"),
    *("`the red dog`", "<code>red <b>dog</b></code>", r"C:\red dog\king.txt", "big_dog", "a.m.", "@dog", "#dog"),
    "{n, plural, one {# dog} other {# dogs}}",
]
TAG_PAIRS = [
    *(("<b>", "</b>"), ("<g1>", "</g1>"), ('<a href="dog" title="a > b">', "</a>"), ("[i]", "[/i]"), ("**", "**")),
    *(("[", "](dog.html)"), ("(", ")"), ('"', '"'), ("“", "”"), ("‘", "’"), ("« ", " »"), ("&quot;", "&quot;")),
]
LINE_PREFIXES = [
    "- ",
    "* ",
    "• ",
    "1. ",
    "2) ",
    "(a) ",
    "iv. ",
    "### ",
    "> ",
    "    ",
    "\t",
    "- [x] ",
    "GEN 2:3\t",
    r"\v 12 ",
]
numbers = st.from_regex(
    r"[-−+]?[$€]?(\.[0-9]|[0-9]{1,3}([.,:/][0-9]{2})?)(–[0-9]{2})?(%|°C|kg|km/h| mg)?", fullmatch=True
)
sentences = st.integers(0, 10**6).map(lambda seed: generate_sentence_pair(random.Random(seed))[0])


@pytest.fixture(scope="module")
def codec(prepare):
    return prepare(method="gloss").data.codec


# The other network has too little training to translate every word.
ACCURATE_ENGINES = [
    translate_word_by_word,
    translate_phrase_based,
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("default_run", "transformer_run")),
]


@pytest.fixture(scope="module", params=[*ACCURATE_ENGINES, pytest.param("trained", marks=pytest.mark.slow)])
def translate(request, codec):
    if callable(request.param):
        return lambda *text: request.param(codec, text, "en")
    translator = Translator.load(request.getfixturevalue(request.param))
    return lambda *text: translator.translate(text, "qaa", beam=1)


@pytest.mark.parametrize("name", EXPECTED_PATTERNS)
def test_markup_in_the_input_files_is_preserved(translate, name):
    assert_markup_preserved(name, translate(*read_file_lines(INPUTS / name)))


def assert_markup_preserved(name, translations):
    for line, expected_pattern, translation in zip(
        read_file_lines(INPUTS / name), EXPECTED_PATTERNS[name], translations, strict=True
    ):
        pattern = (
            re.escape(expected_pattern.replace("**", "\0"))
            .replace("…", r".*\w.*")
            .replace(r"\*", ".*")
            .replace("\0", r"\*\*")
        )
        assert re.fullmatch(pattern, translation)
        assert all(translation.count(character) == line.count(character) for character in '<>{}()"“”‘’*?!%#.')


@settings(max_examples=30)
@given(
    sentences, st.lists(st.sampled_from(LITERALS) | numbers, max_size=3), st.sampled_from(LINE_PREFIXES), st.randoms()
)
def test_literals_and_numbers_are_unchanged_and_a_line_prefix_is_kept(translate, sentence, literals, prefix, rng):
    words = sentence[:-1].split()
    for literal, index in zip(literals, rng.sample(range(len(words)), len(literals)), strict=True):
        words[index] += f" {literal}"
    (translation,) = translate(f"{prefix}{' '.join(words)}!")
    assert translation.startswith(prefix)
    assert translation.endswith("!")
    for literal in literals:
        assert f" {translation[len(prefix) : -1]} ".replace(" ", "  ").count(
            f" {literal} ".replace(" ", "  ")[1:-1]
        ) == literals.count(literal)


@settings(max_examples=30)
@given(
    sentences,
    sentences,
    st.lists(st.sampled_from(TAG_PAIRS), min_size=2, max_size=2, unique_by=lambda pair: pair[0][0]),
    st.data(),
)
def test_tag_pairs_are_written_once_and_nested_as_they_were(translate, first, second, pairs, data):
    words = f"{first} {second}".split()
    a, b, c, d = sorted(data.draw(st.lists(st.integers(0, len(words) - 1), min_size=4, max_size=4)))
    for (opener, closer), start, end in (pairs[1], b, c), (pairs[0], a, d):
        words[start], words[end] = (
            (opener + words[start] + closer,) * 2 if start == end else (opener + words[start], words[end] + closer)
        )
    (translation,) = translate(" ".join(words))
    tags = pairs[0][0], *pairs[1], pairs[0][1]
    assert re.fullmatch(r"[\w .]*".join(map(re.escape, ["", *tags, ""])), translation)


@pytest.mark.parametrize(
    ("line", "enclosed"),
    [
        ("The king helps the <b>red</b> dog.", "ruvo"),
        ("<b>The small king</b> helps the red dog.", "reku tini"),
        ("The king <b>helps</b> the dog near the river.", "adu"),
        ("The dog waits <b>near the river.</b>", "ke suvi"),
        ("The <b>king helps</b> the dog.", "adu reku"),
        ("The king helps <b>Zbigniew</b> near 12 boats.", "zbig"),
    ],
)
@pytest.mark.parametrize("translate", ACCURATE_ENGINES, indirect=True)
def test_a_tag_pair_encloses_the_translation_of_what_it_enclosed(translate, line, enclosed):
    inside = re.findall(r"\w+", re.search("<b>(.*)</b>", translate(line)[0])[1].lower())
    assert sorted({word[:4].removesuffix("t") for word in inside} - {"the"}) == enclosed.split()


@pytest.mark.parametrize(
    "line",
    [
        "The king helps the <g1>red</g1> <x2/>dog.",
        "<g1>The k</g1>ing he<g2>lp</g2>s the do<x3/>g<x4/>.",
        "<g1>The dog </g1><g2>waits. </g2><g3>The cat jumps.</g3>",
    ],
)
@pytest.mark.parametrize("translate", ACCURATE_ENGINES, indirect=True)
def test_tags_do_not_change_the_translation(translate, line):
    tagged, plain = translate(line, re.sub("<.*?>", "", line))
    assert re.sub("<.*?>", "", tagged) == plain
    assert sorted(re.findall("<.*?>", tagged)) == sorted(re.findall("<.*?>", line))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("<ul><li>Dog</li><li>red cat</li></ul>", "<ul><li>Waru</li><li>ruvo misa</li></ul>"),
        ("| Dog | king |\tcat  ", "| Waru | reku |\tmisa  "),
        (r"Dog.\nKing.\n", r"Waru.\nReku.\n"),
        ("Dog<sup>1</sup> king.[2] Cat H<sub>2</sub>O.", "Waru<sup>1</sup> reku.[2] Misa H<sub>2</sub>O."),
        ("<g1>King. Red d</g1>og", "<g1>Reku. Ruvo</g1> waru"),
        ("<g1>red {d</g1><g2>og} king</g2>", "<g1>ruvo {d</g1><g2>og} reku</g2>"),
        ("red&nbsp;dog<x1/>king", "ruvo&nbsp;waru<x1/>reku"),
        ("red dog<x1/><x2/> king", "ruvo waru<x1/><x2/> reku"),
        ("<b>red <i>dog</b> king</i>", "<b>ruvo <i>waru</b> reku</i>"),
        ("dog < cat > king * 2 * lion", "waru < misa > reku * 2 * simo"),
        ("Dog 5 p.m. The king", "Waru 5 p.m. The reku"),
    ],
)
def test_word_by_word(codec, line, expected):
    assert translate_word_by_word(codec, [line], "en") == [expected]


def test_a_network_cannot_lose_or_repeat_paired_punctuation(codec, prepare):
    codec = prepare(method="at").data.codec
    source, route = 'The king (the dog) calls "the cat"?', Route("forward", Form("en"), Form("qaa"))
    for words in [], ["reku", "(", "(", "waru", "."], ['"', "misa", "?", "reku", ")"]:
        output = RaggedArray.from_lists([codec.vocabulary.encode(words)])
        (line,) = translate_with_search(codec, [source], route, lambda rows, output=output: output)
        assert re.search(r"\([^()]*waru\)", line.lower())
        assert re.search(r'"[^"]*misa"', line.lower())
        assert [line.count(character) for character in '()"?.'] == [1, 1, 2, 1, 0]


FRAGMENTS = ["dog", "The", " ", " ", ". ", "狗", "。", "<x1/>", "<br>", "\t", "\ufffc", "'", "5", *sum(TAG_PAIRS, ())]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_malformed_markup_keeps_its_tags(codec, line):
    (translation,) = translate_word_by_word(codec, [line], "en")
    assert all(translation.count(character) == line.count(character) for character in '<>()[]"“”«»*\t5\ufffc')


def test_a_line_with_many_tags_is_split_at_them(codec):
    line = "<b>" * 3000 + "dog" + "</b>" * 3000 + " <i>king</i>" * 1000
    assert translate_word_by_word(codec, [line], "en") == [line.replace("dog", "waru").replace("king", "reku")]


@pytest.mark.parametrize("line", read_file_lines(INPUTS / "meaning" / "numbers.en"))
def test_numbers_keep_their_sign_point_and_unit(translate, line):
    find_numbers = re.compile(r"\S*\d(?:\S*[^\s.,])?").findall
    assert Counter(find_numbers(line)) <= Counter(find_numbers(translate(line)[0]))


def test_a_word_with_no_counterpart_is_dropped_and_capitals_are_respected(codec):
    corrections = [("flurb", "∅"), ("DOG", "Kennel Club"), ("cat", "MIAOW")]
    lexicon = Lexicon(("en", "qaa"), corrections=corrections)
    anchors = [anchorer.anchors for anchorer in codec.pair.anchorers.values()]
    pair = LanguagePair(list(codec.pair.languages.values()), anchors, lexicon)
    corrected = Codec(pair, codec.vocabulary, codec.smt_model)
    text = ["dog flurb-king flurb.", "flurb", "the dog helps the DOG", "the cat waits"]
    assert translate_word_by_word(corrected, text[:2], "en") == ["waru reku.", ""]
    for translate in partial(translate_word_by_word, corrected), partial(translate_phrase_based, corrected):
        dropped, _, cased, uppercase = translate(text, "en")
        assert "flurb" not in dropped
        assert "waru" in cased and cased.count("Kennel Club") == 1
        assert "MIAOW" in uppercase
