"""The glosser's lower-cased chrF on the real corpora's `valid`, from English and into it. It must not fall."""

import pytest
from sacrebleu.metrics import CHRF
from support import DATA, needs_data, translate_phrase_based, write_file_lines

from anchored_nmt.fileio.files import read_lines

TOLERANCE = 0.3
MAX_LINES = 15_000  # Of each corpus, evenly spaced. The scores are for that sample.
PINNED = [
    ("multi30k.en-fr", ["muse/en-fr.txt.gz", "muse/fr-en.txt.gz"], 59.19, 55.85),
    ("news.en-lg", ["gatitos/en_lg.tsv", "gatitos/lg_en.tsv"], 37.60, 35.15),
    ("news.en-yo", ["wiktionary/en-yo.tsv.gz"], 20.75, 29.47),
    ("news.en-de", ["muse/en-de.txt.gz", "muse/de-en.txt.gz"], 46.61, 45.79),
    ("tatoeba.en-ru", ["muse/en-ru.txt.gz", "muse/ru-en.txt.gz"], 42.04, 41.95),
    (
        "flickr.en-zh",
        ["muse/en-zh.txt.gz", "muse/zh-en.txt.gz", "cedict/cedict_1_0_ts_utf-8_mdbg.txt.gz"],
        16.75,
        42.26,
    ),
]


def write_sample(corpus_path, sample_path):
    corpus = list(read_lines(corpus_path))
    return write_file_lines(sample_path, corpus[:: -(-len(corpus) // MAX_LINES)])


@needs_data
@pytest.mark.parametrize(("corpus", "dictionaries", "outward", "inward"), PINNED, ids=[row[0] for row in PINNED])
def test_the_glosses_keep_their_score(prepare, tmp_path, corpus, dictionaries, outward, inward):
    folder, other = DATA / "corpora" / corpus, corpus[-2:]
    forward, *reverse = (DATA / "dictionaries" / name for name in dictionaries)
    corpora = tuple(write_sample(folder / f"mono.{code}.gz", tmp_path / f"mono.{code}") for code in ("en", other))
    run = prepare(
        method="gloss", corpora=corpora, langs=("en", other), dictionary=(forward,), reverse_dictionary=tuple(reverse)
    )
    for source, target, pinned in ("en", other, outward), (other, "en", inward):
        text, references = (list(read_lines(folder / f"valid.{code}.gz")) for code in (source, target))
        glosses = translate_phrase_based(run.data.codec, text, source)
        assert CHRF(lowercase=True).corpus_score(glosses, [references]).score > pinned - TOLERANCE
