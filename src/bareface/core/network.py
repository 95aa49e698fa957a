"""How stages see a trained network, and how ONNX Runtime is set up."""

from collections.abc import Callable
from typing import Any, TypeAlias

from bareface.core.frames import Floats

# From one float32 image (channels, rows, cols) to the network's outputs, without the batch axis.
Network: TypeAlias = Callable[[Floats], list[Floats]]


def open_session(onnx: bytes) -> Any:
    """It runs on the thread that calls it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that started it before importing bareface
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every size of scene
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
