"""The forms that a language takes, and the routes between them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    """A language, plain or anchored: with each word that the dictionary covers replaced by its translation."""

    language: str
    anchored: bool = False

    def __str__(self) -> str:
        return self.language + "*" * self.anchored

    @classmethod
    def parse(cls, text: str) -> "Form":
        return cls(text.removesuffix("*"), text.endswith("*"))


@dataclass(frozen=True)
class Route:
    """One network reading one form and writing another."""

    network: str
    source: Form
    target: Form

    def __str__(self) -> str:
        return f"{self.source}>{self.target}"

    def reversed(self) -> "Route":
        return Route(self.network, self.target, self.source)

    def get_language_indices(self, languages: tuple[str, str]) -> tuple[int, int]:
        """Return the indices in `languages` of the source and the target language."""
        return languages.index(self.source.language), languages.index(self.target.language)
