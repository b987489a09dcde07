"""The disk budget, and the frames that a camera keeps."""

import numpy as np

from beltwatch.inference.images import image_size, read_image
from beltwatch.site.events import RolloutEvent
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.recordings import Recordings
from beltwatch.vision.geometry import halved
from beltwatch.vision.video import Frame
from support.pictures import picture
from support.rig import until


def test_the_disk_budget_spares_what_is_marked_held_or_unsent(tmp_path):
    folder = SiteFolder(tmp_path, max_mb=0.4)
    journal, pictures = folder.journal, folder.pictures
    events = [RolloutEvent(stage="done", model="a", text="x" * 900) for _ in range(300)]
    for index, event in enumerate(events):
        journal.add(
            event, ["mqtt"] * (index == 2), holding=index == 1, mark="true" if index == 0 else None
        )
        pictures.save(event.id, bytes(2000), bytes(8000))
    assert journal.settle(60)
    folder.tidy(held={events[1].id}, seconds=60)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) <= 400_000
    kept = {entry.event.id for entry in journal.find()}
    assert [events[i].id in kept for i in (0, 1, 2, 3, -1)] == [True, True, True, False, True]
    assert [pictures.frame(events[i].id).exists() for i in (0, 1, 3, -1)] == [
        True,
        True,
        False,
        True,
    ]


def test_a_large_cameras_recent_frames_are_halved_and_its_sample_is_not(tmp_path):
    frame, recordings = Frame(picture(0, (1920, 1080)), 0, 0, 1), Recordings(tmp_path)
    recordings.add(frame, shows_running_belt=True)
    [recent], [kept] = recordings.recent, until(lambda: recordings.kept)
    assert (recent.size, image_size(recent.jpeg, "")) == ((1920, 1080), (960, 540))
    assert read_image(kept).shape == (1080, 1920, 3)
    for shrink in range(10):
        assert np.array_equal(frame.halved(shrink), halved(frame.picture, shrink))
