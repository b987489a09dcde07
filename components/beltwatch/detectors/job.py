"""What every trainer is given, and how it shows progress."""

import io
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from beltwatch.augment.samples import Sample, Samples
from beltwatch.common.sampling import spread
from beltwatch.common.writing import write_whole


@dataclass(frozen=True)
class Job:
    name: str
    samples: Samples
    plan: np.ndarray  # [epochs, steps], from augment.plan
    validation: Samples
    checkpoints: Path  # outlives a kill; training resumes from what it finds here
    on_epoch: Callable[[int, dict[str, float]], None]

    def loader(
        self,
        batch: int,
        device: torch.device,
        epoch: Callable[[], int],
        collate: Callable[[list[Sample]], Any],
    ) -> DataLoader:
        """Each pass over it follows the plan of whichever epoch `epoch()` then names."""
        # On a CPU, the network needs every core.
        workers = min(12, (os.cpu_count() or 1) - 1) if device.type == "cuda" else 0
        return DataLoader(
            _PlannedSamples(self),
            batch,
            sampler=_EpochSteps(self.plan.shape[1], epoch),
            collate_fn=collate,
            num_workers=workers,
            persistent_workers=workers > 0,  # each keeps its cache of frames
        )

    def validation_batches(self, batch: int) -> Iterator[list[Sample]]:
        """A fixed spread of frames: enough for a curve, at a small part of an epoch's cost."""
        chosen = spread(range(len(self.validation)), 48)
        for indices in np.array_split(chosen, math.ceil(len(chosen) / batch)):
            yield [self.validation.plain(int(index)) for index in indices]


class _PlannedSamples(Dataset[Sample]):
    def __init__(self, job: Job) -> None:
        self.samples, self.plan = job.samples, job.plan

    def __len__(self) -> int:
        return self.plan.shape[1]

    def __getitem__(self, epoch_and_step: tuple[int, int]) -> Sample:
        return self.samples.augmented(self.plan[epoch_and_step])


class _EpochSteps(Sampler[tuple[int, int]]):
    def __init__(self, steps: int, epoch: Callable[[], int]) -> None:
        self.steps, self.epoch = steps, epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[int, int]]:
        epoch = self.epoch()
        return ((epoch, step) for step in range(self.steps))


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    """Whole or not at all. torch's own writer would not say that the disk is full."""
    torch.save(state, buffer := io.BytesIO())
    write_whole(path, buffer.getvalue())


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16, as on AVX2, is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class Progress:
    """Prints whole lines, which read the same in a terminal, a log file and Prefect."""

    def __init__(self, name: str, already_done: float = 0) -> None:
        self.name, self.already_done = name, already_done
        self.started = self.printed = time.monotonic()

    def show(self, done: float, text: str, always: bool = False) -> None:
        """`done` is the share of the whole training, 0..1."""
        now = time.monotonic()
        if always or now - self.printed > 60:
            self.printed = now
            left = (now - self.started) * (1 - done) / max(done - self.already_done, 1e-9)
            print(f"{self.name}: {text}, {timedelta(seconds=round(left))} left", flush=True)
