"""`beltwatch add-clips`."""

import shutil
from pathlib import Path

from filelock import FileLock

from beltwatch.common.files import write_json
from beltwatch.common.writing import whole_file
from beltwatch.config.workspace import Workspace
from beltwatch.data.known_clips import Passages, find_clips
from beltwatch.data.store import camera_names, check_camera_name, read_camera
from beltwatch.inference.belt import polygon_in, read_belt, write_belt
from beltwatch.inference.bundle import BELT_FILE, checksum
from beltwatch.monitoring.monitor import check_motion
from beltwatch.processes.programs import run
from beltwatch.vision.geometry import Size
from beltwatch.vision.video import VideoFile


def add_clips(camera: str, path: Path, belt: Path | None) -> None:
    workspace, clips = Workspace.find(), find_clips(path)
    check_camera_name(camera)
    folder = workspace.clips / camera
    files = [belt] if belt else [f / BELT_FILE for f in (path, folder) if (f / BELT_FILE).exists()]
    polygon = read_belt(files[0]) if files else None
    if polygon is None and camera in camera_names(workspace.cameras):
        polygon = read_camera(workspace.cameras / camera).belt
    sizes = [size for clip in clips for size in _read_through(clip.video)]
    outlines = [polygon_in(polygon, size) for size in sizes]  # fails unless it fits them all
    if polygon:
        check_motion(polygon, VideoFile(clips[0].video), clips[0].video)

    with FileLock(workspace.local / "add.lock"):
        folder.mkdir(parents=True, exist_ok=True)
        for clip in clips:  # by content, so that the same clip is corrected and no other replaced
            stored = folder / f"{checksum(clip.video)[:16]}{clip.video.suffix.lower()}"
            write_json(stored.with_suffix(".json"), Passages(objects=clip.objects), indent=None)
            if not stored.exists():
                with clip.video.open("rb") as video, whole_file(stored) as copy:
                    shutil.copyfileobj(video, copy)
        if polygon:
            write_belt(folder / BELT_FILE, outlines[0], "", sizes[0], polygon.direction)
        run(workspace.home, "dvc", "--wait-for-lock", "add", "--quiet", f"clips/{camera}")
    objects = sum(len(clip.objects) for clip in clips)
    clean = sum(not clip.objects for clip in clips)
    print(f"Added {len(clips)} clips of {camera}: {objects} objects, and {clean} of a clean belt.")
    if polygon is None:
        print("It has no belt polygon, so its whole frame counts as belt. Give one with --belt.")


def _read_through(path: Path) -> list[Size]:
    """The sizes of its frames. Damage shows now, and not when a model is judged."""
    video = VideoFile(path)
    sizes = list(dict.fromkeys(frame.size for frame in video))
    if video.note:
        print(f"{path}: {video.note}")
    return sizes
