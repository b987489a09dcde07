"""YOLO models. Only this package imports Ultralytics (AGPL)."""

import atexit
import os
import shutil
import tempfile

# A private settings folder: the user's own may switch on callbacks that take over the MLflow run.
_settings_folder = tempfile.mkdtemp(prefix="beltwatch-yolo-")
atexit.register(shutil.rmtree, _settings_folder, ignore_errors=True)
os.environ["YOLO_CONFIG_DIR"] = _settings_folder
os.environ["ULTRALYTICS_SAFE_LOAD"] = "true"  # or a .pt or .yaml file could run any code
os.environ.setdefault("YOLO_VERBOSE", "false")
os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))  # or Ultralytics sets it to 1
