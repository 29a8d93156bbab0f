"""Checking every file of a dataset against its checksum."""

from functools import partial

from PySide6.QtWidgets import QFrame, QPlainTextEdit

from polarlab.app.gui import theme
from polarlab.app.gui.datasets.annotations import Annotations
from polarlab.app.gui.datasets.parts import lay_out_page
from polarlab.app.gui.datasets.task import TaskPage
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.browse import Listing
from polarlab.app.workflows.verify import Verdict, verify


class VerifyPage(TaskPage):
    title = "Verify"
    tip = "Read every file, and compare it with its checksum"

    def __init__(self, services: Services, annotations: Annotations) -> None:
        super().__init__(services, annotations)
        self.report = QPlainTextEdit(readOnly=True)
        self.report.setPlaceholderText("Click Verify to read every file. Any that is missing or damaged is named here.")
        self.report.setFrameShape(QFrame.Shape.NoFrame)
        self.report.document().setDocumentMargin(14)
        self.report.setStyleSheet(f"QPlainTextEdit {{ background: {theme.CANVAS}; }}")
        lay_out_page(self, self.report).add_section("Checksums", self.controls)

    def obstacle(self, listing: Listing) -> str | None:
        return None if listing.is_own else "Only a dataset that Polarlab captured has checksums."

    def begin(self, listing: Listing) -> None:
        self.report.clear()
        self.run(
            f"Verifying {listing.name}",
            lambda job: verify(listing.path, progress=job.report_progress, cancel=job.cancel),
            partial(self._show, listing),
        )

    def _show(self, listing: Listing, verdict: Verdict) -> None:
        headline = f"{listing.name} is {'whole' if verdict.whole else 'not whole'}."
        self.say(headline, theme.TEXT if verdict.whole else theme.ERROR)
        self.report.setPlainText(
            "\n\n".join((f"{headline} It is {verdict.summary}.", *verdict.problems, *verdict.notes))
        )
