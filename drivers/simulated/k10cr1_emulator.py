"""A K10CR1 or K10CR2, byte for byte."""

import struct

from polarlab.drivers.simulated.emulators.apt import AptEmulator
from polarlab.drivers.simulated.mechanics import StageMechanism


class K10CR1Emulator(AptEmulator):
    """Give it `bench.stage` to turn that bench's polarizer."""

    _counts_per_deg, _per_deg_s, _per_deg_s2 = 409_600 / 3, 7_329_109.33, 1502.0
    _status_request = 0x0480

    def __init__(
        self,
        stage: StageMechanism | None = None,
        *,
        speed_up: float = 1.0,
        model: str = "K10CR1",
        serial_number: int = 55_000_001,
        seed: int = 0,
    ) -> None:
        super().__init__(stage or StageMechanism(speed_up), model, serial_number, seed)

    def _pack_status(self, counts: int, flags: int) -> bytes:
        return struct.pack("<HllL", 1, counts, 0, flags) + bytes(14 if self.model == "K10CR2" else 0)
