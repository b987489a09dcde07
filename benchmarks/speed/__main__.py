import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from beltwatch.cli.quiet import keep_quiet
from beltwatch.common.errors import UserError
from speed import commands, frames, peer, serving
from speed.bench import CAMERAS, PEER_AT_100_EPOCHS, Bench

MEASURES = {
    measure.__name__: measure
    for measure in (
        *(frames.latency, serving.http, serving.cameras, commands.training, commands.loading),
        *(commands.scoring, frames.batches, commands.starts, commands.prefect),
    )
}


def alone(measure: Callable[[Bench], Any], bench: Bench) -> Any:
    """In a process of its own, since Ultralytics changes OpenCV, Pillow and torch."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, bench).result()


def show(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-epochs", type=int, default=3)
    parser.add_argument("--rows", nargs="*", choices=MEASURES)
    options = parser.parse_args()
    keep_quiet()
    os.environ["CI"] = "true"  # the one variable that turns OpenVINO's telemetry off
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
    )
    bench = Bench(options.folder.resolve(), options.peer_epochs)
    bench.prepare(options.data.resolve())
    record = alone(peer.prepare, bench)

    accuracy = {"beltwatch, preset fast": bench.map50()}
    accuracy |= {
        f"peer at {n}, after {bench.peer_epochs} epochs": record[str(n)] for n in peer.SIZES
    }
    accuracy["peer at 320 after 100 epochs: a reference, not measured here"] = list(
        PEER_AT_100_EPOCHS
    )
    print()
    show("test mAP50", *CAMERAS)
    show(*["---"] * 4)
    for name, figures in accuracy.items():
        show(name, *(f"{figure:.1f}" for figure in figures))
    print(f"\nOn {len(serving.CORES)} cores:\n")
    show("work", "beltwatch", "peer", "ratio", "target", "note")
    show(*["---"] * 6)
    for name in options.rows or MEASURES:
        for row in alone(MEASURES[name], bench):
            show(*row.cells)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
