"""The stage that trains again without each training camera, and scores on that camera."""

import shutil

from beltwatch.augment.plan import make_plan
from beltwatch.common.errors import UserError
from beltwatch.common.files import write_json
from beltwatch.config.workspace import Work, Workspace
from beltwatch.data.sets import read_set
from beltwatch.evaluation.scores import Group, score_bundle
from beltwatch.inference.detector import Detector


def leave_out(workspace: Workspace, name: str) -> None:
    is_wanted = workspace.params.proof.leave_one_camera_out
    scores = _left_out_scores(workspace, name) if is_wanted else {}
    write_json(workspace.work(name).folds, scores, indent=None)


def _left_out_scores(workspace: Workspace, name: str) -> dict[str, Group]:
    # These import torch, which takes seconds that a workspace without this proof is spared.
    from beltwatch.packaging.bundles import export_bundle
    from beltwatch.stages.train import train_on

    candidate = workspace.params.candidate(name)
    train_set, val_set, test_set = (read_set(workspace, s) for s in ("train", "val", "test"))
    if len(train_set.cameras) < 2:
        raise UserError(
            "params.yaml, proof.leave_one_camera_out: needs two or more data.train_cameras."
        )
    scores: dict[str, Group] = {}
    checkpoints = []
    for camera in train_set.cameras:
        others = [other for other in train_set.cameras if other != camera]
        sets = train_set.of_cameras(others), val_set.of_cameras(others)
        plan = make_plan(sets[0], candidate.augment, candidate.view.size, candidate.epochs)
        work = Work(workspace.local / "left-out" / name)
        checkpoints.append(train_on(workspace, name, f"{name} without {camera}", *sets, plan, work))
        export_bundle(workspace, name, *sets, work)
        detector = Detector(work.bundle, threads=1)
        scores |= score_bundle(detector, test_set.of_cameras([camera]), workspace.cameras).cameras
    for folder in [*checkpoints, work.folder]:  # only now: after a kill, finished folds are skipped
        shutil.rmtree(folder)
    return scores
