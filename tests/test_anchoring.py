import pytest
from support import DATA, INPUTS, get_anchored_text, needs_data, run_cli

from anchored_nmt.anchoring.anchors import Anchors
from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.preparation.coverage import Coverage
from anchored_nmt.text.language import Language

CLEAN = INPUTS / "same-dictionary" / "clean.tsv"


def parse_pairs(text):
    return [tuple(pair.split("=")) for pair in text.split("|") if pair]


def build_encoder(lexicon, source_lines=(), target_lines=()):
    source, target = (
        Language.learn(code, lines, lexicon.get_headwords(code))
        for code, lines in zip(lexicon.languages, (source_lines, target_lines), strict=True)
    )
    anchors = Anchors.build(lexicon, source, target), Anchors.build(Lexicon(lexicon.languages), target, source)
    return SentenceEncoder(LanguagePair((source, target), anchors), source.code)


def anchor_sentence(text, entries, codes="en fr", source=(), target=(), **parts):
    encoder = build_encoder(Lexicon(tuple(codes.split()), parse_pairs(entries), **parts), source, target)
    return get_anchored_text(encoder, text)


@pytest.mark.parametrize(
    ("codes", "entries", "text", "expected"),
    [
        (
            "en fr",
            "ice=glaçon|ice cream=glace|ice cream van=camion",
            "ice cream, ice, ice cream van",
            "glace, glaçon, camion",
        ),
        ("en fr", "ice cream=glace", "ice, cream", "ice, cream"),
        ("en fr", "bread=pain|pain=douleur", "bread pain", "pain douleur"),
        ("en fr", "t-shirt=maillot", "a t‑shirt", "a maillot"),
        ("fr en", "eau=water|l'=the", "l’eau", "the water"),
        ("fr en", "café=coffee", "cafe\u0301", "coffee"),
        ("ru en", "книга=book", "книгами", "book"),
        ("de en", "Mann=man", "die Männer", "die Man"),
        ("lg en", "-tuufu=true", "ekituufu", "true"),
        ("en fr", "-ing=-ant", "zorbing", "zorbing"),
        ("zh en", "貓=cat|學生=student", "学生猫", "student cat"),
        ("zh-Hant en", "猫=cat", "貓", "cat"),
        ("zh en", "滑雪=ski|板=board", "滑雪板", "ski board"),
        ("zh en", "花斑狗=dalmatian", "花斑狗", "dalmatian"),
        ("en zh", "student=學生|cat=貓", "student cat", "学生猫"),
        ("th en", "กิน=eat|ข้าว=rice", "กินข้าว", "eat rice"),
        ("yo en", "ọkọ́=hoe|ọkọ̀=boat", "ọkọ̀ ọkọ́", "boat hoe"),
        ("yo en", "ọkọ́=hoe|ọkọ=husband|ọkọ̀=boat", "ọkọ̀ ọkọ́ ọkọ", "boat hoe husband"),
        ("yo en", "ajá=dog|ile=house", "aja ilé", "dog house"),
        ("hi en", "काम=work", "कम", "कम"),
    ],
)
def test_matching(codes, entries, text, expected):
    assert anchor_sentence(text, entries, codes) == expected


@pytest.mark.parametrize(("commonest", "meaning"), [("ọkọ́", "hoe"), ("ọkọ̀", "boat")])
def test_a_word_without_diacritics_matches_the_most_frequent_compatible_headword(commonest, meaning):
    entries, source = "ọkọ́=hoe|ọkọ̀=boat|òkò=stone", [commonest] * 2 + ["òkò"] * 3
    assert anchor_sentence("ọkọ oko", entries, "yo en", source=source) == f"{meaning} stone"


def test_a_name_does_not_match_a_rare_word_with_diacritics():
    assert anchor_sentence("aja Ade ade", "ajá=dog|adé=crown", "yo en", source=["aja"]) == "dog Ade crown"


def test_the_commonest_translation_wins_in_its_usual_spelling():
    assert (
        anchor_sentence("bank", "bank=ufer|bank=bank|bank=kasse", "en de", target=["das Ufer", "am Ufer", "die Bank"])
        == "Ufer"
    )


def test_the_corpus_decides_the_chinese_script():
    assert anchor_sentence("student", "student=学生", "en zh", target=["我們說話"]) == "學生"


def test_a_stem_is_written_as_its_commonest_form():
    assert anchor_sentence("true", "true=-tuufu", "en lg", target=["kituufu kituufu mutuufu"]) == "kituufu"


def test_listed_forms_reach_their_headword():
    assert anchor_sentence("wena", "go=aller", "qaa fr", forms={"qaa": [("wena", "go")]}) == "aller"


@pytest.mark.parametrize(("listed", "inflected"), [("{}a", "{}imi"), ("oku{}", "ya{}")])
def test_affixes_are_learnt_from_the_corpus(listed, inflected):
    stems = [f"{first}oru{last}" for first, last in zip("bdfgklmnp", "stvzbdfgk", strict=True)]
    entries = "|".join(f"{listed.format(stem)}={stem[::-1]}" for stem in stems)
    corpus = [inflected.format(stem) for stem in stems[1:]]
    assert anchor_sentence(inflected.format("borus"), entries, "qaa en", source=corpus) == "surob"
    assert anchor_sentence(inflected.format("borus"), entries, "qaa en") == inflected.format("borus")


def test_a_word_reaches_another_listed_form_of_its_stem():
    assert anchor_sentence("kitten", "kittens=chatons", source=["a kitten"]) == "chatons"


def test_a_compound_is_anchored_by_its_parts():
    text = ["das Haus", "die Katze", "das Haus der Katze"]
    assert (
        anchor_sentence("Katzenhaus", "Haus=house|Katze=cat", "de en", source=text, target=["a cat house"])
        == "cat house"
    )


def test_corrections_override_and_held_out_words_stay():
    options = {
        "target": ["chien chien"],
        "corrections": parse_pairs("dog=toutou"),
        "held_out": parse_pairs("cats=chats"),
    }
    assert anchor_sentence("dog cats", "dog=chien|cat=chat|cats=chats", **options) == "toutou cats"


def test_a_name_that_may_stand_for_itself_does():
    assert anchor_sentence("saw John", "john=jean|john=john", source=["saw it"], target=["un jean"]) == "saw John"


def test_anchor_command_matches_whatever_case_or_punctuation_surrounds_a_word():
    text = (INPUTS / "text" / "case-and-punctuation.en").read_bytes()
    result = run_cli("dictionary", "anchor", CLEAN, "--langs", "en", "fr", stdin=text)
    assert result.stdout == "Chat, CHIEN and (café).\nAn glace; a “pomme de terre”!\n"


def test_anchor_command_keeps_lines():
    result = run_cli(
        "dictionary", "anchor", CLEAN, "--langs", "en", "fr", stdin=(INPUTS / "text" / "line-breaks.en").read_bytes()
    )
    assert [bool(line) for line in result.stdout.split("\n")[:-1]] == [True, False, True, True, False, True, True]


def test_the_sheet_of_missing_words_comes_back_as_corrections(tmp_path):
    (tmp_path / "text").write_text("The cat saw the dog.\nThe cats sleep.\n")
    arguments = ["dictionary", "inspect", CLEAN, "--langs", "en", "fr", "--text", tmp_path / "text"]
    result = run_cli(*arguments)
    assert "37.5% of words are covered (25.0% as listed, 12.5% as forms" in result.stderr
    assert result.stdout.splitlines()[1].lower() == "the\t\t3\tthe cat saw the dog."
    (tmp_path / "sheet.tsv").write_text(result.stdout.replace("\t\t3", "\tle\t3"))
    assert "75.0% of words are covered" in run_cli(*arguments, "--corrections", tmp_path / "sheet.tsv").stderr


def compute_real_coverage(corpus, code, dictionary):
    lines = list(read_lines(DATA / "corpora" / corpus / f"mono.{code}.gz"))[::10]
    lexicon = Lexicon((code, "en")).merge_dictionary(read_dictionary(DATA / "dictionaries" / dictionary, (code, "en")))
    return Coverage.from_sentences(lines, build_encoder(lexicon, lines))


@needs_data
@pytest.mark.parametrize(
    ("dictionary", "min_coverage"), [("muse/zh-en.txt.gz", 0.45), ("cedict/cedict_1_0_ts_utf-8_mdbg.txt.gz", 0.8)]
)
def test_real_chinese_is_covered(dictionary, min_coverage):
    assert compute_real_coverage("flickr.en-zh", "zh", dictionary).fraction >= min_coverage


@needs_data
def test_inflection_adds_to_the_coverage_of_real_russian():
    coverage = compute_real_coverage("tatoeba.en-ru", "ru", "muse/ru-en.txt.gz")
    assert coverage.inflected / coverage.words >= 0.1


def test_anchor_command_keeps_markup():
    result = run_cli(
        "dictionary", "anchor", CLEAN, "--langs", "en", "fr", stdin='- <a class="dog">ice cream</a> {cat} cat\n'
    )
    assert result.stdout == '- <a class="dog">glace</a> {cat} chat\n'
