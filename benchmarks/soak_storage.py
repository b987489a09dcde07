"""The soak's storage: a long history that is searched and pruned, then damaged files."""

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
import psutil

from beltwatch.common.yaml_file import parse_yaml
from rig import Rig, until
from soak_losses import Operator, more_alarms

_PRUNED_SHARE = 0.4
_SEARCHES = [{"label": "none such"}, {"mark": "true"}, {"until": "2000-01-01T00:00:00Z"}]


def restart_with_history(rig: Rig, count: int) -> None:
    """Copies of a real alarm, and a budget that the oldest of them do not fit."""
    alarm = rig.printed(type="alarm")[-1]
    rig.kill("watch")

    def rows() -> Iterator[tuple[str, ...]]:
        for _ in range(count):
            copy = alarm | {"id": str(uuid4())}
            yield copy["id"], copy["time"], copy["camera"], json.dumps(copy)

    with _database(rig) as db, db:
        db.execute("PRAGMA cache_size = -200000")
        db.executemany("INSERT INTO events VALUES (NULL, ?, ?, 'alarm', ?, ?, 0, NULL)", rows())
    budget = 2 * (1 - _PRUNED_SHARE) * _megabytes(rig)  # events may take half
    site_file = rig.folder / "site.yaml"
    rig.write_site(
        **parse_yaml(site_file.read_bytes(), site_file) | {"storage": {"max_mb": budget}}
    )
    began = time.monotonic()
    rig.watch()
    until(lambda: rig.status()["healthy"])
    print(f"{count} events stored; healthy {time.monotonic() - began:.0f} s after the start")


@contextlib.contextmanager
def searching(rig: Rig) -> Iterator[None]:
    """Two consoles go through the whole history without a pause."""
    done = threading.Event()
    seconds: list[float] = []
    failures: list[str] = []
    faults: set[str] = set()

    def search() -> None:
        while not done.is_set():
            filters = _SEARCHES[len(seconds) % len(_SEARCHES)]
            answer = rig.http.get("/api/events", params=filters, timeout=300)
            seconds.append(answer.elapsed.total_seconds())
            if not answer.is_success:
                failures.append(answer.text)
            faults.update(rig.status()["storage_faults"])

    before = _megabytes(rig)
    consoles = [threading.Thread(target=search, daemon=True) for _ in range(2)]
    for console in consoles:
        console.start()
    yield
    done.set()
    for console in consoles:
        console.join()
    print(f"{len(seconds)} searches: median {np.median(seconds):.1f} s; failed: {len(failures)}")
    print(f"pruned from {before:.0f} to {_megabytes(rig):.0f} MB; faults: {sorted(faults)}")


def damaged_files(rig: Rig, operator: Operator) -> None:
    """Each time the process is killed first, with stops held."""
    folder = rig.folder / "site.state"
    (folder / "choices.json").write_text(json.dumps({"cameras": {}, "format_version": 1}))
    damages: list[tuple[str, Callable[[Path], None]]] = [
        ("events.db", _zero_in_the_middle),
        ("events.db", _cut),
        ("events.db", _zero),
        ("events.db", _empty),
        ("choices.json", _cut),
        ("surroundings.npz", _zero),
        ("stops.json.gz", _zero),
    ]
    for name, damage in damages:
        rig.kill("watch")
        damage(next(folder.rglob(name)))
        _restart(rig, operator, f"{name}, {damage.__name__.replace('_', ' ').strip()}", name)
        for aside in folder.glob("*.damaged-*"):
            aside.unlink()
        until(lambda: rig.status()["storage_ok"])

    with _database(rig) as db:
        db.execute("BEGIN EXCLUSIVE")
        more_alarms(rig)
        rig.kill("watch")
        _restart(rig, operator, "events.db, locked by another program", "locked")
    until(lambda: rig.status()["storage_ok"])

    unlimited = psutil.RLIM_INFINITY
    rig.processes["watch"].rlimit(psutil.RLIMIT_FSIZE, (0, unlimited))
    until(lambda: not rig.status()["storage_ok"])
    more_alarms(rig)
    rig.processes["watch"].rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: rig.status()["storage_ok"])
    print("every write refused: reported, and alarms went on")


def _restart(rig: Rig, operator: Operator, what: str, reported_as: str) -> None:
    began = time.monotonic()
    rig.watch()
    operator.check_plc()
    until(lambda: rig.status()["healthy"])
    healthy = time.monotonic() - began
    until(lambda: reported_as in " ".join(rig.status()["storage_faults"]), 300, pause=0.5)
    print(f"{what}: healthy after {healthy:.0f} s, reported by {time.monotonic() - began:.0f} s")
    more_alarms(rig)


def _database(rig: Rig) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(rig.folder / "site.state/events.db", timeout=60))


def _megabytes(rig: Rig) -> float:
    return (rig.folder / "site.state/events.db").stat().st_size / 1e6


def _zero_in_the_middle(path: Path) -> None:
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size // 2)
        file.write(bytes(size // 10))


def _cut(path: Path) -> None:
    os.truncate(path, path.stat().st_size // 2)


def _zero(path: Path) -> None:
    path.write_bytes(bytes(path.stat().st_size))


def _empty(path: Path) -> None:
    path.write_bytes(b"")
