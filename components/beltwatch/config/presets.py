"""Named sets of defaults. What a candidate spells out comes first."""

from typing import Any

NO_AUGMENTATION = {
    "mvda": {"strength": 0},
    "flip": False,
    "stretch": 1,
    **dict.fromkeys(["balance", "quarter_turn", "squeeze", "paste", "mosaic"], 0),
    **dict.fromkeys(["clutter", "grey", "degrade", "overlay"], 0),
}
PAPER_AUGMENTATION = NO_AUGMENTATION | {"mvda": {"strength": 1}}
_WHOLE_FRAME = {"mode": "frame", "width": 640, "height": 640, "even_light": False}

_CAFOD_FAST = {
    "backbone": "mobilenetv4_conv_small.e2400_r224_in1k",
    "view": {"width": 256, "height": 160},
    "epochs": 60,
    "channels": 64,
    "layers": 1,
    "queries": 16,
}
_CAFOD_PAPER = {
    "backbone": "resnet50.a1_in1k",
    "view": _WHOLE_FRAME,
    "augment": PAPER_AUGMENTATION,
    "belt_filter": False,
    "epochs": 50,
    "batch": 16,
    "learning_rate": 0.002,
    "queries": 300,
    "one_to_many": False,
    "dense_score": False,
}
_LIGHT_YOLO = {
    "view": _WHOLE_FRAME,
    "augment": NO_AUGMENTATION | {"mosaic": 1},
    "ultralytics": {  # Table 2
        "optimizer": "SGD",
        "lr0": 0.01,
        "lrf": 0.01,  # a share of lr0, so 0.0001 at the end
        "momentum": 0.937,
        "weight_decay": 0.0005,
        "warmup_epochs": 3.0,
        "warmup_momentum": 0.8,
        "warmup_bias_lr": 0.1,
    },
}
STOCK_YOLOV5S = {"frelu": False, "small_head": False, "scheme": None, "attention": None}

# By detector, then by preset; the first is the default.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "cafod": {"edge": {}, "fast": _CAFOD_FAST, "paper": _CAFOD_PAPER},
    "yolo": {"stock": {}},
    "light-yolo": {"light": _LIGHT_YOLO, "yolov5s": _LIGHT_YOLO | STOCK_YOLOV5S},
}


def merged(*layers: Any) -> Any:
    """Later layers change earlier ones, key by key at every depth."""
    result: Any = None
    for layer in layers:
        if isinstance(layer, dict):
            base = result if isinstance(result, dict) else {}
            layer = base | {key: merged(base.get(key), value) for key, value in layer.items()}
        result = layer
    return result


def with_preset(candidate: Any, shared_augment: Any) -> Any:
    """Whatever is malformed passes through, for validation to name."""
    if not isinstance(candidate, dict) or str(candidate.get("detector")) not in PRESETS:
        return candidate
    presets = PRESETS[candidate["detector"]]
    preset = presets.get(str(candidate.get("preset", next(iter(presets)))), {})
    return merged({"augment": shared_augment}, preset, candidate)
