"""What the experiments' panels share: taking, keeping and loading a reference."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import ClassVar, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, explain, paragraph, push_button
from polarlab.app.gui.widgets.layouts import form
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.saving import ask_for_file, ask_where_to_save, unused_path
from polarlab.app.gui.workspaces.measure.regions import button_row
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureAnswer, reference_from
from polarlab.app.workflows.measuring.sources import FrameReader
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.applications import Bands
from polarlab.processing.applications.reference import SUFFIX, Reference
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.words import counted
from polarlab.processing.experiments import Column, Experiment, RegionResult
from polarlab.processing.experiments.experiment import raw_frame
from polarlab.processing.experiments.table import frames_in_words
from polarlab.processing.files.inputs import ImportPreset

_Kept = TypeVar("_Kept", Reference, Bands)
_LOAD_TIP = "Use a saved reference, or the mean of a raw file that is read like the one that is open"
_LOGGED = "Stop the log first, so that all its rows count from one reference."


class ReferenceControls(QWidget):
    """A reference serves the source on which it was taken or loaded, and others only once the operator says so."""

    plotted: ClassVar[Column]
    """What the time plot shows once there is a reference."""
    changed = Signal()
    """Emit it whenever `build` would give another experiment."""
    referenced = Signal()
    """A reference has been taken or loaded."""

    def __init__(self, services: Services, name: str, take: str, subject: str) -> None:
        """`name` is what the reference is called, `take` its button's words, and `subject` what it is a frame of."""
        super().__init__()
        self.reference: Reference | None = None
        self.in_project: Reference | None = None
        """The one that the open project holds."""
        self.is_logging = False
        self._services, self._name = services, name
        self._advice = f"No reference yet. Show the camera {subject}, and press {take}, or load a file of it."
        self._answer: MeasureAnswer | None = None
        self._origin = self._label = ""
        self._field: FieldOfView | None = None
        self._serves: list[str] = []
        self._experiment: Experiment | None = None
        self._path: Path | None = None
        self._folder = default_output_folder()
        self.take_button = push_button(take, f"Take this frame, of {subject}, as the reference", self._take)
        self.save_button = push_button("Save…", "Keep the reference in a file", self._save)
        self.load_button = push_button("Load…", _LOAD_TIP, lambda: self._discard("Replace", self._load))
        clear = partial(self._use, None)
        self.clear_button = push_button("Clear", "Drop the reference", lambda: self._discard("Clear", clear))
        tip = "Only if the camera, the light and the cell stood just as they did for the reference"
        self.adopt_button = push_button("Use it here too", tip, self._adopt)
        self.state_label = paragraph("muted")
        self._fields = form(self)
        self._fields.setContentsMargins(0, 6, 0, 0)
        self._fields.addRow(button_row(self.take_button, self.save_button, self.load_button, self.clear_button))
        self._fields.addRow(self.state_label)
        self._fields.addRow(self.adopt_button)
        self.changed.connect(self._forget_experiment)

    def build(self, reference: Reference, reference_name: str) -> Experiment:
        """The experiment that the panel's settings describe."""
        raise NotImplementedError

    @property
    def experiment(self) -> Experiment:
        """Plain regions, until there is a reference for this source. It is kept, with all that it has worked out."""
        if self._experiment is None:
            reference = None if self.is_foreign else self.reference
            self._experiment = self.build(reference, self.reference_name) if reference else Experiment()
        return self._experiment

    @property
    def reference_name(self) -> str:
        return self._path.name if self._path else self._label

    def restore(self, reference: Reference | None, name: str, owner: str) -> None:
        """It belongs to `owner`, until it is told to `serve` the source."""
        self.reference, self._path, self._label, self._serves = reference, None, name, [owner]
        self._origin = f"It is {name}."
        self.changed.emit()

    def serve(self) -> None:
        self._serves = [self._source]
        self.changed.emit()

    def show_source(self, field: FieldOfView) -> None:
        self._field = field
        self._forget_experiment()

    def show_answer(self, answer: MeasureAnswer | None) -> None:
        self._answer, frame = answer, answer.frame if answer else None
        locked = _LOGGED if self.is_logging else None
        missing = None if self.reference else "There is no reference."
        disable_because(self.take_button, "Choose a source first." if frame is None else locked)
        disable_because(self.load_button, locked)
        disable_because(self.save_button, missing)
        disable_because(self.clear_button, missing or locked)
        try:
            mismatch = self.reference.mismatch(raw_frame(frame)) if self.reference and frame else None
        except InputError as error:
            mismatch = str(error)
        is_offered = self.is_foreign and frame is not None and not mismatch
        self._fields.setRowVisible(self.adopt_button, is_offered)
        if is_offered:
            mismatch = f"The reference belongs to {Path(self._serves[0]).name}, and is not applied here."
        place = f"as {self._path.name}" if self._path else "in the project"
        kept = "Not saved." if self._is_unsaved else f"Saved {place}."
        in_use = f"The reference is in use. {self._origin} {kept}".replace("  ", " ")
        self.state_label.setText(mismatch or (in_use if self.reference else self._advice))
        if (look := f"color: {theme.WARNING}" if mismatch else "") != self.state_label.styleSheet():
            self.state_label.setStyleSheet(look)

    def show_selected(self, reading: RegionResult | None) -> None:
        """The reading that the operator has selected, for a panel that takes values from one."""

    def losses(self) -> list[str]:
        return [f"The {self._name} is not saved."] * self._is_unsaved

    @property
    def _source(self) -> str:
        return self._field.source if self._field else ""

    @property
    def is_foreign(self) -> bool:
        return self.reference is not None and bool(self._serves) and self._source not in self._serves

    def _forget_experiment(self) -> None:
        self._experiment = None
        if self.reference and self._field and not self._serves:
            # It was loaded before anything was open.
            self._serves.append(self._source)

    def _adopt(self) -> None:
        self._serves.append(self._source)
        self.show_answer(self._answer)
        self.changed.emit()

    @property
    def _is_unsaved(self) -> bool:
        return self.reference not in (None, self.in_project) and self._path is None

    def _discard(self, verb: str, then: Callable[[], object]) -> None:
        if self._is_unsaved:
            words = f"The {self._name} is not saved. {verb} it?"
            confirm(self, f"{verb} the reference", words, yes=verb, no="Keep it", on_yes=then)
        else:
            then()

    def _use(self, reference: Reference | None, path: Path | None = None, taken: MeasureAnswer | None = None) -> None:
        self.reference, self._path, self._origin = reference, path, ""
        field = taken.field_of_view if taken else self._field
        self._serves = [field.source] if field else []
        if taken:
            frames = counted(taken.averaged_frames, "frame")
            self._origin = f"Taken at {datetime.now().astimezone():%H:%M:%S}, from {frames}."
            self._label = f"{taken.origin.source}, frames {frames_in_words(taken.origin.frames)}"
        self._forget_experiment()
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
        self._discard("Replace", partial(self._use, reference, None, self._answer))

    def _save(self) -> None:
        def note(path: Path) -> None:
            if self.reference is reference:
                self._path = path
                self.show_answer(self._answer)

        if reference := self.reference:
            self._ask_to_save(reference, "Save the reference", self._name.replace(" ", "-"), note)

    def _load(self) -> None:
        played = self._services.feed.state.shown
        if played and self._folder == default_output_folder():
            self._folder = played.path.parent
        reader = FrameReader((played and played.preset) or ImportPreset(), self._services.session.calibration_choice)
        self._ask_to_load(reader.reference, "Load a reference", "References and raw frames (*)", self._use)

    def _ask_to_save(self, kept: Reference | Bands, title: str, stem: str, on_saved: Callable[[Path], None]) -> None:
        def write(path: Path) -> None:
            self._folder, save = path.parent, partial(kept.save, path, overwrite=True)
            self._services.jobs.start("Saving", lambda _: save(), lambda _: on_saved(path), must_finish=True)

        ask_where_to_save(self, title, unused_path(self._folder, stem, SUFFIX), write)

    def _ask_to_load(
        self, load: Callable[[Path], _Kept], title: str, kinds: str, on_loaded: Callable[[_Kept, Path], None]
    ) -> None:
        def read(path: Path) -> None:
            self._folder = path.parent
            self._services.jobs.start("Opening", lambda _: load(path), lambda found: on_loaded(found, path))

        ask_for_file(self, title, self._folder, read, kinds)

    def _add_edit(self, label: str, example: str, tip: str) -> QLineEdit:
        edit = QLineEdit(placeholderText=example)
        explain(edit, tip)
        edit.editingFinished.connect(self._edited)
        self._fields.addRow(label, edit)
        return edit

    def _edited(self) -> None:
        self.changed.emit()
