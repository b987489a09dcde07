"""Heat maps: where a network's features are strong, and which of them its scores rest on."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from beltwatch.detectors.cafod.context import ContextPerception
from beltwatch.detectors.cafod.network import QueryNetwork
from beltwatch.detectors.contract import Network


def heat_maps(network: Network, pictures: np.ndarray) -> dict[str, list[np.ndarray]]:
    """Rows of pictures, by title."""
    traces = [_trace(network, picture) for picture in pictures]
    rows = {"Grad-CAM": [grad_cam(*trace) for trace in traces]}
    if isinstance(network, QueryNetwork):
        contexts = [part for part in network.modules() if isinstance(part, ContextPerception)]
        title = f"Features, trained {'with' if contexts else 'without'} CFP"
        rows = {title: [_strength(maps[0]) for maps, _ in traces]} | rows
        if contexts:
            bypasses = [
                part.register_forward_hook(lambda _, given, __: given[0]) for part in contexts
            ]
            rows["Grad-CAM with CFP"] = rows.pop("Grad-CAM")
            rows["Grad-CAM without CFP (the same weights, with CFP bypassed)"] = [
                grad_cam(*_trace(network, picture)) for picture in pictures
            ]
            for bypass in bypasses:
                bypass.remove()
    painted = {title: list(map(_paint, pictures, row)) for title, row in rows.items()}
    return {"What the network sees": list(pictures)} | painted


def grad_cam(maps: list[Tensor], gradients: list[Tensor]) -> Tensor:
    """Each channel is weighed by its mean gradient; the levels [1, C, H, W] add up."""
    cams = [
        (features * gradient.mean(dim=(2, 3), keepdim=True)).sum(dim=1, keepdim=True).relu()
        for features, gradient in zip(maps, gradients, strict=True)
    ]
    finest = cams[0].shape[2:]
    return torch.cat([F.interpolate(cam, finest, mode="bilinear") for cam in cams]).sum(dim=(0, 1))


def _strength(features: Tensor) -> Tensor:
    """How far each cell's features lie from the picture's usual ones."""
    return (features - features.mean(dim=(2, 3), keepdim=True)).norm(dim=1)[0]


def _trace(network: Network, picture: np.ndarray) -> tuple[list[Tensor], list[Tensor]]:
    """The maps that the network's head reads, and the gradient of its best scores on them."""
    features: list[Tensor] = []
    with network.record_features(features):
        _, scores = network(torch.tensor(picture[None], dtype=torch.float32, requires_grad=True))
    best = scores[scores >= scores.max() / 2].sum()
    gradients = torch.autograd.grad(best, features, materialize_grads=True)
    height, width = picture.shape[:2]
    maps = network.as_maps([tensor.detach() for tensor in features], height, width)
    return maps, network.as_maps(gradients, height, width)


def _paint(picture: np.ndarray, heat: Tensor) -> np.ndarray:
    levels = cv2.resize(heat.numpy(), picture.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    levels = (255 * (levels - levels.min()) / max(np.ptp(levels), 1e-12)).astype(np.uint8)
    return cv2.addWeighted(picture, 0.45, cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), 0.7, 0)
