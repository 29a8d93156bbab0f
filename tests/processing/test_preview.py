import cv2
import numpy as np
import pytest

from polarlab.processing import InputError, Invalid, Layout, RawFrame, Region
from polarlab.processing.core.stokes import stokes
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, demosaiced_planes, quick_planes
from polarlab.processing.images.validity import validity_mask

LAYOUTS = [f"imx250myr+{x}+{y}" for x in range(4) for y in range(4)] + [
    "imx250mzr",
    "imx250mzr+1+0",
    "imx250mzr+1+1",
    "0,45,135,90:GBRG",
    "135,0,45,90",
]


def frame_of(pixels, layout, **levels):
    return RawFrame.from_array(pixels, layout, **levels)


def dolp(channels):
    i0, i45, i90, i135 = channels
    return np.hypot(i0 - i90, i45 - i135) / ((i0 + i45 + i90 + i135) / 2)


def binned(pixels, layout, side):
    """Plain superpixel binning, as (4, C, h, w)."""
    index = Layout.parse(layout).channel_indices(side, side)
    blocks = pixels.reshape(len(pixels) // side, side, -1, side).swapaxes(1, 2)
    planes = np.stack([blocks[..., index == channel].mean(axis=-1) for channel in range(index.max() + 1)])
    return planes.reshape(4, -1, *planes.shape[1:])


def through_lens(scene):
    """Unpolarized light between 0.1 and 0.8, with the blur of a good lens."""
    return cv2.GaussianBlur(np.where(scene, 0.8, 0.1).astype(np.float32), (0, 0), 1.0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_uniform_scene_is_exact_for_any_region_and_size(layout):
    rng = np.random.default_rng(1)
    layout = Layout.parse(layout)
    for height, width in [(8, 8), (9, 11), (61, 83)]:
        light = rng.integers(300, 4000, (4, layout.colours))
        pixels = layout.mosaic(np.broadcast_to(light, (height, width, *light.shape))).astype(np.uint16)
        frame = frame_of(pixels, layout, white_level=4095, black_level=200)
        x, y = map(int, rng.integers(0, 5, 2))
        region = Region(x, y, int(rng.integers(1, width - x + 1)), int(rng.integers(1, height - y + 1)))
        size = (int(rng.integers(1, side + 1)) for side in region[2:])
        planes = quick_planes(frame, region, *size)
        assert np.abs(planes.channels - ((light - 200) / 3895)[..., None, None]).max() < 1e-5
        s0, s1, s2 = stokes(light - 200)
        assert (planes.marks == sum(np.compress(np.hypot(s1, s2) > 1.05 * s0, FAULTY_BITS))).all()


def test_a_mono_cell_is_read_as_the_sensor_lays_it_out():
    frame = frame_of(np.tile(np.uint8([[10, 20], [30, 40]]), (8, 8)), "imx250mzr")
    for part in (frame, frame.cropped(Region(1, 3, 13, 12))):
        assert quick_planes(part, part.bounds, 1, 1).channels.ravel() * 255 == pytest.approx([40, 20, 10, 30])
    assert quick_planes(frame.mirrored(), frame.bounds, 1, 1).channels.ravel() * 255 == pytest.approx([40, 30, 10, 20])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_unpolarized_ramps_stay_unpolarized_and_grey_up_to_the_borders(layout):
    y, x = np.mgrid[:72, :96] / 96
    ramp = (0.05 + 0.3 * x + 0.1 * y + 0.3 * x * x + 0.2 * x * y).astype(np.float32)
    frame = frame_of(ramp, layout)
    for size in [(8, 6), (13, 10), (41, 31)]:
        channels = quick_planes(frame, frame.bounds, *size).channels
        assert np.ptp(channels, axis=(0, 1)).max() < 2e-6
    assert dolp(binned(ramp, layout, 12)).max() > 0.01


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr", "mono"])
def test_each_screen_pixel_shows_the_place_that_it_covers(layout):
    y, x = np.mgrid[:80, :120] + 0.5
    frame = frame_of(((x + 2 * y) / 1000).astype(np.float32), layout)
    planes = quick_planes(frame, Region(13, 10, 90, 60), 20, 12)
    rows, columns = np.mgrid[:12, :20] + 0.5
    assert np.abs(planes.channels * 1000 - (13 + 4.5 * columns + 2 * (10 + 5 * rows))).max() < 0.05


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scene", ["edges", "star"])
def test_edges_show_far_less_false_polarization_than_binning_gives(layout, scene):
    y, x = np.mgrid[:240, :240] - 119.7
    shape = np.sin(18 * np.arctan2(y, x)) > 0 if scene == "star" else (x // 29 + y // 31) % 2 == 0
    pixels = through_lens(shape)
    frame = frame_of(pixels, layout)
    ours, theirs = quick_planes(frame, frame.bounds, 20, 20).channels, binned(pixels, layout, 12)
    assert dolp(ours.sum(axis=1)).max() < 0.015
    assert dolp(ours.sum(axis=1)).mean() < dolp(theirs.sum(axis=1)).mean() / 20
    assert dolp(ours).mean() < dolp(theirs).mean() / 2


def test_stripes_too_fine_for_the_screen_blur_to_grey():
    for period in (3, 5, 7, 9):
        stripes = np.tile(0.5 + 0.4 * np.sin(2 * np.pi * np.arange(480) / period), (24, 1)).astype(np.float32)
        frame = frame_of(stripes, "imx250mzr")
        assert np.abs(quick_planes(frame, frame.bounds, 39, 2).channels - 0.5).max() < 0.1


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr+1+0", "mono"])
def test_every_screen_pixel_that_a_clipped_sample_reaches_is_marked(layout):
    rng = np.random.default_rng(2)
    for y, x in [(0, 0), (59, 70), *rng.integers(0, 60, (8, 2))]:
        pixels = np.zeros((60, 71), np.uint16)
        pixels[y, x] = 1
        faint, frame = (frame_of(level * pixels, layout, white_level=4095) for level in (1, 4094))
        planes = quick_planes(frame, frame.bounds, 13, 11)
        changed = (quick_planes(faint, frame.bounds, 13, 11).channels > 0).any(axis=(0, 1))
        assert changed.any()
        assert np.array_equal(planes.marks & CLIPPED_BIT != 0, changed)


def test_darkness_is_judged_on_a_cell_of_each_colour():
    light = np.zeros((4, 3), np.float32)
    light[:, 0], light[:, 1], light[:, 2] = (0.5, 0.25, 0, 0.25), 0.0051, 0.0049
    frame = frame_of(Layout.parse("imx250myr").mosaic(np.broadcast_to(light, (32, 32, 4, 3))), "imx250myr")
    assert (quick_planes(frame, frame.bounds, 4, 4).marks == DARK_BITS[2]).all()


@pytest.mark.parametrize("layout", ["imx250myr+1+2", "imx250mzr"])
def test_demosaiced_channels_are_copied_at_full_size_and_averaged_below_it(layout):
    rng = np.random.default_rng(3)
    pixels = rng.integers(0, 3, (60, 70)).astype(np.uint8)
    pixels[25, 30] = 255
    frame = frame_of(pixels, layout)
    region, colours = Region(5, 2, 48, 36), frame.layout.colours
    channels = rng.random((60, 70, 4, colours), np.float32)
    part = channels[region.slices].transpose(2, 3, 0, 1)
    validity = validity_mask(frame, frame.bounds, 0 * channels, 0 * channels[:, :, 0])
    validity[4, 6, 0], validity[20:30, 40:50] = Invalid.DEFECTIVE, Invalid.IMPOSSIBLE
    mask = validity[region.slices]

    for step in 1, 3:
        planes = demosaiced_planes(channels, validity, region, 48 // step, 36 // step)
        blocks = mask.reshape(36 // step, step, 48 // step, step, colours)
        expected = part.reshape(4, -1, 36 // step, step, 48 // step, step).mean(axis=(3, 5))
        assert planes.channels == pytest.approx(expected, abs=1e-6 * (step > 1))
        assert np.array_equal(planes.marks & CLIPPED_BIT != 0, (blocks & Invalid.CLIPPED).any(axis=(1, 3, 4)))
        dark = (blocks & (Invalid.DARK | Invalid.CUT_OFF) != 0).mean(axis=(1, 3)) > 0.5
        faulty = (blocks & Invalid.IMPOSSIBLE != 0).mean(axis=(1, 3)) > 0.5
        faulty |= (blocks & Invalid.DEFECTIVE).any(axis=(1, 3))
        for colour in range(colours):
            assert np.array_equal(planes.marks & DARK_BITS[colour] != 0, dark[..., colour])
            assert np.array_equal(planes.marks & FAULTY_BITS[colour] != 0, faulty[..., colour])


def test_what_cannot_be_previewed_is_refused():
    frame = frame_of(np.zeros((3, 16), np.uint8), "imx250myr")
    with pytest.raises(InputError, match="too small"):
        quick_planes(frame, frame.bounds, 2, 2)
    with pytest.raises(InputError, match="does not lie inside"):
        quick_planes(frame, Region(8, 0, 16, 3), 2, 2)
