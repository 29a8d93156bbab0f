import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import polarlab
from polarlab.app.cli.main import app
from polarlab.processing.core.errors import InputError
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures import FigureSettings
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from support.polariscope import frame_of


@pytest.fixture
def glint(tmp_path):
    """I0 = 150, I90 = 50 and I45 = I135 = 100 of 255, with a clipped corner."""
    pixels = np.tile(np.array([[50, 100], [100, 150]], np.uint8), (16, 24))
    pixels[:8, :8] = 255
    cv2.imwrite(str(path := tmp_path / "glint.png"), pixels)
    return path


def convert(path, *words):
    layout = ["--layout", "imx250mzr"] * (path.suffix == ".png")
    given = [path, "-o", path.parent / "out", "--method", "bilinear", *layout, *words]
    return CliRunner().invoke(app, ["convert", *map(str, given)])


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1]


def has_colour(pixels):
    return bool(np.ptp(pixels, axis=2).any())


@pytest.mark.parametrize("bits", [8, 16])
def test_a_picture_is_the_product_alone(glint, bits):
    words = ["--format", "picture", "--view", "s0,glare-free", "--picture-bits", bits, "--no-fit"]
    assert convert(glint, *words).exit_code == 0
    for view, level in (("s0", 100), ("glare-free", 50)):
        pixels = read(glint.parent / "out" / f"glint.{view}.png")
        assert (pixels.shape, pixels.itemsize, has_colour(pixels)) == ((32, 48, 3), bits // 8, False)
        assert pixels[20, 30] / (2**bits - 1) == pytest.approx((level / 255) ** (1 / 2.2), abs=1.5 / 2**bits + 2e-4)
    assert "Skipped 2 finished files" in convert(glint, *words).output
    assert "other settings" in convert(glint, *words, "--marks").output


def test_a_map_is_marked_and_says_its_scale(glint):
    out = glint.parent / "out"
    assert convert(glint, "--format", "picture,figure", "--view", "dolp").exit_code == 0
    assert sorted(each.name for each in out.iterdir()) == ["glint.dolp.figure.png", "glint.dolp.png"]
    marked, legend = read(out / "glint.dolp.png"), read_picture_record(out / "glint.dolp.png").picture["legend"]
    assert (legend["low"], legend["high"], legend["colours"]) == (0, 1, "viridis")
    assert convert(glint, "--format", "picture", "--view", "dolp", "--no-marks", "--overwrite").exit_code == 0
    differs = (read(out / "glint.dolp.png") != marked).any(axis=2)
    assert differs[:8, :8].any()
    assert not differs[14:].any()
    assert convert(glint, "--format", "picture", "--marks").exit_code == 0
    assert has_colour(read(out / "glint.s0.png"))


def test_python_saves_the_same_picture_and_no_command_takes_it_for_a_frame(glint):
    assert convert(glint, "--format", "picture", "--view", "polarizer@45").exit_code == 0
    with polarlab.open(glint, layout="imx250mzr") as frames:
        image = polarlab.demosaic(frames[0], method="bilinear")
    image.save(path := glint.with_name("p.png"), format="picture", view="polarizer@45")
    assert np.array_equal(read(path), read(glint.parent / "out" / "glint.polarizer@45.png"))
    assert "no longer holds the numbers" in convert(path).output
    with pytest.raises(InputError, match="one product"):
        image.save(glint.with_name("q.png"), format="picture", view="overview")
    with pytest.raises(InputError, match='format="picture"'):
        image.save(glint.with_name("q.png"), bits=16)


def test_photographs_are_balanced_alike_by_default_and_figures_keep_their_scales(tmp_path):
    """Grey cards behind filters that pass half as much red and blue as green."""
    passed = np.tile(np.kron([[0.5, 1], [1, 0.5]], np.ones((2, 2))), (8, 8))
    (folder := tmp_path / "cards").mkdir()
    for name, level in (("a", 40), ("b", 200)):
        cv2.imwrite(str(folder / f"{name}.png"), (level * passed).astype(np.uint8))
    assert convert(folder, "--layout", "imx250myr", "--format", "picture,figure", "--view", "s0,dolp").exit_code == 0
    out = tmp_path / "out"
    for name, level in (("a", 40), ("b", 200)):
        assert read(out / f"{name}.s0.png")[16, 16] == pytest.approx([255 * (level / 255) ** (1 / 2.2)] * 3, abs=1.5)
    for name in ("a.dolp.png", "a.s0+dolp.figure.png"):
        assert read_picture_record(out / name).picture["display"]["white_balance"] == [1, 1, 1]
    with polarlab.open(folder / "a.png", layout="imx250myr") as frames:
        polarlab.demosaic(frames[0], method="bilinear").save(tmp_path / "a.png", format="picture")
    assert np.array_equal(read(tmp_path / "a.png"), read(out / "a.s0.png"))


def test_a_preset_shapes_the_batch(glint):
    display = DisplaySettings(dolp_top=0.6)
    FigureSettings("s0,dolp", display=display, width_mm=50.8, dpi=300).save(preset := glint.with_name("paper.json"))
    assert convert(glint, "--figure", preset, "--pixel-size", "12.5um").exit_code == 0
    said = read_picture_record(path := glint.parent / "out" / "glint.s0+dolp.png").picture
    assert (read(path).shape[1], said["display"]["dolp_top"], said["pixel_size_um"]) == (600, 0.6, 12.5)


def test_retardance_is_pictured_against_a_reference(tmp_path):
    for name, retardance_nm in (("empty", 0), ("other", 1), ("part", 60)):
        write_raw_tiff(tmp_path / f"{name}.tif", frame_of(retardance_nm, wavelengths_nm=(535,)))
    words = ["--format", "picture,svg", "--view", "retardance", "--handedness", "right", "--wavelength-nm", "535"]
    assert convert(tmp_path / "part.tif", *words, "--reference", tmp_path / "empty.tif").exit_code == 0
    legend = read_picture_record(tmp_path / "out" / "part.retardance.png").picture["legend"]
    assert read_picture_record(tmp_path / "out" / "part.retardance.svg").provenance.method == "none"
    assert legend["unit"].strip() == "nm"
    assert 60 <= legend["high"] <= 134
    assert (
        "settings (experiment)" in convert(tmp_path / "part.tif", *words, "--reference", tmp_path / "other.tif").output
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--picture-bits 16", "Add --format picture"),
        ("--format picture --picture-bits 12", "Choose 8 or 16"),
        ("--format picture --compare wiener", "one method"),
        ("--format picture --pixel-size 5um", "scale bar"),
        ("--format picture --view retardance", "needs a reference"),
        ("--no-marks", "shapes pictures"),
        ("--handedness left", "Add --reference"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(glint, words, cause):
    result = convert(glint, *words.split())
    assert result.exit_code != 0
    assert cause in f"{result.output}{result.exception}"
    assert not (glint.parent / "out").exists()


def test_the_display_is_fitted_or_stated(glint):
    words = ["--format", "picture", "--view", "dolp", "--dolp-map", "grey", "--overwrite"]
    for more, level in (([], 0.5), (["--fit"], 1), (["--fit", "--dolp-top", 0.8], 0.625)):
        assert convert(glint, *words, *more).exit_code == 0
        assert read(glint.parent / "out" / "glint.dolp.png")[24, 36] == pytest.approx([255 * level] * 3, abs=1)
    for wrong, cause in (
        (["--fit"], "never numbers"),
        ([*words, "--white-balance", "warm"], "three gains"),
        ([*words, "--contrast", 7], "from 0 to 1"),
    ):
        assert cause in str(convert(glint, *wrong).exception)
