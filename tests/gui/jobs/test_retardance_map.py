"""A retardance map in nm from two files, as numbers and as a figure."""

import re

import cv2
import numpy as np
import pytest
import tifffile
from PySide6.QtTest import QTest

from polarlab.app.cli.main import main
from polarlab.app.gui.composer.dialog import Composer
from polarlab.app.workflows.live.saving.shown import Shown
from support.measure import enter, malus_mosaic, on_screen, pick_from, saved_numbers
from support.window import legends_in

SHAPE = np.tile(np.linspace(0, 1, 80), (64, 1))
PEAKS_NM = 70, 25, 95


@pytest.fixture
def page(idle, tmp_path):
    """Measure, on the first frame of the part, with the empty field as its reference."""
    frames = [malus_mosaic(np.sin(2 * np.pi * nm * SHAPE / 535), 75, seed) for seed, nm in enumerate(PEAKS_NM)]
    tifffile.imwrite(tmp_path / "part.tif", np.stack(frames), photometric="minisblack")
    tifffile.imwrite(tmp_path / "empty.tif", malus_mosaic(0 * SHAPE, 0, 99))
    idle.open_as(tmp_path / "part.tif", "imx250mzr")
    page = enter(idle)
    controls = page.birefringence
    page.experiments.setCurrentWidget(controls)
    idle.click(controls.load_button)
    idle.pick_file(tmp_path / "empty.tif")
    idle.type_into(controls.wavelengths_edit, "535")
    return page


def test_a_retardance_map_is_read_and_saved_as_shown(idle, page, tmp_path, monkeypatch):
    viewer = page.viewer

    def legend():
        return legends_in(viewer.legends).get("Retardance")

    def step_to(position):
        viewer.playback_bar.step_actions[-1].trigger()
        idle.wait(lambda: page.answer.origin.frame == position and page.is_filled and viewer.is_filled)

    idle.wait(lambda: legend() and (legend().high, legend().unit) == (80, " nm"))
    single_nm, unit, _ = saved_numbers(idle, viewer, tmp_path / "single.npz")
    assert unit == "nm"
    assert np.abs(single_nm - 70 * SHAPE)[:, 8:-4].mean() < 2

    step_to(1)
    assert legend().high == 80
    light_nm = saved_numbers(idle, viewer, tmp_path / "light.npz")[0]

    QTest.mouseMove(viewer.canvas, on_screen(page, 60.5, 20.5).toPoint())
    idle.wait(lambda: viewer.map_reading.text().startswith("x 60, y 20"))
    reading = re.search(r"Retardance (\S+) ± \S+ nm \(if under a quarter wave\)", viewer.map_reading.text())
    assert float(reading[1]) == pytest.approx(light_nm[20, 60], abs=0.01)

    monkeypatch.setattr(Shown, "image", None)  # A figure of retardance demosaics nothing.
    pick_from(viewer.saving_menu, "Make a figure…")
    composer = idle.dialog(Composer)
    idle.wait(lambda: composer.is_drawn)
    idle.click(composer.save_button)
    idle.pick_file(tmp_path / "figure.svg")
    idle.wait((tmp_path / "figure.svg").exists)
    figure = (tmp_path / "figure.svg").read_text("utf-8")
    assert all(words in figure for words in ("Retardance", "nm", ">80"))
    composer.close()

    viewer.display.fit()
    idle.wait(lambda: legend().high == 30)
    step_to(2)
    idle.wait(lambda: legend().high >= 95)


def test_a_project_brings_the_reference_back_without_its_file(idle, page, launch, tmp_path):
    def map_nm(operator, viewer, name):
        operator.wait(lambda: getattr(legends_in(viewer.legends).get("Retardance"), "unit", "") == " nm")
        return saved_numbers(operator, viewer, tmp_path / name)[0]

    before_nm, project = map_nm(idle, page.viewer, "before.npz"), tmp_path / "part.polarlab"
    idle.window.projects.save()
    idle.pick_file(project)
    idle.wait(lambda: idle.window.projects.path)
    idle.window.shut_down()
    (tmp_path / "empty.tif").unlink()

    tomorrow = launch(source=False)
    tomorrow.window.projects.open(project)
    tomorrow.wait(lambda: tomorrow.window.projects.path and not tomorrow.window.projects.is_opening)
    after_nm = map_nm(tomorrow, tomorrow.window.workspace(type(page)).viewer, "after.npz")
    np.testing.assert_array_equal(after_nm, before_nm)
    assert np.abs(after_nm - 70 * SHAPE)[:, 8:-4].mean() < 2
    tomorrow.window.shut_down()

    assert main(["view", str(project), "--screenshot", str(tmp_path / "window.png")]) == 0
    picture = cv2.imread(str(tmp_path / "window.png")).astype(int)
    # The ramp crosses the middle of viridis in every row of the map, and its colour bar in only a few.
    assert (np.abs(picture - (140, 145, 33)).max(axis=2) <= 4).any(axis=1).sum() > 150
