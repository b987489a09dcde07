"""Records in MLflow which model version each camera of a site runs."""

from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel

from beltwatch.common.errors import UserError
from beltwatch.common.files import validate
from beltwatch.config.workspace import Workspace
from beltwatch.inference.bundle import read_manifest
from beltwatch.site.settings import Name
from beltwatch.tracking.registry import MODEL_NAME, download
from beltwatch.tracking.runs import Runs


class _Receipt(BaseModel):
    format_version: Literal[1]
    site: Name
    time: AwareDatetime
    cameras: dict[Name, str]  # each one's model id


def record_receipt(content: Any, source: Path) -> None:
    """As a run, and as the tag `site.NAME` on each version that the site runs."""
    receipt = validate(_Receipt, content, source, "Make it again with `beltwatch receipt --out`.")
    workspace = Workspace.find()
    runs, tag, time = Runs(workspace), f"site.{receipt.site}", receipt.time.timestamp()
    if runs.search(f"tags.site = '{receipt.site}' and metrics.receipt_time > {time}"):
        raise UserError(f"{source}: MLflow already holds a newer receipt from {receipt.site}.")
    versions = dict.fromkeys(receipt.cameras, "not in the registry")
    registered = runs.client.search_model_versions(f"name = '{MODEL_NAME}'")
    for version in sorted(registered, key=lambda version: -int(version.version)):
        bundle = download(workspace, f"models:/{MODEL_NAME}/{version.version}")
        own = read_manifest(bundle).identity
        cameras = [
            name
            for name, model in receipt.cameras.items()
            if model == own and not versions[name].isdigit()
        ]
        versions |= dict.fromkeys(cameras, str(version.version))
        if cameras:
            runs.client.set_model_version_tag(MODEL_NAME, version.version, tag, ", ".join(cameras))
        elif tag in version.tags:
            runs.client.delete_model_version_tag(MODEL_NAME, version.version, tag)
    run_id = runs.start(f"site {receipt.site}", {"site": receipt.site})
    runs.log(run_id, {"receipt_time": time}, params={"camera": versions})
    runs.client.log_dict(run_id, content, "receipt.json")
    runs.client.set_terminated(run_id)
    print(
        f"Recorded in MLflow: {'; '.join(f'{name}, version {v}' for name, v in versions.items())}"
    )
