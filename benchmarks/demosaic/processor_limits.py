"""What this processor can do at best, and how much arithmetic each way of demosaicing asks of it."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
from threadpoolctl import threadpool_limits

from polarlab.processing.demosaic import AdmmSettings
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.demosaic.tiles import BLOCK
from polarlab.processing.demosaic.tuned.wiener import Wiener
from polarlab.processing.images.quick.reduction import reduction_taps


def best_seconds(work, runs=4):
    times_s = []
    for _ in range(runs):
        started_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started_s)
    return min(times_s)


def multiply_adds_a_second(threads, side=2048):
    """In a large float32 matrix product."""
    a, b, out = np.random.default_rng(0).random((3, side, side), np.float32)
    with threadpool_limits(threads, "blas"):
        return side**3 / best_seconds(lambda: np.matmul(a, b, out=out))


def seconds_to_fill_outputs(pixels, colours, threads, runs=4):
    """Fresh arrays for the channels, S0, DoLP and AoP, which the system must clear before they are written."""

    def fill():
        arrays = [np.empty(pixels * colours * count, np.float32) for count in (4, 1, 1, 1)]
        parts = [part for array in arrays for part in np.array_split(array, threads)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda part: part.fill(1), parts))

    return best_seconds(fill, runs)


def bytes_read_a_second():
    """By one core, from an array far larger than the cache."""
    values = np.ones(2**28, np.uint8)
    return values.nbytes / best_seconds(values.max)


def interpolation_multiply_adds(layout):
    """Four taps down for each row of the period, a scaling, then four taps along for each of its sites."""
    return 4 * layout.period + layout.period + 4 * layout.period**2


def wiener_multiply_adds(layout):
    return Wiener(layout, load_model(None).for_sensor(layout.colours).covariance).multiply_adds_a_pixel


def admm_multiply_adds(layout):
    """With every iteration run and every atom spent, and without the overlap of tiles."""
    settings, dictionaries = AdmmSettings(), load_model(None).for_sensor(layout.colours).dictionaries

    def a_patch(dictionary, chosen):
        (size, reduced), atoms = dictionary.analysis.shape, len(dictionary.atoms)
        pursuit, synthesis = atoms * chosen * (chosen + 1) / 2, size * (chosen + 1)
        return size * reduced + reduced * atoms + pursuit + synthesis

    chromatic = dictionaries[settings.dictionary]
    iteration = a_patch(chromatic, settings.chromatic_atoms) / (chromatic.side // 2) ** 2
    if settings.rho_polarimetric:
        iteration += a_patch(dictionaries["polarimetric"], settings.polarimetric_atoms) / BLOCK**2
    filters = (settings.start == "wiener") + settings.fit_samples
    return settings.most_iterations * iteration + filters * wiener_multiply_adds(layout)


def neural_multiply_adds(layout, large=False):
    """Each weight of a convolution is used once a block. The overlap of tiles is not counted."""
    priors = load_model(None).for_sensor(layout.colours)
    stored = (priors.large_networks if large else priors.networks)["diagonal"]
    sizes = {each.name: math.prod(each.dims) for each in onnx.load_from_string(stored.onnx).graph.initializer}
    # These three are multiplied into the others once, when the network is loaded.
    return sum(size for name, size in sizes.items() if name not in ("detail", "errors", "filter_change")) / BLOCK**2


MULTIPLY_ADDS_A_PIXEL = {
    "bilinear": interpolation_multiply_adds,
    "bicubic": interpolation_multiply_adds,
    "wiener": wiener_multiply_adds,
    "admm": admm_multiply_adds,
    "neural": neural_multiply_adds,
    "neural-large": lambda layout: neural_multiply_adds(layout, large=True),
}
"""By method, as functions of the layout. S0, DoLP and AoP are not counted."""


def quick_path_multiply_adds(frame, width, height):
    """To reduce a frame: down every column for each row of the result, then along four lines."""
    rows = reduction_taps(0, frame.height, height, frame.height, frame.layout.period)
    columns = reduction_taps(0, frame.width, width, frame.width, frame.layout.period)
    return int((rows.stop - rows.first).sum()) * frame.width + 4 * height * columns.weights.size
