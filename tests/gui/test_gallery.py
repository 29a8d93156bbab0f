import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.viewer.stage import live_sheet
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.gui.widgets.results import PictureView
from polarlab.processing import RawFrame
from polarlab.processing.render.sheet import Panel, Sheet
from support.window import LEFT


def shown(qtbot, widget):
    qtbot.addWidget(widget)
    widget.resize(400, 400)
    widget.show()
    return widget


def test_enter_enlarges_the_first_picture_and_arrows_step_from_it(qtbot):
    gallery = shown(qtbot, Gallery())
    titles = [[f"{angle}° {colour}" for angle in (0, 45, 90, 135)] for colour in "RGBW"]
    pixels = np.zeros((8, 8, 3), np.uint8)
    gallery.show_sheet(Sheet([[Panel(each, pixels) for each in row] for row in titles]))
    for key, title in ((Qt.Key.Key_Return, "0° R"), (Qt.Key.Key_Left, "135° R"), (Qt.Key.Key_Down, "135° G")):
        QTest.keyClick(gallery, key)
        assert [picture.title for picture in gallery.places()] == [title]
    QTest.keyClick(gallery, Qt.Key.Key_Escape)
    assert len(gallery.places()) == 16


@pytest.mark.parametrize("shows_cells", [True, False])
def test_cells_are_enlarged_without_blur(qtbot, shows_cells):
    gallery = shown(qtbot, Gallery())
    gallery.show_sheet(Sheet(((Panel("", np.uint8([[0, 255], [0, 255]])),),), shows_cells=shows_cells))
    image = gallery.grab().toImage()
    assert ({image.pixelColor(x, 300).red() for x in range(10, 390)} == {0, 255}) == shows_cells


def test_pictures_have_as_many_pixels_as_a_dense_screen(qtbot, monkeypatch):
    gallery, view = shown(qtbot, Gallery()), shown(qtbot, PictureView())
    for widget in (gallery, view.widget()):
        monkeypatch.setattr(widget, "devicePixelRatioF", lambda: 2.0)
    sheet = live_sheet(RawFrame.from_array(np.zeros((8, 2448), np.uint8), "imx250mzr"), "Live", gallery.sharp_side_px)
    assert sheet.rows[0][0].pixels.shape[1] == 1440

    side_px = 2 * view.widget().width()
    stripes = np.tile(np.uint8([0, 255]), (side_px, side_px // 2))
    view.show_image(image_over(stripes).copy())
    screen = QImage(side_px, side_px, QImage.Format.Format_RGB32)
    screen.setDevicePixelRatio(2)
    view.widget().render(screen)
    assert [screen.pixelColor(x, 400).red() for x in range(400, 404)] == [0, 255, 0, 255]


def test_a_click_shows_the_actual_size_about_the_pointer(qtbot):
    view = shown(qtbot, PictureView())
    pixels = np.zeros((4 * view.widget().width(),) * 2, np.uint8)
    view.show_image(image_over(pixels).copy())
    QTest.mouseClick(view.viewport(), LEFT, pos=QPoint(300, 100))
    assert (view.horizontalScrollBar().value(), view.verticalScrollBar().value()) == (900, 300)
    QTest.keyClick(view.widget(), Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: view.widget().width() <= 400)
