"""A pair's two languages, and the dictionary in both directions."""

from collections.abc import Sequence

from anchored_nmt.anchoring.anchors import Anchorer, Anchors
from anchored_nmt.anchoring.corrections import orient_corrections
from anchored_nmt.anchoring.placeholders import should_protect
from anchored_nmt.anchoring.transliteration import Transliterator
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.semantics.meaning import SemanticAnalyser
from anchored_nmt.text.language import Language


class LanguagePair:
    def __init__(
        self, languages: Sequence[Language], anchors: Sequence[Anchors], overrides: Lexicon | None = None
    ) -> None:
        """`anchors[i]` translates from `languages[i]`. `overrides` has any inference-time corrections."""
        first, second = languages
        overrides = overrides and orient_corrections(overrides, languages)
        self.codes = (first.code, second.code)
        self.languages = {first.code: first, second.code: second}
        forward, backward = (
            Anchorer(anchors[0], first, second, overrides),
            Anchorer(anchors[1], second, first, overrides),
        )
        self.anchorers = {first.code: forward, second.code: backward}
        self.semantic_analysers = {
            first.code: SemanticAnalyser(forward, backward),
            second.code: SemanticAnalyser(backward, forward),
        }
        self.overrides = overrides or Lexicon(self.codes)
        self.transliterators = {code: self._build_transliterator(code) for code in self.codes}  # By target language.

    def get_other_code(self, code: str) -> str:
        return self.codes[code == self.codes[0]]

    def is_protected(self, language: str, anchored: bool, word: str) -> bool:
        """Return whether `word` is replaced by a placeholder. If `anchored`, both languages must agree on that."""
        codes = self.codes if anchored else [language]
        return all(should_protect(word, self.languages[code], self.anchorers[code]) for code in codes)

    def _build_transliterator(self, code: str) -> Transliterator | None:
        forward, backward = self.anchorers[self.get_other_code(code)], self.anchorers[code]
        if not (transliteration := forward.anchors.transliteration):
            return None
        corrections = [*forward.anchors.corrections.words.values(), *forward.anchors.corrections.cased.values()]
        languages = forward.source, backward.source
        return Transliterator(
            transliteration, backward.anchors.transliteration, languages, corrections, backward.anchors.entries
        )
