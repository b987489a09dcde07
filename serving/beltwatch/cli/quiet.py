"""Turns off libraries' telemetry, update checks and self-installs, unless the user set them."""

import os

QUIET = {
    "BENTOML_DO_NOT_TRACK": "true",
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",
}


def keep_quiet() -> None:
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
