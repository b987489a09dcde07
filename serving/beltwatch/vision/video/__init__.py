"""Reads and writes video. All use of FFmpeg, through PyAV, is in this package."""

from beltwatch.vision.video.files import VIDEO_SUFFIXES, VideoFile
from beltwatch.vision.video.frame import Frame
from beltwatch.vision.video.writer import VideoWriter

__all__ = ["VIDEO_SUFFIXES", "Frame", "VideoFile", "VideoWriter"]
