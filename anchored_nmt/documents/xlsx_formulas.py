"""The strings that a workbook's formulas match against cells. Translating those cells would change the results."""

import re

import regex

from anchored_nmt.documents.xml import Element, get_local_name

_FORMULAS = ("f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula", "totalsRowFormula")
_STRING_OR_COLUMN = re.compile(
    r"""(?P<call>(?:SEARCH|FIND)\()?"(?P<string>(?:[^"]|"")*+)"|\[@?(?P<column>(?:[^\[\]']|'.)*+)\]"""
)


class ReferencedStrings:
    """The strings in formulas, validation lists, filters and pivot tables. Case-insensitive, as in Excel."""

    def __init__(self, roots: list[Element]) -> None:
        exact_strings, fragments = set(), set()
        for root in roots:
            for formula in root.iter(*(f"{{*}}{name}" for name in _FORMULAS)):
                for match in _STRING_OR_COLUMN.finditer(formula.text or ""):
                    string = (match["string"] or "").replace('""', '"').lstrip("<>=")
                    exact_strings |= {string, re.sub("'(.)", r"\1", match["column"] or "")}
                    if get_local_name(formula) == "formula1":  # A list of choices.
                        exact_strings.update(string.split(","))
                    if match["call"] or "*" in string:
                        fragments.add(max(re.split("[*?]", string), key=len))
            for element in root.iter("{*}filter", "{*}customFilter", "{*}cacheField"):
                exact_strings.add(element.get("val") or element.get("name", ""))
        self._exact_strings = {text.strip().casefold() for text in exact_strings} - {""}
        alphabetic = [text.casefold() for text in fragments if any(map(str.isalpha, text))]
        self._fragment_pattern = regex.compile(r"\L<any>", any=alphabetic, cache_pattern=False) if alphabetic else None

    def __contains__(self, text: str) -> bool:
        key = text.strip().casefold()
        return key in self._exact_strings or bool(self._fragment_pattern and self._fragment_pattern.search(key))
