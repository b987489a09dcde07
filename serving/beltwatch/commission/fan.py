"""A belt's streaks and edges meet in one vanishing point. A fan is the lines through that point."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from beltwatch.vision.filters import band, blurred
from beltwatch.vision.geometry import UNIT_SQUARE, Size

_TRIES, _MOST_LINES = 600, 3000
_TOLERANCE = np.radians(2.5)
_NEAREST = 0.2  # of the frame's side: nearer to the vanishing point, a belt is too small to use


@dataclass(frozen=True)
class Fan:
    """Rows are lines through the point. Columns run along them, away from it."""

    point: np.ndarray  # homogeneous, so that parallel lines have one too
    size: Size

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Along and across, at the frame's centre, and one over the point's distance from there."""
        away = np.divide(self.size, 2) * self.point[2] - self.point[:2]
        length = np.linalg.norm(away) + 1e-9
        along = away / length * np.copysign(1, self.point[2])
        return along, np.array([-along[1], along[0]]), max(abs(self.point[2]) / length, 1e-5)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's angle, and each column's distance from the point."""
        along, across, closeness = self._axes
        corners = (UNIT_SQUARE - 0.5) * self.size
        depths = corners @ along + 1 / closeness
        angles = np.arctan2(corners @ across, depths).clip(-1.3, 1.3)
        farthest = np.hypot(corners @ across, depths).max()
        nearest = max(depths.min(), _NEAREST * max(self.size))
        step = 2 / (farthest + nearest)
        return np.arange(angles.min(), angles.max() + step, step), np.arange(nearest, farthest)

    def place(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The points [..., 2] in the frame."""
        along, across, closeness = self._axes
        angles, distances = self._grid
        angle = (angles[0] + rows * (angles[1] - angles[0]))[..., None]
        distance = (distances[0] + columns)[..., None]
        offset = along * (distance * np.cos(angle) - 1 / closeness)
        return np.divide(self.size, 2) + offset + across * distance * np.sin(angle)

    @cached_property
    def places(self) -> np.ndarray:
        rows, columns = (np.arange(len(axis)) for axis in self._grid)
        return self.place(rows[:, None], columns[None, :]).astype(np.float32)

    @cached_property
    def in_frame(self) -> np.ndarray:
        return np.all((self.places >= 0) & (self.places <= self.size), axis=2)

    @property
    def distances(self) -> np.ndarray:
        return self._grid[1]

    def unfold(self, picture: np.ndarray) -> np.ndarray:
        return cv2.remap(
            picture, self.places - 0.5, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )


def likely_fans(pictures: list[np.ndarray], count: int) -> list[Fan]:
    """The points where most of the pictures' straight lines meet, best first."""
    height, width = pictures[0].shape[:2]
    found = [_line_pieces(picture) for picture in pictures]
    places, normals, weights = (np.concatenate(each) for each in zip(*found, strict=True))
    rng = np.random.default_rng(0)
    if len(weights) < 50:
        return []
    chosen = rng.choice(len(weights), _MOST_LINES, p=weights / weights.sum())
    scale = max(width, height)
    places, normals = (places[chosen] - (width / 2, height / 2)) / scale, normals[chosen]
    lines = np.c_[normals, -(places * normals).sum(axis=1)]

    def distances(points: np.ndarray) -> np.ndarray:
        towards = points[:, None, :2] - places * points[:, None, 2:]
        return np.linalg.norm(towards, axis=2) + 1e-9

    def agreement(points: np.ndarray) -> np.ndarray:
        return np.exp(-((points @ lines.T / distances(points) / _TOLERANCE) ** 2) / 2)

    tries = np.cross(*lines[rng.integers(len(lines), size=(2, _TRIES))])
    # A belt's end is not in the middle of the picture.
    tries = tries[np.linalg.norm(tries[:, :2], axis=1) > 0.15 * np.abs(tries[:, 2]) + 1e-9]
    agreements, unexplained, fans = agreement(tries), np.ones(len(lines)), []
    for _ in range(count if len(tries) else 0):
        point = tries[(agreements @ unexplained).argmax()][None]
        for _ in range(8):
            weighted = lines * (agreement(point) ** 0.5 / distances(point)).T
            point = np.linalg.eigh(weighted.T @ weighted)[1].T[:1]
        unexplained *= 1 - 0.8 * agreement(point)[0]
        x, y, w = point[0]
        fans.append(
            Fan(
                np.array([x * scale + w * width / 2, y * scale + w * height / 2, w]),
                (width, height),
            )
        )
    return fans


def _line_pieces(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the picture runs one way only. A faint streak counts as much as a bright caption."""
    detail = band(picture, 0.8, 4)
    x, y = (np.atleast_3d(cv2.Scharr(detail, cv2.CV_32F, *axis) / 32) for axis in ((1, 0), (0, 1)))
    xx, xy, yy = (blurred((a * b).mean(axis=2), 4)[::2, ::2] for a, b in ((x, x), (x, y), (y, y)))
    straightness = np.hypot(xx - yy, 2 * xy) / (xx + yy + 0.003)
    rows, columns = np.nonzero(straightness > 0.6)
    angles = np.arctan2(2 * xy, xx - yy)[rows, columns] / 2
    places = 2 * np.c_[columns, rows] + 0.5
    return (
        places,
        np.c_[np.cos(angles), np.sin(angles)],
        straightness[rows, columns].astype(float) ** 4,
    )
