"""Finds the four corners of the belt in whatever polygon a person drew."""

from itertools import combinations

import cv2
import numpy as np

from beltwatch.vision.geometry import UNIT_SQUARE, Direction, Size, polygon_area

_MAX_TAPER = 5.0  # past this ratio of near to far width, the far end would fill the view
_SAME_WAY = np.cos(np.radians(25))


def belt_corners(polygon: np.ndarray, size: Size, travel: Direction | None = None) -> np.ndarray:
    """A convex quadrilateral [4, 2] around the polygon whose first edge runs along the belt.

    It does not depend on the polygon's first point, its direction or points added on its edges.
    Without the belt's measured `travel`, its longest facing sides are taken to run along it.
    """
    hull = _simple_hull(visible_hull(polygon, size))
    edges = np.stack([hull, np.roll(hull, -1, axis=0)], axis=1)  # [E, 2 ends, 2]
    rails = _rails(edges, size, travel)
    if rails is None:
        corners = cv2.boxPoints(cv2.minAreaRect(hull.astype(np.float32))).astype(np.float64)
        vectors = corners[1:3] - corners[:2]
        sides = abs(_unit(vectors) @ travel) if travel else np.linalg.norm(vectors, axis=1)
        corners = np.roll(corners, -int(sides[1] > sides[0]), axis=0)
    elif len(hull) == 4 and not _cut_aslant(edges, rails, size):
        corners = np.roll(hull, -rails[0], axis=0)
    else:
        corners = _square_ends(edges[rails[0]], edges[rails[1]][::-1], hull)
    return _upright(_limit_taper(corners, hull))


def _simple_hull(points: np.ndarray) -> np.ndarray:
    """The convex hull without the corners that hardly change its area, in one fixed order."""
    hull = cv2.convexHull(np.unique(points, axis=0).astype(np.float32))[:, 0].astype(np.float64)
    negligible = 0.012 * polygon_area(hull)
    while len(hull) > 3:
        before, after = np.roll(hull, 1, axis=0) - hull, np.roll(hull, -1, axis=0) - hull
        ears = np.abs(_cross(before, after)) / 2
        if ears.min() > negligible:
            break
        hull = np.delete(hull, ears.argmin(), axis=0)
    return hull


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _on_frame_edge(edges: np.ndarray, size: Size) -> np.ndarray:
    slack = 0.015 * np.array(size)
    return ((edges <= slack).all(axis=1) | (edges >= size - slack).all(axis=1)).any(axis=1)


def _rails(edges: np.ndarray, size: Size, travel: Direction | None) -> tuple[int, int] | None:
    """The two long, facing edges. One on the frame's edge is more likely where the belt leaves."""
    vectors = edges[:, 1] - edges[:, 0]
    lengths = np.linalg.norm(vectors, axis=1) * np.where(_on_frame_edge(edges, size), 0.2, 1)
    directions = _unit(vectors)
    apart = [(a, b) for a, b in combinations(range(len(edges)), 2) if 1 < b - a < len(edges) - 1]
    if travel is None:
        pairs = [(a, b) for a, b in apart if directions[a] @ directions[b] < -0.1]
        return max(pairs, key=lambda pair: lengths[list(pair)].prod(), default=None)

    # Rails close in on each other with distance, so it is the line between them that must agree.
    def agreement(pair: tuple[int, int]) -> float:
        return abs(_unit(directions[pair[0]] - directions[pair[1]]) @ travel)

    along = directions @ travel
    pairs = [(a, b) for a, b in apart if along[a] * along[b] < -0.1]
    if not pairs:
        return None
    best = max(map(agreement, pairs))
    pairs = [pair for pair in pairs if agreement(pair) >= min(best, _SAME_WAY)]
    return max(pairs, key=lambda pair: (lengths * abs(along))[list(pair)].prod())


def _cut_aslant(edges: np.ndarray, rails: tuple[int, int], size: Size) -> bool:
    """Whether the frame cuts an end so far from square that following the cut would shear."""
    directions = _unit(edges[:, 1] - edges[:, 0])
    along = _unit(directions[rails[0]] - directions[rails[1]])
    ends = [rails[0] - 1, rails[0] + 1]
    return bool((_on_frame_edge(edges[ends], size) & (abs(directions[ends] @ along) > 0.5)).any())


def _square_ends(left: np.ndarray, right: np.ndarray, hull: np.ndarray) -> np.ndarray:
    """Extend both rails to ends that are square to the belt and enclose the hull."""
    along = _unit(_unit(left[1] - left[0]) + _unit(right[1] - right[0]))
    reach = np.array([(hull @ along).min(), (hull @ along).max()])

    def extend(rail: np.ndarray) -> np.ndarray:
        step = rail[1] - rail[0]
        return rail[0] + step * ((reach - rail[0] @ along) / (step @ along))[:, None]

    return np.concatenate([extend(left), extend(right)[::-1]])


def _limit_taper(corners: np.ndarray, hull: np.ndarray) -> np.ndarray:
    """Ease towards a plain rectangle where an end is too narrow, or the rails have crossed."""
    along = _unit(_unit(corners[1] - corners[0]) + _unit(corners[2] - corners[3]))
    across = np.array([-along[1], along[0]])
    across *= np.copysign(1, across @ (corners[2:].sum(axis=0) - corners[:2].sum(axis=0)))
    axes = np.array([along, across])
    rectangle = ((hull @ axes.T).min(axis=0) + UNIT_SQUARE * np.ptp(hull @ axes.T, axis=0)) @ axes
    for share in np.linspace(0, 0.95, 20):
        eased = corners + share * (rectangle - corners)
        # Each corner's distance from the camera is inversely as the area opposite it.
        areas = _cross(np.roll(eased, 1, axis=0) - eased, np.roll(eased, -1, axis=0) - eased)
        if (areas * areas[0] > 0).all() and abs(areas).max() <= _MAX_TAPER * abs(areas).min():
            return eased
    return rectangle


def visible_hull(polygon: np.ndarray, size: Size) -> np.ndarray:
    """The part of the polygon's convex hull that is in the frame; empty if there is none."""
    hull = cv2.convexHull(polygon.astype(np.float32))
    if (polygon >= 0).all() and (polygon <= size).all():
        return hull.reshape(-1, 2)
    _, inside = cv2.intersectConvexConvex(hull, (UNIT_SQUARE * size).astype(np.float32))
    return np.empty((0, 2), np.float32) if inside is None else inside.reshape(-1, 2)


def _upright(corners: np.ndarray) -> np.ndarray:
    """Of the four orders with a rail first, the unmirrored one that starts nearest the origin."""
    if _cross(corners[1] - corners[0], corners[3] - corners[0]) < 0:
        corners = corners[::-1]
    return corners if corners[0].sum() <= corners[2].sum() else np.roll(corners, 2, axis=0)
