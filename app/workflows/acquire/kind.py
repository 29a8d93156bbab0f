"""What every kind of capture has. Each is one module in `kinds`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from polarlab.app.workflows.acquire.averaging import Average
from polarlab.app.workflows.acquire.darks import gathers_light, shows_light
from polarlab.app.workflows.acquire.engine import Engine, Step
from polarlab.app.workflows.acquire.rig import WHEEL, Rig
from polarlab.drivers.motors import ROTATOR_ROLES, require_slot
from polarlab.processing.checks import Finding, Verdict
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.files.dataset.format import PlaneDetails
from polarlab.processing.files.dataset.reader import StoredScene
from polarlab.processing.files.dataset.scene import CapturedPlane
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.image import PolarImage

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import MuellerImage

ASSUMED_EXPOSURE_S = 0.02
"""Stands in for an exposure that is yet to be found."""
Forms = tuple[tuple[str, int], ...]
Report = Callable[[str, float], None]
"""Takes an activity and the scene's finished fraction. It blocks during a pause, and raises on a cancel."""


@dataclass(frozen=True, eq=False)
class Take:
    """A scene that has been taken and judged."""

    verdict: Verdict
    raw_planes: tuple[CapturedPlane, ...]
    planes: Floats
    """(H, W, angles, colours), on the one scale of the stored images. A mosaic is demosaiced, for display only."""
    angles_deg: tuple[float, ...]
    colours: tuple[str, ...]
    exposures_s: tuple[float, ...]
    """One for each colour."""
    mosaic: RawFrame | None
    """The average less any dark, if that is stored in place of images."""
    image: PolarImage | None = None
    """Full Stokes, with its marks. `planes` then serve only for display."""
    mueller: "MuellerImage | None" = None
    """`planes` then show what the sample makes of unpolarized light."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What else decided the numbers, as JSON values."""
    refused: bool = False
    """Whether the frames gave no result, so that there is nothing to keep. The verdict says why."""

    def save_result(self, path: Path) -> None:
        if self.image:
            self.image.save(path, products=("stokes",))
        elif self.mueller:
            self.mueller.save(path)


class CaptureKind(ABC):
    """The class says what a kind needs. An instance takes the scenes of one run."""

    name: ClassVar[str]
    plan_values: ClassVar[Mapping[str, str]]
    """What a plan says to ask for it."""
    forms: ClassVar[Forms]
    """The plan editor's choices, each with its number of filters."""
    camera: ClassVar[str]
    wrong_camera: ClassVar[str]
    """The refusal, with {} for the camera's name."""
    has_polarization_camera: ClassVar[bool]
    rotators: ClassVar[tuple[str, ...]] = ()
    wheels: ClassVar[tuple[str, ...]] = ()
    """The roles of its motors."""

    def __init__(self, plan: Plan, engine: Engine, report: Report, cover_lens: Callable[[], None]) -> None:
        self._plan, self._engine, self._report, self._cover_lens = plan, engine, report, cover_lens
        self._covered_darks: dict[float, Average] = {}

    @abstractmethod
    def take(self) -> Take: ...

    def take_reference(self) -> Take:
        """The scene of `Plan.reference_name`, for a kind that has one."""
        return self.take()

    def calibrate(self, reference: StoredScene) -> None:  # noqa: B027
        """Reduce the scenes from now on with what that scene shows."""

    @classmethod
    @abstractmethod
    def scene_time_s(cls, plan: Plan) -> float:
        """Motion, settling and exposure."""

    @classmethod
    def dark_slot(cls, plan: Plan) -> int | None:
        """None if there are no darks, or the operator covers the lens for them."""
        return plan.dark_slot if plan.darks and cls.wheels else None

    @classmethod
    def slots(cls, plan: Plan) -> list[int]:
        """Those that the wheel visits."""
        return list(filter(None, (*(item.slot for item in plan.filters), cls.dark_slot(plan)))) if cls.wheels else []

    @classmethod
    def needs_wheel(cls, plan: Plan) -> bool:
        return len(cls.slots(plan)) > 1

    @classmethod
    def suits(cls, layout: Layout) -> bool:
        return layout.is_polarized if cls.has_polarization_camera else not layout.is_polarized and layout.colours == 1

    @classmethod
    def devices_for(cls, plan: Plan, rig: Rig) -> Rig:
        """Those of the rig that this kind uses. It raises `InputError` if they cannot run the plan."""
        info = rig.camera.info
        if rig.camera.limits().exposure_s is None:
            raise InputError(f"{info.name} has no exposure time to set. Choose another camera.")
        if not cls.suits(info.layout):
            raise InputError(cls.wrong_camera.format(info.name))
        if missing := [role for role in cls.rotators if role not in rig.rotators]:
            raise InputError(
                f"The plan turns a {ROTATOR_ROLES[missing[0]]}, but there is no rotator for it. "
                "Connect one, or turn it by hand."
            )
        wheels = {role: rig.wheels[role] for role in cls.wheels if role in rig.wheels}
        for wheel in wheels.values():
            for slot in cls.slots(plan):
                require_slot(wheel.info.name, slot, wheel.slot_count)
        if cls.needs_wheel(plan) and not wheels:
            raise InputError("The plan changes filters, but there is no filter wheel. Connect one.")
        return replace(rig, rotators={role: rig.rotators[role] for role in cls.rotators}, wheels=wheels)

    def _darks(self, exposures_s: list[float]) -> list[Average]:
        """One for each exposure. The operator is asked to cover the lens again only when one has changed."""
        slot, darks = self.dark_slot(self._plan), self._covered_darks
        if slot or not set(exposures_s) <= set(darks):
            if not slot:
                self._cover_lens()
                self._report("Taking darks", 0.95)
            order = sorted(set(exposures_s), key=lambda value: value != self._engine.exposure_s)
            darks = {
                each_s: self._dark(Step({WHEEL: slot} if slot else {}, each_s, self._plan.frames)) for each_s in order
            }
            self._covered_darks = {} if slot else darks
        return [darks[exposure_s] for exposure_s in exposures_s]

    def _dark(self, step: Step) -> Average:
        dark = self._engine.take(step).average
        if gathers_light(dark.frame, self._engine):
            raise self._leak()
        return dark

    def _require_dark(self, dark: Average, lit: Average) -> None:
        if shows_light(dark.frame, lit.frame):
            raise self._leak()

    def _leak(self) -> InputError:
        if slot := self.dark_slot(self._plan):
            return InputError(
                f"Slot {slot} lets light through, or light gets in behind it, so it gives no darks. "
                "Fit an opaque plate there and seal the tube, or begin again with another dark_slot in the plan."
            )
        return InputError("Light reached the camera during the darks. Cover the lens fully when asked to.")


def refusal(error: InputError) -> Finding:
    """Why a take's frames gave no result."""
    return Finding(kind="inconsistent", severity="fault", sentence=str(error))


def raw_plane(average: Average, **details: Any) -> CapturedPlane:
    details |= {"exposure_s": average.frame.exposure_s, "frames": average.frame.averaged_frames}
    return CapturedPlane(
        average.frame, PlaneDetails(started_s=average.started_s, finished_s=average.finished_s, **details)
    )
