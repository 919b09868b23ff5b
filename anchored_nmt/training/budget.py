"""The training budget of a run or a stage, in updates or minutes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json, write_json
from anchored_nmt.storage.schema import serialize

_FINISHED_FILE = "finished.json"


@dataclass(frozen=True, kw_only=True)
class Budget:
    """At most one field is set. With neither, training continues until early stopping."""

    updates: Annotated[int, "updates"] = 0
    minutes: Annotated[float, "minutes"] = 0

    @classmethod
    def from_flags(cls, minutes: float | None, updates: int | None) -> "Budget":
        if minutes is not None and (updates or not 0 < minutes < 1e7):
            raise AnchoredError("give one budget: --minutes above 0, or --updates")
        return cls(updates=updates or 0, minutes=minutes or 0)

    def __str__(self) -> str:
        if self.updates:
            return f"--updates {self.updates}"
        return f"--minutes {self.minutes:g}" if self.minutes else "no budget"

    def compute_deadline(self, start_time: float) -> float | None:
        return start_time + 60 * self.minutes if self.minutes else None

    def is_extension_of(self, other: "Budget") -> bool:
        """Return whether this budget has the same unit as `other`, and is no smaller."""
        same_kind = (bool(self.updates), bool(self.minutes)) == (bool(other.updates), bool(other.minutes))
        return same_kind and self.updates >= other.updates and self.minutes >= other.minutes

    def split(self, weights: Sequence[float], extended: "Budget") -> list["Budget"]:
        """Divide this budget in proportion to `weights`. The last part also gets all that `extended` adds."""
        fractions = [weight / sum(weights) for weight in weights[:-1]]
        parts = [
            Budget(
                updates=self.updates and max(1, round(self.updates * fraction)),
                minutes=round(self.minutes * fraction, 6),
            )
            for fraction in fractions
        ]
        updates = extended.updates and max(1, extended.updates - sum(part.updates for part in parts))
        minutes = round(extended.minutes - sum(part.minutes for part in parts), 6)
        return [*parts, Budget(updates=updates, minutes=minutes)]

    def mark_finished(self, checkpoints: Path) -> None:
        write_json(checkpoints / _FINISHED_FILE, serialize(self))

    def is_extension(self, checkpoints: Path) -> bool:
        """Whether the stage has finished under another budget."""
        return (checkpoints / _FINISHED_FILE).exists() and not self.is_finished(checkpoints)

    def is_finished(self, checkpoints: Path) -> bool:
        return (checkpoints / _FINISHED_FILE).exists() and read_json(checkpoints / _FINISHED_FILE) == serialize(self)
