"""The source picker: cameras, files and folders."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import Field
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog

from polarlab.app.gui.import_dialog import ImportDialog
from polarlab.app.gui.jobs import Job
from polarlab.app.gui.settings import Remembered
from polarlab.app.gui.widgets import explain, file_dialog, guard_wheel
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.live import available_sources, replay_source
from polarlab.app.workflows.opening import Opened, Question, open_files
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.files.reading import FRAME_SUFFIXES, read_frame
from polarlab.processing.layout import Layout


class _Remembered(Remembered):
    camera: str | None = None
    paths: list[Path] = Field(default_factory=list)
    """The files last opened. They are the source when `camera` is None."""
    layout: str | None = None
    bits: int | None = None


class SourcePicker(QComboBox):
    opened = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.asks = True
        """Whether a file that does not describe itself brings up a dialog, rather than an error."""
        self._services = services
        self._remembered = services.settings.section("source", _Remembered)
        self._cameras = available_sources()
        self._reading: Job | None = None
        self._open_index = -1
        self.setFixedWidth(232)
        self.setPlaceholderText("Choose a source")
        self.addItems([camera.name for camera in self._cameras])
        self._list_files()
        self.activated.connect(self._open_entry)
        explain(self, "The camera or files on screen. Choose a camera again to reconnect it.")
        guard_wheel(self)

    @property
    def is_reading(self) -> bool:
        return self._reading in self._services.jobs.running

    @property
    def has_stated_files(self) -> bool:
        """Whether files are open whose layout or depth came from the operator."""
        return self._open_index == len(self._cameras) and bool(self._remembered.layout or self._remembered.bits)

    def open_remembered(self) -> None:
        ids = [camera.id for camera in self._cameras]
        if self._remembered.camera is None:
            self._open_entry(len(ids) if self._remembered.paths else 0)
        elif self._remembered.camera in ids:
            self._open_entry(ids.index(self._remembered.camera))
        else:
            missing = f"The camera used last time, {self._remembered.camera}, was not found. Choose a source."
            self._services.banner.show_error(PolarlabError(missing))

    def browse(self, *, folder: bool) -> None:
        start = self._remembered.paths[0].parent if self._remembered.paths else Path.home()
        if folder:
            dialog = file_dialog(self, "Play a folder of raw mosaics", start, QFileDialog.FileMode.Directory)
        else:
            dialog = file_dialog(self, "Open raw mosaics", start, QFileDialog.FileMode.ExistingFiles)
            patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in FRAME_SUFFIXES)
            dialog.setNameFilters([f"Raw mosaics ({patterns})", "All files (*)"])
        dialog.filesSelected.connect(lambda names: self.open_paths([Path(name) for name in names]))
        dialog.open()

    def reopen(self) -> None:
        self.open_paths(self._remembered.paths)

    def open_paths(self, paths: Sequence[Path], layout: Layout | None = None, bits: int | None = None) -> None:
        """What is on screen stays until the first file has been read."""
        if paths:
            self._abandon_reading()
            whole = [path.absolute() for path in paths]
            show = partial(self._show_files, whole, layout, bits)
            self._reading = self._services.jobs.start("Opening", lambda _: open_files(whole, layout, bits), show)

    def _abandon_reading(self) -> None:
        if self._reading:
            self._reading.cancel.set()

    def _show_files(self, paths: list[Path], layout: Layout | None, bits: int | None, found: Opened | Question) -> None:
        if isinstance(found, Question):
            if not self.asks:
                self._services.banner.show_error(found.error)
                return
            dialog = ImportDialog(found, self)
            dialog.accepted.connect(
                lambda: self.open_paths(paths, dialog.chosen_layout or layout, dialog.chosen_bits or bits)
            )
            dialog.open()
            return
        if len(found.files) == 1:
            self._services.session.show_still(found.first)
        else:
            self._services.session.open(replay_source(found.files, partial(read_frame, layout=layout, bits=bits)))
        remembered = self._remembered
        remembered.camera, remembered.paths, remembered.bits = None, paths, bits
        remembered.layout = None if layout is None else layout.name
        self._list_files()
        self._mark_open(len(self._cameras))

    def _open_entry(self, index: int) -> None:
        if index < len(self._cameras):
            self._abandon_reading()
            self._remembered.camera = self._cameras[index].id
            self._services.session.open(self._cameras[index])
            self._mark_open(index)
            return
        self.setCurrentIndex(self._open_index)
        try:
            layout = None if self._remembered.layout is None else Layout.parse(self._remembered.layout)
        except InputError:
            layout = None
        self.open_paths(self._remembered.paths, layout, self._remembered.bits)

    def _list_files(self) -> None:
        self.removeItem(len(self._cameras))
        if paths := self._remembered.paths:
            name = self.fontMetrics().elidedText(paths[0].name, Qt.TextElideMode.ElideMiddle, 190)
            self.addItem(name if len(paths) == 1 else f"{len(paths)} files from {paths[0].parent.name}")

    def _mark_open(self, index: int) -> None:
        self._open_index = index
        self.setCurrentIndex(index)
        self._services.banner.hide()
        self.opened.emit()
