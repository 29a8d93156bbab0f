"""A region's DoLP over every frame of a recording, as a plot and a CSV file."""

import csv

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from polarlab.app.cli.main import main
from support.measure import enter, malus_mosaic, pick_from, shown
from support.window import LEFT

TRUE_DOLP = 0.1 + 0.005 * np.arange(120)


def rows_in(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_whole_recording_is_measured_at_a_click_and_its_plot_scrubs(idle, tmp_path):
    path, is_inside = tmp_path / "run.tif", np.arange(80) >= 20
    frames = [malus_mosaic(np.tile(dolp * is_inside, (64, 1)), 30, seed) for seed, dolp in enumerate(TRUE_DOLP)]
    tifffile.imwrite(path, np.stack(frames), photometric="minisblack")
    idle.open_as(path, "imx250mzr")
    page = enter(idle)
    idle.wait(lambda: page.is_filled)
    idle.type_into(page.regions.place_edit, "24, 8, 48, 48")
    idle.wait(lambda: page.is_filled and page.answer.readings)
    idle.click(idle.button("Measure all frames"))
    idle.wait(lambda: "All 120 frames" in page.plots.caption.text() and not page.courses.is_running)
    view = page.plots.view
    [curve] = view.chart.curves
    assert curve.y == pytest.approx(TRUE_DOLP, abs=0.003)

    for entry, name in (("Save as numbers…", "course.csv"), ("Save as a picture…", "course.svg")):
        pick_from(page.plots.saving, entry)
        idle.pick_file(tmp_path / name)
        idle.wait((tmp_path / name).exists)
    rows, options = rows_in(tmp_path / "course.csv"), "--layout imx250mzr --bits 12 --roi 24,8,48,48 --csv"
    assert curve.y == pytest.approx([float(row["dolp"]) for row in rows], rel=1e-6)
    assert main(["measure", str(path), *options.split(), str(tmp_path / "command.csv")]) == 0
    assert rows == rows_in(tmp_path / "command.csv")
    assert ">DoLP<" in (tmp_path / "course.svg").read_text("utf-8")

    at = view.plot.mapFromScene(view.plot.getViewBox().mapViewToScene(QPointF(curve.x[80], curve.y[80])))
    QTest.mouseClick(view.plot.viewport(), LEFT, pos=at)
    idle.wait(lambda: abs(idle.state.shown.position - 80) <= 1)
    page.viewer.session.seek(30)
    idle.wait(lambda: view.cursor_line.value() == curve.x[30] and page.answer.origin.frame == 30)
    assert shown(page, "DoLP") == pytest.approx(curve.y[30], abs=1e-3)

    page.viewer.canvas.setFocus()
    idle.key("Right")
    idle.wait(lambda: "have changed" in view.notice.text())
    assert not view.chart.curves
    idle.key("Ctrl+Z")
    idle.wait(lambda: view.chart.curves)
