"""`make demo`: the whole job on three simulated cameras."""

import json
import sys
from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.config.params import editing_params
from beltwatch.demo.walkthrough import Walkthrough, post_image
from beltwatch.simulate.cameras import POSES
from beltwatch.simulate.site import site_file


def demo(folder: Path) -> None:
    user = Walkthrough(folder)
    user.do("beltwatch", "simulate", "simulated", "--frames", "600")
    for pose in POSES:
        user.do("beltwatch", "add", pose.name, f"simulated/{pose.name}")
    user.do("beltwatch", "add-clips", "incline", "simulated/clips/incline")
    with editing_params(folder / "params.yaml") as params:
        params["candidates"]["cafod"].update(epochs=8, max_minutes=6)
        params["candidates"]["untrained"] = {"detector": "cafod", "epochs": 0}
        params["gate"].update(
            min_map50=0.6,
            critical_classes=["iron_bar"],
            max_missed_share=0.2,
            max_false_alarms_per_hour=250,
        )
    user.run_deployment("train-cafod", "--param", 'candidates=["cafod", "untrained"]')
    print("\n" + (folder / "reports/report.md").read_text("utf-8").partition("## By class")[0])

    user.do(
        "beltwatch", "commission", "models/champion", "simulated/incline.mp4", "--out", "incline"
    )
    frames = sorted(folder.glob("simulated/incline/*/1.jpg"))[:3]
    with user.serving("incline") as url:
        for frame in frames:
            print(f"POST /detect {frame.relative_to(folder)}: {json.dumps(post_image(url, frame))}")
    cameras = {
        p.name: (f"simulated/clips/{p.name}/objects.mp4", f"simulated/{p.name}/belt.json")
        for p in POSES
    }
    (folder / "site.yaml").write_text(site_file("models/champion", cameras))
    print(f"""
Done. These figures come from simulated cameras. Where to look:
  {folder}/reports/report.html         the verdict, the scores, and each model's mistakes
  {folder}/work/cafod/detections.jpg   what the model finds on each camera
  {folder}/reports/augment/cafod.jpg   what it trained on
  {folder}/incline/belt-check.jpg      the belt that commissioning found in a video
For Prefect's and MLflow's pages:
  source .venv/bin/activate && cd {folder} && beltwatch up
To watch a simulated site, with its console at http://127.0.0.1:3000:
  .venv/bin/beltwatch watch {folder}/site.yaml""")


if __name__ == "__main__":
    try:
        demo(Path(sys.argv[1]))
    except UserError as error:
        sys.exit(str(error))
