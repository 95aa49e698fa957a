"""What a client sends over a stream's socket: fields as JSON text, and frames as bytes."""

import asyncio
import time
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from bareface.core.errors import InputError
from bareface.io.limits import MAX_SIDECAR_BYTES
from bareface.io.sequences import DEFAULT_FPS, LEAST_FPS, MOST_FPS
from bareface.io.source import Source
from bareface.service.forms import Count, Rate, ScanSettings, file_name
from bareface.service.work.jobs import Upload
from bareface.streams.events import DEFAULT_WITHIN_MM

Model = TypeVar("Model", bound=BaseModel)


class Enrolling(BaseModel):
    model_config = ConfigDict(extra="forbid")

    enroll: str | None = None  # a name
    force: bool = False


class FixedFields(Enrolling):
    """Settled by the first frame."""

    fmr: Rate = None
    within_mm: Annotated[float, Field(gt=0, allow_inf_nan=False)] = DEFAULT_WITHIN_MM
    challenge: bool = False
    fps: Annotated[float, Field(ge=LEAST_FPS, le=MOST_FPS)] = DEFAULT_FPS
    view: bool = False


class WalkChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    person: Count = 1
    cover: str = "mask"
    take: Count = 0


class Fields(FixedFields, ScanSettings):
    """Each holds until it is given again, but for the last three."""

    intrinsics: str | None = None
    source: str = "frame"  # a file name, whose suffix gives the format
    time_s: Annotated[float | None, Field(allow_inf_nan=False)] = None
    example: WalkChoice | None = None
    end: bool = False

    def upload(self, data: bytes, max_points: int) -> Upload:
        options = self.model_dump(include=set(ScanSettings.model_fields))
        options["intrinsics"] = None if self.intrinsics is None else self.intrinsics.encode(errors="replace")
        return Upload(Source(data, file_name(self.source)), self.source[-255:], options, max_points)


def parsed(model: type[Model], given: str | Mapping[str, str]) -> Model:
    """From JSON text or from a query."""
    if len(given) > MAX_SIDECAR_BYTES:
        raise InputError("This text is too long for fields; send a frame as bytes.", "bad_request")
    try:
        return model.model_validate_json(given) if isinstance(given, str) else model.model_validate(dict(given))
    except ValidationError as error:
        faults: list[Any] = [fault | {"loc": ("message", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None


async def next_message(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    content: str | bytes = message["bytes"] if message.get("text") is None else message["text"]
    return content


class Sent(NamedTuple):
    """A frame, a recording, or the wish for an example."""

    number: int
    fields: Fields
    data: bytes
    arrived: float  # on the monotonic clock


class Inbox:
    """Holds the newest frame alone: one that had to queue would open a door late."""

    def __init__(self, query: Mapping[str, str]) -> None:
        self.fields, self._count = parsed(Fields, query), 0
        self._waiting: Sent | None = None
        self._changed = asyncio.Event()
        self._add_example()

    def put(self, message: str | bytes) -> None:
        if self.fields.end:
            return
        if isinstance(message, bytes):
            return self._add(message)
        given = parsed(Fields, message)
        changes = {name: getattr(given, name) for name in given.model_fields_set}
        for name in changes.keys() & FixedFields.model_fields.keys() if self._count else ():
            if changes[name] != getattr(self.fields, name):
                raise InputError(f"`{name}` cannot change after the first frame; open another stream.", "bad_request")
        self.fields = self.fields.model_copy(update=changes)
        self._add_example()
        self._changed.set()

    async def take(self) -> Sent | None:
        """None once the client has said that the frames have ended."""
        while self._waiting is None and not self.fields.end:
            self._changed.clear()
            await self._changed.wait()
        taken, self._waiting = self._waiting, None
        return taken

    def _add_example(self) -> None:
        if self.fields.example is not None:
            self._add(b"")

    def _add(self, data: bytes) -> None:
        self._waiting, self._count = Sent(self._count, self.fields, data, time.monotonic()), self._count + 1
        self.fields = self.fields.model_copy(update={"time_s": None, "example": None})
        self._changed.set()
