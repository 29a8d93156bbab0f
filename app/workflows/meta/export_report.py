"""What a fabrication report says of each part, and the report in words."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from polarlab.app.workflows.meta.export_tolerance import Case
from polarlab.processing.metaoptics.design import ImagingSystem
from polarlab.processing.metaoptics.fabrication import ORIENTATION, tables
from polarlab.processing.metaoptics.fabrication.drawing import APERTURE_LAYER, PILLAR_LAYER
from polarlab.processing.metaoptics.fabrication.layout import Layout, LensLayout
from polarlab.processing.metaoptics.fabrication.rules import Clearance
from polarlab.processing.metaoptics.grating.system import GratingSystem

_STRETCHES = ("scene_to_lens1", "lens1_to_mask", "mask_to_lens2", "lens2_to_sensor")


def describe_optics(system: ImagingSystem) -> dict[str, Any]:
    if isinstance(system, GratingSystem):
        return _describe_grating(system)
    sampling = system.sampling
    return {
        "sensor_px": sampling.sensor_px,
        "pitch_um": sampling.pitch_um,
        "distances_um": dict(zip(_STRETCHES, system.distances_um.repeat(2).tolist(), strict=True)),
        "refractive_focal_um": None if system.metalenses else float(system.distances_um[0]),
        "lens_width_um": sampling.grid_px * sampling.pitch_um,
    }


def _describe_grating(system: GratingSystem) -> dict[str, Any]:
    """Places are in the layout's axes, where the light really lands, and not in the upright image."""
    grating, geometry = system.grating, system.grating.geometry

    def place_um(upright_px: Any) -> dict[str, float]:
        return {
            "x_um": round(0 - upright_px[1] * grating.pitch_um, 2),
            "y_um": round(upright_px[0] * grating.pitch_um, 2),
        }

    matrices = grating.matrices(system.bandwidth_nm)
    images = [
        {"wavelength_um": wavelength_um, "order": {"x": -across, "y": down}, **place_um(shift_px), "analyser": row}
        for wavelength_um, shifts_px, rows in zip(
            system.wavelengths_um, geometry.shifts_px.tolist(), matrices.round(5).tolist(), strict=True
        )
        for (down, across), shift_px, row in zip(geometry.orders, shifts_px, rows, strict=True)
    ]
    middle_px = (np.array(geometry.sensor_shape) - geometry.scene_px) / 2 - geometry.zero_order_px
    return {
        "pitch_um": grating.pitch_um,
        "distances_um": dict.fromkeys(_STRETCHES, grating.focal_um),
        "refractive_focal_um": grating.focal_um,
        "grating": {
            "bandwidth_nm": system.bandwidth_nm,
            "field_stop_um": geometry.stop_px * grating.pitch_um,
            "periods_um": {"x": round(grating.periods_um[1], 4), "y": round(grating.periods_um[0], 4)},
            "sensor": {
                "columns": geometry.sensor_shape[1],
                "rows": geometry.sensor_shape[0],
                **place_um(middle_px.tolist()),
            },
            "condition_numbers": np.linalg.cond(matrices).round(2).tolist(),
            "images": images,
        },
    }


def _grating_in_words(values: dict[str, Any]) -> list[str]:
    periods, sensor = values["periods_um"], values["sensor"]
    lines = [
        "",
        f"The supercell repeats every {periods['x']:g} µm in x and {periods['y']:g} µm in y.",
        f"It needs lines up to {values['bandwidth_nm']:g} nm wide, and a square field stop of "
        f"{values['field_stop_um']:g} µm at the scene.",
        f"The sensor's middle lies off the axis, at x = {sensor['x_um']:g} µm, y = {sensor['y_um']:g} µm. Its images:",
        f"{'nm':>7}{'Order x, y':>12}{'x µm':>10}{'y µm':>10}  Power from S0, S1, S2, S3",
    ]
    for image in values["images"]:
        order, powers = "{x}, {y}".format(**image["order"]), ", ".join(f"{each:+.3f}" for each in image["analyser"])
        lines += [f"{1000 * image['wavelength_um']:7g}{order:>12}{image['x_um']:10.1f}{image['y_um']:10.1f}  {powers}"]
    return lines


def describe_part(layout: Layout, clearance: Clearance) -> dict[str, Any]:
    height_um, width_um = (round(sites * layout.period_um, 4) for sites in layout.shape)
    values: dict[str, Any] = {"width_um": width_um, "height_um": height_um, "pillars": math.prod(layout.shape)}
    if isinstance(layout, LensLayout):
        lens = layout.lens
        values |= {"focal_um": lens.focal_um, "wavelength_um": lens.wavelength_um}
        values |= {"correction_rad": lens.correction_rad.tolist()}
    return values | asdict(clearance) | {"efficiency": tables.efficiencies(layout)}


def in_words(report: dict[str, Any], cases: tuple[Case, ...], caveats: list[str]) -> str:
    materials, scoring = report["materials"], report["scoring"]
    grating = report.get("grating")
    sensor = "{columns} × {rows}".format(**grating["sensor"]) if grating else report["sensor_px"]

    def listed(values: list[float], style: str = "g") -> str:
        return ", ".join(format(value, style) for value in values)

    lines = [
        report["tolerance"]["words"],
        "",
        f"{report['design']}, for a sensor of {sensor} pixels of {report['pitch_um']:g} µm, "
        f"at {listed(report['wavelengths_um'])} µm",
        f"Pillars {1000 * materials['height_um']:g} nm high at a period of {1000 * materials['period_um']:g} nm, "
        f"with sides on a grid of {report['grid']['side_nm']:g} nm",
        f"Index {listed(materials['pillar_indices'])} on a substrate of {listed(materials['substrate_indices'])}, "
        f"at {listed(materials['wavelengths_um'])} µm",
        f"Scene, lens 1, mask, lens 2 and sensor lie {listed(report['distances_um'].values(), '.1f')} µm apart",
        ORIENTATION,
        f"Layer {PILLAR_LAYER} holds the pillars. Layer {APERTURE_LAYER} outlines the aperture; all around is opaque.",
    ]
    if grating:
        lines += _grating_in_words(grating)
    for name, part in report["parts"].items():
        shares = "; ".join(f"{kind} {listed(values, '.1%')}" for kind, values in part["efficiency"].items())
        size = f"{part['width_um']:g} × {part['height_um']:g} µm"
        lines += ["", f"{name}: {size}, {part['pillars']:,} pillars; {shares}"]
        lines += [f"  Smallest {kind}: {part[kind]['nm']:g} nm {part[kind]['place']}" for kind in ("feature", "gap")]
    decoder = "unchanged unless calibrated" if grating else "unchanged"
    scenes = f"{scoring['scenes']} held-out scene{'s' * (scoring['scenes'] != 1)}"
    lines += ["", f"On {scenes} in {scoring['light']} light, with the decoder {decoder}:"]
    lines += [f"{'Pillars':30}{'PSNR dB':>8}{'SSIM':>8}{'Throughput':>12}  Skill on S0, S1, S2, S3"]
    for case in cases:
        skills = ", ".join("none" if skill is None else f"{skill:.2f}" for skill in case.scores.skills)
        lines += [f"{case.name:30}{case.scores.psnr:8.2f}{case.scores.ssim:8.3f}{case.throughput:12.1%}  {skills}"]
    lines += [f"The true S0 with zero polarization scores {scoring['zero_polarization']['psnr']:.2f} dB."]
    lines += [*caveats, ""]
    return "\n".join(lines + [f"{case.name}: {case.solving}" for case in cases if case.solving and not case.calibrated])
