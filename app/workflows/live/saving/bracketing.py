"""Taking an automatic bracket with a borrowed camera, for a snapshot."""

from dataclasses import replace
from threading import Event

from polarlab.drivers.camera import Camera
from polarlab.drivers.errors import DeviceError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.hdr import MAX_BRACKET_EXPOSURE_S, bracket_for


def take_bracket(camera: Camera, cancel: Event | None = None) -> list[RawFrame]:
    """From the exposure that is set. The camera is left at the last one that was tried."""
    settings, allowed = camera.settings(), camera.limits().exposure_s
    if settings.exposure_s is None or allowed is None:
        raise DeviceError(f"{camera.info.name} has no exposure to set, so it takes no bracket. Take a plain snapshot.")

    def expose(exposure_s: float) -> RawFrame:
        camera.apply(replace(settings, exposure_s=exposure_s))
        return camera.capture(cancel)

    longest_s = min(allowed.maximum, max(MAX_BRACKET_EXPOSURE_S, settings.exposure_s))
    return bracket_for(expose, settings.exposure_s, allowed.minimum, longest_s)
