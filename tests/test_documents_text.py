"""Text-based document formats. Where possible, results are validated with libraries that the adapters do not use."""

import html
import re
from collections import Counter

import lxml.html
import polib
import pytest
from document_support import arbitrary_translations, get_segment_texts, open_document, translate_content
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from anchored_nmt.errors import AnchoredError

TIMING = "00:00:01,000 --> 00:00:04,000"


def build_document_strategy(words, blocks):
    line = st.lists(st.sampled_from(["dog", "é 水", "It runs.", *words]), min_size=1, max_size=6).map(" ".join)
    block = st.builds(str.format, st.sampled_from(blocks), line)
    return st.builds(str.join, st.just("\n\n"), st.lists(block, min_size=1, max_size=3))


HTML = build_document_strategy(
    ["<b>a cat</b>", "<a href=x>see <i>it</i></a>", "<br>", "<img src=y>", "<code>a</code>", "&amp;", "<!-- c -->"],
    ["<p>{}</p>", "<ul><li>{}<li>b</ul>", "<table><tr><td>{}</td></tr></table>", "<pre>a</pre><h1>{}</h1>"],
)
MARKDOWN = build_document_strategy(
    ["**a cat**", "_it_", "[see *it*](x)", "[label]", "`a`", "![a cat](y)", "\\*", "~~no~~", "&copy;", "<u>b</u> c"],
    ["{0}\nand {0}", "# {}", "- {0}\n  - {0}", "> 1. {0}\n>    and {0}", "| {0} | b |\n|-|-|\n| c | {0} |", "    {}"],
).map(lambda text: text + "\n\n[label]: z\n")
SUBTITLES = build_document_strategy(["<i>a cat</i>", "- Yes.", "a\nb", "&amp;"], [f"1\n{TIMING}\n{{}}"])
USFM = build_document_strategy(
    ["\\add a cat\\add*", '\\w it|lemma="x"\\w*', "a\\f + \\fr 1:2 \\ft Or \\fqa so\\f*", "a~b", "a\nb"],
    ["\\p\n\\v 1 {}", "\\c 2\n\\s1 {}", "\\q1 \\v 3-4 {}"],
)
FILES = {
    "a.html": HTML,
    "a.md": MARKDOWN,
    "a.srt": SUBTITLES,
    "a.vtt": SUBTITLES.map("WEBVTT\n\n".__add__),
    "a.usfm": USFM,
}


def count_elements(page):
    root = lxml.html.fragment_fromstring(page, create_parent=True)
    return Counter(
        (node.tag, node.getparent().tag, node.get("href"))
        for node in root.iterdescendants("*")
        if node.tag not in ("br", "img", "code")
    ) + Counter((node.tag, node.get("src"), node.text) for node in root.iter("img", "code", "pre"))


def render_markdown(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown).replace("s>", "del>")


@pytest.mark.parametrize("name", FILES)
@given(data=st.data(), newline=st.sampled_from(["\n", "\r\n"]), byte_order_mark=st.sampled_from(["", "\ufeff"]))
def test_a_translator_that_changes_nothing_changes_no_byte(name, data, newline, byte_order_mark):
    content = byte_order_mark + data.draw(FILES[name]).replace("\n", newline)
    assert translate_content(content, name, str) == content


@pytest.mark.parametrize(("name", "render"), [("a.html", str), ("a.md", render_markdown)])
@given(data=st.data(), answer=arbitrary_translations)
def test_any_answer_keeps_a_pages_elements_and_stays_text(name, render, data, answer):
    content = data.draw(FILES[name])
    before, after = render(content), render(translate_content(content, name, lambda _: answer))
    assert count_elements(after) == count_elements(before)
    for fragment in "<b>", "[a](b)", "&amp;", "\\v":
        if fragment in answer and get_segment_texts(content, name):
            assert fragment in html.unescape(re.sub("<[^>]*>| ", "", after) + after)


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
@given(data=st.data(), answer=arbitrary_translations)
def test_any_answer_keeps_the_cues(name, data, answer):
    content = data.draw(FILES[name])
    output = translate_content(content, name, lambda _: answer)
    assert all(
        output.count(marker) == content.count(marker) for marker in ("\n\n", f"1\n{TIMING}\n", "-->", "<i>", "<b>")
    )


@given(USFM, arbitrary_translations)
def test_any_answer_keeps_the_verses_and_notes(content, answer):
    output = translate_content(content, "a.usfm", lambda _: answer).replace("\\\\", "")
    markers = "\\v ", "\\add ", "\\add*", '|lemma="x"\\w*', "\\f + \\fr 1:2 \\ft ", "\\f*"
    assert all(output.count(marker) == content.count(marker) for marker in markers)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "a\tb\r\n\n  c", "A\tB\r\n\n  C"),
        (
            "a.html",
            "<script>if (a<b) c('d')</script><pre>a <b>b</b></pre>c",
            "<script>if (a<b) c('d')</script><pre>a <b>b</b></pre>C",
        ),
        (
            "a.html",
            "<div translate=no><div>a</div>b</div>c <i class=notranslate>d</i>",
            "<div translate=no><div>a</div>b</div>C <i class=notranslate>d</i>",
        ),
        ("a.html", "<p>a <code>b</p><p translate=no>c<p>d", "<p>A <code>b</p><p translate=no>c<p>D"),
        (
            "a.html",
            "<input type=submit value=go><input value=x placeholder='a \"b\"'>",
            '<input type=submit value="GO"><input value=x placeholder="A &quot;B&quot;">',
        ),
        (
            "a.html",
            "<meta name=description content=a><meta name=viewport content=b>",
            '<meta name=description content="A"><meta name=viewport content=b>',
        ),
        ("a.html", "<html lang=en><p lang=en>a <i lang=la>b</i>", '<html lang="fr"><p lang="fr">A <i lang=la>b</i>'),
        ("a.html", "a {{ user.name }} b {% if a > b %}c &amp", "A {{ user.name }} B {% if a > b %}C &amp;"),
        ("a.html", "<![x]>a <!-- b <p>c", "<![x]>A <!-- b <p>c"),
        ("a.md", "---\ntitle: a b\nlayout: c\nlang: en\n---\nd", '---\ntitle: "A B"\nlayout: c\nlang: "fr"\n---\nD'),
        ("a.md", '[a][] [b](c "d") ![e *f*](g)\n\n[a]: h', '[A][a] [B](c "D") ![E F](g)\n\n[a]: h'),
        (
            "a.md",
            "a $x_1$ <kbd>b</kbd> https://c.org/d_~e[^f]\n\n[^f]: g",
            "A $x_1$ <kbd>b</kbd> https://c.org/d_~e[^f]\n\n[^f]: G",
        ),
        (
            "a.md",
            "```\na\n```\n<p align=center>\n  b\n</p>\n\n- [x] c",
            "```\na\n```\n<p align=center>\n  B\n</p>\n\n- [x] C",
        ),
        ("a.md", "[a](#b-c)\n## B c\n## d {#e}", '[A](#b-c)\n## <a id="b-c"></a>B C\n## D {#e}'),
        ("a.md", "# a\r\r```\rb\r```\r\xa0c", "# A\r\r```\rb\r```\r\xa0C"),
        ("a.md", "> a b\n> c d\n\n!!! note\n    e", "> A B\n> C D\n\n!!! note\n    E"),
        (
            "a.srt",
            f"1\r{TIMING} X1:4\r{{\\an8}}a\r\rb\r2\r{TIMING}\r3 c",
            f"1\r{TIMING} X1:4\r{{\\an8}}A\r\rB\r2\r{TIMING}\r3 C",
        ),
        (
            "a.vtt",
            "WEBVTT\nLanguage: en\n\nNOTE a\n\nb\n0:01.0 --> 0:02.0 line:0\n<v Ann>c <0:01.5><c.x>d</c> &lt;\n\nNOTE e",
            "WEBVTT\nLanguage: fr\n\nNOTE a\n\nb\n0:01.0 --> 0:02.0 line:0\n<v Ann>C <0:01.5><c.x>D</c> &lt;\n\nNOTE e",
        ),
        (
            "a.usfm",
            "\\id MRK a\n\\h b\n\\r (Luke 3)\n\\v 1a c\\x - \\xo 1.1 \\xt Mal 3\\x* d",
            "\\id MRK a\n\\h B\n\\r (Luke 3)\n\\v 1a C\\x - \\xo 1.1 \\xt Mal 3\\x* D",
        ),
        (
            "a.usfm",
            '\\v 1 a \\fig b|src="c"\\fig* \\fig d|e|f|g|h|i|j\\fig*',
            '\\v 1 A \\fig B|src="c"\\fig* \\fig d|e|f|g|h|I|j\\fig*',
        ),
        (
            "a.usfm",
            '\\v 1 \\wj a \\+nd b\\+nd*\n\\v 2 c\\wj* \\qt-s |who="d"\\*e',
            '\\v 1 \\wj A \\+nd B\\+nd*\n\\v 2 C\\wj* \\qt-s |who="d"\\*E',
        ),
    ],
)
def test_only_the_text_is_translated(name, content, expected):
    assert translate_content(content, name) == expected


@pytest.mark.parametrize("rest", ["<!-- b <p>c", "<pre>b<p>c"])
def test_text_skipped_after_an_unclosed_element_is_reported(rest):
    (notice,) = open_document(f"<p>a\n{rest}", "a.html").notices
    assert "on line 2 never ends" in notice


def test_a_page_takes_the_direction_of_its_translation():
    arabic = translate_content('<html lang="en"><meta charset=utf-8><p>Water', "a.html", {"Water": "ماء"}, to="ar")
    assert arabic.startswith('<html lang="ar" dir="rtl">')
    assert translate_content(arabic, "a.html", {"ماء": "Eau"}).startswith('<html lang="fr" dir="ltr">')


def test_a_browser_can_tell_a_pages_encoding():
    old = translate_content(b"<html><meta charset=iso-8859-1><p>caf\xe9\x85", "a.html", {"café…": "水"})
    bare = translate_content(b"<html><p>water", "a.html", {"water": "水"})
    assert [lxml.html.document_fromstring(page).findtext(".//p") for page in (old, bare)] == ["水", "水"]


def test_emphasis_that_markdown_cannot_mark_is_written_as_html():
    assert translate_content("**Stop.** Go", "a.md", lambda _: "<g1>停。</g1>走") == "<strong>停。</strong>走"


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ("Ne donnez pas ce médicament à un petit enfant.", "Ne donnez pas ce médicament\nà un petit enfant."),
        ("不要给小孩吃这种药。", "不要给小孩吃\n这种药。"),
        ("Non.", "Non."),
    ],
)
def test_a_cue_over_two_lines_is_one_sentence_and_is_broken_again(translation, expected):
    cue = f"1\n{TIMING}\nDo not give this medicine\nto a small child.\n"
    output = translate_content(cue, "a.srt", {"Do not give this medicine to a small child.": translation})
    assert output == f"1\n{TIMING}\n{expected}\n"


CATALOGUE = r"""# A comment
msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "one dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] "kept"

msgctxt "verb"
msgid "open"
msgstr ""

msgid "open"
msgstr "ouvert"

#| msgid "old"
msgid ""
"\033[1m%s has "
"%d \"cats\"\n"
msgstr ""

#~ msgid "gone"
#~ msgstr ""
"""


def test_a_catalogue_is_filled_and_marked_fuzzy_and_keeps_its_translations():
    output = translate_content(CATALOGUE, "a.pot", to="ru")
    plural, verb, kept, long, obsolete = catalogue = polib.pofile(output)
    assert catalogue.metadata["Language"] == "ru" and "nplurals=3" in catalogue.metadata["Plural-Forms"]
    assert (plural.msgstr_plural, plural.flags) == ({0: "ONE DOG", 1: "kept", 2: "%d DOGS"}, ["fuzzy", "c-format"])
    assert (verb.msgstr, verb.fuzzy, kept.msgstr, kept.fuzzy, obsolete.msgstr) == ("OPEN", True, "ouvert", False, "")
    assert long.fuzzy and r'msgstr "\033[1m%s HAS %d \"CATS\"\n"' in output
    assert translate_content(output, "a.po", to="ru") == output
    with pytest.raises(AnchoredError, match="has translations into ru, not fr"):
        open_document(output, "a.po")


@pytest.mark.parametrize(
    ("message", "translation", "expected"),
    [
        ("%s has %d cats", "<x2/> chats à <x1/>", "%s chats à %d"),
        ("{who} has {count} cats", "{count} chats à {who}", "{count} chats à {who}"),
        ("Hello %(name)s", "Bonjour", "Bonjour %(name)s"),
    ],
)
def test_variables_are_kept_and_those_without_names_keep_their_order(message, translation, expected):
    assert (
        polib.pofile(translate_content(f'msgid "{message}"\nmsgstr ""\n', "a.po", lambda _: translation))[0].msgstr
        == expected
    )


@given(st.text('ab é\n\t"\\%{}', min_size=1), arbitrary_translations)
def test_any_message_and_answer_make_a_catalogue(message, answer):
    content = f'msgid "{polib.escape(message)}"\nmsgstr ""\n'
    (same,), (other,) = (
        polib.pofile(translate_content(content, "a.po", translate)) for translate in (str, lambda _: answer)
    )
    assert same.msgid == same.msgstr == other.msgid == message
    assert other.msgstr.endswith("\n") == message.endswith("\n")


XLIFF = {
    "1.2": """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en"><body>
<trans-unit id="1">
<source>a <g id="1">b</g> <bpt id="2">&lt;i></bpt>c<ept id="2">&lt;/i></ept> <ph id="3">{n}</ph></source>
<note>n</note></trans-unit>
<trans-unit id="2"><source>d</source><target>kept</target></trans-unit>
<group translate="no"><trans-unit id="3"><source>e</source></trans-unit></group>
<trans-unit id="4"><source>f. g.</source><seg-source><mrk mtype="seg" mid="1">f.</mrk> <mrk mtype="seg" mid="2">g.</mrk>
</seg-source><target state="new">f. g.</target></trans-unit></body></file></xliff>""",
    "2.0": """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"><file id="f"><unit id="1">
<segment><source>a <pc id="1">b</pc> <sc id="2"/>c<ec startRef="2"/> <ph id="3" disp="{n}"/></source></segment>
<segment state="final"><source>d</source><target>kept</target></segment></unit>
<unit id="2" translate="no"><segment><source>e</source></segment></unit>
<unit id="3"><segment><source>f.</source></segment><segment><source>g.</source></segment></unit></file></xliff>""",
}


@pytest.mark.parametrize(("version", "state"), [("1.2", "needs-review-translation"), ("2.0", "translated")])
def test_xliff_gets_targets_that_await_review(version, state):
    assert get_segment_texts(XLIFF[version], "a.xlf") == ["a <g1>b</g1> <g2>c</g2> <x3/>", "f.", "g."]
    root = etree.fromstring(translate_content(XLIFF[version].encode(), "a.xlf"))
    first, kept, *others = root.iter("{*}target")
    assert (first.text, first[0].text, first[1].tail, kept.text) == ("A ", "B", "C", "kept")
    assert "".join(text.strip() for target in others for text in target.itertext()) == "F.G."
    assert (first.get("state") or first.getparent().get("state"), first.getprevious().text) == (state, "a ")
    assert root.xpath("//@trgLang | //@target-language") == ["fr"]


@pytest.mark.parametrize("version", XLIFF)
@given(answer=arbitrary_translations | st.none())
def test_any_answer_gives_an_xliff_target_the_codes_of_its_source(version, answer):
    root = etree.fromstring(translate_content(XLIFF[version].encode(), "a.xlf", lambda text: answer or text))
    source, target = (root.find(f".//{{*}}{name}") for name in ("source", "target"))
    assert sorted(map(str, map(etree._Element.items, source))) == sorted(
        str(e.items()) for e in target.iterdescendants()
    )
    assert answer or list(source.itertext()) == list(target.itertext())
