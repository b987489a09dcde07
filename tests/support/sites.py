"""A small live site that starts quickly, and the ways in which its storage fails."""

import contextlib
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from pymodbus.client import ModbusTcpClient

from support.rig import until

RELEASED_SITE = Path(__file__).parents[1] / "released/0.2.0/site"
DAMAGES = {
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "emptied": lambda _: b"",
    "half zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
}
_BLOCK, _STOP, _ACKNOWLEDGE = 16, 0, 5


def damage(path, how):
    path.write_bytes(DAMAGES[how](path.read_bytes()))


def write_site(rig, cameras=("belt",), sees_objects=True, **more):
    """Its cameras see an iron bar pass again and again, or else stay silent."""
    source = RELEASED_SITE / "clip.mp4" if sees_objects else f"rtsp://127.0.0.1:{rig.ports['rtsp']}"
    camera = {"source": source, "belt": RELEASED_SITE / "belt.json", "loop": True}
    rig.write_site(
        name="pit",
        model=RELEASED_SITE / "model",
        cameras=dict.fromkeys(cameras, camera),
        modbus={"port": rig.ports["modbus"], "acknowledge": True},
        **more,
    )


def copy_released_folder(rig):
    """As 0.2.0 left it, with one stop held on `belt`."""
    return Path(shutil.copytree(RELEASED_SITE / "site.state", rig.folder / "site.state"))


def held_ids(rig):
    return [stop["id"] for stop in rig.status()["stops"]]


def faults_of(rig):
    status = rig.status()
    assert status["storage_ok"] == (not status["storage_faults"])
    return " ".join(status["storage_faults"])


@contextlib.contextmanager
def _plc(rig):
    plc = ModbusTcpClient("127.0.0.1", port=rig.ports["modbus"])
    until(plc.connect)
    with plc:
        yield plc


def stop_bits(rig, cameras=1):
    """The site's, then each camera's, as a PLC reads them."""
    with _plc(rig) as plc:
        return plc.read_holding_registers(0, count=_BLOCK * (1 + cameras)).registers[_STOP::_BLOCK]


def acknowledge_by_plc(rig, block):
    with _plc(rig) as plc:
        for level in (False, True):
            assert not plc.write_coil(_BLOCK * block + _ACKNOWLEDGE, level).isError()


@contextlib.contextmanager
def locked(database):
    """As by a long search in another program, which keeps every writer out."""
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM events").fetchall()
        yield


class SmallDisk:
    """A file system of 8 MB on the site's folder, which only `program` sees there."""

    def __init__(self, rig):
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
            pytest.skip("This system lets no user mount a file system of their own.")
        self._place = rig.folder / "site.state"
        self._place.mkdir()
        script = "mount -t tmpfs -o size=8m tmpfs site.state && touch mounted && exec sleep 3600"
        holder = rig.start("disk", "unshare", "-rm", "sh", "-c", script)
        until((rig.folder / "mounted").exists)
        self.folder = Path(f"/proc/{holder.pid}/root{self._place}")
        self._inside = f"nsenter -t {holder.pid} -U -m -w --preserve-credentials".split()
        self.program = rig.folder / "beltwatch-on-small-disk"
        self.program.write_text(f'#!/bin/sh\nexec {" ".join(self._inside)} beltwatch "$@"\n')
        self.program.chmod(0o755)

    def fill(self):
        with contextlib.suppress(OSError), (self.folder / "filler").open("ab", 0) as file:
            while True:
                file.write(bytes(4096))

    def make_room(self):
        (self.folder / "filler").unlink()

    def remount(self, option):
        subprocess.run(
            [*self._inside, "mount", "-o", f"remount,bind,{option}", self._place], check=True
        )
