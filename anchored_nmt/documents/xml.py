"""Safe XML parsing, with no entity expansion or network access, and namespace-aware element access."""

from typing import Any

from lxml import etree

from anchored_nmt.documents.rewriting import RewritePass

SPACE = "{http://www.w3.org/XML/1998/namespace}space"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
Element = Any


def parse_xml(job: RewritePass, data: bytes, part: str = "") -> Element:
    """Return the root element. lxml rejects nesting deeper than 256."""
    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True, strip_cdata=False)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        cause = " ".join(error.msg.split())
        raise job.build_error(f"damaged XML, or past the limits ({cause}); save or export it again", part) from None
    declarations = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise job.build_error("uses XML entities of its own, which are not read; write out their text", part)
    return root


def serialize_xml(root: Element) -> bytes:
    tree = root.getroottree()
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=tree.docinfo.standalone or None)


def get_local_name(element: Element) -> str:
    """Return the tag without its namespace, or "" for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def qualify_name(element: Element, name: str) -> str:
    """Return `name` in the namespace of `element`, since each format has several namespace versions."""
    return element.tag[: element.tag.find("}") + 1] + name


def find_child(parent: Element, name: str) -> Element:
    return parent.find(qualify_name(parent, name))


def append_child(parent: Element, name: str) -> Element:
    return etree.SubElement(parent, qualify_name(parent, name))


def ensure_child(parent: Element, name: str, followers: tuple[str, ...] | None = ()) -> Element:
    """Find or create the child `name`. A new one precedes `followers` (schema order), or goes first if that is None."""
    if (element := find_child(parent, name)) is not None:
        return element
    follower = next((other for other in parent if followers is None or get_local_name(other) in followers), None)
    element = append_child(parent, name)
    if follower is not None:
        follower.addprevious(element)
    return element
