"""Checking every file of a dataset against its checksum."""

from functools import partial

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.results import ReportView, lay_out_page
from polarlab.app.gui.workspaces.datasets.annotations import Annotations
from polarlab.app.gui.workspaces.datasets.page import NO_DATASET, DatasetPage
from polarlab.app.workflows.datasets.browse import Listing
from polarlab.app.workflows.library.verify import Verification, verify
from polarlab.processing.files.scenes.export_manifest import MANIFEST_NAME


class VerifyPage(DatasetPage):
    title = "Verify"
    tip = "Read every file, and compare it with its checksum"
    invitation = "Click Verify to read every file. Any that is missing or damaged is named here."

    def __init__(self, services: Services, annotations: Annotations) -> None:
        self.report = ReportView()
        super().__init__(services, annotations, self.report)
        lay_out_page(self, self.report).add_section("Checksums", self.controls)
        self.refresh()

    def obstacle(self) -> str | None:
        if self.listing is None:
            return NO_DATASET
        has_checksums = self.listing.is_own or (self.listing.path / MANIFEST_NAME).is_file()
        return None if has_checksums else "Only a dataset that Polarlab captured or exported has checksums."

    def begin(self, listing: Listing) -> None:
        self.report.clear()
        self.controls.run(
            f"Verifying {listing.name}",
            lambda job: verify(listing.path, progress=job.report_progress, cancel=job.cancel),
            partial(self._show, listing),
        )

    def _show(self, listing: Listing, verdict: Verification) -> None:
        headline = f"{listing.name} is {'whole' if verdict.whole else 'not whole'}."
        self.controls.say(headline, theme.TEXT if verdict.whole else theme.ERROR)
        self.report.setPlainText(
            "\n\n".join((f"{headline} It is {verdict.summary}.", *verdict.problems, *verdict.notes))
        )
