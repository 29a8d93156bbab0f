"""A polarization camera on its own: a bracket for each scene, merged into one mosaic."""

from types import MappingProxyType

from polarlab.app.workflows.acquire.brackets import bracket_time_s, merged, take_bracket
from polarlab.app.workflows.acquire.engine import Step
from polarlab.app.workflows.acquire.kind import Take, raw_plane, refusal
from polarlab.app.workflows.acquire.kinds.mosaic import MosaicCapture, take_of_mosaic
from polarlab.processing.checks import judge_mosaic
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.plan import Plan


class HdrCapture(MosaicCapture):
    name = "hdr"
    plan_values = MappingProxyType({"kind": name})
    forms = (("Polarization camera, HDR", 0),)
    wrong_camera = '{} is not a polarization camera. Choose one, or a plan of kind "stokes" with hdr = true.'

    @classmethod
    def scene_time_s(cls, plan: Plan) -> float:
        return (1 + plan.darks) * bracket_time_s(plan)

    def take(self) -> Take:
        plan = self._plan
        self._report("Taking the bracket", 0.0)
        shots = take_bracket(self._engine, Step(frames=plan.frames), plan.bracket_s or None)
        bracket_s, bracket = tuple(shots), [shot.average for shot in shots.values()]
        darks = self._darks(list(bracket_s)) if plan.darks else []
        planes = [raw_plane(each, role="bracket", bracket_index=index) for index, each in enumerate(bracket)]
        for index, dark in enumerate(darks):
            self._require_dark(dark, bracket[index])
            planes.append(raw_plane(dark, role="dark", bracket_index=index))

        self._report("Checking the scene", 0.95)
        try:
            whole = merged(bracket, darks)
        except InputError as error:
            verdict = judge_mosaic(bracket[0].frame, readings=bracket[0].readings).with_faults([refusal(error)])
            return take_of_mosaic(verdict, planes, bracket[0].frame, bracket_s[0], refused=True)
        planes.append(raw_plane(whole, role="mosaic", merged_s=bracket_s))
        return take_of_mosaic(judge_mosaic(whole.frame, readings=whole.readings), planes, whole.frame, bracket_s[0])
