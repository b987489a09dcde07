"""The `commission-camera` flow: `beltwatch commission`, logged in MLflow."""

from dataclasses import asdict
from pathlib import Path

from prefect import flow
from prefect.states import Completed, Failed, State

from beltwatch.cli.arguments import bundle_folder
from beltwatch.commission.fit import BELT_PICTURE, SURVEY_FILE, commission
from beltwatch.config.workspace import Workspace
from beltwatch.inference.belt import read_belt
from beltwatch.tracking.runs import Runs


@flow(name="commission")
def commission_camera(
    workspace: str,
    frames: str,
    out: str,
    model: str = "models:/beltwatch@champion",
    belt: str | None = None,
) -> State:
    """Fit a new camera. Relative paths start at the workspace, where the worker runs."""
    polygon = read_belt(Path(belt)) if belt else None
    survey, folder = commission(bundle_folder(model), Path(frames), polygon, Path(out))
    runs = Runs(Workspace(Path(workspace)))
    verdict = "accepted" if survey.accepted else "refused"
    run_id = runs.start(f"commission {Path(out).name}", {"verdict": verdict})
    measured = {name: value for name, value in asdict(survey.quality).items() if value is not None}
    params = {"model": model, "model_id": survey.model_id, "frames": frames, "belt": belt}
    runs.log(run_id, measured, params=params, tags={"mlflow.note.content": survey.text})
    for name in (SURVEY_FILE, BELT_PICTURE):
        runs.client.log_artifact(run_id, str(folder / name))
    runs.client.set_terminated(run_id, "FINISHED" if survey.accepted else "FAILED")
    if survey.accepted:
        return Completed(message=survey.text)
    return Failed(name="Refused", message=survey.text)
