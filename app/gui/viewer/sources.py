"""The source picker: cameras, files and folders."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.importing.layout_dialog import LayoutDialog
from polarlab.app.gui.viewer.mueller.window import MuellerWindow
from polarlab.app.gui.widgets.controls import explain, file_dialog, guard_wheel
from polarlab.app.workflows.devices.settings import load_settings, remember_layout
from polarlab.app.workflows.devices.state import DevicesState
from polarlab.app.workflows.library.importing import ImportQuestion, lacks_bayer_order, open_or_ask
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.live.sources import Source, available_sources, camera_source
from polarlab.drivers.discovery import Found
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.files.inputs import ImportPreset, input_suffixes

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import MuellerImage


class _Remembered(Remembered):
    camera: str | None = None
    paths: list[Path] = Field(default_factory=list)
    """The files last opened. They are the source when `camera` is None."""
    preset: dict[str, Any] = Field(default_factory=dict)
    """What was stated of those files. It never opens others unasked."""


class SourcePicker(QComboBox):
    opened = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.playlist: Playlist | None = None
        """The files opened last."""
        self.asks = True
        """Whether a file that does not describe itself brings up a dialog, rather than an error."""
        self._services = services
        self._remembered = services.settings.section("source", _Remembered)
        self._built_in = self._cameras = available_sources()
        self._found: dict[str, Found[Any]] = {}
        self._awaited_id: str | None = None
        self._reading: Job | None = None
        self._open_index = -1
        self.setPlaceholderText("Choose a source")
        self._list_entries()
        services.device_feed.arrived.connect(self._show_found)
        self.activated.connect(self._open_entry)
        explain(self, "The camera or files on screen. Choose a camera again to reconnect it.")
        guard_wheel(self)

    @property
    def is_reading(self) -> bool:
        return self._reading in self._services.jobs.running or self.is_searching

    @property
    def is_searching(self) -> bool:
        return self._awaited_id is not None

    @property
    def has_stated_layout(self) -> bool:
        """Whether the layout or depth of what is open came from the operator, or should."""
        if self._open_camera:
            return self._open_camera.id in self._found and self._found[self._open_camera.id].needs_layout
        shown = self._services.session.state.shown
        is_open = self._preset != ImportPreset() or (shown is not None and lacks_bayer_order(shown.item))
        return self._open_index == len(self._cameras) and is_open

    @property
    def _preset(self) -> ImportPreset:
        try:
            return ImportPreset.of(self._remembered.preset)
        except InputError:
            return ImportPreset()

    @property
    def _open_camera(self) -> Source | None:
        return self._cameras[self._open_index] if 0 <= self._open_index < len(self._cameras) else None

    @property
    def source(self) -> tuple[str | None, list[Path], ImportPreset]:
        """The id of the camera that is open, or else the files with what was stated of them."""
        if self._open_index == len(self._cameras):
            return None, self._remembered.paths, self._preset
        return self._open_camera.id if self._open_camera else None, [], ImportPreset()

    def is_built_in(self, camera_id: str) -> bool:
        return any(camera.id == camera_id for camera in self._built_in)

    def open_remembered(self) -> None:
        if self._remembered.camera is None:
            self._open_entry(len(self._cameras) if self._remembered.paths else 0)
        else:
            self.find_camera(self._remembered.camera)

    def find_camera(self, camera_id: str) -> None:
        """Open it, after a search if it is not listed."""
        if any(camera.id == camera_id for camera in self._cameras):
            self.open_camera(camera_id)
        else:
            self._awaited_id = camera_id
            if not self._services.devices.state.searching:
                self._services.devices.search()
            self.opened.emit()

    def close_source(self) -> None:
        """Nothing stays on screen."""
        self._abandon_reading()
        self._services.session.hold(None)
        self._mark_open(-1)

    def open_camera(self, camera_id: str) -> None:
        self._open_entry([camera.id for camera in self._cameras].index(camera_id))

    def close_camera(self) -> None:
        try:
            self._services.session.close_camera()
        except PolarlabError as error:
            self._services.banner.show_error(error)
            return
        self._remembered.camera = None
        self._mark_open(-1)

    def _show_found(self, state: DevicesState, previous: DevicesState) -> None:
        if state.found is not previous.found:
            in_use, had_files = self._open_camera, self._open_index == len(self._cameras)
            cameras = {camera.id: camera for camera in self._built_in}
            for found in state.found.devices:
                if found.kind == "camera" and found.id not in cameras:
                    cameras[found.id], self._found[found.id] = camera_source(found), found
            if in_use:
                cameras[in_use.id] = in_use
            self._cameras = tuple(cameras.values())
            self._open_index = list(cameras).index(in_use.id) if in_use else len(cameras) if had_files else -1
            self._list_entries()
        if (awaited_id := self._awaited_id) and not state.searching:
            self._awaited_id = None
            if any(camera.id == awaited_id for camera in self._cameras):
                self.open_camera(awaited_id)
                return
            missing = f"The camera used last time, {awaited_id}, was not found. See Devices, or choose a source."
            self._services.banner.show_error(PolarlabError(missing))
            self.opened.emit()

    def browse(self, *, folder: bool) -> None:
        start = self._remembered.paths[0].parent if self._remembered.paths else Path.home()
        if folder:
            dialog = file_dialog(self, "Play a folder of frames", start, QFileDialog.FileMode.Directory)
        else:
            dialog = file_dialog(self, "Open frames, recordings or exports", start, QFileDialog.FileMode.ExistingFiles)
            patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in input_suffixes())
            dialog.setNameFilters([f"Frames, recordings and exports ({patterns})", "All files (*)"])
        dialog.filesSelected.connect(lambda names: self.open_paths([Path(name) for name in names]))
        dialog.open()

    def reopen(self) -> None:
        if camera := self._open_camera:
            self._ask_layout(camera)
        else:
            self.open_paths(self._remembered.paths, self._preset, always_ask=True)

    def open_paths(
        self, paths: Sequence[Path], preset: ImportPreset | None = None, *, always_ask: bool = False
    ) -> None:
        """What is on screen stays until the first file has been read."""
        if not paths:
            return
        self._abandon_reading()
        self._services.warnings.reset()
        whole, stated = [path.absolute() for path in paths], preset or ImportPreset()

        def read(job: Job) -> Callable[[], None]:
            if len(whole) == 1 and whole[0].suffix.lower() == ".npz":
                from polarlab.processing.polarimetry.mueller import is_mueller_file, read_mueller

                if is_mueller_file(whole[0]):
                    return partial(self._show_mueller, whole[0], read_mueller(whole[0]))
            found = open_or_ask(whole, stated, job.cancel, always_ask=always_ask)
            return partial(self._show_files, whole, stated, found)

        self._reading = self._services.jobs.start("Opening", read, lambda show: show())

    def _show_mueller(self, path: Path, image: "MuellerImage") -> None:
        MuellerWindow(path, image, self._services, self.window()).show()

    def _abandon_reading(self) -> None:
        self._awaited_id = None
        if self._reading:
            self._reading.cancel.set()

    def _show_files(self, paths: list[Path], preset: ImportPreset, found: Playlist | ImportQuestion) -> None:
        if isinstance(found, ImportQuestion):
            if found.error and not self.asks:
                self._services.banner.show_error(found.error)
                return
            trial = found.trial
            dialog = ImportDialog(trial.path, preset, self._services, self.window(), others=found.others, trial=trial)
            dialog.chosen.connect(partial(self.open_paths, paths))
            dialog.open()
            return
        try:
            self.playlist = found
            self._services.session.play(found, playing=len(found.paths) > 1)
        except PolarlabError as error:
            self._services.banner.show_error(error)
            return
        remembered = self._remembered
        remembered.camera, remembered.paths = None, paths
        remembered.preset = preset.model_dump(mode="json", exclude_none=True)
        self._list_entries()
        self._mark_open(len(self._cameras))

    def _open_entry(self, index: int) -> None:
        if index < len(self._cameras):
            self._abandon_reading()
            camera = self._cameras[index]
            if camera.id in self._found and self._found[camera.id].needs_layout:
                self.setCurrentIndex(self._open_index)
                self._reading = self._services.jobs.start(
                    "",
                    lambda _: load_settings().camera(camera.id).layout,
                    lambda layout: self._start(camera) if layout or not self.asks else self._ask_layout(camera),
                )
            else:
                self._start(camera)
            return
        self.setCurrentIndex(self._open_index)
        self.open_paths(self._remembered.paths, self._preset)

    def _ask_layout(self, camera: Source) -> None:
        def remember() -> None:
            if layout := dialog.chosen_layout:
                self._reading = self._services.jobs.start(
                    "", lambda _: remember_layout(camera.id, layout), lambda _: self._start(camera)
                )

        dialog = LayoutDialog(camera.name, self)
        dialog.accepted.connect(remember)
        dialog.open()

    def _start(self, camera: Source) -> None:
        try:
            self._services.session.open(camera)
        except PolarlabError as error:
            self.setCurrentIndex(self._open_index)
            self._services.banner.show_error(error)
            return
        self._services.warnings.reset()
        self._remembered.camera = camera.id
        # A search may have ended without this camera while its layout was being asked for.
        if camera not in self._cameras:
            self._cameras += (camera,)
            self._list_entries()
        self._mark_open(self._cameras.index(camera))

    def _list_entries(self) -> None:
        self.clear()
        for camera in self._cameras:
            is_unmarked = camera.simulated and "simulated" not in camera.name.lower()
            self.addItem(f"Simulated: {camera.name}" if is_unmarked else camera.name)
        if paths := self._remembered.paths:
            name = self.fontMetrics().elidedText(paths[0].name, Qt.TextElideMode.ElideMiddle, 190)
            self.addItem(name if len(paths) == 1 else f"{len(paths)} files from {paths[0].parent.name}")
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        self.setCurrentIndex(self._open_index)

    def _mark_open(self, index: int) -> None:
        self._open_index = index
        self.setCurrentIndex(index)
        self._services.banner.hide()
        self.opened.emit()
