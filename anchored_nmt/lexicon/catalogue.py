"""The catalogue of public dictionaries, and their download."""

import csv
import hashlib
import lzma
import os
import shutil
import tarfile
import tempfile
import tomllib
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import ParsedDictionary, read_dictionary
from anchored_nmt.text.codes import check_code, get_primary_code, split_subtags

MAX_DOWNLOAD_BYTES = 5_000_000_000
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class CatalogueEntry:
    """One dictionary that a source offers."""

    languages: tuple[str, str]
    url: str
    members: tuple[str, ...] = ()  # For an archive: the file to parse, then its companion files.
    sha512: str | None = None  # The publisher's checksum.


@dataclass(frozen=True, kw_only=True)
class Source:
    """One table of dictionaries/catalogue.toml, which explains the fields."""

    name: str
    description: str
    licence: str
    entries: tuple[CatalogueEntry, ...]
    is_bidirectional: bool = False

    @property
    def pairs(self) -> str:
        """Each language pair once, grouped by its first language: "de: es fr; en: af ar"."""
        second_codes: dict[str, list[str]] = {}
        for first, second in (entry.languages for entry in self.entries):
            if first not in second_codes.get(second, ()):
                second_codes.setdefault(first, []).append(second)
        return "; ".join(f"{first}: {' '.join(sorted(codes))}" for first, codes in sorted(second_codes.items()))

    def find_entry(self, languages: tuple[str, str]) -> CatalogueEntry | None:
        """Return the entry for `languages`, preferring that order, then the most specific script or region."""
        for code in languages:
            check_code(code)
        for order in [languages, languages[::-1]] if self.is_bidirectional else [languages]:
            if matches := [entry for entry in self.entries if all(map(_is_language_match, entry.languages, order))]:
                return max(matches, key=lambda entry: sum(len(split_subtags(code)) for code in entry.languages))
        return None

    def get_url(self, languages: tuple[str, str]) -> str | None:
        return entry.url if (entry := self.find_entry(languages)) else None


@dataclass(frozen=True)
class Download:
    path: Path
    sha256: str  # Of the downloaded file, which may be an archive.
    dictionary: ParsedDictionary


def sources() -> dict[str, Source]:
    return {
        name: Source(
            name=name,
            description=table["about"],
            licence=table["licence"],
            entries=tuple(
                _read_release_entries(table["releases"]) if "releases" in table else _expand_url_template(table)
            ),
            is_bidirectional=table.get("named", False),
        )
        for name, table in tomllib.loads(_read_resource("catalogue.toml")).items()
    }


def get_source(name: str) -> Source:
    if name.lower() not in (catalogue := sources()):
        raise AnchoredError(f"no source is called {name!r}; choose from {', '.join(catalogue)}")
    return catalogue[name.lower()]


def _read_resource(name: str) -> str:
    return resources.files("anchored_nmt.dictionaries").joinpath(name).read_text(encoding="utf-8")


def _read_release_entries(name: str) -> Iterator[CatalogueEntry]:
    for row in csv.DictReader(_read_resource(name).splitlines(), delimiter="\t"):
        yield CatalogueEntry((row["first"], row["second"]), row["url"], tuple(row["members"].split()), row["sha512"])


def _expand_url_template(table: dict[str, Any]) -> Iterator[CatalogueEntry]:
    pairs = [(first, second) for first, second_codes in table["pairs"].items() for second in second_codes.split()]
    reversed_pairs = [(second, first) for first, second in pairs] if table.get("mirrored") else []
    url_codes = table.get("spellings", {})
    for pair in pairs + reversed_pairs:
        yield CatalogueEntry(pair, table["url"].format(*(quote(url_codes.get(code, code)) for code in pair)))


def _is_language_match(entry_code: str, requested_code: str) -> bool:
    """An entry for es matches a request for es-MX, but ar-MA, which is Darija, does not match ar."""
    language, *variety = split_subtags(entry_code)
    return language == get_primary_code(requested_code) and set(variety) <= set(split_subtags(requested_code)[1:])


def fetch_dictionary(
    source: Source, languages: tuple[str, str], output_directory: Path, sha256: str | None = None
) -> Download:
    """Download into `output_directory`. The file is moved there only after it is verified and parsed."""
    entry = source.find_entry(languages)
    if entry is None:
        pair = " ".join(languages)
        raise AnchoredError(
            f"{source.name} has no dictionary for {pair}; see: anchored-nmt dictionary list --langs {pair}"
        )
    names = entry.members or [entry.url.rpartition("/")[2]]
    paths = [output_directory / (name if name.startswith(source.name) else f"{source.name}-{name}") for name in names]
    for path in filter(os.path.lexists, paths):
        raise AnchoredError(f"{path}: already exists; delete it to fetch it again, or choose another --output")
    output_directory.mkdir(parents=True, exist_ok=True)
    # A temporary directory keeps the file's real name, whose suffix selects the decompressor.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=output_directory) as temporary_directory:
        temporary_paths = [Path(temporary_directory, path.name) for path in paths]
        download_path = Path(temporary_directory, "archive") if entry.members else temporary_paths[0]
        _download_file(entry.url, download_path)
        digest = _compute_checksum(download_path, "sha256")
        if sha256 is not None and digest != sha256.strip().lower():
            raise AnchoredError(f"{entry.url}: its SHA-256 is {digest}, not {sha256}; the source may have been updated")
        if entry.sha512 and _compute_checksum(download_path, "sha512") != entry.sha512:
            raise AnchoredError(
                f"{entry.url}: its SHA-512 is not the one that its publisher listed; try again, or use a browser"
            )
        if entry.members:
            _extract_members(download_path, entry, temporary_paths)
        try:
            dictionary = read_dictionary(temporary_paths[0], languages)
        except AnchoredError as error:
            raise AnchoredError(str(error).replace(str(temporary_paths[0]), entry.url)) from error
        for temporary_path, path in zip(temporary_paths, paths, strict=True):
            with temporary_path.open("rb+") as stream:
                os.fsync(stream.fileno())
            temporary_path.replace(path)
    return Download(paths[0], digest, dictionary)


def _compute_checksum(path: Path, algorithm: str) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def _extract_members(archive: Path, entry: CatalogueEntry, paths: list[Path]) -> None:
    """Extract `entry.members` to `paths`. Paths stored in the archive never determine the destination."""
    pending_paths = dict(zip(entry.members, paths, strict=True))
    try:
        with tarfile.open(archive) as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if name in pending_paths and member.isfile() and (content := members.extractfile(member)):
                    with pending_paths.pop(name).open("wb") as stream:
                        shutil.copyfileobj(content, stream)
    except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
        raise AnchoredError(f"{entry.url}: not an archive, or damaged; try again, or use a browser") from error
    if pending_paths:
        raise AnchoredError(f"{entry.url}: holds no {' or '.join(pending_paths)}; fetch and unpack it yourself")


def _download_file(url: str, path: Path) -> None:
    size = 0
    request = urllib.request.Request(url, headers={"User-Agent": "anchored-nmt"})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as stream:
            expected_size = response.length
            while chunk := response.read(1 << 16):
                size += len(chunk)
                if max(size, expected_size or 0) > MAX_DOWNLOAD_BYTES:
                    raise AnchoredError(f"{url}: over {MAX_DOWNLOAD_BYTES:,} bytes; if that is right, use a browser")
                stream.write(chunk)
    except (OSError, HTTPException) as error:
        is_not_found = getattr(error, "code", None) == 404
        remedy = (
            "its publisher may have moved it; look on their site"
            if is_not_found
            else "check the connection and try again"
        )
        raise AnchoredError(f"{url}: download failed ({error}); {remedy}") from error
    if expected_size is not None and size != expected_size:
        raise AnchoredError(f"{url}: cut short at {size:,} of {expected_size:,} bytes; try again")
