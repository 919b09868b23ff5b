"""Print dictionaries/freedict.tsv from FreeDict's own list of its releases.

python scripts/list_freedict.py freedict-database.xml > dictionaries/freedict.tsv
"""

import sys
from collections.abc import Iterator
from xml.etree import ElementTree

from anchored_nmt.text.codes import get_primary_code

_MISNAMED = {"rom": "ro"}  # Its eng-rom is Romanian, though ISO 639 gives rom to Romani.
_SPLIT_SOURCES = {"eng-pol"}  # Its TEI file only includes others, one for each letter.


def list_releases(database: str) -> Iterator[list[str]]:
    yield ["first", "second", "url", "members", "sha512"]
    for dictionary in ElementTree.parse(database).iter("dictionary"):
        name = dictionary.attrib["name"]
        platform, suffixes = ("dictd", [".index", ".dict.dz"]) if name in _SPLIT_SOURCES else ("src", [".tei"])
        (release,) = dictionary.iterfind(f"release[@platform='{platform}']")
        codes = [_MISNAMED.get(code) or get_primary_code(code) for code in name.split("-")]
        yield [
            *codes,
            release.attrib["URL"],
            " ".join(name + suffix for suffix in suffixes),
            release.attrib["checksum"],
        ]


if __name__ == "__main__":
    for row in list_releases(sys.argv[1]):
        print(*row, sep="\t")
