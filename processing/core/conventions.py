"""The definitions behind every number, as they are written into exported files."""

from types import MappingProxyType

ANGLES_DEG = (0, 45, 90, 135)
COLOURS = ("R", "G", "B")
COLOUR_NAMES = {1: ("grey",), 3: COLOURS}
"""By the number of colours."""

S3_CONVENTION = (
    "Positive for right-handed light, whose field turns clockwise as the camera sees it: "
    "2·Im(Ex·conj(Ey)), with time going as exp(−iωt)"
)

CIRCULAR_CONVENTIONS = MappingProxyType(
    {
        "s3": S3_CONVENTION,
        "dop": "sqrt(S1^2 + S2^2 + S3^2) / S0, within 0..1; 0 where S0 <= 0",
        "ellipticity": "atan2(S3, sqrt(S1^2 + S2^2)) / 2, in degrees, within -45..45",
        "handedness": "+1 right, -1 left; 0 where |S3| < 0.05 S0",
    }
)
"""These join the others in files that hold S3."""

CONVENTIONS = MappingProxyType(
    {
        "channels": "(H, W, 4, C); angles 0, 45, 90, 135 degrees; colours R, G, B or grey; linear; black 0, white 1",
        "s0": "(I0 + I45 + I90 + I135) / 2",
        "s1": "I0 - I90",
        "s2": "I45 - I135",
        "dolp": "sqrt(S1^2 + S2^2) / S0, within 0..1; 0 where S0 <= 0",
        "aop": "atan2(S2, S1) / 2, in degrees, in [0, 180), counter-clockwise from image right as displayed",
        "orientation": "row 0 is the top and column 0 the left; a source file's orientation tag is already applied",
        "validity": (
            "bit flags, 0 where valid: 1 clipped, 2 too dark, 4 more than fully polarized, "
            "8 at or beside a defective pixel, 16 biased by samples cut off at zero"
        ),
    }
)

MUELLER_CONVENTIONS = MappingProxyType(
    {
        "mueller": "(H, W, C, 4, 4); outgoing Stokes values = M · incoming ones; colours R, G, B or grey",
        **{name: CONVENTIONS[name] for name in ("s1", "s2", "aop", "orientation")},
        "s3": S3_CONVENTION,
        "retarder": "fast axis at 0 degrees: S2' = S2 cos d + S3 sin d, S3' = S3 cos d - S2 sin d; axes count as aop",
        "noise": "the standard deviation of the noisiest element, as a share of M00",
        "decomposition": "Lu-Chipman: M = depolarizer · retarder · diattenuator; NaN where marked or not defined",
        "validity": (
            "bit flags, 0 where valid: 1 clipped, 2 too dark, 4 unphysical, 8 defective pixel, "
            "32 the frames disagree, 64 mixed at an edge"
        ),
    }
)
