"""What the old model and the new one each do about the same object, and which does less."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from beltwatch.monitoring.rules import ACTIONS, Action, Rules, action_for

_RECALL_OF_UNMARKED = 0.5  # some of those may have been false


class Source(StrEnum):
    """How the site knows of an object."""

    CONFIRMED = "confirmed alarms"
    MISSED = "reported misses"
    UNMARKED = "unmarked alarms"
    RIDDEN = "ridden objects"


@dataclass(frozen=True)
class Response:
    action: Action | None = None  # None if the object went unseen
    label: str = ""
    length_mm: float | None = None

    @property
    def strength(self) -> int:
        return ACTIONS.index(self.action) if self.action else -1

    def reaches(self, action: Action) -> bool:
        return self.strength >= ACTIONS.index(action)


def strongest(responses: Iterable[Response]) -> Response:
    return max(responses, key=lambda response: response.strength, default=Response())


@dataclass(frozen=True)
class Case:
    """One object, shown to both models under one camera's rules."""

    source: Source
    label: str
    due: Action  # by those rules
    old: Response
    new: Response

    @classmethod
    def of(cls, source: Source, label: str, rules: Rules, old: Response, new: Response) -> "Case":
        due = action_for(rules, label, old.length_mm or new.length_mm)
        return cls(source, label, due, old, new)

    @property
    def owed(self) -> Action | None:
        """What the site would lose: the old model's action, unless that goes beyond the rules."""
        return self.due if self.old.reaches(self.due) else self.old.action

    @property
    def is_lost(self) -> bool:
        return self.owed is not None and not self.new.reaches(self.owed)


def weakness(cases: Sequence[Case], min_recall: float, excused: int) -> str | None:
    """By class and action, so that much wood does not make up for a little iron.

    So many unmarked alarms of a class may be lost as are `excused`.
    """
    groups = defaultdict[tuple[Source, str, Action], list[Case]](list)
    for case in cases:
        if case.owed:
            groups[case.source, case.label, case.owed].append(case)
    for (source, label, action), group in groups.items():
        lost = [case for case in group if case.is_lost]
        least, remedy = min_recall, ""
        if source is Source.UNMARKED:
            if (Source.CONFIRMED, label, action) in groups or len(lost) <= excused:
                continue
            least, remedy = _RECALL_OF_UNMARKED, " If they were false, mark them so."
        kept = len(group) - len(lost)
        if kept < least * len(group):
            return (
                f"of {len(group)} {source} ({label}) on which the old model would {action}, the "
                f"new one would on {kept}, and {least:.0%} are needed.{_instead(lost)}{remedy}"
            )
    return None


def summary(cases: Sequence[Case]) -> str:
    parts = []
    for source in Source:
        if own := [case for case in cases if case.source is source]:
            new = sum(case.new.reaches(case.due) for case in own)
            old = sum(case.old.reaches(case.due) for case in own)
            parts.append(f"{new} of {len(own)} {source} (the old one on {old})")
    if not parts:
        return "there is no object to try the new model on"
    return f"the new model acts by the rules on {', '.join(parts)}"


def _instead(lost: list[Case]) -> str:
    seen = Counter((case.new.label, case.new.action) for case in lost if case.new.action)
    return "".join(
        f" It takes {count} for {label}, and would only {action}."
        for (label, action), count in seen.items()
    )
