"""What an ingest tells its user."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class IngestReport:
    """What was understood of a folder, and what became of its images."""

    layout: str
    unlabelled: str
    notes: list[str]
    problems: list[str]  # one for each file that was skipped
    conflicts: list[str] = field(default_factory=list)  # each with the way to settle it
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    left_out: int = 0  # guesses that no one has edited; those of stored images are also unchanged
    splits: Counter[str] = field(default_factory=Counter)
    class_pixels: Counter[str] = field(default_factory=Counter)

    def __repr__(self) -> str:
        total = self.class_pixels.total()
        shares = [
            f"{name} {100 * pixels / total:.3g}%"
            for name, pixels in self.class_pixels.most_common()
        ]
        splits = ", ".join(f"{count} {split}" for split, count in self.splits.most_common())
        return "\n".join(
            [
                f"Layout: {self.layout}",
                f"Images: {splits or 'none'} ({self.added} new, {self.updated} changed, "
                f"{self.unchanged} already stored, {len(self.problems)} skipped)",
                f"Classes ({len(shares)}): {', '.join(shares)}",
                f"Unlabelled: {self.unlabelled}",
                *self.notes,
                *(f"Conflict in {conflict}" for conflict in self.conflicts),
            ]
        )
