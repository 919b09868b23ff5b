"""Validating and comparing language codes, and recognising a language's code or name in a file."""

import gettext
import re
import unicodedata
from functools import cache
from typing import Any

from anchored_nmt.errors import AnchoredError

_CODE = re.compile(r"(?:[a-z]{2,3}|[xi](?=[-_]))(?:[-_][a-z0-9]{1,8}){0,8}", re.ASCII | re.IGNORECASE)
# The member that a macrolanguage's short code means in practice (as in CLDR), and withdrawn codes still in use.
_ALIASES = {
    **{"als": "sq", "arb": "ar", "azj": "az", "cmn": "zh", "ekk": "et", "gaz": "om", "khk": "mn", "kmr": "ku"},
    **{"lvs": "lv", "npi": "ne", "ory": "or", "pes": "fa", "plt": "mg", "swh": "sw", "uzn": "uz", "ydd": "yi"},
    **{"zsm": "ms", "in": "id", "iw": "he", "ji": "yi"},
}
# Common names that ISO 639 does not list.
_NAMES = {"farsi": "fa", "greek": "el", "kiswahili": "sw", "luganda": "lg", "mandarin": "zh", "中文": "zh"}


def is_code(text: str) -> bool:
    return _CODE.fullmatch(text) is not None


def check_code(code: str) -> None:
    """Raise unless `code` is well-formed, registered or not. Codes become file names, so paths must be rejected."""
    if not is_code(code):
        suggestion = _get_codes_by_name("en").get(_normalise_name(code))
        remedy = (
            f"use {suggestion}" if suggestion else "use one such as en, tio or zh-Hant, or qaa for a language with none"
        )
        raise AnchoredError(f"{code!r} is not a BCP 47 or ISO 639-3 language code; {remedy}")


def split_subtags(code: str) -> list[str]:
    return code.lower().replace("_", "-").split("-")


def get_primary_code(code: str) -> str:
    """Return the shortest code for the language, without script or region: fra, fre and fr-CA all give fr."""
    first, *rest = split_subtags(code)
    if len(first) == 1:  # In x-foo, the x alone names no language.
        return "-".join([first, *rest[:1]])
    return _ALIASES.get(first) or (getattr(_find_record(first), "alpha_2", first) if len(first) == 3 else first)


def score_label_match(label: str, code: str) -> int:
    """Score `label`, a code or a name, against `code`: 0 another language, 1 another variety, 2 or 3 a match."""
    language, variety = get_primary_code(code), set(split_subtags(code)[1:])
    if is_code(label) and get_primary_code(label) == language:
        other = set(split_subtags(label)[1:])
        return 3 if other == variety else 2 if other <= variety or other >= variety else 1
    if inner := re.fullmatch(r"[^()]*\(([^()]*)\)", label):  # "French (fr)", "Translation (French)"
        return score_label_match(inner[1], code) or score_label_match(label.partition("(")[0].strip(), code)
    return (
        2
        if _get_codes_by_name("en").get(_normalise_name(label)) == language
        or _normalise_name(label) == _get_autonym(language)
        else 0
    )


def parse_language_label(label: str, locales: tuple[str, ...] = ()) -> str | None:
    """Return the primary code for `label`, which is a code, or a name in English or in one of `locales`."""
    name = _normalise_name(label)
    for locale in ("en", *locales):
        if code := _get_codes_by_name(get_primary_code(locale)).get(name):
            return code
    return get_primary_code(label) if is_code(label) and _find_record(split_subtags(label)[0]) else None


def _normalise_name(name: str) -> str:
    """Return `name` without case, accents or a qualifier in brackets."""
    letters = unicodedata.normalize("NFD", name.partition("(")[0].strip().casefold())
    return letters if letters.isascii() else "".join(letter for letter in letters if not unicodedata.combining(letter))


def _find_record(subtag: str) -> Any:
    import pycountry

    find = pycountry.languages.get
    return find(alpha_2=subtag) or find(alpha_3=subtag) or find(bibliographic=subtag)


def _load_translations(locale: str) -> gettext.NullTranslations:
    import pycountry

    return gettext.translation("iso639-3", pycountry.LOCALES_DIR, [locale, f"{locale}_CN"], fallback=True)


@cache
def _get_autonym(language: str) -> str | None:
    record = _find_record(language)
    return _normalise_name(_load_translations(language).gettext(record.name)) if record else None


@cache
def _get_codes_by_name(locale: str) -> dict[str, str]:
    """Map names in `locale` to primary codes: of every language for en, otherwise of those with a two-letter code."""
    import pycountry

    translate = _load_translations(locale).gettext
    names = dict(_NAMES)
    for record in sorted(pycountry.languages, key=lambda record: not hasattr(record, "alpha_2")):
        if locale == "en" or hasattr(record, "alpha_2"):
            code = getattr(record, "alpha_2", record.alpha_3)
            names.setdefault(_normalise_name(translate(record.name)), _ALIASES.get(code, code))
    return names
