"""A polarizer mount and a filter wheel that need no hardware."""

from collections.abc import Callable
from threading import Event

from polarlab.drivers.errors import DeviceError
from polarlab.drivers.motors import (
    MotorInfo,
    Mounting,
    RotatorStatus,
    require_homed,
    require_reachable,
    require_slot,
    turn_time_s,
    wheel_time_s,
)
from polarlab.drivers.simulated.cable import Cable
from polarlab.drivers.simulated.mechanics import StageMechanism, WheelMechanism
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.core.progress import raise_if_cancelled

ROTATOR_INFO = MotorInfo("sim-rotator", "Simulated rotator", "SIM-ROTATOR", simulated=True)
WHEEL_INFO = MotorInfo("sim-wheel", "Simulated filter wheel", "SIM-WHEEL", simulated=True)


class _SimulatedMotor:
    def __init__(self, info: MotorInfo, cable: Cable) -> None:
        self._require_connected = cable.connect(info.name)
        self.info = info
        self._closed = False

    def _require_open(self) -> None:
        if self._closed:
            raise DeviceError(f"{self.info.name} is closed. Open it again.")
        self._require_connected()


def _came_to_rest(
    mechanism: StageMechanism | WheelMechanism, cancel: Event | None, meanwhile: Callable[[], None] = lambda: None
) -> bool:
    while (remaining_s := mechanism.remaining_s()) > 0:
        meanwhile()
        if (cancel or Event()).wait(min(remaining_s, 0.1)):
            return False
    return True


class SimulatedRotator(_SimulatedMotor):
    def __init__(self, stage: StageMechanism, info: MotorInfo = ROTATOR_INFO) -> None:
        super().__init__(info, stage.cable)
        self.mounting = Mounting()
        self.on_progress: Callable[[RotatorStatus], None] = lambda status: None
        self._stage = stage

    def status(self) -> RotatorStatus:
        self._require_open()
        stage_deg, moving, _, homed = self._stage.reading()
        return RotatorStatus(self.mounting.angle_deg(stage_deg), stage_deg, moving, homed)

    def home(self, cancel: Event | None = None) -> RotatorStatus:
        self._require_open()
        raise_if_cancelled(cancel)
        self._stage.home()
        return self._finish(cancel)

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        require_homed(self.info.name, self.status().homed)
        return self._move(self.mounting.stage_deg(angle_deg), cancel)

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus:
        return self._move(self.status().stage_deg + self.mounting.direction * step_deg, cancel)

    def move_time_s(self, step_deg: float) -> float:
        return turn_time_s(step_deg) / self._stage.speed_up

    def stop(self) -> RotatorStatus:
        self._require_open()
        self._stage.stop()
        return self.status()

    def close(self) -> None:
        if not self._closed:
            self._stage.stop()
        self._closed = True

    def _move(self, stage_deg: float, cancel: Event | None) -> RotatorStatus:
        require_reachable(self.info.name, stage_deg)
        raise_if_cancelled(cancel)
        self._stage.move_to(stage_deg)
        status = self._finish(cancel)
        if abs(status.stage_deg - stage_deg) > 1e-6:
            raise DeviceError(f"{self.info.name} stopped at {status.angle_deg:.2f}°, short of its target. Try again.")
        return status

    def _report_progress(self) -> None:
        if (status := self.status()).moving:
            self.on_progress(status)

    def _finish(self, cancel: Event | None) -> RotatorStatus:
        if not _came_to_rest(self._stage, cancel, self._report_progress):
            self._stage.stop()
            raise CancelledError
        return self.status()


class SimulatedWheel(_SimulatedMotor):
    """Like the real one, it cannot be stopped: a cancelled move runs on, and the next call waits for it."""

    def __init__(self, wheel: WheelMechanism) -> None:
        super().__init__(WHEEL_INFO, wheel.cable)
        self._wheel = wheel

    @property
    def slot_count(self) -> int:
        return self._wheel.slot_count

    def slot(self) -> int:
        self._wait(None)
        return self._wheel.slot()

    def move_to(self, slot: int, cancel: Event | None = None) -> int:
        require_slot(self.info.name, slot, self.slot_count)
        raise_if_cancelled(cancel)
        self._wait(cancel)
        self._wheel.move_to(slot)
        self._wait(cancel)
        if (reached := self._wheel.slot()) != slot:
            raise DeviceError(f"{self.info.name} is at slot {reached}, not {slot}. Try again.")
        return reached

    def move_time_s(self, from_slot: int, to_slot: int) -> float:
        return wheel_time_s(from_slot, to_slot, self.slot_count, self._wheel.fast) / self._wheel.speed_up

    def is_fast(self) -> bool:
        self._require_open()
        return self._wheel.fast

    def set_fast(self, fast: bool) -> None:
        self._require_open()
        self._wheel.fast = fast

    def close(self) -> None:
        self._closed = True

    def _wait(self, cancel: Event | None) -> None:
        self._require_open()
        if not _came_to_rest(self._wheel, cancel, self._require_open):
            raise CancelledError
        self._require_open()
