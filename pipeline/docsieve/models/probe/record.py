"""What became of the unlabelled texts, for `metrics.json` and the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PoolRecord:
    texts: int
    on_topic: int
    """Of those, how many joined the graph."""
    accuracy_without: float
    """Of the probe before it is mixed with the n-grams, on held-out texts."""
    accuracy_with: float | None
    """None if no text was on topic."""
    kept: bool

    def describe(self) -> str:
        if self.accuracy_with is None:
            return f"The probe does not use the {self.texts:,} unlabelled texts: they are unlike the labelled ones."
        return (
            f"The probe {'learned' if self.kept else 'does not learn'} from the {self.on_topic:,} of {self.texts:,} "
            f"unlabelled texts that are on topic. On held-out labels it scores {self.accuracy_with:.1%} with them and "
            f"{self.accuracy_without:.1%} without."
        )
