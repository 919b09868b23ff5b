"""The zip archive of an Office file. Parts that are not edited come back byte for byte."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from anchored_nmt.documents import xml
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.documents.xml import Element

MAX_PARTS = 10_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_XML_BYTES = 100_000_000


class Package:
    def __init__(self, job: RewritePass, suffix: str) -> None:
        """`suffix` is the file's extension, for error messages."""
        self._job, self._suffix = job, suffix
        self._roots: dict[str, Element] = {}
        if job.data.count(b"PK\x01\x02") > MAX_PARTS:  # Counted first, since zipfile would make an object for each.
            raise job.build_error(f"over {MAX_PARTS:,} parts, which is the limit; split the file")
        with self._wrap_zip_errors():
            self._archive = zipfile.ZipFile(io.BytesIO(job.data))
        self._members = {member.filename: member for member in self._archive.infolist()}
        if sum(member.file_size for member in self._members.values()) > MAX_UNPACKED_BYTES:
            raise job.build_size_error(MAX_UNPACKED_BYTES, " unpacked")
        if "[Content_Types].xml" not in self._members:
            raise job.build_error(f"a zip archive but not a {suffix} file; open it, and save it as {suffix}")
        self._xml_bytes = 0
        self._types = self._read_content_types()

    def parse_parts(self, *kinds: str) -> list[tuple[str, Element]]:
        """Return the name and root of each part whose content type ends in one of `kinds`, such as "header"."""
        endings = [(f".{kind}+xml", f"/{kind}+xml") for kind in kinds]
        names = [name for ending in endings for name, type_ in self._types.items() if type_.endswith(ending)]
        unparsed = [name for name in names if name not in self._roots]
        self._count_xml_bytes(unparsed)
        self._roots |= {name: xml.parse_xml(self._job, self._read_part(name), name) for name in unparsed}
        return [(name, self._roots[name]) for name in names]

    def to_bytes(self) -> bytes:
        """The extraction pass writes nothing, but reads each part to detect corruption before translating."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, member in self._members.items():
                if not self._job.is_extracting:
                    data = xml.serialize_xml(self._roots[name]) if name in self._roots else self._read_part(name)
                    archive.writestr(copy(member), data)
                elif name not in self._roots:
                    self._read_part(name)
        return buffer.getvalue()

    def _read_content_types(self) -> dict[str, str]:
        self._count_xml_bytes(["[Content_Types].xml"])
        manifest = xml.parse_xml(self._job, self._read_part("[Content_Types].xml"), "[Content_Types].xml")
        types = {(entry.get("PartName") or entry.get("Extension", "")).lower(): entry for entry in manifest}
        entries = {name: types.get(f"/{name.lower()}", types.get(name.rpartition(".")[2])) for name in self._members}
        return {name: entry.get("ContentType", "") for name, entry in sorted(entries.items()) if entry is not None}

    def _count_xml_bytes(self, names: list[str]) -> None:
        self._xml_bytes += sum(self._members[name].file_size for name in names)
        if self._xml_bytes > MAX_XML_BYTES:
            raise self._job.build_size_error(MAX_XML_BYTES, " of XML")

    def _read_part(self, name: str) -> bytes:
        member = self._members[name]
        with self._wrap_zip_errors():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile bounds no other.
                raise zipfile.BadZipFile(f"unsupported compression method {member.compress_type}")
            with self._archive.open(member) as stream:
                return stream.read(member.file_size + 1)

    @contextmanager
    def _wrap_zip_errors(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise self._job.build_error(
                f"damaged, or not a {self._suffix} file ({error}); save or fetch it again"
            ) from error
