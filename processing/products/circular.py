"""What needs S3, and so is offered only for an image that has it."""

from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.products import Product

S3 = Product(
    name="s3",
    title="S3",
    help="Right-handed minus left-handed",
    rank=35,
    derive=lambda light: light.s3,
    legend=lambda display, n: Legend("S3", ColourMap.SIGNED, -display.stokes_top * n, display.stokes_top * n),
    needs_s3=True,
)
DOP = Product(
    name="dop",
    title="DoP",
    help="The degree of polarization, linear and circular together",
    rank=52,
    derive=lambda light: light.dop,
    legend=lambda display, _: Legend("DoP", display.dolp_map, 0, 1),
    needs_s3=True,
)
ELLIPTICITY = Product(
    name="ellipticity",
    title="Ellipticity",
    help="The ellipticity angle of the polarized part: 0° is linear, and +45° right-handed circular",
    rank=54,
    unit="°",
    derive=lambda light: light.ellipticity,
    legend=lambda display, _: Legend("Ellipticity", ColourMap.SIGNED, -45, 45, "°"),
    needs_s3=True,
)
HANDEDNESS = Product(
    name="handedness",
    title="Handedness",
    help="+1 where the light is right-handed, −1 where it is left-handed, and 0 where S3 is under 5% of S0",
    rank=56,
    derive=lambda light: light.handedness,
    legend=lambda display, _: Legend("Left (−1) or right (+1)", ColourMap.SIGNED, -1, 1),
    needs_s3=True,
)
