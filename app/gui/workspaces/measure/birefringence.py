"""The panel of the birefringence experiment."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import choice_box, disable_because, paragraph, push_button, say
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.workspaces.measure.reference import ReferenceControls
from polarlab.app.gui.workspaces.measure.regions import button_row
from polarlab.app.workflows.measuring.live import MeasureAnswer
from polarlab.app.workflows.measuring.setups import BirefringenceSetup
from polarlab.processing.applications import Bands, Birefringence, Handedness, Reference
from polarlab.processing.applications.reference import SUFFIX
from polarlab.processing.applications.specimen import parse_with_uncertainty
from polarlab.processing.experiments import Photoelasticity, RegionResult
from polarlab.processing.experiments.birefringence import ILLUMINATION, RANGE, RETARDANCE, bands_in_words
from polarlab.processing.measuring import Shape

_LOGGED = "Stop the log first, so that all its rows share one calibration."
_CALIBRATED = "The calibration holds these. Reset it to type others."


class BirefringenceControls(ReferenceControls):
    plotted = RETARDANCE

    def __init__(self, services: Services) -> None:
        super().__init__(services, "empty reference", "Take empty", "the light without the sample")
        self.calibration: Bands | None = None
        self.bands_in_project: Bands | None = None
        self._bands_name = ""
        self._calibration_path: Path | None = None
        self._selected: tuple[Birefringence, Shape] | None = None
        self.hand_box = choice_box(ILLUMINATION, [(f"{hand.title()} circular", None) for hand in Handedness])
        self.hand_box.activated.connect(self.changed)
        self._fields.addRow("Light", self.hand_box)
        tip = f"The centre of each colour's band. {RANGE}"
        self.wavelengths_edit = self._add_edit("Wavelength (nm)", "One, or R G B", tip)
        tip = "Each band's standard deviation, 0.42 of its width at half height"
        self.widths_edit = self._add_edit("Band width (nm)", "Found or allowed for", tip)
        self.limit_edit = self._add_edit("At most (nm)", "Unknown", "A retardance that the part is known not to pass")
        self.thickness_edit = self._add_edit("Thickness (mm)", "6, or 6+-0.1", "The light's path through the part")
        tip = "The stress-optic coefficient in brewsters, 10⁻¹² / Pa, perhaps with its uncertainty"
        self.coefficient_edit = self._add_edit("Coefficient (Br)", "78, or 78+-2", tip)
        self._edits = {
            "wavelengths_nm": self.wavelengths_edit,
            "widths_nm": self.widths_edit,
            "max_retardance_nm": self.limit_edit,
            "thickness_mm": self.thickness_edit,
            "coefficient_br": self.coefficient_edit,
        }
        tip = "The known retardance of the plate in the selected region, perhaps with its uncertainty"
        self.plate_edit = self._add_edit("Known plate (nm)", "530, or 530+-2", tip)
        self.add_button = push_button("Add", "Calibrate the bands on the plate in the selected region", self._add)
        self.save_bands_button = push_button("Save…", "Keep the calibrated bands in a file", self._save_bands)
        load = partial(self._forget_then, self._load_bands)
        self.load_bands_button = push_button("Load…", "Use saved bands", load)
        reset = partial(self._forget_then, partial(self._calibrate, None))
        self.reset_button = push_button("Reset", "Drop the bands' calibration", reset)
        buttons = self.add_button, self.save_bands_button, self.load_bands_button, self.reset_button
        self.fault_label, self.bands_label = paragraph("warning"), paragraph("muted")
        self._fields.addRow(button_row(*buttons))
        self._fields.addRow(self.fault_label)
        self._fields.addRow(self.bands_label)
        self._fields.setRowVisible(self.fault_label, False)

    @property
    def setup(self) -> BirefringenceSetup:
        return BirefringenceSetup(
            handedness=list(Handedness)[self.hand_box.currentIndex()],
            bands=self.calibration,
            bands_name=self._bands_name,
            **{name: edit.text() for name, edit in self._edits.items()},
        )

    def restore_setup(self, setup: BirefringenceSetup) -> None:
        self.calibration, self._calibration_path, self._bands_name = setup.bands, None, setup.bands_name
        self.hand_box.setCurrentIndex(list(Handedness).index(setup.handedness))
        for name, edit in self._edits.items():
            edit.setText(getattr(setup, name))
        self.changed.emit()

    def build(self, reference: Reference, reference_name: str) -> Photoelasticity:
        experiment, faults = self.setup.build(reference, reference_name)
        self.fault_label.setText(" ".join(faults))
        self._fields.setRowVisible(self.fault_label, bool(faults))
        return experiment

    def show_answer(self, answer: MeasureAnswer | None) -> None:
        super().show_answer(answer)
        locked, missing = _LOGGED if self.is_logging else None, None if self.calibration else "There is no calibration."
        disable_because(self.save_bands_button, missing)
        disable_because(self.load_bands_button, locked)
        disable_because(self.reset_button, missing or locked)
        for edit in (self.wavelengths_edit, self.widths_edit):
            disable_because(edit, _CALIBRATED if self.calibration else None)
        if self.calibration:
            place = f"as {self._calibration_path.name}" if self._calibration_path else "in the project"
            kept = "Not saved." if self._has_unsaved_bands else f"Saved {place}."
            say(self.bands_label, f"{self.calibration.calibration_in_words} {kept}")
        else:
            say(self.bands_label, bands_in_words(found) if (found := self._solution) else f"{ILLUMINATION} {RANGE}")

        for label in (self.fault_label, self.bands_label):
            # The tabs around this panel do not pass on the height that wrapped text needs.
            label.setMinimumHeight(max(label.heightForWidth(self.width()), label.minimumHeight()))

    def show_selected(self, reading: RegionResult | None) -> None:
        self._selected = (found, reading.shape) if (found := self._solution) and reading else None
        unfit = None if self._selected else "Take the empty reference, and select a region on the plate, first."
        disable_because(self.add_button, _LOGGED if self.is_logging else unfit)

    def losses(self) -> list[str]:
        return super().losses() + ["The bands' calibration is not saved."] * self._has_unsaved_bands

    @property
    def _solution(self) -> Birefringence | None:
        found = self._answer.result.solution if self._answer and self._answer.result else None
        return found if isinstance(found, Birefringence) else None

    @property
    def _has_unsaved_bands(self) -> bool:
        return self.calibration not in (None, self.bands_in_project) and self._calibration_path is None

    def _calibrate(self, bands: Bands | None, path: Path | None = None) -> None:
        self.calibration, self._calibration_path, self._bands_name = bands, path, path.name if path else ""
        if bands:
            self.wavelengths_edit.setText(" ".join(f"{each:g}" for each in bands.wavelengths_nm))
            self.widths_edit.setText(" ".join(f"{each:g}" for each in bands.widths_nm or ()))
        self.show_answer(self._answer)
        self.changed.emit()

    def _forget_then(self, then: Callable[[], object]) -> None:
        if self._has_unsaved_bands:
            words = "The bands' calibration is not saved. Forget it?"
            confirm(self, "Forget the calibration", words, yes="Forget it", no="Keep it", on_yes=then)
        else:
            then()

    def _add(self) -> None:
        if self._selected:
            (found, shape), text, earlier = self._selected, self.plate_edit.text(), self.calibration

            def work(_: object) -> Bands:
                return found.calibrated_bands(shape, *parse_with_uncertainty(text, "plate's retardance", 1.0), earlier)

            self._services.jobs.start("Calibrating the bands", work, self._calibrate)

    def _save_bands(self) -> None:
        def note(path: Path) -> None:
            if self.calibration is bands:
                self._calibrate(bands, path)

        if bands := self.calibration:
            self._ask_to_save(bands, "Save the bands", "bands", note)

    def _load_bands(self) -> None:
        self._ask_to_load(Bands.load, "Load bands", f"Bands (*{SUFFIX})", self._calibrate)
