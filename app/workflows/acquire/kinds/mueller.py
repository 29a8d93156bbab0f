"""Mueller matrices: a wave plate turns on each side of the sample, after a calibration on air."""

from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from polarlab.app.workflows.acquire.kind import Forms
from polarlab.app.workflows.acquire.kinds.sweep import Axes, BehindPolarizer, FilterSweep, ReducedSweep, SweepCapture
from polarlab.app.workflows.acquire.rig import CAMERA_PLATE, LIGHT_PLATE, Rig
from polarlab.processing.checks.sweep import check_disagreement, check_misfit, stood_still
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import Invalid
from polarlab.processing.polarimetry.mueller import (
    MAX_ELEMENT_ERROR,
    Instrument,
    MuellerImage,
    MuellerMark,
    calibrate_on_air,
    join_colours,
    mueller_angles,
    reduce_mueller,
    require_determined,
)
from polarlab.processing.polarimetry.mueller.instrument import optics_in_words
from polarlab.processing.polarimetry.mueller.solving import WHOLE_AREA_PX


class MuellerCapture(SweepCapture[Instrument]):
    name = "mueller"
    plan_values = MappingProxyType({"kind": "mueller", "camera": "polarization"})
    forms: ClassVar[Forms] = (("Mueller", 0),)
    rotators = (LIGHT_PLATE, CAMERA_PLATE)
    keeps_reference_exposure = True

    @classmethod
    def positions_of(cls, plan: Plan) -> Sequence[Axes]:
        return plan.angle_pairs_deg or mueller_angles(plan.position_count)

    @classmethod
    def devices_for(cls, plan: Plan, rig: Rig) -> Rig:
        require_determined(cls.positions_of(plan), cls.has_polarization_camera)
        return super().devices_for(plan, rig)

    def _calibration(self, frames: Iterable[RawFrame], axes_deg: Sequence[Axes]) -> Instrument:
        return calibrate_on_air(frames, axes_deg)

    def _reduce(self, sweeps: Sequence[FilterSweep[Instrument]]) -> ReducedSweep:
        images = [reduce_mueller(sweep.raw, sweep.axes_deg, sweep.calibration) for sweep in sweeps]
        sweep, worst = max(zip(sweeps, images, strict=True), key=lambda pair: pair[1].misfit)
        image = join_colours(images)
        still = {each.method.still_plate for each in images} - {None}
        findings = [stood_still(f"the {plate}'s plate", "the sample depolarizes all light") for plate in still]
        findings = findings or check_misfit(sweep.frames, worst.frame_misfits, worst.misfit, MAX_ELEMENT_ERROR)
        share = float(np.mean(image.validity & np.uint8(MuellerMark.MISFIT) > 0))
        # With few positions each mosaic is demosaiced first, which makes still edges disagree too.
        is_motion = image.method.sharing_area_px != WHOLE_AREA_PX
        findings = findings or check_disagreement(share, is_motion=is_motion)
        facts = {"optics": optics_in_words(image.method.optics)}
        return ReducedSweep(under_unpolarized_light(image).channels, findings, {"mueller": image, "facts": facts})


class MonoMuellerCapture(BehindPolarizer, MuellerCapture):
    name = "mueller-mono"
    plan_values = MappingProxyType({"kind": "mueller", "camera": "mono"})
    forms = (("Mueller, mono camera, R G B", 3), ("Mueller, mono camera, one filter", 1))


def under_unpolarized_light(image: MuellerImage) -> PolarImage:
    """The light that the sample would pass, for display. Any mark is kept as one that hides the value."""
    clipped = image.validity & np.uint8(MuellerMark.CLIPPED) > 0
    validity = np.where(clipped, Invalid.CLIPPED, (image.validity > 0) * Invalid.UNDETERMINED).astype(np.uint8)
    s0, s1, s2, s3 = (image.mueller[..., row, 0] for row in range(4))
    return PolarImage.from_stokes(s0, s1, s2, s3, validity=validity, simulated=image.simulated)
