import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt

from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.display import DisplaySettings
from polarlab.processing.render.chart import CHART_SRGB


def write_chart(path, gains):
    """Patches of 16 pixels."""
    patches = np.kron(((CHART_SRGB / 255 + 0.055) / 1.055) ** 2.4 / gains, np.ones((16, 16, 1)))
    samples = np.take_along_axis(patches, IMX250MYR.colour_indices(64, 96)[..., None].astype(int), 2)[..., 0]
    cv2.imwrite(str(path), np.rint(255 * samples).astype(np.uint8))
    return path


def test_a_photograph_is_made_by_clicking(idle, qtbot, tmp_path):
    idle.open_as(write_chart(tmp_path / "chart.png", (2, 1, 1.5)), "imx250myr")
    display = idle.live.panels.display
    controls = display.photograph

    def click(x, y):
        qtbot.mouseClick(idle.canvas, Qt.MouseButton.LeftButton, pos=idle.point("S0", x, y))

    idle.click(display.reset_button)
    idle.click(display.fit_button)
    idle.wait(lambda: display.settings.contrast > 0)
    assert display.settings.dolp_top < 1
    idle.click(controls.grey_button)
    click(24, 56)
    assert display.settings.white_balance == pytest.approx((2, 1, 1.5), rel=0.02)
    assert not controls.auto_box.isChecked()
    idle.click(controls.chart_button)
    for corner in ((8, 8), (88, 56), (88, 8), (8, 56)):
        click(*corner)
    assert display.settings.colour_matrix == pytest.approx(np.eye(3), abs=0.03)
    controls.sliders["contrast"].setValue(75)
    assert controls.boxes["contrast"].value() == display.settings.contrast == 0.75
    idle.click(controls.chart_button)
    assert display.settings.colour_matrix is None
    idle.press("4")
    assert not controls.isVisible()
    assert display.boxes["dolp_top"].isVisible()
    idle.click(display.reset_button)
    assert display.settings == DisplaySettings()
