"""The K10CR1 and K10CR2 rotation stages."""

from polarlab.drivers.thorlabs.apt import AptModel, Identity
from polarlab.drivers.thorlabs.apt_stage import AptStage

SERIAL_PREFIX = "55"


class K10CR1(AptStage):
    # 10°/s, 10°/s², and home 4° from the reverse switch: what Thorlabs' own software writes to a K10CR1.
    model = AptModel(
        title="K10CR1 or K10CR2",
        id_prefix="k10cr-",
        serial_prefix=SERIAL_PREFIX,
        counts_per_deg=409_600 / 3,
        velocity=73_300_775,
        acceleration=15_020,
        home_offset=546_133,
    )

    @staticmethod
    def stage_name(identity: Identity, port_name: str) -> str:
        return identity.model if identity.model.startswith("K10CR") else "K10CR1"
