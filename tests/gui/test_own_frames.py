"""Merging and reducing frames that were taken by other means, and the view of a Mueller file."""

import csv

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from polarlab.app.gui.viewer.mueller.window import MuellerWindow
from polarlab.app.gui.workspaces.combine.dialog import CombineDialog
from polarlab.app.gui.workspaces.combine.kinds import AIR, EXPOSURES, RETARDANCE
from polarlab.processing.polarimetry.elements import polarizer, retarder
from polarlab.processing.polarimetry.mueller import mueller_angles
from support.window import LEFT, legends_in


def mosaic_of(stokes):
    """A mono polarization sensor's 16-bit frame of (H, W, 4) Stokes values."""
    angles_deg = np.tile([[90, 45], [135, 0]], (len(stokes) // 2, stokes.shape[1] // 2))
    return np.rint(65535 * np.clip(np.sum(polarizer(angles_deg)[..., 0, :] * stokes, -1), 0, 1)).astype(np.uint16)


def write_sweep(folder, frames):
    folder.mkdir()
    for name, stokes in frames.items():
        tifffile.imwrite(folder / f"{name}.tif", mosaic_of(stokes))
    return folder


def combine(operator, index, folder, texts):
    entries = operator.window.menuBar().actions()[0].menu().actions()
    next(entry for entry in entries if entry.text() == "Merge or reduce frames…").trigger()
    dialog = operator.dialog(CombineDialog)
    dialog.kind_box.setCurrentIndex(index)
    dialog.frames_edit.setText(str(folder))
    dialog.destination.box.setText(str(folder.parent))
    for label, text in texts.items():
        dialog.edits[label].setText(text)
    operator.click(dialog.start_button)
    question = operator.dialog()
    operator.click(question.layouts.buttons["imx250mzr"])
    operator.wait(lambda: not question.is_reading and question.accept_button.isEnabled())
    operator.click(question.accept_button)
    operator.wait(lambda: dialog.controls.job is None)
    return dialog


def show_result(operator, dialog):
    assert dialog.output, dialog.controls.message.text()
    operator.click(dialog.accept_button)


def test_own_frames_become_a_mueller_image_that_is_zoomed_probed_and_saved(idle, tmp_path):
    air = np.broadcast_to(np.eye(4), (32, 64, 4, 4))
    sample = air.copy()
    sample[:, 32:] = retarder(60, 20)

    def frames(mueller):
        light = [0.8, 0.8, 0, 0]
        return {f"{a:g}_{b:g}": retarder(90, b) @ mueller @ (retarder(90, a) @ light) for a, b in mueller_angles(16)}

    texts = {AIR: str(write_sweep(tmp_path / "air", frames(air)))}
    show_result(idle, combine(idle, 2, write_sweep(tmp_path / "film", frames(sample)), texts))
    view = idle.dialog(MuellerWindow).view
    picture = view.picture
    idle.wait(lambda: view.is_filled)

    def point(x, y):
        place, part = picture.places()[picture.pictures[-1]], picture.wanted
        share = (x + 0.5 - part.x) / part.width, (y + 0.5 - part.y) / part.height
        return (place.topLeft() + QPointF(share[0] * place.width(), share[1] * place.height())).toPoint()

    idle.drag(picture, point(56, 24), point(44, 8))
    idle.wheel(picture, point(12, 16), 2)
    idle.choose(view.view_box, "Maps")
    idle.wait(lambda: view.is_filled)
    assert picture.wanted.width < 32
    assert "Retardance" in legends_in(picture.legends)
    QTest.mouseClick(picture, LEFT, pos=point(10, 15))
    idle.wait(lambda: len(view.readings.readings) == 2)
    assert (picture.probe, picture.regions) == ((10, 15, 1, 1), {"R1": (44, 8, 13, 17)})
    shown = [float(label.text()) for label in view.readings.elements]
    np.testing.assert_allclose(shown, np.eye(4).ravel(), atol=2e-3)

    view.menu.aboutToShow.emit()
    next(entry for entry in view.menu.actions() if entry.text() == "Save the regions…").trigger()
    idle.pick_file(tmp_path / "regions.csv")
    idle.wait((tmp_path / "regions.csv").exists)
    row = list(csv.DictReader((tmp_path / "regions.csv").read_text("utf-8-sig").splitlines()))[1]
    assert (float(row["retardance_deg"]), float(row["axis_deg"])) == pytest.approx((60, 20), abs=0.1)


def test_a_sweep_with_a_polarizers_angles_among_its_names_is_read_frame_by_frame(idle, tmp_path):
    light = np.broadcast_to([0.8, 0.24, -0.16, 0.4], (32, 32, 4))
    folder = write_sweep(tmp_path / "lamp", {f"{a:g}": light @ retarder(90, a).T for a in np.arange(8) * 22.5})
    show_result(idle, combine(idle, 1, folder, {RETARDANCE: "90"}))
    idle.wait(lambda: idle.state.frame)
    np.testing.assert_allclose(idle.state.frame.s3 / idle.state.frame.s0, 0.5, atol=1e-3)


def test_a_bracket_asks_for_its_exposures_and_is_then_merged(idle, tmp_path):
    light = np.geomspace(0.01, 1.2, 64)[:, None] * np.ones((64, 1, 1)) * [1, 0.3, 0, 0]
    folder = write_sweep(tmp_path / "glints", {"a": light, "b": 4 * light})
    dialog = combine(idle, 0, folder, {})
    assert "exposure" in dialog.controls.message.text()
    assert "--" not in dialog.controls.message.text()
    assert not dialog.accept_button.isEnabled()
    dialog.edits[EXPOSURES].setText("1 4")
    idle.click(dialog.start_button)
    idle.wait(lambda: dialog.controls.job is None)
    show_result(idle, dialog)
    idle.wait(lambda: idle.state.frame)
    assert idle.state.frame.exposure_s == 0.001
