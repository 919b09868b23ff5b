"""Sample dictionaries, and writers of the binary formats."""

import gzip
import struct

from support import INPUTS

from anchored_nmt.lexicon.formats import read_dictionary

FORMATS, ENTRIES = INPUTS / "formats", INPUTS / "entries"
SAMPLES = [
    ("small.cedict", "zh en", "猫=cat|猫=hide oneself|银行=bank|银行=counting house|里昂=Lyon", ""),
    ("small.cedict", "zh-TW eng", "貓=cat|貓=hide oneself|銀行=bank|銀行=counting house|里昂=Lyon", ""),
    ("small.tei", "fr en", "cheval=horse|goûter=taste|goûter=snack", "chevaux=cheval"),
    ("small.lift", "qaa en", "ta'u=go down|-mi=my", "tau=ta'u|ta'o=ta'u"),
    ("small.lift", "qaa fr", "ta'u=descendre", "tau=ta'u|ta'o=ta'u"),
    (
        "small.sfm",
        "qaa en",
        "kelu=sit down|kelu=rest on the ground|kelu=perch|kelu ma=stay|vakelu=seat",
        "kelo=kelu|kel=kelu",
    ),
    ("small.jsonl", "de en", "Haus=house|Hund=dog", "Häuser=Haus|ging=gehen"),
    ("small.jsonl", "ru en", "собака=dog", ""),
    ("small.jsonl", "zh en", "獵犬=dog|猎犬=dog", ""),
    ("nested.tei", "es en", "perro=dog|perrito=puppy|perro caliente=hot dog|vela=candle|vela=sail", "perros=perro"),
    ("paradigms.sfm", "qaa en", "kelu=sit|kelu ma=stay|tivi=TV", "akelu=kelu|rakelu=kelu|kelukelu=kelu"),
    ("gatitos.jsonl", "lg en", "embwa=dog|-tuufu=accurate|kituufu=accurate", ""),
    ("../entries/title-project.tei", "sw en", "mbwa=dog", ""),
    ("../entries/quote-type.tei", "es en", "perro=dog", ""),
    ("../entries/flex-export.sfm", "qaa en", "bura=dog|tolo=water", ""),
    ("../entries/flex-export.sfm", "qaa fr", "bura=chien|tolo=eau", ""),
    ("../entries/french-in-ge.sfm", "qaa en", "bura=dog|tolo=water|mika=house", ""),
    ("../entries/french-in-ge.sfm", "qaa fr", "bura=chien|tolo=eau|mika=maison", ""),
    ("../entries/glossary-tabfile.txt", "fr en", "chien=dog|chien=hound|chat=cat|eau=water", "chiens=chien"),
    ("../entries/to-run.csv", "fr en", "courir=run|chanson=song|manger=eat|chien=dog", ""),
    ("../entries/print-marks.sfm", "qaa en", "bura=peel|tolo=head|mika=pile|mika=heap", ""),
    ("../entries/marks-and-audio.lift", "en swh", "sleep=lala", ""),
    ("../entries/cldf-forms.csv", "qaa en", "bura=dog|tolo=water", ""),
]


def parse_pairs(text):
    return [tuple(pair.split("=")) for pair in text.split("|") if pair]


ARTICLES = {
    "rive": 'rive /ʁiv/ <n, fem>\n1. bank, shore\n   "rive gauche" - left bank\n2. edge\n see: {rivage}\n',
    "été": "été /ete/\nsummer\nsaison chaude\n",
}


def read_dictionary_text(directory, text, codes="fr en", name="words", **options):
    (directory / name).write_text(text, encoding="utf-8")
    return read_dictionary(directory / name, tuple(codes.split()), **options)


def write_stardict(directory, entries=(("chien", b"dog"), ("eau", b"water")), types="m", wide=False):
    body = index = b""
    for word, entry in entries:
        index += word.encode() + struct.pack(">xQI" if wide else ">xII", len(body), len(entry))
        body += entry
    options = {"bookname": "Petit Français-Anglais", "wordcount": len(entries), "sametypesequence": types}
    lines = [f"{key}={value}" for key, value in (options | {"idxoffsetbits": 64 if wide else 32}).items() if value]
    (directory / "star.ifo").write_text("\n".join(["StarDict's dict ifo file", *lines]), encoding="utf-8")
    (directory / "star.idx").write_bytes(index)
    (directory / "star.syn").write_bytes(b"chiens" + struct.pack(">xI", 0))
    (directory / "star.dict").write_bytes(body)
    return directory / "star.ifo"


def write_dictd(directory, articles=ARTICLES, title="French-English FreeDict Dictionary ver. 1"):
    entries = {"00databaseshort": f"00-database-short\n  {title}\n", **articles}
    digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    body, index = b"", ""
    for key, entry in entries.items():
        numbers = [digits[number // 64] + digits[number % 64] for number in (len(body), len(entry.encode()))]
        index += "\t".join([key, *numbers]) + "\n"
        body += entry.encode()
    (directory / "small.dict.dz").write_bytes(gzip.compress(body))
    (directory / "small.index").write_text(index, encoding="utf-8")
    return directory / "small.index"
