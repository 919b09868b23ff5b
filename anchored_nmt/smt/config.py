"""The hyperparameters of SMT training and decoding, in one place so that any can be ablated."""

from dataclasses import dataclass
from typing import Annotated, ClassVar


@dataclass(frozen=True, kw_only=True)
class InterpolationWeights:
    """The weights of the SMT scores in pointer decoding, relative to 1 for the pointer's log-probabilities."""

    options: float  # A filler's option score has half this weight.
    language_models: float
    distortion: float
    filler: float  # Added for each inserted word.
    characters: float = 0  # Per five target characters. The pointer alone is biased to short, common words.
    beam_size: int = 6


@dataclass(frozen=True, kw_only=True)
class SmtConfig:
    # Words and links

    # A dictionary phrase is one token if it accounts for this fraction of its rarest word's occurrences.
    min_collocation_fraction: Annotated[float, "collocation_share"] = 0.3
    # A dictionary phrase of up to this many words that the corpus lacks is linked through its rarest word.
    max_indirect_phrase_length: Annotated[int, "longest_gloss"] = 3
    # The probability of a dictionary phrase as an option, divided among its senses.
    phrase_probability: Annotated[float, "phrase_share"] = 0.5
    # A common word gets no phrase option that is this many times rarer than the word.
    max_rarity_ratio: Annotated[float, "rarer_sense"] = 10
    # The weight of a link through only a part of a phrase.
    indirect_link_weight: Annotated[float, "indirect_link"] = 0.1
    # In balancing, the weight of leaving a stem untranslated.
    null_link_weight: Annotated[float, "unexplained"] = 0.1
    balancing_iterations: Annotated[int, "balancing_rounds"] = 40
    # Links that explain this fraction of both their stems set the two corpora's relative rates.
    min_rate_link_fraction: Annotated[float, "clear_link"] = 0.3
    # A stem counts as translated once links explain this fraction of its occurrences.
    min_linked_fraction: Annotated[float, "linked_share"] = 0.02
    # A word with no link is kept if it occurs this often.
    min_unlinked_count: Annotated[int, "fewest_uses"] = 5
    # A two-word name is copied if the other corpus has it this often,
    min_name_count: Annotated[int, "name_uses"] = 2
    # and at this fraction of its rate in its own corpus.
    min_name_ratio: Annotated[float, "name_ratio"] = 0.1

    # Lexicon induction

    # The most frequent stems of each language are compared,
    max_compared_stems: Annotated[int, "compared_stems"] = 2_500
    # if they occur this often.
    min_compared_count: Annotated[int, "compared_uses"] = 3
    # The compared stems that must be in the dictionary, to fit the feature weights.
    min_examples: Annotated[int, "fewest_examples"] = 20
    # The co-occurrence window, in words.
    window_size: Annotated[int, "window"] = 4
    # The most frequent links, which serve as context words in both languages.
    context_count: Annotated[int, "contexts"] = 500
    csls_neighbours: Annotated[int, "hub_neighbours"] = 10
    # The number of hard negatives for each dictionary stem, and of random ones.
    negative_count: Annotated[int, "rivals"] = 40
    completion_iterations: Annotated[int, "completion_rounds"] = 2
    # A pair is added above this confidence.
    confidence_threshold: Annotated[float, "confident"] = 0.3
    # The weight of an induced link from a stem that has a dictionary link.
    override_weight: Annotated[float, "overriding"] = 0.15
    # The weight of a dictionary link between stems too rare to compare.
    unscored_link_weight: Annotated[float, "unjudged_link"] = 0.3
    # The floor for a dictionary link, however badly it fits the corpora.
    min_confidence: Annotated[float, "least_confidence"] = 0.003

    # From stems to forms

    # For two surface forms that the dictionary pairs directly.
    dictionary_bonus: Annotated[float, "listed_bonus"] = 4
    # Affinities are estimated for this many of each language's most frequent affixes.
    max_affixes: Annotated[int, "affixes"] = 60
    # A stem's most frequent forms, which are paired with all forms of its translation;
    head_form_count: Annotated[int, "head_forms"] = 3
    # its other forms are paired with this many.
    max_forms: Annotated[int, "most_forms"] = 30
    form_iterations: Annotated[int, "form_rounds"] = 8
    # The exponent that sharpens the affinities in each iteration.
    affinity_power: Annotated[float, "affinity_power"] = 1.5
    # The weight, as a translation, of a form whose stem is only guessed.
    guessed_form_weight: Annotated[float, "guessed_form"] = 0.05

    # Null alignment

    # A word with this relative frequency may align to null,
    min_function_word_frequency: Annotated[float, "function_word"] = 0.004
    # the more so as its neighbours' relative entropy rises through this range.
    null_entropy_range: Annotated[tuple[float, float], "varied"] = (0.6, 0.9)
    # How many such words may be inserted.
    max_fillers: Annotated[int, "fillers"] = 12

    # Sentence pairs

    # To align. A larger bitext is sampled evenly.
    max_pairs: Annotated[int, "most_pairs"] = 50_000
    # A name is translated if the pairs fail to copy it this often, and in most occurrences.
    min_translated_name_count: Annotated[int, "translated_name"] = 2
    # Of each language, for subword-level alignment.
    subword_count: Annotated[int, "pieces"] = 2_000
    # Stems are linked if they are aligned in this fraction of their occurrences.
    min_aligned_fraction: Annotated[float, "aligned_link"] = 0.15
    # The dictionary counts as this many aligned occurrences of each word,
    dictionary_pseudocount: Annotated[float, "dictionary_uses"] = 2
    # and similarly spelled words as this many.
    similar_word_pseudocount: Annotated[float, "look_alike_uses"] = 1
    # A drop option is estimated only for a word with this relative frequency in the pairs.
    min_droppable_frequency: Annotated[float, "droppable"] = 0.002
    # The word-level estimate counts as this many occurrences of the word as a phrase.
    word_pseudocount: Annotated[float, "word_uses"] = 2
    # For tuning, or a third of the pairs if that is less,
    max_held_out_pairs: Annotated[int, "held_pairs"] = 500
    # unless that is under this.
    min_held_out_pairs: Annotated[int, "fewest_held"] = 50
    tuning_iterations: Annotated[int, "tuning_rounds"] = 4
    # Translations of each held-out sentence per iteration.
    tuning_samples: Annotated[int, "tuning_draws"] = 4
    # The default weights count as much as this many held-out pairs.
    tuning_prior: Annotated[float, "tuning_prior"] = 100

    # Out-of-vocabulary words

    # The in-vocabulary words whose options an OOV word borrows,
    max_similar_words: Annotated[int, "look_alikes"] = 5
    # if the cosine of their character n-gram vectors is at least this.
    min_similarity: Annotated[float, "least_likeness"] = 0.25
    # The exponent that turns a cosine into a mixture weight.
    similarity_power: Annotated[float, "likeness_power"] = 4
    # Character n-grams that occur in more words are ignored.
    max_ngram_document_count: Annotated[int, "commonest_run"] = 1_000
    # A rarer word also gets its dictionary entry as an option, even if the target corpus lacks that.
    rare_count_threshold: Annotated[int, "seldom"] = 30
    # As a sentence's fraction of rare words exceeds the corpus's through this range, the LM weights fall to half.
    out_of_domain_range: Annotated[tuple[float, float], "unfamiliar"] = (0.12, 0.3)
    max_oov_options: Annotated[int, "guesses"] = 8

    # Language models
    order: Annotated[int, "order"] = 4
    # N-grams of one length that occur once are dropped if there are more.
    max_singletons: Annotated[int, "most_singletons"] = 200_000
    class_count: Annotated[int, "classes"] = 150
    class_order: Annotated[int, "class_order"] = 5
    class_iterations: Annotated[int, "class_rounds"] = 3
    # A rarer word's class is determined by its suffix.
    min_clustered_count: Annotated[int, "classed_uses"] = 5

    # Search

    # For each word or phrase.
    max_options: Annotated[int, "options"] = 16
    beam_size: Annotated[int, "beam"] = 8
    # How many positions a word may be moved forward.
    distortion_limit: Annotated[int, "reach"] = 4
    # The highest LM score that a word is expected to get.
    lm_score_margin: Annotated[float, "margin"] = 2
    # For sampled translations,
    temperature: Annotated[float, "temperature"] = 1.4
    # which need a smaller beam.
    sampling_beam_size: Annotated[int, "drawing_beam"] = 2

    # The pointer

    # The pointer may insert and drop function words up to this frequency rank.
    max_function_word_rank: Annotated[int, "function_ranks"] = 120
    # The minimum relative entropy of their neighbours, in each half of those ranks.
    function_word_entropies: Annotated[tuple[float, float], "most_varied"] = (0.88, 0.95)
    # The fraction of such a word's occurrences that are inserted, where the phrase table has no estimate,
    default_insertion_probability: Annotated[float, "unlisted_filler"] = 0.03
    # and that are dropped.
    default_drop_probability: Annotated[float, "unlisted_drop"] = 0.02
    # This many of each language's most frequent stems have their own embeddings,
    pointer_stems: Annotated[int, "pointer_stems"] = 5_000
    # as do this many words.
    pointer_words: Annotated[int, "pointer_words"] = 2_500
    pointer_distortion_limit: Annotated[int, "pointer_reach"] = 9
    # In nats, for each doubling of the beam size: the pruning threshold below the best hypothesis.
    pointer_threshold: Annotated[float, "pointer_threshold"] = 2
    interpolation: ClassVar = InterpolationWeights(
        options=0.35, language_models=0.4, distortion=0.15, filler=-0.8, characters=0.7
    )
    interpolation_with_pairs: ClassVar = InterpolationWeights(
        options=0.5, language_models=0.55, distortion=0.3, filler=-0.5, characters=0.3
    )
    training_interpolation: ClassVar = InterpolationWeights(
        options=0, language_models=0, distortion=0, filler=0.5, beam_size=1
    )  # More only adds time.

    # Adequacy

    # A word has the full weight of 1 if its surprisal is this many times the mean.
    full_weight_surprisal_ratio: Annotated[float, "rare"] = 1.3
    # The weight of a word with no known translation, which only a copy accounts for.
    unlinked_word_weight: Annotated[float, "unlinked_word"] = 0.5
    # A word is accounted for by any of this many of its options.
    max_adequacy_options: Annotated[int, "vouching_options"] = 10
