"""What came of a file that was sent to a trial."""

from collections import Counter
from dataclasses import dataclass, field

from reviews.core.display import counted

MAX_CAUSES = 60


@dataclass
class Receipt:
    records: int = 0
    new_encounters: int = 0
    changed_encounters: int = 0
    # By outcome, how many reports of it the file held.
    outcomes: Counter[str] = field(default_factory=Counter)
    # Its encounters whose window has closed, with only a "no" from before that.
    cut_short: int = 0
    # Facts that count only from a late `meta.lastUpdated`. If all do, a server's stamp is hiding the charts.
    updated_later: int = 0
    unread: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        reported = ", ".join(f"{name} for {count:,}" for name, count in self.outcomes.items())
        text = (
            f"{counted(self.records, 'record')} read: {counted(self.new_encounters, 'new encounter')}, "
            f"{self.changed_encounters:,} changed. {f'Outcomes: {reported}' if reported else 'It held no outcome'}."
        )
        if self.cut_short:
            text += (
                f" For {counted(self.cut_short, 'encounter')}, “no” is known only as of a time inside the window. "
                "To settle that, send it with an outcome_time at or after the window's end."
            )
        if self.updated_later:
            text += (
                f" Updated over a day after it was written: {counted(self.updated_later, 'record')}. "
                "The model sees such a record only for decisions after its meta.lastUpdated."
            )
        return f"{text} Not read: {'; '.join(self.not_read)}." if self.unread else text

    @property
    def not_read(self) -> list[str]:
        return [what if count == 1 else f"{what} ({count:,})" for what, count in self.passed_over.items()]

    @property
    def passed_over(self) -> dict[str, int]:
        """By cause, the commonest first."""
        counts = dict(sorted(self.unread.items(), key=lambda item: -item[1])[:MAX_CAUSES])
        rest = self.unread.total() - sum(counts.values())
        return counts | {"other things": rest} if rest else counts
