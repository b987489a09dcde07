"""The rows that time whole commands, from a cold start."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

from beltwatch.config.params import editing_params
from beltwatch.data.scan import scan
from beltwatch.processes.programs import run
from speed import peer
from speed.bench import CANDIDATE, PEER_AT_100_EPOCHS, Bench, Row, in_turns, seconds_of

_PEER = [sys.executable, "-m", "speed.peer"]


def _fresh(bench: Bench, name: str, epochs: int, cameras: tuple[str, ...]) -> Path:
    shutil.rmtree(bench.folder / name, ignore_errors=True)
    candidate = {"detector": "cafod", "preset": "fast", "epochs": epochs}
    bench.new_workspace(bench.folder / name, candidate, cameras)
    return bench.folder / name


def training(bench: Bench) -> list[Row]:
    """Ever longer schedules, each from nothing, until one reaches the peer's final figure."""
    record, folder = peer.prepare(bench), _fresh(bench, "training", 1, ("top",))
    for epochs in (8, 16, 32):
        with editing_params(folder / "params.yaml") as params:
            params["candidates"][CANDIDATE]["epochs"] = epochs
        seconds = seconds_of(partial(run, folder, "dvc", "repro", f"export@{CANDIDATE}"))
        score = ["score", f"work/{CANDIDATE}/bundle", f"{bench.frames}/top/val", "--json"]
        map50 = (
            100 * json.loads(run(folder, "beltwatch", *score, "--belt", str(bench.belt)))["map50"]
        )
        if is_reached := map50 >= PEER_AT_100_EPOCHS[0]:
            break
    own = json.loads((folder / f"work/{CANDIDATE}/trained/training.json").read_text())
    epoch = min(metrics["epoch_seconds"] for metrics in own["history"].values())
    rates = (record["frames"] / each for each in (epoch, record["epoch_seconds"]))
    note = f"{map50:.1f} after {epochs} epochs; 100 of the peer's {record['epoch_seconds']:.1f} s"
    work = f"training to mAP50 {PEER_AT_100_EPOCHS[0]} on top/val"
    is_gpu = not own["device"].startswith("CPU")
    return [
        Row(
            work,
            seconds if is_reached else float("inf"),
            100 * record["epoch_seconds"],
            "s",
            4,
            note,
        ),
        Row(
            f"training on {own['device']}",
            next(rates),
            next(rates),
            "frames/s",
            2 if is_gpu else None,
        ),
    ]


def loading(bench: Bench) -> list[Row]:
    frames, folder = peer.repeated_set(bench, 10_000), _fresh(bench, "loading", 1, ())
    assert len(scan(frames).frames) == peer.scan_set(frames) == 10_000
    own, other = in_turns([partial(scan, frames), partial(peer.scan_set, frames)], 3)
    commands = [["beltwatch", "inspect", str(frames), "--json"], [*_PEER, "scan", str(frames)]]
    inspect, whole = in_turns([partial(run, folder, *command) for command in commands], 3)
    add = partial(run, folder, "beltwatch", "add", "camera", str(frames))
    note = f"the first, which decodes, hashes and stores them: {seconds_of(add):.1f} s"
    return [
        Row("loading and checking 10,000 frames", own, other, "s", 2),
        Row("the same as a command: inspect", inspect, whole, "s", 2),
        Row("add, when nothing has changed", in_turns([add], 3)[0], None, "s", 3, note),
    ]


def scoring(bench: Bench) -> list[Row]:
    frames, best = str(peer.repeated_set(bench, 5000)), str(peer.best_export(bench, 320))
    ours = ["beltwatch", "score", str(bench.model), frames, "--belt", str(bench.belt), "--json"]
    works = [
        partial(run, bench.folder, *command) for command in (ours, [*_PEER, "val", best, frames])
    ]
    own, other = in_turns(list(works), 1)
    return [Row("scoring 5,000 frames, bundle to metrics", own, other, "s", 2)]


def starts(bench: Bench) -> list[Row]:
    image, model = str(min(bench.frames.glob("top/val/*.jpg"))), str(bench.model)
    predict = ["predict", model, image, "--belt", str(bench.belt), "--out", "boxes.json"]
    works = [partial(run, bench.folder, "beltwatch", *words) for words in (["--help"], predict)]
    shown, found = in_turns(list(works), 7)
    return [
        Row("beltwatch --help", shown, None, "s", 0.3),
        Row("predict on one image", found, None, "s", 1),
    ]


def prefect(bench: Bench) -> list[Row]:
    """The same short pipeline from nothing, both ways."""
    plain, flowing = (_fresh(bench, name, 1, ("top",)) for name in ("plain", "flowing"))
    for folder in (plain, flowing):
        with editing_params(folder / "params.yaml") as params:
            params["gate"]["min_map50"] = 0
    alone = seconds_of(partial(run, plain, "dvc", "repro"))
    run(flowing, "beltwatch", "up")
    try:
        deployment = ["prefect", "deployment", "run", "train-all", "--watch"]
        with_prefect = seconds_of(partial(run, flowing, *deployment))
    finally:
        run(flowing, "beltwatch", "down")
    note = f"dvc repro takes {alone:.0f} s"
    return [Row("Prefect's addition to a pipeline run", with_prefect - alone, None, "s", 30, note)]
