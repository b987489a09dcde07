"""The stage that turns the stored cameras into the train, val and test sets."""

from beltwatch.common.files import write_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.ingest import ingest as read_cameras


def ingest(workspace: Workspace) -> None:
    sets = read_cameras(workspace.cameras, workspace.params.data.train_cameras)
    for split, frames in sets.items():
        write_json(workspace.frame_set(split), frames, indent=None)
        counts = (f"{c} {len(frames.of_cameras([c]).frames)}" for c in frames.cameras)
        print(f"{split} frames: {', '.join(counts)}")
    if untaught := sorted(set(sets["test"].classes) - set(sets["train"].classes)):
        print(f"No training frame holds {', '.join(untaught)}: these will count as missed.")
