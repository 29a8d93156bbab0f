"""A polarization camera on its own: one averaged mosaic for each scene."""

from types import MappingProxyType

from polarlab.app.workflows.acquire.engine import Step
from polarlab.app.workflows.acquire.kind import ASSUMED_EXPOSURE_S, CaptureKind, Take, raw_plane
from polarlab.app.workflows.devices.metering import UNCLIPPED
from polarlab.processing import demosaic
from polarlab.processing.checks import Verdict, judge_mosaic
from polarlab.processing.core.conventions import ANGLES_DEG, COLOUR_NAMES
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.reader import without_dark
from polarlab.processing.files.dataset.scene import CapturedPlane
from polarlab.processing.files.plan import Plan


class MosaicCapture(CaptureKind):
    name = "mosaic"
    plan_values = MappingProxyType({"kind": name})
    forms = (("Polarization camera", 0),)
    camera = "a polarization camera"
    wrong_camera = '{} is not a polarization camera. Choose one, or a plan of kind "rig".'
    has_polarization_camera = True

    @classmethod
    def scene_time_s(cls, plan: Plan) -> float:
        return (1 + plan.darks) * plan.frames * (plan.exposure_s or ASSUMED_EXPOSURE_S)

    def take(self) -> Take:
        plan = self._plan
        self._report("Taking the mosaic", 0.0)
        lit = self._engine.take(Step({}, plan.exposure_s, plan.frames, None if plan.exposure_s else UNCLIPPED)).average
        exposure_s, mosaic, planes = self._engine.exposure_s, lit.frame, [raw_plane(lit, role="mosaic")]
        if plan.darks:
            (dark,) = self._darks([exposure_s])
            self._require_dark(dark, lit)
            planes.append(raw_plane(dark, role="dark"))
            mosaic = without_dark(mosaic, dark.frame)
        self._report("Checking the scene", 0.95)
        return take_of_mosaic(judge_mosaic(mosaic, readings=lit.readings), planes, mosaic, exposure_s)


def take_of_mosaic(
    verdict: Verdict, planes: list[CapturedPlane], mosaic: RawFrame, exposure_s: float, *, refused: bool = False
) -> Take:
    shown = demosaic(mosaic, method="bilinear").channels
    angles_deg, colours = tuple(map(float, ANGLES_DEG)), COLOUR_NAMES[shown.shape[3]]
    exposures_s = (exposure_s,) * len(colours)
    return Take(verdict, tuple(planes), shown, angles_deg, colours, exposures_s, mosaic, refused=refused)
