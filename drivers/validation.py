"""Checks on what a device is asked to do."""

import math

from polarlab.drivers.errors import DeviceError


def checked_number(device: str, setting: str, asked: float | None, current: float) -> float:
    """The value asked for, or the current one if none was. NaN has no nearest allowed value, so it is refused."""
    if asked is None:
        return current
    if math.isnan(asked):
        raise DeviceError(f"{device} cannot set its {setting} to NaN. Give a number.")
    return float(asked)
