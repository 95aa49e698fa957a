"""Simulated video, for the benchmarks of tracking."""

import numpy as np


def approach(simulator, person, seed, frames, *, sensor="structured_light", first=0, window_mm=None):
    """Someone turns their head a little while a hand passes over their face, 15 mm a frame, and back."""
    rng = np.random.default_rng([seed, 11])
    kind, angles, turning = rng.choice(["hand_mouth", "hand_eye"]), rng.normal(0, [10, 6, 4]), rng.normal(0, 6, 3)
    way = np.array([0, 1, 0]) if kind == "hand_mouth" else np.array([1, 0, 0])
    for frame in range(first, first + frames):
        shift = way * (abs((frame + 9) % 36 - 18) * -15.0) + [0, 0, 15]
        yield simulator.capture(
            person,
            seed,
            sensor=sensor,
            occluders=[kind],
            angles_deg=angles + turning * np.sin(frame / 10),
            frame=frame,
            hand_shift_mm=shift,
            window_mm=window_mm,
        )
