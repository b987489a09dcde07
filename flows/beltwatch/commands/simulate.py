"""`beltwatch simulate`."""

from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.simulate.cameras import write_cameras


def simulate(folder: Path, template: str, frames: int) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Give a new folder.")
    for camera in write_cameras(folder, frames, template == "sorting"):
        print(f"Wrote the simulated camera {camera}")
