"""Expanding English negative contractions, so that "not" is a token, and restoring them."""

from collections.abc import Callable

_HOSTS = "is are was were do does did have has had could would should must need might"
_CONTRACTED = {host: f"{host}n't" for host in _HOSTS.split()} | {"will": "won't", "can": "can't"}
_EXPANDED = {contraction: (host, "not") for host, contraction in _CONTRACTED.items()}
_EXPANDED |= {"cannot": ("can", "not"), "shan't": ("shall", "not"), "ain't": ("is", "not")}
# Informal spellings without the apostrophe. Cant and wont are excluded, since they are other words.
_EXPANDED |= {f"{host}nt": (host, "not") for host in _HOSTS.split()}
DO_SUPPORT = frozenset(("do", "does", "did"))  # Before "not", these have no lexical meaning.


def expand_contraction(word: str, key: str) -> tuple[str, ...]:
    return _EXPANDED.get(key, (word,))


def prefers_contractions(count: Callable[[str], int]) -> bool:
    """Return whether the corpus whose frequencies `count` gives prefers "don't" to "do not"."""
    return sum(map(count, _CONTRACTED.values())) > count("not")


def contract_negatives(words: list[str], prefer_contractions: bool) -> list[str]:
    result: list[str] = []
    for word in words:
        if word == "not" and result and (result[-1] == "can" or (prefer_contractions and result[-1] in _CONTRACTED)):
            result[-1] = _CONTRACTED[result[-1]] if prefer_contractions else "cannot"
        else:
            result.append(word)
    return result
