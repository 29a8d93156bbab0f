"""The image: Stokes values at every pixel, and what follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.core.showable import Showable
from polarlab.processing.core.stokes import dolp_and_aop, dop_of, ellipticity_deg_of, handedness_of, stokes
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from polarlab.processing.images.validity import Spread, validity_mask, validity_of_channels

if TYPE_CHECKING:
    from polarlab.processing.storage.metadata import FrameMetadata

INSISTED = "insisted"
"""In the settings of what was read as the user stated, whatever its samples showed."""
NO_METHOD = "none"
"""The method of channels that were measured whole, and so never demosaiced."""
BAYER_PLANES = "bayer_planes"
"""In the settings of whole angle images whose colours were interpolated: their Bayer order."""
FROM_STOKES = "from_stokes"
"""In the settings of another program's Stokes values, whose channels were never measured."""
HDR = "hdr"
"""In the settings of what was made from a merged frame: its exposures and their ratios."""
MISFIT = "misfit"
"""In the settings of Stokes values that were fitted: how far their misfit may put S1 and S2 off, as a share of S0."""
FROM_SWEEP = "sweep"
"""In the settings of what a turning plate measured: its angles, the plate, the noise, and notes."""


class StatedStokes(NamedTuple):
    """S1 to S3 of an image that was given as Stokes values."""

    s1: Floats
    s2: Floats
    s3: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class PolarImage(Showable):
    """Stokes values, DoLP, AoP and validity are (H, W, C), and channels (H, W, 4, C), as `conventions` defines them."""

    polarization: Floats | StatedStokes
    """As it was measured: channels, or Stokes values. Each gives the other when that is first read.

    Converting at once would take more memory, and round away the last digits of weak polarization.
    """
    s0: Floats
    dolp: Floats
    aop: Floats
    method: str
    settings: Mapping[str, object]
    """What else decided the numbers, as JSON values: the model and the method's settings."""
    frame: RawFrame | None
    """The mosaic, unless the channels came whole."""
    region: Region
    """The part of `frame` that the arrays cover."""
    known_validity: Bytes | None = None
    frame_metadata: "FrameMetadata | None" = None
    """What is known of a mosaic that is no longer at hand."""
    from_simulation: bool = False
    spread: Spread | None = None
    """How far the method carries a wrong sample of `frame`, which decides how far it is marked."""

    def __repr__(self) -> str:
        kind = ("colour" if self.colours == 3 else "grey") + ", with S3" * (self.s3 is not None)
        return f"<PolarImage {self.width}×{self.height} {kind}, method {self.method}{', simulated' * self.simulated}>"

    @staticmethod
    def from_channels(
        channels: Array,
        *,
        method: str = NO_METHOD,
        settings: Mapping[str, object] | None = None,
        validity: Bytes | None = None,
        simulated: bool = False,
    ) -> "PolarImage":
        """From (H, W, 4, C) or (H, W, 4) floats, with black at 0 and white at 1. No mosaic is involved."""
        channels = channels[..., None] if channels.ndim == 3 else channels
        if channels.dtype.kind != "f" or channels.shape[2:] not in ((4, 1), (4, 3)) or not channels.size:
            raise InputError(
                f"Channels are floats shaped (H, W, 4, 1) or (H, W, 4, 3), not {channels.dtype} {channels.shape}."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            channels = np.ascontiguousarray(channels, np.float32)
            s0, s1, s2 = stokes(channels)
        return _whole(channels, (s0, s1, s2), method, settings, validity, simulated)

    @staticmethod
    def from_stokes(
        s0: Array,
        s1: Array,
        s2: Array,
        s3: Array | None = None,
        *,
        method: str = NO_METHOD,
        settings: Mapping[str, object] | None = None,
        validity: Bytes | None = None,
        simulated: bool = False,
    ) -> "PolarImage":
        """From (H, W, C) or (H, W) values. They have no white level, so none counts as clipped."""
        given = (s0, s1, s2) if s3 is None else (s0, s1, s2, s3)
        if len({each.shape for each in given}) > 1:
            shapes = ", ".join(str(each.shape) for each in given)
            raise InputError(f"S0 to S{len(given) - 1} are shaped {shapes}. Give them one shape.")
        if s0.ndim < 2 or s0.shape[2:] not in ((), (1,), (3,)) or not s0.size:
            raise InputError(f"Stokes values are shaped (H, W), (H, W, 1) or (H, W, 3), not {s0.shape}.")
        with np.errstate(over="ignore"):
            values = [np.ascontiguousarray(np.atleast_3d(each), np.float32) for each in given]
        stated = StatedStokes(values[1], values[2], None if s3 is None else values[3])
        return _whole(stated, values, method, settings, validity, simulated)

    @property
    def height(self) -> int:
        return int(self.s0.shape[0])

    @property
    def width(self) -> int:
        return int(self.s0.shape[1])

    @property
    def bounds(self) -> Region:
        return Region(0, 0, self.width, self.height)

    @property
    def colours(self) -> int:
        return int(self.s0.shape[2])

    @property
    def simulated(self) -> bool:
        return self.from_simulation if self.frame is None else self.frame.simulated

    @property
    def denoised(self) -> bool:
        return bool(self.settings.get("noise"))

    @property
    def exposure_ratios(self) -> tuple[float, ...]:
        """Those of the frame that it was made from."""
        merged = self.settings.get(HDR)
        ratios = merged.get("ratios") if isinstance(merged, dict) else None
        is_sound = isinstance(ratios, list) and all(isinstance(each, float) and each > 0 for each in ratios)
        return tuple(ratios) if ratios and is_sound else (1.0,)

    @property
    def exposure_range(self) -> float:
        return max(self.exposure_ratios)

    @cached_property
    def s1(self) -> Floats:
        given = self.polarization
        return given.s1 if isinstance(given, StatedStokes) else _crossed_difference(given, 0)

    @cached_property
    def s2(self) -> Floats:
        given = self.polarization
        return given.s2 if isinstance(given, StatedStokes) else _crossed_difference(given, 1)

    @property
    def s3(self) -> Floats | None:
        """None where it was not measured, as behind linear analysers."""
        return self.polarization.s3 if isinstance(self.polarization, StatedStokes) else None

    @property
    def dop(self) -> Floats | None:
        """The degree of polarization. Like the next two, it is None without S3, and is worked out at each reading."""
        return None if self.s3 is None else dop_of(self.s0, self.s1, self.s2, self.s3)

    @property
    def ellipticity(self) -> Floats | None:
        """In degrees, from −45 for left-handed circular light to +45 for right-handed."""
        return None if self.s3 is None else ellipticity_deg_of(self.s1, self.s2, self.s3)

    @property
    def handedness(self) -> Floats | None:
        return None if self.s3 is None else handedness_of(self.s0, self.s3)

    @cached_property
    def channels(self) -> Floats:
        """The measured ones, or else those that four ideal analysers would give."""
        if not isinstance(self.polarization, StatedStokes):
            return self.polarization
        channels = np.stack([self.s1, self.s2, -self.s1, -self.s2], axis=2)
        channels /= 2
        channels += self.s0[:, :, None] / 2
        return channels

    @cached_property
    def validity(self) -> Bytes:
        """`Invalid` bits, 0 where the pixel is valid."""
        if self.known_validity is not None:
            return self.known_validity
        if self.frame is not None:
            return validity_mask(self.frame, self.region, self.channels, self.s0, self.spread)
        # Circular polarization counts towards light that is more than fully polarized.
        beside_s1 = self.s2 if self.s3 is None else np.hypot(self.s2, self.s3)
        can_clip = not isinstance(self.polarization, StatedStokes)
        return validity_of_channels(self.channels, self.s0, self.s1, beside_s1, can_clip=can_clip)

    def cropped(self, region: Region) -> "PolarImage":
        region.require_inside(self.width, self.height)
        part, given = region.slices, self.polarization
        if isinstance(given, StatedStokes):
            given = StatedStokes(given.s1[part], given.s2[part], None if given.s3 is None else given.s3[part])
        else:
            given = given[part]
        s0, dolp, aop = self.s0[part], self.dolp[part], self.aop[part]
        place = region._replace(x=self.region.x + region.x, y=self.region.y + region.y)
        # The marks are those of the whole, since a glint outside the part still spoils it.
        marks = self.validity[part]
        return replace(self, polarization=given, s0=s0, dolp=dolp, aop=aop, region=place, known_validity=marks)

    def save(
        self,
        path: Path | str,
        *,
        format: str | None = None,
        products: Sequence[str] = DEFAULT_PRODUCTS,
        settings: Any = None,
        view: str | None = None,
        bits: int | None = None,
        marks: bool | None = None,
        experiment: Any = None,
        compress: bool = False,
        half: bool = False,
        binning: int = 1,
        overwrite: bool = False,
    ) -> None:
        """In the format that the suffix names. Numbers hold `products`, and a picture follows a `FigureSettings`.

        `.png` is a figure, and with `format="picture"` one `view` alone, in 8 or 16 `bits`. There, `marks` says
        whether invalid pixels are marked: by default in a map, and not in a photograph.
        A view that needs a reference takes it from the `experiment`.
        Numbers shrink with `compress`, which loses nothing, `half` for 16-bit floats, and `binning=2` for 2×2 blocks.
        """
        # That module imports this one.
        save_image = resolve_name("polarlab.processing.images.saving:save_image")
        size = {"compress": compress, "half": half, "binning": binning}
        picture = {"settings": settings, "view": view, "bits": bits, "marks": marks, "experiment": experiment}
        save_image(path, self, format=format, products=products, overwrite=overwrite, **picture, **size)


def _crossed_difference(channels: Floats, angle: int) -> Floats:
    """The channel at an index less the one at right angles to it. NumPy takes three times as long on rows of three."""
    differences = np.empty_like(channels[:, :, 0], order="C")
    _subtract_crossed(np.ravel(channels), angle, channels.shape[3], differences.reshape(-1))
    return differences


@kernel
def _subtract_crossed(channels: Floats, angle: int, colours: int, differences: Floats) -> None:
    for pixel in range(differences.size // colours):
        for colour in range(colours):
            at = np.uintp((4 * pixel + angle) * colours + colour)
            differences[np.uintp(pixel * colours + colour)] = channels[at] - channels[at + np.uintp(2 * colours)]


def _whole(
    polarization: Floats | StatedStokes,
    values: Sequence[Floats],
    method: str,
    settings: Mapping[str, object] | None,
    validity: Bytes | None,
    simulated: bool,
) -> PolarImage:
    """An image without a mosaic. `values` are its Stokes values from S0 on."""
    s0, s1, s2 = values[:3]
    if not all(np.isfinite(each).all() for each in values):
        raise InputError("Some values are NaN or infinite. Replace them with numbers first.")
    if validity is not None and validity.shape != s0.shape:
        raise InputError(f"The validity mask is shaped {validity.shape}, but must be {s0.shape}.")
    dolp, aop = dolp_and_aop(s0, s1, s2)
    bounds = Region(0, 0, s0.shape[1], s0.shape[0])
    return PolarImage(polarization, s0, dolp, aop, method, settings or {}, None, bounds, validity, None, simulated)
