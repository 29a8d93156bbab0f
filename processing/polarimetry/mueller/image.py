"""A Mueller matrix at every pixel, with its noise, its marks and how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal

import numpy as np
from pydantic import Field

from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.polarimetry.mueller.instrument import PlateOptics, optics_in_words
from polarlab.processing.polarimetry.mueller.marks import MAX_ELEMENT_ERROR, marked_shares
from polarlab.processing.storage.metadata import Record

_LOW_CONTRAST = 0.98


class MuellerMethod(Record):
    angle_pairs_deg: Sequence[Sequence[float]]
    optics: Sequence[PlateOptics]
    """For each colour."""
    is_calibrated: bool
    calibration_misfit: float = Field(ge=0)
    misfit: float = Field(ge=0)
    frame_misfits: Sequence[float]
    is_checked: bool = True
    """Whether there were more samples than unknowns, without which no misfit can show."""
    still_plate: Literal["light", "camera"] | None = None
    """The plate on which no sample depends, although they depend on the other."""
    sharing_area_px: float = Field(ge=1)
    """About how many pixels share their noise."""
    simulated: bool
    sources: Sequence[SourceFile] = ()
    air_sources: Sequence[SourceFile] = ()


@dataclass(frozen=True, eq=False, repr=False)
class MuellerImage:
    mueller: Floats
    """(H, W, C, 4, 4), with outgoing Stokes values = M · incoming ones."""
    validity: Bytes
    """(H, W, C) `MuellerMark` bits, 0 where a matrix is valid."""
    noise: Floats
    """(H, W, C): the standard deviation of the noisiest element, as a share of M00."""
    method: MuellerMethod

    def __repr__(self) -> str:
        kind = "colour" if self.colours == 3 else "grey"
        return f"<MuellerImage {self.width}×{self.height} {kind}{', simulated' * self.simulated}>"

    @property
    def height(self) -> int:
        return int(self.mueller.shape[0])

    @property
    def width(self) -> int:
        return int(self.mueller.shape[1])

    @property
    def colours(self) -> int:
        return int(self.mueller.shape[2])

    @property
    def simulated(self) -> bool:
        return self.method.simulated

    @property
    def misfit(self) -> float:
        """How far the frames' disagreement may move an element in a typical part, as a share of M00."""
        return self.method.misfit

    @property
    def frame_misfits(self) -> Sequence[float]:
        """Each frame's residual beyond what noise explains, as a share of the mean sample."""
        return self.method.frame_misfits

    def marked_shares(self) -> dict[str, float]:
        return marked_shares(self.validity)

    def colour_index(self, colour: int | str | None) -> int:
        """From an index or a name such as "R". By default green, or grey."""
        names = [name.lower() for name in COLOUR_NAMES[self.colours]]
        if colour is None:
            return self.colours // 2
        if str(colour).lower() in names:
            return names.index(str(colour).lower())
        if colour in range(self.colours):
            return int(colour)
        raise InputError(f"This image has no colour {colour!r}. Choose from {', '.join(COLOUR_NAMES[self.colours])}.")

    def cropped(self, region: Region) -> "MuellerImage":
        region.require_inside(self.width, self.height)
        part = region.slices
        return replace(self, mueller=self.mueller[part], validity=self.validity[part], noise=self.noise[part])

    @property
    def basis(self) -> str:
        """What the numbers rest on, in a sentence."""
        if self.method.is_calibrated:
            return "Calibrated on air. M00 is the transmittance."
        return "Not calibrated on air: the optics are taken as stated, and errors in them may not show. M00 is S0."

    def describe(self) -> list[str]:
        lines = [self.basis, *optics_in_words(self.method.optics)]
        if (contrast := min(each.contrast for each in self.method.optics)) < _LOW_CONTRAST:
            lines.append(f"A contrast of {contrast:.2f} is low. Check the black level: a wrong one spoils dim parts.")
        if not self.method.is_checked:
            lines.append("With no frame to spare, drift and motion cannot show. Take 36 frames.")
        if plate := self.method.still_plate:
            lines.append(f"The frames do not change with the {plate}'s plate. Check that it is in place and turns.")
        if self.misfit > MAX_ELEMENT_ERROR:
            light, camera = self.method.angle_pairs_deg[int(np.argmax(self.frame_misfits))]
            lines.append(
                f"The frames disagree, most at {light:g}° and {camera:g}°: elements may be {self.misfit:.3f} off. "
                "Check that the light is steady, that the sample stands still and that both plates turn."
            )
        shares = ", ".join(f"{words} {100 * share:.3g}%" for words, share in self.marked_shares().items())
        return [*lines, f"Marked: {shares or 'nothing'}."]

    def save(
        self, path: Path | str, *, view: str = "grid", colour: int | str | None = None, overwrite: bool = False
    ) -> None:
        """`.npz` holds the numbers. `.png`, `.pdf` and `.svg` show one `colour`, as the "grid" or the "maps"."""
        # Those modules import this one.
        if Path(path).suffix.lower() == ".npz":
            resolve_name(f"{__package__}.file:write_mueller")(Path(path), self, overwrite=overwrite)
        else:
            resolve_name(f"{__package__}.sheets:write_sheet")(Path(path), self, view, colour, overwrite=overwrite)


def join_colours(images: Sequence[MuellerImage]) -> MuellerImage:
    """One colour image from three grey ones, taken through red, green and blue filters at the same angles."""
    if len(images) == 1:
        return images[0]
    if len(images) != 3 or {each.validity.shape for each in images} != {(images[0].height, images[0].width, 1)}:
        raise InputError("A colour image is joined from three grey ones of one size. Give red, green and blue.")
    methods = [each.method for each in images]
    worst = {
        "optics": [each.optics[0] for each in methods],
        "is_calibrated": all(each.is_calibrated for each in methods),
        "calibration_misfit": max(each.calibration_misfit for each in methods),
        "still_plate": next((each.still_plate for each in methods if each.still_plate), None),
        "simulated": any(each.simulated for each in methods),
    }
    arrays = (np.concatenate([getattr(each, name) for each in images], 2) for name in ("mueller", "validity", "noise"))
    mueller, validity, noise = arrays
    return MuellerImage(mueller, validity, noise, max(methods, key=lambda each: each.misfit).model_copy(update=worst))
