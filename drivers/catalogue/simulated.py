"""The simulated devices, and the bench that some of them share."""

import threading
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from polarlab.drivers.discovery import Driver

if TYPE_CHECKING:
    from polarlab.drivers.camera import Camera
    from polarlab.drivers.simulated.bench import Bench
    from polarlab.drivers.simulated.flawed import CalibrationLight
    from polarlab.drivers.simulated.plates.bench import PlateBench
    from polarlab.drivers.simulated.scene import Scene
    from polarlab.processing.core.layout import Layout

_WIDTH, _HEIGHT = 1224, 1024
"""Of the experiments, at most."""

_bench_lock = threading.Lock()


def open_simulated_camera(layout: "Layout | str", width: int = 2448, height: int = 2048) -> "Camera":
    from polarlab.drivers.simulated.camera import SimulatedCamera

    return SimulatedCamera(layout, width, height)


def _open_cells(width: int = _WIDTH, height: int = _HEIGHT, *, filled: bool) -> "Camera":
    from polarlab.drivers.simulated.experiments import sugar_cells

    return _facing(sugar_cells(min(width, _WIDTH), min(height, _HEIGHT), filled=filled), seed=int(filled))


def _open_circular(width: int = _WIDTH, height: int = _HEIGHT, *, loaded: bool) -> "Camera":
    from polarlab.drivers.simulated.experiments import circular_field

    return _facing(circular_field(min(width, _WIDTH), min(height, _HEIGHT), loaded=loaded), seed=2 + loaded)


def _open_sunlit(width: int = _WIDTH, height: int = _HEIGHT) -> "Camera":
    from polarlab.drivers.simulated.sunlit import sunlit

    return _facing(sunlit(min(width, _WIDTH), min(height, _HEIGHT)), seed=4)


def _facing(scene: "Scene", seed: int) -> "Camera":
    from polarlab.drivers.simulated.camera import SimulatedCamera

    return SimulatedCamera(width=scene.width, height=scene.height, seed=seed, scene=scene)


def open_flawed_camera(width: int = 2448, height: int = 2048) -> "Camera":
    from polarlab.drivers.simulated.flawed import FlawedCamera

    return FlawedCamera(width=width, height=height, light=shared_light())


def shared_light() -> "CalibrationLight":
    """What stands before `sim-flawed` in this process. Its polarizer sits on `sim-rotator`."""
    bench = shared_bench()
    with _bench_lock:
        return _light(bench)


@cache
def _light(bench: "Bench") -> "CalibrationLight":
    from polarlab.drivers.simulated.flawed import CalibrationLight

    return CalibrationLight(bench.stage)


def shared_bench() -> "Bench":
    """The one bench of this process, on which `sim-rig` looks through `sim-rotator` and `sim-wheel`."""
    with _bench_lock:
        return _bench()


@cache
def _bench() -> "Bench":
    from polarlab.drivers.simulated.bench import Bench

    return Bench()


def shared_plates() -> "PlateBench":
    """The one plate bench of this process, on which `sim-plates` looks through the two simulated plates."""
    with _bench_lock:
        return _plates()


@cache
def _plates() -> "PlateBench":
    from polarlab.drivers.simulated.plates.bench import PlateBench

    return PlateBench()


def _camera(rank: int, name: str, title: str, opener: Callable[..., "Camera"]) -> Driver:
    return Driver(name=name, title=title, rank=rank, kind="camera", open=opener, resizable=True)


COLOUR = _camera(100, "sim", "Simulated colour camera", partial(open_simulated_camera, "imx250myr"))
MONO = _camera(110, "sim-mono", "Simulated mono camera", partial(open_simulated_camera, "imx250mzr"))
FLAWED = _camera(120, "sim-flawed", "Simulated flawed camera", open_flawed_camera)
RIG = Driver(
    name="sim-rig", title="Simulated rig camera", rank=130, kind="camera", open=lambda: shared_bench().open_camera()
)
ROTATOR = Driver(
    name="sim-rotator", title="Simulated rotator", rank=140, kind="rotator", open=lambda: shared_bench().open_rotator()
)
WHEEL = Driver(
    name="sim-wheel", title="Simulated filter wheel", rank=150, kind="wheel", open=lambda: shared_bench().open_wheel()
)
WATER = _camera(160, "sim-water", "Simulated cells of water", partial(_open_cells, filled=False))
SUGAR = _camera(170, "sim-sugar", "Simulated cells of sugar solution", partial(_open_cells, filled=True))
EMPTY = _camera(180, "sim-empty", "Simulated empty circular light", partial(_open_circular, loaded=False))
STRESS = _camera(190, "sim-stress", "Simulated stressed part", partial(_open_circular, loaded=True))
EXPERIMENTS = (WATER.name, SUGAR.name, EMPTY.name, STRESS.name)
"""One colour camera sees them all, so that a reference from one fits the next."""
SUNLIT = _camera(200, "sim-sunlit", "Simulated sun and shade", _open_sunlit)
PLATES = Driver(
    name="sim-plates",
    title="Simulated camera behind a wave plate",
    rank=210,
    kind="camera",
    open=lambda: shared_plates().open_camera(),
)
LIGHT_PLATE = Driver(
    name="sim-light-plate",
    title="Simulated light plate",
    rank=220,
    kind="rotator",
    open=lambda: shared_plates().open_light_plate(),
)
CAMERA_PLATE = Driver(
    name="sim-camera-plate",
    title="Simulated camera plate",
    rank=230,
    kind="rotator",
    open=lambda: shared_plates().open_camera_plate(),
)
