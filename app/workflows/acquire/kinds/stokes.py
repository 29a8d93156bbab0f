"""Full Stokes: a wave plate turns before a polarization camera, or before a fixed polarizer and a mono camera."""

from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from polarlab.app.workflows.acquire.kind import Forms
from polarlab.app.workflows.acquire.kinds.sweep import Axes, BehindPolarizer, FilterSweep, ReducedSweep, SweepCapture
from polarlab.app.workflows.acquire.rig import CAMERA_PLATE
from polarlab.processing.checks import Finding
from polarlab.processing.checks.sweep import (
    check_disagreement,
    check_misfit,
    check_undetermined,
    is_unmodulated,
    stood_still,
)
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.validity import Invalid
from polarlab.processing.polarimetry.joining import join_stokes
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.stokes import calibrate_plate, reduce_stokes

MISFIT_LIMIT = 0.005
"""Of S0, in any frame. The fit swallows most of a fault, so this much goes with errors of 0.01 to 0.02."""


class StokesCapture(SweepCapture[WavePlate]):
    name = "stokes"
    plan_values = MappingProxyType({"kind": "stokes", "camera": "polarization"})
    forms: ClassVar[Forms] = (("Full Stokes", 0),)
    rotators = (CAMERA_PLATE,)

    @classmethod
    def positions_of(cls, plan: Plan) -> Sequence[Axes]:
        return [(angle_deg,) for angle_deg in plan.angles_deg]

    def _calibration(self, frames: Iterable[RawFrame], axes_deg: Sequence[Axes]) -> WavePlate:
        return calibrate_plate(frames, np.ravel(axes_deg))

    def _reduce(self, sweeps: Sequence[FilterSweep[WavePlate]]) -> ReducedSweep:
        stated_deg, results = self._plan.retardance_deg, []
        for colour, sweep in enumerate(sweeps):
            own_deg = stated_deg[colour : colour + 1] if len(stated_deg) == len(sweeps) else stated_deg
            results.append(reduce_stokes(sweep.raw, np.ravel(sweep.axes_deg), own_deg or None, plate=sweep.calibration))
        image = join_stokes(results, [sweep.raw[0].exposure_s or 1.0 for sweep in sweeps])
        assert image.s3 is not None
        sweep, worst = max(zip(sweeps, results, strict=True), key=lambda pair: max(pair[1].misfits))
        findings: list[Finding] = check_misfit(sweep.frames, worst.misfits, max(worst.misfits), MISFIT_LIMIT)
        moved_share = max(each.moved_share for each in results)
        findings = findings or check_disagreement(moved_share, is_motion=not self._plan.hdr)
        # A polarization camera sees the polarization that a still plate leaves, as a misfit.
        if not self.has_polarization_camera and is_unmodulated(image.s0, (image.s1, image.s2, image.s3)):
            findings.append(stood_still("the plate", "the light is wholly unpolarized"))
        else:
            findings += check_undetermined(float(np.mean(image.validity & np.uint8(Invalid.UNDETERMINED) > 0)))
        facts = {"optics": [f"Plate: {each.plate.in_words()}" for each in results]}
        return ReducedSweep(image.channels, findings, {"image": image, "facts": facts})


class MonoStokesCapture(BehindPolarizer, StokesCapture):
    name = "stokes-mono"
    plan_values = MappingProxyType({"kind": "stokes", "camera": "mono"})
    forms = (("Full Stokes, mono camera, R G B", 3), ("Full Stokes, mono camera, one filter", 1))
