"""Building a language pair's anchors, in both directions, from its lexicon."""

from collections.abc import Sequence

from anchored_nmt.anchoring.anchors import Anchors
from anchored_nmt.lexicon.lexicon import Lexicon, Pair, flip_pairs
from anchored_nmt.text.language import Language
from anchored_nmt.workers import WorkerPool


def build_anchors(
    lexicon: Lexicon,
    languages: Sequence[Language],
    workers: WorkerPool,
    sentence_pairs: Sequence[Pair] = (),
    *,
    forward_only: bool = False,
) -> tuple[Anchors, Anchors]:
    """Return the anchors out of each of `languages`.

    With `forward_only`, the second is empty, and the steps that need a corpus in both languages are skipped.
    """
    first, second = languages
    backward_lexicon = Lexicon(lexicon.languages) if forward_only else lexicon
    forward, backward = workers.map(Anchors.build, [(lexicon, first, second), (backward_lexicon, second, first)])
    if forward_only:
        return forward, backward
    examples = [*sentence_pairs, *lexicon.senses]
    forward = forward.with_transliteration(first, second).with_negation(first, second, examples)
    backward = backward.with_transliteration(second, first).with_negation(second, first, flip_pairs(examples))
    return forward.with_attested_forms(backward, second), backward.with_attested_forms(forward, first)
