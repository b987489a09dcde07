"""`beltwatch commission`."""

from pathlib import Path

from beltwatch.cli.arguments import bundle_folder
from beltwatch.commission.fit import BELT_PICTURE, commission
from beltwatch.common.errors import UserError
from beltwatch.inference.belt import read_belt


def run(model: str, frames: Path, belt: Path | None, out: Path) -> None:
    polygon = read_belt(belt) if belt else None
    report, folder = commission(bundle_folder(model), frames, polygon, out)
    if not report.accepted:
        raise UserError(f"{frames}: {report.text}\nSee {folder / BELT_PICTURE}.")
    print(report.text)
    print(f"Confirm the belt in {folder / BELT_PICTURE}; to correct it, open belt.json in LabelMe.")
    print(f"The frames most worth labelling are in {folder / 'to-label'}.")
    print(f"Next: beltwatch serve {folder}")
