import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from polarlab.drivers.simulated.experiments import stress_truth
from polarlab.processing.applications import Bands, RetardanceMark, Specimen, birefringence
from polarlab.processing.applications.photoelasticity.optics import USUAL, optics_of
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.images.validity import Invalid
from support.polariscope import RGB_NM, empty_like, frame_of, loaded_disc

MONO = {"wavelengths_nm": (535,)}
CROSSTALK = [[0.85, 0.15, 0], [0.1, 0.8, 0.1], [0, 0.15, 0.85]]


def read(retardance_nm, axis_deg=30.0, bands=None, max_nm=None, **light):
    frame = frame_of(retardance_nm, axis_deg, **light)
    bands = bands or light.get("wavelengths_nm", RGB_NM)
    return birefringence(frame, empty_like(frame, **light), light.get("handedness", "right"), bands, max_nm)


def whole(found):
    return found.region(Region(0, 0, found.width, found.height))


def turned_deg(axis_deg, true_deg):
    return np.abs((axis_deg - true_deg + 90) % 180 - 90)


def ramp(first_nm, last_nm, height=64, width=256):
    return np.tile(np.linspace(first_nm, last_nm, width), (height, 1))


def scores(found, true_nm, true_deg, inside):
    """The share of the range within 15 nm, and the share of everything that is wrong and unmarked."""
    error_nm, valid = np.abs(found.maps.retardance_nm()[..., 0] - true_nm), found.maps.valid[..., 0]
    is_wrong = (error_nm > 15) | ((turned_deg(found.maps.fast_axis_deg[..., 0], true_deg) > 10) & (true_nm > 30))
    return np.mean(error_nm[inside & (true_nm <= 1605)] <= 15), np.mean((is_wrong & valid)[inside])


def test_the_test_light_follows_the_retarders_definition():
    # With the fast axis at 0°, S2 becomes S3 · sin δ, and S3 is positive for right-handed light.
    (_, i45), (i135, _) = frame_of(535 / 12, 0, (2, 2), level=1, gain_db=None, **MONO).pixels
    assert i45 - i135 == pytest.approx(0.5)


@pytest.mark.parametrize("width_nm", [0, 13, 30])
def test_a_bands_response_is_its_mean_over_wavelength(width_nm):
    offsets, retardance_nm = np.linspace(-5, 5, 201), np.linspace(-1650, 1650, 67)
    turns = np.exp(2j * np.pi * retardance_nm[:, None, None] / (np.array(RGB_NM)[:, None] + width_nm * offsets))
    expected = np.average(turns, -1, np.exp(-(offsets**2) / 2))
    assert optics_of(RGB_NM, width_nm, USUAL).response(retardance_nm)[0] == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("width_nm", [0, 30 / 2.355, 30])
def test_plates_read_within_10_nm_from_the_wavelengths_alone(width_nm):
    random, marked = np.random.default_rng(round(width_nm)), 0
    for index, true_nm in enumerate([50, 200, 1500, *random.uniform(50, 1500, 17)]):
        true_deg, handedness = random.uniform(0, 180), ("right", "left")[index % 2]
        found = read(true_nm, true_deg, width_nm=width_nm, handedness=handedness, size=(48, 48), seed=index)
        plate = whole(found)
        assert plate.retardance_nm() == pytest.approx([true_nm] * 3, abs=min(10, 3 * plate.uncertainty_nm()[0]))
        assert plate.order == pytest.approx(true_nm / np.array(RGB_NM), abs=0.02)
        assert turned_deg(plate.fast_axis_deg, true_deg).max() < 0.5
        assert (
            np.mean(np.abs(found.maps.retardance_nm() - true_nm)[found.maps.valid] > 10) < 0.01
            if found.maps.valid.any()
            else True
        )
        marked += bool(plate.marks.any())
    assert marked <= 2


@pytest.mark.parametrize("width_nm", [0, 30])
@pytest.mark.parametrize("true_nm", [1800, 2100, 2500, 2950])
def test_a_plate_beyond_the_range_is_never_a_confident_smaller_one(true_nm, width_nm):
    found = read(true_nm, width_nm=width_nm)
    assert not whole(found).valid.any()
    assert not found.maps.valid.any()


def test_an_ambiguous_plate_is_marked_until_more_is_stated_or_neighbours_decide():
    assert whole(read(1330)).marks[0] == RetardanceMark.AMBIGUOUS
    stated = whole(read(1330, bands=Bands(RGB_NM, (0,)), max_nm=1500))
    assert (stated.marks[0], stated.retardance_nm()[0]) == (0, pytest.approx(1330, abs=3))
    plateau = read(np.minimum(ramp(600, 2000), 1330)).region(Region(180, 8, 48, 48))
    assert (plateau.marks[0], plateau.retardance_nm()[0]) == (0, pytest.approx(1330, abs=5))


@pytest.mark.parametrize(
    ("radius_px", "centre_nm", "light"),
    [
        (120, 300, {}),
        (160, 535, {"width_nm": 30}),
        (200, 1500, {"width_nm": 13, "handedness": "left"}),
        (200, 600, {"gain_db": 12}),
        (180, 800, {"plate_nm": 535, "efficiency": 0.96}),
        (180, 800, {"crosstalk": CROSSTALK, "scattered": 0.2}),
        (180, 800, {"wavelengths_nm": (628, 535, 446), "bands": RGB_NM}),
        (180, 800, {"width_nm": 30, "transmittance": lambda nm: np.exp((nm - 720) / 120)}),
    ],
)
def test_a_disc_under_diametral_load(radius_px, centre_nm, light):
    true_nm, true_deg, inside = loaded_disc(radius_px, centre_nm)
    found = read(true_nm, true_deg, **light)
    within, wrong = scores(found, true_nm, true_deg, inside)
    assert within >= 0.95
    assert wrong < 0.001
    used = found.maps.valid[..., 0] & inside
    assert (
        np.mean((np.abs(found.maps.retardance_nm()[..., 0] - true_nm) < 2 * found.maps.uncertainty_nm()[..., 0])[used])
        > 0.95
    )
    assert used.sum() > 0.88 * np.count_nonzero(inside & (true_nm <= 1605))


def test_the_simulated_discs_load_points_are_its_highest():
    true_nm, true_deg = stress_truth(612, 512)
    frame = frame_of(true_nm, true_deg)
    # No wavelengths are stated.
    found = birefringence(frame, empty_like(frame), "right")
    green_deg = found.maps.retardance_deg[..., 1]
    for half in (np.s_[:256], np.s_[256:]):
        at_load_deg = np.median(green_deg[half][true_nm[half] == 270])
        assert at_load_deg == pytest.approx(360 * 270 / 535, rel=0.05)
        assert at_load_deg > green_deg[(true_nm < 230) & found.maps.valid[..., 1]].max()


def test_a_quarter_wave_behind_poor_analysers():
    colour = whole(read(535 / 4, efficiency=0.96))
    assert colour.retardance_deg[1] == pytest.approx(90, abs=2 * colour.uncertainty_deg[1])
    mono = read(535 / 4, efficiency=0.96, **MONO)
    assert whole(mono).marks[0] & RetardanceMark.NEAR_FOLD
    assert mono.maps.near_limit.mean() > 0.99
    for true_deg in (20, 45, 65):
        plate = whole(read(535 * true_deg / 360, efficiency=0.96, **MONO))
        assert plate.retardance_deg[0] == pytest.approx(true_deg, abs=2.1 * plate.uncertainty_deg[0])


@pytest.mark.parametrize("light", [{}, MONO])
def test_a_ramp_as_one_region_is_its_mean(light):
    region = whole(read(ramp(5, 80) * 535 / 360, gain_db=None, **light))
    green = len(region.marks) // 2
    assert region.retardance_deg[green] == pytest.approx(42.5, abs=0.15)
    assert region.spread_deg[green] == pytest.approx(75 / 12**0.5, abs=0.3)


@pytest.mark.parametrize(
    ("centre_nm", "light"), [(60, {}), (200, {}), (400, {"width_nm": 30}), (100, {"blur_px": 1.5})]
)
def test_one_wavelength_marks_what_lies_past_a_fold(centre_nm, light):
    true_nm, true_deg, inside = loaded_disc(120, centre_nm)
    found = read(true_nm, true_deg, **light, **MONO)
    assert found.maps.valid[true_nm > 535 / 4].mean() < 0.01
    assert found.maps.valid[inside & (true_nm < 80)].mean() > 0.9
    assert (found.maps.marks & RetardanceMark.ORDER_ASSUMED).all()


def test_one_wavelength_trusts_neither_side_of_a_fold_without_the_empty_field():
    for true_nm in (ramp(0, 400), np.pad(ramp(150, 480), 30)):
        assert read(true_nm, **MONO).maps.valid[true_nm > 140].mean() < 0.02
    assert not whole(read(60, max_nm=120, **MONO)).marks.any()


@pytest.mark.parametrize("max_nm", [None, 130])
@pytest.mark.parametrize("peak_nm", [110, 160, 200])
def test_a_hill_keeps_its_flanks_and_no_stated_maximum_vouches_for_its_top(peak_nm, max_nm):
    y, x = np.mgrid[-100:100, -100:100]
    true_nm = peak_nm * np.exp(-(x * x + y * y) / (2 * 28**2))
    maps = read(true_nm, max_nm=max_nm, **MONO).maps
    assert not maps.valid[true_nm > 535 / 4].any()
    assert maps.valid[true_nm < 80].mean() > 0.97
    assert (maps.marks & RetardanceMark.ORDER_ASSUMED).any() == (max_nm is None)


@pytest.mark.parametrize("flaw", [{"scattered": 0.4}, {"crosstalk": CROSSTALK}, {"wavelengths_nm": (628, 535, 446)}])
def test_even_plates_that_break_the_model_are_marked_or_near(flaw):
    for true_nm in (130, 200, 400, 650, 900, 1200, 1450):
        plate = whole(read(true_nm, bands=RGB_NM, size=(32, 32), **flaw))
        assert plate.marks[0] or plate.retardance_nm()[0] == pytest.approx(true_nm, abs=15)


def test_the_intervals_of_regions_hold_on_a_varied_and_dusty_part():
    random = np.random.default_rng(1)
    field, dust = (cv2.GaussianBlur(random.normal(size=(256, 256, 2)), (0, 0), width) for width in (40, 2))
    vectors_nm = 450 * (field @ [1, 1j]) / field.std()
    clear = 1 - 0.5 * cv2.GaussianBlur((dust[..., 0] > 3 * dust.std()) * 1.0, (0, 0), 0.8)
    found = read(np.abs(vectors_nm), np.angle(vectors_nm, deg=True) / 2, transmittance=lambda _: clear)
    covered = []
    for side in random.integers(10, 50, 40).tolist():
        place = Region(*random.integers(0, 256 - side, 2).tolist(), side, side)
        if (region := found.region(place)).valid[0]:
            error_nm = region.retardance_nm()[0] - abs(vectors_nm[place.slices].mean())
            covered.append(abs(error_nm) < 2 * region.uncertainty_nm()[0])
    assert len(covered) >= 20
    assert np.mean(covered) >= 0.92


def test_clipped_dark_and_defective_pixels_spoil_no_valid_one():
    frame = frame_of(700, size=(96, 96))
    pixels = frame.pixels.copy()
    pixels[20:26, 20:26], pixels[60:, :30], pixels[40, 70], pixels[70, 71] = 4095, 3, 4095, 0
    found = birefringence(replace(frame, pixels=pixels), empty_like(frame), "right", RGB_NM)
    marks = found.maps.marks[..., 0]
    assert all(
        marks[at] & bit
        for at, bit in {(22, 22): Invalid.CLIPPED, (80, 10): Invalid.DARK, (40, 70): Invalid.DEFECTIVE}.items()
    )
    assert found.maps.retardance_nm()[found.maps.valid] == pytest.approx(700, abs=10)
    assert found.maps.valid.mean() > 0.6
    assert np.isfinite([found.maps.retardance_deg, found.maps.fast_axis_deg, found.maps.uncertainty_deg]).all()
    assert np.isnan(found.region(Region(4, 72, 16, 16)).retardance_deg).all()


def test_two_colours_do_without_a_third_that_the_part_blocks():
    true_nm = ramp(0, 400)
    found = read(true_nm, bands=Bands(RGB_NM, (0,)), max_nm=420, transmittance=lambda nm: 1.0 if nm > 500 else 0.002)
    assert np.mean((np.abs(found.maps.retardance_nm()[..., 0] - true_nm) > 15) & found.maps.valid[..., 0]) < 0.001
    assert found.maps.valid.mean() > 0.5


def test_unpolarized_light_is_not_taken_for_an_unstressed_part():
    assert whole(read(300, efficiency=0)).marks[0] == RetardanceMark.LIGHT_UNPROVEN
    assert not read(np.pad(ramp(300, 300, 32, 32), 32)).region(Region(0, 0, 20, 96)).marks.any()


def test_a_known_plate_calibrates_the_bands(tmp_path):
    light = {"wavelengths_nm": (622, 546, 474), "width_nm": 13}
    assert whole(read(1400, bands=RGB_NM, **light)).retardance_nm()[0] < 1380
    plate = read(1000, 50, bands=RGB_NM, **light)
    plate.calibrated_bands(Region(0, 0, 64, 64), 1000).save(tmp_path / "bands.npz")
    bands = Bands.load(tmp_path / "bands.npz")
    assert bands.plates[0].fast_axis_deg == pytest.approx(50, abs=0.2)
    for true_nm in (100, 400, 700, 1400):
        found = whole(read(true_nm, bands=bands, **light))
        assert found.retardance_nm()[0] == pytest.approx(true_nm, abs=min(10, 2 * found.uncertainty_nm()[0]))
    with pytest.raises(InputError, match="No bands near"):
        plate.calibrated_bands(Region(0, 0, 64, 64), 200)
    with pytest.raises(InputError, match="not even"):
        read(ramp(100, 400)).calibrated_bands(Region(0, 0, 256, 64), 250)
    with np.load(tmp_path / "bands.npz") as stored:
        np.savez(tmp_path / "newer.npz", bands=json.dumps(json.loads(str(stored["bands"])) | {"version": 2}))
    with pytest.raises(InputError, match="Update Polarlab"):
        Bands.load(tmp_path / "newer.npz")


def test_stress_follows_the_stress_optic_law():
    # 780 nm over 78 · 10⁻¹² / Pa and 5 mm is 2 MPa.
    stress_mpa, error_mpa = whole(read(780)).stress_mpa(Specimen.parse("5+-0.15", "-78 ± 3.12"))
    assert stress_mpa == pytest.approx([2] * 3, abs=0.01)
    assert error_mpa == pytest.approx([0.1] * 3, abs=0.003)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: Specimen.parse("6,5", "78"),
        lambda: Specimen(0, 78),
        lambda: Specimen(6, 78e-12),
        lambda: Specimen(6, 78, float("nan")),
        lambda: Bands((465, 535, 610)),
        lambda: Bands((0.61, 0.535, 0.465)),
        lambda: Bands(RGB_NM, (10, 20)),
        lambda: read(50, bands=RGB_NM, **MONO),
        lambda: read(50, max_nm=-1),
        lambda: read(50, size=(4, 4)),
    ],
)
def test_bad_settings_are_refused(attempt):
    with pytest.raises(InputError):
        attempt()


@pytest.mark.parametrize("light", [{}, MONO])
def test_any_crop_or_view_shows_the_same_place(light):
    true_nm = ramp(10, 90, 70, 130) + ramp(0, 20, 130, 70).T
    frame, part = frame_of(true_nm, gain_db=None, **light), Region(3, 1, 121, 66)
    empty = empty_like(frame, gain_db=None, **light)
    found = birefringence(frame.cropped(part), empty.cropped(part), "right", light.get("wavelengths_nm", RGB_NM))
    assert found.maps.retardance_nm()[..., 0] == pytest.approx(true_nm[part.slices], abs=0.4)
    view = found.view(Region(10, 20, 60, 30), 20, 10).retardance_nm()[..., 0]
    assert view == pytest.approx(true_nm[part.slices][21:50:3, 11:70:3], abs=0.3)


@pytest.mark.parametrize("true_nm", [125, 135, 145])
def test_blue_past_its_fold_is_marked_where_no_wavelengths_are_stated(true_nm):
    found = birefringence(*read(true_nm)._sources, "right")
    plate, true_deg = whole(found), 360 * true_nm / 465
    assert not plate.valid[2] or plate.retardance_deg[2] == pytest.approx(true_deg, abs=5)
    assert (found.maps.valid[..., 2] & (np.abs(found.maps.retardance_deg[..., 2] - true_deg) > 10)).mean() < 0.01
