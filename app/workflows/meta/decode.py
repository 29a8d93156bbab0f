"""S0 to S3 from the frames of a calibrated grating camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from polarlab.app.workflows.meta.sensor_files import FrameSource, dark_frame, frame_in, mean_frame, open_sensor_file
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.images.formats import output_for, suffixes_of
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.products import choose_products
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.saving import open_export_writer
from polarlab.processing.images.validity import Invalid, in_words
from polarlab.processing.metaoptics.lab.bench import BenchCalibration
from polarlab.processing.render.page import draw_sheet, write_picture
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Sheet

DECODED_PRODUCTS = ("stokes", "dolp", "aop", "validity")

_MARK_RGB = (128, 128, 128)
_TILE_PX = 256


@dataclass(frozen=True, eq=False)
class DecodedFrame:
    image: PolarImage
    source: SourceFile | None = None
    index: int | None = None
    """Its place in a file of several."""
    count: int = 1
    """How many frames are being decoded."""

    @property
    def title(self) -> str:
        name = (self.source.name if self.source else "A frame") + f", frame {self.index}" * (self.index is not None)
        return f"{'Simulated: ' * self.image.simulated}{name} through {self.image.settings['design']}"

    @property
    def marks(self) -> str:
        validity = self.image.validity
        shares = [f"{in_words(bit)[0]} {share:.1%}" for bit in Invalid if (share := np.mean(validity & bit.value > 0))]
        return f"{np.mean(validity == 0):.1%} valid" + f" ({', '.join(shares)})" * bool(shares)

    def sheet(self) -> Sheet:
        """A row for each colour. Marked pixels show no polarization."""
        image, wavelengths_nm = self.image, np.asarray(self.image.settings["wavelengths_nm"])
        assert image.s3 is not None
        is_valid = image.validity == 0
        shares = np.array([image.s1, image.s2, image.s3]) / np.where(is_valid, image.s0, np.inf)
        reach = float(f"{np.clip(np.quantile(np.abs(shares), 0.995), 0.05, 1):.1g}")
        grey = Legend("S0", ColourMap.GREY, 0, float(f"{max(np.quantile(image.s0, 0.999), 1e-3):.2g}"), gamma=2.2)
        signed = Legend("S1 to S3 over S0", ColourMap.SIGNED, -reach, reach)
        rows = []
        for colour, wavelength_nm in enumerate(wavelengths_nm):
            unknown = np.where(is_valid[..., colour], np.float32(0), np.float32(np.nan))
            light = panel_of_values(f"S0, {wavelength_nm:g} nm", image.s0[..., colour], grey)
            rows.append([replace(light, values=image.s0[..., colour] + unknown)])
            for number, share in enumerate(shares[..., colour], 1):
                panel = panel_of_values(f"S{number} / S0, {wavelength_nm:g} nm", share, signed)
                rows[-1].append(replace(panel, values=share + unknown))
                panel.pixels[~is_valid[..., colour], :3] = _MARK_RGB
        return Sheet(rows, caption=(self.title, self.marks), key={"Marked": _MARK_RGB}, shows_cells=True)


def decode_metasurface(
    frame: FrameSource,
    calibration: BenchCalibration | Path | str,
    dark: FrameSource | None = None,
    *,
    index: int = 0,
    denoise: bool = True,
    preset: ImportPreset | None = None,
    **options: Any,
) -> PolarImage:
    """S0 to S3 from a file, a frame or an array of a calibrated grating camera.

    `options` are the keys of an import preset, such as `bits` and `black_level`.
    """
    preset = (preset or ImportPreset()).changed(**options)
    (decoded,) = decode_frames(frame, calibration, dark, index, preset, denoise=denoise)
    source = {"source": decoded.source.model_dump()} if decoded.source else {}
    return replace(decoded.image, settings={**decoded.image.settings, **source})


def decode_frames(
    frames: FrameSource,
    calibration: BenchCalibration | Path | str,
    dark: FrameSource | None,
    index: int | None,
    preset: ImportPreset,
    *,
    denoise: bool = True,
) -> Iterator[DecodedFrame]:
    """One of a file's frames, or each in turn."""
    camera = calibration if isinstance(calibration, BenchCalibration) else BenchCalibration.load(calibration)
    unlit, dark_source = (None, None) if dark is None else dark_frame(dark, preset)

    def decode(frame: RawFrame) -> PolarImage:
        image = camera.decode(frame, unlit, denoise=denoise)
        return replace(image, settings={**image.settings, "dark": dark_source and dark_source.model_dump()})

    if not isinstance(frames, Path | str):
        yield DecodedFrame(decode(mean_frame(frames, preset)[0]))
        return
    with open_sensor_file(frames, preset) as opened:
        places = range(len(opened)) if index is None else [index]
        for place in places:
            image = decode(frame_in(opened, place, preset))
            yield DecodedFrame(image, opened.source(place), place if len(opened) > 1 else None, len(places))


def save_decoded(
    path: Path,
    frames: Iterator[DecodedFrame],
    *,
    products: Sequence[str] | str = DECODED_PRODUCTS,
    overwrite: bool = False,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> DecodedFrame:
    """As numbers in the format that the suffix names, or as the sheet in a PNG. Gives the first frame."""
    chosen, is_picture = output_for(path), path.suffix.lower() == ".png"
    if not is_picture and not (chosen and chosen.is_numeric):
        suffixes = ", ".join(suffixes_of(lambda each: each.is_numeric))
        raise InputError(f"{path}: Its suffix names no format for Stokes values. End it in .png or one of {suffixes}.")
    products = [name for name in choose_products(products) if name != "raw" or "all" not in products]
    first = next(frames)
    if is_picture:
        if first.count > 1:
            raise InputError(f"A picture shows one frame, and there are {first.count}. Choose one with --index.")
        write_picture(path, draw_sheet(first.sheet(), _TILE_PX), overwrite=overwrite)
        return first
    assert chosen is not None
    with open_export_writer(path, chosen.name, first.count, products=products, overwrite=overwrite) as writer:
        writer.write(first.image, first.source, first.index)
        for each in frames:
            raise_if_cancelled(cancel)
            writer.write(each.image, each.source, each.index)
            if progress:
                progress(writer.written / first.count)
    return first
