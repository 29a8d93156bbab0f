"""Steady, from its key to an export of the frame on screen."""

import numpy as np

from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.processing import demosaic
from polarlab.processing.files.export_reading import read_export


def test_the_steadied_frame_on_screen_is_what_is_exported(operator, tmp_path):
    operator.press("S")
    operator.wait(lambda: operator.state.raw.steadied and operator.state.raw.steadied.exposures >= 4)
    operator.live.services.session.pause()
    operator.wait(lambda: operator.state.phase == "paused" and operator.state.settled)
    frame = operator.state.raw
    operator.press("Ctrl+E")
    dialog = operator.window.findChild(ExportDialog)
    assert dialog.form.steady_box.isChecked()
    dialog.form.destination.box.setText(str(tmp_path))
    operator.click(dialog.accept_button)
    operator.wait(lambda: list(tmp_path.glob("frame-*.npz")))
    image = read_export(next(tmp_path.glob("frame-*.npz")))
    assert image.settings["steady"] == frame.steadied.stated
    np.testing.assert_array_equal(image.dolp, demosaic(frame).dolp)
