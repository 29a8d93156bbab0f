"""Calibrating a grating camera that has been built, and decoding its frames."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtWidgets import QLineEdit, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.task import TaskControls, main_button
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.widgets.controls import disable_because, explain, paragraph, push_button, say
from polarlab.app.gui.widgets.layouts import column, side_by_side
from polarlab.app.gui.widgets.results import labelled, lay_out_page
from polarlab.app.gui.widgets.saving import Destination, ask_for_file, ask_for_folder, ask_where_to_save, unused_path
from polarlab.app.workflows.meta.calibrate import calibrate_metasurface, calibration_summary, parse_retardances
from polarlab.app.workflows.meta.decode import DecodedFrame, decode_frames, save_decoded
from polarlab.app.workflows.meta.rehearsal import SCENE, write_rehearsal
from polarlab.app.workflows.meta.sensor_files import name_frames
from polarlab.processing.core.layout import MONO
from polarlab.processing.files.inputs import BitsNeededError, ImportPreset, SizeNeededError
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.lab.bench import BenchCalibration

_Result = TypeVar("_Result")
_HOW = (
    "Fill the field with uniform light, and take six frames: H, V, D and A through a polarizer at 0°, 90°, 45° and "
    "135°, and R and L in right and left circular light.\nPut them in one folder under those names, and click "
    "Calibrate. Rehearse does it all with simulated frames."
)


class LabPage(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services = services
        self.calibration: BenchCalibration | None = None
        self.decoded: DecodedFrame | None = None
        self._design: Design | None = None
        self._dark: Path | None = None
        self._frame: Path | None = None
        self._preset = ImportPreset()
        self.gallery, self.statement, self.report, self.design_label = Gallery(), paragraph(), paragraph(), paragraph()
        self.gallery.offer_saving(services, "decoded")
        self.statement.setContentsMargins(10, 3, 10, 0)
        explain(self.design_label, "Choose the design on the Camera page")
        self.retardance_box, self.destination = QLineEdit("90"), Destination()
        explain(self.retardance_box, "Degrees of the plate that made R and L: one value, or three from blue to red")
        self.calibrate_button = main_button("Calibrate…", "Choose the folder of the six frames", self._ask_for_frames)
        self.rehearse_button = push_button("Rehearse", "Simulate the frames, calibrate and decode", self.rehearse)
        self.open_button = push_button(
            "Open a calibration…", "Use one made earlier", lambda: self._browse("calibration", self.open_calibration)
        )
        self.decode_button = push_button(
            "Decode a frame…", "Find S0 to S3 in a sensor's frame", lambda: self._browse("frame", self.decode)
        )
        self.dark_button = push_button("", "A frame with the lens capped, at the frame's exposure", self._toggle_dark)
        self.save_button = push_button("Save…", "As numbers with their validity, or as this picture", self._ask_to_save)
        self.controls = TaskControls(services, self.calibrate_button)
        self.controls.refreshed.connect(self._refresh)
        panel = lay_out_page(self, self.statement, self.gallery.with_legends())
        options = labelled({"Design": self.design_label, "Plate, °": self.retardance_box, "Save in": self.destination})
        others = side_by_side(self.rehearse_button, self.open_button)
        panel.add_section("Calibrate", column(options, others, self.controls))
        panel.add_section("Decode", column(side_by_side(self.decode_button, self.save_button), self.dark_button))
        panel.add_section("Calibration in use", column(self.report))
        self._refresh()

    def set_design(self, name: str, design: Design | None) -> None:
        self._design = design
        self.design_label.setText(Path(name).stem if design else "")
        self._refresh()

    def losses_on_closing(self) -> list[str]:
        return self.controls.losses_on_closing()

    def open_path(self, path: Path) -> bool:
        """What is dropped on the page: a folder to calibrate from, a calibration, or a frame to decode."""
        action: Callable[[Path], None]
        if path.is_dir():
            button, action = self.calibrate_button, self.calibrate
        elif path.suffix.lower() == ".npz":
            button, action = self.open_button, self.open_calibration
        else:
            button, action = self.decode_button, self.decode
        if is_taken := button.isEnabled():
            action(path)
        return is_taken

    def calibrate(self, folder: Path, *, then_decode: Path | None = None) -> None:
        # What was stated of one camera's files must not be taken for another's.
        self._preset, self._dark = ImportPreset(), None
        design, retardances = self._design, self.retardance_box.text()
        assert design is not None
        path = unused_path(self.destination.folder, f"{Path(design.name).stem}-calibration", ".npz")

        def work(job: Job) -> BenchCalibration:
            found = calibrate_metasurface(
                design,
                folder,
                retardance_deg=90 if then_decode else parse_retardances(retardances),
                preset=self._preset,
                progress=job.report_progress,
                cancel=job.cancel,
            )
            found.save(path)
            return found

        def done(found: BenchCalibration) -> None:
            self._use(found, path)
            self.services.announce(f"Saved {path}")
            if then_decode:
                self.decode(then_decode)

        self._read("Calibrating", work, done, lambda: name_frames([folder])["H"])

    def rehearse(self) -> None:
        design = self._design
        assert design is not None
        folder = unused_path(self.destination.folder, f"{Path(design.name).stem}-rehearsal")
        self.controls.run(
            "Simulating the frames",
            lambda job: write_rehearsal(folder, design),
            lambda paths: self.calibrate(folder, then_decode=paths[SCENE]),
        )

    def open_calibration(self, path: Path) -> None:
        self.controls.run(
            f"Opening {path.name}", lambda job: BenchCalibration.load(path), lambda found: self._use(found, path)
        )

    def decode(self, path: Path) -> None:
        calibration, dark = self.calibration, self._dark
        assert calibration is not None
        self._frame = path
        self._show(None)
        self._read(
            f"Decoding {path.name}",
            lambda job: next(decode_frames(path, calibration, dark, 0, self._preset)),
            self._show,
            lambda: path,
        )

    def use_dark(self, path: Path | None) -> None:
        self._dark = path
        self._refresh()
        if self._frame:
            self.decode(self._frame)

    def save(self, path: Path) -> None:
        decoded = self.decoded
        assert decoded is not None
        self.controls.run(
            f"Saving {path.name}",
            # The file dialog has asked before replacing a file.
            lambda job: save_decoded(path, iter([decoded]), overwrite=True),
            lambda _: self.services.announce(f"Saved {path}"),
            must_finish=True,
        )

    def _read(
        self, title: str, work: Callable[[Job], _Result], done: Callable[[_Result], None], sample: Callable[[], Path]
    ) -> None:
        """Where files do not say their depth or size, the import dialog asks, and the work starts again."""

        def attempt(job: Job) -> _Result | Path:
            try:
                return work(job)
            except (BitsNeededError, SizeNeededError):
                return sample()

        def again(preset: ImportPreset) -> None:
            self._preset = preset
            self.controls.run(title, work, done)

        def finish(result: _Result | Path) -> None:
            if isinstance(result, Path):
                dialog = ImportDialog(result, self._preset.changed(layout=MONO), self.services, self.window())
                dialog.chosen.connect(again)
                dialog.open()
            else:
                done(result)

        self.controls.run(title, attempt, finish)

    def _use(self, calibration: BenchCalibration, path: Path) -> None:
        self.calibration, self._frame = calibration, None
        self.report.setText(f"{path.name}\n{calibration_summary(calibration)}")
        self._show(None)

    def _show(self, decoded: DecodedFrame | None) -> None:
        self.decoded = decoded
        self.gallery.show_sheet(decoded.sheet() if decoded else None)
        self._refresh()

    def _refresh(self) -> None:
        busy = "Wait for the work's end, or cancel it." if self.controls.job else None
        no_grating = None
        if not (self._design and self._design.grating):
            no_grating = (
                "Only a grating can be calibrated. Choose ordinary-light or ordinary-light-rgb on the Camera page."
            )
        uncalibrated = None if self.calibration else "Calibrate first, or open a calibration."
        for button, obstacle in (
            (self.calibrate_button, no_grating),
            (self.rehearse_button, no_grating),
            (self.open_button, None),
            (self.decode_button, uncalibrated),
            (self.dark_button, uncalibrated),
            (self.save_button, None if self.decoded else "Decode a frame first."),
        ):
            disable_because(button, busy or obstacle)
        self.dark_button.setText("Leave the dark frame out" if self._dark else "Subtract a dark frame…")
        if self.decoded:
            say(self.statement, f"{self.decoded.title}: {self.decoded.marks}. Marked pixels are grey.")
        else:
            say(self.statement, "")
            self.gallery.show_sheet(None, "Click Decode a frame." if self.calibration else no_grating or _HOW)
        if not self.calibration:
            self.report.setText("None yet.")

    def _browse(self, what: str, on_chosen: Callable[[Path], None]) -> None:
        ask_for_file(self, f"Open a {what}", self._frame.parent if self._frame else self.destination.folder, on_chosen)

    def _toggle_dark(self) -> None:
        if self._dark:
            self.use_dark(None)
        else:
            self._browse("dark frame", self.use_dark)

    def _ask_for_frames(self) -> None:
        ask_for_folder(self, "The folder of the six frames", self.destination.folder, self.calibrate)

    def _ask_to_save(self) -> None:
        assert self._frame is not None
        suggestion = unused_path(self.destination.folder, f"{self._frame.stem}-stokes", ".h5")
        ask_where_to_save(self, "Save as .h5, .npz, .mat, .exr, .ome.tif or .png", suggestion, self.save)
