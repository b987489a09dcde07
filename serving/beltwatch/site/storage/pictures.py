"""Each alarm's pictures, and the disk budget that they share with the events."""

import logging
from pathlib import Path

import numpy as np

from beltwatch.inference.images import shrunk, to_jpeg
from beltwatch.site.events import Corners
from beltwatch.site.storage.journal import Journal
from beltwatch.vision.draw import draw_boxes

_log = logging.getLogger(__name__)
_SHOWN_SIDE = 640
_FRAME_QUALITY = 92


class Pictures:
    """ID.jpg shows the object to people. ID.frame.jpg is the frame as it came, for models."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "pictures"
        self.folder.mkdir(exist_ok=True)
        self.has_failed = False

    def shown(self, event_id: str) -> Path:
        return self.folder / f"{event_id}.jpg"

    def frame(self, event_id: str) -> Path:
        return self.folder / f"{event_id}.frame.jpg"

    def draw_and_save(
        self, event_id: str, frame: np.ndarray, xyxy: Corners, label: str
    ) -> str | None:
        try:
            small = shrunk(frame, _SHOWN_SIDE)
            box = np.array([xyxy]) * small.shape[1] / frame.shape[1]
            shown = to_jpeg(draw_boxes(small, None, box, [label]))
            whole = to_jpeg(frame, _FRAME_QUALITY)
        except Exception:  # an alarm without a picture is still an alarm
            _log.exception("A picture could not be made.")
            return None
        return self.save(event_id, shown, whole)

    def save(self, event_id: str, shown: bytes, frame: bytes) -> str | None:
        """Returns the picture's path under the site's folder and URL; None on a full disk."""
        try:
            self.shown(event_id).write_bytes(shown)
            self.frame(event_id).write_bytes(frame)
        except OSError as error:
            _log.exception("A picture was not saved in %s: %s", self.folder, error.strerror)
            self.remove(event_id)
            self.has_failed = True
            return None
        self.has_failed = False
        return f"pictures/{event_id}.jpg"

    def keep_within(self, max_bytes: float, journal: Journal, outputs: list[str]) -> None:
        """Events may take half. The oldest pictures go, but never a marked or held alarm's."""
        events = journal.path.stat().st_size
        if events > max_bytes / 2:
            journal.forget_oldest(1 + int(events - max_bytes / 2) // 1000, outputs)
        files = [(path.name.partition(".")[0], path.stat()) for path in self.folder.iterdir()]
        excess = journal.path.stat().st_size + sum(stat.st_size for _, stat in files) - max_bytes
        if excess > 0:
            marked = journal.find(mark="true") + journal.find(mark="false")
            kept = {entry.event.id for entry in marked + journal.find(holding=True)}
            for event_id, stat in sorted(files, key=lambda file: file[1].st_mtime):
                if excess > 0 and event_id not in kept:
                    self.remove(event_id)
                    excess -= stat.st_size

    def remove(self, event_id: str) -> None:
        for path in (self.shown(event_id), self.frame(event_id)):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                _log.exception("A picture was not removed from %s: %s", self.folder, error.strerror)
