"""A mount without a motor. The engine asks the operator to turn it, and takes their word for the angle."""

from threading import Event

from polarlab.drivers.motors import MotorInfo, Mounting, Rotator, RotatorStatus

HAND = "hand"
"""Its id, wherever a rotator is named."""


class HandRotator:
    """A `Rotator` whose moves end at once. In a rehearsal, a simulated `stand_in` does the operator's part."""

    def __init__(self, role: str, stand_in: Rotator | None = None) -> None:
        self.mounting, self._stand_in, self._angle_deg = Mounting(), stand_in, 0.0
        self.info = MotorInfo(HAND, f"The {role}, turned by hand", "", simulated=stand_in is not None)

    def status(self) -> RotatorStatus:
        homed = self._stand_in is None or self._stand_in.status().homed
        return RotatorStatus(self._angle_deg, self._angle_deg, moving=False, homed=homed)

    def home(self, cancel: Event | None = None) -> RotatorStatus:
        if self._stand_in:
            self._stand_in.home(cancel)
        return self.move_to(0.0, cancel)

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        if self._stand_in:
            self._stand_in.move_to(angle_deg, cancel)
        self._angle_deg = angle_deg
        return self.status()

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus:
        return self.move_to(self._angle_deg + step_deg, cancel)

    def move_time_s(self, step_deg: float) -> float:
        return 0.0

    def stop(self) -> RotatorStatus:
        return self.status()

    def close(self) -> None:
        """The stand-in stays open, for whoever lent it."""
