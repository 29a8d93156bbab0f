import cv2
import numpy as np
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, Layout
from polarlab.processing.files.evidence import form_of, likely_bits, require_layout_fits, require_tiles_fit, sensor_of
from polarlab.processing.storage.decoding import Stack, StoredMosaic
from support.real_data import DATA, needs_real_data, real_scene

SIDE = 160
RAW_FRAMES = ["colour-car.png", "colour-gate.png", "colour-truck.png", "colour-vase.png"]
RAW_FRAMES += ["mono-buildings.tif", "mono-fruits.png", "mono-polarizers.png"]


def texture(seed, blur=3.0):
    field = cv2.GaussianBlur(np.random.default_rng(seed).random((SIDE, SIDE)), (0, 0), blur)
    return 0.1 + 0.4 * (field - field.min()) / np.ptp(field)


def behind(light, angles_deg=(0, 45, 90, 135), dolp=0.4, aop_deg=10, tint=(1,)):
    """(H, W, angles, colours)."""
    passed = 1 + dolp * np.cos(np.radians(2 * (np.array(angles_deg) - aop_deg)))
    return light[..., None, None] * passed[:, None] * tint


def counts(light, seed=0, black=0):
    noise = np.random.default_rng(seed).normal(0, 1, light.shape) * np.sqrt(4 + 1600 * light.clip(0))
    return np.clip(np.rint(4095 * light + noise + black), 0, 4095).astype(np.uint16)


def form(*pages):
    return form_of(Stack(len(pages), lambda index: StoredMosaic(np.atleast_3d(pages[index]))))


def planes(channels):
    return [counts(channels[:, :, index, 0], index) for index in range(channels.shape[2])]


def tiled(i0, i45, i90, i135):
    return np.block([[i90, i45], [i135, i0]])


COLOUR = counts(IMX250MYR.mosaic(behind(texture(0), tint=(0.8, 1, 0.5))))
MONO = counts(IMX250MZR.mosaic(behind(texture(0))))


@needs_real_data
@pytest.mark.parametrize("name", RAW_FRAMES)
def test_real_frames_show_their_sensor_and_no_crop_misleads(name):
    pixels = np.atleast_3d(cv2.imread(str(DATA / "raw" / name), -1))[..., 0]
    sensor = name.split("-")[0]
    layout = IMX250MYR if sensor == "colour" else IMX250MZR
    assert (sensor_of(pixels), form(pixels)) == (sensor, "mosaics")
    require_layout_fits(pixels, layout)
    with pytest.raises(InputError, match=f"likely --layout {layout}"):
        require_layout_fits(pixels, IMX250MZR if sensor == "colour" else IMX250MYR)
    with pytest.raises(InputError, match=f"--layout {layout}"):
        require_tiles_fit(pixels[..., None])
    random = np.random.default_rng(0)
    for height, width in np.exp(random.uniform(2.5, 5.7, (25, 2))).astype(int):
        y, x = random.integers(np.subtract(pixels.shape, (height, width)))
        crop = pixels[y : y + height, x : x + width]
        assert sensor_of(crop) in (sensor, None)
        require_layout_fits(crop, layout.cropped(x, y))


def test_the_sensor_is_named_only_where_light_shows_it():
    assert (sensor_of(COLOUR), sensor_of(MONO), sensor_of(COLOUR / 4095)) == ("colour", "mono", "colour")
    dark, clipped = counts(np.zeros((SIDE, SIDE)), black=240), np.full((SIDE, SIDE), 255, np.uint8)
    assert {sensor_of(each) for each in (dark, clipped, MONO[:20], MONO[:1, :1], MONO * np.nan)} == {None}


@pytest.mark.parametrize("seed", range(20))
def test_no_light_gets_a_right_layout_refused(seed):
    random = np.random.default_rng(seed)
    y, x = np.indices((SIDE, SIDE))
    scenes = [texture(seed, 0.4), texture(seed), 0.05 + 0.5 * (x > 70), 0.1 + 0.4 * (x % 6 < 2), 0.3 + 0.0 * x]
    scenes += [0.3 + 0.2 * np.cos(1.1 * x + 1.9 * y), (0.1 + (x // 20 + y // 20) % 2) * (0.2 + x / 500)]
    layout = Layout(tuple(random.permutation([0, 45, 90, 135]).tolist()), (0, 0) if seed % 2 else None)
    layout = layout.cropped(*random.integers(4, size=2))
    tint = random.choice([1, 1, 0.6, 0.1], layout.colours)
    for scene in scenes:
        light = behind(scene, dolp=random.choice([0, 0.05, 1]), aop_deg=random.uniform(0, 180), tint=tint)
        light = (layout.mosaic(light).clip(0) * random.choice([0, 0.003, 1, 1, 4])) ** random.choice([1, 0.45])
        require_layout_fits(counts(light, seed, black=random.choice([0, 240])), layout)


@pytest.mark.parametrize(
    ("pixels", "stated", "advice"),
    [
        (COLOUR, "imx250mzr", "likely --layout imx250myr"),
        (COLOUR, "0,45,135,90", "likely --layout 0,45,135,90:RGGB"),
        (COLOUR[:, 1:], "imx250myr", r"--layout imx250myr\+1\+0, or imx250myr\+3\+2"),
        (COLOUR[1:, 3:], "imx250mzr", r"--layout imx250myr\+3\+1"),
        (COLOUR[::-1], "imx250myr", "flipped"),
        (MONO, "0,45,90,135", "likely --layout imx250mzr"),
        (counts(Layout.parse("0,90,45,135").mosaic(behind(texture(0)))), "imx250mzr", "side by side"),
        (counts(texture(0) * np.tile([[0.6, 1], [1, 0.4]], (80, 80))), "imx250mzr", "ordinary colour camera"),
        (tiled(*planes(behind(texture(0)))), "imx250mzr", "--tiles"),
    ],
    ids=range(9),
)
def test_a_contradicted_layout_is_refused_with_the_likely_one(pixels, stated, advice):
    with pytest.raises(InputError, match=advice):
        require_layout_fits(pixels, Layout.parse(stated))


@pytest.mark.parametrize("scene", [texture(1), np.full((64, 64), 0.3)], ids=["textured", "even"])
def test_angles_are_told_from_frames_of_a_series(scene):
    four = planes(behind(scene))
    assert form(*four) == form(*planes(behind(scene, (90, 45, 135, 0), aop_deg=30))) == "angles"
    assert form(*planes(behind(scene, range(0, 180, 30)))) == "angles"
    bayer = np.tile([[1, 0.8], [0.8, 0.3]], np.array(scene.shape) // 2)
    assert form(*planes(behind(scene * bayer))) == "angles"
    assert form(np.dstack(four)) == "interleaved"
    turning = [counts(IMX250MZR.mosaic(behind(scene, aop_deg=angle))) for angle in (0, 45, 90, 135)]
    assert form(*turning) == "mosaics"
    for gains in ((1, 1, 1, 1), (1, 0.9, 0.8, 0.7), (1, 0.8, 1, 0.8), (0.25, 0.5, 1, 2)):
        assert form(*(counts(scene * gain, index) for index, gain in enumerate(gains))) is None
    assert form(*(counts(np.roll(scene, 5 * index, 1), index) for index in range(4))) is None


def test_even_quarters_are_tiles_only_if_their_levels_balance():
    even = np.full((64, 64), 0.3)
    assert form(tiled(*planes(behind(even)))) == "tiles"
    for levels in ((0.5, 1, 1.5, 2), (1, 1, 2, 2), (1, 2, 1, 2), (0.2, 0.5, 1, 2)):
        assert form(tiled(*(counts(even * level, index) for index, level in enumerate(levels)))) is None


@pytest.mark.parametrize("seed", range(10))
def test_dark_frames_whose_level_wanders_are_no_angles(seed):
    blacks = np.random.default_rng(seed).normal(10, 1, 4 + seed % 3)
    assert form(*(counts(np.zeros((64, 64)), index, black) for index, black in enumerate(blacks))) is None


def test_a_large_grey_scene_passes_for_colour():
    light = behind(cv2.resize(texture(3), (400, 400)) ** 2, dolp=0.1, tint=(1, 1, 1))
    require_layout_fits(counts(IMX250MYR.mosaic(light)), IMX250MYR)


def test_tiles_may_hold_a_bayer_pattern():
    bayer = np.tile([[0.7, 1], [1, 0.5]], (SIDE // 2, SIDE // 2))
    require_tiles_fit(tiled(*planes(behind(texture(2) * bayer)))[..., None])


def test_a_repeated_mosaic_is_no_set_of_tiles():
    assert form(tiled(*planes(behind(texture(2))))) == "tiles"
    assert form(np.tile(MONO, (2, 2))) == "mosaics"


@needs_real_data
@pytest.mark.parametrize("name", ["kaust-scotch", "kaust-bottles", "tokyo-bottle"])
def test_real_scenes_show_their_form(name):
    four = list(np.moveaxis(real_scene(name)[..., 1], 2, 0))
    assert (form(*four), form(tiled(*four)), form(np.dstack(four))) == ("angles", "tiles", "interleaved")


@pytest.mark.parametrize(
    ("pixels", "bits"),
    [
        (MONO, 12),
        (MONO << 4, 12),
        (MONO >> 5 << 4, 12),
        (MONO >> 2 << 6, 10),
        (MONO * 4 + MONO % 3, 14),
        (MONO * 16 + MONO % 3, 16),
        (MONO.clip(0, 1023), 10),
        (MONO.astype(np.float32), 12),
        (MONO.astype(np.int32), 12),
        (MONO.astype(np.uint8), 8),
        (MONO // 8, None),
        (MONO / 4095, None),
    ],
    ids=range(12),
)
def test_the_likely_depth(pixels, bits):
    assert likely_bits(pixels) == bits
