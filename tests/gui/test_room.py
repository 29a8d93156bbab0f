from PySide6.QtCore import QPoint, QRect
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from polarlab.processing import PolarlabError
from support.window import LEFT


def place(widget):
    QApplication.processEvents()
    QApplication.processEvents()
    return QRect(widget.mapTo(widget.window(), QPoint()), widget.size())


def test_panels_fold_by_handle_and_key_and_stay_so_at_the_next_launch(launch):
    idle = launch(source=False)
    left, right = sorted(idle.show("Capture").folds(), key=lambda fold: fold.edge)
    QTest.mouseClick(left.handle, LEFT)
    assert [each.isVisible() for each in (left.panel, left.handle, right.panel)] == [False, True, True]
    idle.key("F9")
    assert not (left.panel.isVisible())
    assert not (right.panel.isVisible())
    idle.key("F9")
    assert left.panel.isVisible()
    assert right.panel.isVisible()
    QTest.mouseClick(right.handle, LEFT)
    idle.window.shut_down()
    again = launch(source=False)
    assert {fold.edge: fold.panel.isVisible() for fold in again.show("Capture").folds()} == {
        "left": True,
        "right": False,
    }
    assert all(fold.panel.isVisible() for fold in again.show("Calibrate").folds())


def test_the_picture_takes_the_whole_screen_with_its_keys_and_faults_and_returns(operator):
    window, canvas = operator.window, operator.canvas
    before, size = place(canvas), window.size()
    operator.key("F11")
    assert window.isFullScreen()
    assert place(canvas).width() == window.width()
    assert window.childAt(5, 5) is not window.menuBar()
    assert window.childAt(place(window.whole_screen.badge).center()).text() == "SIMULATED"
    titles = operator.titles()
    operator.key("3")
    assert operator.titles() != titles
    operator.key("1")
    window.banner.show_error(PolarlabError("The cable is out."))
    assert window.banner.isAncestorOf(window.childAt(place(window.banner).center()))
    operator.key("Esc")
    assert window.isFullScreen()
    assert not window.banner.isVisible()
    operator.key("Esc")
    assert not window.isFullScreen()
    assert canvas.hasFocus()
    window.resize(size)  # The tests' screen is narrower than the window, and forgets its former size.
    assert place(canvas) == before
    operator.key("F11")
    operator.key("Ctrl+Tab")
    assert not (window.isFullScreen())
    assert not (canvas.isVisible())
    assert operator.live.isAncestorOf(canvas)
