"""The catalogue, and downloads from a server that the test starts."""

import gzip
import hashlib
import io
import re
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import INPUTS, run_cli
from typer.testing import CliRunner

from anchored_nmt.cli.dictionary import app
from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon import catalogue
from anchored_nmt.lexicon.catalogue import CatalogueEntry, Source, fetch_dictionary, sources
from anchored_nmt.text.codes import get_primary_code, split_subtags


def build_archive(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:xz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


TEI = (INPUTS / "formats" / "small.tei").read_bytes()
RELEASE = build_archive(
    {
        "eng-fra/eng-fra.tei.header": b"<teiHeader/>",
        "eng-fra/eng-fra.tei": TEI,
        "eng-fra/eng-fra.index": b"cat\tA\tJ\n",
        "eng-fra/eng-fra.dict.dz": gzip.compress(b"cat\nchat\n"),
    }
)
COMPRESSED = gzip.compress(b"cat chat\ndog chien\n")
# By path: the body and its Content-Length.
PAGES = {
    "/en-fr.txt.gz": (COMPRESSED, len(COMPRESSED)),
    "/release.tar.xz": (RELEASE, len(RELEASE)),
    "/en-de.txt.gz": (COMPRESSED[:20], len(COMPRESSED)),
    "/en-es.txt.gz": (page := gzip.compress(b"<html>Sign in</html>"), len(page)),
    "/en-ru.txt.gz": (b"", catalogue.MAX_DOWNLOAD_BYTES + 1),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path not in PAGES:
            self.send_error(404)
            return
        body, length = PAGES[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body or b"x")


@pytest.fixture
def source(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        listings = [CatalogueEntry(("en", code), f"{site}/en-{code}.txt.gz") for code in ("fr", "de", "es", "ru", "it")]
        yield Source(name="local", description="A test list", licence="CC0", entries=tuple(listings))
        server.shutdown()


def replace_with_release(source, members, page="release.tar.xz"):
    """Return `source` with a single archive listing, which has the checksum of RELEASE."""
    url = source.entries[0].url.replace("en-fr.txt.gz", page)
    listing = CatalogueEntry(("en", "fr"), url, members, hashlib.sha512(RELEASE).hexdigest())
    return replace(source, entries=(listing,), is_bidirectional=True)


def test_get_saves_the_file_and_never_overwrites_it(source, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "sources", lambda: {"local": source})
    digest = hashlib.sha256(COMPRESSED).hexdigest()
    arguments = ["get", "local", "--langs", "eng", "fr", "--output", str(tmp_path / "new"), "--sha256", digest]
    result = CliRunner().invoke(app, arguments)
    (path,) = (tmp_path / "new").iterdir()
    assert (result.stdout, path.read_bytes()) == (f"{path}\n", COMPRESSED)
    assert "Licence: CC0" in result.stderr and "2 pairs read" in result.stderr
    with pytest.raises(AnchoredError, match="already exists"):
        fetch_dictionary(source, ("en", "fr"), path.parent)


@pytest.mark.parametrize(
    ("codes", "sha256", "cause"),
    [
        ("en fr", "00", "its SHA-256 is"),
        ("en de", None, "cut short at 20"),
        ("en es", None, "^http.*error page"),
        ("en ru", None, "over 5,000,000,000 bytes"),
        ("en it", None, "404.*may have moved"),
        ("fr en", None, "has no dictionary for fr en"),
    ],
)
def test_a_failed_download_leaves_nothing(source, tmp_path, codes, sha256, cause):
    with pytest.raises(AnchoredError, match=cause):
        fetch_dictionary(source, tuple(codes.split()), tmp_path, sha256)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("members", [("eng-fra.tei",), ("eng-fra.index", "eng-fra.dict.dz")])
def test_a_release_is_unpacked_to_its_dictionary(source, tmp_path, members):
    download = fetch_dictionary(replace_with_release(source, members), ("en", "fr"), tmp_path)
    assert download.dictionary.pairs and download.sha256 == hashlib.sha256(RELEASE).hexdigest()
    assert download.path.name == f"local-{members[0]}"
    assert {path.name for path in tmp_path.iterdir()} == {f"local-{name}" for name in members}


def test_a_release_that_is_not_as_listed_leaves_nothing(source, tmp_path):
    with pytest.raises(AnchoredError, match="not the one that its publisher listed"):
        fetch_dictionary(replace_with_release(source, ("eng-fra.tei",), "en-fr.txt.gz"), ("en", "fr"), tmp_path)
    with pytest.raises(AnchoredError, match=r"holds no fra-eng\.tei"):
        fetch_dictionary(replace_with_release(source, ("fra-eng.tei",)), ("en", "fr"), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "codes", "ending"),
    [
        ("muse", "fra en", "/fr-en.txt"),
        ("muse", "pt-BR de", "/pt-de.txt"),
        ("kaikki", "sw en", "/Swahili/kaikki.org-dictionary-Swahili.jsonl.gz"),
        ("freedict", "de en", "/freedict-deu-eng-1.9-fd1.src.tar.xz"),
        ("freedict", "en de", "/freedict-eng-deu-1.9-fd1.src.tar.xz"),
        ("freedict", "en ru", "/freedict-eng-rus-2024.10.10.src.tar.xz"),
        ("freedict", "ro en", "/freedict-eng-rom-0.6.3.src.tar.xz"),
        ("freedict", "rom en", None),
        ("gatitos", "lug en", "/ec1cfc8ca7c1e26a59f122f4a2a5bb94910bfa15/gatitos/lg_en.tsv"),
        ("gatitos", "en bm", "/en_bm.tsv"),
        ("gatitos", "en bam_nkoo", "/en_bm-Nkoo.tsv"),
        ("gatitos", "en mni", "/en_mni-Mtei.tsv"),
        ("gatitos", "en prs", "/en_fa-AF.tsv"),
        ("gatitos", "en fa", None),
        ("gatitos", "en de", None),
    ],
)
def test_addresses(name, codes, ending):
    address = sources()[name].get_url(tuple(codes.split()))
    assert address.endswith(ending) if ending else address is None


def test_the_catalogue_is_whole_and_each_listing_can_be_asked_for():
    catalogue_sources = sources()
    counts = {name: len({listing.url for listing in source.entries}) for name, source in catalogue_sources.items()}
    assert counts == {"cedict": 1, "freedict": 253, "gatitos": 2 * 172, "kaikki": 23, "muse": 108}
    for source in catalogue_sources.values():
        assert source.licence and len({listing.languages for listing in source.entries}) == len(source.entries)
        for listing in source.entries:
            assert listing.url.startswith("https://") and not re.search("/(main|master)/", listing.url)
            assert all(get_primary_code(code) == split_subtags(code)[0] for code in listing.languages)
    assert all(re.fullmatch("[0-9a-f]{128}", listing.sha512) for listing in catalogue_sources["freedict"].entries)


def test_list_command():
    listing = run_cli("dictionary", "list", "--langs", "en", "zh-Hant").stdout
    assert "cedict" in listing and "CC BY-NC 4.0" in listing and "gatitos" not in listing
    assert "pairs: de: es fr it pt; en: af ar bg" in run_cli("dictionary", "list").stdout
