"""What an ideal polarizer in front of the camera would pass. Each function takes an image or a view's light."""

import math
from typing import TYPE_CHECKING

from polarlab.processing.core.errors import InputError
from polarlab.processing.products import Product

if TYPE_CHECKING:
    from polarlab.processing.core.arrays import Floats
    from polarlab.processing.images.image import PolarImage
    from polarlab.processing.images.light import Light


def virtual_polarizer(light: "PolarImage | Light", angle_deg: float) -> "Floats":
    """The light behind a polarizer that is turned counter-clockwise from image right."""
    import numpy as np

    from polarlab.processing.core.stokes import intensity_behind_polarizer

    if not math.isfinite(angle_deg):
        raise InputError(f"A polarizer cannot stand at {angle_deg}°. Give an angle such as 30.")
    # The angle keeps to single precision, or it would double the size of every array.
    angle = np.array(angle_deg % 180, np.float32)
    return np.asarray(intensity_behind_polarizer(light.s0, light.s1, light.s2, angle), np.float32)


def least_intensity(light: "PolarImage | Light") -> "Floats":
    """It is negative for impossible light, which the mask marks. DoLP, which stops at 1, would hide that."""
    import numpy as np

    return np.asarray((light.s0 - np.hypot(light.s1, light.s2)) / 2, np.float32)


def greatest_intensity(light: "PolarImage | Light") -> "Floats":
    import numpy as np

    return np.asarray((light.s0 + np.hypot(light.s1, light.s2)) / 2, np.float32)


POLARIZER = Product(
    name="polarizer",
    title="Virtual polarizer",
    help="The light behind a polarizer at any angle",
    rank=100,
    derive=lambda light: virtual_polarizer(light, light.polarizer_deg),
    in_colour=True,
    is_photograph=True,
    takes_angle=True,
)
GLARE_FREE = Product(
    name="glare-free",
    title="Glare-free",
    help="The least that a polarizer can pass at each pixel, which removes polarized glare",
    rank=90,
    derive=least_intensity,
    in_colour=True,
    is_photograph=True,
)
GREATEST = Product(
    name="greatest",
    title="Greatest intensity",
    help="The most that a polarizer can pass at each pixel",
    rank=120,
    derive=greatest_intensity,
    in_colour=True,
    is_photograph=True,
)
