"""A process that reads and analyses uploads. Unlike a thread it can be stopped, and it holds no other request up."""

import atexit
import multiprocessing
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from bareface.batch.processes import start_worker
from bareface.core.errors import BarefaceError, InputError
from bareface.core.heap import keep_freed_memory
from bareface.service.settings import Settings

Result = TypeVar("Result")

_START_WITHIN_S = 120

_SMALLER = "crop or simplify it"


class Analyst:
    """Runs one job at a time, within the settings' limits of time and memory.

    `prepare` gives the job with which each new process begins.
    """

    def __init__(self, settings: Settings, prepare: Callable[[], Callable[[], object]]) -> None:
        self._settings, self._prepare = settings, prepare
        self._process: BaseProcess | None = None
        self._pipe: Any = None
        self._lock, self._closed = threading.Lock(), False
        atexit.register(self.close)  # else multiprocessing would wait for the process at exit

    def run(self, job: Callable[..., Result], *arguments: Any, answer: Callable[..., Any] | None = None) -> Result:
        """What `job` returns or raises. All of them must be picklable. `answer` serves the job's `ask_server`."""
        with self._lock:
            self._start()
            try:
                result: Result = self._ask((job, arguments), self._settings.max_seconds, answer)
                return result
            except TimeoutError:
                limit = f"the service's limit of {self._settings.max_seconds} s"
                stopped = InputError(f"This scan takes more than {limit}", "too_much_work", _SMALLER)
            except (EOFError, OSError):
                stopped = InputError("This scan ended the process that worked on it", "too_much_work", _SMALLER)
            self._start()  # in this caller's turn, not in the next one's
            raise stopped

    def start(self) -> None:
        with self._lock:
            self._start()

    def check(self) -> None:
        """Replace a process that has died while idle. Raises if no other can be started."""
        if self._process is not None and self._lock.acquire(blocking=False):
            try:
                self._start()
            finally:
                self._lock.release()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        self._kill()  # ends any job, which frees the lock
        with self._lock:
            self._kill()

    def _start(self) -> None:
        if self._process is not None and self._process.is_alive():
            return
        if self._closed:
            raise RuntimeError("The service is stopping.")
        prepare = self._prepare()
        # Forking a process that has threads can deadlock.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs, self._settings.max_memory_bytes))
        with theirs:
            process.start()
        self._process = process
        self._ask((prepare, ()), _START_WITHIN_S)

    def _ask(self, question: tuple[Callable[..., Any], tuple[Any, ...]], seconds: float, answer: Any = None) -> Any:
        try:
            _send(self._pipe, question)
            while isinstance(outcome := self._reply(seconds), _Query):
                _send(self._pipe, _outcome(answer, outcome.arguments))
        except (EOFError, OSError):
            self._kill()
            raise
        return _result(*outcome)

    def _reply(self, seconds: float) -> Any:
        if not self._pipe.poll(seconds):
            raise TimeoutError
        return self._pipe.recv()

    def _kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()


class _Query(NamedTuple):
    arguments: tuple[Any, ...]


_to_server: list[Connection] = []  # in an analyst's process


def ask_server(*arguments: Any) -> Any:
    """Within a job, what the `answer` of `Analyst.run` returns or raises."""
    _to_server[0].send(_Query(arguments))
    return _result(*_receive(_to_server[0]))


def _result(result: Any, error: Exception | None) -> Any:
    if error is not None:
        raise error
    return result


def _send(pipe: Connection, question: object) -> None:
    """`Connection.send` would first copy an upload, and no other thread can run meanwhile."""
    parts: list[bytes] = []
    pickle.dump(question, SimpleNamespace(write=parts.append), pickle.HIGHEST_PROTOCOL)
    for part in [*parts, b""]:
        pipe.send_bytes(part)


def _receive(pipe: Connection) -> Any:
    return pickle.loads(b"".join(iter(pipe.recv_bytes, b"")))


def _work(pipe: Connection, memory_bytes: int) -> None:
    start_worker()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to every process; the requests in hand go on
    _settle_memory(memory_bytes)
    _to_server.append(pipe)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_outcome(*_receive(pipe)))  # no name holds the scan or its result afterwards


def _outcome(job: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Exception | None]:
    try:
        return job(*arguments), None
    except BarefaceError as error:
        return None, error
    except MemoryError:
        return None, InputError("This scan needs more memory than the service gives one", "too_much_work", _SMALLER)
    except Exception:
        return None, RuntimeError(traceback.format_exc())


def _settle_memory(limit_bytes: int) -> None:
    if sys.platform == "linux":  # macOS does not count mapped memory against this limit, and Windows has none
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > limit_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, hard))
    keep_freed_memory()
