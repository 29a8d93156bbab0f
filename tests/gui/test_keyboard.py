from unittest.mock import patch

import pytest
from PySide6.QtCore import QLocale, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLabel, QToolTip, QWidget

from polarlab.app.gui.shell.window import WORKSPACES
from polarlab.app.gui.widgets.controls import file_dialog, number_box
from polarlab.app.gui.widgets.keyboard import step_focus, tab_stops
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.workflows.live.state import Phase
from support.questions import answer


def test_tab_goes_through_the_window_as_it_is_read(operator):
    live, camera = operator.live, operator.live.panels.camera
    live.sources.setFocus()
    visited = []
    while live.sources not in visited:
        operator.key("Tab")
        visited.append(QApplication.focusWidget())
        assert len(visited) < 100
    expected = [
        *(operator.button("Snapshot"), live.method_box, live.noise_box),
        *(camera.exposure_box, camera.exposure_slider, camera.auto_button, camera.gain_box),
        *(live.view_bar.product_box, live.canvas, live.record_bar.limit_box, live.calibration),
    ]
    assert [each for each in visited if each in expected] == expected
    operator.key("Shift+Backtab")
    assert live.calibration.hasFocus()


@pytest.mark.parametrize("index", range(len(WORKSPACES)), ids=[kind.title for kind in WORKSPACES])
def test_every_stop_looks_different_with_the_focus(idle, index):
    idle.window.tab_bar.setCurrentIndex(index)
    idle.key("Tab")
    unmarked = []
    for stop in list(tab_stops(idle.window.workspace(WORKSPACES[index]))):
        stop.setFocus(Qt.FocusReason.TabFocusReason)
        with_focus = stop.grab().toImage()
        stop.clearFocus()
        if with_focus == stop.grab().toImage():
            unmarked.append(f"{type(stop).__name__} {stop.toolTip()}")
    assert not unmarked


def test_space_presses_a_control_that_was_tabbed_to_and_otherwise_pauses(operator):
    display = operator.live.panels.display
    display.map_box.setFocus()
    operator.key("Tab")
    operator.key("Space")
    assert not display.settings.mark_invalid
    operator.key("Esc")
    assert operator.canvas.hasFocus()
    display.marks_box.setFocus(Qt.FocusReason.MouseFocusReason)
    operator.key("Space")
    operator.wait(lambda: operator.state.phase is Phase.PAUSED)
    assert not display.settings.mark_invalid


def test_escape_drops_a_half_typed_number(idle):
    display = idle.live.panels.display
    box = display.boxes["gamma"]
    idle.key("Tab")
    box.setFocus()
    box.selectAll()
    QTest.keyClicks(box, "4")
    idle.key("Esc")
    assert idle.canvas.hasFocus()
    assert display.settings.gamma == box.value() == 2.2


def test_quitting_asks_before_it_ends_a_recording(operator):
    operator.press("Ctrl+R")
    operator.press("Ctrl+Q")
    assert "recording will end" in answer(operator, "Keep working")
    assert operator.live.record_bar.recorder.accepting


def test_a_full_status_bar_does_not_widen_the_window(idle):
    idle.window.statusBar().addPermanentWidget(QLabel("Busy " * 400))
    QApplication.processEvents()
    QApplication.processEvents()
    assert idle.window.width() == 1366


def test_a_file_dialog_starts_as_near_its_folder_as_it_can(idle, tmp_path):
    dialog = file_dialog(idle.window, "", tmp_path / "not" / "yet", QFileDialog.FileMode.AnyFile)
    assert tmp_path.samefile(dialog.directory().path())


@pytest.mark.parametrize("lose_focus", [QWidget.setEnabled, QWidget.setVisible])
def test_a_control_that_is_disabled_or_hidden_hands_the_focus_to_no_other(idle, lose_focus):
    idle.key("Esc")
    box = idle.live.panels.display.marks_box
    box.setFocus()
    lose_focus(box, False)
    assert QApplication.focusWidget() is None


def test_tab_goes_round_every_workspace_after_all_were_visited(idle):
    # Rebuilding a panel frees layout items, whose places in memory later objects take.
    for index in (*range(len(WORKSPACES)), WORKSPACES.index(MeasureWorkspace), 0):
        idle.window.tab_bar.setCurrentIndex(index)
        stops, visited = list(tab_stops(idle.window)), set()
        for _ in stops:
            step_focus(idle.window, forwards=True)
            visited.add(idle.window.focusWidget())
        assert visited == set(stops)
    box = idle.live.panels.display.boxes["gamma"]
    idle.click(box)
    idle.key("Tab")
    assert QApplication.focusWidget() not in (box, None)


def test_a_gain_past_the_top_gives_the_top(operator):
    box = operator.live.panels.camera.gain_box
    operator.wait(box.isEnabled)
    top_db = box.maximum()
    operator.type_into(box, f"{top_db + 12:.0f}")
    operator.wait(lambda: operator.state.camera.settings.gain_db == pytest.approx(top_db))


@pytest.mark.parametrize(
    ("locale", "decimals", "typed", "value", "gives_range"),
    [
        ("en_US", 1, "36000", 2400, True),
        ("en_US", 1, "-5", 2, True),
        ("en_US", 1, "1e999", 2400, True),
        ("en_US", 1, "2,5", 2.5, False),
        ("de_DE", 1, "2.5", 2.5, False),
        ("de_DE", 3, "2,125", 2.125, False),
        ("en_US", 3, "2,125", 7, True),
        ("en_US", 0, "2,125", 2125, False),
        ("en_US", 0, "12.2", 12, False),
        ("en_US", 1, "1e3", 1000, False),
        ("en_US", 1, "30ms", 30, False),
        ("en_US", 1, "3 s", 7, True),
        ("en_US", 1, "3x6", 7, True),
    ],
)
def test_a_number_box_takes_what_was_typed_or_gives_its_range(qtbot, locale, decimals, typed, value, gives_range):
    qtbot.addWidget(box := number_box("", " ms"))
    box.setLocale(QLocale(locale))
    box.setDecimals(decimals)
    box.setRange(2, 2400)
    box.setValue(7)
    with patch.object(QToolTip, "showText") as shown:
        box.selectAll()
        QTest.keyClicks(box, typed)
        QTest.keyClick(box, Qt.Key.Key_Return)
    assert (box.value(), box.cleanText()) == (value, box.textFromValue(value))
    assert any("to 2400" in call.args[1] for call in shown.call_args_list) == gives_range


def test_shortcuts_work_from_a_box_and_with_the_number_that_it_shows(operator):
    display = operator.live.panels.display
    box = display.boxes["gamma"]
    operator.key("Tab")
    box.setFocus()
    operator.key("Ctrl+A")
    QTest.keyClicks(box, "1.5")
    operator.key("Ctrl+D")
    assert operator.window.devices_panel.isVisible()
    assert display.settings.gamma == 1.5
    box.setFocus()
    operator.key("Ctrl+E")
    assert "Export" in operator.dialog(QDialog).windowTitle()
