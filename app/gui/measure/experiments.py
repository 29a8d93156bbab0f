"""The controls of the two experiments that compare frames with a reference."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QLabel, QLineEdit, QWidget

from polarlab.app.gui.widgets import (
    choice_box,
    disable_because,
    explain,
    file_dialog,
    form,
    number_box,
    paragraph,
    push_button,
    row,
)
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.measuring.live import Answer, reference_from
from polarlab.app.workflows.places import default_output_folder
from polarlab.processing.applications.reference import SUFFIX, Reference
from polarlab.processing.applications.retardance import ILLUMINATION, RANGE, Handedness
from polarlab.processing.applications.rotation import SIGN, WRAP, Rotation, Scale, sucrose_specific_rotation
from polarlab.processing.errors import InputError, PolarlabError

_NONE, _SUCROSE, _SPECIFIC, _SERIES = "None", "Sucrose", "Specific rotation", "Series"


def say(label: QLabel, text: str) -> None:
    """An empty label takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


class _ReferenceControls(QWidget):
    changed = Signal()

    def __init__(self, services: Services, take: str, tip: str) -> None:
        super().__init__()
        self.reference: Reference | None = None
        self._services = services
        self._answer: Answer | None = None
        self.take_button = push_button(take, tip, self._take)
        self.save_button = push_button("Save…", "Keep the reference in a file", self._save)
        self.load_button = push_button("Load…", "Use a saved reference", self._load)
        self.clear_button = push_button("Clear", "Drop the reference", lambda: self._use(None))
        buttons = self.take_button, self.save_button, self.load_button, self.clear_button
        for button in buttons:
            button.setStyleSheet("padding: 3px 4px; min-width: 0;")
        self.state_label = paragraph("muted")
        self._fields = form(self)
        self._fields.addRow(row(*buttons))
        self._fields.addRow(self.state_label)

    def show_answer(self, answer: Answer | None) -> None:
        self._answer, frame = answer, answer.frame if answer else None
        disable_because(self.take_button, "Choose a source first." if frame is None else None)
        for button in (self.save_button, self.clear_button):
            disable_because(button, None if self.reference else "There is no reference.")
        mismatch = self.reference.mismatch(frame) if self.reference and frame else None
        self.state_label.setText(mismatch or ("The reference is in use." if self.reference else "No reference yet."))

    def _use(self, reference: Reference | None) -> None:
        self.reference = reference
        self.changed.emit()

    def _take(self) -> None:
        try:
            self._use(reference_from(self._answer))
        except PolarlabError as error:
            self._services.banner.show_error(error)

    def _save(self) -> None:
        if reference := self.reference:
            # The dialog asks before replacing a file.
            self._choose_file(
                QFileDialog.AcceptMode.AcceptSave,
                lambda path: self._services.jobs.start(
                    "Saving", lambda _: reference.save(path, overwrite=True), lambda _: None, must_finish=True
                ),
            )

    def _load(self) -> None:
        self._choose_file(
            QFileDialog.AcceptMode.AcceptOpen,
            lambda path: self._services.jobs.start("Opening", lambda _: Reference.load(path), self._use),
        )

    def _choose_file(self, mode: QFileDialog.AcceptMode, on_chosen: Callable[[Path], object]) -> None:
        kinds = QFileDialog.FileMode
        kind = kinds.AnyFile if mode == QFileDialog.AcceptMode.AcceptSave else kinds.ExistingFile
        dialog = file_dialog(self, "Reference", default_output_folder(), kind)
        dialog.setAcceptMode(mode)
        dialog.setNameFilter(f"References (*{SUFFIX})")
        dialog.setDefaultSuffix(SUFFIX)
        dialog.fileSelected.connect(lambda name: on_chosen(Path(name)))
        dialog.open()


class RotationControls(_ReferenceControls):
    def __init__(self, services: Services) -> None:
        super().__init__(services, "Zero", "Take this frame, of the solvent alone, as no rotation")
        self.scale: Scale | None = None
        self._series: list[tuple[float, Rotation]] = []
        self._selected: Rotation | None = None
        self.expected_box = number_box(WRAP, "°")
        self.expected_box.setRange(-720, 720)
        ways = [(way, None) for way in (_NONE, _SUCROSE, _SPECIFIC, _SERIES)]
        self.way_box = choice_box("How rotation is turned into concentration", ways)
        self.path_box = number_box("The light's path through the solution: 100 mm is 1 dm", " dm", 3, 0.1)
        self.path_box.setRange(0.001, 100)
        self.path_box.setValue(1)
        self.wavelengths_edit = QLineEdit(placeholderText="nm: one, or R G B")
        explain(self.wavelengths_edit, "The light's wavelength in nm, or that of each colour")
        self.specific_edit = QLineEdit(placeholderText="° mL/(g dm)")
        explain(self.specific_edit, "The specific rotation at each wavelength")
        self.known_box = number_box("The concentration in the selected region", " g/mL", 4, 0.05)
        self.add_button = push_button("Add", "Add the selected region's rotation to the series", self._add)
        self._known_row = row(self.known_box, self.add_button, push_button("Reset", "Empty the series", self._reset))
        self.scale_label = paragraph("muted")
        self._fields.addRow("Expected", self.expected_box)
        self._fields.addRow("Concentration", self.way_box)
        self._fields.addRow("Path", self.path_box)
        self._fields.addRow("Wavelength", self.wavelengths_edit)
        self._fields.addRow("Specific rotation", self.specific_edit)
        self._fields.addRow(self._known_row)
        self._fields.addRow(self.scale_label)
        typed = self.wavelengths_edit.editingFinished, self.specific_edit.editingFinished
        for signal in (*typed, self.way_box.activated, self.path_box.valueChanged, self.expected_box.valueChanged):
            signal.connect(self._rescale)
        self._rescale()

    def show_selected(self, index: int | None) -> None:
        readings = self._answer.readings if self._answer else []
        self._selected = readings[index].rotation if index is not None and index < len(readings) else None
        disable_because(self.add_button, None if self._selected else "Zero, and select a region, first.")

    def _add(self) -> None:
        if rotation := self._selected:
            kept = [point for point in self._series if point[1].degrees.shape == rotation.degrees.shape]
            self._series = [*kept, (self.known_box.value(), rotation)]
            self._rescale()

    def _reset(self) -> None:
        self._series.clear()
        self._rescale()

    def _rescale(self) -> None:
        way, self.scale, words = self.way_box.currentText(), None, SIGN
        for field in (self.path_box, self.wavelengths_edit):
            self._fields.setRowVisible(field, way in (_SUCROSE, _SPECIFIC))
        self._fields.setRowVisible(self.specific_edit, way == _SPECIFIC)
        self._fields.setRowVisible(self._known_row, way == _SERIES)
        try:
            if way == _SERIES:
                self.scale = Scale.from_series(self._series)
            elif way != _NONE:
                wavelengths_nm = _numbers(self.wavelengths_edit, "wavelength")
                if way == _SUCROSE:
                    specific = [sucrose_specific_rotation(each) for each in wavelengths_nm]
                else:
                    specific = _numbers(self.specific_edit, "specific rotation")
                self.scale = Scale.from_specific_rotation(specific, wavelengths_nm, self.path_box.value())
        except InputError as error:
            words = str(error)
        self.scale_label.setText(f"From {self.scale.description}. {SIGN}" if self.scale else words)
        self.changed.emit()


class BirefringenceControls(_ReferenceControls):
    def __init__(self, services: Services) -> None:
        super().__init__(services, "Take empty", "Take this frame, of the light without the sample, as the reference")
        self.hand_box = choice_box(ILLUMINATION, [(f"{hand.title()} circular", None) for hand in Handedness])
        self.hand_box.activated.connect(self.changed)
        self._fields.addRow("Light", self.hand_box)
        self._fields.addRow(needs := paragraph("muted"))
        needs.setText(f"{ILLUMINATION}\n{RANGE}")

    @property
    def handedness(self) -> Handedness:
        return list(Handedness)[self.hand_box.currentIndex()]


def _numbers(edit: QLineEdit, what: str) -> list[float]:
    try:
        numbers = [float(word) for word in edit.text().replace("−", "-").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 3):
        raise InputError(f"Type one {what}, or three for R, G and B, with a point for decimals.")
    return numbers
