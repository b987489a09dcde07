"""The papers' studies. Each turns a workspace's candidates into the rows of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from beltwatch.config.presets import PAPER_AUGMENTATION, STOCK_YOLOV5S, merged

Rows = dict[str, dict[str, Any]]  # candidates, as params.yaml spells them
CAFOD_MODULES = ("mvda", "cfp", "cbal", "vfl")
_WHOLE_FRAME = {"mode": "frame", "width": 320, "height": 320}


def _first(candidates: Rows, detector: str) -> dict[str, Any]:
    own = (settings for settings in candidates.values() if settings["detector"] == detector)
    return next(own, {"detector": detector})


def _cafod_ablation(candidates: Rows) -> Rows:
    """Whole frames and none of our augmentation or filtering, which would do the modules' work."""
    base = _first(candidates, "cafod")
    is_whole = base.get("preset") == "paper" or base.get("view", {}).get("mode") == "frame"
    as_in_paper = {
        "view": ({} if is_whole else _WHOLE_FRAME) | {"mode": "frame", "even_light": False},
        "augment": PAPER_AUGMENTATION,
        "belt_filter": False,
    }
    return {
        name: merged(base, as_in_paper, {m: i < count for i, m in enumerate(CAFOD_MODULES)})
        for count, name in enumerate(["A", "B", "C", "D", "CAFOD"])
    }


def _light_rows(changes: Rows) -> Callable[[Rows], Rows]:
    def rows(candidates: Rows) -> Rows:
        base = _first(candidates, "light-yolo")
        return {name: merged(base, change) for name, change in changes.items()}

    return rows


_B = STOCK_YOLOV5S | {"frelu": True}
_C = _B | {"small_head": True}
_D = _C | {"scheme": 14}
_E = _D | {"attention": "eca"}
_ATTENTIONS = (None, "eca", "ca", "cbam", "gam")


@dataclass(frozen=True)
class Study:
    title: str
    rows: Callable[[Rows], Rows] = dict
    trains_on_every_camera: bool = False
    takes_imported: bool = False


STUDIES = {
    "cross-camera": Study("Across cameras (CAFOD, Table 2)", takes_imported=True),
    "same-camera": Study(
        "On the training cameras (CAFOD, Table 3)", trains_on_every_camera=True, takes_imported=True
    ),
    "ablation": Study("CAFOD's modules (Tables 4 and 5)", _cafod_ablation),
    "light-ablation": Study(
        "The light YOLO's steps (Table 6)",
        _light_rows({"A": STOCK_YOLOV5S, "B": _B, "C": _C, "D": _D, "E": _E}),
    ),
    "light-schemes": Study(
        "The light YOLO's schemes (Table 4)",
        _light_rows({f"scheme-{number}": _C | {"scheme": number} for number in range(1, 16)}),
    ),
    "light-attention": Study(
        "The light YOLO's attentions (Table 5)",
        _light_rows({a or "none": _D | {"attention": a} for a in _ATTENTIONS}),
    ),
    "cost": Study("Cost (CAFOD, Table 6; the light YOLO, Table 7)"),
}
