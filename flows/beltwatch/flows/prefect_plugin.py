"""Lets `prefect deployment run train-cafod` work: Prefect itself wants `flow/deployment`."""

import sys
from typing import Any

from prefect.plugins import register_hook

PREFECT_PLUGIN_API_REQUIRES = ">=0.1,<1"
DEPLOYMENTS = {
    "train-cafod": "train",
    "train-yolo": "train",
    "train-all": "train",
    "retrain": "retrain",
    "rollout": "rollout",
    "study": "study",
    "commission-camera": "commission",
}  # deployment -> flow


@register_hook
def setup_environment(*, ctx: Any) -> None:
    words = sys.argv
    if "run" in words and {"deployment", "deployments"} & set(words[: words.index("run")]):
        words[:] = [
            f"{DEPLOYMENTS[word]}/{word}" if word in DEPLOYMENTS else word for word in words
        ]
