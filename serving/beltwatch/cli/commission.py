"""`beltwatch commission`."""

from pathlib import Path

from beltwatch.cli.arguments import bundle_folder
from beltwatch.commission.fit import BELT_PICTURE, commission
from beltwatch.common.errors import UserError
from beltwatch.inference.belt import read_belt


def run(model: str | None, frames: Path, belt: Path | None, out: Path) -> None:
    polygon = read_belt(belt) if belt else None
    survey, folder = commission(bundle_folder(model) if model else None, frames, polygon, out)
    if not survey.accepted:
        raise UserError(f"{frames}: {survey.text}\nSee {folder / BELT_PICTURE}.")
    print(survey.text)
    print(f"Confirm the belt in {folder / BELT_PICTURE}; to correct it, open belt.json in LabelMe.")
    if model:
        print(f"The frames most worth labelling are in {folder / 'to-label'}.")
        print(f"Next: beltwatch serve {folder}")
    else:
        print(f"Once there is a model: beltwatch commission MODEL {folder} --out {folder}")
