"""The devices that a capture uses: those connected in the Devices panel, or a simulated rig of its own."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from threading import Event

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import check_box, paragraph, say
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.workflows.acquire.kind import CaptureKind
from polarlab.app.workflows.acquire.rig import Rig
from polarlab.app.workflows.capture.simulation import SIMULATED_SIZE, bench_before, bench_rig
from polarlab.app.workflows.devices.state import Activity, MotorState
from polarlab.app.workflows.live.state import Phase
from polarlab.drivers.camera import Camera
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.bench import Bench
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.core.words import in_words

SPEED_UP = 40
Lender = Callable[[], AbstractContextManager[Rig]]


class RigSection(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._bench: Bench | None = None
        self._mounting = Mounting()
        self._borrowed: Camera | None = None
        tip = "Try everything without hardware. The dataset is marked as simulated."
        self.simulate_box = check_box(f"Simulated rig, {SPEED_UP} times as fast", tip)
        self.devices_label = paragraph("muted")
        self.column = fill_column(self, self.simulate_box, self.devices_label, spacing_px=4)

    @property
    def simulates(self) -> bool:
        return self.simulate_box.isChecked()

    @property
    def bench(self) -> Bench:
        self._bench = self._bench or Bench(*SIMULATED_SIZE, speed_up=SPEED_UP)
        return self._bench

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
        is_lost = Activity.LOST in (motors.rotator.activity, motors.wheel.activity)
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
        needed: dict[str, MotorState] = {"the rotator": motors.rotator} if kind.rotators else {}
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
        if kind.rotators:
            if not self.simulates:
                lines += [f"Rotator: {_name_of(motors.rotator)}", f"Filter wheel: {_name_of(motors.wheel)}"]
            if self.simulates or motors.rotator.info:
                mounting = self._mounting if self.simulates else motors.rotator.mounting
                lines.append(_mounting_words(mounting))
        say(self.devices_label, "\n".join(lines))

    def set_mounting(self, mounting: Mounting) -> None:
        if self.simulates:
            self._mounting = mounting
        else:
            self._services.devices.set_mounting(mounting)

    def lender(self, borrower: str, kind: type[CaptureKind]) -> Lender:
        """To be entered by a job, on its own thread."""
        if self.simulates:
            return partial(self._simulated, self.bench, kind)
        return partial(self._connected, borrower, kind)

    def viewfinder(self, kind: type[CaptureKind], is_idle: bool) -> Callable[[Event], RawFrame | None]:
        """How a job gets the present picture. A camera on loan does not stream, so it is triggered while it is idle."""
        if self.simulates:
            return partial(self._simulated_frame, self.bench, kind)
        if is_idle and (camera := self._borrowed):
            return camera.capture
        live = self._services.feed.state
        frame = live.raw if live.camera and live.phase is not Phase.RECONNECTING else None
        return lambda _: frame

    def _simulated_frame(self, bench: Bench, kind: type[CaptureKind], cancel: Event) -> RawFrame:
        with closing(_polarization_camera(bench) if kind.has_polarization_camera else bench.open_camera()) as camera:
            return camera.capture(cancel)

    @contextmanager
    def _simulated(self, bench: Bench, kind: type[CaptureKind]) -> Iterator[Rig]:
        if kind.has_polarization_camera:
            with closing(_polarization_camera(bench)) as camera:
                yield Rig(camera)
            return
        with bench_rig(bench) as rig:
            for rotator in rig.rotators.values():
                rotator.mounting = self._mounting
            yield rig

    @contextmanager
    def _connected(self, borrower: str, kind: type[CaptureKind]) -> Iterator[Rig]:
        devices = self._services.devices
        with ExitStack() as loans:
            camera = self._borrowed = loans.enter_context(self._services.session.borrow_camera(borrower))
            loans.callback(setattr, self, "_borrowed", None)
            rotators = {role: loans.enter_context(devices.borrow_rotator(borrower)) for role in kind.rotators}
            has_wheel = devices.state.wheel.device_id is not None
            wheels = {role: loans.enter_context(devices.borrow_wheel(borrower)) for role in kind.wheels if has_wheel}
            yield Rig(camera, rotators, wheels, bench_before(camera))


def _mounting_words(mounting: Mounting) -> str:
    if mounting == Mounting():
        return "Polarizer zero: the stage's home"
    return f"Polarizer zero {mounting.zero_deg:z.2f}°, direction {mounting.direction:+d}"


def _name_of(motor: MotorState) -> str:
    return motor.info.name if motor.info else "lost" if motor.activity is Activity.LOST else "none"


def _polarization_camera(bench: Bench) -> Camera:
    return simulated.open_simulated_camera(IMX250MYR, bench.width, bench.height)
