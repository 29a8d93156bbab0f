import io
import shutil

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from polarlab.app.cli.options import ImportOptions
from polarlab.processing import demosaic
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.format import PlaneDetails
from polarlab.processing.files.dataset.scene import CapturedPlane, CapturedScene
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.exports import write_export
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.inputs import BitsNeededError, ImportPreset, SizeNeededError, find_inputs, open_input
from polarlab.processing.files.plan import Plan
from polarlab.processing.images.formats import FORMATS, numeric_formats
from polarlab.processing.images.image import PolarImage
from support.datasets import DETAILS, make_dataset
from support.samples import SAMPLES

STACK = np.random.default_rng(0).integers(0, 65536, (5, 6, 8), np.uint16)
GREY = (STACK[0] >> 8).astype(np.uint8)


def items(path, **stated):
    preset = ImportPreset.of(stated if "tiles" in stated else {"layout": "imx250mzr"} | stated)
    with open_input(path, preset) as opened:
        return list(opened)


def pgm(pixels, maxval):
    return f"P5\n# camera\n8 6\n{maxval}\n".encode() + pixels.astype("u1" if maxval < 256 else ">u2").tobytes()


def with_opencv(path, pixels, *options):
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels, options)[1].tobytes())


def with_numpy(path, pixels):
    with path.open("wb") as file:
        np.save(file, pixels)


SINGLES = [
    *[(".BMP", lambda path, mode=mode: Image.fromarray(GREY).convert(mode).save(path)) for mode in ("L", "P", "RGBA")],
    (".bmp", lambda path: with_opencv(path, np.dstack([GREY] * 3))),
    (".pgm", lambda path: with_opencv(path, GREY)),
    (".pgm", lambda path: with_opencv(path, GREY, cv2.IMWRITE_PXM_BINARY, 0)),
    (".png", lambda path: with_opencv(path, GREY)),
    (".npy", lambda path: with_numpy(path, GREY)),
    (".NPY", lambda path: with_numpy(path, np.dstack([GREY] * 3))),
]
STACKS = [
    (".tif", lambda path: tifffile.imwrite(path, STACK, byteorder=">")),
    (".tif", lambda path: tifffile.imwrite(path, STACK, compression="zlib", ome=True)),
    (".tif", lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True, byteorder=">")),
    (".tif", lambda path: tifffile.imwrite(path, STACK, truncate=True)),
    (".npy", lambda path: with_numpy(path, np.asfortranarray(STACK.astype(">u2")))),
    (".pgm", lambda path: path.write_bytes(b"".join(pgm(each, 65535) for each in STACK))),
    (".RAW", lambda path: path.write_bytes(STACK.astype("<u2").tobytes())),
]


@pytest.mark.parametrize(("suffix", "write"), SINGLES)
def test_formats_give_the_same_frame(tmp_path, suffix, write):
    write(path := tmp_path / f"偏光 кадр{suffix}")
    (frame,) = items(path)
    np.testing.assert_array_equal(frame.pixels, GREY, strict=True)
    assert frame.white_level == 255


@pytest.mark.parametrize(("suffix", "write"), STACKS)
def test_stacks_give_every_frame_and_are_refused_when_cut(tmp_path, suffix, write):
    write(path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal([each.pixels for each in items(path, size="8x6", pixel_format="Mono16")], STACK)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(InputError, match="cut short"):
        items(path, size="8x6", pixel_format="Mono16")


def test_a_dark_frame_of_a_stack_keeps_the_scale_of_the_others(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([STACK[0] & 0x10, STACK[1] & 0xFFF0]))
    assert [frame.white_level for frame in items(tmp_path / "a.npy", bits=12)] == [65520, 65520]


def test_the_maxval_of_a_pgm_is_white(tmp_path):
    (tmp_path / "a.pgm").write_bytes(pgm(STACK[0] % 1000, 1023))
    np.testing.assert_allclose(items(tmp_path / "a.pgm", bits=12)[0].normalized(), STACK[0] % 1000 / 1023, rtol=1e-6)


@pytest.mark.parametrize(("name", "samples"), [("Mono12p", [0x412, 0x563]), ("BayerRG12Packed", [0x124, 0x563])])
def test_packings(tmp_path, name, samples):
    (path := tmp_path / "a.bin").write_bytes(bytes.fromhex("123456"))
    (frame,) = items(path, size="2x1", pixel_format=name, layout="imx250myr")
    assert (frame.pixels.tolist(), frame.white_level) == ([samples], 4095)
    path.write_bytes(bytes.fromhex("1234"))
    with pytest.raises(SizeNeededError, match="cut short"):
        items(path, size="2x1", pixel_format=name, layout="imx250myr")


@pytest.mark.parametrize(
    ("samples", "stated"), [((0xFFF0, 0x10), {"pixel_format": "Mono16"}), ((4094, 1), {"pixel_format": "Mono12"})]
)
def test_the_brightest_of_twelve_bits_count_as_clipped(tmp_path, samples, stated):
    (tmp_path / "a.raw").write_bytes(b"BM!" + np.array(samples, ">u2").tobytes())
    (frame,) = items(tmp_path / "a.raw", size="2x1", byte_order="big", header_bytes=3, **stated)
    assert (frame.pixels >= frame.clip_level).tolist() == [[True, False]]


def test_a_size_that_does_not_fit_suggests_what_would(tmp_path):
    (tmp_path / "a.raw").write_bytes(bytes(72))
    with pytest.raises(SizeNeededError, match="would fit: 8x6 Mono12p, 8x6 Mono12Packed, 8x9 Mono8"):
        items(tmp_path / "a.raw", size="8x6", pixel_format="Mono8")


def test_alignment_and_black_level_can_be_stated(tmp_path):
    np.save(path := tmp_path / "a.npy", np.full((4, 4), 320, np.uint16))
    for alignment, white in (("left", 65520), ("right", 4095)):
        (frame,) = items(path, bits=12, alignment=alignment, black_level=160)
        np.testing.assert_allclose(frame.normalized(), 160 / (white - 160), rtol=1e-6)
    np.save(path, STACK[0] & 0xFFF0)
    with pytest.raises(BitsNeededError, match="not 12 bits aligned right"):
        items(path, bits=12, alignment="right")


def test_a_mono_cell_is_read_by_its_layout(tmp_path):
    (tmp_path / "a.raw").write_bytes(np.tile(np.uint8([[10, 20], [30, 40]]), (4, 4)).tobytes())
    image = demosaic(items(tmp_path / "a.raw", size="8x8", pixel_format="Mono8")[0], method="bilinear")
    np.testing.assert_allclose(255 * image.channels[3, 3, :, 0], [40, 20, 10, 30], rtol=1e-5)


@pytest.mark.parametrize(("order", "expected"), [("0,45,90,135", [10, 20, 30, 40]), ("45,90,0,135", [30, 10, 20, 40])])
def test_tiles_are_read_in_the_stated_order(tmp_path, order, expected):
    with_opencv(tmp_path / "a.png", np.kron(np.uint8([[10, 20], [30, 40]]), np.ones((3, 5), np.uint8)))
    (image,) = items(tmp_path / "a.png", tiles=order)
    np.testing.assert_allclose(255 * image.channels[..., 0], np.broadcast_to(expected, (3, 5, 4)), rtol=1e-6)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".pgm"])
def test_four_angle_images_are_one_input_unless_they_are_said_to_be_mosaics(tmp_path, suffix):
    for angle, level in {0: 50, 45: 0, 90: 50, 135: 100}.items():
        with_opencv(tmp_path / f"cup_{angle}{suffix}", np.full((6, 8), level, np.uint8))
    assert find_inputs([tmp_path]) == [tmp_path / f"cup_0{suffix}"]
    assert len(find_inputs([tmp_path], ImportPreset(layout="imx250mzr"))) == 4
    for path in (tmp_path, tmp_path / f"cup_90{suffix}"):
        with open_input(path) as opened:
            assert (opened.name(0), len(opened.files())) == ("cup", 4)
            np.testing.assert_allclose(opened[0].aop, 135)


def write_huge_npy(path):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (20000, 20000)})


def write_huge_bmp(path):
    Image.fromarray(GREY).save(stream := io.BytesIO(), "BMP")
    path.write_bytes(stream.getvalue()[:18] + np.array([20000] * 2, "<i4").tobytes() + stream.getvalue()[26:])


@pytest.mark.parametrize(
    ("suffix", "write", "cause"),
    [
        *[(s, lambda path: Image.fromarray(GREY).save(path, "JPEG"), "JPEG") for s in (".raw", ".bmp", ".jpg")],
        (".npy", lambda path: np.save(path, np.array([{}])), "pickled"),
        (".npy", lambda path: np.save(path, np.ones((6, 8, 4, 3))), "demosaiced"),
        (".bmp", lambda path: with_opencv(path, np.dstack([GREY, GREY, ~GREY])), "demosaiced"),
        (".tif", lambda path: tifffile.imwrite(path, STACK[:3], imagej=True, metadata={"axes": "CYX"}), "demosaiced"),
        (".npy", write_huge_npy, "256 megapixels"),
        (".bmp", write_huge_bmp, "256 megapixels"),
        (".pgm", lambda path: path.write_bytes(b"P5 20000 20000 255\n"), "256 megapixels"),
        (".pgm", lambda path: path.write_bytes(b"P5\r\n2 1\r\n255\r\n\x01\n"), "damaged"),
        (".raw", lambda path: path.write_bytes(bytes(8)), "--size"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, suffix, write, cause):
    write(path := tmp_path / f"a{suffix}")
    with pytest.raises(InputError, match=rf"a\{suffix}: .*{cause}"):
        items(path)


def test_snapshots_recordings_and_datasets_describe_themselves(tmp_path):
    frame = RawFrame.from_array(GREY, "imx250myr")
    write_raw_tiff(tmp_path / "a.tif", frame)
    write_export(tmp_path / "a.npz", frame, products=["raw"])
    shutil.copy(SAMPLES / "recording-v1.tif", tmp_path / "b.tif")
    make_dataset(tmp_path / "rig")
    with DatasetWriter(tmp_path / "mosaics", Plan.of({"kind": "mosaic", "scenes": ["cup"]})) as writer:
        writer.add("cup", CapturedScene(DETAILS, [CapturedPlane(frame, PlaneDetails(role="mosaic"))]))
    found = []
    for path in find_inputs([tmp_path, tmp_path / "rig", tmp_path / "mosaics"]):
        with open_input(path) as opened:
            found.append((opened.kind, type(opened[-1])))
            assert len(opened.source(-1).sha256) == 64
    assert found == [("snapshot", RawFrame), ("recording", RawFrame), ("dataset", PolarImage), ("dataset", RawFrame)]
    np.testing.assert_allclose(items(tmp_path / "rig")[1].channels[0, 0, :, 0], [0.5, 0.51, 0.52, 0.53], atol=1e-4)


@pytest.mark.parametrize("name", numeric_formats())
def test_every_export_opens_as_one_linear_input(tmp_path, name):
    image = PolarImage.from_channels(np.broadcast_to(np.float32([0.75, 0.5, 0.25, 0.5])[:, None], (6, 8, 4, 3)))
    write_export(tmp_path / f"a{FORMATS[name].suffix}", image, name)
    (path,) = find_inputs([tmp_path])
    np.testing.assert_allclose(items(path)[0].dolp, 0.5, atol=1e-4)


def test_an_exported_plane_never_passes_for_a_mosaic(tmp_path):
    write_export(tmp_path / "a.png16.json", PolarImage.from_channels(np.ones((6, 8, 4, 1))), "png16")
    assert find_inputs([tmp_path / "a.png16"]) == [tmp_path / "a.png16.json"]
    with pytest.raises(InputError, match="not a mosaic"):
        items(shutil.copy(tmp_path / "a.png16" / "S0.png", tmp_path))


def test_exr_layers_are_chosen_by_name(tmp_path):
    import OpenEXR

    layers = {"R": 9, "G": 9, "B": 9, "A": 1, "S0": 1, "S1": 0, "S2": 0.5}
    planes = {name: np.full((6, 8), value, np.float32) for name, value in layers.items()}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, planes).write(str(tmp_path / "a.exr"))
    (image,) = items(tmp_path / "a.exr")
    np.testing.assert_allclose([image.dolp[0, 0, 0], image.aop[0, 0, 0]], [0.5, 45])


def test_the_sample_preset_opens_and_saves_alike(tmp_path):
    preset = ImportPreset.load(SAMPLES / "import-preset-v1.toml")
    assert (preset.size, preset.bits, preset.alignment, preset.black_level) == ((2448, 2048), 12, "left", 160.5)
    preset.save(tmp_path / "a.toml")
    assert ImportPreset.load(tmp_path / "a.toml") == preset
    assert preset.changed(tiles="0,45,90,135").layout is None


def test_options_override_a_preset():
    preset = ImportOptions(SAMPLES / "import-preset-v1.toml", bits=None, size="8×6", black_level=0.0).preset()
    assert (preset.bits, preset.size, preset.black_level) == (12, (8, 6), 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bit = 12", "Did you mean bits"),
        ("bits = true", "bits: It should be a whole number"),
        ('size = "2448"', "size: It should be a width"),
        ('size = "20000x20000"', "size: .*256 megapixels"),
        ("tiles = [0, 45, 90, 90]", "tiles: It should be each of"),
        ('alignment = "left"', "State bits"),
        ('pixel_format = "RGB8"', "pixel_format: .*Mono8"),
        ("version = 3", "Update Polarlab"),
    ],
)
def test_a_bad_preset_names_the_key_and_the_fix(tmp_path, line, message):
    (tmp_path / "a.toml").write_text(line)
    with pytest.raises(InputError, match=message):
        ImportPreset.load(tmp_path / "a.toml")


def copy_of(name):
    return lambda path: shutil.copy(SAMPLES / name, path)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [*SINGLES, *STACKS, (".tif", copy_of("recording-v1.tif")), (".toml", copy_of("import-preset-v1.toml"))],
)
@pytest.mark.filterwarnings("ignore")  # Under "error", a library's warning would end the read that is being tested.
def test_random_damage_gives_frames_or_one_line(tmp_path, suffix, write):
    fuzz(tmp_path, suffix, write, rounds=30)


def fuzz(tmp_path, suffix, write, rounds):
    write(path := tmp_path / f"a{suffix}")
    whole, random = np.fromfile(path, np.uint8), np.random.default_rng(5)
    messages = []
    for number in range(rounds):
        data = whole.copy()
        places = random.integers(0, min(whole.size, 250) if number % 2 else whole.size, random.integers(1, 5))
        data[places] = random.choice([0, 1, 57, 255, *random.integers(0, 256, 4)], places.size)
        data[: random.integers(whole.size) if number % 5 == 0 else None].tofile(path)
        try:
            ImportPreset.load(path) if suffix == ".toml" else items(path, size="8x6", pixel_format="Mono12p")
        except InputError as error:
            messages.append(str(error))
    assert messages
    assert all(path.name in message and "\n" not in message for message in messages)
