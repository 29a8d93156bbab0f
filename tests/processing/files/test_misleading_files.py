"""Files that would crash a reader, or pass for something they are not."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import io

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.files.reading import read_frame
from polarlab.processing.files.scenes.mat import read_mat

NAMES = ("RGB_0", "RGB_45", "RGB_90", "RGB_135")
MONO = ImportPreset(layout="imx250mzr")


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("code", [0, 8, 14, 200, 60000])
def test_a_damaged_mat_type_code_is_refused(tmp_path, code, is_compressed):
    path = tmp_path / "scene.mat"
    io.savemat(path, dict.fromkeys(NAMES, np.full((8, 8, 3), 0.5)))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"RGB_0") + 8, code)
    if is_compressed:
        end = 136 + struct.unpack_from("<I", content, 132)[0]
        packed = zlib.compress(content[128:end])
        content[128:end] = struct.pack("<II", 15, len(packed)) + packed
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_mat(path)


def test_complex_mat_images_are_refused(tmp_path):
    io.savemat(tmp_path / "scene.mat", dict.fromkeys(NAMES, np.full((8, 8, 3), 0.5 + 0.5j)))
    with pytest.raises(InputError, match="real numbers"):
        read_mat(tmp_path / "scene.mat")


def png_with_late_text(path, *texts):
    Image.fromarray(np.full((8, 8), 30001, np.uint16)).save(path)
    chunks = b"".join(
        struct.pack(">I", len(text)) + b"tEXt" + text + struct.pack(">I", zlib.crc32(b"tEXt" + text)) for text in texts
    )
    content = path.read_bytes()
    path.write_bytes(content[:-12] + chunks + content[-12:])
    return path


@pytest.mark.parametrize(
    "texts", [[b"polarlab-plane\0dolp"], [b"polarlab-plane\0raw", b"Comment\0raw = code * 1e-05 + -0.02"]]
)
def test_an_exported_plane_does_not_pass_for_a_mosaic(tmp_path, texts):
    with pytest.raises(InputError, match="png16"):
        read_frame(png_with_late_text(tmp_path / "a.png", *texts), preset=MONO)


def test_an_exported_raw_plane_opens(tmp_path):
    path = png_with_late_text(tmp_path / "a.png", b"polarlab-plane\0raw", b"Comment\0raw = code * 1.0 + 0.0")
    assert (read_frame(path, preset=MONO).pixels == 30001).all()


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [("BayerRG8", "imx250mzr", "imx250myr"), ("bayergb8", "imx250myr", "90,45,135,0:GBRG")],
)
def test_a_bayer_format_must_agree_with_the_layout(tmp_path, name, wrong, right):
    (path := tmp_path / "a.raw").write_bytes(bytes(range(64)))
    preset = ImportPreset.of({"size": "8x8", "pixel_format": name})
    with pytest.raises(InputError, match="Mono8"):
        read_frame(path, layout=wrong, preset=preset)
    assert read_frame(path, layout=right, preset=preset).pixels[1, 0] == 8


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("name", "count"), [("a.tif", 3), ("a.tif", 4), ("a.ome.tif", 12)])
def test_a_stack_labelled_as_channels_says_how_to_open_it(tmp_path, name, count):
    path, stack = tmp_path / name, np.random.default_rng(0).integers(0, 256, (count, 8, 8), np.uint8)
    tifffile.imwrite(path, stack)
    with pytest.raises(InputError, match="--axes NHW"), open_input(path, MONO) as frames:
        list(frames)
    with open_input(path, MONO.changed(axes="NHW")) as frames:
        np.testing.assert_array_equal([frame.pixels for frame in frames], stack)
    tifffile.imwrite(path, stack, photometric="minisblack", metadata={"axes": "TYX"})
    with open_input(path, MONO) as frames:
        np.testing.assert_array_equal([frame.pixels for frame in frames], stack)
