"""Arrays and files: no Qt and no devices."""

from polarlab.processing.demosaic import METHODS, demosaic
from polarlab.processing.errors import CancelledError, InputError, PolarlabError
from polarlab.processing.frames import RawFrame
from polarlab.processing.image import PolarImage
from polarlab.processing.layout import Layout
from polarlab.processing.noise import NoiseLevel
from polarlab.processing.region import Region
from polarlab.processing.validity import Invalid

__all__ = [
    "METHODS",
    "CancelledError",
    "InputError",
    "Invalid",
    "Layout",
    "NoiseLevel",
    "PolarImage",
    "PolarlabError",
    "RawFrame",
    "Region",
    "demosaic",
]
