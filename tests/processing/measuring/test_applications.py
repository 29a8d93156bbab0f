from dataclasses import replace

import numpy as np
import pytest

from polarlab.processing import demosaic
from polarlab.processing.applications import Reference, birefringence, optical_rotation
from polarlab.processing.applications.reference import matching
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import Correction, RawFrame
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.core.region import Region
from polarlab.processing.measuring import measure_region
from polarlab.processing.products.polarizer import greatest_intensity, least_intensity, virtual_polarizer
from polarlab.processing.render.strokes import aop_strokes


def frame_of(q, u, layout=IMX250MZR, noise=0.0, seed=0):
    """Light with an S0 of 0.8. `q` and `u` are S1 and S2 over S0, for all colours or for each."""
    q, u = (np.broadcast_to(each, layout.colours) for each in (q, u))
    channels = 0.4 * np.array([1 + q, 1 + u, 1 - q, 1 - u])
    pixels = channels.ravel()[layout.channel_indices(32, 32)]
    return RawFrame.from_array(pixels + np.random.default_rng(seed).normal(0, noise, pixels.shape), layout)


def image_of(frame):
    return demosaic(frame, method="bilinear")


def linear(aop_deg, dolp=1.0, **options):
    doubled = 2 * np.radians(aop_deg)
    return frame_of(dolp * np.cos(doubled), dolp * np.sin(doubled), **options)


def rotation(sample, reference, expected_deg=0.0):
    return optical_rotation(*(measure_region(each, each.bounds) for each in (sample, reference)), expected_deg)


def retarder(fast_deg, delay_deg):
    c, s = np.cos(np.radians(2 * fast_deg)), np.sin(np.radians(2 * fast_deg))
    cos, sin = np.cos(np.radians(delay_deg)), np.sin(np.radians(delay_deg))
    turn = np.array([[1, 0, 0, 0], [0, c, s, 0], [0, -s, c, 0], [0, 0, 0, 1]])
    return turn.T @ np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, cos, sin], [0, 0, -sin, cos]]) @ turn


@pytest.mark.parametrize(("handedness", "aop_deg"), [("right", 75), ("left", 165)])
def test_an_eighth_wave_plate(handedness, aop_deg):
    # From the field itself: y is up, and right-handed light turns clockwise. The slow part lags by 45°.
    phase, fast = np.linspace(0, 2 * np.pi, 360, endpoint=False), np.radians(30)
    sense = -1 if handedness == "right" else 1
    field = (np.cos(phase) + 1j * sense * np.sin(phase - np.pi / 4)) * np.exp(1j * fast)
    stokes = np.mean(field**2) / np.mean(np.abs(field) ** 2)
    assert (retarder(30, 45) @ [1, 0, 0, -sense])[1:3] == pytest.approx([stokes.real, stokes.imag])
    image = image_of(frame_of(stokes.real, stokes.imag))
    found = birefringence(image, image_of(frame_of(0, 0)), handedness)
    assert image.dolp == pytest.approx(0.707, abs=1e-3)
    assert image.aop == pytest.approx(aop_deg, abs=1e-2)
    assert found.maps.retardance_deg == pytest.approx(45, abs=1e-2)
    assert found.maps.fast_axis_deg == pytest.approx(30, abs=1e-2)
    with pytest.raises(InputError, match="wavelengths"):
        found.maps.retardance_nm()
    stated = birefringence(image, image_of(frame_of(0, 0)), handedness, (560,))
    assert stated.maps.retardance_nm() == pytest.approx(70, abs=0.02)


def test_elliptical_light_is_corrected_exactly():
    random = np.random.default_rng(1)
    for _ in range(30):
        (q, u), axis, delay = random.uniform(-0.15, 0.15, 2), random.uniform(1, 179), random.uniform(2, 70)
        after = retarder(axis, delay) @ [1, q, u, np.sqrt(1 - q * q - u * u)]
        found = birefringence(*(frame_of(*each, IMX250MYR) for each in (after[1:3], (q, u))), "right")
        assert found.maps.retardance_deg == pytest.approx(delay, abs=0.01)
        assert found.maps.fast_axis_deg == pytest.approx(axis, abs=0.01)


def test_linear_light_is_refused_as_a_reference():
    with pytest.raises(InputError, match="does not show circular light"):
        birefringence(image_of(linear(10)), image_of(linear(0)), "right")


def test_a_reference_corrected_by_itself_gives_zero_fresh_and_reloaded(tmp_path):
    frame = frame_of(0.15, 0.1, IMX250MYR, noise=0.003)
    Reference(frame).save(tmp_path / "参照.npz")
    for reference in (Reference(frame), Reference.load(tmp_path / "参照.npz")):
        assert rotation(frame, matching(reference, frame).frame).degrees.tolist() == [0, 0, 0]
        assert not birefringence(image_of(frame), image_of(reference.frame), "left").maps.retardance_deg.any()
    with pytest.raises(PolarlabError, match="already exists"):
        Reference(frame).save(tmp_path / "参照.npz")


def test_a_calibrated_reference_serves_only_frames_calibrated_alike(tmp_path):
    raw = linear(0)
    frame = replace(raw, correction=Correction("Monday", 1.2, raw, raw.pixels))
    Reference(frame).save(tmp_path / "zero.npz")
    loaded = Reference.load(tmp_path / "zero.npz")
    assert (loaded.mismatch(frame), loaded.frame.clip_level) == (None, 1.2)
    assert "calibration" in loaded.mismatch(raw)


def test_a_missing_or_unfit_reference_is_an_error(tmp_path):
    frame = replace(linear(0), exposure_s=0.01)
    np.savez(tmp_path / "pickle.npz", reference=np.array({}), pixels=frame.pixels)
    for attempt in (
        lambda: matching(None, frame),
        lambda: optical_rotation(measure_region(frame, frame.bounds), None),
        lambda: birefringence(image_of(frame), None, "right"),
        lambda: Reference.load(tmp_path / "absent.npz"),
        lambda: Reference.load(tmp_path / "pickle.npz"),
        lambda: matching(Reference(frame), frame.cropped(Region(0, 0, 16, 16))),
        lambda: matching(Reference(frame), replace(frame, sensor_offset=(4, 0))),
    ):
        with pytest.raises(InputError, match="reference"):
            attempt()
    assert "exposure" in Reference(frame).warnings(replace(frame, exposure_s=0.02))[0]


def test_the_virtual_polarizer_and_glare_removal_follow_malus():
    image = image_of(linear(30, 0.5))
    for angle_deg, passed in ((30, 0.6), (120, 0.2), (75, 0.4), (0, 0.5)):
        assert virtual_polarizer(image, angle_deg) == pytest.approx(passed, abs=1e-5)
    assert least_intensity(image) == pytest.approx(0.2, abs=1e-5)
    assert greatest_intensity(image) == pytest.approx(0.6, abs=1e-5)


def test_strokes_rise_to_the_right_at_30_degrees():
    strokes = aop_strokes(image_of(linear(30)), 16)
    assert strokes.mean(1).round(3).tolist() == [[8, 8], [24, 8], [8, 24], [24, 24]]
    right, down = (strokes[:, 1] - strokes[:, 0]).T
    assert np.degrees(np.arctan2(-down, right)) == pytest.approx(30, abs=1e-3)
    assert not len(aop_strokes(image_of(frame_of(0, 0)), 8))
