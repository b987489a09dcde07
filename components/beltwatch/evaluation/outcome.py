"""What the gate decided."""

from dataclasses import dataclass

from beltwatch.inference.bundle import Verdict


@dataclass(frozen=True)
class Outcome:
    """What reports/verdict.json holds."""

    verdicts: dict[str, Verdict]
    winner: str | None  # the best candidate that was not refused
    promoted: bool
    champion_version: str | None
    mlflow_run_id: str

    @property
    def status(self) -> str:
        return self.verdicts[self.winner].status if self.winner else "refused"

    @property
    def headline(self) -> str:
        version = f"version {self.champion_version}"
        standing = f"The champion stays {version}." if self.champion_version else "No champion yet."
        if self.winner is None:
            return f"REFUSED: no candidate passed the gate, and nothing is packaged. {standing}"
        status = self.status.upper()
        if self.promoted:
            return f"{status}: {self.winner} is now models:/beltwatch@champion ({version})."
        return f"{status}: {self.winner} is not clearly better than the champion. {standing}"

    @property
    def text(self) -> str:
        lines = [self.headline]
        for name, verdict in self.verdicts.items():
            lines += [f"- {name}: {verdict.status}", *(f"  - {r}" for r in verdict.reasons)]
        return "\n".join(lines)
