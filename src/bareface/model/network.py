"""Running the model's networks with ONNX Runtime."""

from typing import Any

import onnxruntime
from numpy.typing import NDArray

from bareface.core.frames import Floats
from bareface.core.network import Network


def load_network(graph: NDArray[Any]) -> Network:
    """`graph` holds the bytes of an ONNX file. The network runs on the thread that calls it."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every size of scene
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph.tobytes(), options, providers=["CPUExecutionProvider"])

    def run(image: Floats) -> list[Floats]:
        return [output[0] for output in session.run(None, {"image": image[None]})]

    return run
