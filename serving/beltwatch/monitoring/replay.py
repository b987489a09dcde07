"""Plays a video file to a monitor, frame by frame."""

from collections.abc import Iterator
from dataclasses import replace

from beltwatch.monitoring.monitor import Monitor, Outcome
from beltwatch.vision.video import VideoFile


def replay(video: VideoFile, monitor: Monitor) -> Iterator[Outcome]:
    """One outcome for each frame. The last one also has what was still waiting."""
    before = None
    for frame in video:
        if before:
            yield before
        before = monitor.process(frame)
    if before:
        alarms, gap = monitor.finish()
        yield replace(before, alarms=before.alarms + alarms, gap=before.gap or gap)
