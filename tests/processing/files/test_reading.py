import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from polarlab.processing import InputError
from polarlab.processing.files.reading import BitsNeededError, LayoutNeededError, find_frames, read_frame
from support.real_data import DATA, needs_real_data

GREY_8 = np.random.default_rng(0).integers(0, 256, (18, 22), np.uint8)
GREY_16 = np.random.default_rng(1).integers(0, 65536, (18, 22), np.uint16)
GREY_12 = GREY_16 >> 4
SHUFFLE = np.random.default_rng(2).permutation(256).astype(np.uint8)


def read(path, **options):
    return read_frame(path, layout="imx250myr", **options)


def with_pillow(mode, **options):
    return lambda path, pixels: Image.fromarray(pixels).convert(mode).save(path, **options)


def with_opencv(channels):
    def write(path, pixels):
        planes = [pixels] * min(channels, 3) + [np.full_like(pixels, np.iinfo(pixels.dtype).max)] * (channels == 4)
        path.write_bytes(cv2.imencode(path.suffix.lower(), np.dstack(planes))[1].tobytes())

    return write


def with_tifffile(**options):
    return lambda path, pixels: tifffile.imwrite(path, pixels, **options)


def with_shuffled_palette(path, pixels):
    image = Image.fromarray(np.argsort(SHUFFLE).astype(np.uint8)[pixels])
    image.putpalette(np.repeat(SHUFFLE, 3).tobytes())
    image.save(path)


def with_thumbnail(path, pixels):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, metadata=None)
        tiff.write(pixels[::2, ::2], subfiletype=1, metadata=None)


def with_separate_planes(path, pixels):
    tifffile.imwrite(path, np.stack([pixels] * 3), photometric="rgb", planarconfig="separate")


@pytest.mark.parametrize(
    ("suffix", "pixels", "write"),
    [
        *[(s, GREY_8, with_pillow(mode)) for s in (".png", ".tif") for mode in ("L", "LA", "RGB", "RGBA", "P")],
        *[(s, GREY_16, with_opencv(channels)) for s in (".PNG", ".TIFF") for channels in (1, 3, 4)],
        *[(s, GREY_8, with_shuffled_palette) for s in (".png", ".tif")],
        *[(".tif", GREY_8, with_pillow("L", compression=name)) for name in ("tiff_lzw", "packbits")],
        (".png", GREY_8, with_pillow("L", transparency=7)),
        (".tif", GREY_16, with_tifffile(byteorder=">")),
        (".tif", GREY_16, with_tifffile(compression="deflate", predictor=True, rowsperstrip=4)),
        (".tif", GREY_16, with_tifffile(bigtiff=True, tile=(16, 16))),
        (".tif", GREY_16, with_tifffile(imagej=True)),
        (".tif", GREY_16, with_tifffile(ome=True)),
        (".tif", GREY_16, with_separate_planes),
        (".tif", GREY_16, with_thumbnail),
        (".tif", GREY_8, lambda path, pixels: tifffile.imwrite(path, 255 - pixels, photometric="miniswhite")),
    ],
)
def test_ordinary_variations_give_the_same_frame(tmp_path, suffix, pixels, write):
    path = tmp_path / f"偏光 кадр 1{suffix}"
    write(path, pixels)
    frame = read(path)
    np.testing.assert_array_equal(frame.pixels, pixels, strict=True)
    assert frame.white_level == np.iinfo(pixels.dtype).max


def test_floats_around_white_are_taken_as_they_are(tmp_path):
    pixels = np.array([[-2, 0.001], [1.9, 1]], np.float32)
    tifffile.imwrite(tmp_path / "a.tif", pixels, byteorder=">")
    np.testing.assert_array_equal(read(tmp_path / "a.tif", bits=12).normalized(), pixels)


@pytest.mark.parametrize(("shift", "bits"), [(0, 12), (4, 12), (4, None)])
def test_twelve_bits_read_the_same_aligned_either_way(tmp_path, shift, bits):
    with_opencv(1)(tmp_path / "a.png", GREY_12 << shift)
    np.testing.assert_allclose(read(tmp_path / "a.png", bits=bits).normalized(), GREY_12 / 4095, rtol=1e-6)


@pytest.mark.parametrize(("samples", "bits"), [((0xFFF0, 0x0010), None), ((0xFF00, 0x0100), None), ((4094, 1), 12)])
def test_the_brightest_samples_count_as_clipped(tmp_path, samples, bits):
    tifffile.imwrite(tmp_path / "a.tif", np.array([samples] * 2, np.uint16))
    frame = read(tmp_path / "a.tif", bits=bits)
    assert (frame.pixels[0] >= frame.clip_level).tolist() == [True, False]


def test_a_packed_tiff_states_its_own_depth(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.uint8([[0x12, 0x34, 0x56]] * 2), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(2)
        tiff.pages[0].tags["BitsPerSample"].overwrite(12)
    frame = read(path)
    assert (frame.pixels.tolist(), frame.white_level) == ([[0x123, 0x456]] * 2, 4095)


def test_a_few_round_values_are_not_taken_for_padding(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0x8000, 0x4000]] * 2, np.uint16))
    assert read(tmp_path / "a.tif").white_level == 65535


def test_neither_layout_nor_depth_is_guessed(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, GREY_12)
    with pytest.raises(LayoutNeededError, match="--layout"):
        read_frame(path)
    with pytest.raises(BitsNeededError, match="--bits"):
        read(path)
    with pytest.raises(BitsNeededError, match="does not fit 10 bits"):
        read(path, bits=10)
    assert read(path, bits=16).white_level == 65535


@pytest.mark.parametrize(("bits", "codes"), [(12, 3), (12, 200), (10, 12), (14, 900)])
@pytest.mark.parametrize("aligned_left", [False, True])
def test_a_dark_frame_keeps_its_brightness_aligned_either_way(tmp_path, caplog, bits, codes, aligned_left):
    dark = GREY_16 % codes
    tifffile.imwrite(tmp_path / "a.tif", dark << (16 - bits) * aligned_left)
    np.testing.assert_allclose(read(tmp_path / "a.tif", bits=bits).normalized(), dark / (2**bits - 1), rtol=1e-6)
    assert not caplog.text


def test_a_frame_that_may_be_dark_and_left_aligned_is_pointed_out(tmp_path, caplog):
    tifffile.imwrite(tmp_path / "a.tif", GREY_8.astype(np.uint16) << 4)
    assert read(tmp_path / "a.tif", bits=12).white_level == 4080  # Its top code, which must count as clipped.
    assert "--bits 16" in caplog.text


def write_animation(path):
    Image.fromarray(GREY_8).save(path, "PNG", save_all=True, append_images=[Image.fromarray(~GREY_8)])


def write_stack_cut_after_its_first_page(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(GREY_8, metadata=None)
        tiff.write(GREY_8, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[1].offset
    path.write_bytes(path.read_bytes()[:end])


def write_huge_png_header(path):
    with_opencv(1)(path.with_suffix(".png"), GREY_8)
    data = bytearray(path.with_suffix(".png").read_bytes())
    data[16:24] = struct.pack(">II", 16001, 16000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


def write_huge_tiff_header(path):
    tifffile.imwrite(path, GREY_8, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[name].overwrite(20000)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "Cannot open"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("notes"), "not a PNG or TIFF"),
        (lambda path: Image.fromarray(GREY_8).save(path, "JPEG"), "JPEG"),
        (lambda path: Image.fromarray(GREY_8).save(path, compression="jpeg"), "JPEG"),
        (lambda path: Image.fromarray(np.dstack([GREY_8, GREY_8, ~GREY_8])).save(path, "PNG"), "demosaiced"),
        (lambda path: tifffile.imwrite(path, np.dstack([GREY_16, GREY_16, GREY_16 ^ 1])), "demosaiced"),
        (lambda path: tifffile.imwrite(path, np.stack([GREY_8] * 5)), "5 pages"),
        (lambda path: tifffile.imwrite(path, np.stack([GREY_8] * 5), imagej=True, truncate=True), "5 pages"),
        (lambda path: tifffile.imwrite(path, np.full((8, 8), np.nan, np.float32)), "NaN"),
        (write_animation, "2 frames"),
        (write_stack_cut_after_its_first_page, "cut short"),
        (write_huge_png_header, "256 megapixels"),
        (write_huge_tiff_header, "256 megapixels"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, write, cause):
    write(tmp_path / "a.tif")
    with pytest.raises(InputError, match=rf"a\.tif: .*{cause}"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("name", "write"), [("a.png", with_opencv(1)), ("a.tif", with_tifffile()), ("a.tif", with_opencv(1))]
)
def test_a_file_cut_anywhere_is_refused_or_still_whole(tmp_path, name, write):
    path = tmp_path / name
    write(path, GREY_16)
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        try:
            pixels = read(path).pixels
        except InputError:
            continue
        np.testing.assert_array_equal(pixels, GREY_16)


def test_folders_list_in_natural_order(tmp_path):
    for name in ("f10.png", "F2.TIF", "f1.tiff", "._f1.png", "notes.txt", "3.png"):
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in find_frames(tmp_path)] == ["3.png", "f1.tiff", "F2.TIF", "f10.png"]


@needs_real_data
def test_real_frames_read_as_opencv_reads_them():
    paths = find_frames(DATA / "raw")
    assert paths
    for path in paths:
        expected = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        frame = read_frame(path, layout="imx250myr" if path.name.startswith("colour") else "imx250mzr")
        np.testing.assert_array_equal(frame.pixels, np.atleast_3d(expected)[..., 0])
