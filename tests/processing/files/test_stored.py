"""What a file says of its samples, and what the samples say of their depth."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import polarlab
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.core.pixel_formats import PixelFormat, is_raw_format
from polarlab.processing.files.formats.gamma import GammaNeededError
from polarlab.processing.files.inputs import BitsNeededError, ImportPreset, SizeNeededError
from polarlab.processing.files.mosaics import Mosaics
from polarlab.processing.files.stored import upright_image
from polarlab.processing.storage.decoding import Stack, StoredMosaic

SIDE = 64
# What a viewer does for each of TIFF's orientations, and where that takes a line at 30°.
VIEWS = {
    1: (lambda picture: picture, 30),
    2: (np.fliplr, 150),
    3: (lambda picture: np.rot90(picture, 2), 30),
    4: (np.flipud, 150),
    5: (lambda picture: picture.swapaxes(0, 1), 60),
    6: (lambda picture: np.rot90(picture, -1), 120),
    7: (lambda picture: np.rot90(picture.swapaxes(0, 1), 2), 60),
    8: (np.rot90, 120),
}


def mosaic(mean=0.3, dolp=0.4, aop_deg=30, shape=(SIDE, SIDE), noise=0.003):
    analysers = np.tile([[90, 45], [135, 0]], shape)[: shape[0], : shape[1]]
    light = mean * (1 + dolp * np.cos(np.radians(2 * (analysers - aop_deg))))
    return light + np.random.default_rng(0).normal(0, noise, shape)


def counts(shares, white):
    return np.rint(np.clip(shares, 0, 1) * white).astype(np.uint8 if white == 255 else np.uint16)


def frame_of(pixels, tags, **stated):
    stack = Stack(1, lambda _: StoredMosaic(pixels[..., None], **tags))
    return Mosaics(Path("a.tif"), stack, ImportPreset.of({"layout": "imx250mzr"} | stated)).frame(0)


def dolp_of(frame):
    i90, i45, i135, i0 = (frame.normalized()[y::2, x::2].mean() for y, x in np.ndindex(2, 2))
    return 2 * np.hypot(i0 - i90, i45 - i135) / (i0 + i45 + i90 + i135)


def first(path, **stated):
    with polarlab.open(path, **{"layout": "imx250mzr"} | stated) as opened:
        return opened[0]


@pytest.mark.parametrize("orientation", VIEWS)
@pytest.mark.parametrize("shape", [(16, 24), (19, 22)])
def test_the_picture_its_colours_and_its_aop_turn_together(orientation, shape):
    view, aop_deg = VIEWS[orientation]
    colours = IMX250MYR.colour_indices(*shape)
    pixels = np.float32(mosaic(shape=shape, noise=0) * np.array([1, 0.7, 0.4])[colours])
    frame = frame_of(pixels, {"orientation": orientation}, layout="imx250myr")
    np.testing.assert_array_equal(frame.pixels, view(pixels))
    np.testing.assert_array_equal(frame.layout.colour_indices(*frame.pixels.shape), view(colours))
    assert Layout.parse(frame.layout.name) == frame.layout
    np.testing.assert_allclose(polarlab.demosaic(frame, method="bilinear").aop, aop_deg, atol=1e-3)

    ramp = np.linspace(0.2, 0.5, shape[0] * shape[1]).reshape(shape)
    channels = ramp[..., None] * (1 + 0.4 * np.cos(np.radians(2 * (np.array([0, 45, 90, 135]) - 30))))
    image = upright_image(polarlab.PolarImage.from_channels(channels), orientation)
    np.testing.assert_allclose(image.s0[..., 0], 2 * view(ramp), rtol=1e-5)
    np.testing.assert_allclose(image.aop, aop_deg, atol=1e-3)


def encoded(shares, gamma):
    if gamma == "srgb":
        return np.where(shares <= 0.0031308, 12.92 * shares, 1.055 * np.abs(shares) ** (1 / 2.4) - 0.055)
    return np.abs(shares) ** gamma


@pytest.mark.parametrize("gamma", [1 / 2.2, 1 / 1.8, "srgb"])
def test_a_gamma_tag_is_undone_or_ignored_as_stated(gamma):
    light = mosaic() + 0.05
    for samples, choice in ((encoded(light, gamma), "undo"), (light, "ignore")):
        black = 255 * float(encoded(np.array(0.05), gamma) if choice == "undo" else 0.05)
        frame = frame_of(pixels := counts(samples, 255), {"gamma": gamma}, gamma=choice, black_level=black)
        assert dolp_of(frame) == pytest.approx(0.4, abs=0.005)
        with pytest.raises(GammaNeededError, match=f"--gamma {choice}"):
            frame_of(pixels, {"gamma": gamma})
    assert frame_of(counts(encoded(3 * light, gamma), 255), {"gamma": gamma}, gamma="undo").clipped_share() == 0.5
    assert frame_of(pixels, {"gamma": 1.0}).pixels.dtype == np.uint8


def test_a_files_own_levels_count():
    pixels = counts(mosaic(), 3800) + 256
    frame = frame_of(pixels, {"black_level": 256, "white_level": 4056}, black_level=10)
    assert (frame.black_level, frame.white_level) == (256, 4056)
    with pytest.raises(BitsNeededError):
        frame_of(pixels, {"black_level": 256, "white_level": 65535})


def test_a_colour_order_that_the_file_denies_is_refused():
    with pytest.raises(InputError, match=r"order BGGR.*--layout imx250myr\+2\+2"):
        frame_of(counts(mosaic(), 255), {"cfa": "BGGR"}, layout="imx250myr")


WRITERS = {
    "a.tif": (tifffile.imwrite, {}),
    "a.npy": (lambda path, pixels: np.save(path, np.float32(pixels)), {}),
    "a.pgm": (lambda path, pixels: path.write_bytes(b"P5 64 64 65535\n" + pixels.astype(">u2").tobytes()), {}),
    "a.raw": (lambda path, pixels: pixels.tofile(path), {"size": "64x64", "pixel_format": "Mono16"}),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_clipped_light_is_never_read_against_too_high_a_white(tmp_path, name, bits):
    write, stated = WRITERS[name]
    write(path := tmp_path / name, counts(mosaic(0.8, 0.8, 0), 2**bits - 1).astype(np.uint16))
    for wrong in ({}, {"bits": 16}):
        with pytest.raises(BitsNeededError, match=f"State --bits {bits}") as refusal:
            first(path, **stated | wrong)
        assert str(refusal.value).count("--") == 1
    assert first(path, bits=bits, **stated).clipped_share() == 0.25


def test_floats_may_be_counts_or_shares_of_white(tmp_path):
    light = np.float32(mosaic())
    glinting = light.copy()
    glinting[0, :4] = 5
    for pixels, stated, white in (
        (glinting, {}, 1),
        (1023 * light, {"bits": 10}, 1023),
        (12 * light, {"bits": 8}, 255),
    ):
        np.save(tmp_path / "a.npy", pixels)
        assert first(tmp_path / "a.npy", **stated).white_level == white
    np.save(tmp_path / "a.npy", np.stack([light, 4095 * light]))
    assert first(tmp_path / "a.npy", bits=12).white_level == 4095, "a dark frame keeps the scale of the others"


def test_an_alignment_is_advised_only_where_it_can_be_right(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", counts(mosaic(), 65535))
    with pytest.raises(BitsNeededError, match="--alignment left"):
        first(path, bits=12)
    assert first(path, bits=12, alignment="left").white_level == 65535
    tifffile.imwrite(path, counts(mosaic(0.8, 0.8, 0), 16383))
    for stated in ({}, {"alignment": "left"}):
        with pytest.raises(BitsNeededError, match="State --bits 14") as refusal:
            first(path, bits=12, **stated)
        assert "--alignment" not in str(refusal.value)


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("spare", [bytes(70), bytes(range(200, 256)) * 6], ids=["short", "long"])
def test_spare_bytes_are_placed_at_the_end_where_they_lie(tmp_path, frames, spare):
    pixels, path, stated = counts(mosaic(), 255), tmp_path / "a.raw", {"size": "64x64", "pixel_format": "Mono8"}
    path.write_bytes((pixels.tobytes() + spare) * frames)
    with pytest.raises(SizeNeededError, match=f"state --trailer-bytes {len(spare)},"):
        first(path, **stated)
    with polarlab.open(path, layout="imx250mzr", trailer_bytes=len(spare), **stated) as opened:
        np.testing.assert_array_equal([frame.pixels for frame in opened], [pixels] * frames)
    path.write_bytes(spare + pixels.tobytes() * frames)
    with pytest.raises(SizeNeededError, match=f"state --header-bytes {len(spare)},"):
        first(path, **stated)
    with pytest.raises(SizeNeededError, match="--header-bytes"):
        first(path, trailer_bytes=len(spare), **stated)


@pytest.mark.parametrize("skipped", [{}, {"header_bytes": 128}, {"trailer_bytes": 128}])
def test_padded_rows_are_not_taken_for_more_rows_or_a_trailer(tmp_path, skipped):
    np.pad(counts(mosaic(), 255), ((0, 0), (0, 2))).tofile(tmp_path / "a.raw")
    with pytest.raises(SizeNeededError, match="state --size 66x64"):
        first(tmp_path / "a.raw", size="64x64", pixel_format="Mono8", **skipped)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("PolarizedMono8", (8, "", None, None)),
        ("Polarized Mono 12 Packed", (12, "Packed", None, None)),
        ("PolarizedBayerBG12p", (12, "p", "BGGR", None)),
        ("PixelFormat_BayerRGPolarized16", (16, "", "RGGB", None)),
        ("PolarizedAngles_0d_45d_90d_135d_BayerRG12p", (12, "p", "RGGB", (0, 45, 90, 135))),
    ],
)
def test_makers_names_of_pixel_formats(name, facts):
    form = PixelFormat.parse(name)
    assert (form.bits, form.packing, form.bayer_order, form.angles_deg) == facts
    assert is_raw_format(name) == (form.angles_deg is None)


def test_interleaved_angles_unpack_four_samples_a_pixel():
    form = PixelFormat.parse("PolarizedAngles_0d_45d_90d_135d_Mono12p")
    assert form.unpack(bytes.fromhex("123456789abc"), 1, 1).tolist() == [[0x412, 0x563, 0xA78, 0xBC9]]


@pytest.mark.parametrize("cell", ["90,45,-45,0", "90°, +45°, \N{MINUS SIGN}45°, 180°", "-90,45,135,0"])
def test_angles_count_modulo_180(cell):
    assert ImportPreset.of({"layout": cell}).layout == "imx250mzr"
    assert ImportPreset.of({"tiles": cell}).tiles == (90, 45, 135, 0)


def test_a_preset_is_saved_under_the_lowest_version_that_holds_it(tmp_path):
    for version, stated in ((1, {"bits": 12}), (2, {"angles": "0, 60, -60", "axes": "yxa", "series": True})):
        (preset := ImportPreset.of(stated)).save(tmp_path / "a.toml", overwrite=True)
        assert f"version = {version}" in (tmp_path / "a.toml").read_text()
        assert ImportPreset.load(tmp_path / "a.toml") == preset
    assert (preset.angles, preset.axes) == ((0, 60, -60), "HWA")


@pytest.mark.parametrize(
    "stated",
    [
        {"angles": each}
        for each in ("0,90", "0,90,180", "0,45,nan", "", "a,b,c", "0,45;90;135", "0, 22,5, 45", [0, 45, True], 45)
    ]
    + [{"axes": each} for each in ("HH", "NW", "HWQ", "")]
    + [{"trailer_bytes": -1}, {"series": "yes"}, {"gamma": 2.2}],
    ids=str,
)
def test_a_bad_option_is_named(stated):
    with pytest.raises(InputError, match=f"^{next(iter(stated))}.*: It should be"):
        ImportPreset.of(stated)


@pytest.mark.parametrize("text", ["0;22,5;45", "0,0; 22,5; 45,0", "0°; 22,5°; 45°", "0;22.5;45"])
def test_a_comma_between_semicolons_is_a_decimal_mark(text):
    assert ImportPreset.of({"angles": text}).angles == (0, 22.5, 45)
