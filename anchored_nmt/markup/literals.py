"""Patterns for placeholders, addresses, paths and code, and the masks that replace them during translation."""

import re

import regex

from anchored_nmt.text.words import MASK, UNSPACED, URL, find_letter

_BRACES = r"\{[^{}]*+\}"
for _ in range(5):  # ICU's messages nest.
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_IN_NAME = rf"[\w--{UNSPACED}]"
_PATH_COMPONENT = rf"[{_IN_NAME}.~+@%*-]{{0,255}}{_IN_NAME}"
_LEFT_BOUNDARY = rf"(?<![{_IN_NAME}./\\@-])"
ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|\#\d{1,7}|\#[xX][0-9A-Fa-f]{1,6});"
CODE = r"""
    (?<!`)(?P<ticks>`{1,3})(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)
  | <(?P<element>(?i:code|kbd|samp|var|tt|pre|script|style))\b[^<>]*+>.{0,5000}?</(?P=element)>
"""
_PLACEHOLDER = rf"""
    (?<!\d)%(?:\d+\$|\([\w.]+\)|<\w+>)?[-+\#0]?[\d*]{{0,3}}(?:\.[\d*]+)?(?:hh|ll|[hlLqzjt])?
        [diouxXeEfFgGcsSpr@][a-z]*+(?!\w*+%(?!\w))
  | (?<!\d)%[A-Za-z_]\w*+% | %% | (?<![\w%])%(?:\d(?![\d.,]?\d)|[A-Za-z]\b)
  | [$%\#]?{_BRACES} | <%[^<>]*+> | \$\([^()\s]++\) | \$[A-Za-z_]{_IN_NAME}*+(?:\.[a-z_]\w*+)*+\$?
  | (?<![\w:]):[a-z_][a-z0-9_]++:? | (?<![\w-])--[a-z][\w-]++(?:={_PATH_COMPONENT})?
"""
_ADDRESS = rf"""
    {URL} | <(?:[a-z]{{2,12}}:|[\w.+-]++@)[^<>\s]++> | \b(?:mailto|tel|doi|urn):[^\s<>"]*\w
  | {_LEFT_BOUNDARY}(?:[{_IN_NAME}.+-]{{1,64}}+@|[@\#](?=\p{{L}})){_IN_NAME}++(?:[.-]{_IN_NAME}++)*+
  | {_LEFT_BOUNDARY}(?:[A-Za-z]:[\\/]|\\\\|~?/|\.\.?[\\/])(?:[\w ()]{{1,40}}\\(?=\w))*+
    {_PATH_COMPONENT}(?:[\\/]{_PATH_COMPONENT})*+[\\/]?
  | {_LEFT_BOUNDARY}(?:{_PATH_COMPONENT}[\\/]){{0,20}}?(?:[{_IN_NAME}-]{{1,64}}+|\*)
    (?:\.[A-Za-z0-9-]{{1,64}}(?=\.[a-z]))*+
        \.(?:[a-z][a-z0-9]{{1,11}}|[ch]|(?<=\w\w\.)[A-Z]{{3}})(?!{_IN_NAME})
        (?::\d+)?(?:[/?][\w/?=&%\#.~+-]*[\w/])?(?:\(\))?
  | {_LEFT_BOUNDARY}\.[a-z]{{2,12}}\b
  | {_LEFT_BOUNDARY}[A-Za-z][A-Za-z0-9]*+(?:(?:_++[A-Za-z0-9]++)++(?:\(\))?|\(\))
"""
# A unit's symbol is the same in every language, though it may also spell a word.
_MEASURE = r"""
    (?<![\w.,:/+−–-])[-−+]?[.,]?\d++(?:[.,–-]\d++)*+[ \xa0\u202f]
    (?:[kcmµμn]?m[²³]|[kcmµμn]m|(?:k|m|mc|µ|μ)g|[mcd][lL]|[kMGT](?:B|Hz|Wh?)|°[CF]|[ghlLm])(?:/[a-zL]{1,3})?(?![\w'’-])
"""
# A dictionary cannot distinguish the pm of a time from other senses, or the No. of a number from a negation.
_LABELLED = r"""
    (?<![\w.,:/])\d{1,2}(?:[:.]\d\d)?(?:[–-]\d{1,2}(?:[:.]\d\d)?)?[ \xa0\u202f](?:[ap]m|[AP]M)(?![\w'’-])
  | (?<![\w.])[Nn]o\.[ \xa0\u202f]?\d++(?![\w/-]|[.,]\d)
"""
LITERAL = f"{_PLACEHOLDER}|{_ADDRESS}|{_MEASURE}|{_LABELLED}|{MASK}[^{MASK}\\s]{{1,9}}{MASK}|{MASK}"
ABBREVIATION = r"(?<![\w.])(?:[\p{Ll}\p{Lu}]\.){2,9}(?!\w)"

_COUNT = regex.compile(r"^[-−+.,]?\d|^%.*[diufg]$|count|num|total|amount|plural|\{n\}", regex.IGNORECASE)
_DIGITS = "0123456789"
_AS_NAME, _AS_SYMBOL = str.maketrans(_DIGITS, "ABCDEFGHIJ"), str.maketrans(_DIGITS, "⠁⠂⠃⠄⠅⠆⠇⠈⠉⠊")
_MASKED = re.compile(f"({MASK}[^{MASK}]+{MASK})(\\.(?!\\.))?")


def build_mask(literal: str, index: int) -> str:
    """Return a one-word mask that an engine treats as a number, a name or a symbol, depending on `literal`."""
    if _COUNT.search(literal):
        return f"{MASK}{index}{MASK}"
    is_symbol = literal.startswith("&") or not (find_letter(literal) or "{" in literal or "%" in literal)
    return f"{MASK}{str(index).translate(_AS_SYMBOL if is_symbol else _AS_NAME)}{MASK}"


def restore_literals(text: str, literals: dict[str, str]) -> str:
    """Replace each mask with its literal. A sentence-final abbreviation keeps a single full stop."""

    def restore_literal(match: re.Match[str]) -> str:
        original = literals.get(match[1], match[1])
        return original if original.endswith(".") else original + (match[2] or "")

    return _MASKED.sub(restore_literal, text) if literals else text
