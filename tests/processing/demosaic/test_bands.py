from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.agreement import trial_scene
from polarlab.processing.demosaic.bands import RowBands
from polarlab.processing.noise import NoiseLevel


def test_bands_run_side_by_side_and_come_back_in_order():
    together = Barrier(3, timeout=30)
    with ThreadPoolExecutor(2) as pool:
        bands = RowBands(pool, 8).map(lambda *band: (together.wait(), band)[1], 2, 13, min_rows=3)
    assert bands == [(2, 5), (5, 9), (9, 13)]


def test_the_caller_does_the_bands_that_no_thread_is_free_for():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(RowBands(pool, 2).map, range, 0, 4, 1).result(30) == [range(2), range(2, 4)]


@pytest.mark.parametrize("method", ["admm", "neural"])
@pytest.mark.parametrize(
    ("layout", "noise"), [(IMX250MYR.cropped(1, 2), NoiseLevel(0.02, 0.002)), (Layout.parse("0,45,90,135"), None)]
)
def test_a_tile_that_threads_share_comes_out_the_same(method, layout, noise):
    frame, _ = trial_scene(layout, (210, 230), noise)
    alone = demosaic(frame, method=method, noise=noise, threads=1, device="cpu").channels
    for threads, (x, y, width, height) in (2, (0, 0, 210, 230)), (3, (37, 9, 5, 219)):
        shared = demosaic(
            frame, method=method, noise=noise, region=(x, y, width, height), threads=threads, device="cpu"
        )
        np.testing.assert_array_equal(shared.channels, alone[y : y + height, x : x + width])
