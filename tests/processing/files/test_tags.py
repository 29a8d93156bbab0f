"""What TIFF, DNG and PNG files say of themselves."""

import struct
from functools import partial

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, find_inputs, open_input
from polarlab.processing.files.raw.pictures import gamma_of_profile
from polarlab.processing.files.reading import open_stack, read_frame
from support.dng import lossless_jpeg, write_dng

RANDOM = np.random.default_rng(0)
# DoLP 0.5 at 0°, in cells of 90°, 45° over 135°, 0°.
MOSAIC = (np.tile([[500, 1000], [1000, 1500]], (24, 40)) + RANDOM.integers(-9, 10, (48, 80))).astype(np.uint16)
BYTES = (MOSAIC // 8).astype(np.uint8)
PLANES = np.array([1500, 1200, 500, 800], np.uint16)[:, None, None] + RANDOM.integers(9, size=(4, 48, 80), dtype="u2")
IMAGEJ = {"description": "ImageJ=1.53t\n", "metadata": None}
MONO = {"layout": "imx250mzr"}


def pages(path, **stated):
    stack = open_stack(path, ImportPreset.of(stated))
    try:
        return stack, [stack.read(index) for index in range(stack.count)]
    finally:
        stack.close()


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"thumbnail": True},
        {"options": {"compression": "zlib"}},
        {"options": {"photometric": "minisblack"}},
        {"jpeg": lossless_jpeg},
        {"jpeg": partial(lossless_jpeg, components=2), "thumbnail": True},
        {"jpeg": lambda tile: imagecodecs.ljpeg_encode(tile.reshape(16, 64), bitspersample=12)},
    ],
    ids=range(7),
)
def test_a_dng_gives_its_samples_and_levels(tmp_path, how):
    path = write_dng(tmp_path / "a.DNG", MOSAIC, BlackLevel=240.25, WhiteLevel=4000, **how)
    frame = read_frame(path, **MONO)
    np.testing.assert_array_equal(frame.pixels, MOSAIC, strict=True)
    assert (frame.black_level, frame.white_level) == (240.25, 4000)
    assert find_inputs([tmp_path]) == [path]


def test_a_dng_is_cut_to_its_active_area_and_loses_every_kind_of_black(tmp_path):
    pattern, across = np.array([[200, 240], [260, 210]]), RANDOM.integers(-9, 9, 1200)
    light = np.tile(MOSAIC, (1, 15)).astype(int)
    stored = light + np.tile(pattern, (24, 600)) + across + np.arange(48)[:, None]
    stored[0, 0] = 4095
    path = write_dng(
        tmp_path / "a.dng",
        np.pad(stored.astype(np.uint16), ((3, 1), (5, 2))),
        ActiveArea=(3, 5, 51, 1205),
        BlackLevelRepeatDim=(2, 2),
        BlackLevel=pattern,
        BlackLevelDeltaH=across,
        BlackLevelDeltaV=np.arange(48),
        WhiteLevel=4095,
    )
    frame = read_frame(path, **MONO)
    np.testing.assert_array_equal((frame.pixels - frame.black_level).ravel()[1:], light.ravel()[1:])
    assert frame.normalized()[0, 0] >= 1


def test_a_dng_is_made_linear_by_its_table_whose_top_is_white(tmp_path):
    table = np.arange(180) ** 2
    frame = read_frame(write_dng(tmp_path / "a.dng", BYTES, LinearizationTable=table, BlackLevel=100), **MONO)
    np.testing.assert_array_equal(frame.pixels, BYTES.clip(0, 179).astype(int) ** 2)
    assert (frame.black_level, frame.white_level) == (100, 179**2)


@pytest.mark.parametrize("size", [1, 2])
def test_a_dng_states_the_order_of_its_colours(tmp_path, size):
    pattern = np.kron([[2, 1], [1, 0]], np.ones((size, size), int))
    path = write_dng(tmp_path / "a.dng", MOSAIC, CFAPattern=pattern, CFARepeatPatternDim=pattern.shape, WhiteLevel=4095)
    with pytest.raises(InputError, match="BGGR"):
        read_frame(path, layout="imx250myr")


@pytest.mark.parametrize(
    ("pixels", "how", "cause"),
    [
        (BYTES, {"jpeg": imagecodecs.jpeg8_encode}, "lossy"),
        (MOSAIC, {"jpeg": lambda tile: lossless_jpeg(tile)[:-40]}, "damaged"),
        (MOSAIC, {"jpeg": lambda tile: lossless_jpeg(np.tile(tile, (2, 2)))}, "damaged"),
        (MOSAIC, {"ActiveArea": (0, 0, 49, 80)}, "damaged"),
        (MOSAIC, {"BlackLevel": 5000, "WhiteLevel": 4095}, "black level"),
        (MOSAIC, {"OpcodeList2": list(struct.pack(">5I", 1, 8, 0, 0, 0))}, "opcodes"),
        (MOSAIC, {"RowInterleaveFactor": 2}, "interleaved"),
        (MOSAIC, {"options": {"subfiletype": 1}}, "only previews"),
        (MOSAIC, {}, "--bits"),
    ],
    ids=range(9),
)
def test_a_dng_that_cannot_be_trusted_is_refused(tmp_path, pixels, how, cause):
    with pytest.raises(InputError, match=cause):
        read_frame(write_dng(tmp_path / "a.dng", pixels, **how), **MONO)


def with_exif(path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(BYTES).save(path, exif=exif)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".tif", lambda path, value: tifffile.imwrite(path, BYTES, extratags=[(274, "H", 1, value, True)])),
        (".dng", lambda path, value: write_dng(path, BYTES, thumbnail=True, Orientation=value)),
        (".png", with_exif),
    ],
)
@pytest.mark.parametrize(("orientation", "upright", "brightest_deg"), [(4, BYTES[::-1], 0), (6, BYTES[::-1].T, 90)])
def test_a_picture_is_turned_upright_with_its_analysers(tmp_path, suffix, write, orientation, upright, brightest_deg):
    write(path := tmp_path / f"a{suffix}", orientation)
    frame = read_frame(path, **MONO)
    np.testing.assert_array_equal(frame.pixels, upright)
    assert frame.layout.angles_deg[frame.pixels[:2, :2].argmax()] == brightest_deg


@pytest.mark.parametrize(
    "table",
    [
        {"photometric": "miniswhite"},
        {"photometric": "palette", "colormap": np.outer([256, 0, 256], np.arange(256)).astype("u2")},
        {"photometric": "palette", "colormap": np.tile(np.sqrt(np.arange(256) / 255) * 65280, (3, 1)).astype("u2")},
    ],
    ids=range(3),
)
def test_imagej_tables_leave_every_page_alone(tmp_path, table):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(BYTES, **table, **IMAGEJ)
        file.write(BYTES, **table, metadata=None)
    np.testing.assert_array_equal([each.pixels[..., 0] for each in pages(path)[1]], [BYTES, BYTES])


def test_a_picture_that_imagej_reduced_to_a_palette_is_no_mosaic(tmp_path):
    palette = RANDOM.integers(2**16, size=(3, 256), dtype="u2")
    tifffile.imwrite(tmp_path / "a.tif", BYTES, photometric="palette", colormap=palette, **IMAGEJ)
    with pytest.raises(InputError, match="coloured"):
        read_frame(tmp_path / "a.tif", **MONO)


def test_imagej_offsets_count_and_its_curves_are_refused(tmp_path):
    def calibrated(pixels, text):
        tifffile.imwrite(tmp_path / "a.tif", pixels, description=f"ImageJ=1.53t\n{text}\nvunit=x\n", metadata=None)
        return read_frame(tmp_path / "a.tif", bits=12, **MONO)

    signed = MOSAIC.astype(int) - 500
    np.testing.assert_array_equal(calibrated((signed + 32768).astype("u2"), "cf=0\nc0=-32768.0\nc1=1.0").pixels, signed)
    assert calibrated(MOSAIC, "cf=0\nc0=-50\nc1=0.5").black_level == 100
    assert calibrated(MOSAIC, "cf=20").black_level == 0
    with pytest.raises(InputError, match="not proportional"):
        calibrated(MOSAIC, "cf=1\nc0=0\nc1=1\nc2=1")


@pytest.mark.parametrize(
    "how",
    [
        {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}},
        {"imagej": True},
        {"photometric": "rgb", "planarconfig": "separate"},
    ],
    ids=range(3),
)
def test_channels_are_frames_only_if_they_are_mosaics(tmp_path, how):
    frames = np.stack([MOSAIC + index for index in range(4)])
    tifffile.imwrite(path := tmp_path / "a.tif", frames, **how)
    np.testing.assert_array_equal([each.pixels[..., 0] for each in pages(path)[1]], frames)
    tifffile.imwrite(path, PLANES, **how)
    with pytest.raises(InputError, match="--angles"), open_input(path, ImportPreset(bits=12, **MONO)) as opened:
        opened[0]
    found = np.dstack([each.pixels for each in pages(path, angles="0,45,90,135")[1]])
    np.testing.assert_array_equal(found, np.dstack(PLANES))
    assert pages(path, axes="NHW")[0].count == 4


def test_channels_named_for_angles_come_together_for_each_time(tmp_path):
    metadata = {"axes": "CTYX", "Channel": {"Name": ["pol 90°", "pol 45°", "pol -45°", "pol 0°"]}}
    stored = np.stack([PLANES, PLANES + 100], 1)
    tifffile.imwrite(path := tmp_path / "a.ome.tif", stored, photometric="minisblack", metadata=metadata)
    stack, found = pages(path)
    assert stack.angles_deg == (90, 45, -45, 0)
    np.testing.assert_array_equal([each.pixels[..., 0] for each in found], [*PLANES, *(PLANES + 100)])
    with pytest.raises(InputError, match="named for the angles 90,45,-45,0"):
        pages(path, angles="0,45,90,135")


@pytest.mark.parametrize(
    ("pixels", "bits"), [(MOSAIC, 12), (MOSAIC << 4, None), (MOSAIC >> 4 << 4, None)], ids=range(3)
)
def test_ome_states_the_depth_of_samples_aligned_right(tmp_path, pixels, bits):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", pixels, metadata={"SignificantBits": 12})
    assert pages(path)[1][0].bits == bits


def test_a_fourth_angle_is_not_dropped_as_alpha(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), np.dstack(PLANES[[2, 1, 0, 3]]))
    np.testing.assert_array_equal(pages(path)[1][0].pixels, np.dstack(PLANES))


def test_pictures_state_their_gamma(tmp_path):
    def gamma(name, chunk=None, **options):
        if chunk:
            options["pnginfo"] = PngImagePlugin.PngInfo()
            options["pnginfo"].add(*chunk)
        Image.fromarray(BYTES).convert("RGB").save(tmp_path / name, **options)
        return pages(tmp_path / name)[1][0].gamma

    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert gamma("a.png") is gamma("a.tif") is None
    assert gamma("a.png", (b"gAMA", struct.pack(">I", 50000))) == 0.5
    assert gamma("a.png", (b"sRGB", b"\0")) == gamma("a.png", icc_profile=srgb) == "srgb"
    assert gamma("a.tif", icc_profile=srgb) == "srgb"


@pytest.mark.parametrize(("curve", "gamma"), [([], None), ([512], 0.5), (np.linspace(0, 1, 257) ** 2 * 65535, 0.5)])
def test_a_profile_states_its_gamma_as_a_number_or_a_table(curve, gamma):
    tag = struct.pack(">4s4xI", b"curv", len(curve)) + np.array(curve).astype(">u2").tobytes()
    profile = struct.pack(">128xI4sII", 1, b"kTRC", 144, len(tag)) + tag
    assert gamma_of_profile(profile) == pytest.approx(gamma, abs=1e-4)
    assert gamma_of_profile(profile[:150]) is None


@pytest.mark.parametrize("count", [3, 12])
def test_an_array_with_its_frames_last_needs_its_axes(tmp_path, count):
    frames = np.stack([MOSAIC + index for index in range(count)])
    tifffile.imwrite(path := tmp_path / "a.tif", np.dstack(frames))
    with pytest.raises(InputError, match="--axes HWN"), open_input(path, ImportPreset(bits=12, **MONO)) as opened:
        opened[0]
    np.testing.assert_array_equal([each.pixels[..., 0] for each in pages(path, axes="HWN")[1]], frames)
