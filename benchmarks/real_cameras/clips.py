"""The real clips, and `beltwatch watch` on them."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from beltwatch.data.known_clips import Passage, find_clips
from beltwatch.inference.belt import Belt, read_belt, write_belt
from beltwatch.processes.programs import run
from beltwatch.vision.video import VideoFile, VideoWriter

Event = dict[str, Any]
WITHIN_SECONDS = 5
_SLACK_SECONDS = 0.25


@dataclass(frozen=True)
class Watched:
    alarms: list[float]  # seconds into the source
    states: list[tuple[float, str]]

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Watched":
        timed = [event for event in events if event.get("source_seconds") is not None]
        return cls(
            [e["source_seconds"] for e in timed if e["type"] == "alarm" and not e["escalates"]],
            [(e["source_seconds"], e["state"]) for e in timed if e["type"] == "health"],
        )

    @property
    def was_always_ok(self) -> bool:
        return [state for _, state in self.states] == ["ok"]

    def alarms_for(self, passage: Passage) -> int:
        start, end = passage.start - _SLACK_SECONDS / 2, passage.end + _SLACK_SECONDS / 2
        return sum(start <= seconds <= end for seconds in self.alarms)

    def was_unhealthy_for(self, passage: Passage) -> bool:
        ends = [seconds for seconds, _ in self.states[1:]] + [np.inf]
        return any(
            state != "ok" and start <= passage.start + WITHIN_SECONDS and end >= passage.start
            for (start, state), end in zip(self.states, ends, strict=False)
        )

    def row(self, name: str, objects: list[Passage]) -> list[object]:
        missed = [passage for passage in objects if not self.alarms_for(passage)]
        silent = sum(not self.was_unhealthy_for(passage) for passage in missed)
        faults = (f"{state} at {seconds:.1f} s" for seconds, state in self.states if state != "ok")
        alarmed = len(objects) - len(missed)
        return [name, len(objects), alarmed, len(self.alarms) - alarmed, next(faults, "ok"), silent]


class Clips:
    def __init__(self, data: Path, folder: Path) -> None:
        self.source, self.folder = data / "video", folder
        self.truth: dict[str, Any] = json.loads((self.source / "clips.json").read_text())
        self.marker = self.source / "marker-bundle"

    def raw(self, name: str) -> Path:
        return self.source / f"{name}.mp4"

    def ridden(self, name: str, pace: float = 1) -> tuple[Path, list[Passage], Belt]:
        """The clip with `ride.py`'s bars on it."""
        out = self.folder / f"pace-{pace:g}"
        if not out.exists():
            run(
                self.folder,
                sys.executable,
                str(self.source / "ride.py"),
                out.name,
                f"--pace={pace}",
            )
        [clip] = find_clips(out / name)
        return clip.video, clip.objects, read_belt(out / name / "belt.json")

    def altered(
        self,
        video: Path,
        alter: Callable[[np.ndarray, float], np.ndarray],
        seconds: float = np.inf,
        every: int = 1,
        name: str = "altered.mp4",
    ) -> Path:
        source, path = VideoFile(video), self.folder / name
        with VideoWriter(path, source.rate / every) as writer:
            for frame in source:
                if frame.seconds >= seconds:
                    break
                if frame.number % every == 0:
                    writer.write(alter(frame.picture, frame.seconds))
        return path

    def belt_file(self, belt: Belt) -> Path:
        assert belt.size
        write_belt(self.folder / "belt.json", np.array(belt.points), "", belt.size)
        return self.folder / "belt.json"

    def watch(self, video: Path, belt: Belt | None, model: Path | None = None) -> Watched:
        camera = {"source": str(video)} | ({"belt": str(self.belt_file(belt))} if belt else {})
        site = {"model": str(model or self.marker), "cameras": {"camera": camera}}
        (self.folder / "site.yaml").write_text(json.dumps(site))
        lines = run(self.folder, "beltwatch", "watch", "site.yaml").splitlines()
        return Watched.of(map(json.loads, lines))
