"""`beltwatch import`."""

from pathlib import Path

from beltwatch.common.errors import UserError
from beltwatch.common.files import write_json
from beltwatch.common.names import check_model_name, class_key, unknown_name
from beltwatch.config.workspace import Workspace
from beltwatch.data.scan import scan
from beltwatch.data.store import camera_names, read_camera
from beltwatch.evaluation.imported import Imported, read_imported, read_results


def import_predictions(name: str, results: Path, annotations: Path, trained_on: list[str]) -> None:
    workspace = Workspace.find()
    check_model_name(name, "NAME")
    cameras = {c: read_camera(workspace.cameras / c) for c in camera_names(workspace.cameras)}
    for camera in trained_on:
        if camera not in cameras:
            raise UserError(f"--trained-on: {unknown_name(camera, cameras)}")
    guesses = read_results(results, annotations, scan(annotations.absolute()))
    records = [record for camera in cameras.values() for record in camera.records]
    known = {record.sha256 for record in records} & set(guesses)
    if not known:
        raise UserError(
            f"{annotations}: none of its images is a frame of this workspace. Predict on the very "
            "files that `beltwatch add` was given; resized or saved again, they no longer match."
        )
    labels = {class_key(box.label) for record in records for box in record.frame.boxes or ()}
    if strange := {
        g[0] for frame in guesses.values() for g in frame if class_key(g[0]) not in labels
    }:
        raise UserError(
            f"{results}: no frame here is labelled with {', '.join(sorted(strange))}. Check that "
            f"its category ids are those of {annotations.name}."
        )

    path = workspace.imported / f"{name}.json"
    imported = (
        read_imported(path) if path.exists() else Imported(workspace.params.data.train_cameras)
    )
    imported.trained_on = trained_on or imported.trained_on
    imported.frames |= {sha256: guesses[sha256] for sha256 in sorted(known)}
    write_json(path, imported, indent=None)
    boxes = sum(len(guesses[sha256]) for sha256 in known)
    print(f"Imported {boxes} boxes on {len(known)} frames into {path.relative_to(workspace.home)}.")
    if len(known) < len(guesses):
        print(f"{len(guesses) - len(known)} images are in no camera here, and were left out.")
    print(f"{name} counts as trained on {', '.join(imported.trained_on)}. Next: dvc repro")
