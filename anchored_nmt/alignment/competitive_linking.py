"""Word alignment of a sentence with any engine's translation of it, by competitive linking."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from anchored_nmt.alignment.links import Alignment
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.text.words import WORD_CACHE_SIZE, fold_diacritics, is_word

_MAX_OPTIONS = 8  # Per word, from the phrase table.
_PREFIX_LENGTH = 5  # Words that share a prefix of this length are probably forms of one lemma.
_DICTIONARY_AFFINITY, _MIN_SURE_AFFINITY = 0.9, 0.6  # Of a dictionary translation; of a sure link.
_NEIGHBOUR_WEIGHT, _DIAGONAL_WEIGHT = 0.15, 0.4  # Relative to affinity, in ranking links.
_CONTENT_WEIGHT, _FUNCTION_WEIGHT, _FALLBACK_WEIGHT = 1.0, 0.3, 0.2  # Link weights.
_MAX_FALLBACK_DISTANCE = 3  # From the source words that a word's neighbours link to.

Affinities = dict[tuple[int, int], float]  # By source and target word.
# From a language index, a word and a maximum number of options, to their words with each option's probability.
PhraseTableLookup = Callable[[int, str, int], list[tuple[str, float]]]


@dataclass(frozen=True)
class Link:
    """A target word's link to a source index."""

    source: int
    weight: float
    sure: bool = False


class WordAligner:
    def __init__(self, pair: LanguagePair, source: str, look_up: PhraseTableLookup | None = None) -> None:
        self._pair, self._look_up, self._codes = pair, look_up, (source, pair.get_other_code(source))
        self._languages = [pair.languages[code] for code in self._codes]
        self._get_forms = lru_cache(WORD_CACHE_SIZE)(self._find_forms)
        self._get_options = lru_cache(WORD_CACHE_SIZE)(self._find_options)

    def compute_affinities(
        self, source: Sequence[str], target: Sequence[str], alignment: Alignment | None = None
    ) -> Affinities:
        """From 0 to 1 for each possible link. A target word that the engine's `alignment` covers has only its links."""
        affinities = self._estimate_affinities(source, target)
        links = alignment.project(source, target) if alignment else {}
        aligned_targets = {target_index for _, target_index in links}
        affinities = {
            link: value for link, value in affinities.items() if link in links or link[1] not in aligned_targets
        }
        return affinities | {
            link: max(_DICTIONARY_AFFINITY, affinities.get(link, 0)) for link, is_single in links.items() if is_single
        }

    def find_unlinked(self, source: Collection[str], target: Collection[str]) -> set[str]:
        """Return the source words that have no affinity with any target word."""
        target_forms = {form for word in target for form, _ in self._get_forms(word, 1)} if source else set()
        unlinked = [word for word in source if target_forms.isdisjoint(self._get_options(word, 0))]
        target_options = set().union(*(self._get_options(word, 1) for word in target)) if unlinked else set()
        return {word for word in unlinked if not any(form in target_options for form, _ in self._get_forms(word, 0))}

    def _estimate_affinities(self, source: Sequence[str], target: Sequence[str]) -> Affinities:
        """Return affinities for the word pairs that translation options connect, in either direction."""
        affinities: Affinities = {}
        for language_index, (words, other_words) in enumerate(((source, target), (target, source))):
            occurrences = defaultdict(list)
            for other_index, word in enumerate(other_words):
                for form, similarity in self._get_forms(word, 1 - language_index):
                    occurrences[form].append((other_index, similarity))
            for index, word in enumerate(words):
                for form, affinity in self._get_options(word, language_index).items():
                    for other_index, similarity in occurrences.get(form, ()):
                        key = (other_index, index) if language_index else (index, other_index)
                        affinities[key] = max(affinities.get(key, 0), affinity * similarity)
        return affinities

    def is_consistent(self, source: Sequence[str], target: Sequence[str], hints: Sequence[range]) -> bool:
        """Return whether no content word is translated only outside the quoted span that `hints` assigns it."""
        hints_by_word = defaultdict(list)
        for word, hint in zip(target, hints, strict=True):
            hints_by_word[self._languages[1].get_key(word)].append(hint)
        for source_index, word in enumerate(source):
            options = self._get_options(word, 0)
            matching_hints = [
                hint
                for form in filter(hints_by_word.__contains__, options)
                if options[form] >= _MIN_SURE_AFFINITY
                for hint in hints_by_word[form]
            ]
            if (
                matching_hints
                and not any(source_index in hint for hint in matching_hints)
                and not self._languages[0].is_function_word(word)
            ):
                return False
        return True

    def align_words(
        self, source: Sequence[str], target: Sequence[str], affinities: Affinities, hints: Sequence[range] | None
    ) -> list[Link | None]:
        """Return a link for each target word. `hints` has each one's source range, from the engine's quotes."""
        is_function = [
            list(map(language.is_function_word, words))
            for language, words in zip(self._languages, (source, target), strict=True)
        ]
        strong = [pair for pair, affinity in affinities.items() if affinity >= _MIN_SURE_AFFINITY]
        link_counts = (
            Counter(source_index for source_index, _ in strong),
            Counter(target_index for _, target_index in strong),
        )

        def create_link(source_index: int, target_index: int) -> Link:
            if is_function[0][source_index] and is_function[1][target_index]:
                return Link(source_index, _FUNCTION_WEIGHT)
            affinity, is_literal = (
                affinities[source_index, target_index],
                source[source_index] == target[target_index] and not is_word(source[source_index]),
            )
            is_unique = link_counts[0][source_index] == link_counts[1][target_index] == 1
            return Link(
                source_index, _CONTENT_WEIGHT * affinity, affinity >= _MIN_SURE_AFFINITY and (is_unique or is_literal)
            )

        def score_link(pair: tuple[int, int]) -> float:
            source_index, target_index = pair
            support = sum(
                max(affinities.get((source_index + step, target_index + other), 0) for other in (-2, -1, 1, 2))
                / abs(step)
                + affinities.get((source_index + step, target_index + step), 0) / 2
                for step in (-2, -1, 1, 2)
            )
            distance = abs((source_index + 0.5) / len(source) - (target_index + 0.5) / len(target))
            return (
                affinities[pair]
                + _NEIGHBOUR_WEIGHT * support
                - _DIAGONAL_WEIGHT * distance
                + bool(hints and source_index in hints[target_index])
            )

        links: list[Link | None] = [None] * len(target)
        unlinked_sources = set(range(len(source)))
        for source_index, target_index in sorted(affinities, key=score_link, reverse=True):
            candidate = create_link(source_index, target_index)
            is_allowed = (
                not hints
                or source_index in hints[target_index]
                or (candidate.sure and not is_function[0][source_index] and not is_function[1][target_index])
            )
            is_adjacent = any(
                neighbour and neighbour.source == source_index
                for neighbour in links[max(0, target_index - 1) : target_index + 2]
            )
            if (
                not links[target_index]
                and is_allowed
                and (
                    source_index in unlinked_sources
                    or (is_adjacent and affinities[source_index, target_index] >= _MIN_SURE_AFFINITY)
                )
            ):
                links[target_index] = candidate
                unlinked_sources.discard(source_index)
        return _add_fallback_links(links, unlinked_sources, is_function, hints)

    def _find_forms(self, word: str, language_index: int) -> list[tuple[str, float]]:
        """Return the word's key, stem and prefix, each with the similarity that a match implies."""
        key = self._languages[language_index].get_key(word)
        if not is_word(word):
            return [(key, 1)]
        stem = (
            self._pair.anchorers[self._codes[language_index]].analyser.analyse(word).stem
            if self._may_analyse(word, language_index)
            else key
        )
        return [(key, 1), (f"{stem} ", 0.9), (f"{fold_diacritics(key)[:_PREFIX_LENGTH]}-", 0.55)]

    def _find_options(self, word: str, language_index: int) -> dict[str, float]:
        """The forms of the word's translations, itself among them, and the affinity of each."""
        language, anchorer = self._languages[language_index], self._pair.anchorers[self._codes[language_index]]
        word = language.truecase_word(word)
        dictionary_words = anchorer.translate(word) if self._may_analyse(word, language_index) else None
        dictionary_options = [
            (target_word, _DICTIONARY_AFFINITY) for target_word in dictionary_words or () if target_word.strip()
        ]
        options = {language.get_key(word): 1.0, f"{fold_diacritics(word)[:_PREFIX_LENGTH]}-": _MIN_SURE_AFFINITY}
        for translation, affinity in dictionary_options + self._look_up_phrase_table(word, language_index):
            for form, _ in self._get_forms(translation, 1 - language_index):
                options[form] = max(options.get(form, 0), affinity)
        return options

    def _may_analyse(self, word: str, language_index: int) -> bool:
        """An unseen target word would load that language's lemmatiser, which translating does not otherwise need."""
        return language_index == 0 or self._languages[language_index].get_count(word) > 0

    def _look_up_phrase_table(self, word: str, language_index: int) -> list[tuple[str, float]]:
        options = (
            self._look_up(self._pair.codes.index(self._codes[language_index]), word, _MAX_OPTIONS)
            if self._look_up
            else ()
        )
        return [(translation, 0.3 + 0.6 * probability**0.5) for translation, probability in options]


def _add_fallback_links(
    links: list[Link | None], unlinked_sources: set[int], is_function: list[list[bool]], hints: Sequence[range] | None
) -> list[Link | None]:
    """Link each unlinked target word to an unlinked source word near its neighbours' sources."""
    linked = [target_index for target_index, link in enumerate(links) if link]
    sources = {target_index: link.source for target_index, link in enumerate(links) if link} | {
        -1: -1,
        len(links): len(is_function[0]),
    }
    result, used_sources = list(links), set()
    for before, after in zip([-1, *linked], [*linked, len(links)], strict=True):
        for target_index in range(before + 1, after):
            expected = sources[before] + target_index - before, sources[after] - (after - target_index)
            ends = sorted((sources[before], sources[after]))
            costs = {
                source_index: min(
                    _MAX_FALLBACK_DISTANCE if ends[0] < source_index < ends[1] else 99,
                    *(abs(source_index - position) + 0.5 for position in expected),
                )
                - (ends[0] < source_index < ends[1])
                + (2 if is_function[0][source_index] != is_function[1][target_index] else 0)
                + (source_index in used_sources)
                for source_index in unlinked_sources
                if not hints or source_index in hints[target_index]
            }
            if costs and costs[best := min(costs, key=costs.__getitem__)] <= _MAX_FALLBACK_DISTANCE + (
                not is_function[1][target_index]
            ):
                result[target_index] = Link(best, _FALLBACK_WEIGHT)
                used_sources.add(best)
            elif hints and hints[target_index]:
                result[target_index] = Link(
                    min(max(expected[0], hints[target_index][0]), hints[target_index][-1]), _FALLBACK_WEIGHT
                )
            elif (before < 0) != (after == len(links)):  # At an end of the sentence, use the one neighbour's source.
                result[target_index] = Link(sources[after if before < 0 else before], _FALLBACK_WEIGHT)
    return result
