"""The docx adapter: finds the parts that contain text, and sets the language and direction properties."""

from copy import deepcopy
from pathlib import PurePosixPath

from anchored_nmt.documents import office
from anchored_nmt.documents.docx_paragraphs import rewrite_paragraph
from anchored_nmt.documents.package import Package
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.documents.target import TargetLocale
from anchored_nmt.documents.xml import Element, ensure_child, find_child, get_local_name, qualify_name
from anchored_nmt.text.direction import LETTER, RIGHT_TO_LEFT

# The properties that the schema puts after each of these.
_AFTER_LANG = ("eastAsianLayout", "specVanish", "oMath", "rPrChange")
_AFTER_RTL = ("cs", "em", "lang", *_AFTER_LANG)
_AFTER_BIDI = (
    *("adjustRightInd", "snapToGrid", "spacing", "ind", "contextualSpacing", "mirrorIndents", "suppressOverlap", "jc"),
    *("textDirection", "textAlignment", "textboxTightWrap", "outlineLvl", "divId", "cnfStyle", "rPr", "sectPr"),
    "pPrChange",
)
_AFTER_BIDI_VISUAL = (
    *("tblStyleRowBandSize", "tblStyleColBandSize", "tblW", "jc", "tblCellSpacing", "tblInd", "tblBorders", "shd"),
    *("tblLayout", "tblCellMar", "tblLook", "tblCaption", "tblDescription", "tblPrChange"),
)
_AFTER_SECTION_BIDI = ("rtlGutter", "docGrid", "printerSettings", "sectPrChange")


def rewrite_docx(job: RewritePass) -> bytes:
    package = Package(job, ".docx")
    if not package.parse_parts("document.main"):
        raise job.build_error("an Office file but not a Word document; give it its own suffix, or save it as .docx")
    stories = package.parse_parts("document.main", "header", "footer", "footnotes", "endnotes", "comments")
    for name, root in stories:
        for paragraph in list(root.iter(qualify_name(root, "p"))):
            rewrite_paragraph(job, paragraph, PurePosixPath(name).stem.rstrip("0123456789"))
        office.rewrite_drawings(job, root)
        for element in root.iter("{*}tblCaption", "{*}tblDescription", "{*}hyperlink"):
            office.translate_attributes(job, element, ("val", "tooltip"), "alt text")
    office.rewrite_shared_parts(job, package)
    if stories[0][1].find(".//{*}altChunk") is not None:
        job.notices.append("It embeds another document, which is left as it is. Saving it in Word merges the two.")
    for _, root in [*stories, *package.parse_parts("styles", "numbering")]:
        _set_language(root, job.target)
        if job.target.direction:
            _set_direction(root, job.target.direction == "rtl")
    return package.to_bytes()


def _set_language(root: Element, target: TargetLocale) -> None:
    if get_local_name(root) == "styles":
        defaults = ensure_child(ensure_child(root, "docDefaults", None), "rPrDefault", None)
        ensure_child(ensure_child(defaults, "rPr"), "lang", _AFTER_LANG)
    attributes = {"complex": ["val", "bidi"], "east-asian": ["val", "eastAsia"], None: ["val"]}[target.script]
    for language in root.iter(qualify_name(root, "lang")):
        for attribute in attributes:
            language.set(
                qualify_name(root, attribute), target.choose_language_tag(language.get(qualify_name(root, attribute)))
            )
    if target.script == "complex":  # Word takes the bold, italic and size of these scripts from other properties.
        for setting in list(root.iter(*(qualify_name(root, name) for name in ("b", "i", "sz")))):
            if find_child(setting.getparent(), get_local_name(setting) + "Cs") is None:
                setting.addnext(complex_setting := deepcopy(setting))
                complex_setting.tag += "Cs"


def _set_direction(root: Element, right_to_left: bool) -> None:
    def find_elements(*names: str) -> list[Element]:
        return list(root.iter(*(qualify_name(root, name) for name in names)))

    for setting in find_elements("bidi", "rtl", "bidiVisual"):
        setting.getparent().remove(setting)
    if not right_to_left:
        return
    for paragraph in find_elements("p"):
        ensure_child(ensure_child(paragraph, "pPr", None), "bidi", _AFTER_BIDI)
    for table in find_elements("tbl"):
        ensure_child(ensure_child(table, "tblPr", None), "bidiVisual", _AFTER_BIDI_VISUAL)
    for section in find_elements("sectPr"):
        ensure_child(section, "bidi", _AFTER_SECTION_BIDI)
    for run in find_elements("r"):
        text = run.findtext(qualify_name(run, "t"))
        if text and (RIGHT_TO_LEFT.search(text) or not LETTER.search(text)):
            ensure_child(ensure_child(run, "rPr", None), "rtl", _AFTER_RTL)
