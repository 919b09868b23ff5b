"""Streaming XML within limits. No entity is expanded and nothing is fetched."""

from collections.abc import Iterator
from typing import IO, Any

from anchored_nmt.fileio import input_file
from anchored_nmt.fileio.input_file import InputFile

MAX_DEPTH = 100
MAX_RECORD_BYTES = 20_000_000
XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
Element = Any


def iterate_records(file: InputFile, stream: IO[bytes], names: set[str]) -> Iterator[Element]:
    """Yield the outermost elements whose tag is in `names`, without namespaces. Each is cleared after use."""
    from lxml import etree

    parser = etree.XMLPullParser(
        ("start", "end"), resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    size = buffered_size = depth = record_depth = 0
    try:
        while chunk := stream.read(16_384):
            size, buffered_size = size + len(chunk), buffered_size + len(chunk)
            if size > input_file.MAX_BYTES:
                raise file.build_size_error(input_file.MAX_BYTES)
            if buffered_size > MAX_RECORD_BYTES:
                raise file.build_error(f"over {MAX_RECORD_BYTES:,} bytes without the end of an entry; export it again")
            parser.feed(chunk)
            for event, element in parser.read_events():
                name = element.tag.rpartition("}")[2]
                if event == "start":
                    depth, record_depth = depth + 1, record_depth + (name in names)
                    if depth > MAX_DEPTH:
                        raise file.build_error(f"XML nested over {MAX_DEPTH} deep; export it again", element.sourceline)
                    continue
                depth, record_depth = depth - 1, record_depth - (name in names)
                if record_depth or name in names:
                    element.tag = name.rpartition(":")[2]
                if name in names and not record_depth:
                    for entity in element.iter(etree.Entity):
                        raise file.build_error(f"uses the entity {entity.text}; write out its text", element.sourceline)
                    yield element
                    buffered_size = 0
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
        parser.close()
    except (etree.XMLSyntaxError, ValueError) as error:
        cause = " ".join(str(getattr(error, "msg", error)).split())
        raise file.build_error(
            f"damaged XML ({cause}); export or fetch it again", getattr(error, "lineno", None)
        ) from None


def get_element_text(element: Element) -> str:
    return "".join(element.itertext())
