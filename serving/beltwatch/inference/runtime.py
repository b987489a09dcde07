"""Opens a bundle's network in ONNX Runtime."""

import os
from pathlib import Path
from typing import TypeAlias

from beltwatch.common.errors import UserError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads
import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession
_SUFFIX = "executionprovider"


def provider_named(name: str) -> str:
    """'cuda' and 'CUDAExecutionProvider' are the same."""
    installed = onnxruntime.get_available_providers()
    for provider in installed:
        if provider.casefold() == name.casefold().removesuffix(_SUFFIX) + _SUFFIX:
            return provider
    raise UserError(
        f"provider '{name}' is not installed; this ONNX Runtime has {', '.join(installed)}. "
        "Choose one, or put onnxruntime-gpu or onnxruntime-openvino in place of onnxruntime."
    )


def open_session(
    model: Path, threads: int = 0, provider: str = "cpu", one_by_one: bool = False
) -> Session:
    options, provider = onnxruntime.SessionOptions(), provider_named(provider)
    if one_by_one:  # with every shape known, a third of the graph's steps fold away
        options.add_free_dimension_override_by_name("batch", 1)
    options.intra_op_num_threads = threads
    # Spinning threads would take the cores from decoding the next frame.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = Session(model, options, providers=[provider], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise UserError(f"{model}: cannot be run ({error}). Export the bundle again.") from None
    if provider not in session.get_providers():  # it would carry on, slowly, on the CPU
        raise UserError(f"provider {provider} is installed but did not start. Check its drivers.")
    return session
