"""One language's corpus as word and stem ids, with the dictionary's entries indexed against them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.anchoring.sense_selection import tokenise_entry
from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.text.language import Language
from anchored_nmt.text.phrases import PhraseMatcher, build_phrase_key


@dataclass(frozen=True, kw_only=True)
class LanguageCorpus:
    """Word and stem ids are in descending order of frequency. A word may be a phrase that contains spaces."""

    words: list[str]
    rows: RaggedArray
    counts: np.ndarray  # [words]
    is_literal: np.ndarray  # [words]: names, numbers and the like, which are never translated.
    is_stem_guessed: np.ndarray  # [words]: True if the stem was guessed from the spelling alone.
    affixes: list[str]  # [words]: the difference between each word and its stem.
    stem_ids: np.ndarray  # [words]
    stems: list[str]
    stem_counts: np.ndarray  # [stems]
    phrase_stems: dict[int, list[int]]  # By a phrase's stem id: the stem ids of its words.
    entry_words: dict[str, list[int]] = field(default_factory=dict)  # Ids of the words that match each entry.
    entry_stems: dict[str, list[int]] = field(default_factory=dict)
    entry_heads: dict[str, int] = field(default_factory=dict)  # For a phrase not in `words`: its rarest stem.
    entry_spellings: dict[str, list[int]] = field(default_factory=dict)  # Word ids, if all are in `words`.
    held_out_stems: list[int]  # Stems for which no link may be learned.

    @classmethod
    def learn(
        cls,
        anchorer: Anchorer,
        table: WordTable,
        rows: RaggedArray,
        entries: Iterable[str],
        is_literal: Callable[[str], bool],
        config: SmtConfig,
    ) -> "LanguageCorpus":
        """`rows` holds word ids from `table`, and `entries` is this language's column of the dictionary."""
        analyse, anchors = anchorer.analyser.analyse, anchorer.anchors

        def get_stems(words: Iterable[str]) -> list[str]:
            return [analyse(word).stem for word in words]

        words_by_entry = {entry: tokenise_entry(entry, anchorer.source) for entry in dict.fromkeys(entries)}
        stems_by_entry = {entry: get_stems(words) for entry, words in words_by_entry.items()}
        phrases = _find_collocations(
            rows, table, get_stems(table.words), map(build_phrase_key, stems_by_entry.values()), config
        )
        rows, _ = PhraseMatcher(table, phrases).merge_matches(rows)
        words, counts, ranks = _rank_by_frequency(rows.tokens, table)
        rows, stem_table = RaggedArray(ranks[rows.tokens], rows.lengths), WordTable()
        analyses = list(map(analyse, words))
        phrase_stems = [
            get_stems(word.split(" ") if " " in word else ()) for word, analysis in zip(words, analyses, strict=True)
        ]
        stem_keys = (
            build_phrase_key(word_stems) if " " in analysis.key else analysis.stem
            for word_stems, analysis in zip(phrase_stems, analyses, strict=True)
        )
        stem_ids = np.array(stem_table.encode_words(stem_keys))
        stems, stem_counts, ranks = _rank_by_frequency(stem_ids[rows.tokens], stem_table)
        stem_ids, stem_index = ranks[stem_ids], {stem: stem_id for stem_id, stem in enumerate(stems)}

        def get_stem_ids(stems: Iterable[str]) -> list[int]:
            return [stem_index[stem] for stem in stems if stem in stem_index]

        corpus = cls(
            words=words,
            rows=rows,
            counts=counts,
            is_literal=np.array([all(map(is_literal, word.split(" "))) for word in words]),
            is_stem_guessed=np.array([analysis.is_guessed for analysis in analyses]),
            affixes=[analysis.affix for analysis in analyses],
            stem_ids=stem_ids,
            stems=stems,
            stem_counts=stem_counts,
            phrase_stems={
                int(stem): get_stem_ids(word_stems)
                for stem, word_stems in zip(stem_ids[::-1], phrase_stems[::-1], strict=True)
                if word_stems
            },
            held_out_stems=get_stem_ids(build_phrase_key(get_stems(key.split(" "))) for key in anchors.held_out),
        )
        corpus._index_entry_stems(stems_by_entry, stem_index, anchorer, config)
        corpus._index_entry_spellings(words_by_entry, anchorer.source)
        return corpus

    def _index_entry_spellings(self, words_by_entry: dict[str, list[str]], language: Language) -> None:
        word_index = {word: word_id for word_id, word in enumerate(self.words)}
        for entry, words in words_by_entry.items():
            spellings = list(map(language.truecase_word, words))
            word_ids = [
                word_index.get(word, -1)
                for word in ([" ".join(spellings)] if " ".join(spellings) in word_index else spellings)
            ]
            if word_ids and -1 not in word_ids:
                self.entry_spellings[entry] = word_ids

    def _index_entry_stems(
        self, stems_by_entry: dict[str, list[str]], stem_index: dict[str, int], anchorer: Anchorer, config: SmtConfig
    ) -> None:
        """Fill `tokenise_entry`, `entry_stems` and `entry_heads`."""
        by_key = defaultdict(list)
        for word_id, word in enumerate(self.words):
            by_key[anchorer.get_key(word)].append(word_id)
        for entry, stems in stems_by_entry.items():
            stem_ids = {stem_index.get(build_phrase_key(stems), -1)} - {-1}
            if word_ids := by_key.get(anchorer.source.get_key(entry)):
                if entry in anchorer.anchors.cased:  # Essen is not essen, where the dictionary has both.
                    word_ids = [word for word in word_ids if self.words[word] == entry] or word_ids
                self.entry_words[entry] = word_ids
                stem_ids.update(self.stem_ids[word_ids].tolist())
            if stem_ids:
                self.entry_stems[entry] = sorted(stem_ids)
            elif 1 < len(stems) <= config.max_indirect_phrase_length and all(stem in stem_index for stem in stems):
                self.entry_heads[entry] = max(stem_index[stem] for stem in stems)


def _find_collocations(
    rows: RaggedArray, table: WordTable, stems: list[str], dictionary_phrases: Iterable[str], config: SmtConfig
) -> list[str]:
    """Return the surface forms of those `dictionary_phrases` that are collocations in `rows`.

    `stems` has the stem of each word in `table`.
    """
    starts, lengths = PhraseMatcher(table, dictionary_phrases, lambda word: stems[table[word]]).find_matches(rows)
    phrase_counts = Counter(map(tuple, RaggedArray(rows.tokens[expand_spans(starts, lengths)], lengths)))
    counts: Counter[str | tuple[str, ...]] = Counter()
    for stem, count in zip(stems, np.bincount(rows.tokens, minlength=len(stems)).tolist(), strict=True):
        counts[stem] += count
    stemmed = {phrase: tuple(stems[word] for word in phrase) for phrase in phrase_counts}
    for phrase, count in phrase_counts.items():
        counts[stemmed[phrase]] += count
    return [
        " ".join(table.words[word] for word in phrase)
        for phrase, key in stemmed.items()
        if counts[key] >= max(2, config.min_collocation_fraction * min(counts[stem] for stem in key))
    ]


def _rank_by_frequency(token_ids: np.ndarray, table: WordTable) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the words in `token_ids` by descending frequency, their counts, and the rank of each id in `table`."""
    counts = np.bincount(token_ids, minlength=len(table))
    order = np.argsort(-counts, kind="stable")
    occurring = order[: np.count_nonzero(counts)]
    return [table.words[word_id] for word_id in occurring], counts[occurring], np.argsort(order)
