"""Builds a YOLO network, and gives it a bundle's inputs and outputs."""

from typing import Any

from torch import Tensor
from torch.utils.hooks import RemovableHandle
from torchvision.ops import box_convert
from ultralytics.nn.tasks import BaseModel, DetectionModel, RTDETRDetectionModel, yaml_model_load

from beltwatch.common.errors import UserError
from beltwatch.detectors.contract import Network
from beltwatch.detectors.yolo.light.model import LightModel

_BOXES_AND_MORE = ("Segment", "Pose", "OBB")


def build(architecture: str | dict[str, Any], classes: int) -> BaseModel:
    layers = yaml_model_load(architecture) if isinstance(architecture, str) else architecture
    if "attention" in layers:
        return LightModel(layers, classes)
    head = layers["head"][-1]
    if head[2].startswith(_BOXES_AND_MORE):  # frames are labelled with boxes alone
        head[2:] = ["Detect", ["nc"]]
    if head[2] not in ("Detect", "v10Detect", "RTDETRDecoder"):
        raise UserError(f"params.yaml: this model's head is {head[2]}. Name one that finds boxes.")
    kind = RTDETRDetectionModel if head[2] == "RTDETRDecoder" else DetectionModel
    return kind(layers, nc=classes, verbose=False)


def to_input(pictures: Tensor) -> Tensor:
    """8-bit BGR [B, H, W, 3] -> RGB [B, 3, H, W], still 0..255"""
    return pictures.permute(0, 3, 1, 2).flip(1).float()


class Bundled(Network):
    """Boxes [B, N, 4] in pixels and scores [B, N, classes]; the detector merges overlaps."""

    def __init__(self, model: BaseModel) -> None:
        super().__init__()
        self.model = model.float().eval()

    def record_features(self, features: list[Tensor]) -> RemovableHandle:
        *_, head = self.model.get_submodule("model").children()
        return head.register_forward_hook(lambda _, given, __: features.extend(given[0]))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        decoded, raw = self.model(to_input(pictures) / 255)
        if isinstance(self.model, RTDETRDetectionModel):
            height, width = pictures.shape[1:3]
            cxcywh = raw[0][0] * decoded.new_tensor([width, height, width, height])
            return box_convert(cxcywh, "cxcywh", "xyxy"), raw[1][0].sigmoid()
        decoded = decoded.transpose(1, 2)
        return box_convert(decoded[..., :4], "cxcywh", "xyxy"), decoded[..., 4:]
