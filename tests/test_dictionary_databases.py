"""dictd and StarDict, whose articles are free text."""

import pytest
from dictionary_support import parse_pairs, read_dictionary_text, write_dictd, write_stardict

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import read_dictionary


def test_dictd_from_either_of_its_files(tmp_path):
    index = write_dictd(tmp_path)
    for path in (index, tmp_path / "small.dict.dz"):
        assert read_dictionary(path, ("en", "fr")).pairs == parse_pairs("bank=rive|shore=rive|edge=rive|summer=été")
    index.unlink()
    with pytest.raises(AnchoredError, match="half of a dictd database"):
        read_dictionary(tmp_path / "small.dict.dz", ("en", "fr"))


@pytest.mark.parametrize(
    ("article", "expected", "forms"),
    [
        ("chien\n 1.\ndog\n 2.\nhound\n", "chien=dog|chien=hound", ""),
        ("chien //ʃjɛ̃// <n>\n1. dog 2.\nanimal\n 3.\nmâle\n2. hammer\npièce\n", "chien=dog|chien=hammer", ""),
        ("chien /ʃjɛ̃/ <n> (pl: {chiens})\n\n(noun)\n [zool.] hunting~dog\n", "chien=hunting dog", "chiens=chien"),
        ("chiens\n\n Plural of {chien}: dog\n", "chiens=dog", "chiens=chien"),
        ("bon /bɔ̃/ (bonne /bɔn/ <f>) (goût)\ngood. bonté  goodness\n", "bon=good", "bonne=bon"),
        ("chien\nI.  <N> 1.  dog\nII.  <N Comp>chien loup   wolfhound\n", "chien=dog|chien loup=wolfhound", ""),
        ("clef /kle/, clé plate /kle plat/\nkey (of a\n", "clef=key|clé plate=key", ""),
    ],
)
def test_dictd_articles(tmp_path, article, expected, forms):
    dictionary = read_dictionary(write_dictd(tmp_path, {"word": article}), ("fr", "en"))
    assert (dictionary.pairs, dictionary.forms["fr"]) == (parse_pairs(expected), parse_pairs(forms))


@pytest.mark.parametrize(
    ("title", "named", "doubted"),
    [
        ("Eurfa, French-English Eurfa/Freedict dictionary", True, False),
        ("français - Modern English XDXF/FreeDict", True, False),
        ("Französisch-English FreeDict-Wörterbuch", True, False),
        ("Small (fra-eng)", True, False),
        ("French to German", True, True),
        ("Well-known words", False, False),
    ],
)
def test_a_title_suggests_the_direction_and_never_rejects_a_file(tmp_path, title, named, doubted):
    dictionary = read_dictionary(write_dictd(tmp_path, title=title), ("en", "fr"))
    assert (dictionary.pairs[0], dictionary.has_language_labels) == (
        ("bank", "rive") if named else ("rive", "bank"),
        named,
    )
    assert ("its title names French and German" in dictionary.format_summary()) == doubted


@pytest.mark.parametrize(
    ("types", "entry"),
    [
        ("m", b"dog\nhound"),
        ("m", "chien [ʃjɛ̃]\n1) dog\nchien méchant — beware\n2) hound".encode()),
        ("tm", b"shyan\0dog; hound"),
        ("", b"tshyan\0W\0\0\0\3m\0mmdog\0mhound\0"),
        ("h", b"<style>b {top: 0}</style><b>chien</b><br><i>noun</i><ol><li>dog</li><li>hound</li></ol>"),
        ("x", b"<k>chien</k><tr>shyan</tr><dtrn>dog</dtrn> <co>a pet</co> <dtrn>hound</dtrn><ex>mon toutou</ex>"),
    ],
)
def test_stardict(tmp_path, types, entry):
    write_stardict(tmp_path, [("chien", entry)], types, wide=not types)
    for name in ("star.ifo", "star.idx", "star.dict"):
        dictionary = read_dictionary(tmp_path / name, ("en", "fr"))
        assert (dictionary.pairs, dictionary.forms["fr"]) == (
            parse_pairs("dog=chien|hound=chien"),
            parse_pairs("chiens=chien"),
        )
    (tmp_path / "star.dict").write_bytes(entry[:-1])
    with pytest.raises(AnchoredError, match="do not fit together"):
        read_dictionary(tmp_path / "star.ifo", ("en", "fr"))


def test_wikdict_definitions_are_not_translations(tmp_path):
    article = '<div><font class="grammar">noun</font><br>animal domestique<div>dog</div></div>'
    assert read_dictionary_text(tmp_path, f"##name\tWikDict fr-en\nchien\t{article}\n").pairs == parse_pairs(
        "chien=dog"
    )
