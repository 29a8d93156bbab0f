"""What the import dialog preselects, remembers and offers."""

import cv2
import h5py
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, PngImagePlugin
from PySide6.QtTest import QTest

from polarlab.app.gui.base.settings import Settings
from polarlab.app.gui.importing import answers
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.files.inputs import ImportPreset

ANGLES_DEG = (0, 45, 90, 135)


def light(angles_deg=ANGLES_DEG, tint=(1,)):
    """(H, W, A, C) in 12-bit counts: a textured scene whose DoLP is 0.5 at 30°."""
    random = np.random.default_rng(0)
    scene = cv2.resize(random.uniform(900, 2400, (6, 8)), (160, 128), interpolation=cv2.INTER_LINEAR)
    malus = 1 + 0.5 * np.cos(np.radians(2 * (np.array(angles_deg) - 30)))
    return np.rint(scene[..., None, None] * malus[:, None] * tint).astype(np.uint16)


MONO_MOSAIC, COLOUR_MOSAIC = IMX250MZR.mosaic(light()), IMX250MYR.mosaic(light(tint=(1, 0.7, 0.3)))


def ask(operator, path):
    operator.drop(path)
    return settled(operator, operator.dialog())


def settled(operator, dialog):
    operator.wait(lambda: not dialog.is_reading)
    return dialog


def opened(operator, dialog):
    before = operator.state.shown
    assert settled(operator, dialog).accept_button.isEnabled(), dialog.problem.text()
    operator.click(dialog.accept_button)
    operator.wait(lambda: operator.state.shown not in (None, before))
    return operator.state.shown


def written(path, pixels, **options):
    tifffile.imwrite(path, pixels, photometric="minisblack", **options)
    return path


def assert_is_the_light(image):
    assert np.median(image.dolp) == pytest.approx(0.5, abs=0.005)
    assert np.median(image.aop) == pytest.approx(30, abs=0.2)


def test_the_samples_preselect_and_veto_but_never_overrule(idle, tmp_path):
    dialog = ask(idle, written(tmp_path / "a.tif", COLOUR_MOSAIC))
    assert dialog.preset == ImportPreset(layout="imx250myr", bits=12)
    assert "samples: colour, 12 bits." in dialog.origin.text()
    idle.click(dialog.layouts.buttons["imx250mzr"])
    idle.click(dialog.accept_button)
    assert "likely imx250myr" in settled(idle, dialog).problem.text()
    assert dialog.isVisible()
    idle.click(dialog.layouts.buttons["imx250myr"])
    idle.click(dialog.depths.buttons[14])
    assert opened(idle, dialog).item.white_level == 16383


def test_a_folders_answer_is_offered_again_unless_the_samples_differ(launch, tmp_path):
    first = launch(source=False)
    dialog = ask(first, written(tmp_path / "a.tif", MONO_MOSAIC))
    assert dialog.preset.layout == "imx250mzr"
    first.type_into(dialog.fields.black_box, "64")
    opened(first, dialog)
    first.window.close()

    second = launch(source=False)
    dialog = ask(second, written(tmp_path / "dark.tif", np.full((64, 80), 70, np.uint16)))
    assert dialog.preset == ImportPreset(layout="imx250mzr", bits=12, black_level=64.0)
    assert "last answered" in dialog.origin.text()
    dialog.reject()
    dialog = ask(second, written(tmp_path / "other camera.tif", COLOUR_MOSAIC))
    assert dialog.preset == ImportPreset(layout="imx250myr", bits=12)
    dialog.reject()
    (tmp_path / "elsewhere").mkdir()
    assert ask(second, written(tmp_path / "elsewhere" / "dark.tif", MONO_MOSAIC * 0)).preset == ImportPreset()


def test_only_the_latest_folders_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "MAX_FOLDERS", 2)
    kept = answers.FolderAnswers(settings := Settings(tmp_path / "window.json"))
    for name in ("a", "b\udcff", "a", "é"):
        kept.remember(tmp_path / name / "x.tif", ImportPreset(bits=12))
    kept.remember(tmp_path / "b\udcff" / "x.tif", ImportPreset(bits=10))
    settings.save()
    kept = answers.FolderAnswers(Settings(tmp_path / "window.json"))
    recalled = [kept.recall(tmp_path / name) for name in ("a/y.tif", "b\udcff/y.TIF", "é/y.tif", "é/y.raw")]
    assert recalled == [None, ImportPreset(bits=10), ImportPreset(bits=12), None]


def test_pages_are_preselected_as_angles_whose_order_is_never_guessed(idle, tmp_path):
    pages = np.moveaxis(light((90, 45, 135, 0))[..., 0], 2, 0)
    dialog = ask(idle, written(tmp_path / "pages.tif", pages))
    assert dialog.layouts.form == "angles"
    assert "angles first" in dialog.accept_button.toolTip()
    idle.choose(dialog.fields.angles_box, "90, 45, 135, 0")
    assert_is_the_light(opened(idle, dialog).item)


def test_angle_files_that_hold_their_bayer_pattern_are_given_its_order(idle, tmp_path):
    colours = np.tile([[2, 1], [1, 0]], (64, 80))[..., None, None]
    planes = np.take_along_axis(light(tint=(1, 0.7, 0.3)), colours, axis=3)[..., 0]
    for index, angle in enumerate(ANGLES_DEG):
        written(tmp_path / f"cup_{angle}.tif", (planes[..., index] >> 4).astype(np.uint8))
    idle.drop(tmp_path / "cup_0.tif")
    idle.wait(idle.live.reopen_action.isEnabled)
    idle.live.reopen_action.trigger()
    dialog = settled(idle, idle.dialog())
    idle.choose(dialog.fields.bayer_box, "GRBG")
    assert "does not fit" in settled(idle, dialog).problem.text()
    idle.choose(dialog.fields.bayer_box, "BGGR")
    s0 = opened(idle, dialog).item.s0.mean(axis=(0, 1))
    assert s0 / s0[0] == pytest.approx([1, 0.7, 0.3], abs=0.01)


def test_files_whose_numbers_may_be_angles_are_not_preselected_as_mosaics(idle, tmp_path):
    for index, angle in enumerate((0, 60, 120)):
        written(tmp_path / f"frame_{angle}.tif", light((0, 60, 120))[:, :, index, 0])
    dialog = ask(idle, tmp_path)
    assert dialog.preset.layout is None
    idle.click(dialog.layouts.angles_button)
    idle.choose(dialog.fields.angles_box, "0, 60, 120")
    assert_is_the_light(opened(idle, dialog).item)


def test_an_array_is_chosen_and_its_axes_are_named(idle, tmp_path):
    with h5py.File(tmp_path / "lab.h5", "w") as file:
        file["other"], file["sweep"] = MONO_MOSAIC, np.moveaxis(light((0, 60, 120))[..., 0], 2, 1)
    dialog = ask(idle, tmp_path / "lab.h5")
    fields = dialog.fields
    assert "array first" in dialog.accept_button.toolTip()
    idle.choose(fields.array_box, "sweep (128×3×160)")
    idle.wait(fields.axes_box.isVisible)
    QTest.keyClicks(fields.axes_box, "haw")
    idle.click(settled(idle, dialog).layouts.angles_button)
    QTest.keyClicks(fields.angles_box, "0 60 120")
    assert_is_the_light(opened(idle, dialog).item)


def test_frames_last_in_an_array_are_preselected(idle, tmp_path):
    np.save(tmp_path / "run.npy", np.dstack([MONO_MOSAIC] * 6))
    dialog = ask(idle, tmp_path / "run.npy")
    assert dialog.preset == ImportPreset(layout="imx250mzr", bits=12, axes="HWN")
    assert opened(idle, dialog).count == 6


def test_numbered_frames_with_trailers_open_as_a_series(idle, tmp_path):
    for number in range(3):
        (tmp_path / f"shot_{number:03}.raw").write_bytes((MONO_MOSAIC >> 4).astype(np.uint8).tobytes() + b"\1" * 37)
    dialog = ask(idle, tmp_path / "shot_001.raw")
    fields = dialog.fields
    assert not any(box.isVisible() for box in (fields.array_box, fields.axes_box, fields.gamma_box, fields.angles_box))
    idle.choose(fields.format_box, "Mono8 (8 bits)")
    idle.type_into(fields.trailer_box, "37")
    idle.choose(fields.size_box, "160×128")
    assert fields.series_box.text() == "One series of 3 numbered files"
    idle.click(fields.series_box)
    shown = opened(idle, dialog)
    assert (shown.count, shown.item.layout) == (3, IMX250MZR)
    np.testing.assert_array_equal(shown.item.pixels, MONO_MOSAIC >> 4)


def test_a_gamma_tag_is_asked_about(idle, tmp_path):
    (tags := PngImagePlugin.PngInfo()).add(b"gAMA", (45455).to_bytes(4))
    Image.fromarray(pixels := (MONO_MOSAIC >> 4).astype(np.uint8)).save(tmp_path / "edited.png", pnginfo=tags)
    dialog = ask(idle, tmp_path / "edited.png")
    assert "gamma" in dialog.accept_button.toolTip()
    idle.choose(dialog.fields.gamma_box, "Ignore the tag")
    np.testing.assert_array_equal(opened(idle, dialog).item.pixels, pixels)


def test_a_fits_file_is_asked_which_way_its_rows_run(idle, tmp_path):
    fits.writeto(tmp_path / "a.fits", MONO_MOSAIC[::-1])
    dialog = ask(idle, tmp_path / "a.fits")
    assert "rows run" in dialog.accept_button.toolTip()
    idle.choose(dialog.fields.rows_box, "Bottom row first")
    assert np.array_equal(opened(idle, settled(idle, dialog)).item.pixels, MONO_MOSAIC)


def test_a_tall_picture_in_hdf5_is_asked_for_its_axes(idle, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["raw"] = MONO_MOSAIC.T
    dialog = ask(idle, tmp_path / "a.h5")
    assert "transposed" in dialog.accept_button.toolTip()
    assert dialog.fields.axes_box.isVisible()
    QTest.keyClicks(dialog.fields.axes_box, "wh")
    assert np.array_equal(opened(idle, settled(idle, dialog)).item.pixels, MONO_MOSAIC)


def test_a_refused_layout_can_be_insisted_on_and_that_is_not_remembered(idle, tmp_path):
    cv2.imwrite(str(path := tmp_path / "grid.png"), (COLOUR_MOSAIC >> 4).astype(np.uint8))
    dialog = ask(idle, path)
    assert not dialog.fields.insist_box.isVisible()
    dialog.layouts.choose("imx250mzr", None)
    dialog._answer("form")
    idle.wait(dialog.fields.insist_box.isVisible)
    assert "Insist on these answers" in dialog.problem.text()
    assert not dialog.accept_button.isEnabled()
    idle.click(dialog.fields.insist_box)
    remembered = dialog._answers
    frame = opened(idle, dialog).item
    assert (frame.layout, frame.insisted) == (IMX250MZR, True)
    assert not remembered.recall(path).insist
