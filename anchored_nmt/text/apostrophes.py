"""Tokenising apostrophes: elisions (l'eau), enclitics (man's), glottal stops (ha'a) and quotation marks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

APOSTROPHES = "'’‘"
_APOSTROPHE = re.compile(f"[{APOSTROPHES}]")

# Defaults for use without a corpus. `Apostrophes.learn` extends them, and learns those of any other language.
_BUILTIN_CLITICS = {
    "fr": "c' d' j' l' m' n' s' t' qu' jusqu' lorsqu' puisqu' quoiqu'",
    "it": "c' d' l' m' s' t' un' all' dall' dell' nell' sull' quell' quest'",
    "ca": "d' l' m' n' s' t'",
    "en": "'s 're 've 'll 'd 'm",
}
_MAX_CLITIC_LENGTH = 8
_MIN_HOST_COUNT = 8
_MIN_GLOTTAL_FRACTION = 0.0005  # Of the corpus's tokens.


@dataclass(frozen=True)
class Apostrophes:
    clitics: frozenset[str]  # Keys that split off a word: l' from its start, 's from its end.
    glottal_words: frozenset[str]  # Keys of words that start or end with a glottal stop.

    @classmethod
    def learn(cls, language: str, counts: Mapping[str, int], headwords: Iterable[str]) -> "Apostrophes":
        """Learn from the `counts` of word keys, apostrophes included, and the keys of the dictionary's `headwords`."""
        host_counts: Counter[str] = Counter()
        free_host_counts: Counter[str] = Counter()
        for word in counts:
            if "'" in word.strip("'"):
                word = word.strip("'")
                start, end = word.index("'") + 1, word.rindex("'")
                for clitic, host in (word[:start], word[start:]), (word[end:], word[:end]):
                    if len(clitic) <= _MAX_CLITIC_LENGTH and len(host) > 2:
                        host_counts[clitic] += 1
                        free_host_counts[clitic] += host in counts
        # A clitic attaches to many hosts that also occur alone. The letters after a glottal stop seldom do.
        clitics = {
            clitic
            for clitic, host_count in free_host_counts.items()
            if host_count >= max(_MIN_HOST_COUNT, 0.6 * host_counts[clitic])
        }
        clitics.update(_BUILTIN_CLITICS.get(language, "").split())
        # A quoted word is more frequent without its quotation mark; a word with a glottal stop is not.
        glottal_words = {word for word, count in counts.items() if count > 2 + counts.get(word.strip("'"), 0)}
        if sum(counts[word] for word in glottal_words - {"'"}) < _MIN_GLOTTAL_FRACTION * sum(counts.values()):
            glottal_words.clear()  # These are only plural possessives and quoted terms.
        glottal_words.update(word for word in headwords if word != word.strip("'"))
        return cls(frozenset(clitics), frozenset(glottal_words - clitics - {"'"}))

    def split(self, word: str, key: Callable[[str], str]) -> list[tuple[str, bool]]:
        """Return the tokens of `word`, each with whether it is punctuation or a clitic."""
        if not _APOSTROPHE.search(word) or key(word) in self.glottal_words:
            return [(word, False)]
        if key(word) in self.clitics or len(word) == 1:
            return [(word, True)]
        opens, closes = word[0] in APOSTROPHES, word[-1] in APOSTROPHES
        if opens and not (closes and key(word[:-1]) in self.glottal_words):
            return [(word[0], True), *self.split(word[1:], key)]
        if closes:
            return [*self.split(word[:-1], key), (word[-1], True)]
        positions = [match.start() for match in _APOSTROPHE.finditer(word)]
        start, end = positions[0] + 1, positions[-1]
        if len(positions) <= 3 and key(word[:start]) in self.clitics:
            return [(word[:start], True), *self.split(word[start:], key)]
        if len(positions) <= 3 and key(word[end:]) in self.clitics:
            return [*self.split(word[:end], key), (word[end:], True)]
        return [(word, False)]
