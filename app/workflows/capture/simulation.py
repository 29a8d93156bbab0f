"""Simulated devices for any plan, sped up."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from polarlab.app.workflows.acquire.rig import CAMERA_PLATE, LIGHT_PLATE, ROTATOR, WHEEL, Rig, SimulatedTable
from polarlab.drivers.camera import Camera
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.motors import FilterWheel, Rotator
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.camera import SimulatedCamera, require_sensor_size
from polarlab.drivers.simulated.plates.bench import PlateBench
from polarlab.drivers.simulated.scene import Scene
from polarlab.drivers.simulated.sunlit import SUNLIT
from polarlab.drivers.simulated.table import scene_for
from polarlab.processing.core.layout import IMX250MYR, MONO
from polarlab.processing.files.plan import Plan

SIMULATED_SIZE = (720, 540)
SPEED_UP = 1000.0


class TableCamera(SimulatedCamera):
    """A colour polarization camera that looks at the bench's still lifes. If it `brackets`, the first is sunlit."""

    def __init__(self, width: int, height: int, speed_up: float, *, brackets: bool = False) -> None:
        require_sensor_size(width, height)
        super().__init__(width=width, height=height, scene=Scene.uniform(width, height, (0.0, 0.0, 0.0)))
        self.speed_up = self._speed_up = speed_up
        self._brackets = brackets

    def set_out(self, number: int, words: Collection[str] = ()) -> None:
        words = (SUNLIT,) if self._brackets and number == 1 else words
        self.scene = scene_for(number, words, self.info.sensor_width, self.info.sensor_height)

    def cover_lens(self) -> None:
        self.scene = Scene.uniform(self.info.sensor_width, self.info.sensor_height, (0.0, 0.0, 0.0))


@contextmanager
def simulated_rig(plan: Plan, size: tuple[int, int] = SIMULATED_SIZE, speed_up: float = SPEED_UP) -> Iterator[Rig]:
    if plan.kind in ("stokes", "mueller"):
        layout = MONO if plan.camera == "mono" else IMX250MYR
        with plate_rig(PlateBench(*size, layout=layout, generator=plan.kind == "mueller", speed_up=speed_up)) as rig:
            yield rig
    elif plan.kind == "rig":
        with bench_rig(Bench(*size, speed_up=speed_up)) as rig:
            yield rig
    else:
        with closing(TableCamera(*size, speed_up, brackets=plan.kind == "hdr")) as camera:
            yield Rig(camera, bench=camera)


@contextmanager
def plate_rig(bench: PlateBench) -> Iterator[Rig]:
    """A plain camera gets the filter wheel."""
    with ExitStack() as opened:
        camera = opened.enter_context(closing(bench.open_camera()))
        plates = {CAMERA_PLATE: opened.enter_context(closing(bench.open_camera_plate()))}
        if bench.generator:
            plates[LIGHT_PLATE] = opened.enter_context(closing(bench.open_light_plate()))
        wheels = {} if bench.layout.is_polarized else {WHEEL: opened.enter_context(closing(bench.open_wheel()))}
        yield Rig(camera, plates, wheels, bench)


@contextmanager
def bench_rig(bench: Bench) -> Iterator[Rig]:
    with (
        closing(bench.open_camera()) as camera,
        closing(bench.open_rotator()) as rotator,
        closing(bench.open_wheel()) as wheel,
    ):
        yield Rig(camera, {ROTATOR: rotator}, {WHEEL: wheel}, bench)


def bench_before(camera: Camera) -> SimulatedTable | None:
    """The simulated bench that this camera looks at, if it is `sim-rig` or `sim-plates`."""
    if camera.info.id == simulated.PLATES.name:
        return simulated.shared_plates()
    return simulated.shared_bench() if camera.info.id == simulated.RIG.name else None


def rig_of(camera: Camera, rotators: Mapping[str, Rotator], wheels: Mapping[str, FilterWheel]) -> Rig:
    """Connected devices. On a simulated bench, the light's plate stands in the beam only for a run that turns it."""
    bench = bench_before(camera)
    if isinstance(bench, PlateBench):
        bench.generator = LIGHT_PLATE in rotators
    return Rig(camera, rotators, wheels, bench)


def stand_in_before(camera: Camera, role: str) -> Rotator | None:
    """The simulated motor that does the operator's part, where this camera's bench is turned by hand. Close it."""
    bench = bench_before(camera)
    if isinstance(bench, PlateBench) and role != ROTATOR:
        return bench.open_light_plate() if role == LIGHT_PLATE else bench.open_camera_plate()
    return bench.open_rotator() if isinstance(bench, Bench) and role == ROTATOR else None
