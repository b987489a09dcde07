"""Each alarm's pictures, and the disk budget that they share with the events."""

import contextlib
from pathlib import Path

from beltwatch.site.storage.journal import Journal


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

    def save(self, event_id: str, shown: bytes, frame: bytes) -> str | None:
        """Returns the picture's path under the site's folder and URL; None on a full disk."""
        try:
            self.shown(event_id).write_bytes(shown)
            self.frame(event_id).write_bytes(frame)
        except OSError:
            self._remove(event_id)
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
            kept = {event["id"] for event in marked + journal.find(holding=True)}
            for event_id, stat in sorted(files, key=lambda file: file[1].st_mtime):
                if excess > 0 and event_id not in kept:
                    self._remove(event_id)
                    excess -= stat.st_size

    def _remove(self, event_id: str) -> None:
        for path in (self.shown(event_id), self.frame(event_id)):
            with contextlib.suppress(OSError):
                path.unlink()
