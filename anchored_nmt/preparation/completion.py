"""Lexicon induction without preparing a run, for `dictionary complete`."""

from anchored_nmt.preparation.prepare import create_workers, learn_pair
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.preparation.smt_training import read_corpora
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.lexicon_induction import induce_lexicon
from anchored_nmt.smt.training.stem_links import Links, compute_stem_rates
from anchored_nmt.text.words import join_words


def induce_entries(settings: Settings) -> list[tuple[str, str, float]]:
    """Return the word pairs that training would add to the dictionary, each with its confidence."""
    config = SmtConfig()
    with create_workers(settings) as workers:
        lexicon, pair, samples = learn_pair(settings, workers)
        corpora, entries = read_corpora(pair, lexicon, [sample.sentences for sample in samples], workers, config)
    dictionary_links = Links.from_dictionary(corpora, entries, config)
    induced = induce_lexicon(
        corpora, dictionary_links, compute_stem_rates(corpora, dictionary_links, config), config
    ).induced_links
    source_words, target_words = (
        [join_words([pair.languages[code].truecase_word(corpus.stems[stem])]) for stem in stems]
        for code, corpus, stems in zip(settings.langs, corpora, induced.ends, strict=True)
    )
    return list(zip(source_words, target_words, induced.weights, strict=True))
