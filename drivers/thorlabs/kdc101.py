"""The PRM1Z8 rotation stage on a KDC101 servo controller."""

from polarlab.drivers.thorlabs.apt import AptModel, Identity
from polarlab.drivers.thorlabs.apt_stage import AptStage
from polarlab.drivers.thorlabs.port import PortError

_COUNTS_PER_DEG = 1919.641_857_862_339
_SERVO_CYCLE_S = 2048 / 6e6
_FIXED_POINT = 65_536
_PRM1Z8_ID = 6


class KDC101(AptStage):
    model = AptModel(
        title="KDC101",
        id_prefix="kdc-",
        serial_prefix="27",
        counts_per_deg=_COUNTS_PER_DEG,
        velocity=round(10 * _COUNTS_PER_DEG * _SERVO_CYCLE_S * _FIXED_POINT),
        acceleration=round(10 * _COUNTS_PER_DEG * _SERVO_CYCLE_S**2 * _FIXED_POINT),
        home_offset=round(4 * _COUNTS_PER_DEG),
        is_servo=True,
    )

    @staticmethod
    def stage_name(identity: Identity, port_name: str) -> str:
        # The same controller drives linear actuators and other turntables, whose counts are not these degrees.
        if identity.stage_id != _PRM1Z8_ID:
            raise PortError(
                f"The KDC101 {identity.serial_number} on {port_name} is not set to drive a PRM1Z8.",
                "If it has one, choose PRM1-Z8 under Select Stage in the controller's menu, and switch it off and on.",
            )
        return "PRM1Z8"
