"""Trains on one simulated camera, and replays video from four that it has never seen.

python benchmarks/site_alarms.py WORKSPACE
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from beltwatch.config.params import editing_params
from beltwatch.demo.walkthrough import Walkthrough
from beltwatch.inference.belt import write_belt
from beltwatch.simulate.scene import FRAME, Pose
from beltwatch.simulate.site import write_clip

# Each with its belt's speed in metres a second.
UNSEEN = {
    Pose("drift", ((640, 90), (0, 60), (0, 430), (640, 400)), 1.0, 8, 0.6, 2.5): 2.5,
    Pose("chute", ((200, 40), (70, 480), (580, 480), (450, 40)), 1.3, 20, 0.7, 3, True): 3.2,
    Pose("shaft", ((540, 470), (440, 50), (190, 50), (100, 470)), 0.7, 5, 0.8, 2.5, True): 3.8,
    Pose("yard", ((20, 110), (620, 70), (630, 440), (10, 380)), 1.6, 12, 0.5, 2): 4.5,
}
CLEAN_MINUTES = 15  # of each camera


def train(user: Walkthrough) -> None:
    user.do("beltwatch", "simulate", "simulated", "--frames", "800")
    for camera in ("overhead", "incline"):
        user.do("beltwatch", "add", camera, f"simulated/{camera}")
    with editing_params(user.folder / "params.yaml") as params:
        params["candidates"] = {"cafod": {"detector": "cafod", "epochs": 10}}
        params["candidates"]["cafod"]["view"] = {"width": 224, "height": 160}
    user.do("dvc", "repro", "gate")


def film(folder: Path) -> None:
    with ProcessPoolExecutor() as pool:
        jobs = []
        for index, (pose, speed) in enumerate(UNSEEN.items()):
            write_belt(folder / pose.name / "belt.json", np.array(pose.belt), "", FRAME)
            clips = {"objects": 0.3} | {f"clean{n}": 0 for n in range(CLEAN_MINUTES)}
            for number, (name, objects) in enumerate(clips.items()):
                path, seed = folder / pose.name / f"{name}.mp4", 100 * index + number + 5000
                jobs.append(
                    pool.submit(
                        write_clip, path, pose, 60 + 30 * bool(objects), speed, objects, seed
                    )
                )
        for job in jobs:
            job.result()


def judge(user: Walkthrough) -> None:
    for pose in UNSEEN:
        user.do("beltwatch", "add-clips", pose.name, f"unseen/{pose.name}")
    user.do("dvc", "repro", "gate")
    report = (user.folder / "reports/report.md").read_text("utf-8")
    print(report[report.index("## Alarms on clips") : report.index("## By class")])


if __name__ == "__main__":
    user = Walkthrough(Path(sys.argv[1]))
    train(user)
    film(user.folder / "unseen")
    judge(user)
