"""Ultralytics' own trainer, fed from the augmentation plan."""

import os
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchvision.ops import box_convert
from ultralytics.engine.trainer import BaseTrainer
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.nn.tasks import torch_safe_load
from ultralytics.utils import SETTINGS

from beltwatch.augment.samples import Sample
from beltwatch.common.errors import UserError
from beltwatch.common.sampling import spread
from beltwatch.common.writing import write_whole
from beltwatch.config.schema import LightYolo, Yolo
from beltwatch.detectors.job import Job, Progress, has_fast_bfloat16, pick_device, save_checkpoint
from beltwatch.detectors.yolo.light import attention, blocks, head
from beltwatch.detectors.yolo.light import model as light_model
from beltwatch.detectors.yolo.light.model import architecture
from beltwatch.detectors.yolo.network import Bundled, build, to_input


def collate(samples: list[Sample]) -> dict[str, torch.Tensor]:
    """A batch as Ultralytics' losses read it."""
    size = np.tile(samples[0].picture.shape[1::-1], 2)
    xyxy = torch.tensor(np.concatenate([sample.xyxy for sample in samples]) / size).float()
    owners = np.repeat(range(len(samples)), [len(sample.xyxy) for sample in samples])
    return {
        "img": to_input(torch.as_tensor(np.stack([sample.picture for sample in samples]))),
        "cls": torch.tensor(np.concatenate([s.class_ids for s in samples])).float()[:, None],
        "bboxes": box_convert(xyxy, "xyxy", "cxcywh"),
        "batch_idx": torch.tensor(owners).float(),
    }


class PlannedTrainer(DetectionTrainer):
    """Keeps the stock losses, optimiser and schedule; replaces the data and the scoring."""

    ema: Any
    tloss: Any
    metrics: Any

    def __init__(self, job: Job, settings: Yolo | LightYolo, overrides: dict[str, Any]) -> None:
        self.job, self.settings = job, settings
        super().__init__(overrides=overrides)
        self.add_callback("on_train_start", PlannedTrainer._start_progress)
        self.add_callback("on_train_batch_end", PlannedTrainer._show_progress)

    def get_dataset(self) -> dict[str, Any]:
        names = dict(enumerate(self.job.samples.frames.classes))
        return {"train": "", "val": "", "names": names, "nc": len(names), "channels": 3}

    def get_dataloader(
        self, dataset_path: str, batch_size: int = 16, rank: int = 0, mode: str = "train"
    ) -> DataLoader:
        return self.job.loader(batch_size, self.device, lambda: self.epoch, collate)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        if isinstance(self.settings, LightYolo):
            samples = self.job.samples
            xyxy = np.vstack([samples.plain(i).xyxy for i in spread(range(len(samples)), 1000)])
            cfg = architecture(self.settings, xyxy[:, 2:] - xyxy[:, :2])
        model = build(cfg, self.data["nc"])
        if weights:
            model.load(weights, verbose=False)
        return model.to(memory_format=torch.channels_last)  # as the pictures are

    def _build_train_pipeline(self) -> None:
        BaseTrainer._build_train_pipeline(self)  # the detection one wants label files

    @torch.no_grad()
    def validate(self) -> tuple[dict[str, float], float]:
        """Only a loss for the curve: the exported bundle is what gets scored."""
        batches = map(collate, self.job.validation_batches(self.batch_size))
        losses = [self.ema.ema.loss(self.preprocess_batch(batch))[1] for batch in batches]
        loss = float(np.mean([float(sum(terms.values())) for terms in losses]))
        return {"val/loss": loss}, -loss

    def save_model(self) -> bool:
        terms = {f"train/{name}": float(value) for name, value in self.tloss.items()}
        total = sum(terms.values())
        metrics = {"train/loss": total, "val/loss": self.metrics["val/loss"]}
        self.job.on_epoch(self.epoch + 1, terms | metrics)
        super().save_model()
        # Ultralytics writes last.pt in place, and a kill could cut it short.
        write_whole(self.job.checkpoints / "resume.pt", self.last.read_bytes())
        self.progress.show((self.epoch + 1) / self.epochs, f"{self._label}, loss {total:.3f}", True)
        return True

    def _handle_nan_recovery(self, epoch: int) -> bool:
        """Ultralytics would repeat the epoch, and the plan would repeat the cause."""
        if not np.isfinite([float(value) for value in self.tloss.values()]).all():
            raise UserError(
                f"{self.job.name}: the loss is not a number in epoch {epoch + 1}. "
                "In params.yaml, give it a lower `ultralytics: {lr0: ...}` and name its optimizer."
            )
        return False

    def final_eval(self) -> None:
        """Nothing: the evaluate stage scores the bundle."""

    @property
    def _label(self) -> str:
        return f"epoch {self.epoch + 1}/{self.epochs} on {self.device.type}"

    def _start_progress(self) -> None:
        self.progress = Progress(self.job.name, self.start_epoch / self.epochs)
        self.batches_done = self.start_epoch * len(self.train_loader)
        if self.start_epoch:
            print(f"{self.job.name}: resuming after epoch {self.start_epoch}", flush=True)
        torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))  # Ultralytics leaves a core idle

    def _show_progress(self) -> None:
        self.batches_done += 1
        self.progress.show(self.batches_done / len(self.train_loader) / self.epochs, self._label)


def _train(job: Job, settings: Yolo | LightYolo, weights: Path) -> None:
    SETTINGS.update({name: False for name, value in SETTINGS.items() if value is True})
    own = [vars(module).values() for module in (attention, blocks, head, light_model)]
    torch.serialization.add_safe_globals(
        [
            kind
            for kind in chain(*own)
            if isinstance(kind, type) and issubclass(kind, torch.nn.Module)
        ]
    )
    device, checkpoint = pick_device(), job.checkpoints / "resume.pt"

    def saved() -> dict[str, Any]:
        return torch_safe_load(checkpoint)[0]

    overrides = {
        "nbs": settings.batch,  # step on every batch: belt data sets are small
        **settings.ultralytics,
        "model": settings.model if isinstance(settings, Yolo) else "light.yaml",
        "epochs": len(job.plan),
        "batch": settings.batch,
        "imgsz": max(settings.view.size),
        "device": "0" if device.type == "cuda" else "cpu",
        # Ultralytics checks float16 by downloading a model; bfloat16 needs no check.
        "amp": "bf16" if device.type == "cuda" and has_fast_bfloat16(device) else False,
        "seed": job.samples.settings.seed,
        "resume": str(checkpoint) if checkpoint.exists() else False,
        "project": str(job.checkpoints),
        "exist_ok": True,
        "plots": False,
        "close_mosaic": 0,
        "patience": 0,
    }
    if not checkpoint.exists() or saved()["epoch"] + 1 < len(job.plan):
        try:
            PlannedTrainer(job, settings, overrides).train()
        except (SyntaxError, TypeError, FileNotFoundError, ConnectionError) as error:
            raise UserError(f"params.yaml, candidates.{job.name}: {error}") from error
    model = saved()["ema"]
    save_checkpoint({"architecture": model.yaml, "weights": model.state_dict()}, weights)


@dataclass
class YoloFamily:
    settings: Yolo | LightYolo
    licence = "AGPL-3.0 (trained with Ultralytics)"

    def train(self, job: Job, weights: Path) -> None:
        _train(job, self.settings, weights)

    def load(self, classes: int, weights: Path | None) -> Bundled:
        settings = self.settings
        if weights:
            saved = torch.load(weights, "cpu", weights_only=True)
            model = build(saved["architecture"], classes)
            model.load_state_dict(saved["weights"])
        elif isinstance(settings, Yolo):
            model = build(str(Path(settings.model).with_suffix(".yaml")), classes)
        else:
            model = build(architecture(settings, np.empty((0, 2))), classes)
        if isinstance(settings, LightYolo):  # the paper counts parameters with batch norms folded
            model.eval().fuse(verbose=False)
        return Bundled(model).eval()
