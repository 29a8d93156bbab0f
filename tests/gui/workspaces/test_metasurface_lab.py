import cv2
import numpy as np

import polarlab
from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.workspaces.meta.workspace import MetaWorkspace
from polarlab.processing.files.inputs import ImportPreset
from support.grating_bench import Bench, small_design


def test_a_rehearsal_and_then_a_real_camera_are_calibrated_decoded_and_saved(idle, tmp_path):
    meta, bench = idle.window.workspace(MetaWorkspace), Bench(small_design())
    idle.press("Alt+8")
    meta.pages.setCurrentIndex(meta.pages.count() - 1)
    idle.wait(lambda: meta.design is not None)
    lab = meta.lab
    lab.set_design("small", bench.design)
    assert not lab.decode_button.isEnabled()
    idle.click(lab.rehearse_button)
    idle.wait(lambda: lab.decoded is not None)
    assert lab.statement.text().startswith("Simulated: scene.tif")
    assert "S3 / S0, 435.8 nm" in [picture.title for picture in lab.gallery.pictures]

    for name, frame in (bench.six() | {"scene": bench.frame([1, 0, 0, -0.5])}).items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), frame.pixels)
    assert meta.open_paths([tmp_path])
    idle.wait(lambda: idle.window.findChild(ImportDialog) is not None)
    dialog = idle.window.findChild(ImportDialog)
    dialog.chosen.emit(ImportPreset(layout="mono", bits=12))
    dialog.reject()
    idle.wait(lambda: "turned 1.3" in lab.report.text())
    assert lab.decoded is None
    assert meta.open_paths([tmp_path / "scene.png"])
    idle.wait(lambda: lab.decoded is not None)
    lab.save(tmp_path / "scene.npz")
    idle.wait(lambda: lab.controls.job is None)
    with polarlab.open(tmp_path / "scene.npz") as opened:
        np.testing.assert_array_equal(opened[0].s3, lab.decoded.image.s3)
        assert abs(opened[0].s3.mean() + 0.5) < 0.01
