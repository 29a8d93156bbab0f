"""A KDC101 with a PRM1Z8, byte for byte."""

import struct

from polarlab.drivers.simulated.emulators.apt import AptEmulator
from polarlab.drivers.simulated.mechanics import StageMechanism

_MOTOR_CONNECTED = 0x100


class KDC101Emulator(AptEmulator):
    """It gives a servo's status, and ignores a request for a stepper's."""

    _counts_per_deg, _per_deg_s, _per_deg_s2 = 1919.641_86, 42_941.66, 14.66
    _status_request = 0x0490

    def __init__(
        self,
        stage: StageMechanism | None = None,
        *,
        speed_up: float = 1.0,
        serial_number: int = 27_000_001,
        stage_id: int = 6,
        seed: int = 0,
    ) -> None:
        """`stage_id` is the stage chosen in the controller's menu: 6 is a PRM1Z8, and 9 a Z825 actuator."""
        self.stage_id = stage_id
        self.jitter_counts = 0
        """How far the servo hunts to each side at rest."""
        super().__init__(stage or StageMechanism(speed_up), "KDC101", serial_number, seed)

    def _pack_status(self, counts: int, flags: int) -> bytes:
        counts += self._random.randint(-self.jitter_counts, self.jitter_counts)
        return struct.pack("<HlhHL", 1, counts, 0, 0, flags | _MOTOR_CONNECTED)
