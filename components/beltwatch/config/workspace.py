"""Where things lie in a workspace. dvc.yaml names the same paths."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from beltwatch.common.errors import UserError

if TYPE_CHECKING:
    from beltwatch.config.params import Params

FLOAT = "float"


@dataclass(frozen=True)
class Work:
    """One candidate's intermediate results."""

    folder: Path

    plan = property(lambda self: self.folder / "plan.npy")
    trained = property(lambda self: self.folder / "trained")
    weights = property(lambda self: self.trained / "weights.pt")
    training = property(lambda self: self.trained / "training.json")
    bundle = property(lambda self: self.folder / "bundle")
    float_bundle = property(lambda self: self.bundle / FLOAT)  # of an INT8 candidate
    scores = property(lambda self: self.folder / "scores.json")
    detections = property(lambda self: self.folder / "detections.jpg")
    folds = property(lambda self: self.folder / "folds.json")
    network_summary = property(lambda self: self.folder / "anatomy.json")


def _is_workspace(folder: Path) -> bool:
    return (folder / "params.yaml").is_file() and (folder / "dvc.yaml").is_file()


class Workspace:
    """A study is a workspace inside another, its `home`, whose cameras and MLflow it shares."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        is_study = self.root.parent.name == "studies" and _is_workspace(self.root.parents[1])
        self.study = self.root.name if is_study else None
        self.home = self.root.parents[1] if is_study else self.root
        self.studies = self.home / "studies"
        self.clips = self.home / "clips"
        self.imported = self.home / "imported"
        self.params_file = self.root / "params.yaml"
        self.cameras = self.home / "cameras"
        self.models = self.root / "models"
        self.champion = self.models / "champion"
        self.reports = self.root / "reports"
        self.outcome = self.reports / "verdict.json"
        self.artifacts = self.home / "mlartifacts"
        self.dist = self.root / "dist"
        self.local = self.root / ".beltwatch"  # this machine's state, outside git and DVC
        self.open_run = self.local / "open-run"
        self.judged_cameras = self.local / "judged-cameras"

    @classmethod
    def find(cls) -> "Workspace":
        for folder in [Path.cwd(), *Path.cwd().parents]:
            if _is_workspace(folder):
                return cls(folder)
        raise UserError(
            f"{Path.cwd()} is not in a workspace. Change to one, or run `beltwatch init DIR`."
        )

    @cached_property
    def params(self) -> "Params":
        from beltwatch.config.params import load_params  # half a second that `check` can skip

        return load_params(self.params_file)

    def frame_set(self, split: str) -> Path:
        return self.root / "data" / f"{split}.json"

    def checkpoints(self, candidate: str, recipe: str) -> Path:
        """Outside the stage's outputs, because DVC deletes those."""
        return self.local / "checkpoints" / f"{candidate}-{recipe}"

    def work(self, candidate: str) -> Work:
        return Work(self.root / "work" / candidate)
