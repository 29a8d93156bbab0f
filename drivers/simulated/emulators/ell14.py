"""ELL14 mounts on one Elliptec bus, byte for byte."""

import re
from dataclasses import dataclass

from polarlab.drivers.simulated.emulators.base import Emulator
from polarlab.drivers.simulated.mechanics import StageMechanism

_COMMAND = re.compile(rb"([0-9A-F])(in|gs|gp|ho[01]|ma[0-9A-F]{8})")
_SPEED_DEG_S, _ACCELERATION_DEG_S2 = 430.0, 4300.0
_MECHANICAL_TIME_OUT, _BUSY, _OUT_OF_RANGE = 0x02, 0x09, 0x0C


@dataclass
class EmulatedMount:
    """Set these from any thread."""

    stage: StageMechanism
    address: str
    serial_number: int
    module_type: int = 14
    counts_per_turn: int = 143_360
    jitter_counts: int = 0
    end_error_deg: float = 0.0
    fault_code: int = 0
    """Every move ends with it."""
    unplugged: bool = False
    is_mute_while_moving: bool = False
    """It does not even say that it is busy."""
    stuck: bool = False
    """It stays busy."""
    ending: int | None = None
    """The status with which the move under way will end."""


class ELL14Emulator(Emulator):
    """One mount for each stage, at addresses 0, 1 and so on. Each wakes up reading 0, wherever it stands."""

    def __init__(self, *stages: StageMechanism, speed_up: float = 1.0, seed: int = 0) -> None:
        stages = stages or (StageMechanism(speed_up),)
        self.mounts = [EmulatedMount(stage, f"{index:X}", 11_400_001 + index) for index, stage in enumerate(stages)]
        self.stage = stages[0]
        self.interruptions = 0
        """Commands to one mount while another owed its reply. On a real bus, the two could collide."""
        self._buffer = b""
        super().__init__(seed)

    def power_cycle(self) -> None:
        for mount in self.mounts:
            mount.ending, mount.stuck = None, False
            mount.stage.power_cycle()

    def _hear(self, data: bytes) -> None:
        for byte in data:
            self._buffer = b"" if byte == 0x0D else self._buffer + bytes([byte])
            if match := _COMMAND.fullmatch(self._buffer):
                self.received.append(self._buffer)
                self._buffer = b""
                self._dispatch(match[1].decode(), match[2].decode())
        for mount in self.mounts:
            if mount.ending is not None and not self._is_busy(mount):
                code, mount.ending = mount.ending, None
                if not mount.unplugged:
                    self._reply(f"{mount.address}{f'GS{code:02X}' if code else self._position(mount)}\r\n".encode())

    def _dispatch(self, address: str, command: str) -> None:
        self.interruptions += any(one.ending is not None and one.address != address for one in self.mounts)
        listeners = [mount for mount in self.mounts if mount.address == address and not mount.unplugged]
        replies = [f"{address}{reply}\r\n".encode() for mount in listeners if (reply := self._obey(mount, command))]
        if replies:
            # Where two mounts speak at once and differ, noise results.
            self._reply(bytes(sent[0] if len(set(sent)) == 1 else 0xFF for sent in zip(*replies, strict=False)))

    def _obey(self, mount: EmulatedMount, command: str) -> str | None:
        if self._is_busy(mount):
            return None if mount.is_mute_while_moving else f"GS{_BUSY:02X}"
        match command[:2]:
            case "in":
                return f"IN{mount.module_type:02X}{mount.serial_number:08d}202317010168{mount.counts_per_turn:08X}"
            case "gs":
                return "GS00"
            case "gp":
                return self._position(mount)
            case "ho":
                self._begin(mount, None)
            case _ if (counts := int(command[2:], 16)) < mount.counts_per_turn:
                self._begin(mount, counts * 360 / mount.counts_per_turn)
            case _:
                return f"GS{_OUT_OF_RANGE:02X}"
        return None

    def _begin(self, mount: EmulatedMount, target_deg: float | None) -> None:
        """Home if there is no target."""
        if self.faults.strikes("ignore_moves"):
            return
        stage, short = mount.stage, self.faults.strikes("stop_short")
        mount.ending = _MECHANICAL_TIME_OUT if self.faults.jammed else mount.fault_code
        if self.faults.jammed:
            return
        if target_deg is None:
            stage.home(_SPEED_DEG_S, _ACCELERATION_DEG_S2)
            if short:
                stage.stop()
            return
        if short:
            target_deg = (target_deg + stage.reading().stage_deg) / 2
        stage.move_to(target_deg + mount.end_error_deg, _SPEED_DEG_S, _ACCELERATION_DEG_S2)

    def _is_busy(self, mount: EmulatedMount) -> bool:
        return mount.stuck or mount.stage.reading().moving

    def _position(self, mount: EmulatedMount) -> str:
        counts = round(mount.stage.reading().stage_deg * mount.counts_per_turn / 360)
        counts += self._random.randint(-mount.jitter_counts, mount.jitter_counts)
        return f"PO{counts & 0xFFFF_FFFF:08X}"
