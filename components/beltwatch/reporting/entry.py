"""One model in a comparison."""

from dataclasses import dataclass

from beltwatch.evaluation.gate import Evidence
from beltwatch.evaluation.records import NetworkSummary, Training
from beltwatch.evaluation.scores import Group


@dataclass(frozen=True)
class Entry:
    """The champion and imported predictions have only their evidence."""

    evidence: Evidence
    training: Training | None = None
    network: NetworkSummary | None = None

    @property
    def pooled(self) -> Group:
        return self.evidence.scores.groups["pooled"]

    @property
    def cameras(self) -> dict[str, Group]:
        """Each under a name that says whether the model trained on it."""
        scores, left_out = self.evidence.scores, self.evidence.left_out
        named = {
            f"{name} ({'unseen' if name in scores.unseen_cameras else 'seen'})": group
            for name, group in scores.cameras.items()
        }
        return named | {f"{name} (left out)": group for name, group in left_out.items()}


Entries = dict[str, Entry]
