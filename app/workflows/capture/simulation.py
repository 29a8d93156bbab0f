"""Simulated devices for any plan, sped up."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import cast

from polarlab.app.workflows.acquire.kinds import KINDS
from polarlab.app.workflows.acquire.rig import ROTATOR, WHEEL, Rig, SimulatedTable
from polarlab.drivers.camera import Camera
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.camera import SimulatedCamera, require_sensor_size
from polarlab.drivers.simulated.scene import Scene
from polarlab.drivers.simulated.table import scene_for, table_scene
from polarlab.processing.files.plan import Plan

SIMULATED_SIZE = (720, 540)
SPEED_UP = 1000.0


class TableCamera(SimulatedCamera):
    """A colour polarization camera that looks at the bench's still lifes."""

    def __init__(self, width: int, height: int, speed_up: float) -> None:
        require_sensor_size(width, height)
        super().__init__(width=width, height=height, scene=Scene.uniform(width, height, (0.0, 0.0, 0.0)))
        self.speed_up = self._speed_up = speed_up

    def set_out(self, number: int, words: Collection[str] = ()) -> None:
        self.scene = scene_for(number, words, self.info.sensor_width, self.info.sensor_height)

    def cover_lens(self) -> None:
        self.scene = Scene.uniform(self.info.sensor_width, self.info.sensor_height, (0.0, 0.0, 0.0))

    def show_table(self, number: int, *, polarized: bool = False) -> Scene:
        self.scene = table_scene(number, self.info.sensor_width, self.info.sensor_height, polarized=polarized)
        return self.scene

    def cover_lens(self) -> None:
        self.scene = Scene.uniform(self.scene.width, self.scene.height, (0.0, 0.0, 0.0))


@contextmanager
def simulated_rig(plan: Plan, size: tuple[int, int] = SIMULATED_SIZE) -> Iterator[Rig]:
    if KINDS[plan.kind].has_polarization_camera:
        with closing(TableCamera(*size, SPEED_UP)) as camera:
            yield Rig(camera, bench=cast(SimulatedTable, camera))
    else:
        with bench_rig(Bench(*size, speed_up=SPEED_UP)) as rig:
            yield rig


@contextmanager
def bench_rig(bench: Bench) -> Iterator[Rig]:
    with (
        closing(bench.open_camera()) as camera,
        closing(bench.open_rotator()) as rotator,
        closing(bench.open_wheel()) as wheel,
    ):
        yield Rig(camera, {ROTATOR: rotator}, {WHEEL: wheel}, bench)


def bench_before(camera: Camera) -> Bench | None:
    """The simulated bench that this camera looks at, if it is `sim-rig`."""
    return simulated.shared_bench() if camera.info.id == "sim-rig" else None
