"""The panel of the optical rotation experiment."""

from pathlib import Path

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import choice_box, disable_because, number_box, paragraph, push_button
from polarlab.app.gui.widgets.layouts import row
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.workspaces.measure.reference import ReferenceControls
from polarlab.app.workflows.measuring.live import FieldOfView
from polarlab.app.workflows.measuring.setups import KnownSolution, RotationSetup, ScaleKind
from polarlab.processing.applications.concentration import Scale
from polarlab.processing.applications.reference import Reference
from polarlab.processing.applications.rotation import SIGN, WRAP, Rotation
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import counted
from polarlab.processing.experiments import OpticalRotation, RegionResult
from polarlab.processing.experiments.rotation import ROTATION, series_rotation

_, _SUCROSE, _SPECIFIC, _SERIES = ScaleKind


class RotationControls(ReferenceControls):
    plotted = ROTATION

    def __init__(self, services: Services) -> None:
        super().__init__(services, "zero reference", "Zero", "the solvent alone")
        self.scale: Scale | None = None
        self.series_in_project: tuple[KnownSolution, ...] = ()
        self._series: list[KnownSolution] = []
        self._series_serves: list[str] = []
        self._selected: Rotation | None = None
        self.expected_box = number_box(WRAP, "°")
        self.expected_box.setRange(-720, 720)
        ways = [(way.value, None) for way in ScaleKind]
        self.way_box = choice_box("How rotation is turned into concentration", ways)
        self.path_box = number_box("The light's path through the solution: 100 mm is 1 dm", " dm", 3, 0.1)
        self.path_box.setRange(0.001, 100)
        self.path_box.setValue(1)
        self.path_uncertainty_box = number_box("The path's standard uncertainty, in dm", "", 3, 0.001)
        self.path_uncertainty_box.setPrefix("± ")
        self._path_row = row(self.path_box, self.path_uncertainty_box)
        self.known_box = number_box("The concentration in the selected region", " g/mL", 4, 0.05)
        self.add_button = push_button("Add", "Add the selected region's rotation to the series", self._add)
        self.reset_button = push_button("Reset", "Empty the series", self._ask_to_reset)
        self._known_row = row(self.known_box, self.add_button, self.reset_button)
        tip = "Only if the cell and the light are those of the series"
        self.adopt_series_button = push_button("Use the series here too", tip, self.adopt_series)
        self.scale_label = paragraph("muted")
        self._fields.addRow("Expected", self.expected_box)
        self._fields.addRow("Concentration", self.way_box)
        self._fields.addRow("Path", self._path_row)
        tip = "The light's wavelength in nm, or that of each colour"
        self.wavelengths_edit = self._add_edit("Wavelength (nm)", "One, or R G B", tip)
        tip = "The specific rotation at each wavelength"
        self.specific_edit = self._add_edit("Specific rotation", "° mL/(g dm)", tip)
        self._fields.addRow(self._known_row)
        self._fields.addRow(self.scale_label)
        self._fields.addRow(self.adopt_series_button)
        boxes = self.path_box, self.path_uncertainty_box, self.expected_box
        for signal in (self.way_box.activated, *(box.valueChanged for box in boxes)):
            signal.connect(self._edited)
        self._edited()

    @property
    def setup(self) -> RotationSetup:
        return RotationSetup(
            expected_deg=self.expected_box.value(),
            concentration=ScaleKind(self.way_box.currentText()),
            path_dm=self.path_box.value(),
            path_uncertainty_dm=self.path_uncertainty_box.value(),
            wavelengths_nm=self.wavelengths_edit.text(),
            specific_rotation=self.specific_edit.text(),
            series=tuple(self._series),
        )

    def restore_setup(self, setup: RotationSetup, owner: str) -> None:
        """Its series belongs to `owner`, until it is adopted."""
        self._series, self._series_serves = list(setup.series), [owner] * bool(setup.series)
        self.way_box.setCurrentText(setup.concentration)
        self.expected_box.setValue(setup.expected_deg)
        self.path_box.setValue(setup.path_dm)
        self.path_uncertainty_box.setValue(setup.path_uncertainty_dm)
        self.wavelengths_edit.setText(setup.wavelengths_nm)
        self.specific_edit.setText(setup.specific_rotation)
        self._edited()

    def build(self, reference: Reference, reference_name: str) -> OpticalRotation:
        return OpticalRotation(reference, self.scale, self.expected_box.value(), reference_name=reference_name)

    def show_source(self, field: FieldOfView) -> None:
        super().show_source(field)
        self._update_scale()

    def losses(self) -> list[str]:
        is_unsaved = tuple(self._series) not in ((), self.series_in_project)
        return super().losses() + ["The series of known solutions will be forgotten."] * is_unsaved

    def show_selected(self, reading: RegionResult | None) -> None:
        self._selected = series_rotation(reading) if reading and isinstance(reading.detail, Rotation) else None
        unfit = None if self._selected else "Zero, and select a region, first."
        disable_because(self.add_button, "Use the series here, or reset it." if self.is_series_foreign else unfit)

    @property
    def is_series_foreign(self) -> bool:
        return bool(self._series) and self._source not in self._series_serves

    def _adopt(self) -> None:
        """A series goes with the reference that it was measured against."""
        if set(self._series_serves) & set(self._serves):
            self.adopt_series()
        super()._adopt()

    def adopt_series(self) -> None:
        self._series_serves.append(self._source)
        self._edited()

    def _add(self) -> None:
        if rotation := self._selected:
            kept = [point for point in self._series if len(point.degrees) == rotation.colours]
            self._series = [*kept, KnownSolution.of(self.known_box.value(), rotation)]
            self._series_serves.append(self._source)
            self._edited()

    def _ask_to_reset(self) -> None:
        words = f"Forget the series, with its {counted(len(self._series), 'solution')}?"
        confirm(self, "Reset the series", words, yes="Forget it", no="Keep it", on_yes=self._reset)

    def _reset(self) -> None:
        self._series, self._series_serves = [], []
        self._edited()

    def _edited(self) -> None:
        self._update_scale()
        super()._edited()

    def _update_scale(self) -> None:
        way, self.scale, words = self.way_box.currentText(), None, SIGN
        self._fields.setRowVisible(self._path_row, way in (_SUCROSE, _SPECIFIC))
        self._fields.setRowVisible(self.wavelengths_edit, way in (_SUCROSE, _SPECIFIC))
        disable_because(self.reset_button, None if self._series else "The series is empty.")
        self._fields.setRowVisible(self.specific_edit, way == _SPECIFIC)
        self._fields.setRowVisible(self._known_row, way == _SERIES)
        self._fields.setRowVisible(self.adopt_series_button, way == _SERIES and self.is_series_foreign)
        try:
            if way == _SERIES and self.is_series_foreign:
                words = f"The series belongs to {Path(self._series_serves[0]).name}, and is not applied here."
            else:
                self.scale = self.setup.scale()
        except InputError as error:
            words = str(error)
        self.scale_label.setText(f"From {self.scale.description}. {SIGN}" if self.scale else words)
