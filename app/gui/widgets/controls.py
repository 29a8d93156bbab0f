"""The labels, buttons and boxes that every workspace shares."""

import html
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QImage, QKeySequence
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QLabel,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.number_box import NumberBox
from polarlab.processing.core.arrays import Bytes

_IMAGE_FORMATS = {
    1: QImage.Format.Format_Grayscale8,
    3: QImage.Format.Format_RGB888,
    4: QImage.Format.Format_RGBX8888,
}

COLOUR_CHOICES = (("All colours", None), ("Red", 0), ("Green", 1), ("Blue", 2))


def image_over(pixels: Bytes) -> QImage:
    """Wrap C-contiguous grey, RGB or RGBX pixels without copying them. Keep the array while the image is in use."""
    height, width = pixels.shape[:2]
    depth = pixels.shape[2] if pixels.ndim == 3 else 1
    return QImage(pixels.data, width, height, width * depth, _IMAGE_FORMATS[depth])


def plain_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """A label that never takes its text for markup."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def paragraph(role: str = "", text: str = "") -> QLabel:
    label = plain_label(text, role, wrap=True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)  # A long path must not widen the window.
    return label


def say(label: QLabel, text: str) -> None:
    """An empty label takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


def plain_tip(text: str) -> str:
    """Text for a tooltip, wrapped, and never taken for markup."""
    return f"<qt>{html.escape(text)}</qt>"


def explain(control: QWidget | QAction, tip: str) -> None:
    """Give a control the tooltip that it shows while it is enabled."""
    control.setProperty("tip", tip)
    control.setToolTip(plain_tip(tip))


def disable_because(control: QWidget | QAction, reason: str | None) -> None:
    """Disable a control and say why in its tooltip; with no reason, enable it."""
    control.setEnabled(not reason)
    control.setProperty("reason", reason or "")
    control.setToolTip(plain_tip(reason or control.property("tip") or ""))


def follow(entry: QAction, control: QWidget) -> None:
    """Keep a menu's entry as enabled as the control that it works, and for the same reason."""
    if entry.property("reason") != (reason := control.property("reason") or ""):
        disable_because(entry, reason)


def key_words(keys: QKeySequence) -> str:
    """As most keyboards label them."""
    return keys.toString(QKeySequence.SequenceFormat.NativeText).replace("Return", "Enter")


def action(
    parent: QWidget,
    text: str,
    shortcut: str,
    tip: str,
    on_trigger: Callable[[], object],
    *,
    icon: str = "",
    checkable: bool = False,
) -> QAction:
    made = QAction(text, parent, checkable=checkable)
    made.setShortcuts([QKeySequence(keys) for keys in shortcut.split()])
    explain(made, f"{tip} ({key_words(made.shortcut())})" if shortcut else tip)
    if icon:
        made.setIcon(theme.icon(icon))
        made.setIconVisibleInMenu(False)
    made.triggered.connect(lambda: on_trigger())
    parent.addAction(made)
    return made


def push_button(text: str, tip: str, on_click: Callable[[], object]) -> QPushButton:
    button = QPushButton(text, autoDefault=False)
    explain(button, tip)
    button.clicked.connect(lambda: on_click())
    return button


def check_box(text: str, tip: str, *, checked: bool = False) -> QCheckBox:
    box = QCheckBox(text)
    box.setChecked(checked)
    explain(box, tip)
    return box


class _WheelGuard(QObject):
    """Scrolling a panel must not change whichever setting passes under the pointer."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


def guard_wheel(control: QWidget) -> None:
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_WheelGuard(control))


def number_box(tip: str, suffix: str = "", decimals: int = 0, step: float = 1.0) -> QDoubleSpinBox:
    """Its value changes when typing is finished, not at each key."""
    box = NumberBox(suffix=suffix, decimals=decimals, singleStep=step)
    box.setKeyboardTracking(False)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    explain(box, tip)
    guard_wheel(box)
    return box


def choice_box(tip: str, choices: Sequence[tuple[str, object]] = ()) -> QComboBox:
    box = QComboBox()
    for text, value in choices:
        box.addItem(text, value)
    explain(box, tip)
    guard_wheel(box)
    return box


def file_dialog(parent: QWidget, title: str, folder: Path, mode: QFileDialog.FileMode) -> QFileDialog:
    """Connect its signals and `open` it: unlike `exec`, that lets the window close at any moment."""
    # Given a folder that is not there yet, the dialog would start wherever the program was launched from.
    nearest = next((each for each in (folder, *folder.parents) if os.path.isdir(each)), Path.home())  # noqa: PTH112
    dialog = QFileDialog(parent, title, str(nearest))
    dialog.setFileMode(mode)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == QFileDialog.FileMode.Directory)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog
