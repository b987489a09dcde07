"""`make demo`: the whole job on three simulated cameras."""

import json
import sys
from pathlib import Path

from beltwatch.config.params import editing_params
from beltwatch.flows.walkthrough import Walkthrough, post_image
from beltwatch.inference.errors import UserError
from beltwatch.simulate.cameras import POSES


def demo(folder: Path) -> None:
    user = Walkthrough(folder)
    user.do("beltwatch", "simulate", "simulated", "--frames", "600")
    for pose in POSES:
        user.do("beltwatch", "add", pose.name, f"simulated/{pose.name}")
    with editing_params(folder / "params.yaml") as params:
        params["candidates"]["cafod"].update(epochs=8, max_minutes=6)
        params["candidates"]["untrained"] = {"detector": "cafod", "epochs": 0}
        params["gate"].update(min_map50=0.6, critical_classes=["iron_bar"])
    user.run_deployment("train-cafod", "--param", 'candidates=["cafod", "untrained"]')
    print("\n" + (folder / "reports/report.md").read_text("utf-8").partition("## By class")[0])

    user.do(
        "beltwatch", "commission", "models/champion", "simulated/incline.mp4", "--out", "incline"
    )
    frames = sorted(folder.glob("simulated/incline/*/1.jpg"))[:3]
    with user.serving("incline") as url:
        for frame in frames:
            print(f"POST /detect {frame.relative_to(folder)}: {json.dumps(post_image(url, frame))}")
    print(f"""
Done. These figures come from simulated cameras. Where to look:
  {folder}/reports/report.html         the verdict, the scores, and each model's mistakes
  {folder}/work/cafod/detections.jpg   what the model finds on each camera
  {folder}/reports/augment/cafod.jpg   what it trained on
  {folder}/incline/belt-check.jpg      the belt that commissioning found in a video
For Prefect's and MLflow's pages:
  source .venv/bin/activate && cd {folder} && beltwatch up""")


if __name__ == "__main__":
    try:
        demo(Path(sys.argv[1]))
    except UserError as error:
        sys.exit(str(error))
