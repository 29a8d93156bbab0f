"""Running a method's plain definition on the GPU, tile by tile."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Event, Lock
from weakref import WeakKeyDictionary

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.agreement import part_agrees, trial_scene
from polarlab.processing.demosaic.method import MethodSetup
from polarlab.processing.demosaic.plain.blocks import Definition, TileInputs, as_pixels, inputs_of
from polarlab.processing.demosaic.plain.faint import PlainFaint
from polarlab.processing.demosaic.solvers import cpu_solver, wiener_for
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic, available_cores, solve_in_tiles, split_into_tiles
from polarlab.processing.demosaic.tuned.faint import margin_for
from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.adapter import TURN, find_gpu
from polarlab.processing.gpu.sessions import run_on_gpu
from polarlab.processing.gpu.tracing import to_onnx
from polarlab.processing.noise import NoiseLevel

# Each run has a fixed cost, so tiles are as large as a quarter of the GPU's memory allows. A full frame still
# has several, so that the CPU prepares and stores some while the GPU solves another.
_TILE_SIZES = ((1280, 1024), (1280, 512), (640, 512), (384, 384), (256, 256))
_CHECKED_PX = 128

_checked: WeakKeyDictionary[Definition, set[tuple[int, int, int]]] = WeakKeyDictionary()
_CHECKING = Lock()


def definition_of(setup: MethodSetup, noise: NoiseLevel | None) -> Definition:
    return _definition(setup, noise is not None, margin_for(noise))


@lru_cache(maxsize=8)
def _definition(setup: MethodSetup, noisy: bool, faint_reach: int) -> Definition:
    layout, method = setup.layout, setup.gpu.definition(setup, noisy)
    return PlainFaint(method, layout, wiener_for(layout, setup.model), faint_reach) if setup.keep_faint else method


class OnGpu:
    def __init__(self, setup: MethodSetup, noise: NoiseLevel | None) -> None:
        self._setup, self._noise = setup, noise
        self._definition, self._bytes_per_pixel = definition_of(setup, noise), setup.gpu.bytes_per_pixel
        max_pixels = find_gpu().memory_bytes / 4 / self._bytes_per_pixel
        self.tile_size = next((size for size in _TILE_SIZES if size[0] * size[1] <= max_pixels), _TILE_SIZES[-1])

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        """Only the channels are fetched: the CPU derives full-size products sooner than they would arrive."""
        self._check(_usual_side(tile.width), _usual_side(tile.height), 1, mosaic.cancel)
        channels = self._fetch(mosaic, tile, 1)
        height, width = channels.shape[:2]
        return channels.reshape(height, width, -1), tile._replace(width=width, height=height)

    def view(self, mosaic: Mosaic, region: Region, shrink: int) -> Floats:
        """The (h, w, 4, C) channels of a region in whole blocks, reduced by 2 or 4 before they leave the GPU."""
        channels = np.empty((region.height // shrink, region.width // shrink, 4, mosaic.layout.colours), np.float32)

        def fill(tile: Region) -> None:
            self._check(_usual_side(tile.width), _usual_side(tile.height), shrink, mosaic.cancel)
            place = tile.relative_to(region).shrunk(shrink)
            channels[place.slices] = self._fetch(mosaic, tile, shrink)[: place.height, : place.width]

        with ThreadPoolExecutor(available_cores(), "demosaic") as pool:
            mosaic.survey(region, pool)
            list(pool.map(fill, split_into_tiles(region, *self.tile_size)))
        return channels

    def _check(self, width: int, height: int, shrink: int, cancel: Event | None) -> None:
        """Hold each graph to the CPU once. The plug-in picks its kernels by their sizes, and some have been wrong."""
        with _CHECKING:
            checked = _checked.setdefault(self._definition, set())
            if (width, height, shrink) not in checked:
                self._compare(width, height, shrink, cancel)
                checked.add((width, height, shrink))

    def _compare(self, width: int, height: int, shrink: int, cancel: Event | None) -> None:
        mosaic = Mosaic(trial_scene(self._setup.layout, (width, height), None)[0], cancel, self._noise)
        gpu = self._fetch(mosaic, mosaic.bounds, shrink)
        # The far corner, where a kernel's last, partly filled groups work.
        part = Region(width - _CHECKED_PX, height - _CHECKED_PX, _CHECKED_PX, _CHECKED_PX).intersection(mosaic.bounds)
        cpu = solve_in_tiles(cpu_solver(self._setup), mosaic, part, 1, None)[0]
        if not part_agrees(self._setup.gpu, square_means(cpu, shrink), gpu[part.shrunk(shrink).slices]):
            raise GpuError("The GPU's numbers differ from the CPU's. Update its driver.")

    def _fetch(self, mosaic: Mosaic, tile: Region, shrink: int) -> Floats:
        """The channels of a region that starts where the tile does, and holds it."""
        covered = tile._replace(width=_usual_side(tile.width), height=_usual_side(tile.height))
        extent = covered.grown(self._definition.margin)
        given = inputs_of(mosaic, extent)._asdict()
        inputs = {name: values for name, values in given.items() if values is not None}

        def outputs(**arrays: Array) -> dict[str, Array]:
            return {"channels": as_pixels(self._definition.channels(TileInputs(**arrays)), shrink)}

        def graph() -> bytes:
            return to_onnx(outputs, {name: values.shape for name, values in inputs.items()})

        with TURN:
            raise_if_cancelled(mosaic.cancel)
            working_bytes = self._bytes_per_pixel * covered.width * covered.height
            channels = run_on_gpu((self._definition, shrink), graph, inputs, working_bytes)["channels"]
        # What goes wrong spoils whole blocks.
        if not np.isfinite(channels[:: BLOCK // shrink, :: BLOCK // shrink]).all():
            raise GpuError("The GPU gave no numbers: the samples are too large for it, or it is faulty.")
        return channels


def square_means(channels: Floats, shrink: int) -> Floats:
    squares = channels.reshape(len(channels) // shrink, shrink, -1, shrink, *channels.shape[2:])
    return np.asarray(squares.mean(axis=(1, 3)))


def _usual_side(side: int) -> int:
    """A graph serves one size, so sides are rounded up to a few."""
    return side + -side % max(64, 2 ** (side.bit_length() - 4))
