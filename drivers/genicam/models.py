"""The camera models whose mosaic is known."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, MONO, Layout
from polarlab.processing.core.pixel_formats import PixelFormat, is_raw_format


@dataclass(frozen=True)
class CameraModel:
    layout: Layout | None = None
    simulated: bool = False
    size: tuple[int, int] | None = None
    """Stands in for the sensor of a simulator, which has none."""
    pixel_formats: tuple[str, ...] | None = None
    """The formats that it really sends, where it lists more."""
    advice: str = ""
    """For a polarization model without a layout: what is known of it, and how to find the rest."""

    def raw_formats(self, offered: Sequence[str], layout: Layout) -> tuple[str, ...]:
        """The formats that hold the mosaic untouched. A colour camera computes its Mono formats."""
        names = [name for name in offered if is_raw_format(name) and name in (self.pixel_formats or offered)]
        orders = {name: order for name in names if (order := PixelFormat.parse(name).bayer_order)}
        if not orders:
            return tuple(names)
        # A layout that begins inside a cell has no order for a format to contradict.
        return tuple(name for name in orders if layout.colours == 3 and layout.bayer_order in (None, orders[name]))


def why_no_format(offered: Sequence[str], layout: Layout) -> str:
    """The next step for a camera none of whose formats suit the layout."""
    orders = (PixelFormat.parse(name).bayer_order for name in offered if is_raw_format(name))
    if layout.colours == 3 and (order := next(filter(None, orders), None)):
        return (
            f"Its colours lie as {order}, and the layout's as {layout.bayer_order}. "
            f"If the angles are right, state the layout {layout.with_bayer_order(order)}."
        )
    return "Check the layout; a camera with Bayer formats needs a colour one."


def _unconfirmed(sensor: str, likely: Layout) -> CameraModel:
    return CameraModel(
        advice=f"It has Sony's {sensor} polarization sensor, but its maker may read it out turned or shifted. "
        f"Try {likely}, and check that AoP follows a polarizer held at 0° and then at 45°."
    )


_MODELS = {
    # Lucid
    r"\b(PHX|TRI)050S1?-Q": CameraModel(IMX250MYR),
    r"\b(PHX|TRI)050S1?-P": CameraModel(IMX250MZR),
    # FLIR
    r"\bBFS-(U3|PGE)-51S5PC\b": CameraModel(IMX250MYR),
    r"\bBFS-(U3|PGE)-51S5P\b": CameraModel(IMX250MZR),
    r"\bBFS-(U3|PGE)-04S2M\b": CameraModel(MONO),
    # Basler
    r"\b(acA|a2A)24\d\d-\d+[ug]mPOL\b": CameraModel(IMX250MZR),
    # Allied Vision
    r"\bMako[ _]G-?508B[ _]POL\b": CameraModel(IMX250MZR),
    # IDS
    r"\b(U3-3|GV-5)08[0x](CP|FA|SE)-P\b": CameraModel(IMX250MZR),
    # JAI
    r"\bGO-5100MP\b": CameraModel(IMX250MZR),
    # Daheng
    r"\bMER2?-50\d-\d+(U3|G)M(-P)?[ -]POL\b": CameraModel(IMX250MZR),
    # Hikrobot
    r"\bMV-CH050-10[UG]P\b": CameraModel(IMX250MZR),
    # Baumer
    r"\bVCX[UG](\.2)?-50MP\b": _unconfirmed("mono", IMX250MZR),
    # Teledyne DALSA
    r"\bG3-GM14-M2450\b|\bNano-M2450[ -]Pol": _unconfirmed("mono", IMX250MZR),
    # The Imaging Source, whose colour models begin with blue where Sony's sensor begins with red
    r"\bDZK ?33[UG]X250\b": _unconfirmed("mono", IMX250MZR),
    r"\bDYK ?33[UG]X250\b": _unconfirmed("colour", IMX250MYR.with_bayer_order("BGGR")),
    # The simulators of the genicam package
    r"^Viky$": CameraModel(MONO, True, (400, 400)),
    r"^TLSimuMono$": CameraModel(MONO, True, (512, 512), ("Mono8",)),
    r"^TLSimuColor$": CameraModel(None, True, (512, 512), ()),
}


def model_named(name: str) -> CameraModel:
    return next((model for pattern, model in _MODELS.items() if re.search(pattern, name)), CameraModel())


def best_format(names: Sequence[str]) -> str:
    """Twelve bits hold all that these sensors measure, and packed they take the least of the link."""

    def merit(name: str) -> tuple[int, int, bool, bool]:
        form = PixelFormat.parse(name)
        return min(form.bits, 12), -form.stored_bits, form.is_polarized, form.packing == "p"

    return max(names, key=merit)
