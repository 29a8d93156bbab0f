"""The program that loads a producer, and answers calls until its input ends."""

import faulthandler
import json
import os
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import IO, TYPE_CHECKING, Any

from polarlab.drivers.camera import CameraInfo, CameraSettings
from polarlab.drivers.genicam.hosting.messages import ERRORS, SharedFrame, decoded, send
from polarlab.drivers.genicam.sighting import CameraIdentity, connect, sight
from polarlab.processing.core.frames import RawFrame

if TYPE_CHECKING:
    from polarlab.drivers.genicam.camera import GenICamCamera

_BEAT_S = 0.25
_GRACE_S = 5.0
_EXIT_S = 5.0
_FRAME_FACTS = (
    *("white_level", "black_level", "exposure_s", "gain_db", "time_s", "frame_id", "pixel_format"),
    *("sensor_offset", "source", "simulated", "serial_number"),
)


class _Cancel(Event):
    """A capture asks this between its calls to the producer, so being asked shows that none of them hangs."""

    def __init__(self, is_cancelled: Callable[[], bool], beat: Callable[[], None]) -> None:
        super().__init__()
        self._is_cancelled, self._beat, self._beat_s = is_cancelled, beat, time.monotonic()

    def is_set(self) -> bool:
        if time.monotonic() - self._beat_s > _BEAT_S:
            self._beat_s = time.monotonic()
            self._beat()
        return self._is_cancelled()


class _Host:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies
        self.camera: GenICamCamera | None = None

    def answer(self, number: int, call: str, arguments: list[Any], patience_s: float) -> None:
        def beat() -> None:
            _end_unless_heard_from(patience_s + _GRACE_S)
            send(self._replies, number=number, busy=True)

        _end_unless_heard_from(patience_s + _GRACE_S)
        reply: dict[str, Any]
        try:
            reply = {"result": self._run(call, arguments, _Cancel(lambda: self._shared.cancelled_call >= number, beat))}
        except Exception as error:
            name = next((name for name, kind in ERRORS.items() if isinstance(error, kind)), "")
            reply = {"error": name, "text": str(error) if name else traceback.format_exc()}
        faulthandler.cancel_dump_traceback_later()
        if (camera := self.camera) is not None:
            reply["counters"] = camera.counters()
            if call != "next_frame":
                reply |= {"info": camera.info, "settings": camera.settings(), "limits": camera.limits()}
        send(self._replies, number=number, **reply)

    def _run(self, call: str, arguments: list[Any], cancel: Event) -> Any:
        if call == "sight":
            return sight(Path(arguments[0]))
        if call == "connect":
            file, identity, info, key = arguments
            self.camera = opened = connect(Path(file), decoded(CameraIdentity, identity), decoded(CameraInfo, info))
            self._shared = SharedFrame(key, opened.info.sensor_width * opened.info.sensor_height)
            return None
        if call == "apply":
            arguments = [decoded(CameraSettings, arguments[0])]
        result = getattr(self.camera, call)(*([cancel] if call == "capture" else arguments))
        return self._share(result) if isinstance(result, RawFrame) else result

    def _share(self, frame: RawFrame) -> dict[str, Any]:
        shape, dtype = frame.pixels.shape, frame.pixels.dtype.str
        self._shared.samples(shape, dtype)[...] = frame.pixels
        return {"shape": shape, "dtype": dtype} | {fact: getattr(frame, fact) for fact in _FRAME_FACTS}


def _end_unless_heard_from(timeout_s: float) -> None:
    """The parent ends a process that hangs, but may be gone itself. This timer needs no GIL."""
    faulthandler.dump_traceback_later(timeout_s, exit=True, file=2)


def main() -> None:
    # Producers print, so the pipes leave the standard streams before one is loaded.
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(file=2)
    host = _Host(replies)
    with suppress(OSError):
        for line in calls:
            host.answer(**json.loads(line))
    _end_unless_heard_from(_EXIT_S)
    if host.camera is not None:
        host.camera.close()


if __name__ == "__main__":
    main()
