"""Replacing protected spans by placeholders, so that they reach the translation unchanged."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import JOINER, MAX_WORD_LENGTH, PLACEHOLDERS, SPACE, is_word

_SENTENCE_PUNCTUATION = frozenset(".,;:!?'\"()-–—‘’‚“”„«»¿¡。，、；：！？（）「」『』《》،؛؟।॥።፣။၊។་")
_PLACEHOLDERS = frozenset(PLACEHOLDERS)


@dataclass(frozen=True)
class ProtectedSpan:
    placeholder: str
    words: list[str]
    relative_position: float  # In the source sentence, from 0 to 1.


@dataclass(frozen=True)
class Clause:
    words: list[str]  # As an engine sees them.
    protected_spans: list[ProtectedSpan]
    translated: bool = True  # False if it has nothing for an engine to translate.


def should_protect(word: str, language: Language, anchorer: Anchorer) -> bool:
    """Protect literals, and a small corpus's singletons, which a network cannot learn to build from subwords."""
    is_singleton = language.is_complete and is_word(word) and language.get_count(word) <= 1
    return is_singleton or is_literal(word, language, anchorer)


def is_rare(word: str, language: Language, anchorer: Anchorer) -> bool:
    """Return whether the dictionary translates `word` and the corpus has it at most once, as in another domain."""
    return language.get_count(word) <= 1 and is_word(word) and anchorer.has_translation(word)


def is_literal(word: str, language: Language, anchorer: Anchorer) -> bool:
    """Whether a word is a number, symbol, address or name."""
    if word in (JOINER, SPACE):
        return False
    key = language.get_key(word)
    count = language.counts.get(key, 0)
    if not is_word(word):
        return key not in _SENTENCE_PUNCTUATION or count * 20_000 <= language.token_count
    if len(word) > MAX_WORD_LENGTH:
        return True
    if any(map(str.isdigit, word)):  # A guess at its stem could lose a digit.
        return not (key in anchorer.anchors.entries and anchorer.has_translation(word))
    if anchorer.has_translation(word):
        return False
    is_capitalised = word[0].isupper() and word[1:2].isalpha() and language.truecase_word(word)[0].isupper()
    return is_capitalised and (count <= 1 or not language.capitalises_nouns)


def assign_placeholders(sentences: np.ndarray, preferred_indices: np.ndarray) -> np.ndarray:
    """Return each span's placeholder index: the preferred one, or the next that is unused in its sentence."""
    count = len(PLACEHOLDERS)
    indices = preferred_indices % count
    for _ in range(count):  # A sentence with more spans than placeholders must repeat some.
        repeated = np.ones(len(indices), bool)
        repeated[np.unique(sentences * count + indices, return_index=True)[1]] = False
        if not repeated.any():
            break
        indices = (indices + repeated) % count
    return indices


def restore_spans(words: list[str], protected_spans: Sequence[ProtectedSpan]) -> list[str]:
    """Insert each span exactly once: at its placeholder, or at its relative position if the network dropped that."""
    if not protected_spans:
        return [word for word in words if word not in _PLACEHOLDERS]
    pending: defaultdict[str, deque[int]] = defaultdict(deque)  # By placeholder: span indices.
    for index, span in enumerate(protected_spans):
        pending[span.placeholder].append(index)
    slots: list[list[str]] = []
    free_slots = []
    for word in words:
        if pending.get(word):
            slots.append(protected_spans[pending[word].popleft()].words)
        elif word in _PLACEHOLDERS:
            free_slots.append(len(slots))
            slots.append([])
        else:
            slots.append([word])
    unplaced = [protected_spans[index] for index in sorted(chain.from_iterable(pending.values()))]
    for span, slot in zip(unplaced, free_slots, strict=False):
        slots[slot] = span.words
    for span in reversed(unplaced[len(free_slots) :]):
        slot = int(span.relative_position * len(words))
        while slot and (slots[slot - 1][-1:] or [""])[0].endswith(JOINER):
            slot -= 1
        slots.insert(slot, span.words)
    return [word for slot in slots for word in slot]


def renumber_placeholders(
    words: list[str], protected_spans: Sequence[ProtectedSpan], source_spans: Sequence[ProtectedSpan]
) -> list[str]:
    """Give the placeholders in `words` the numbers of `source_spans`, matching by text and otherwise in order."""
    unused = list(source_spans)
    partners: list[ProtectedSpan | None] = []
    for span in protected_spans:
        match = next((other for other in unused if other.words == span.words), None)
        partners.append(match)
        if match:
            unused.remove(match)
    numbered = []
    for word in words:
        if word not in _PLACEHOLDERS:
            numbered.append(word)
        elif partner := partners.pop(0) or (unused.pop(0) if unused else None):
            numbered.append(partner.placeholder)
    return numbered
