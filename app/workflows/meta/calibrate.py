"""Calibrating a grating camera from files or arrays, and what came of it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from polarlab.app.workflows.meta.sensor_files import DARK, FrameSource, dark_frame, mean_frame, name_frames
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.grating.calibration import efficiencies
from polarlab.processing.metaoptics.lab.bench import BenchCalibration, geometry_of
from polarlab.processing.metaoptics.lab.bench_fitting import calibrate_bench


def calibrate_metasurface(
    design: Design | Path | str,
    frames: Mapping[str, FrameSource] | Iterable[Path | str] | Path | str,
    dark: FrameSource | None = None,
    *,
    retardance_deg: float | Sequence[float] = 90,
    bandwidth_nm: float | None = None,
    preset: ImportPreset | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> BenchCalibration:
    """Calibrate a grating camera from uniform frames of the states H, V, D, A, R and L.

    `frames` is a folder or files with such names, or a mapping from the states to files, frames or arrays.
    `options` are the keys of an import preset, such as `bits` and `black_level`.
    """
    design = design if isinstance(design, Design) else load_design(design)
    geometry_of(design)
    preset = (preset or ImportPreset()).changed(**options)
    named: dict[str, FrameSource] = dict(
        frames if isinstance(frames, Mapping) else name_frames([frames] if isinstance(frames, Path | str) else frames)
    )
    named |= {} if dark is None else {DARK: dark}
    read = {name: (dark_frame if name == DARK else mean_frame)(each, preset) for name, each in named.items()}
    return calibrate_bench(
        design,
        {name: frame for name, (frame, _) in read.items() if name != DARK},
        read[DARK][0] if DARK in read else None,
        retardance_deg=retardance_deg,
        bandwidth_nm=bandwidth_nm,
        sources={name: source for name, (_, source) in read.items() if source},
        progress=progress,
        cancel=cancel,
    )


def calibration_facts(calibration: BenchCalibration) -> dict[str, Any]:
    """As JSON values, with colours from blue to red."""
    (x, _), (y, _) = linear = calibration.placements[:, :, :2].mean(0)
    return calibration.record.model_dump() | {
        "wavelengths_nm": [round(1000 * each, 6) for each in calibration.geometry.wavelengths_um],
        "matrices": calibration.matrices.tolist(),
        "condition_numbers": np.linalg.cond(calibration.matrices).tolist(),
        "efficiencies": efficiencies(calibration.matrices).tolist(),
        "turn_deg": math.degrees(math.atan2(-y, x)),
        "scale": math.sqrt(abs(np.linalg.det(linear))),
        "defective_share": float(calibration.defects.mean()),
    }


def calibration_summary(calibration: BenchCalibration) -> str:
    facts, record = calibration_facts(calibration), calibration.record
    needed_nm = calibration.design.recipe.bandwidth_nm
    lines = [
        f"{'Simulated calibration' if record.simulated else 'Calibration'} of {record.design}",
        ", ".join(record.sources[name].name for name in (*record.lamps, DARK) if name in record.sources),
        f"Images: turned {facts['turn_deg']:z.2f}° counter-clockwise, at {facts['scale']:.4f} times the designed size",
        f"Black level: {record.black_level:.5g} of {record.white_level:g}",
        "Lamps: " + ", ".join(f"{name} {np.mean(levels):.2f}" for name, levels in record.lamps.items()),
        f"Bandwidth: {record.bandwidth_nm:.2f} nm, where the design asks for up to {needed_nm:g}",
        "Condition number: " + ", ".join(f"{each:.2f}" for each in facts["condition_numbers"]),
        "Analysers' efficiency: " + ", ".join(f"{each:.3f}" for each in facts["efficiencies"]),
        f"Misfit of the six states: {record.misfit:.4f}",
        f"Marked as defective: {facts['defective_share']:.2%} of the field",
    ]
    return "\n".join(filter(None, lines))


def parse_retardances(text: str) -> list[float]:
    try:
        return [float(each) for each in text.replace("°", "").replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"{text!r} is no retardance. Give degrees, such as 90, or 93,90,86 from blue to red."
        ) from None
