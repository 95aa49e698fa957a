"""Mean and Gaussian curvature of a depth image."""

import cv2
import numpy as np

from bareface.core.frames import Floats


def curvatures(depth_mm: Floats, pixel_mm: float | Floats) -> tuple[Floats, Floats]:
    """H in 1/mm and K in 1/mm² of a smooth depth image. H is positive where it bulges towards the camera.

    Colombo et al., section 3.1.4, first step. Each neighbourhood is taken as orthographic.
    """

    def derivative(along_x: int, along_y: int) -> Floats:
        order = along_x + along_y
        raw = cv2.Sobel(depth_mm, cv2.CV_32F, along_x, along_y, scale=1 / 8 if order == 1 else 1 / 4)
        return np.asarray(raw / pixel_mm**order)

    x, y, xx, xy, yy = (derivative(*orders) for orders in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2)))
    stretch = 1 + x * x + y * y
    mean = ((1 + y * y) * xx - 2 * x * y * xy + (1 + x * x) * yy) / (2 * stretch * np.sqrt(stretch))
    return mean, (xx * yy - xy * xy) / (stretch * stretch)
