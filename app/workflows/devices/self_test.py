"""Exercising devices, for the window and the command line alike."""

import logging
import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from threading import Event
from typing import Any

from polarlab.app.workflows.devices.camera_checks import camera_checklist
from polarlab.app.workflows.devices.motor_checks import rotator_checklist, wheel_checklist
from polarlab.app.workflows.devices.report import Check, Checklist, CheckOutcome, DeviceReport, SelfTestReport, Verdict
from polarlab.app.workflows.devices.search import missing_device, open_found
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.drivers.discovery import Found, Kind, Problem, Search, is_built_in
from polarlab.drivers.errors import DeviceLostError
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import raise_if_cancelled

_log = logging.getLogger(__name__)

_CHECKLISTS: dict[Kind, Callable[[Any, Event], Checklist]] = {
    "camera": camera_checklist,
    "rotator": rotator_checklist,
    "wheel": wheel_checklist,
}
_LIBRARIES = ("polarlab", "harvesters", "genicam", "thorlabs-apt-device", "pyserial")


@dataclass(frozen=True)
class DeviceUnderTest:
    id: str
    kind: Kind
    open: Callable[[], AbstractContextManager[Any]]
    """Opens or borrows the device: a window passes `session.borrow_camera` or `controller.borrow_rotator`."""


def devices_to_test(
    search: Search[Any], ids: Sequence[str] = (), layout: Layout | None = None
) -> tuple[DeviceUnderTest, ...]:
    """The devices with these ids or, without ids, all but the built-in simulated ones.

    Each is opened for its test and closed again. `layout` is for cameras of unknown models.
    """
    by_id = {device.id: device for device in search.devices}
    for device_id in ids:
        if device_id not in by_id:
            raise missing_device("device", device_id, search)
    chosen = [by_id[one] for one in dict.fromkeys(ids)] or [one for one in search.devices if not is_built_in(one)]
    return tuple(DeviceUnderTest(one.id, one.kind, partial(_opened, one, layout)) for one in chosen)


def self_test(
    devices: Sequence[DeviceUnderTest],
    *,
    problems: Sequence[Problem] = (),
    progress: Callable[[float], None] = lambda fraction: None,
    cancel: Event | None = None,
) -> SelfTestReport:
    """Test each device in turn, and put it back as it was. It blocks, and the motors move.

    A device's faults go into the report, as do a search's `problems`. Only `CancelledError` is raised.
    """
    started = datetime.now(UTC).isoformat(timespec="seconds")
    reports: list[DeviceReport] = []
    for tested in devices:
        reports.append(_test(tested, lambda part: progress((len(reports) + part) / len(devices)), cancel or Event()))
    progress(1.0)
    software = [f"{name} {version(name)}" for name in _LIBRARIES]
    software += [f"Python {platform.python_version()}", platform.platform()]
    return SelfTestReport(started, ", ".join(software), tuple(reports), tuple(problems))


def _opened(found: Found[Any], layout: Layout | None) -> AbstractContextManager[Any]:
    return closing(open_found(found, layout=layout if found.needs_layout else None))


def _test(tested: DeviceUnderTest, progress: Callable[[float], None], cancel: Event) -> DeviceReport:
    checks: list[Check] = []
    name, simulated = tested.id, False
    try:
        with tested.open() as device:
            name, simulated = device.info.name, device.info.simulated
            *steps, put_back = _CHECKLISTS[tested.kind](device, cancel).items()
            try:
                for number, (title, step) in enumerate(steps):
                    raise_if_cancelled(cancel)
                    progress(number / len(steps))
                    checks.append(_check(title, step))
            except CancelledError:
                # The operator's Stop ends the test too, and no motor may start again after it.
                cancel.set()
                _check(*put_back)
                raise
            checks.append(_check(*put_back))
    except Exception as error:
        if cancel.is_set() or isinstance(error, CancelledError):
            raise CancelledError from error
        checks.append(_failure("Connection", error))
    return DeviceReport(tested.id, tested.kind, name, simulated, tuple(checks))


def _check(title: str, step: Callable[[], Verdict]) -> Check:
    try:
        return Check(title, *step())
    except (CancelledError, DeviceLostError):
        raise
    except Exception as error:
        return _failure(title, error)


def _failure(title: str, error: Exception) -> Check:
    _log.error("The self-test failed at %r", title, exc_info=error)
    return Check(title, CheckOutcome.FAILED, operator_message(error, "The check"))
