"""The devices that a capture uses: those connected in the Devices panel, or a simulated rig of its own."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from threading import Event

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import check_box, paragraph, say
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.workflows.acquire.hand import HandRotator
from polarlab.app.workflows.acquire.kind import CaptureKind
from polarlab.app.workflows.acquire.rig import CAMERA_PLATE, LIGHT_PLATE, ROTATOR, Rig
from polarlab.app.workflows.capture.simulation import (
    SIMULATED_SIZE,
    TableCamera,
    bench_rig,
    plate_rig,
    rig_of,
    stand_in_before,
)
from polarlab.app.workflows.devices.state import Activity, MotorState
from polarlab.app.workflows.live.state import Phase
from polarlab.drivers.camera import Camera
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.motors import ROTATOR_ROLES, Mounting, Rotator
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.plates.bench import PlateBench
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR, MONO
from polarlab.processing.core.words import in_words

SPEED_UP = 40
Lender = Callable[[], AbstractContextManager[Rig]]


class RigSection(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._bench: Bench | None = None
        self._plates: dict[type[CaptureKind], PlateBench] = {}
        self._table: TableCamera | None = None
        """The one that a simulated bracket was last taken with."""
        self._mounting = Mounting()
        self._borrowed: Camera | None = None
        tip = "Try everything without hardware. The dataset is marked as simulated."
        self.simulate_box = check_box(f"Simulated rig, {SPEED_UP} times as fast", tip)
        self.devices_label = paragraph("muted")
        self.hand_boxes = {
            role: check_box(f"Turn the {turned} by hand", "It has no motor. The run asks you for each angle.")
            for role, turned in ROTATOR_ROLES.items()
        }
        self.column = fill_column(self, self.simulate_box, *self.hand_boxes.values(), self.devices_label, spacing_px=4)

    @property
    def simulates(self) -> bool:
        return self.simulate_box.isChecked()

    @property
    def bench(self) -> Bench:
        self._bench = self._bench or Bench(*SIMULATED_SIZE, speed_up=SPEED_UP)
        return self._bench

    def plates(self, kind: type[CaptureKind]) -> PlateBench:
        if kind not in self._plates:
            layout, generator = IMX250MYR if kind.has_polarization_camera else MONO, LIGHT_PLATE in kind.rotators
            self._plates[kind] = PlateBench(*SIMULATED_SIZE, layout=layout, generator=generator, speed_up=SPEED_UP)
        return self._plates[kind]

    def by_hand(self, kind: type[CaptureKind]) -> tuple[str, ...]:
        """The roles that the operator turns."""
        return tuple(role for role in kind.rotators if self.hand_boxes[role].isChecked())

    @property
    def is_simulated(self) -> bool:
        camera = self._services.feed.state.camera
        return self.simulates or (camera is not None and camera.info.simulated)

    @property
    def frame_size(self) -> tuple[int, int] | None:
        if self.simulates:
            return SIMULATED_SIZE
        camera = self._services.feed.state.camera
        return (camera.settings.region.width, camera.settings.region.height) if camera else None

    @property
    def has_lost_device(self) -> bool:
        motors = self._services.device_feed.state
        is_lost = any(motor.activity is Activity.LOST for motor in (*motors.rotators.values(), motors.wheel))
        return is_lost or self._services.feed.state.phase is Phase.RECONNECTING

    def missing(self, kind: type[CaptureKind], with_wheel: bool) -> str | None:
        """Why these devices cannot capture."""
        if self.simulates:
            return None
        live, motors = self._services.feed.state, self._services.device_feed.state
        camera = live.camera.info if live.camera else None
        lacks = []
        if camera is None or not kind.suits(camera.layout):
            lacks.append(kind.camera)
        needed: dict[str, MotorState] = {
            _title_of(role): motors.rotators[role] for role in kind.rotators if role not in self.by_hand(kind)
        }
        if kind.wheels and (with_wheel or motors.wheel.device_id):
            needed["the filter wheel"] = motors.wheel
        lost = ["the camera"] * (live.phase is Phase.RECONNECTING)
        lost += [name for name, motor in needed.items() if motor.activity is Activity.LOST]
        if lost:
            return f"Waiting for {lost[0]}, which is connected again as soon as its cable is back."
        lacks += [name for name, motor in needed.items() if motor.info is None]
        if lacks or camera is None:
            return f"Connect {in_words(lacks, 'and')} in Devices, or tick Simulated rig."
        if any(motor.info and motor.info.simulated and not camera.simulated for motor in needed.values()):
            return "A simulated motor turns nothing before a real camera. Connect the real one in Devices."
        borrower = next(filter(None, (live.borrower, *(motor.borrower for motor in needed.values()))), None)
        return f"The devices are in use by {borrower}. Wait for its end." if borrower else None

    def show_devices(self, kind: type[CaptureKind]) -> None:
        camera, motors = self._services.feed.state.camera, self._services.device_feed.state
        lines = [] if self.simulates else [f"Camera: {camera.info.name if camera else 'none'}"]
        for role, box in self.hand_boxes.items():
            box.setVisible(role in kind.rotators)
        driven = [role for role in kind.rotators if role not in self.by_hand(kind)]
        if not self.simulates:
            titles = ROTATOR_ROLES | {ROTATOR: "rotator"}
            lines += [f"{titles[role].capitalize()}: {_name_of(motors.rotators[role])}" for role in driven]
            lines += [f"Filter wheel: {_name_of(motors.wheel)}" for _ in kind.wheels]
        for role in driven:
            if self.simulates and role == ROTATOR:
                lines.append(_mounting_words(role, self._mounting))
            elif not self.simulates and motors.rotators[role].info:
                lines.append(_mounting_words(role, motors.rotators[role].mounting))
        say(self.devices_label, "\n".join(lines))

    def set_mounting(self, mounting: Mounting) -> None:
        if self.simulates:
            self._mounting = mounting
        else:
            self._services.devices.set_mounting(mounting)

    def lender(self, borrower: str, kind: type[CaptureKind]) -> Lender:
        """To be entered by a job, on its own thread."""
        if self.simulates:
            return partial(self._simulated, kind, self.by_hand(kind))
        return partial(self._connected, borrower, kind, self.by_hand(kind))

    def viewfinder(self, kind: type[CaptureKind], is_idle: bool) -> Callable[[Event], RawFrame | None]:
        """How a job gets the present picture. A camera on loan does not stream, so it is triggered while it is idle."""
        if self.simulates:
            return partial(_one_frame, self._camera_opener(kind))
        if is_idle and (camera := self._borrowed):
            return camera.capture
        live = self._services.feed.state
        frame = live.raw if live.camera and live.phase is not Phase.RECONNECTING else None
        return lambda _: frame

    def _camera_opener(self, kind: type[CaptureKind]) -> Callable[[], Camera]:
        """Each camera is the caller's own, and sees what a run's sees."""
        if CAMERA_PLATE in kind.rotators:
            return self.plates(kind).open_camera
        if not kind.has_polarization_camera:
            return self.bench.open_camera
        if kind.name == "hdr":
            return self._table_camera
        return partial(simulated.open_simulated_camera, IMX250MYR, *SIMULATED_SIZE)

    def _table_camera(self) -> TableCamera:
        camera = TableCamera(*SIMULATED_SIZE, SPEED_UP, brackets=True)
        if self._table is None:
            camera.set_out(1)
            self._table = camera
        camera.scene = self._table.scene
        return camera

    @contextmanager
    def _simulated(self, kind: type[CaptureKind], by_hand: tuple[str, ...]) -> Iterator[Rig]:
        if not kind.rotators:
            with closing(self._camera_opener(kind)()) as camera:
                table = camera if isinstance(camera, TableCamera) else None
                self._table = table or self._table
                yield Rig(camera, bench=table)
            return
        with plate_rig(self.plates(kind)) if CAMERA_PLATE in kind.rotators else bench_rig(self.bench) as rig:
            if ROTATOR in rig.rotators:
                rig.rotators[ROTATOR].mounting = self._mounting
            hands = {role: HandRotator(role, rig.rotators[role]) for role in by_hand}
            yield replace(rig, rotators={**rig.rotators, **hands})

    @contextmanager
    def _connected(self, borrower: str, kind: type[CaptureKind], by_hand: tuple[str, ...]) -> Iterator[Rig]:
        devices = self._services.devices
        with ExitStack() as loans:
            camera = self._borrowed = loans.enter_context(self._services.session.borrow_camera(borrower))
            loans.callback(setattr, self, "_borrowed", None)
            rotators: dict[str, Rotator] = {}
            for role in kind.rotators:
                if role in by_hand:
                    if stand_in := stand_in_before(camera, role):
                        loans.callback(stand_in.close)
                    rotators[role] = HandRotator(role, stand_in)
                else:
                    rotators[role] = loans.enter_context(devices.borrow_rotator(borrower, role=role))
            has_wheel = devices.state.wheel.device_id is not None
            wheels = {role: loans.enter_context(devices.borrow_wheel(borrower)) for role in kind.wheels if has_wheel}
            yield rig_of(camera, rotators, wheels)


def _one_frame(open_camera: Callable[[], Camera], cancel: Event) -> RawFrame:
    with closing(open_camera()) as camera:
        return camera.capture(cancel)


def _title_of(role: str) -> str:
    return "the rotator" if role == ROTATOR else f"a rotator for the {ROTATOR_ROLES[role]}"


def _mounting_words(role: str, mounting: Mounting) -> str:
    turned = ROTATOR_ROLES[role].capitalize()
    if mounting == Mounting():
        return f"{turned} zero: the stage's home"
    return f"{turned} zero {mounting.zero_deg:z.2f}°, direction {mounting.direction:+d}"


def _name_of(motor: MotorState) -> str:
    return motor.info.name if motor.info else "lost" if motor.activity is Activity.LOST else "none"
