"""A Mueller image as pictures: the 4×4 grid of its elements, and the maps of its decomposition."""

import json
from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.display import AopMap, ColourMap, Legend
from polarlab.processing.polarimetry.mueller.decomposition import QUANTITIES, decompose
from polarlab.processing.polarimetry.mueller.image import MuellerImage
from polarlab.processing.polarimetry.mueller.marks import MuellerMark
from polarlab.processing.render.colouring import levels_of
from polarlab.processing.render.drawing import write_vector
from polarlab.processing.render.marks import draw_marks
from polarlab.processing.render.page import sheet_page
from polarlab.processing.render.sheet import Panel, Sheet, in_rows
from polarlab.processing.storage.writing import atomic_write

_ELEMENT = Legend("Element / M00", ColourMap.SIGNED, -1, 1, has_marks=True)
_LEGENDS = {
    "diattenuation": Legend("Diattenuation", ColourMap.VIRIDIS, has_marks=True),
    "retardance_deg": Legend("Retardance", ColourMap.INFERNO, 0, 180, "°", has_marks=True),
    "axis_deg": Legend("Fast axis", AopMap.EVEN, 0, 180, "°", has_marks=True),
    "depolarization": Legend("Depolarization", ColourMap.CIVIDIS, has_marks=True),
}
_UNDEFINED_RGB = (48, 48, 48)
_FAULTY = int(MuellerMark.UNPHYSICAL | MuellerMark.DEFECTIVE | MuellerMark.MISFIT | MuellerMark.MIXED)
_SCALED_SIDE_PX = 128
_FIGURE_SIDE_PX = {"grid": 400, "maps": 800}
_FIGURE_EM_PX, _FIGURE_DPI = 26, 240


def grid_sheet(
    image: MuellerImage, colour: int | str | None = None, side_px: int = 512, region: Region | None = None
) -> Sheet:
    """M00 as it is, and every other element as a share of it. A `region` is shown on the whole image's scale."""
    index = image.colour_index(colour)
    matrices, validity, _ = _thinned(image, index, _SCALED_SIDE_PX)
    valid_light = matrices[..., 0, 0][validity == 0]
    top = float(f"{1.05 * np.percentile(valid_light, 99):.2g}") if valid_light.size else 1.0
    matrices, validity, _ = _thinned(image.cropped(region) if region else image, index, side_px)
    light = matrices[..., 0, 0]
    panels = [_panel("M00", light, Legend("M00", ColourMap.GREY, 0, top, has_marks=True, is_open_ended=True), validity)]
    divisor = np.where(light > 0, light, np.inf)
    for i, j in list(np.ndindex(4, 4))[1:]:
        panels.append(_panel(f"M{i}{j}", matrices[..., i, j] / divisor, _ELEMENT, validity))
    return Sheet(in_rows(panels, 4), _title(image, index), [image.basis])


def maps_sheet(
    image: MuellerImage, colour: int | str | None = None, side_px: int = 512, region: Region | None = None
) -> Sheet:
    index = image.colour_index(colour)
    matrices, validity, noise = _thinned(image.cropped(region) if region else image, index, side_px)
    parts, panels = decompose(matrices, noise), []
    for name, quantity in QUANTITIES.items():
        undefined = parts.marks & (quantity.spoiled_by & ~0xFF) != 0
        panels.append(_panel(quantity.title, getattr(parts, name), _LEGENDS[name], validity, undefined))
    caption = [image.basis, "Lu–Chipman decomposition. Plain dark grey: not defined for this matrix."]
    return Sheet(in_rows(panels, 2), _title(image, index), caption)


def write_sheet(path: Path, image: MuellerImage, view: str, colour: int | str | None, *, overwrite: bool) -> None:
    if view not in _FIGURE_SIDE_PX:
        raise InputError(f"A Mueller image has no view {view!r}. Choose grid or maps.")
    if (kind := path.suffix.lower()[1:]) not in ("png", "pdf", "svg"):
        raise InputError(f"{path}: End its name in .npz for the numbers, or in .png, .pdf or .svg for a figure.")
    sheet = (grid_sheet if view == "grid" else maps_sheet)(image, colour, _FIGURE_SIDE_PX[view])
    description = json.dumps({"view": view, "title": sheet.title, "method": image.method.model_dump()})
    page, contents = sheet_page(sheet, _FIGURE_SIDE_PX[view], _FIGURE_EM_PX)
    with atomic_write(path, overwrite=overwrite) as file:
        if kind == "png":
            text = PngImagePlugin.PngInfo()
            text.add_text("Description", description)
            Image.fromarray(page.pixels(contents)).save(file, "PNG", pnginfo=text, dpi=(_FIGURE_DPI,) * 2)
        else:
            metadata = {"Subject" if kind == "pdf" else "Description": description}
            write_vector(file, kind, [*page.parts, *contents], (page.width, page.height), _FIGURE_DPI, metadata)


def _title(image: MuellerImage, index: int) -> str:
    colour = f", {COLOUR_NAMES[image.colours][index]}" * (image.colours > 1)
    return f"Mueller matrix{colour}{' (simulated)' * image.simulated}"


def _thinned(image: MuellerImage, index: int, side_px: int) -> tuple[Floats, Array, Floats]:
    """Single pixels, since the mean of unlike matrices would show depolarization that the sample does not have."""
    step = ceil(max(image.width, image.height) / side_px)
    # An odd step meets every place of a mosaic.
    part = (slice(None, None, step | 1 if step > 2 else step),) * 2 + (index,)
    return np.ascontiguousarray(image.mueller[part]), image.validity[part], image.noise[part]


def _panel(title: str, values: Array, legend: Legend, validity: Array, undefined: Array | None = None) -> Panel:
    levels = levels_of(values.reshape(1, -1), legend).reshape(*values.shape, 3)
    pixels, hidden = np.ascontiguousarray(np.rint(255 * levels), np.uint8), validity != 0
    if undefined is not None:
        pixels[undefined], hidden = _UNDEFINED_RGB, hidden | undefined
    bits = {"clipped": int(MuellerMark.CLIPPED), "dark": int(MuellerMark.DARK), "faulty": _FAULTY}
    draw_marks(pixels, legend, **{name: validity & bit != 0 for name, bit in bits.items()})
    return Panel(title, pixels, legend, values=np.where(hidden, np.float32("nan"), values))
