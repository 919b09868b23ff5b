"""The stored selection among the autoregressive network, the pointer and the phrase-based decoder."""

from dataclasses import dataclass, field
from typing import Annotated

TOLERANCE = 0.35  # For a network that outscored the other engines.
_NETWORK_DESCRIPTION = (
    "a network writes the translation, and a more literal one replaces any sentence that strays from the dictionary"
)
_POINTER_DESCRIPTION = (
    "a network chooses and orders the dictionary's words, and can add only small words such as articles"
)


@dataclass(frozen=True, kw_only=True)
class EngineSelection:
    """For one direction. Training sets it by comparing the networks with the phrase-based decoder."""

    # The autoregressive network's hypothesis is used if its adequacy error is below this.
    tolerance: Annotated[float, "tolerance"] = 0
    # Whether the fallback is the pointer, and not the phrase-based decoder.
    uses_pointer: Annotated[bool, "pointing"] = False
    # Each engine's chrF in the comparison.
    scores: Annotated[dict[str, float], "scores"] = field(default_factory=dict)
    # In the comparison.
    sentence_count: Annotated[int, "sentences"] = 0
    # Whether the comparison's sources were synthetic, for lack of reference translations.
    uses_round_trips: Annotated[bool, "round_trips"] = False

    def format_summary(self, language: str) -> str:
        if not self.tolerance and not self.uses_pointer:
            return f"Into {language}, the network adds nothing yet, so translations are glosses."
        text = f"Into {language}, {_NETWORK_DESCRIPTION if self.tolerance else _POINTER_DESCRIPTION}."
        if self.uses_round_trips:
            return f"{text} Give --valid or --pairs to measure what that adds."
        gain = self.scores["network" if self.tolerance else "pointer"] - self.scores["glosses"]
        text = f"{text} Against the glosses alone, that is {gain:+.1f} chrF on {self.sentence_count} unseen pairs."
        return f"{text} That score misses its gain in word order, and favours the glosses." if gain < 0 else text
