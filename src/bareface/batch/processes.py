"""The map over local processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import islice
from typing import TypeVar

from bareface.batch import ONE_THREAD
from bareface.core.heap import keep_freed_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

_TRIES_ALONE = 2  # the break that singled an item out may have been another's doing
_MOST_ON_WINDOWS = 61  # Python's pool refuses more, since Windows waits for at most 63 things at once
_AHEAD = 8  # items in flight for each worker, so that one slow item does not idle the others


def map_in_processes(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int, give_up: Callable[[Item], Result]
) -> Generator[Result, None, None]:
    """A dead worker takes the pool with it, so the first unfinished item is tried alone in a new one."""
    jobs = min(jobs, _MOST_ON_WINDOWS) if sys.platform == "win32" else jobs
    waiting = iter(items)
    window: deque[Item] = deque()
    futures: deque[Future[Result]] = deque()  # of the first items in the window
    pool = _pool(jobs)
    breaks = 0  # since the last result
    try:
        while True:
            window.extend(islice(waiting, _AHEAD * jobs - len(window)))
            if not window:
                return
            try:
                futures.extend(pool.submit(function, i) for i in islice(window, len(futures), 1 if breaks else None))
                result = futures.popleft().result()
            except BrokenExecutor:
                pool.shutdown()
                pool = _pool(jobs)
                futures.clear()
                breaks += 1
                if breaks <= _TRIES_ALONE:
                    continue
                result = give_up(window[0])
            breaks = 0
            window.popleft()
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(jobs: int) -> ProcessPoolExecutor:
    # Forking a process that has threads, as ONNX Runtime and BLAS do, can deadlock.
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), start_worker)


def start_worker() -> None:
    os.environ.update(ONE_THREAD)
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
