"""What light meets on its way through a design, in words and numbers for a diagram."""

from dataclasses import dataclass
from enum import Enum, auto

from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.system import Coherence, System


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


def optical_path(design: Design, system: System, light: Coherence) -> OpticalPath:
    """`system` is the design's, at the size that is simulated."""
    recipe, sampling = design.recipe, system.sampling
    side = design.scene_px(sampling.sensor_px)
    kind = "coherent, fully polarized" if light == "coherent" else "ordinary"
    scene = Element(Part.SCENE, "Scene", f"{side} × {side} px, in {kind} light", _SCENE)
    lines = Element(Part.FILTER, "Filter", f"{_lines(design)}, with no bandwidth", "Each colour is one wavelength.")
    first, second = _lenses(design, system)
    facts = f"{sampling.sensor_px} × {sampling.sensor_px} px of {sampling.pitch_um:g} µm, with no filters"
    sensor = Element(Part.SENSOR, "Sensor", facts, "It records one grey image, in which polarization is coded.")
    decoder = Element(Part.DECODER, "Decoder", "A U-Net, trained for this mask", _NETWORK)
    blur = 0.45 if design.mask else 0.0
    beams = tuple(
        Beam(wavelength_um, blur=1.0 if index and design.metalenses else blur)
        for index, wavelength_um in enumerate(recipe.wavelengths_um)
    )
    return OpticalPath((scene, lines, first, _mask(design, system), second, sensor, decoder), beams)


_SCENE = "Each pixel has four Stokes values in each colour: S0 is its light, S1 and S2 linear, and S3 circular."
_NETWORK = "A network turns the coded image into S0 to S3. It knows only the mask and the light of its training."


def _lines(design: Design) -> str:
    return ", ".join(f"{1000 * each:.0f}" for each in design.recipe.wavelengths_um) + " nm"


def _lenses(design: Design, system: System) -> tuple[Element, Element]:
    purposes = (
        "It turns each point of the scene into a parallel beam, so that all points share the mask.",
        "It focuses each direction that leaves the mask on its own place of the sensor.",
    )
    part, name = (Part.METALENS, "Metalens") if design.metalenses else (Part.LENS, "Lens")
    first_mm, second_mm = (system.distances_um[index if design.metalenses else 0] / 1000 for index in (0, 1))
    return (
        Element(part, f"{name} 1", f"{first_mm:.1f} mm from the scene and the mask", purposes[0]),
        Element(part, f"{name} 2", f"{second_mm:.1f} mm from the mask and the sensor", purposes[1]),
    )


def _mask(design: Design, system: System) -> Element:
    if design.mask is None:
        return Element(Part.OPENING, "No mask", "The Fourier plane is open", "Without a mask, the sensor sees only S0.")
    cells, side_mm = design.mask.a_um.shape[-1], system.sampling.mask_px * system.sampling.pitch_um / 1000
    title = f"{design.recipe.mask.capitalize()} mask"
    purpose = "Each cell's nanopillars delay two polarizations unequally, so each Stokes value gets a blur of its own."
    return Element(Part.MASK, title, f"{cells} × {cells} cells of pillars, {side_mm:.1f} mm across", purpose)
