"""What a fabrication report says of each part, and the report in words."""

from dataclasses import asdict, dataclass
from typing import Any

from polarlab.processing.metaoptics.fabrication import ORIENTATION, tables
from polarlab.processing.metaoptics.fabrication.drawing import APERTURE_LAYER, PILLAR_LAYER
from polarlab.processing.metaoptics.fabrication.layout import Layout, LensLayout
from polarlab.processing.metaoptics.fabrication.rules import Clearance
from polarlab.processing.metaoptics.fabrication.solving import Solving
from polarlab.processing.metaoptics.scoring import DesignScores


@dataclass(frozen=True)
class Case:
    """The design's own decoder behind one version of its optics."""

    name: str
    width_error_nm: float
    solving: Solving | None
    """None for the design as it was trained."""
    scores: DesignScores
    throughput: float


def describe_part(layout: Layout, clearance: Clearance) -> dict[str, Any]:
    values: dict[str, Any] = {"width_um": round(layout.sites * layout.period_um, 4), "pillars": layout.sites**2}
    if isinstance(layout, LensLayout):
        lens = layout.lens
        values |= {"focal_um": lens.focal_um, "wavelength_um": lens.wavelength_um}
        values |= {"correction_rad": lens.correction_rad.tolist()}
    return values | asdict(clearance) | {"efficiency": tables.efficiencies(layout)}


def in_words(report: dict[str, Any], cases: tuple[Case, ...], caveats: list[str]) -> str:
    materials, scoring = report["materials"], report["scoring"]

    def listed(values: list[float], style: str = "g") -> str:
        return ", ".join(format(value, style) for value in values)

    lines = [
        f"{report['design']}, for a sensor of {report['sensor_px']} pixels of {report['pitch_um']:g} µm, "
        f"at {listed(report['wavelengths_um'])} µm",
        f"Pillars {1000 * materials['height_um']:g} nm high at a period of {1000 * materials['period_um']:g} nm, "
        f"with sides on a grid of {report['grid']['side_nm']:g} nm",
        f"Index {listed(materials['pillar_indices'])} on a substrate of {listed(materials['substrate_indices'])}, "
        f"at {listed(materials['wavelengths_um'])} µm",
        f"Scene, lens 1, mask, lens 2 and sensor lie {listed(report['distances_um'].values(), '.1f')} µm apart",
        ORIENTATION,
        f"Layer {PILLAR_LAYER} holds the pillars. Layer {APERTURE_LAYER} outlines the aperture; all around is opaque.",
    ]
    for name, part in report["parts"].items():
        shares = "; ".join(f"{kind} {listed(values, '.1%')}" for kind, values in part["efficiency"].items())
        lines += ["", f"{name}: {part['width_um']:g} µm wide, {part['pillars']:,} pillars; {shares}"]
        lines += [f"  Smallest {kind}: {part[kind]['nm']:g} nm {part[kind]['place']}" for kind in ("feature", "gap")]
    scenes = f"{scoring['scenes']} held-out scene{'s' * (scoring['scenes'] != 1)}"
    lines += ["", f"On {scenes} in {scoring['light']} light, with the decoder unchanged:"]
    lines += [f"{'Pillars':24}{'PSNR dB':>8}{'SSIM':>8}{'Throughput':>12}  Skill on S0, S1, S2, S3"]
    for case in cases:
        skills = ", ".join("none" if skill is None else f"{skill:.2f}" for skill in case.scores.skills)
        lines += [f"{case.name:24}{case.scores.psnr:8.2f}{case.scores.ssim:8.3f}{case.throughput:12.1%}  {skills}"]
    lines += [f"The true S0 with zero polarization scores {scoring['zero_polarization']['psnr']:.2f} dB."]
    lines += [*caveats, ""]
    return "\n".join(lines + [f"{case.name}: {case.solving}" for case in cases if case.solving])
