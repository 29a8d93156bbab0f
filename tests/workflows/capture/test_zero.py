from threading import Event

import numpy as np
import pytest

from polarlab.app.workflows.acquire.rig import Rig
from polarlab.app.workflows.capture.zero import ZeroError, ZeroGuide, fit_malus, solve_mounting
from polarlab.app.workflows.devices.settings import load_settings
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing.core.errors import CancelledError, InputError

ANGLES = np.arange(0, 181, 15.0)


def malus(peak_deg):
    return np.cos(np.radians(ANGLES - peak_deg)) ** 2


def rig(mounting=None, **faults):
    bench = Bench(32, 32, speed_up=10_000, faults=BenchFaults(**faults))
    bench.true_mounting = mounting or Mounting()
    bench.show_reference(0)
    return bench, bench.open_camera(), bench.open_rotator()


def test_a_table_of_squared_cosines_peaks_at_ten_degrees():
    fit = fit_malus([10, 40, 55, 70, 100, 130, 145, 160], [1, 0.75, 0.5, 0.25, 0, 0.25, 0.5, 0.75])
    assert (fit.peak_stage_deg, fit.contrast) == pytest.approx((10, 1))


@pytest.mark.parametrize(
    ("peaks", "reference", "turn", "zero", "direction"),
    [
        ((10, 55), 0, 45, 10, 1),
        ((10, 145), 0, 45, 10, -1),
        ((160, 108), 30, 45, 10, -1),
        ((100, 70), 90, -30, 10, 1),
        ((80, 125), 0, 45, 80, 1),
    ],
)
def test_mountings_worked_out_by_hand(peaks, reference, turn, zero, direction):
    result = solve_mounting(*(fit_malus(ANGLES, malus(peak)) for peak in peaks), reference, turn)
    assert (result.mounting.zero_deg, result.mounting.direction) == pytest.approx((zero, direction))


def test_the_stated_uncertainty_matches_the_scatter_under_a_drifting_lamp():
    rng = np.random.default_rng(0)
    fits = [fit_malus(ANGLES, malus(40) * np.linspace(1, 1.1, 13) + rng.normal(0, 0.004, 13)) for _ in range(200)]
    errors = np.array([fit.peak_stage_deg - 40 for fit in fits])
    assert abs(errors.mean()) < 0.04
    assert errors.std() == pytest.approx(np.mean([fit.uncertainty_deg for fit in fits]), rel=0.15)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("faults", [{}, {"drift_per_minute": 0.1}, {"lamp": 20, "dark_offset": 0.01}])
def test_the_guide_finds_and_stores_a_ten_degree_error(direction, faults):
    bench, camera, rotator = rig(Mounting(10, direction), **faults)
    rotator.mounting, before, guide, shares = Mounting(-33, -1), camera.settings(), ZeroGuide(), []
    while guide.result is None:
        bench.show_reference(guide.reference_deg)
        guide.measure(Rig(camera, {"rotator": rotator}, {"wheel": bench.open_wheel()}), slot=2, progress=shares.append)
    assert [fit.peak_stage_deg for fit in guide.fits] == pytest.approx([10, 55 if direction == 1 else -35], abs=0.05)
    assert (camera.settings(), shares[-1], load_settings().rotators) == (before, 1, {})
    guide.result.store(rotator)
    assert load_settings().mounting("sim-rotator") == rotator.mounting
    rotator.move_to(30)
    assert bench.polarizer_deg() == pytest.approx(30, abs=0.05)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ({"lamp": 2000}, "clipped"),
        ({"lamp": 1e-5}, "too dim"),
        ({"slip_deg": 45}, "Malus"),
        ({"flicker": 0.2}, "steady"),
    ],
)
def test_bad_light_is_refused(faults, cause):
    _, camera, rotator = rig(**faults)
    with pytest.raises(ZeroError, match=cause):
        ZeroGuide().measure(Rig(camera, {"rotator": rotator}))


def test_a_missing_or_unturned_reference_is_refused_and_the_step_can_be_repeated():
    bench, camera, rotator = rig()
    guide = ZeroGuide()
    guide.measure(Rig(camera, {"rotator": rotator}))
    with pytest.raises(ZeroError, match="turned by 0°"):
        guide.measure(Rig(camera, {"rotator": rotator}))
    bench.scene = Scene.uniform(32, 32, (1, 0, 0))
    with pytest.raises(ZeroError, match="only 0% polarized"):
        guide.measure(Rig(camera, {"rotator": rotator}))
    bench.show_reference(38)
    guide.measure(Rig(camera, {"rotator": rotator}))
    assert guide.result.turn_deg == pytest.approx(38, abs=0.1)


def test_cancelling_restores_the_exposure():
    _, camera, rotator = rig()
    before, cancel = camera.settings(), Event()
    with pytest.raises(CancelledError):
        ZeroGuide().measure(
            Rig(camera, {"rotator": rotator}), progress=lambda at: at > 0.5 and cancel.set(), cancel=cancel
        )
    assert camera.settings() == before


@pytest.mark.parametrize("angles", [(0, 90), (0, 0), (np.nan, 45)])
def test_turns_that_cannot_show_the_direction_are_refused(angles):
    with pytest.raises(InputError):
        ZeroGuide(*angles)
