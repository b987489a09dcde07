"""A rollout cannot weaken a site."""

import shutil
import sys

import cv2
import pytest

from beltwatch.inference.belt import read_belt
from beltwatch.inference.bundle import read_manifest
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import to_jpeg
from beltwatch.site.events import MissEvent
from beltwatch.site.settings import load_site
from beltwatch.site.setups import Setup
from beltwatch.site.storage.folder import SiteFolder
from beltwatch.site.storage.overrides import Overrides
from support.commands import call
from support.painted import GREEN, RED, carrying, film, noisy, write_bundle, write_video
from support.rig import Rig, until
from support.rollouts import QUICK, iron_cutout, models, roll_back, roll_out, variant
from support.sites import SmallDisk, damage

SWAPPED = ["wood", "iron_bar"]
WITHOUT_MLFLOW = (  # as an install without the `train` extra
    "import sys; sys.modules['mlflow'] = None; from beltwatch.cli.main import main; exit(main())"
)


@pytest.fixture(scope="module")
def made(made_once):
    """Bundles with different weights, and clips of one belt."""

    def make(folder):
        write_bundle(folder / "old")
        write_bundle(folder / "good", channels=([2, 2], [1]))
        write_bundle(folder / "blind", channels=([0], [0]))
        write_bundle(folder / "all-wood", channels=([0], [1, 2]))
        clear = film(40, 40, carrying())
        write_video(folder / "clear.mp4", clear)
        write_video(folder / "stopped.mp4", noisy(clear[-1], 20))
        loaded = film(40, 40, carrying((50, 120, RED), (800, 120, GREEN)))
        write_video(folder / "objects.mp4", loaded)
        cv2.imwrite(str(folder / "iron.jpg"), loaded[8])

    return made_once("rollouts", make)


def play(rig, clip):
    """The camera takes it up when its loop next begins."""
    shutil.copy(clip, rig.folder / "next.mp4").replace(rig.folder / "clip.mp4")


def write_site(rig, made, rules=None, bounds=None):
    camera = {"source": "clip.mp4", "belt": made / "belt.json", "loop": True}
    rig.write_site(
        model=made / "old",
        rules={"wood": "log"} | (rules or {}),
        cameras={"a": camera},
        rollout=QUICK | (bounds or {}),
    )


def kept_frames(rig):
    return sorted(rig.folder.glob("site.state/cameras/a/*/frames/*.jpg"))


def start(rig, made, clip, frames=22, **site):
    play(rig, made / clip)
    write_site(rig, made, **site)
    rig.watch()
    until(lambda: len(kept_frames(rig)) >= frames, 300)


def start_rollout(rig, model, *options):
    command = ["rollout", model, "--site", "site.yaml", *options]
    return rig.start("rollout", sys.executable, "-c", WITHOUT_MLFLOW, *command)


def waits_for(rig, cause):
    def is_said():
        rollout = rig.status()["rollout"]
        return rollout and rollout.get("waiting") and cause in rollout["text"]

    until(is_said)
    until(lambda: cause in (rig.folder / "rollout.out").read_text())


@pytest.fixture(scope="module")
def quiet_site(made, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("quiet")) as rig:
        start(rig, made, "clear.mp4", frames=40)
        yield rig


@pytest.fixture
def quiet(quiet_site, made):
    """No object has ever passed. Each test leaves it on the site file's model."""
    yield quiet_site
    assert models(quiet_site) == [read_manifest(made / "old").model_id]
    assert not quiet_site.printed(type="alarm")


def test_a_bundles_objects_are_ridden_past_both_models(quiet, made, tmp_path):
    cutouts = [iron_cutout()]
    calls_it_wood = variant(made / "good", tmp_path / "wood", SWAPPED, cutouts=cutouts)
    output = roll_out(quiet, calls_it_wood, status=1)
    assert "ridden objects (iron_bar) on which the old model would stop" in output
    assert "takes 1 for wood, and would only log" in output

    output = roll_out(quiet, variant(made / "good", tmp_path / "good", cutouts=cutouts))
    assert "1 of 1 ridden objects" in output and "untried for wood" in output
    # These carry none, so the running model's are ridden.
    for blind in (made / "blind", variant(made / "good", tmp_path / "deaf", threshold=1)):
        assert "the new one would on 0" in roll_out(quiet, blind, status=1)
    roll_back(quiet)


def test_with_nothing_to_try_a_model_waits_in_shadow(quiet, made):
    command = start_rollout(quiet, made / "blind")
    waits_for(quiet, "waiting for an object to pass a")
    assert quiet.status()["rollout"]["stage"] == "shadow"
    assert "rolled back by hand" in roll_back(quiet)
    assert command.wait(90) == 1
    output = (quiet.folder / "rollout.out").read_text()
    assert "needs a workspace, and beltwatch's `train` extra" in output and "mlflow" not in output


def test_damaged_frames_and_two_sizes_do_not_keep_an_untried_model_out(quiet, made):
    frames = kept_frames(quiet)
    whole = {path: path.read_bytes() for path in frames}
    for path, how in zip(frames[-3:], ["cut", "zeroed", "emptied"], strict=True):
        damage(path, how)
    for path in frames[:19]:  # too few are left of either size
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), (480, 360)))

    output = roll_out(quiet, made / "good", "--accept-untried")
    assert "done: 1 cameras run it; on a it is untried for iron_bar, wood" in output
    [belt] = quiet.folder.glob("site.state/releases/*/a/belt.json")
    assert read_belt(belt).direction == pytest.approx((1, 0), abs=0.1)  # the camera measured it
    roll_back(quiet)
    for path, content in whole.items():
        path.write_bytes(content)


def test_a_rollout_says_what_it_waits_for_and_goes_on_when_an_object_passes(rig, made):
    start(rig, made, "clear.mp4", bounds={"shadow_minutes": 0.1})
    play(rig, made / "stopped.mp4")
    command = start_rollout(rig, made / "good")
    waits_for(rig, "the belt at a stands still")
    play(rig, made / "clear.mp4")
    waits_for(rig, "waiting for an object")
    play(rig, made / "objects.mp4")
    assert command.wait(300) == 0, (rig.folder / "rollout.out").read_text()
    assert models(rig) == [read_manifest(made / "good").model_id]


def test_as_many_alarms_with_fewer_stops_undo_a_live_model(rig, made):
    start(rig, made, "clear.mp4", bounds={"canary_minutes": 10, "alarm_slack": 2})
    command = start_rollout(rig, made / "all-wood", "--accept-untried")
    until(lambda: rig.printed(type="rollout", stage="canary"))
    play(rig, made / "objects.mp4")
    assert command.wait(300) == 1
    assert "raised 0 stops where the old one raised" in rig.status()["rollout"]["text"]


def test_a_reported_miss_counts_where_the_running_model_acts_on_it(rig, made, tmp_path):
    frame = cv2.imread(str(made / "iron.jpg"))
    [found] = Detector(made / "old").detect([frame], [read_belt(made / "belt.json")])
    storage = SiteFolder(tmp_path / "earlier", 100)  # this process keeps its lock
    for box in (found.xyxy[0].tolist(), (500, 300, 560, 360)):  # no model sees the second
        about = {"track": "t", "frame_size": (640, 480), "model": "earlier", "others": []}
        miss = MissEvent(camera="a", label="iron_bar", xyxy=box, **about)
        storage.pictures.save(miss.id, to_jpeg(frame), to_jpeg(frame))
        storage.journal.add(miss, [], mark="true")
    storage.finish(set())
    shutil.copytree(storage.path, rig.folder / "site.state")
    start(rig, made, "clear.mp4")

    output = roll_out(rig, variant(made / "good", tmp_path / "wood", SWAPPED), status=1)
    assert "of 1 reported misses (iron_bar) on which the old model would stop" in output
    output = roll_out(rig, made / "good")
    assert "1 of 2 reported misses (the old one on 1), 1 of 2 ridden objects" in output


def test_actions_are_compared_and_a_new_class_takes_a_rule(rig, made, tmp_path):
    start(rig, made, "objects.mp4", rules={"iron_bar": "stop"})
    calls_it_wood = variant(made / "good", tmp_path / "wood", SWAPPED)
    [iron, *_] = until(lambda: rig.printed(type="alarm", label="iron_bar"))
    assert "unmarked alarms (iron_bar)" in roll_out(rig, calls_it_wood, status=1)
    rig.http.post(f"/api/events/{iron['id']}/mark", json={"mark": "true"}).raise_for_status()
    output = roll_out(rig, calls_it_wood, status=1)
    assert "confirmed alarms (iron_bar)" in output and "for wood, and would only log" in output
    renamed = variant(made / "good", tmp_path / "renamed", ["metal", "wood"])
    assert "no class iron_bar, which has a rule" in roll_out(rig, renamed, status=1)

    output = roll_out(rig, variant(made / "good", tmp_path / "nets", ["iron_bar", "net"]))
    assert "the new class net has no rule yet, so its action is stop" in output
    rig.kill("watch")
    write_site(rig, made, {"net": "warn"})
    rig.watch()
    until(lambda: rig.printed(type="alarm", label="net", action="warn"))
    roll_back(rig)
    rig.kill("watch")
    shutil.rmtree(rig.folder / "site.state/releases")
    rig.watch()  # the rule outlives the model
    rig.kill("watch")
    write_site(rig, made, {"nett": "warn"})
    assert "Did you mean 'net'?" in call(rig.folder, "beltwatch", "watch", "site.yaml", status=1)


def test_a_rollback_on_a_full_disk_changes_nothing(rig, made):
    disk = SmallDisk(rig)
    play(rig, made / "stopped.mp4")
    write_site(rig, made)
    shutil.copytree(made / "good", disk.folder / "releases/000001/a")
    overrides = Overrides(disk.folder)
    setup = Setup("a", load_site(rig.folder / "site.yaml").cameras["a"], disk.folder, overrides)
    with overrides.saving():
        setup.set_releases(("000001/a",))
    old, new = ([read_manifest(made / name).model_id] for name in ("old", "good"))
    rig.watch(disk.program)
    until(lambda: rig.status()["healthy"])

    disk.fill()
    assert "Nothing was changed: the disk is full" in roll_back(rig, status=1)
    assert models(rig) == new
    assert "the disk is full. Make room." in roll_out(rig, made / "blind", status=1)
    disk.make_room()
    roll_back(rig)
    assert models(rig) == old
    rig.kill("watch")
    rig.watch(disk.program)
    assert models(rig) == old
