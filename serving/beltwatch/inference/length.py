"""An object's length. Its box alone cannot tell a round lump from a bar that lies diagonally."""

import numpy as np

from beltwatch.vision.filters import blurred
from beltwatch.vision.geometry import homography, warp_image, warp_points

_SIDE = 48  # pixels across the strip that is cut along a diagonal
_ALONG, _ACROSS = 0.85, 0.7  # of the diagonal, that the strip covers
_STRAIGHTER = 1.8  # times the straight edge along one diagonal must outdo the other's
_OTHER_SIDE = 0.3  # of that edge's step must be undone by a second edge beside it
_LEAST_EDGE = 3.0  # grey levels a pixel


def length_of(picture: np.ndarray, box: np.ndarray, to_picture: np.ndarray) -> float:
    """`box` is on the flat belt, and `to_picture` maps that into the picture."""
    size = box[2:] - box[:2]
    longest, diagonal = float(size.max()), float(np.hypot(*size))
    weaker, stronger = sorted(
        (_edges_along(picture, box, to_picture, slope) for slope in (1, -1)),
        key=lambda edges: float(np.linalg.norm(edges, axis=1).max()),
    )
    strength = np.linalg.norm(stronger, axis=1)
    if strength.max() < max(_STRAIGHTER * np.linalg.norm(weaker, axis=1).max(), _LEAST_EDGE):
        return longest
    first = int(strength.argmax())
    second = int((stronger @ stronger[first]).argmin())
    if stronger[second] @ stronger[first] > -_OTHER_SIDE * strength[first] ** 2:
        return longest
    # A wide plank's corners reach the box's sides before its ends reach the box's corners.
    half_width = min(abs(edge + 0.5 - _SIDE / 2) for edge in (first, second)) / _SIDE * _ACROSS
    return max(longest, diagonal * (1 - 2 * half_width * 2 * size.prod() / diagonal**2))


def _edges_along(
    picture: np.ndarray, box: np.ndarray, to_picture: np.ndarray, slope: int
) -> np.ndarray:
    """For each line beside a diagonal, the step in colour [lines, 3] along all of its length."""
    centre, half = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2 * (1, slope)
    along, across = _ALONG * half, _ACROSS * np.array([-half[1], half[0]])
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    corners = warp_points(centre + signs @ [along, across], to_picture)
    strip = warp_image(picture, homography(corners, (signs + 1) * _SIDE), (2 * _SIDE, 2 * _SIDE))
    smooth = blurred(strip.astype(np.float32), 1.5)[::2, ::2]
    # A lump fills the middle of a diagonal. Only something long also reaches both of its ends.
    quarters = np.median(np.gradient(smooth, axis=0).reshape(_SIDE, 4, -1, 3), axis=2)
    return quarters.min(axis=1).clip(min=0) + quarters.max(axis=1).clip(max=0)
