"""What real cameras and real sites add to a clean rendering, and the video that results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from beltwatch.simulate.scene import FRAME, Pose
from beltwatch.vision.video import VideoWriter

RATE = 10  # frames a second
_RAMP_SECONDS = 0.8  # in which a belt stops or starts
_NOISE_LIMIT, _NOISE_KEPT = 3, 0.4  # a change within so many deviations is mostly smoothed away
Span = tuple[float, float]  # seconds


@dataclass(frozen=True)
class Traits:
    denoised: bool = True
    clock: bool = True
    rollers: bool = False  # turning beside the belt
    passer_by: Span | None = None  # who walks along beside the belt
    crf: int = 20  # H.264's loss: higher is coarser


def travel_of(seconds: float, step: float, stops: Iterable[Span] = ()) -> np.ndarray:
    """For each frame, the texture pixels that the belt has travelled, at `step` a frame."""
    times = np.arange(round(seconds * RATE)) / RATE
    pace = np.ones_like(times)
    for start, end in stops:
        pace *= (np.maximum(start - times, times - end) / _RAMP_SECONDS).clip(0, 1)
    return np.round(step * (np.cumsum(pace) - pace[0])).astype(int)


def recorded(pictures: Iterable[np.ndarray], pose: Pose, traits: Traits) -> Iterator[np.ndarray]:
    smooth = None
    for index, picture in enumerate(pictures):
        seconds = index / RATE
        if traits.rollers:
            _draw_rollers(picture, pose, seconds)
        if traits.passer_by and traits.passer_by[0] <= seconds < traits.passer_by[1]:
            _draw_person(picture, pose, np.interp(seconds, traits.passer_by, (0, 1)), seconds)
        if traits.denoised:
            smooth = _denoise(picture, smooth, pose.noise)
            picture = smooth.copy()
        if traits.clock:
            text = f"06:{int(seconds) // 60:02}:{int(seconds) % 60:02}"
            corner = (FRAME[0] - 150, FRAME[1] - 18)
            cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
        yield picture


def write_recording(path: Path, pictures: Iterable[np.ndarray], pose: Pose, traits: Traits) -> None:
    with VideoWriter(path, RATE, traits.crf) as video:
        for picture in recorded(pictures, pose, traits):
            video.write(picture)


def _denoise(picture: np.ndarray, before: np.ndarray | None, noise: float) -> np.ndarray:
    """As cameras do: over time, wherever nothing seems to move."""
    if before is None:
        return picture
    change = cv2.cvtColor(cv2.absdiff(picture, before), cv2.COLOR_BGR2GRAY)
    is_noise = cv2.blur(change, (5, 5)) < _NOISE_LIMIT * noise / 2
    smoothed = cv2.addWeighted(picture, _NOISE_KEPT, before, 1 - _NOISE_KEPT, 0)
    return cv2.copyTo(smoothed, is_noise.view(np.uint8), picture)


def _beside(pose: Pose, along: float, distance: float) -> np.ndarray:
    """A point outside the belt's first edge; `distance` is in belt widths."""
    belt = np.array(pose.belt, float)
    edge = belt[0] + along * (belt[1] - belt[0])
    return edge + distance * (edge - (belt[3] + along * (belt[2] - belt[3])))


def _draw_rollers(picture: np.ndarray, pose: Pose, seconds: float) -> None:
    for along in (0.2, 0.5, 0.8):
        centre = _beside(pose, along, 0.1)
        spoke = 18 * np.array([np.cos(9 * seconds + along), np.sin(9 * seconds + along)])
        middle, *ends = np.array([centre, centre - spoke, centre + spoke], int).tolist()
        cv2.circle(picture, middle, 20, (150, 150, 150), -1)
        cv2.line(picture, ends[0], ends[1], (30, 30, 30), 7)


def _draw_person(picture: np.ndarray, pose: Pose, along: float, seconds: float) -> None:
    x, y = _beside(pose, along, 0.14).astype(int).tolist()
    stride = round(16 * np.sin(7 * seconds))
    for foot in (x - stride, x + stride):
        cv2.line(picture, (x, y + 30), (foot, y + 95), (60, 45, 30), 15)
    cv2.ellipse(picture, (x, y), (26, 48), 0, 0, 360, (20, 120, 240), -1)
    cv2.line(picture, (x - 25, y), (x + 25, y), (235, 235, 235), 6)
    cv2.circle(picture, (x, y - 60), 15, (230, 230, 230), -1)
