"""One camera's frames are all read with the same bit depth."""

import cv2
import numpy as np
import pytest

from beltwatch.config.schema import Split
from beltwatch.data.ingest import ingest
from beltwatch.data.scan import scan
from beltwatch.data.store import add_frames
from beltwatch.inference.images import BitDepth, decode_image
from support.pictures import picture

DARK = np.full((120, 160), 4000, np.uint16)


@pytest.mark.parametrize(("scale", "level"), [(257, 4000 >> 8), (16, 4000 >> 4)])
def test_a_stored_frame_has_its_cameras_depth(tmp_path, scale, level):
    folder = tmp_path / "frames"
    folder.mkdir()
    for number, name in enumerate("abcdefghijkl"):
        pixels = picture(number)[..., 0].astype(np.uint16) * scale if number else DARK
        cv2.imwrite(str(folder / f"{name}.png"), pixels)
        (folder / f"{name}.txt").write_text("0 .3 .3 .4 .4")
    cameras = tmp_path / "cameras"
    add_frames(cameras, "one", scan(folder), None, Split())
    (cameras / "one.dvc").touch()
    frames = [frame for each in ingest(cameras, ["one"]).values() for frame in each.frames]
    [dark] = [frame for frame in frames if frame.name == "a.png"]
    assert (dark.read(cameras) == level).all()


def test_frames_that_come_one_by_one_keep_to_16_bits():
    depth = BitDepth()
    bright, dark = (cv2.imencode(".png", pixels)[1].tobytes() for pixels in (DARK * 16, DARK))
    assert decode_image(bright, "bright", depth=depth).max() == 250
    assert decode_image(dark, "dark", depth=depth).max() == 15
