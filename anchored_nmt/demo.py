"""A small synthetic language pair, for trying the package with no data.

English sentences come from a small grammar. The other language, code qaa, puts the verb last, adjectives after their
noun and postpositions after their phrase; it has no articles, and marks number, object case and tense with suffixes.
The dictionary lists only stems, and lacks some of those.
"""

import random
from importlib.resources import files
from pathlib import Path

LANGUAGES = ("en", "qaa")
DICTIONARY = Path(str(files("anchored_nmt.dictionaries") / "demo.en-qaa.tsv"))

Phrase = tuple[list[str], list[str]]


def _parse_word_pairs(text: str) -> list[tuple[str, str]]:
    return [(english, other) for english, other in (pair.split(":") for pair in text.split())]


_PEOPLE = _parse_word_pairs(
    "farmer:toma girl:nila boy:peku teacher:sova doctor:mewi singer:lalo sailor:navu baker:pano king:reku queen:rina"
)
_ANIMALS = _parse_word_pairs(
    "dog:waru cat:misa horse:kavo bird:pitu goat:bela cow:mumo frog:kroa rabbit:hopi duck:gaka lion:simo"
)
_THINGS = _parse_word_pairs(
    "boat:daru basket:kopa stone:lito rope:nuda drum:bumo lamp:fosi book:tesa ball:golu hat:supe flower:zali"
)
_PLACES = _parse_word_pairs(
    "river:suvi garden:jado market:soko forest:wula village:kiji bridge:ponu hill:gora road:ruta"
)
_ADJECTIVES = _parse_word_pairs(
    "small:tini big:maha red:ruvo green:veda young:juna quiet:silu happy:feli tall:alto black:kuro white:shiro"
)
_SOCIAL = _parse_word_pairs("help:adu follow:seki call:voka greet:salu visit:besu watch:mira")
_HANDLING = _parse_word_pairs("paint:pinta clean:lava pull:tira lift:levi want:volu kick:futa")
_MOVING = _parse_word_pairs("walk:gado jump:salta rest:dormu play:ludi wait:spera")
_PREPOSITIONS = _parse_word_pairs("near:ke behind:po in:ni")


def _sample_word(choices: list[tuple[str, str]], rng: random.Random) -> tuple[str, str]:
    """Earlier words are more frequent, as in a Zipf distribution."""
    return rng.choices(choices, [1 / (rank + 2) for rank in range(len(choices))])[0]


def _generate_noun_phrase(nouns: list[tuple[str, str]], rng: random.Random, plural: bool, case: str = "") -> Phrase:
    english, other = _sample_word(nouns, rng)
    phrase = ["the", english + "s" * plural], [other + "ri" * plural + case]
    if rng.random() < 0.4:
        adjective = _sample_word(_ADJECTIVES, rng)
        phrase[0].insert(1, adjective[0])
        phrase[1].append(adjective[1])
    return phrase


def generate_sentence_pair(rng: random.Random) -> tuple[str, str]:
    plural, past = rng.random() < 0.3, rng.random() < 0.35
    subjects, verbs, objects = rng.choice(
        [
            (_PEOPLE, _SOCIAL, _PEOPLE),
            (_PEOPLE, _HANDLING, _THINGS),
            (_PEOPLE, _SOCIAL, _ANIMALS),
            (_ANIMALS, _MOVING, []),
        ]
    )
    english, other = _generate_noun_phrase(subjects, rng, plural)
    verb = _sample_word(verbs, rng)
    english.append(verb[0] + ("ed" if past else "" if plural else "es" if verb[0].endswith("ch") else "s"))
    if objects:
        object_phrase = _generate_noun_phrase(objects, rng, rng.random() < 0.2, case="m")
        english, other = english + object_phrase[0], other + object_phrase[1]
    if not objects or rng.random() < 0.4:
        preposition, location = _sample_word(_PREPOSITIONS, rng), _generate_noun_phrase(_PLACES, rng, plural=False)
        english, other = [*english, preposition[0], *location[0]], [*other, *location[1], preposition[1]]
    other.append(verb[1] + "ta" * past)
    return " ".join(english).capitalize() + ".", " ".join(other).capitalize() + "."


def write_corpora(directory: Path, line_count: int, test_count: int, seed: int = 0) -> None:
    """Write mono.LANG, of which no line translates any other, and the parallel test.LANG, which neither has."""
    rng = random.Random(seed)
    distinct: dict[str, tuple[str, str]] = {}
    while len(distinct) < 2 * line_count + test_count:
        pair = generate_sentence_pair(rng)
        distinct[pair[1]] = pair
    pairs = list(distinct.values())
    rng.shuffle(pairs)
    for language_index, code in enumerate(LANGUAGES):
        for name, part in ("mono", pairs[test_count + language_index :: 2]), ("test", pairs[:test_count]):
            (directory / f"{name}.{code}").write_text(
                "".join(f"{pair[language_index]}\n" for pair in part), encoding="utf-8", newline="\n"
            )
