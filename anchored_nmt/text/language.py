"""A language's corpus statistics: word frequencies, truecasing and tokenisation conventions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Annotated, Any, Literal

import regex

from anchored_nmt.text import contractions
from anchored_nmt.text.apostrophes import Apostrophes
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.words import (
    SEPARATORS,
    Tokeniser,
    find_abjad,
    find_han,
    find_letter,
    fold_diacritics,
    get_han_converter,
    is_word,
    split_word_chunks,
    strip_vowel_points,
)

MAX_SENTENCE_LENGTH = 100
_MAX_SPELLINGS = 300_000
_EMPHASIS_RATIO = 10  # At most one in this many occurrences of a word is in capitals for emphasis.
_MIN_FUNCTION_WORD_FREQUENCY = 0.001  # As a fraction of the corpus's tokens.
_WITH_APOSTROPHES = regex.compile(r"[\p{L}\p{M}\p{Co}']+")
_ETHIOPIC_GAP = regex.compile(r"(?<=[\p{Ethiopic}&&\w]) (?=\p{Ethiopic})", regex.V1)
_LAST_LETTER = regex.compile(r"(\w)(?=[།።])")
_INNER_APOSTROPHE = regex.compile(r"(?<=\p{L})['’](?=\p{L})")
_MIN_APOSTROPHE_COUNT, _MIN_AGREEMENT = 20, 0.9
_KANA = regex.compile(r"\p{Hiragana}")


@dataclass
class Language:
    code: Annotated[str, "code"]
    # See Apostrophes.
    clitics: Annotated[list[str], "clitics"]
    glottal_words: Annotated[list[str], "glottal_words"]
    # By key, in descending order of frequency.
    counts: Annotated[dict[str, int], "counts"]
    # The most frequent sentence-medial spelling, where it differs from the key.
    truecase_forms: Annotated[dict[str, str], "usual"]
    # Other sentence-medial spellings, such as Street.
    variants: Annotated[list[str], "variants"]
    # Whether `counts` covers the whole corpus, and not a sample of it.
    is_complete: Annotated[bool, "complete"]
    capitalises_nouns: Annotated[bool, "capitalises_nouns"]
    # The OpenCC conversion into the corpus's Chinese script.
    han_conversion: Annotated[Literal["t2s", "s2t"] | None, "han_conversion"]
    # In words. Longer sentences are too rare to train on, and are split into clauses.
    max_sentence_length: Annotated[int, "longest"]
    # The word separator that the corpus uses instead of a space, as Ethiopic may.
    separator: Annotated[str, "separator"] = ""
    # Letters that are also followed by `separator` before a sentence terminator: ང་།
    separated_ends: Annotated[list[str], "separated_ends"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.primary_code = get_primary_code(self.code)
        self.tokeniser = Tokeniser(
            self.primary_code, Apostrophes(frozenset(self.clitics), frozenset(self.glottal_words))
        )
        self.get_key = self.tokeniser.get_key
        self._variants = frozenset(self.variants)

    @classmethod
    def learn(cls, code: str, lines: Sequence[str], headwords: Iterable[str] = (), complete: bool = True) -> "Language":
        """Learn from corpus `lines`, which may be empty, and the dictionary's `headwords` in this language."""
        chunk_counts = Counter(chain.from_iterable(map(split_word_chunks, lines)))
        tokeniser = _learn_tokeniser(get_primary_code(code), chunk_counts, headwords)
        spellings: Counter[str] = Counter()
        for chunk, count in chunk_counts.items():
            for word in tokeniser.split_chunk(chunk):
                spellings[word] += count
        initial_counts: Counter[str] = Counter()
        for chunk, count in Counter(chain.from_iterable(line.split(None, 1)[:1] for line in lines)).items():
            words = tokeniser.split(chunk)
            if words:
                initial_counts[words[find_first_word(words)]] += count
        spellings = Counter(dict(spellings.most_common(_MAX_SPELLINGS)))
        counts, truecase_forms, variants = _learn_case(tokeniser, spellings, initial_counts)
        medial_counts = [(word, count - initial_counts[word]) for word, count in spellings.items() if is_word(word)]
        capitalised_count = sum(count for word, count in medial_counts if word[0].isupper())
        lengths = sorted(len(tokeniser.split(line)) for line in lines[:: 1 + len(lines) // 20_000])
        separator, separated_ends = _learn_separator("\n".join(lines[:2000]))
        return cls(
            code=code,
            clitics=sorted(tokeniser.apostrophes.clitics),
            glottal_words=sorted(tokeniser.apostrophes.glottal_words),
            counts=counts,
            truecase_forms=truecase_forms,
            variants=variants,
            is_complete=complete,
            # Names make up to a sixth of the words of news; German nouns and names make a third.
            capitalises_nouns=capitalised_count > 0.24 * sum(count for _, count in medial_counts),
            han_conversion=_learn_han(code, "".join(lines[:2000])),
            max_sentence_length=min(max(lengths[len(lengths) * 999 // 1000], 20), MAX_SENTENCE_LENGTH)
            if lines
            else MAX_SENTENCE_LENGTH,
            separator=separator,
            separated_ends=separated_ends,
        )

    def with_apostrophe_style(self, translations: Iterable[str]) -> "Language":
        """Return a copy that uses the apostrophe character of the user's `translations`, if those agree on one."""
        apostrophe_counts = Counter(_INNER_APOSTROPHE.findall(" ".join(translations)))
        ((style, style_count),) = apostrophe_counts.most_common(1) or [("", 0)]
        if style_count < max(_MIN_APOSTROPHE_COUNT, _MIN_AGREEMENT * apostrophe_counts.total()):
            return self
        words = ((key, self.truecase_forms.get(key, key)) for key in self.counts if "'" in key and is_word(key))
        return replace(
            self, truecase_forms=self.truecase_forms | {key: regex.sub("['’]", style, word) for key, word in words}
        )

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # The LRU caches cannot be pickled.
        return Language, tuple(getattr(self, attribute.name) for attribute in fields(self))

    @cached_property
    def token_count(self) -> int:
        return sum(self.counts.values())

    def get_count(self, word: str) -> int:
        return self.counts.get(self.get_key(word), 0)

    def expand_contraction(self, word: str) -> tuple[str, ...]:
        """Return the two words of a negative contraction, or else `word` alone."""
        return contractions.expand_contraction(word, self.get_key(word)) if self.primary_code == "en" else (word,)

    def contract_negatives(self, words: list[str]) -> list[str]:
        """Return `words` with negatives contracted if the corpus prefers that."""
        if self.primary_code != "en" or "not" not in words:
            return words
        return contractions.contract_negatives(words, contractions.prefers_contractions(self.get_count))

    def is_function_word(self, word: str) -> bool:
        """Return whether `word` is punctuation, or as short and frequent as articles, pronouns and prepositions."""
        if not is_word(word):
            return not any(map(str.isalnum, word))
        return len(word) <= 3 and self.get_count(word) > _MIN_FUNCTION_WORD_FREQUENCY * self.token_count

    def truecase_word(self, word: str) -> str:
        """Return the corpus's most frequent spelling of `word`. Punctuation and unknown words are unchanged."""
        key = self.get_key(word)
        return self.truecase_forms.get(key, key) if key in self.counts and is_word(word) else word

    def get_corpus_form(self, key: str) -> str:
        """Return an abjad's `key` with the vowel points and confusable letters that it has in the corpus."""
        if key in self.counts or key.isascii() or not find_abjad(key):
            return key
        return self._keys_by_skeleton.get(fold_diacritics(key)) or strip_vowel_points(key)

    @cached_property
    def _keys_by_skeleton(self) -> dict[str, str]:
        return {fold_diacritics(key): key for key in reversed(self.counts)}

    def insert_separators(self, text: str) -> str:
        """Return detokenised `text` with the corpus's `separator` between words."""
        if not self.separator:
            return text
        text = _ETHIOPIC_GAP.sub(self.separator, text)
        return _LAST_LETTER.sub(lambda match: match[1] + self.separator * (match[1] in self.separated_ends), text)

    def get_medial_form(self, word: str) -> str:
        """Return the sentence-medial form of `word`, which keeps capitals only if the corpus has that variant."""
        return word if word in self._variants else self.truecase_word(word)


def is_capitalisable(word: str) -> bool:
    """Return whether a sentence-initial capital would go on `word`, and not on a later token."""
    return bool(find_letter(word)) or word[0].isdigit()


def find_first_word(words: Sequence[str]) -> int:
    return next((index for index, word in enumerate(words) if is_capitalisable(word)), 0)


def _learn_tokeniser(language: str, chunk_counts: Counter[str], headwords: Iterable[str]) -> Tokeniser:
    key = Tokeniser(language, Apostrophes(frozenset(), frozenset())).get_key
    counts: Counter[str] = Counter()
    for chunk, count in chunk_counts.items():
        if not find_han(chunk):
            for word in _WITH_APOSTROPHES.findall(key(chunk)):
                counts[word] += count
    headword_keys = (key(entry) for entry in headwords if not entry.isalpha() and " " not in entry)
    return Tokeniser(language, Apostrophes.learn(language, counts, headword_keys))


def _learn_case(
    tokeniser: Tokeniser, spellings: Counter[str], initial_counts: Counter[str]
) -> tuple[dict[str, int], dict[str, str], list[str]]:
    counts: Counter[str] = Counter()
    truecase_forms: dict[str, str] = {}
    variants = []
    for word in sorted(spellings, key=lambda word: initial_counts[word] - spellings[word]):
        key, medial_count = tokeniser.get_key(word), spellings[word] - initial_counts[word]
        counts[key] += spellings[word]
        if key not in truecase_forms:
            # A frequent word that is only ever sentence-initial is not a name: names also occur medially.
            truecase_forms[key] = tokeniser.lower(word) if medial_count <= 0 and spellings[word] >= 5 else word
        elif medial_count > 1 and not word.isupper() and word.lower() != word:
            variants.append(word)
        elif (
            word.islower()
            and truecase_forms[key].isupper()
            and len(word) > 1
            and medial_count * _EMPHASIS_RATIO > spellings[truecase_forms[key]]
        ):
            variants.append(truecase_forms[key])  # US may be more frequent than us, but is another word.
            truecase_forms[key] = word
        elif (
            word.isupper()
            and len(word) > 1
            and medial_count > 2
            and medial_count * _EMPHASIS_RATIO > spellings[truecase_forms[key]]
        ):
            variants.append(word)
    del counts[""]  # The key of a lone JOINER.
    return (
        dict(counts.most_common()),
        {key: word for key, word in truecase_forms.items() if key and key != word},
        variants,
    )


def _learn_separator(text: str) -> tuple[str, list[str]]:
    separator = max(SEPARATORS, key=text.count)
    if text.count(separator) - 2 * text.count(separator * 2) <= text.count(" "):
        return "", []
    separated = Counter(regex.findall(rf"(\w){separator}(?=[།።])", text))
    unseparated = Counter(_LAST_LETTER.findall(text))
    return separator, sorted(separated - unseparated)


def _learn_han(code: str, text: str) -> Literal["t2s", "s2t"] | None:
    if not text:
        if get_primary_code(code) != "zh":
            return None
        return "s2t" if {"hant", "tw", "hk"} & set(regex.split("[-_]", code.lower())) else "t2s"
    if not find_han(text) or len(_KANA.findall(text)) > len(text) / 20:
        return None
    changed = {name: sum(map(str.__ne__, text, get_han_converter(name)(text))) for name in ("t2s", "s2t")}
    return "t2s" if changed["t2s"] <= changed["s2t"] else "s2t"
