from dataclasses import replace

import cv2
import numpy as np
import pytest

import polarlab
from polarlab.processing import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.core.region import Region
from polarlab.processing.display import FADED_RGB, SEQUENTIAL_MAPS, DisplaySettings
from polarlab.processing.images.items import preview_planes
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, Planes
from polarlab.processing.products import PRODUCTS, ProductChoice
from polarlab.processing.render.chart import CHART_SRGB, fitted_to_chart
from polarlab.processing.render.colour_maps import colour_bar, colour_table
from polarlab.processing.render.fitting import balanced, balanced_at, fitted_display
from polarlab.processing.render.marks import HATCH_PITCH_PX
from polarlab.processing.render.painting import Painter
from support.real_data import DATA, needs_real_data, real_scene

PLAIN = DisplaySettings(mark_invalid=False)
S0, AOP, DOLP = map(ProductChoice, ("s0", "aop", "dolp"))
PAINTED = [ProductChoice(name) for name, each in PRODUCTS.items() if not (each.needs_reference or each.needs_s3)]


def light(intensity, dolp=0.0, aop_deg=30.0):
    """(H, W, 4, C) channels whose mean is the (H, W, C) intensity."""
    swing = np.cos(2 * np.radians(np.array([0, 45, 90, 135]) - aop_deg))[:, None]
    return np.asarray(intensity)[:, :, None] * (1 + np.asarray(dolp)[..., None, None] * swing)


def mosaic(channels):
    layout, (height, width) = IMX250MYR if channels.shape[3] == 3 else IMX250MZR, channels.shape[:2]
    index = layout.channel_indices(height, width)[..., None].astype(int)
    samples = np.take_along_axis(channels.reshape(height, width, -1), index, 2)[..., 0]
    return RawFrame.from_array(np.rint(4095 * np.clip(samples, 0, 1)).astype(np.uint16), layout, white_level=4095)


def painter(channels, marks=0, mark_px=1):
    planes = np.ascontiguousarray(channels.transpose(2, 3, 0, 1), np.float32)
    marks = np.broadcast_to(marks, channels.shape[:2]).astype(np.uint8, order="C")
    return Painter(Planes(planes, marks), IMX250MYR if channels.shape[3] == 3 else IMX250MZR, mark_px=mark_px)


def random_display(rng):
    matrix = np.eye(3) + rng.normal(0, 0.2, (3, 3))
    return DisplaySettings(
        gamma=rng.uniform(1, 2.4),
        white_balance=rng.uniform(0.5, 2, 3).tolist(),
        brightness=rng.uniform(0.5, 2),
        dolp_map=SEQUENTIAL_MAPS[rng.integers(len(SEQUENTIAL_MAPS))],
        aop_fade_dolp=rng.uniform(0.05, 0.3),
        black_point=rng.uniform(0, 0.1),
        midtones=rng.uniform(-2, 2),
        contrast=rng.uniform(0, 1),
        saturation=rng.uniform(0, 2),
        colour_matrix=matrix.tolist(),
    )


def test_a_photograph_is_balanced_mixed_and_toned_as_by_hand():
    matrix = ((1.5, -0.5, 0), (0, 1, 0), (0, 0, 1))
    display = replace(PLAIN, gamma=1, white_balance=(2, 1, 4), colour_matrix=matrix, black_point=0.2)
    pixel = painter(light([[[0.3, 0.4, 0.05]]])).paint
    assert pixel(S0, display, bits=16)[0, 0] / 65535 == pytest.approx([0.625, 0.25, 0, 1], abs=1e-4)
    assert pixel(S0, replace(display, midtones=1), bits=16)[0, 0, 1] / 65535 == pytest.approx(0.4, abs=1e-4)
    assert pixel(S0, replace(display, contrast=1), bits=16)[0, 0, 1] / 65535 == pytest.approx(0.15625, abs=1e-4)
    assert np.ptp(pixel(S0, replace(display, saturation=0))[0, 0, :3]) == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_kernels_give_the_plain_sixteen_bit_picture(seed):
    rng = np.random.default_rng(seed)
    channels = rng.uniform(0, 1, (24, 24, 4, (1, 3)[seed % 2]))
    paint = painter(channels, rng.choice([0, 0, 0, CLIPPED_BIT, sum(DARK_BITS)], (24, 24))).paint
    display = random_display(rng)
    for choice in PAINTED:
        quick, deep = paint(choice, display), paint(choice, display, bits=16)
        errors = np.abs(quick - deep / 257)
        # Just above black, gamma spreads one entry of the table over several levels.
        assert errors[deep > 40 * 257].max() < 2.5
        assert errors.max() < 12
    with pytest.raises(InputError, match="8 or 16"):
        paint(S0, display, bits=12)


def test_sixteen_bits_resolve_what_eight_cannot():
    ramp = light(np.linspace(0, 0.01, 600).reshape(1, -1, 1))
    assert len(np.unique(painter(ramp).paint(S0, replace(PLAIN, gamma=1), bits=16)[..., 0])) == 600


@pytest.mark.parametrize("seed", range(4))
def test_a_legend_is_true_to_its_toned_picture_or_gives_no_numbers(seed):
    display = replace(random_display(np.random.default_rng(seed)), mark_invalid=False)
    legend = S0.legend(display, IMX250MZR)
    ramp = light((np.arange(64).reshape(1, -1, 1) + 0.5) / 64 * legend.high / 2)
    shown = painter(ramp).paint(S0, display)[..., :3].astype(int)
    assert np.abs(shown - colour_bar(legend, 64)).max() <= 1
    assert (np.diff(shown[0, :, 0]) >= 0).all()
    assert legend.label_at(0) == ProductChoice("s0", 1).legend(display, IMX250MYR).label_at(0) == "0"
    tops = [ProductChoice("dolp").legend(DisplaySettings(dolp_top=top), IMX250MYR).label_at(1) for top in (0.3, 1)]
    assert tops == ["≥0.3", "1"]
    signed = ProductChoice("s1").legend(DisplaySettings(stokes_top=0.2), IMX250MZR)
    assert [signed.label_at(at) for at in (0, 0.5, 1)] == ["≤−0.2", "0", "≥0.2"]
    assert [S0.legend(display, IMX250MYR).label_at(at) for at in (0, 0.5, 1)] == ["dark", "", "light"]


def test_no_look_touches_numbers_or_their_maps():
    rng = np.random.default_rng(0)
    frame = mosaic(light(rng.uniform(0.1, 1, (32, 32, 3)), 0.3))
    planes = preview_planes(frame, frame.bounds, 16, 16)
    before = frame.pixels.copy(), planes.channels.copy(), planes.marks.copy()
    look = replace(random_display(rng), dolp_map=PLAIN.dolp_map, aop_fade_dolp=PLAIN.aop_fade_dolp)
    fitted_display(frame, look)
    toned = Painter(planes, frame.layout)
    for choice in PAINTED:
        picture = toned.paint(choice, look)
        if not choice.record.in_colour:
            assert (picture == Painter(planes, frame.layout).paint(choice, DisplaySettings())).all()
    assert all(map(np.array_equal, before, (frame.pixels, planes.channels, planes.marks)))


def test_a_clipped_white_glint_is_neutral_and_a_red_lamp_stays_red():
    display = replace(PLAIN, white_balance=(2, 1, 1.6), brightness=0.4)
    scene = np.array([[np.array([0.5, 1, 0.625]) * 1.5, (9, 9, 9), (3, 0.1, 0.1), (0.8, 1, 0.5)]])
    glint, sun, lamp, skin = painter(light(np.minimum(scene, 1)), CLIPPED_BIT).paint(S0, display)[0, :, :3].astype(int)
    assert np.ptp(glint) <= 1
    assert np.ptp(sun) <= 1
    assert lamp[0] > 2.5 * lamp[1]
    assert skin == pytest.approx(255 * (0.4 * np.array([1.6, 1, 0.8])) ** (1 / 2.2), abs=1)


def test_aop_fades_with_the_noise_of_its_light():
    def colour(intensity, dolp, display=PLAIN):
        return painter(light([[[intensity]]], dolp)).paint(AOP, display)[0, 0, :3]

    full = colour_table(PLAIN.aop_map)[60]
    assert (colour(1, 0.021) == full).all()
    assert (colour(0.25, 0.041) == full).all()
    assert colour(0.5, 0.02) == pytest.approx((full.astype(int) + FADED_RGB) / 2, abs=1.5)
    assert tuple(colour(0.5, 0)) == FADED_RGB
    assert (colour(0.01, 0.001, replace(PLAIN, aop_fade_dolp=0)) == full).all()


@pytest.mark.parametrize("colours", [1, 3])
def test_the_fitted_fade_follows_the_frames_noise(colours):
    rng, channels = np.random.default_rng(1), light(np.full((128, 128, colours), 0.3), 0.2)
    frame = mosaic(channels + 0.04 * np.sqrt(channels) * rng.standard_normal(channels.shape))
    # S1 has the variance shot²·S0, and S0 is 2 at white.
    assert fitted_display(frame, PLAIN).aop_fade_dolp == pytest.approx(3 * 0.04 / np.sqrt(2), rel=0.1)
    assert fitted_display(frame, replace(PLAIN, aop_fade_dolp=0)).aop_fade_dolp == 0


@pytest.mark.parametrize(("name", "bits"), [("clipped", 1), ("dark", sum(DARK_BITS)), ("faulty", sum(FAULTY_BITS))])
def test_marks_outline_and_hatch_and_a_lone_pixel_shows(name, bits):
    marks = np.zeros((40, 40), np.uint8)
    marks[4:30, 4:30] = marks[35, 34] = bits
    channels = light(np.random.default_rng(0).uniform(0.2, 0.6, (40, 40, 3)), 0.3)
    for choice in (S0, DOLP, AOP):
        marked, plain = (painter(channels, marks).paint(choice, each)[..., :3] for each in (DisplaySettings(), PLAIN))
        is_inked = (marked == choice.legend(DisplaySettings(), IMX250MYR).key[name]).all(axis=2)
        assert (marked == plain)[~is_inked].all()
        assert not is_inked[marks == 0].any()
        assert is_inked[35, 34] & is_inked[(4, 29), 4:30].all() & is_inked[4:30, (4, 29)].all()
        assert is_inked[5:29, 5:29].mean() < 0.15
        assert cv2.dilate(is_inked.view(np.uint8), np.ones((HATCH_PITCH_PX // 2 + 1,) * 2))[4:30, 4:30].all()


def test_marks_for_print_are_wider():
    marks = np.zeros((80, 80), np.uint8)
    marks[4:60, 4:60] = marks[70, 70] = CLIPPED_BIT
    picture = painter(light(np.full((80, 80, 1), 0.3)), marks, mark_px=3).paint(S0, DisplaySettings())
    is_inked = picture[..., 0] != picture[..., 2]
    assert is_inked[64:].sum() == is_inked[69:72, 69:72].sum() == 9
    assert is_inked[3:6, 3:61].all()
    assert is_inked[6:54, 6:54].mean() == 1 / HATCH_PITCH_PX


def test_scales_fit_the_valid_pixels_in_view():
    intensity, dolp = np.tile(np.linspace(0.01, 0.18, 128)[:, None, None], (1, 128, 1)), np.full((128, 128), 0.07)
    dolp[:, 64:] = 0.26
    channels = light(intensity, dolp)
    channels[60:66, 20:26, 0] = 5
    frame = mosaic(channels)
    whole, left = (fitted_display(frame, PLAIN, region) for region in (None, Region(-9, 0, 60, 200)))
    assert (whole.brightness, whole.dolp_top, left.dolp_top) == (5, 0.3, 0.08)
    assert fitted_display(frame, whole) == whole
    by_hand = replace(PLAIN, contrast=0.9, auto_look=False)
    assert fitted_display(frame, by_hand).tone == by_hand.tone


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr", "mono"])
def test_a_frame_with_nothing_to_judge_leaves_the_display_alone(layout):
    for level in (0, 255):
        assert fitted_display(RawFrame.from_array(np.full((16, 16), level, np.uint8), layout), PLAIN) == PLAIN
    fitted_display(RawFrame.from_array(np.full((4, 4), 90, np.uint8), layout), PLAIN)


def test_white_balance_finds_the_grey_beside_a_strong_colour_and_a_clipped_lamp():
    scene = np.tile([0.2, 0.4, 0.1], (64, 64, 1))
    scene[:, 44:], scene[:12], scene[52:, :12] = (0.5, 0.1, 0.02), 2, 0
    frame = mosaic(light(scene, 0.2))
    assert balanced(frame, PLAIN).white_balance == pytest.approx((2, 1, 4), rel=0.03)
    picked = balanced_at(frame, 24, 32, PLAIN)
    assert picked.white_balance == pytest.approx((2, 1, 4), rel=0.005)
    assert fitted_display(frame, picked).white_balance == picked.white_balance
    for x, y, cause in ((20, 4, "clipped"), (0, 63, "too dark"), (90, 0, "outside")):
        with pytest.raises(InputError, match=cause):
            balanced_at(frame, x, y, PLAIN)


@pytest.mark.parametrize("seed", range(3))
def test_a_turned_and_tilted_chart_gives_back_the_sensors_crosstalk(seed):
    rng = np.random.default_rng(seed)
    crosstalk, gains = np.array([[0.7, 0.25, 0.05], [0.15, 0.7, 0.15], [0.05, 0.3, 0.65]]), np.array([1.8, 1, 2.2])
    patches = ((CHART_SRGB / 255 + 0.055) / 1.055) ** 2.4 @ crosstalk.T / gains * (0.8, 1.4, 0.5)[seed]
    corners = np.roll([(30, 30), (170, 30), (170, 170), (30, 170)], seed, axis=0) + rng.uniform(-8, 8, (4, 2))
    warp = cv2.getPerspectiveTransform(np.float32([(0, 0), (5, 0), (5, 3), (0, 3)]), np.float32(corners))
    frame = mosaic(light(cv2.warpPerspective(patches, warp, (200, 200), flags=cv2.INTER_NEAREST), 0.05))
    fit = fitted_to_chart(frame, rng.permutation(corners), PLAIN)
    assert fit.patches == 24 - (seed == 1)
    assert fit.display.white_balance == pytest.approx(gains, rel=0.01)
    assert fit.display.colour_matrix @ crosstalk == pytest.approx(np.eye(3), abs=0.02)
    assert fit.mean_delta_e < 1


def test_what_is_not_a_chart_is_refused():
    corners = [(8, 8), (88, 8), (88, 56), (8, 56)]
    for seed in range(4):
        patches = np.random.default_rng(seed).uniform(0.05, 0.9, (4, 6, 3)) if seed else np.full((4, 6, 3), 0.4)
        frame = mosaic(light(np.kron(patches, np.ones((16, 16, 1)))))
        with pytest.raises(InputError, match="not a 24-patch"):
            fitted_to_chart(frame, corners, PLAIN)
    with pytest.raises(InputError, match="too little"):
        fitted_to_chart(frame, [(8, 8)] * 4, PLAIN)
    with pytest.raises(InputError, match="clipped"):
        fitted_to_chart(mosaic(light(np.ones((64, 96, 3)))), corners, PLAIN)


@needs_real_data
def test_a_real_chart_is_found():
    frame = mosaic(real_scene("tokyo-chart2-small"))
    assert fitted_to_chart(frame, [(121, 65), (372, 65), (103, 197), (390, 197)], PLAIN).mean_delta_e < 9


@needs_real_data
@pytest.mark.parametrize("name", ["colour-car.png", "colour-truck.png", "colour-vase.png", "mono-buildings.tif"])
def test_real_frames_span_their_fitted_scales(name):
    with polarlab.open(DATA / "raw" / name, layout="imx250myr" if "colour" in name else "imx250mzr") as frames:
        frame = frames[0]
    display, paint = (
        fitted_display(frame, PLAIN),
        Painter(preview_planes(frame, frame.bounds, 128, 128), frame.layout).paint,
    )
    shadow, median, light = np.percentile(paint(S0, display)[..., :3].mean(axis=2), (1, 50, 99))
    assert shadow < 70 < median < 200 < light
    assert np.ptp(np.percentile(paint(DOLP, replace(display, dolp_map="grey"))[..., 0], (2, 99))) > 150


@pytest.mark.parametrize(
    "wrong", [{"black_point": 1}, {"contrast": np.nan}, {"dolp_map": "signed"}, {"colour_matrix": [[1, 0], [0, 1]]}]
)
def test_a_wrong_look_is_refused(wrong):
    with pytest.raises(InputError):
        DisplaySettings(**wrong)
