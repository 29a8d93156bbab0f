"""Motors as a job on another thread sees them. Each call is carried out by the motor's owning thread."""

from collections.abc import Callable
from threading import Event

from polarlab.app.workflows.devices.motor_thread import MotorThread
from polarlab.app.workflows.devices.state import Activity
from polarlab.drivers.motors import FilterWheel, MotorInfo, Mounting, Rotator, RotatorStatus


class BorrowedRotator:
    def __init__(self, owner: MotorThread[Rotator], loan: object) -> None:
        self._owner, self._loan = owner, loan
        self._info = owner.call(loan, lambda rotator, _: rotator.info)

    @property
    def info(self) -> MotorInfo:
        return self._info

    @property
    def mounting(self) -> Mounting:
        return self._owner.call(self._loan, lambda rotator, _: rotator.mounting)

    @mounting.setter
    def mounting(self, mounting: Mounting) -> None:
        def mount(rotator: Rotator, _: Event) -> None:
            rotator.mounting = mounting
            self._owner.publish(mounting=mounting, status=rotator.status())

        self._owner.call(self._loan, mount)

    def status(self) -> RotatorStatus:
        return self._shown(lambda rotator, _: rotator.status())

    def home(self, cancel: Event | None = None) -> RotatorStatus:
        return self._shown(lambda rotator, stop: rotator.home(stop), Activity.HOMING, cancel)

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        return self._shown(lambda rotator, stop: rotator.move_to(angle_deg, stop), Activity.MOVING, cancel)

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus:
        return self._shown(lambda rotator, stop: rotator.move_by(step_deg, stop), Activity.MOVING, cancel)

    def move_time_s(self, step_deg: float) -> float:
        return self._owner.call(self._loan, lambda rotator, _: rotator.move_time_s(step_deg))

    def stop(self) -> RotatorStatus:
        return self._shown(lambda rotator, _: rotator.stop())

    def close(self) -> None:
        """The rotator stays connected, for its lender."""

    def _shown(
        self,
        action: Callable[[Rotator, Event], RotatorStatus],
        activity: Activity = Activity.READY,
        cancel: Event | None = None,
    ) -> RotatorStatus:
        def act(rotator: Rotator, stop: Event) -> RotatorStatus:
            self._owner.publish(status=(status := action(rotator, stop)))
            return status

        return self._owner.call(self._loan, act, activity, cancel)


class BorrowedWheel:
    def __init__(self, owner: MotorThread[FilterWheel], loan: object) -> None:
        self._owner, self._loan = owner, loan
        self._info, self._slot_count = owner.call(loan, lambda wheel, _: (wheel.info, wheel.slot_count))

    @property
    def info(self) -> MotorInfo:
        return self._info

    @property
    def slot_count(self) -> int:
        return self._slot_count

    def slot(self) -> int:
        return self._owner.call(self._loan, lambda wheel, _: self._shown(wheel.slot()))

    def move_to(self, slot: int, cancel: Event | None = None) -> int:
        def move(wheel: FilterWheel, stop: Event) -> int:
            return self._shown(wheel.move_to(slot, stop))

        return self._owner.call(self._loan, move, Activity.MOVING, cancel)

    def move_time_s(self, from_slot: int, to_slot: int) -> float:
        return self._owner.call(self._loan, lambda wheel, _: wheel.move_time_s(from_slot, to_slot))

    def is_fast(self) -> bool:
        return self._owner.call(self._loan, lambda wheel, _: wheel.is_fast())

    def set_fast(self, fast: bool) -> None:
        def change(wheel: FilterWheel, _: Event) -> None:
            wheel.set_fast(fast)
            self._owner.publish(fast=fast)

        self._owner.call(self._loan, change)

    def close(self) -> None:
        """The wheel stays connected, for its lender."""

    def _shown(self, slot: int) -> int:
        self._owner.publish(slot=slot)
        return slot
