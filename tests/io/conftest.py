import json

import cv2
import numpy as np
import pytest

from bareface.core.camera import Intrinsics
from bareface.core.errors import InputError
from bareface.io.read import read_scan


@pytest.fixture
def lens():
    return Intrinsics(fx=58.0, fy=58.5, cx=31.0, cy=24.0)


@pytest.fixture
def depth():
    """A 64 x 48 dome at 700 mm, lopsided so that flips show, with a hole."""
    row, col = np.indices((48, 64))
    values = (700 + 0.08 * (col - 30) ** 2 + 0.1 * (row - 20) ** 2).astype(np.uint16)
    values[5:8, 50:55] = 0
    return values


@pytest.fixture
def put(tmp_path):
    """Save bytes, text, JSON, an array or an image under a name, and give its path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray) and path.suffix == ".npy":
            np.save(path, content)
            return path
        if isinstance(content, np.ndarray):
            content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
        elif isinstance(content, dict | list):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def png(put, depth):
    return put("frame.png", depth)


@pytest.fixture
def refusal():
    """The message with which a file is refused. It must be one line that starts with the file."""

    def message(path, **options):
        with pytest.raises(InputError) as caught:
            read_scan(path, **options)
        text = str(caught.value)
        assert text.startswith(f"{path}: ") and "\n" not in text
        return text.removeprefix(f"{path}: ")

    return message


@pytest.fixture
def viewer_csv():
    return (
        "Frame Info: \nType,Depth\nFormat,Z16\nFrame Number,311\nTimestamp (ms),1690000000000.25\n"
        "Resolution x,64\nResolution y,48\nBytes per pixel,2\n\nIntrinsic:,\n"
        "Fx,58.000000\nFy,58.500000\nPPx,31.000000\nPPy,24.000000\nDistorsion,Brown Conrady\n"
    )
