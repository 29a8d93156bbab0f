"""The devices of one window: a search, a rotator in each role and a wheel. The camera belongs to the live session."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Self

from polarlab.app.workflows.devices.motor_owner import MotorOwner, RotatorOwner, WheelOwner
from polarlab.app.workflows.devices.search import find_devices
from polarlab.app.workflows.devices.settings import DeviceSettings, load_settings, remember_mounting, remember_wheel
from polarlab.app.workflows.devices.state import Activity, DevicesState
from polarlab.app.workflows.runtime.state_store import StateStore, join_all
from polarlab.app.workflows.runtime.worker import LatestWorker
from polarlab.drivers.discovery import Search
from polarlab.drivers.motors import ROTATOR_ROLES, FilterWheel, Mounting, Rotator
from polarlab.processing.core.errors import PolarlabError


class _Searcher(LatestWorker[bool, tuple[Search[Any], DeviceSettings]]):
    def work(self, request: bool, cancel: threading.Event, /) -> tuple[Search[Any], DeviceSettings]:
        self.fault = ""  # The operator asked for each search, so hears of each failure.
        return find_devices(), load_settings()

    def deliver(self, request: bool, result: tuple[Search[Any], DeviceSettings] | None, /) -> None:
        state = self._store.state
        found, settings = result or (state.found, state.settings)
        self._store.state = replace(state, found=found, settings=settings, searching=self.waiting is not None)


class DeviceController(StateStore[DevicesState]):
    """Every method but `close`, `wait_until` and the two that lend returns at once, on any thread.

    Their faults appear in the state's `errors`. `notify` is called, on any thread, when there is a new state, and
    not again until `take_state` has been called. It must not block: post a queued signal.
    """

    def __init__(self, notify: Callable[[], None] = lambda: None) -> None:
        super().__init__(DevicesState(), notify)
        self._motors: dict[str, MotorOwner[Any]] = {role: RotatorOwner(self, role) for role in ROTATOR_ROLES}
        self._motors["wheel"] = WheelOwner(self, "wheel")
        self._searcher = _Searcher(self, "The search for devices", "devices: search")

    def search(self) -> None:
        """Look for devices of every kind. Call it again after `remember_producer` or `remember_port`."""
        with self.changing():
            self._searcher.submit(True)
            self.state = replace(self.state, searching=True)

    def connect(self, role: str, device_id: str) -> None:
        """Connect a motor, in place of any other in its role, and remember that. It is not homed or moved."""
        with self.changing():
            self._motors[role] = self._motors[role].replaced(device_id)

    def connect_remembered(self) -> None:
        """Connect the motors that were last left connected. A missing one is an error, and stays remembered."""
        try:
            connected = load_settings().connected
        except PolarlabError as error:
            self.report_fault(error, "Reading the device settings")
            return
        for role, motor in self._motors.items():
            if role in connected and motor.state.activity is Activity.DISCONNECTED:
                self.connect(role, connected[role])

    def disconnect(self, role: str) -> None:
        self.connect(role, "")

    def home(self, role: str = "rotator") -> None:
        self._motors[role].order(lambda rotator, stop: rotator.home(stop), "home")

    def move_to(self, angle_deg: float, role: str = "rotator") -> None:
        """Turn an optic to an angle, after any earlier orders."""
        self._motors[role].order(lambda rotator, stop: rotator.move_to(angle_deg, stop), "move_to")

    def jog(self, step_deg: float, role: str = "rotator") -> None:
        self._motors[role].order(lambda rotator, stop: rotator.move_by(step_deg, stop), "move_by")

    def set_mounting(self, mounting: Mounting, role: str = "rotator") -> None:
        """Set and remember an optic's zero and direction."""

        def mount(rotator: Rotator, _: threading.Event) -> None:
            remember_mounting(rotator.info.id, mounting)
            rotator.mounting = mounting

        self._motors[role].order(mount)

    def move_wheel(self, slot: int) -> None:
        self._motors["wheel"].order(lambda wheel, stop: wheel.move_to(slot, stop), "move_to")

    def set_wheel_fast(self, fast: bool) -> None:
        def change(wheel: FilterWheel, _: threading.Event) -> None:
            wheel.set_fast(fast)
            remember_wheel(wheel.info.id, fast=fast)

        self._motors["wheel"].order(change)

    def name_slots(self, names: Sequence[str]) -> None:
        """Name the wheel's slots, from slot 1 on, and remember the names."""
        stripped = tuple(name.strip() for name in names)
        self._motors["wheel"].order(lambda wheel, _: remember_wheel(wheel.info.id, slot_names=stripped))

    def stop(self) -> None:
        """Interrupt every motor at once and drop their waiting moves. A borrower's move raises `CancelledError`."""
        for role in ROTATOR_ROLES:
            self._motors[role].stop(lambda rotator, _: rotator.stop())
        self._motors["wheel"].stop(lambda wheel, _: None)

    @contextmanager
    def borrow_rotator(self, borrower: str = "a running job", role: str = "rotator") -> Iterator[Rotator]:
        """Lend the rotator in a role to a job on another thread, or raise `DeviceError`.

        `borrower` completes "in use by …". A mounting that the job sets lasts for the loan: see `set_mounting`.
        """
        with self._motors[role].lend(Rotator, borrower) as rotator:
            mounting = rotator.mounting
            try:
                yield rotator
            finally:
                if (state := self.state.rotators[role]).info is not None and state.mounting != mounting:
                    rotator.mounting = mounting

    def borrow_wheel(self, borrower: str = "a running job") -> AbstractContextManager[FilterWheel]:
        """Like `borrow_rotator`."""
        return self._motors["wheel"].lend(FilterWheel, borrower)

    def close(self, timeout_s: float = 10.0) -> bool:
        """Stop and let go of the motors, which stay remembered, and say whether every thread ended in time."""
        with self.changing():
            self.closed = True
            self._searcher.stop()
            for motor in self._motors.values():
                motor.close()
        return join_all(tuple(filter(None, (*self._motors.values(), self._searcher.thread))), timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
