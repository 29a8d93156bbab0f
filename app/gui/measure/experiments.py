"""The controls of the two experiments that compare frames with a reference."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.questions import confirm
from polarlab.app.gui.saving import ask_where_to_save, unused_path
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
from polarlab.app.gui.words import counted
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.measuring.live import Answer, reference_from
from polarlab.app.workflows.places import default_output_folder
from polarlab.processing.applications.reference import SUFFIX, Reference
from polarlab.processing.applications.retardance import ILLUMINATION, RANGE, Handedness
from polarlab.processing.applications.rotation import SIGN, WRAP, Rotation, Scale, sucrose_specific_rotation
from polarlab.processing.errors import InputError, PolarlabError

_NONE, _SUCROSE, _SPECIFIC, _SERIES = "None", "Sucrose", "Specific rotation", "Series"
_LOGGED = "Stop the log first, so that all its rows count from one reference."


class _ReferenceControls(QWidget):
    changed = Signal()

    referenced = Signal()
    """A reference has been taken or loaded."""

    def __init__(self, services: Services, name: str, take: str, subject: str) -> None:
        """`name` is what the reference is called, `take` its button's words, and `subject` what it is a frame of."""
        super().__init__()
        self.reference: Reference | None = None
        self.is_logging = False
        self._services, self._name = services, name
        self._advice = f"No reference yet. Show the camera {subject}, and press {take}."
        self._answer: Answer | None = None
        self._origin = ""
        self._path: Path | None = None
        self._folder = default_output_folder()
        self.take_button = push_button(take, f"Take this frame, of {subject}, as the reference", self._take)
        self.save_button = push_button("Save…", "Keep the reference in a file", self._save)
        self.load_button = push_button("Load…", "Use a saved reference", lambda: self._discard("Replace", self._load))
        clear = partial(self._use, None)
        self.clear_button = push_button("Clear", "Drop the reference", lambda: self._discard("Clear", clear))
        buttons = self.take_button, self.save_button, self.load_button, self.clear_button
        for button in buttons:
            button.setStyleSheet("padding: 3px 4px; min-width: 0;")
        self.state_label = paragraph("muted")
        self._fields = form(self)
        self._fields.setContentsMargins(0, 6, 0, 0)
        self._fields.addRow(row(*buttons))
        self._fields.addRow(self.state_label)

    def show_answer(self, answer: Answer | None) -> None:
        self._answer, frame = answer, answer.frame if answer else None
        locked = _LOGGED if self.is_logging and self.reference else None
        missing = None if self.reference else "There is no reference."
        disable_because(self.take_button, "Choose a source first." if frame is None else locked)
        disable_because(self.load_button, locked)
        disable_because(self.save_button, missing)
        disable_because(self.clear_button, missing or locked)
        mismatch = self.reference.mismatch(frame) if self.reference and frame else None
        kept = f"Saved as {self._path.name}." if self._path else "Not saved."
        in_use = f"The reference is in use. {self._origin} {kept}".replace("  ", " ")
        self.state_label.setText(mismatch or (in_use if self.reference else self._advice))
        if (look := f"color: {theme.WARNING}" if mismatch else "") != self.state_label.styleSheet():
            self.state_label.setStyleSheet(look)

    def losses(self) -> list[str]:
        return [f"The {self._name} is not saved."] * self._is_unsaved

    @property
    def _is_unsaved(self) -> bool:
        return self.reference is not None and self._path is None

    def _discard(self, verb: str, then: Callable[[], object]) -> None:
        if self._is_unsaved:
            words = f"The {self._name} is not saved. {verb} it?"
            confirm(self, f"{verb} the reference", words, yes=verb, no="Keep it", on_yes=then)
        else:
            then()

    def _use(self, reference: Reference | None, path: Path | None = None, origin: str = "") -> None:
        self.reference, self._path, self._origin = reference, path, origin
        self.show_answer(self._answer)
        if reference:
            self.referenced.emit()
        self.changed.emit()

    def _take(self) -> None:
        """The frame is the one on screen at the click, however long a question stays open."""
        try:
            reference = reference_from(self._answer)
        except PolarlabError as error:
            self._services.banner.show_error(error)
            return
        frames = counted(self._answer.averaged_frames if self._answer else 1, "frame")
        origin = f"Taken at {datetime.now().astimezone():%H:%M:%S}, from {frames}."
        self._discard("Replace", partial(self._use, reference, None, origin))

    def _save(self) -> None:
        if reference := self.reference:
            suggestion = unused_path(self._folder, self._name.replace(" ", "-"), SUFFIX)
            ask_where_to_save(self, "Save the reference", suggestion, partial(self._write, reference))

    def _write(self, reference: Reference, path: Path) -> None:
        def note(_: object) -> None:
            if self.reference is reference:
                self._path = path
                self.show_answer(self._answer)

        self._folder = path.parent
        self._services.jobs.start("Saving", lambda _: reference.save(path, overwrite=True), note, must_finish=True)

    def _load(self) -> None:
        def read(name: str) -> None:
            path = Path(name)
            self._folder = path.parent
            self._services.jobs.start("Opening", lambda _: Reference.load(path), lambda found: self._use(found, path))

        dialog = file_dialog(self, "Load a reference", self._folder, QFileDialog.FileMode.ExistingFile)
        dialog.setNameFilter(f"References (*{SUFFIX})")
        dialog.fileSelected.connect(read)
        dialog.open()


class RotationControls(_ReferenceControls):
    def __init__(self, services: Services) -> None:
        super().__init__(services, "zero reference", "Zero", "the solvent alone")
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
        self.wavelengths_edit = QLineEdit(placeholderText="One, or R G B")
        explain(self.wavelengths_edit, "The light's wavelength in nm, or that of each colour")
        self.specific_edit = QLineEdit(placeholderText="° mL/(g dm)")
        explain(self.specific_edit, "The specific rotation at each wavelength")
        self.known_box = number_box("The concentration in the selected region", " g/mL", 4, 0.05)
        self.add_button = push_button("Add", "Add the selected region's rotation to the series", self._add)
        self.reset_button = push_button("Reset", "Empty the series", self._ask_to_reset)
        self._known_row = row(self.known_box, self.add_button, self.reset_button)
        self.scale_label = paragraph("muted")
        self._fields.addRow("Expected", self.expected_box)
        self._fields.addRow("Concentration", self.way_box)
        self._fields.addRow("Path", self.path_box)
        self._fields.addRow("Wavelength (nm)", self.wavelengths_edit)
        self._fields.addRow("Specific rotation", self.specific_edit)
        self._fields.addRow(self._known_row)
        self._fields.addRow(self.scale_label)
        typed = self.wavelengths_edit.editingFinished, self.specific_edit.editingFinished
        for signal in (*typed, self.way_box.activated, self.path_box.valueChanged, self.expected_box.valueChanged):
            signal.connect(self._rescale)
        self._rescale()

    def losses(self) -> list[str]:
        return super().losses() + ["The series of known solutions will be forgotten."] * bool(self._series)

    def show_selected(self, index: int | None) -> None:
        readings = self._answer.readings if self._answer else []
        self._selected = readings[index].rotation if index is not None and index < len(readings) else None
        disable_because(self.add_button, None if self._selected else "Zero, and select a region, first.")

    def _add(self) -> None:
        if rotation := self._selected:
            kept = [point for point in self._series if point[1].degrees.shape == rotation.degrees.shape]
            self._series = [*kept, (self.known_box.value(), rotation)]
            self._rescale()

    def _ask_to_reset(self) -> None:
        words = f"Forget the series, with its {counted(len(self._series), 'solution')}?"
        confirm(self, "Reset the series", words, yes="Forget it", no="Keep it", on_yes=self._reset)

    def _reset(self) -> None:
        self._series.clear()
        self._rescale()

    def _rescale(self) -> None:
        way, self.scale, words = self.way_box.currentText(), None, SIGN
        for field in (self.path_box, self.wavelengths_edit):
            self._fields.setRowVisible(field, way in (_SUCROSE, _SPECIFIC))
        disable_because(self.reset_button, None if self._series else "The series is empty.")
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
        super().__init__(services, "empty reference", "Take empty", "the light without the sample")
        self.hand_box = choice_box(ILLUMINATION, [(f"{hand.title()} circular", None) for hand in Handedness])
        self.hand_box.activated.connect(self.changed)
        self._fields.addRow("Light", self.hand_box)
        self._fields.addRow(needs := paragraph("muted"))
        needs.setText(f"{ILLUMINATION}\n\n{RANGE}")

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
