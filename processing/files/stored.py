"""Acting on what a file says of its samples, alike for every format: their levels, gamma and orientation."""

from dataclasses import dataclass, replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.files.formats.depth import stated_white_level
from polarlab.processing.files.formats.gamma import is_linear, linearized, require_stated
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.stated import black_level_over
from polarlab.processing.files.subtracted import with_clipping_restored
from polarlab.processing.images.image import PolarImage
from polarlab.processing.storage.decoding import Gamma, StoredMosaic

# By TIFF's number: whether to swap rows and columns, then to mirror left and right, and to flip top and bottom.
_STEPS_UPRIGHT = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


@dataclass(frozen=True)
class Levels:
    """In the units of what `linear` gives."""

    black: float
    white: float
    gamma: Gamma | None = None
    may_hide_clipping: bool = False
    """Whether another program may have subtracted a dark frame."""

    def linear(self, samples: Array) -> Array:
        if self.gamma is not None:
            return linearized(samples, self.gamma, self.white)
        return with_clipping_restored(samples, self.white) if self.may_hide_clipping else samples


def levels_of(samples: Array, stored: StoredMosaic, preset: ImportPreset) -> Levels:
    """`samples` are all that share one scale, in any shape."""
    white = stated_white_level(samples, stored, preset)
    black = black_level_over(stored.black_level, preset) if stored.black_level else preset.black_level or 0.0
    if black >= white:
        raise InputError(f"The black level ({black:g}) must lie below white ({white:g}). Lower it.")
    if stored.gamma is None or is_linear(stored.gamma) or preset.gamma == "ignore":
        return Levels(black, white, may_hide_clipping=True)
    if stored.gamma != "srgb" and not 0.1 <= stored.gamma <= 10:
        raise InputError(f"It is tagged with a gamma of {stored.gamma:g}, which cannot be. Use the camera's original.")
    require_stated(stored.gamma, preset.gamma)
    return Levels(float(linearized(np.array([black]), stored.gamma, white)[0]), white, stored.gamma)


def upright_frame(frame: RawFrame, orientation: int) -> RawFrame:
    """As a viewer shows it. The analysers turn with the picture, so AoP does."""
    if orientation not in _STEPS_UPRIGHT:
        return frame
    swaps, mirrors, flips = _STEPS_UPRIGHT[orientation]
    frame = frame.transposed() if swaps else frame
    frame = frame.mirrored() if mirrors else frame
    frame = frame.flipped() if flips else frame
    source = f"{frame.source}, turned upright from orientation {orientation}"
    return replace(frame, pixels=np.ascontiguousarray(frame.pixels), source=source)


def upright_image(image: PolarImage, orientation: int) -> PolarImage:
    """The same for an image of whole channels."""
    if orientation not in _STEPS_UPRIGHT:
        return image
    swaps, mirrors, flips = _STEPS_UPRIGHT[orientation]

    def turned(values: Array) -> Array:
        values = values.swapaxes(0, 1) if swaps else values
        return values[:: -1 if flips else 1, :: -1 if mirrors else 1]

    # Each step is a reflection: a swap exchanges 0° and 90°, and the others 45° and 135°.
    order = [2 * swaps, 3 if mirrors != flips else 1, 2 - 2 * swaps, 1 if mirrors != flips else 3]
    return PolarImage.from_channels(
        turned(image.channels)[:, :, order],
        settings={**image.settings, "stored_orientation": orientation},
        validity=np.ascontiguousarray(turned(image.validity)),
        simulated=image.simulated,
    )


def require_colour_order(layout: Layout, order: str | None, stated_by: str) -> None:
    """Red read as blue looks plausible. A crop through a cell has no Bayer order."""
    if order and layout.bayer_order and layout.bayer_order != order:
        raise InputError(
            f"{stated_by} has the colour order {order}, but the layout {layout} has {layout.bayer_order}. "
            f"If the angles are right, state --layout {layout.with_bayer_order(order)}."
        )
