"""Running the model's networks with ONNX Runtime."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from bareface.core.frames import Floats
from bareface.core.network import open_session


@dataclass(frozen=True, eq=False)
class Graph:
    """A `Network` from the bytes of an ONNX file."""

    onnx: NDArray[Any]

    def __call__(self, image: Floats) -> list[Floats]:
        return [output[0] for output in self._session.run(None, {"image": image[None]})]

    @cached_property
    def _session(self) -> Any:
        return open_session(self.onnx.tobytes())
