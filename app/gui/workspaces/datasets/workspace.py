"""The Datasets workspace: the open dataset's scenes, beside a page for each thing to do with them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSizePolicy, QTabWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.task import START_KEY
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.scene import GESTURES
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, explain, number_box, plain_label
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import ToolBar, spacer, stack
from polarlab.app.gui.widgets.saving import ask_for_folder
from polarlab.app.gui.workspaces.datasets.angles import AnglesDialog
from polarlab.app.gui.workspaces.datasets.annotations import Annotations
from polarlab.app.gui.workspaces.datasets.browser import SceneList
from polarlab.app.gui.workspaces.datasets.evaluate import EvaluatePage
from polarlab.app.gui.workspaces.datasets.export import ExportPage
from polarlab.app.gui.workspaces.datasets.page import NO_DATASET, NO_SCENES
from polarlab.app.gui.workspaces.datasets.scene import ScenePage
from polarlab.app.gui.workspaces.datasets.train import TrainPage
from polarlab.app.gui.workspaces.datasets.verify import VerifyPage
from polarlab.app.gui.workspaces.export.subjects import export_scenes
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.workflows.datasets.browse import Listing, list_dataset
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.plan import MANIFEST_NAME
from polarlab.processing.files.scenes.finding import SceneSource

_NOTHING_OPEN = (
    f"{NO_DATASET}\n\nIt can be one from the Capture workspace, a folder "
    "of scenes with images at three or more angles, or MAT files in the Tokyo Tech or KAUST layout."
)


class _Remembered(Remembered):
    last: Path | None = None


class DatasetsWorkspace(Workspace):
    title = "Datasets"
    manual_topic = "demosaicing.md#train-and-score"
    gestures = (*GESTURES, START_KEY)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.listing: Listing | None = None
        self._remembered = services.settings.section("datasets", _Remembered)
        self._opening: Job | None = None
        self._fault: BaseException | None = None
        self._asked: tuple[Path, ImportPreset] | None = None
        """What was opened last, even if it failed for want of its angles."""
        self.annotations = Annotations(services.jobs, self)
        self.scene_list = SceneList(services.jobs)
        self.scene = ScenePage(services, self.annotations)
        self.verify = VerifyPage(services, self.annotations)
        self.train = TrainPage(services, self.annotations)
        self.evaluate = EvaluatePage(services, self.annotations)
        self.export = ExportPage(services, self.annotations)
        self._tasks = (self.verify, self.train, self.evaluate, self.export)
        self.pages = QTabWidget(documentMode=True)
        self.pages.tabBar().setDrawBase(False)
        self.pages.setTabToolTip(self.pages.addTab(self.scene, "Scene"), "The chosen scene, with its verdict and notes")
        for page in self._tasks:
            self.pages.setTabToolTip(self.pages.addTab(page, page.title), page.tip)
        body = flanked(self.pages, left=self.scene_list)
        self.setLayout(stack(self._tool_bar(), body, grows=body))
        self.setFocusProxy(self.scene_list)
        self.menus = {
            "&File": [self.open_action, self.last_action, self.reload_action, self.angles_action, self.export_action]
        }
        self.menus["&View"] = self.scene.viewer.view_menu

        self.scene_list.chosen.connect(self._show_entry)
        self.annotations.changed.connect(self.scene_list.describe)
        self.train.trained.connect(self.evaluate.add_model)
        self.train.use_requested.connect(lambda model: self.handed_over.emit(LiveWorkspace.title, [model]))
        self._show_entry(None)

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if len(paths) != 1:
            return False
        path = paths[0].parent if paths[0].name == MANIFEST_NAME else paths[0]
        if not (path.is_dir() or path.suffix.lower() == ".mat"):
            return False
        self._open(path)
        return True

    def losses_on_closing(self) -> list[str]:
        notes = [f"{self.annotations.fault} They will be discarded."] if self.annotations.fault else []
        return notes + [loss for page in self._tasks for loss in page.controls.losses_on_closing()]

    def may_close(self, close: Callable[[], object]) -> bool:
        # Started now, the saving is waited for, and a failure keeps the window open.
        if not self.annotations.fault:
            self.annotations.save()
        return True

    def make_room(self, wanted: bool) -> None:
        self.scene_list.setFixedWidth(180 if wanted else 252)

    def shut_down(self) -> None:
        self.scene.viewer.shut_down()
        self.annotations.save()

    def _tool_bar(self) -> ToolBar:
        bar = ToolBar()
        self.open_action = action(bar, "&Open…", "Ctrl+O", "Open a dataset's folder", self._browse, icon="open")
        self.last_action = action(bar, "Open the &last dataset", "Ctrl+L", "The one open last", self._open_last)
        self.last_action.setIconText("Open the last")
        self.reload_action = action(bar, "&Reload", "F5", "Read the list of scenes again", self._reload)
        tip = "State angles that lie within the files, or a Bayer pattern"
        self.angles_action = action(bar, "&Angles…", "", tip, self._ask_for_angles)
        disable_because(self.angles_action, "No dataset is open.")
        tip = "Export scenes as numbers, figures or a video"
        self.export_action = action(bar, "&Export scenes…", "Ctrl+E", tip, self._export_scenes)
        disable_because(self.reload_action, "No dataset is open.")
        disable_because(self.last_action, None if self._remembered.last else "No dataset has been opened yet.")
        bar.addSeparator()
        self.summary = plain_label()
        self.summary.setMaximumWidth(520)
        bar.addWidget(self.summary)
        bar.addWidget(spacer())
        self.simulated_badge = bar.add_simulated_badge("Scenes of this dataset were computed, not measured.")
        self.depth_box = choice_box(
            "How many bits the images really use, where 16-bit files do not say",
            [("Depth as stored", None), *((f"{bits} bits", bits) for bits in (10, 12, 14, 16))],
        )
        self.depth_box.activated.connect(self._reload)
        self.black_box = number_box("The stored value that means no light, where the images do not say")
        self.black_box.setRange(0, 2**16 - 1)
        self.black_box.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.black_box.setPrefix("Black ")
        self.black_box.setSpecialValueText("Black as stored")
        self.black_box.valueChanged.connect(self._reload)
        self.gamma_box = choice_box(
            "Whether the gamma that the images are tagged with was really applied to them",
            [("Gamma unstated", None), ("Undo gamma", "undo"), ("Ignore gamma", "ignore")],
        )
        self.gamma_box.activated.connect(self._reload)
        self._level_boxes = (self.depth_box, self.black_box, self.gamma_box)
        self._level_entries = [bar.addWidget(box) for box in self._level_boxes]
        for entry in (self.simulated_badge, *self._level_entries):
            entry.setVisible(False)
        for box in self._level_boxes:
            disable_because(box, "No dataset is open.")
        return bar

    def _browse(self) -> None:
        folder = self._remembered.last.parent if self._remembered.last else default_output_folder()
        ask_for_folder(self, "Open a dataset", folder, self._open)

    def _export_scenes(self) -> None:
        if self.listing and self.scene.entry:
            export_scenes(self.listing, self.scene.entry, self.services, self)

    def _open_last(self) -> None:
        if self._remembered.last:
            self._open(self._remembered.last)

    def _reload(self) -> None:
        if self.listing:
            levels = {"bits": self.depth_box.currentData(), "black_level": self.black_box.value() or None}
            self._open(self.listing.path, self.listing.preset.changed(gamma=self.gamma_box.currentData(), **levels))

    def _ask_for_angles(self) -> None:
        if self._asked:
            dialog = AnglesDialog(*self._asked, self)
            dialog.chosen.connect(partial(self._open, self._asked[0]))
            dialog.open()

    def _open(self, path: Path, preset: ImportPreset | None = None) -> None:
        self.annotations.then(partial(self._read, path, preset))

    def _read(self, path: Path, preset: ImportPreset | None) -> None:
        if self._opening:
            self._opening.cancel.set()
        self._asked = path, preset or ImportPreset()
        disable_because(self.angles_action, None)
        # The last attempt's fault must not stand above this one's result.
        if self._fault and self.services.banner.error is self._fault:
            self.services.banner.hide()
        self._opening = self.services.jobs.start(
            f"Opening {path.name}",
            lambda job: list_dataset(path, preset, job.cancel),
            self._show_listing,
            self._show_fault,
        )

    def _show_fault(self, error: BaseException) -> None:
        self._fault = error
        self.services.banner.show_error(error)

    def _show_listing(self, listing: Listing) -> None:
        is_same = self.listing is not None and self.listing.path == listing.path
        wanted = self.scene.entry.name if is_same and self.scene.entry else None
        self.listing, self._remembered.last = listing, listing.path
        self.annotations.restore(listing)
        for note in listing.notes:
            self.services.warnings.show_warning(note)
        self.summary.setText(f"{listing.name} · {listing.summary}")
        explain(self.summary, str(listing.path))
        self.simulated_badge.setVisible(any(entry.simulated for entry in listing.entries))
        for entry, box in zip(self._level_entries, self._level_boxes, strict=True):
            entry.setVisible(not listing.is_own)
            disable_because(box, "Polarlab's own datasets state their levels." if listing.is_own else None)
        self.depth_box.setCurrentIndex(max(self.depth_box.findData(listing.preset.bits), 0))
        self.gamma_box.setCurrentIndex(max(self.gamma_box.findData(listing.preset.gamma), 0))
        with QSignalBlocker(self.black_box):
            self.black_box.setValue(listing.preset.black_level or 0)
        disable_because(self.reload_action, None)
        disable_because(self.angles_action, "Polarlab's own datasets state their angles." if listing.is_own else None)
        disable_because(self.last_action, "It is the one that is open.")
        for page in self._tasks:
            page.set_listing(listing)
        if not is_same:
            self.pages.setCurrentWidget(self.scene)
        self._show_entry(None)
        self.scene_list.show_entries(listing.entries, wanted)
        if not is_same and self.isVisible():
            self.scene_list.setFocus()

    def _show_entry(self, entry: SceneSource | None) -> None:
        listing = self.listing
        self.scene_list.setVisible(listing is not None)
        disable_because(self.export_action, None if entry else "No scene is open.")
        self.scene.show_entry(listing.path if listing else Path(), entry, NO_SCENES if listing else _NOTHING_OPEN)
        if entry and self.evaluate.isVisible():
            self.evaluate.show_crops(entry.name)
