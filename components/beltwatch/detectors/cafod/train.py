"""CAFOD's training loop. It needs none of the pipeline's tools, so it runs on a bare image."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from beltwatch.augment.samples import Sample
from beltwatch.common.errors import UserError
from beltwatch.config.schema import Cafod
from beltwatch.detectors.cafod.edge import EdgeNetwork
from beltwatch.detectors.cafod.guesses import Targets
from beltwatch.detectors.cafod.loss import off_belt_share
from beltwatch.detectors.cafod.network import QueryNetwork
from beltwatch.detectors.job import Job, Progress, has_fast_bfloat16, pick_device, save_checkpoint


def build(settings: Cafod, classes: int, pretrained: bool = False) -> QueryNetwork:
    if settings.preset != "paper":
        return EdgeNetwork(settings, classes, pretrained)
    from beltwatch.detectors.cafod.paper import PaperNetwork  # transformers takes seconds to import

    return PaperNetwork(settings, classes, pretrained)


def to_tensors(samples: list[Sample], device: torch.device) -> tuple[Tensor, Targets]:
    def tensor(values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=device)

    size = samples[0].picture.shape[1::-1]
    corners = max(len(sample.belt) for sample in samples)
    belts = [np.pad(s.belt, ((0, corners - len(s.belt)), (0, 0)), "edge") for s in samples]
    targets = Targets(
        xyxy=[tensor(sample.xyxy / np.tile(size, 2)) for sample in samples],
        class_ids=[torch.as_tensor(sample.class_ids, device=device) for sample in samples],
        belts=tensor(np.stack(belts) / size),
    )
    return torch.as_tensor(np.stack([s.picture for s in samples]), device=device), targets


def rate_factor(done: float) -> float:
    """A short warm-up, a plateau, then a straight line down."""
    return min((done + 1e-3) / 0.03, 1, 0.02 + (1 - done) / 0.6)


class Trainer:
    """Holds all that a checkpoint must restore."""

    def __init__(self, job: Job, settings: Cafod) -> None:
        self.job, self.settings, self.device = job, settings, pick_device()
        self.checkpoint = job.checkpoints / "last.pt"
        self.epoch, self.step, self.seconds = 0, 0, 0.0
        self.steps_in_all = job.plan.shape[0] * math.ceil(job.plan.shape[1] / settings.batch)
        torch.manual_seed(job.samples.settings.seed)
        classes = len(job.samples.frames.classes)
        self.network = build(settings, classes, pretrained=not self.checkpoint.exists())
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), fused=True)
        self.loader = job.loader(settings.batch, self.device, lambda: self.epoch, list)
        if self.checkpoint.exists():
            self._restore()

    @property
    def done(self) -> float:
        """The share of the schedule behind us: by steps, or by the clock if that runs out first."""
        by_clock = self.seconds / 60 / (self.settings.max_minutes or math.inf)
        return min(1.0, max(self.step / self.steps_in_all, by_clock)) if self.steps_in_all else 1.0

    def run(self) -> None:
        progress = Progress(self.job.name, self.done)
        while self.done < 1:
            label = f"epoch {self.epoch + 1}/{len(self.job.plan)} on {self.device.type}"
            history = defaultdict(list)
            for terms in self._steps():
                for name, value in terms.items():
                    history[name].append(value)
                progress.show(self.done, label)
            metrics = {f"train/{name}": float(np.mean(values)) for name, values in history.items()}
            self.epoch += 1
            self.job.on_epoch(self.epoch, metrics | {"val/loss": self._validation_loss()})
            self._save()
            progress.show(self.done, f"{label}, loss {metrics['train/loss']:.3f}", always=True)

    def _steps(self) -> Iterator[dict[str, float]]:
        self.network.train()
        last = time.monotonic()
        for samples in self.loader:
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor(self.done)
            terms = self._measure(samples)
            if not terms["loss"].isfinite():
                raise UserError(
                    f"{self.job.name}: the loss is not a number in epoch {self.epoch + 1}. "
                    "Lower its learning_rate in params.yaml."
                )
            self.optimiser.zero_grad()
            terms["loss"].backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
            self.optimiser.step()
            self.step += 1
            now = time.monotonic()
            self.seconds, last = self.seconds + now - last, now
            yield {name: value.item() for name, value in terms.items()}
            if self.done == 1:
                return

    def _measure(self, samples: list[Sample]) -> dict[str, Tensor]:
        pictures, targets = to_tensors(samples, self.device)
        with torch.autocast(self.device.type, torch.bfloat16, has_fast_bfloat16(self.device)):
            guesses = self.network.guess(pictures)
        terms = self.network.objective.terms(guesses, targets)
        total = torch.stack(list(terms.values())).sum()
        return terms | {"loss": total, "off_belt_share": off_belt_share(guesses, targets)}

    @torch.no_grad()
    def _validation_loss(self) -> float:
        self.network.eval()
        batches = self.job.validation_batches(self.settings.batch)
        return float(np.mean([self._measure(batch)["loss"].item() for batch in batches]))

    def _parameter_groups(self) -> list[dict]:
        groups = defaultdict(list)
        for name, parameter in self.network.named_parameters():
            decay = self.network.weight_decay if parameter.ndim > 1 else 0
            groups[self.network.rate_share(name), decay].append(parameter)
        return [
            {"params": params, "peak_lr": rate * self.settings.learning_rate, "weight_decay": decay}
            for (rate, decay), params in groups.items()
        ]

    def _save(self) -> None:
        state = {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "position": (self.epoch, self.step, self.seconds),
        }
        save_checkpoint(state, self.checkpoint)

    def _restore(self) -> None:
        state = torch.load(self.checkpoint, self.device, weights_only=True)
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.epoch, self.step, self.seconds = state["position"]
        print(f"{self.job.name}: resuming after epoch {self.epoch}", flush=True)


@dataclass
class CafodFamily:
    settings: Cafod
    licence = "Trained by beltwatch; the backbone's ImageNet weights keep their own licence"

    def train(self, job: Job, weights: Path) -> None:
        trainer = Trainer(job, self.settings)
        trainer.run()
        save_checkpoint(trainer.network.cpu().state_dict(), weights)

    def load(self, classes: int, weights: Path | None) -> QueryNetwork:
        network = build(self.settings, classes)
        if weights:
            network.load_state_dict(torch.load(weights, "cpu", weights_only=True))
        return network.eval()
