"""The Measure workspace: regions on the live picture, their numbers, and the experiments built on them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFileDialog, QHBoxLayout, QLineEdit, QToolBar, QVBoxLayout, QWidget

from polarlab.app.gui.live.legends import LegendStrip
from polarlab.app.gui.live.sources import SourcePicker
from polarlab.app.gui.measure.canvas import MeasureCanvas
from polarlab.app.gui.measure.experiments import BirefringenceControls, RotationControls, say
from polarlab.app.gui.measure.readouts import Plots, RegionTable
from polarlab.app.gui.widgets import (
    SidePanel,
    action,
    choice_box,
    disable_because,
    explain,
    file_dialog,
    form,
    number_box,
    paragraph,
    plain_label,
    push_button,
    row,
    spacer,
)
from polarlab.app.gui.workspace import Services, Workspace
from polarlab.app.workflows.live import DisplaySettings, LiveState, Phase
from polarlab.app.workflows.measure_worker import MeasureWorker
from polarlab.app.workflows.measuring.live import Answer, Kind, Request, Show
from polarlab.app.workflows.places import default_output_folder
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.layout import MONO

_NO_SOURCE = "Choose a source, or open a file."
_LOCKED = "Stop the log first, so that each name keeps to one region."


class MeasureWorkspace(Workspace):
    title = "Measure"
    _answered = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.answer: Answer | None = None
        self._request: Request | None = None
        self._picker: SourcePicker | None = None
        self._may_change_source: Callable[[], bool] = lambda: True
        self._worker = MeasureWorker(self._answered.emit)
        self.canvas, self.legends, self.table, self.plots = MeasureCanvas(), LegendStrip(), RegionTable(), Plots()
        self.rotation, self.birefringence = RotationControls(services), BirefringenceControls(services)
        self._lay_out()
        self.setFocusProxy(self.canvas)
        self.menus = {"&File": [self.open_action, self.log_action]}
        self.canvas.show_picture(None, _NO_SOURCE)
        self._show_selection()
        self._show_answer()

        self._answered.connect(self._show_answer, Qt.ConnectionType.QueuedConnection)
        boxes = self.show_box.activated, self.colour_box.activated, self.strokes_box.toggled
        numbers = self.angle_box.valueChanged, self.average_box.valueChanged
        for signal in (*boxes, *numbers, self.canvas.edited, self.rotation.changed, self.birefringence.changed):
            signal.connect(self._ask)
        self.canvas.chosen.connect(self._show_selection)
        self.table.picked.connect(lambda index: self.canvas.select(index if index < len(self.canvas.figures) else None))
        self.name_edit.editingFinished.connect(self._rename)
        self.tool_box.activated.connect(lambda: setattr(self.canvas, "tool", Kind(self.tool_box.currentText())))
        services.feed.arrived.connect(self._offer_frame)

    @property
    def is_filled(self) -> bool:
        """Whether what was last asked for is on screen, or has failed with a message."""
        return self.answer is not None and self.answer.request is self._request

    def share_sources(self, picker: SourcePicker, may_change_source: Callable[[], bool]) -> None:
        """Offer the Live workspace's sources here too."""

        def follow() -> None:
            self.source_box.setCurrentIndex(picker.currentIndex())

        def choose(index: int) -> None:
            if may_change_source():
                picker.activated.emit(index)
            follow()

        self._picker, self._may_change_source = picker, may_change_source
        self.source_box.setModel(picker.model())
        self.source_box.activated.connect(choose)
        picker.currentIndexChanged.connect(follow)
        follow()

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if not self.isVisible() or self._picker is None:
            return False
        if self._may_change_source():
            self._picker.open_paths(paths)
        return True

    def make_room(self, wanted: bool) -> None:
        self._panel.setVisible(not wanted)

    def shut_down(self) -> None:
        self._worker.close()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._ask()
        return super().event(event)

    def _tool_bar(self) -> QToolBar:
        bar = QToolBar(iconSize=QSize(16, 16), toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.source_box = choice_box("The camera or files to measure. The Live workspace shows the same.")
        self.source_box.setPlaceholderText("Choose a source")
        self.source_box.setFixedWidth(250)
        bar.addWidget(self.source_box)
        self.open_action = action(bar, "&Open…", "Ctrl+O", "Open frames or a recording", self._browse, icon="open")
        self.pause_action = action(bar, "Pause", "Space", "Hold the frame, or go on", self._pause_or_resume)
        bar.addSeparator()
        self.show_box = choice_box("What the picture shows", [(show.value, None) for show in Show])
        self.angle_box = number_box("The virtual polarizer's angle, counter-clockwise from image right", "°", 1, 5)
        self.angle_box.setRange(0, 180)
        self.angle_box.setWrapping(True)
        self.angle_box.setSizePolicy(self.show_box.sizePolicy())
        self.colour_box = choice_box("The colour of the picture and plots", (("Red", 0), ("Green", 1), ("Blue", 2)))
        self.colour_box.setCurrentIndex(1)
        self.strokes_box = QCheckBox("Strokes")
        explain(self.strokes_box, "Draw AoP as strokes, longer where DoLP is higher")
        for widget in (self.show_box, self.angle_box, self.colour_box, self.strokes_box, spacer()):
            bar.addWidget(widget)
        tip = "Write every measurement to a CSV file, or stop"
        self.log_action = action(bar, "&Log to CSV…", "Ctrl+L", tip, self._start_or_stop_log, icon="record")
        return bar

    def _lay_out(self) -> None:
        self.tool_box = choice_box("What a drag on the picture draws", [(kind.value, None) for kind in Kind])
        self.name_edit = QLineEdit(maxLength=40)
        explain(self.name_edit, "The selected region's name")
        self.delete_button = push_button("Delete", "Delete the selected region (Del)", self.canvas.delete_selected)
        action(self, "Delete the region", "Del", "Delete the selected region", self.canvas.delete_selected)
        self.average_box = number_box("Measure the mean of this many frames. Keep the scene still.")
        self.average_box.setRange(1, 64)
        regions = QWidget()
        fields = form(regions)
        fields.addRow("Draw", self.tool_box)
        fields.addRow("Name", row(self.name_edit, self.delete_button))
        fields.addRow("Average frames", self.average_box)
        self._panel = SidePanel(300, set())
        for title, part in (("Regions", regions), ("Optical rotation", self.rotation)):
            self._panel.add_section(title, part)
        self._panel.add_section("Birefringence", self.birefringence)

        self.status, self.caution, self.log_label = paragraph("muted"), paragraph("warning"), plain_label(role="muted")
        explain(self.legends, "Intensities have the sensor's white at 1. Angles run counter-clockwise from the right.")
        beside = QVBoxLayout()
        beside.setContentsMargins(0, 0, 6, 0)
        for widget in (self.status, self.caution, self.log_label):
            beside.addWidget(widget)
        beside.addStretch(1)
        beside.addWidget(self.legends)
        self.key_label = paragraph("muted")
        beside.addWidget(self.key_label)
        beside.addWidget(self.plots)
        holder = QWidget()
        holder.setLayout(beside)
        holder.setFixedWidth(350)
        upper = QHBoxLayout()
        upper.addWidget(self.canvas, 1)
        upper.addWidget(holder)
        self.table.setFixedHeight(190)
        middle = QVBoxLayout()
        middle.addLayout(upper, 1)
        middle.addWidget(self.table)
        body = QHBoxLayout()
        body.addLayout(middle, 1)
        body.addWidget(self._panel)
        whole = QVBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(4)
        whole.addWidget(self._tool_bar())
        whole.addLayout(body, 1)

    def _browse(self) -> None:
        if self._picker and self._may_change_source():
            self._picker.browse(folder=False)

    def _pause_or_resume(self) -> None:
        session, is_running = self.services.session, self.services.feed.state.phase in (Phase.STREAMING, Phase.PLAYING)
        (session.pause if is_running else session.resume)()

    def _offer_frame(self, state: LiveState, previous: LiveState) -> None:
        self._worker.offer(state)
        is_held = state.phase in (Phase.PAUSED, Phase.STILL)
        self.pause_action.setText("Play" if is_held else "Pause")
        if state.source is not previous.source:
            self.plots.clear_history()

    def _ask(self) -> None:
        show = Show(self.show_box.currentText())
        self.angle_box.setEnabled(show is Show.POLARIZER)
        self._request = None
        if self.isVisible() or self._worker.log:
            self._request = Request(
                figures=tuple(self.canvas.figures),
                show=show,
                colour=self.colour_box.currentData(),
                polarizer_deg=self.angle_box.value(),
                has_strokes=self.strokes_box.isChecked(),
                averaged_frames=round(self.average_box.value()),
                zero=self.rotation.reference,
                expected_deg=self.rotation.expected_box.value(),
                scale=self.rotation.scale,
                empty=self.birefringence.reference,
                handedness=self.birefringence.handedness,
            )
        self._worker.ask(self._request)

    def _show_answer(self) -> None:
        self.answer, errors = self._worker.take()
        for error in errors:
            self.services.banner.show_error(error)
        answer, log = self.answer, self._worker.log
        self.log_action.setText("Stop the &log" if log else "&Log to CSV…")
        say(self.log_label, f"Logging: {log.rows} rows written" if log else "")
        if self.canvas.is_locked != bool(log):
            self.canvas.is_locked = bool(log)
            self._show_selection()
        self.plots.show_answer(answer)
        self.table.show_readings(answer.readings if answer else ())
        self.rotation.show_answer(answer)
        self.rotation.show_selected(self.canvas.selected)
        self.birefringence.show_answer(answer)
        picture = answer.picture if answer else None
        self.canvas.show_picture(picture, " ".join(answer.cautions) if answer else _NO_SOURCE)
        self.legends.describe((), DisplaySettings(mark_invalid=not (picture and picture.key)), MONO)
        self.legends.legends = {picture.title: picture.legend} if picture else {}
        self.legends.update()
        say(self.key_label, picture.key if picture else "")
        say(self.status, answer.statement if answer else "")
        say(self.caution, " ".join(answer.cautions) if answer else "")
        self.colour_box.setEnabled(not (answer and answer.frame and answer.frame.layout.colours == 1))

    def _show_selection(self) -> None:
        index = self.canvas.selected
        self.name_edit.setText("" if index is None else self.canvas.figures[index].name)
        for control in (self.name_edit, self.delete_button):
            disable_because(control, _LOCKED if self.canvas.is_locked else "Select a region." * (index is None))
        self.plots.select(index)
        self.rotation.show_selected(index)

    def _rename(self) -> None:
        index, figures, name = self.canvas.selected, self.canvas.figures, self.name_edit.text().strip()
        if index is not None and name and name != figures[index].name:
            if any(figure.name == name for figure in figures):
                self.services.banner.show_error(InputError(f"A region is already named {name}. Choose another name."))
            else:
                figures[index] = replace(figures[index], name=name)
                self.canvas.update()
                self._ask()
        self._show_selection()

    def _start_or_stop_log(self) -> None:
        if self._worker.log:
            self._worker.stop_log()
            self._show_answer()
        elif not self.canvas.figures:
            self.services.banner.show_error(InputError("There is nothing to log. Draw a region first."))
        else:
            dialog = file_dialog(self, "Log measurements", default_output_folder(), QFileDialog.FileMode.AnyFile)
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            dialog.setDefaultSuffix("csv")
            dialog.selectFile(f"measurements {datetime.now().astimezone():%Y-%m-%d %H-%M-%S}.csv")
            dialog.fileSelected.connect(self._start_log)
            dialog.open()

    def _start_log(self, name: str) -> None:
        try:
            # The dialog has asked before replacing a file.
            self._worker.start_log(Path(name), overwrite=True)
        except PolarlabError as error:
            self.services.banner.show_error(error)
        self._ask()
        self._show_answer()
