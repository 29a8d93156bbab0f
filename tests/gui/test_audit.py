"""What holds for every control of every workspace, whoever adds one."""

import re
from collections import defaultdict

import pytest
from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLineEdit,
    QSlider,
    QTabBar,
    QToolBar,
    QToolButton,
    QWidget,
)

from polarlab.app.gui.shell.window import WORKSPACES
from polarlab.app.gui.widgets.controls import number_box, plain_tip

# 1366×768, less Windows' task bar and title bar. 2560×1440 at 200% is 1280×720, less the same.
SMALLEST_SCREEN = QSize(1280, 720 - 48 - 32)
CONTROLS = (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QSlider)
HAVE_PARTS = (QAbstractSpinBox, QComboBox, QLineEdit, QTabBar, QAbstractItemView)
# Where a key's entries are worded for their workspace, the one thing that all of them do.
VERBS = {
    "Ctrl+O": "^open|^add files|^folder",
    "Ctrl+Shift+O": "folder",
    "Ctrl+L": "the last",
    "Ctrl+S": "^save|^snapshot",
    "Ctrl+E": "^export",
    "Ctrl+C": "^copy",
    "Ctrl+F": "^find|^filter",
    "Ctrl+R": "^record|^log",
    "Ctrl+Return": "^start|^measure",
    "F5": "^refresh|^reload",
    "Del": "^delete|^remove",
}


def every_page(window):
    """Shows each workspace, without the Devices panel and then with it."""
    for _ in range(2):
        for index, kind in enumerate(WORKSPACES):
            window.tab_bar.setCurrentIndex(index)
            QApplication.processEvents()
            QApplication.processEvents()
            yield window.workspace(kind)
        window.services.devices_action.trigger()


def controls(root):
    for control in root.findChildren(QWidget):
        is_qts_own = isinstance(control.parent(), HAVE_PARTS) or control.objectName().startswith("qt_")
        if isinstance(control, CONTROLS) and not is_qts_own:
            yield control


def menus(window):
    return {entry.text(): entry.menu().actions() for entry in window.menuBar().actions()}


def name(control):
    text = next((getattr(control, getter)() for getter in ("text", "currentText") if hasattr(control, getter)), "")
    return f"{type(control.parent()).__name__}: {type(control).__name__} {text!r}"


def tooltip_fault(control):
    if isinstance(control, QToolButton) and control.defaultAction():
        control = control.defaultAction()
    is_action = isinstance(control, QAction)
    if control.toolTip() in ("", plain_tip("")) or (is_action and control.toolTip() == control.iconText()):
        return "has no tooltip"
    if control.isEnabled():
        return None
    # A control of a disabled group shows the group's reason.
    while not is_action and not control.testAttribute(Qt.WidgetAttribute.WA_ForceDisabled):
        control = control.parent()
    if isinstance(bar := control.parent(), QToolBar) and any(
        bar.widgetForAction(entry) is control and not entry.isVisible() for entry in bar.actions()
    ):
        return None  # Qt disables what a tool bar hides.
    return None if control.property("reason") else "does not say why it is disabled"


def repeated(pairs):
    groups = defaultdict(list)
    for key, text in pairs:
        groups[key].append(text)
    return {key: texts for key, texts in groups.items() if len(texts) > 1}


def mnemonics(texts):
    return [(found[1].upper(), text) for text in texts if (found := re.search("&([^&])", text.replace("&&", "")))]


@pytest.fixture(params=["idle", "operator"])
def window(request):
    return request.getfixturevalue(request.param).window


def test_every_control_has_a_tooltip_and_disabled_ones_say_why(window):
    faults = {}
    for page in every_page(window):
        entries = [entry for entries in menus(window).values() for entry in entries if not entry.isSeparator()]
        for root in (page, window.devices_panel, window.statusBar()):
            for control in (*controls(root), *(entries if root is page else ())):
                if fault := tooltip_fault(control):
                    faults[f"{type(root).__name__}: {name(control)} {fault}"] = None
    assert not faults, "\n".join(faults)


def test_no_key_has_two_meanings(idle):
    window, faults = idle.window, {}
    for page in every_page(window):
        shown = [each for each in (window, *window.findChildren(QWidget)) if each.isVisible()]
        keys = [(key.toString(), entry.text()) for key, entry in keys_of(window)]
        buttons = [each.text() for each in shown if isinstance(each, QAbstractButton)]
        keys += [(f"Alt+{letter}", text) for letter, text in mnemonics([*menus(window), *buttons])]
        clashes = {"keys": repeated(keys)}
        for title, entries in menus(window).items():
            clashes[title] = repeated(mnemonics(entry.text() for entry in entries))
        faults |= {f"{page.title}, {where}: {clash}": None for where, clash in clashes.items() if clash}
    assert not faults, "\n".join(faults)


def keys_of(window):
    shown = [each for each in (window, *window.findChildren(QWidget)) if each.isVisible()]
    entries = {entry for widget in shown for entry in widget.actions()}.union(*menus(window).values())
    return [(key, entry) for entry in entries for key in entry.shortcuts()]


def test_a_key_means_the_same_in_every_workspace(idle):
    meanings = defaultdict(set)
    assert list(every_page(idle.window))
    # Also those that are hidden until there is something to review.
    for entry in idle.window.findChildren(QAction):
        for key in entry.shortcuts():
            meanings[key.toString()].add(entry.text().replace("&", ""))
    clashes = {
        key: texts
        for key, texts in meanings.items()
        if len(texts) > 1 and not all(re.search(VERBS.get(key, "^$"), text, re.IGNORECASE) for text in texts)
    }
    assert not clashes


def test_a_number_box_leaves_every_command_key_to_the_window(idle):
    keys = {key for _ in every_page(idle.window) for key, _ in keys_of(idle.window)}
    idle.window.statusBar().addWidget(box := number_box(""))
    box.show()
    idle.key("Esc")
    box.setFocus()
    kept = set()
    for key in (key for key in keys if re.match(r"Ctrl|Alt|(Shift\+)?F\d", key.toString())):
        event = QKeyEvent(QEvent.Type.ShortcutOverride, key[0].key(), key[0].keyboardModifiers())
        event.ignore()
        QApplication.sendEvent(box, event)
        kept |= {key.toString()} if event.isAccepted() else set()
    assert kept == {"Ctrl+C", "Ctrl+Z"}


def test_the_window_and_its_tool_bars_fit_a_small_screen(window):
    window.resize(SMALLEST_SCREEN)
    faults = []
    for page in every_page(window):
        has_devices = window.devices_panel.isVisible()
        if window.size() != SMALLEST_SCREEN:
            faults.append(f"{page.title} needs {page.minimumSizeHint()}, and the window {window.size()}")
        for bar in page.findChildren(QToolBar):
            # Qt's overflow menu takes actions, but a list or a box that does not fit cannot be reached at all.
            cut = [each for each in bar.actions() if each.isVisible() and not bar.widgetForAction(each).isVisible()]
            if bar.isVisible() and cut:
                faults.append(f"{page.title}{' with Devices' * has_devices} cuts off {[each.text() for each in cut]}")
    assert not faults, "\n".join(faults)


def test_menus_stay_put(idle):
    bar = idle.window.menuBar()
    seen = set()
    for _ in every_page(idle.window):
        seen.add((idle.window.tab_bar.geometry(), *((each.text(), bar.actionGeometry(each)) for each in bar.actions())))
        assert not bar.actionGeometry(bar.actions()[-1]).intersects(bar.cornerWidget().geometry())
    assert len(seen) == 1
