"""How a process that is bareface's own holds on to its memory. The library leaves a caller's process alone."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Left alone, glibc hands arrays back as they are freed, and faulting them in again costs 2 ms for each frame."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
