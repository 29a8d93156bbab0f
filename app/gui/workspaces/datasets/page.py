"""What the pages that work on the open dataset share."""

from typing import Any

from PySide6.QtWidgets import QLineEdit, QWidget

from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.task import TaskPage
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import check_box, explain
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.gui.widgets.results import PictureView, ReportView
from polarlab.app.gui.workspaces.datasets.annotations import Annotations, split_tags
from polarlab.app.workflows.datasets.browse import Listing

NO_DATASET = "No dataset is open. Click Open, or drop its folder here."
NO_SCENES = "This dataset has no scenes yet. Capture some, then click Reload."
_NO_TRUTH = "This needs ground truth: images from the rig at 0°, 45°, 90° and 135°."


class DatasetPage(TaskPage):
    def __init__(self, services: Services, annotations: Annotations, view: PictureView | ReportView) -> None:
        super().__init__(services, view)
        self.listing: Listing | None = None
        self._annotations = annotations
        if isinstance(view, PictureView):
            offer_saving(view, services, self.file_stem, picture=lambda: view.image)

    def file_stem(self) -> str:
        return f"{self.listing.name if self.listing else 'dataset'}-{self.title.lower()}"

    def begin(self, listing: Listing) -> None:
        """Like `start`, once the tags are on the disk."""

    def obstacle(self) -> str | None:
        if self.listing is None:
            return NO_DATASET
        return NO_SCENES if not self.listing.entries else None if self.listing.has_truth else _NO_TRUTH

    def set_listing(self, listing: Listing) -> None:
        """Work on the dataset before goes on, and every result names its own."""
        self.listing = listing
        self.refresh()

    def start(self) -> None:
        self._annotations.then(self._begin_if_saved)

    def _begin_if_saved(self) -> None:
        if self.listing is None or self.job:
            return
        # Tags decide which scenes are taken, so those on screen must be those on the disk.
        if self._annotations.fault and any(self.listing.path in key for key in self._annotations.unsaved):
            self.controls.say(self._annotations.fault, theme.ERROR)
        else:
            self.begin(self.listing)


class SceneChoice(QWidget):
    """Which scenes a task takes. `split_tip` explains the train and test tags, where they matter."""

    def __init__(self, split_tip: str = "") -> None:
        super().__init__()
        self.tags_box = QLineEdit(placeholderText="Only those with these tags")
        explain(self.tags_box, "Separate tags with commas. Empty takes scenes with any tags.")
        self.flagged_box = check_box("Include flagged scenes", "Also take scenes that failed their checks")
        self.all_box = check_box("Disregard the train and test tags", split_tip) if split_tip else None
        fill_column(self, *filter(None, (self.tags_box, self.flagged_box, self.all_box)))

    def settings(self) -> dict[str, Any]:
        chosen = {"tags": split_tags(self.tags_box.text()), "include_flagged": self.flagged_box.isChecked()}
        return chosen | {"all_scenes": self.all_box.isChecked()} if self.all_box else chosen
