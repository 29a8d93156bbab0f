"""What light meets on its way through a design, in words and numbers for a diagram."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from polarlab.processing.metaoptics.design import Design, ImagingSystem
from polarlab.processing.metaoptics.grating.system import GratingSystem
from polarlab.processing.metaoptics.system import Coherence, System

_SCENE = "Each pixel has four Stokes values in each colour: S0 is its light, S1 and S2 are linear, and S3 circular."
_NARROW_LINES = "A grating bends each wavelength differently, so a wider line smears each image along its deflection."
_FIRST_LENS = "It turns each point of the scene into a parallel beam, so that all points share the mask."
_SECOND_LENS = "It focuses each direction that leaves the mask on its own place of the sensor."
_MASK = "Each cell's nanopillars delay two polarizations unequally, so each Stokes value gets a blur of its own."
_GRATING = "Its nanopillars split each colour into four orders. Each order sees the scene through another analyser."
_NETWORK = "A network turns the coded image into S0 to S3. It knows only the mask and the light of its training."
_INVERSE = "A colour's four images give its four Stokes values. Blur and smear are undone as far as the noise allows."
_SMEAR_OF_NO_IMAGE_PX = 64


class Part(Enum):
    SCENE = auto()
    STOP = auto()
    """A scene within a field stop."""
    FILTER = auto()
    LENS = auto()
    METALENS = auto()
    MASK = auto()
    OPENING = auto()
    SENSOR = auto()
    DECODER = auto()


@dataclass(frozen=True)
class Element:
    part: Part
    title: str
    facts: str
    purpose: str


@dataclass(frozen=True)
class Beam:
    """What becomes of the light of one point."""

    wavelength_um: float
    offset: float = 0.0
    """Where it meets the sensor, from −1 to 1."""
    blur: float = 0.0
    """From 0 for a sharp image to 1 for none. It is a sketch, and no measure."""


@dataclass(frozen=True)
class OpticalPath:
    elements: tuple[Element, ...]
    beams: tuple[Beam, ...]


def optical_path(design: Design, system: ImagingSystem, light: Coherence) -> OpticalPath:
    """`system` is the design's, at the size that is simulated."""
    if isinstance(system, GratingSystem):
        return _through_grating(system)
    sampling, wavelengths_um = system.sampling, system.wavelengths_um
    side = design.scene_px(sampling.sensor_px)
    words = "coherent" if light == "coherent" else "ordinary"
    distances_um = system.distances_um[:2] if design.metalenses else 2 * [system.distances_um[0]]
    first, second = _lenses(Part.METALENS if design.metalenses else Part.LENS, distances_um)
    elements = (
        Element(Part.SCENE, "Scene", f"{side} × {side} px, in {words} light", _SCENE),
        Element(Part.FILTER, "Filter", f"{_lines(wavelengths_um)}, with no bandwidth", "A colour is one wavelength."),
        first,
        _mask(design, system),
        second,
        _sensor(system.sensor_shape, sampling.pitch_um, "six images" if design.recipe.fold > 1 else "one coded image"),
        Element(Part.DECODER, "Decoder", "A U-Net, trained for this mask", _NETWORK),
    )
    # A metalens focuses only the first colour.
    blurs = [1 if index and design.metalenses else 0.45 * bool(design.mask) for index in range(len(wavelengths_um))]
    return OpticalPath(elements, tuple(Beam(each, 0, blur) for each, blur in zip(wavelengths_um, blurs, strict=True)))


def _through_grating(system: GratingSystem) -> OpticalPath:
    grating, geometry, wavelengths_um = system.grating, system.grating.geometry, system.wavelengths_um
    side, (tall_um, wide_um) = geometry.scene_px, grating.periods_um
    stop = f"{side} × {side} px, in a square stop of {geometry.stop_px * grating.pitch_um / 1000:.2f} mm"
    smear_px = (np.linalg.norm(geometry.shifts_px[0], axis=-1).max() / wavelengths_um[0]) * system.bandwidth_nm / 1000
    lines = f"{_lines(wavelengths_um)}, {system.bandwidth_nm:g} nm wide: smears by up to {smear_px:.1f} px"
    cell = f"Repeats each {wide_um:.1f} × {tall_um:.1f} µm, over {grating.pupil_um[1] / 1000:.1f} mm"
    first, second = _lenses(Part.LENS, 2 * [grating.focal_um])
    elements = (
        Element(Part.STOP, "Scene and field stop", stop, f"{_SCENE} The stop keeps neighbouring images apart."),
        Element(Part.FILTER, "Filter", lines, _NARROW_LINES),
        first,
        Element(Part.MASK, "Matrix grating", cell, _GRATING),
        second,
        _sensor(geometry.sensor_shape, grating.pitch_um, f"{len(geometry.orders) * len(wavelengths_um)} images"),
        Element(Part.DECODER, "Decoder", "Inverts a 4 × 4 matrix, and the smear", _INVERSE),
    )
    # Seen from the side, the images of one column share a beam.
    across_px = [np.unique(shifts_px[:, 1]) for shifts_px in geometry.shifts_px]
    farthest_px, blur = max(map(max, across_px)), min(smear_px / _SMEAR_OF_NO_IMAGE_PX, 1)
    beams = (
        Beam(wavelength_um, float(shift_px / farthest_px), float(blur))
        for wavelength_um, shifts_px in zip(wavelengths_um, across_px, strict=True)
        for shift_px in shifts_px
    )
    return OpticalPath(elements, tuple(beams))


def _lines(wavelengths_um: Sequence[float]) -> str:
    return ", ".join(f"{1000 * each:.0f}" for each in wavelengths_um) + " nm"


def _lenses(part: Part, distances_um: Sequence[float]) -> tuple[Element, Element]:
    name, (first_um, second_um) = part.name.capitalize(), distances_um
    return (
        Element(part, f"{name} 1", f"{first_um / 1000:.1f} mm from the scene and the mask", _FIRST_LENS),
        Element(part, f"{name} 2", f"{second_um / 1000:.1f} mm from the mask and the sensor", _SECOND_LENS),
    )


def _mask(design: Design, system: System) -> Element:
    if design.mask is None:
        return Element(Part.OPENING, "No mask", "The Fourier plane is open", "Without a mask, the sensor sees only S0.")
    cells, side_mm = design.mask.a_um.shape[-1], system.sampling.mask_px * system.sampling.pitch_um / 1000
    facts = f"{cells} × {cells} cells of pillars, {side_mm:.1f} mm across"
    return Element(Part.MASK, f"{design.recipe.mask.capitalize()} mask", facts, _MASK)


def _sensor(shape: tuple[int, int], pitch_um: float, holding: str) -> Element:
    facts = f"{shape[1]} × {shape[0]} px of {pitch_um:g} µm, with {holding}"
    return Element(Part.SENSOR, "Sensor", facts, "It is a plain monochrome sensor, without polarizers or colours.")
