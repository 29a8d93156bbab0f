"""The owners of the rotators and the filter wheel."""

import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

from polarlab.app.workflows.devices.search import open_rotator, open_wheel
from polarlab.app.workflows.devices.settings import load_settings, remember_connected
from polarlab.app.workflows.devices.state import Activity, DevicesState, MotorState, motor_noun
from polarlab.app.workflows.runtime.device_owner import DeviceOwner
from polarlab.app.workflows.runtime.loan import Call, DeviceAction
from polarlab.app.workflows.runtime.state_store import StateStore
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.motors import FilterWheel, ReportsProgress, Rotator
from polarlab.processing.core.errors import CancelledError, PolarlabError

_Motor = TypeVar("_Motor", bound=Rotator | FilterWheel)

_PROGRESS_S = 0.05
_MAX_CALLS = 16
_MOTIONS = {"home": Activity.HOMING, "move_to": Activity.MOVING, "move_by": Activity.MOVING}


class MotorOwner(DeviceOwner[_Motor]):
    """Polls between calls. A fault drops the operator's waiting moves, which counted on success."""

    position_field: ClassVar[str]
    """The part of the state that a hand on the device can change too."""
    position_methods: ClassVar[tuple[str, ...]]
    """The device's methods that return it. The first one only reads."""
    idle_s, reconnect_s = 0.5, 2.0

    def __init__(
        self, store: StateStore[DevicesState], role: str, device_id: str = "", previous: Self | None = None
    ) -> None:
        """Without `device_id`, it stands for no motor."""
        super().__init__(f"devices: {role}", f"The {motor_noun(role)}", store.changed, threading.Event(), previous)
        self._store, self.role, self.device_id = store, role, device_id
        self._refuses_next_move = self._is_remembered = False
        self._last_fault: str | None = None
        self._next_progress_s = 0.0

    @abstractmethod
    def open_motor(self) -> _Motor: ...

    @abstractmethod
    def describe(self, motor: _Motor) -> dict[str, Any]:
        """The parts of the state that only a call changes."""

    @property
    def state(self) -> MotorState:
        return self._store.state.motors[self.role]

    def replaced(self, device_id: str) -> Self:
        """Close this owner and return its running successor. A borrowed motor stays, with an error in the state."""
        with self._reporting(), self._store.changing():
            self._require_free()
            if self._store.closed:
                return self
            self._require_unclaimed(device_id)
            self.close()
            successor = type(self)(self._store, self.role, device_id, self)
            successor._reset(Activity.CONNECTING if device_id else Activity.DISCONNECTED)
            successor.start()
            return successor
        return self

    def order(self, action: DeviceAction, name: str = "") -> None:
        """Queue a call of the operator's. Its fault appears in the state."""
        with self._reporting(), self._store.changing():
            self._require_free()
            if self.state.activity is not Activity.CONNECTING:
                self._require_connected()
            self.submit(Call(action, name))

    def stop(self, action: DeviceAction) -> None:
        with self._store.changing():
            # Between two of a job's moves there is nothing to interrupt, so its next move is refused.
            is_job_waiting = any(call.borrowed and call.name in _MOTIONS for call in self.calls)
            self._refuses_next_move = self.state.borrower is not None and not is_job_waiting
            self.cancel_calls(CancelledError(f"{self.label} was stopped."), lambda call: call.name in _MOTIONS)
            if self.state.info is not None and len(self.calls) < _MAX_CALLS:
                self.submit(Call(action))

    def submit(self, call: Call) -> None:
        if call.borrowed and call.name in _MOTIONS and self._refuses_next_move:
            self._refuses_next_move = False
            raise CancelledError(f"{self.label} was stopped.")
        if len(self.calls) >= _MAX_CALLS:
            raise DeviceError(f"{self.label} has {_MAX_CALLS} orders waiting. Let it catch up, or stop it.")
        super().submit(call)
        if self.state.activity is Activity.READY:
            self._show(activity=_MOTIONS.get(call.name, Activity.READY))

    def serve(self) -> None:
        if self.device_id:
            super().serve()
        else:
            self._remember()

    def open(self) -> _Motor:
        """A motor counts as open only once it has answered."""
        motor = self.open_motor()
        try:
            self._publish(info=motor.info, **self.describe(motor), **self._position(motor))
        except Exception:
            self.release(motor)
            raise
        return motor

    def on_open(self, device: _Motor) -> None:
        if not self._is_remembered:
            self._remember()

    def on_idle(self, device: _Motor) -> None:
        self._refresh(device, described=False)

    def on_loss(self, error: DeviceLostError) -> None:
        self.on_failure(error, Activity.LOST)

    def on_failure(self, error: Exception, activity: Activity = Activity.DISCONNECTED) -> None:
        with self._store.changing():
            self._store.report_fault(error, self.label)
            self._reset(activity)

    def on_lend(self, borrower: str) -> None:
        self._require_free()
        self._require_connected()
        self._refuses_next_move = False
        self._show(borrower=borrower)

    def on_return(self, *, was_lent: bool) -> None:
        self._show(borrower=None)

    def execute(self, device: _Motor, call: Call) -> object:
        self._publish(call)
        try:
            result = super().execute(device, call)
        except DeviceLostError:
            raise
        except Exception as error:
            self._handle_fault(call, error)
            self._refresh(device)
            if call.borrowed:
                raise
            return None
        if call.borrowed and not call.name.startswith("set_"):
            # A job pays for no further exchange with the device: its own calls tell where the motor is.
            self._publish(None, **({self.position_field: result} if call.name in self.position_methods else {}))
        else:
            self._refresh(device)
        return result

    def show_progress(self, position: object) -> None:
        if (now_s := time.monotonic()) >= self._next_progress_s:
            self._next_progress_s = now_s + _PROGRESS_S
            self._publish(self.running, **{self.position_field: position})

    def _handle_fault(self, call: Call, error: Exception) -> None:
        with self._store.changing():
            if isinstance(error, CancelledError):
                self._refuses_next_move &= not call.borrowed
                return
            self.cancel_calls(error, lambda waiting: not waiting.borrowed and waiting.name in _MOTIONS)
            if not call.borrowed:
                self._store.report_fault(error, self.label)

    def _position(self, motor: _Motor) -> dict[str, Any]:
        return {self.position_field: getattr(motor, self.position_methods[0])()}

    def _refresh(self, motor: _Motor, *, described: bool = True) -> None:
        if self.closed.is_set():
            return
        try:
            parts = (self.describe(motor) if described else {}) | self._position(motor)
            self._last_fault = None
        except DeviceLostError:
            raise
        except Exception as error:
            if str(error) != self._last_fault:
                self._store.report_fault(error, self.label)
            parts, self._last_fault = {self.position_field: None}, str(error)
        self._publish(**parts)

    def _publish(self, running: Call | None = None, **parts: Any) -> None:
        with self._store.changing():
            motions = (_MOTIONS[call.name] for call in (running, *self.calls) if call and call.name in _MOTIONS)
            self._show(activity=next(motions, Activity.READY), **parts)

    def _reset(self, activity: Activity) -> None:
        device_id = None if activity is Activity.DISCONNECTED else self.device_id
        self._show(**vars(type(self.state)(activity, device_id, borrower=self.state.borrower)))

    def _show(self, **parts: Any) -> None:
        """What is known of a motor that is no longer wanted is not shown."""
        with self._store.changing():
            if not self.closed.is_set():
                self._store.state = self._store.state.with_motor(self.role, replace(self.state, **parts))

    def _remember(self) -> None:
        self._is_remembered = True
        with self._reporting():
            remember_connected(self.role, self.device_id or None)

    def _require_free(self) -> None:
        if self.state.borrower is not None:
            raise DeviceError(f"{self.label} is in use by {self.state.borrower}. Wait for its end, or cancel it.")

    def _require_unclaimed(self, device_id: str) -> None:
        for role, motor in self._store.state.motors.items():
            if role != self.role and motor.device_id == device_id:
                raise DeviceError(f"{device_id} is connected in the role {role}. Disconnect it there first.")

    def _require_connected(self) -> None:
        if self.state.activity is Activity.LOST:
            raise DeviceLostError(f"{self.label} has stopped answering. Check its cable and its power.")
        if self.state.info is None or self.closed.is_set():
            raise DeviceError(f"No {motor_noun(self.role)} is connected. Connect one in the Devices panel.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except PolarlabError as error:
            self._store.report_fault(error, self.label)


class RotatorOwner(MotorOwner[Rotator]):
    position_field = "status"
    position_methods = ("status", "stop", *_MOTIONS)

    def open_motor(self) -> Rotator:
        rotator = open_rotator(self.device_id)
        if isinstance(rotator, ReportsProgress):
            rotator.on_progress = self.show_progress
        return rotator

    def describe(self, motor: Rotator) -> dict[str, Any]:
        return {"mounting": motor.mounting}


class WheelOwner(MotorOwner[FilterWheel]):
    position_field = "slot"
    position_methods = ("slot", "move_to")

    def open_motor(self) -> FilterWheel:
        return open_wheel(self.device_id)

    def describe(self, motor: FilterWheel) -> dict[str, Any]:
        memory = load_settings().wheel(motor.info.id)
        if motor.info.simulated and not memory.slot_names:
            from polarlab.drivers.simulated.bench import SLOT_NAMES

            memory = memory.changed(slot_names=SLOT_NAMES)
        return {"slot_names": memory.names_for(motor.slot_count), "fast": motor.is_fast()}
