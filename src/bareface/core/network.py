"""How stages see a trained network."""

from collections.abc import Callable
from typing import TypeAlias

from bareface.core.frames import Floats

# From one float32 image (channels, rows, cols) to the network's outputs, without the batch axis.
Network: TypeAlias = Callable[[Floats], list[Floats]]
