"""Reads what the ingest stage wrote."""

import hashlib

from beltwatch.common.files import read_json
from beltwatch.config.workspace import Workspace
from beltwatch.data.frames import FrameSet


def read_set(workspace: Workspace, split: str) -> FrameSet:
    return read_json(FrameSet, workspace.frame_set(split))


def hash_of_test_set(workspace: Workspace) -> str:
    return hashlib.sha256(workspace.frame_set("test").read_bytes()).hexdigest()[:16]
