"""Exporting the open dataset for other programs."""

from PySide6.QtGui import QImage

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import choice_box
from polarlab.app.gui.widgets.layouts import column
from polarlab.app.gui.widgets.results import FolderButton, PictureView, labelled, lay_out_page
from polarlab.app.gui.widgets.saving import Destination, unused_path
from polarlab.app.gui.workspaces.datasets.annotations import Annotations
from polarlab.app.gui.workspaces.datasets.page import DatasetPage, SceneChoice
from polarlab.app.workflows.datasets.browse import Listing
from polarlab.app.workflows.datasets.export import DatasetExportResult, DatasetExportSettings, export_dataset
from polarlab.processing.core.words import counted

_RESULTS = "HDR, Stokes or Mueller results"
# Each with its format, and whether the sensor is without colour.
_KINDS = {
    "Tokyo Tech MAT": ("tokyo", False),
    "KAUST MAT": ("kaust", False),
    "Simulated mosaics": ("mosaics", False),
    "Simulated mono mosaics": ("mosaics", True),
    _RESULTS: ("results", False),
}


class ExportPage(DatasetPage):
    title = "Export"
    tip = "Write the scenes into a new folder, with a contact sheet"
    invitation = (
        "Choose a format and click Export. The contact sheet will appear here.\n\n"
        "For Stokes values, figures or a video, click Export scenes in the tool bar."
    )

    def __init__(self, services: Services, annotations: Annotations) -> None:
        self.picture = PictureView()
        super().__init__(services, annotations, self.picture)
        self.result: DatasetExportResult | None = None
        self.scenes = SceneChoice()
        tip = "A capture's own results, a public benchmark's layout, or the raw frames that a camera would give"
        self.format_box = choice_box(tip, [(kind, kind) for kind in _KINDS if kind != _RESULTS])
        self.destination = Destination()
        self.show_button = FolderButton()
        options = labelled({"Format": self.format_box, "Save in": self.destination})
        panel = lay_out_page(self, self.picture)
        panel.add_section("Scenes", self.scenes)
        panel.add_section("Files", column(options, self.controls, self.show_button))
        self.refresh()

    def obstacle(self) -> str | None:
        return None if self.listing and self.listing.entries and self.listing.has_results else super().obstacle()

    def set_listing(self, listing: Listing) -> None:
        """Only the formats that its scenes fit are offered, and first the one that loses nothing."""
        offered = [_RESULTS] * listing.has_results
        if listing.has_truth or not offered:
            offered += [kind for kind in _KINDS if kind != _RESULTS]
        if offered != [self.format_box.itemText(index) for index in range(self.format_box.count())]:
            self.format_box.clear()
            self.format_box.addItems(offered)
        super().set_listing(listing)

    def begin(self, listing: Listing) -> None:
        kind, mono = _KINDS[self.format_box.currentText()]
        folder, scenes = self.destination.folder, self.scenes.settings()

        def work(job: Job) -> tuple[DatasetExportResult, QImage]:
            output = unused_path(folder, f"{listing.path.stem}-{kind}")
            settings = DatasetExportSettings(listing.path, output, kind, mono=mono, **listing.levels, **scenes)
            result = export_dataset(settings, progress=job.report_progress, cancel=job.cancel)
            return result, QImage(str(result.contact_sheets[0]))

        self.controls.run(f"Exporting {listing.name}", work, lambda outcome: self._show(*outcome), must_finish=True)

    def _show(self, result: DatasetExportResult, sheet: QImage) -> None:
        self.result, folder, count = result, result.manifest.parent, len(result.files)
        self.picture.show_image(sheet)
        self.controls.say("\n\n".join((f"Saved {counted(count, 'scene')} in {folder.name}.", *result.notes)))
        self.services.announce(f"Saved {folder}")
        self.show_button.offer(folder)
