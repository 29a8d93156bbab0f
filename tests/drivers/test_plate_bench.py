"""The plate bench against values worked out by hand from the conventions."""

import numpy as np
import pytest

from polarlab.drivers.simulated import sunlit
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.drivers.simulated.plates import jones, samples
from polarlab.drivers.simulated.plates.bench import PlateBench
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.stokes import reduce_stokes


def test_a_retarder_follows_the_convention():
    cosine, sine = np.cos(np.radians(70)), np.sin(np.radians(70))
    expected = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, cosine, sine], [0, 0, -sine, cosine]]
    assert jones.retarder(70.0, 0.0) == pytest.approx(np.array(expected))
    assert jones.retarder(90.0, 45.0) @ [1, 1, 0, 0] == pytest.approx([1, 0, 0, 1])
    assert jones.ellipse(30.0, 15.0, 0.5) == pytest.approx([1, 3**0.5 / 8, 3 / 8, 1 / 4])
    assert jones.optical_rotator(22.5) @ [1, 1, 0, 1] == pytest.approx([1, 0.5**0.5, 0.5**0.5, 1])
    assert jones.polarizer(45.0) @ [1, 0, 0, 1] == pytest.approx([0.5, 0, 0.5, 0])


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr", "mono"])
def test_right_handed_light_leaves_a_quarter_wave_plate_45_degrees_past_its_fast_axis(layout):
    bench = PlateBench(16, 16, layout=layout, speed_up=1e4)
    bench.show("air")
    bench.light, bench.illumination[:] = np.array([0.8, 0, 0, 0.8]), 1
    bench.camera_plate.retardance_deg = (90.0,) * 3
    plate, camera = bench.open_camera_plate(), bench.open_camera()
    plate.home()
    plate.move_to(-45 - bench.camera_plate.axis_error_deg)
    frame = camera.capture()
    read = (frame.pixels.astype(float) - frame.black_level) / (frame.white_level - frame.black_level)
    cell = [[0.8, 0.8], [0.8, 0.8]] if layout == "mono" else [[0, 0.4], [0.4, 0.8]]
    assert read.reshape(8, 2, 8, 2).mean((0, 2)) == pytest.approx(np.array(cell), abs=0.005)


def test_the_generator_comes_before_the_sample_and_has_a_retardance_for_each_colour():
    bench = PlateBench(8, 8, generator=True)
    bench.sample, bench.light_plate.held_deg = jones.retarder(90.0, 0.0), 45 - bench.light_plate.axis_error_deg
    stokes, delay_rad = bench.true_stokes()[4, 4], np.radians(bench.light_plate.retardance_deg)
    expected = np.stack([np.ones(3), np.cos(delay_rad), np.sin(delay_rad), np.zeros(3)], 1)
    assert stokes / stokes[:, :1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_every_sample_turns_light_into_light(name):
    rng = np.random.default_rng(0)
    lights = jones.ellipse(rng.uniform(0, 180, 20), rng.uniform(-45, 45, 20))
    leaving = samples.SAMPLES[name](32, 24, 1) @ lights.T
    assert (np.linalg.norm(leaving[..., 1:, :], axis=-2) <= leaving[..., 0, :] + 1e-5).all()
    assert leaving[..., 0, :].max() > 0.3


def test_a_name_or_tag_chooses_the_sample():
    bench = PlateBench(64, 32, generator=True)
    bench.set_out(3, ("slide", "parts"))
    inside = bench.true_mueller()[samples.patch_region(5, 64, 32).slices]
    assert inside.mean((0, 1, 2)) == pytest.approx(samples.PARTS["depolarizer"], abs=1e-4)
    with pytest.raises(InputError, match="Choose air, parts"):
        bench.show("cheese")


def test_the_sunlit_scene_spans_90_db():
    stokes = sunlit.sunlit(96, 32).stokes()
    first, last = (stokes[sunlit.step_region(index, 96, 32).slices].mean((0, 1, 3)) for index in (0, 5))
    assert 20 * np.log10(first[0] / last[0]) == pytest.approx(90, abs=0.01)
    assert np.hypot(*last[1:]) / last[0] == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_flickering_lamp_is_not_taken_for_wrong_angles(seed):
    bench, frames, axes_deg = PlateBench(160, 96, layout="mono"), [], np.arange(0, 180, 22.5)
    bench.show("stress")
    camera = bench.open_camera()
    for axis_deg, lamp in zip(axes_deg, 1 + 0.02 * np.random.default_rng(seed).standard_normal(8), strict=True):
        bench.camera_plate.held_deg, bench.faults = axis_deg + 2, BenchFaults(lamp=lamp)
        frames.append(camera.capture())
    assert reduce_stokes(frames, axes_deg, 80.0).image.validity.all()
