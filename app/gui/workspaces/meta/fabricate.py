"""The chosen design's layout, whether it survives fabrication, and its export."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QFontDatabase, QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.task import TaskPage
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, number_box, paragraph
from polarlab.app.gui.widgets.layouts import column
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.results import FolderButton, ReportView, labelled, lay_out_page
from polarlab.app.gui.widgets.saving import Destination, unused_path
from polarlab.app.gui.workspaces.meta.controls import narrow_box
from polarlab.app.workflows.meta.export_preview import QUICK_SCENES, layouts_of, quick_survival
from polarlab.app.workflows.meta.export_settings import FabricationSettings
from polarlab.app.workflows.meta.export_tolerance import MAX_LOSS_DB, Survival
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.fabrication.layout import Layout
from polarlab.processing.metaoptics.fabrication.picture import layout_sheet

if TYPE_CHECKING:
    from polarlab.app.workflows.meta.export import CheckedDesign, FabricationResult

_COLOURS = {"survives": theme.TEXT, "survives-calibrated": theme.WARNING, "fails": theme.ERROR}
_PART_WORDS = {"mask": "Mask", "lens1": "Lens 1, nearer the scene", "lens2": "Lens 2"}


class FabricatePage(TaskPage):
    title = "Export"
    tip = "Check the rules and the tolerance, then write GDSII, geometry tables and a report"
    invitation = "Click Export to check the design and write its layout. The report will appear here."

    def __init__(self, services: Services) -> None:
        self.report = ReportView()
        super().__init__(services, self.report)
        self.survival: Survival | None = None
        self._name = ""
        self._design: Design | None = None
        self._size_px: int | None = None
        self._layouts: dict[str, Layout] = {}
        self._previews: dict[str, Job] = {}
        self.gallery, self.verdict = Gallery(), paragraph()
        self.gallery.offer_saving(services, "layout")
        self.verdict.setContentsMargins(10, 6, 10, 2)
        explain(self.verdict, f"A design survives if it loses at most {MAX_LOSS_DB:g} dB, and still beats a guess")
        explain(self.gallery.legends, "Seen from the pillars' side. A white square marks what the next picture shows.")
        self.report.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.design_label = paragraph()
        explain(self.design_label, "Choose the design and the sensor on the Camera page")
        self.part_box = narrow_box("The part whose layout is shown")
        self.x_box = number_box("Where the closer pictures lie, to the right of the axis", " µm", step=10)
        self.y_box = number_box("Where the closer pictures lie, above the axis", " µm", step=10)
        self.feature_box = number_box("A design with a smaller pillar side is refused", " nm", step=5)
        self.gap_box = number_box("A design with a narrower gap between pillars is refused", " nm", step=5)
        self.error_box = number_box("How much narrower or wider your fabricator may make all pillars", " nm", 1)
        self.error_box.setPrefix("±")
        for box, low, high, value in (
            (self.feature_box, 0, 10_000, FabricationSettings.min_feature_nm),
            (self.gap_box, 0, 10_000, FabricationSettings.min_gap_nm),
            (self.error_box, 0.1, 100, FabricationSettings.width_error_nm),
        ):
            box.setRange(low, high)
            box.setValue(value)
        self.rescore_box = narrow_box(
            "Where the pillars' transmissions come from when the design is scored again",
            ("Solver (minutes)", None),
            ("Library's table (seconds)", "table"),
        )
        self.destination = Destination()
        self.show_button = FolderButton()
        self._lay_out()
        for signal in (self.part_box.activated, self.x_box.valueChanged, self.y_box.valueChanged):
            signal.connect(self._draw)
        self.error_box.valueChanged.connect(self._change_tolerance)
        self.refresh()

    def _lay_out(self) -> None:
        pictures = self.gallery.with_legends()
        for widget, share in ((pictures, 2), (self.report, 1)):
            policy = widget.sizePolicy()
            policy.setVerticalStretch(share)
            widget.setSizePolicy(policy)
        panel = lay_out_page(self, self.verdict, pictures, self.report)
        view = {"Design": self.design_label, "Part": self.part_box, "Look at x": self.x_box, "Look at y": self.y_box}
        panel.add_section("Layout", labelled(view))
        rules: dict[str, QWidget] = {
            "Least side": self.feature_box,
            "Least gap": self.gap_box,
            "Width error": self.error_box,
        }
        panel.add_section("Your fabricator", labelled(rules))
        options = labelled({"Re-score": self.rescore_box, "Save in": self.destination})
        panel.add_section("Export", column(options, self.controls, self.show_button))

    def set_design(self, name: str, design: Design | None, sensor_px: int | None = None) -> None:
        """A design that can be scaled is drawn for the sensor that is being simulated."""
        size_px = sensor_px if design and design.is_scalable else None
        if (name, design, size_px) == (self._name, self._design, self._size_px):
            return
        self._name, self._design, self._size_px = name, design, size_px
        scaled = f", for a sensor of {size_px} × {size_px} px" if size_px else ""
        self.design_label.setText(f"{Path(name).stem}{scaled}")
        self._end_previews()
        if not self.job:
            self.controls.say("")
        self._layouts = {}
        self.part_box.clear()
        self.gallery.show_sheet(None)
        self._change_tolerance()
        self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._preview()

    def hideEvent(self, event: QHideEvent) -> None:
        self._end_previews()

    def obstacle(self) -> str | None:
        return None if self._design else "Choose a design on the Camera page."

    def start(self) -> None:
        # The export brings in Matplotlib, which would slow the opening of the window.
        from polarlab.app.workflows.meta.export import check_design

        stem = Path(self._name).stem
        settings = replace(self._settings(), folder=unused_path(self.destination.folder, f"{stem}-fabrication"))

        def checked(result: "CheckedDesign") -> None:
            now, was_told = self._settings(), False
            if (now.design, now.size_px, now.width_error_nm) == (
                settings.design,
                settings.size_px,
                settings.width_error_nm,
            ):
                was_told = self.survival is not None and self.survival.outcome == "fails"
                self._end_previews("verdict")
                self._show_survival(result.survival)
                self.report.setPlainText(result.summary)
            if was_told or result.survival.outcome != "fails":
                self._write(result)
                return
            self.controls.say("Nothing was written.", theme.MUTED)
            words = f"{stem}: {result.survival.words}\n\nWrite its layout all the same?"
            confirm(self, "Export", words, yes="Write it", no="Cancel", on_yes=lambda: self._write(result))

        self.report.clear()
        self.controls.run(
            f"Checking {stem}",
            lambda job: check_design(settings, progress=job.report_progress, cancel=job.cancel),
            checked,
        )

    def _write(self, checked: "CheckedDesign") -> None:
        from polarlab.app.workflows.meta.export import write_export

        def done(result: "FabricationResult") -> None:
            folder = result.paths[0].parent
            self.show_button.offer(folder)
            self.services.announce(f"Saved {folder}")
            self.controls.say(f"Saved {len(result.paths)} files in {folder.name}.")

        self.controls.run(
            f"Exporting {Path(checked.settings.design).stem}",
            lambda job: write_export(checked, progress=job.report_progress, cancel=job.cancel),
            done,
            must_finish=True,
        )

    def _settings(self) -> FabricationSettings:
        return FabricationSettings(
            self._name,
            size_px=self._size_px,
            min_feature_nm=self.feature_box.value(),
            min_gap_nm=self.gap_box.value(),
            width_error_nm=self.error_box.value(),
            rescore=self.rescore_box.currentData(),
        )

    def _change_tolerance(self) -> None:
        self._end_previews("verdict")
        self.survival = None
        self.verdict.clear()
        self.report.clear()
        self._preview()

    def _preview(self) -> None:
        """Makes what is still missing, and only while the page is seen."""
        if (design := self._design) is None or not self.isVisible():
            return
        settings = self._settings()
        if not self._layouts:
            self._start_preview("picture", lambda job: layouts_of(design, settings), self._show_layouts)
        elif self.gallery.sheet is None:
            self._draw()
        if self.survival is None and design.has_pillars:
            self._say(f"Checking whether this design survives ±{settings.width_error_nm:g} nm…", theme.MUTED)
            basis = f" (From the library's table, on {QUICK_SCENES} scenes. Export checks it in full.)"
            self._start_preview(
                "verdict",
                lambda job: quick_survival(design, settings, job.cancel),
                lambda survival: self._show_survival(survival, basis),
            )

    def _start_preview(self, kind: str, work: Callable[[Job], Any], on_done: Callable[[Any], object]) -> None:
        def fail(error: BaseException) -> None:
            if kind == "verdict":
                self._say(f"The tolerance is not checked. {operator_message(error)}", theme.WARNING)
            else:
                self.gallery.show_sheet(None, operator_message(error))

        self._end_previews(kind)
        self._previews[kind] = self.services.jobs.start("", work, on_done, fail)

    def _end_previews(self, *kinds: str) -> None:
        for kind in kinds or list(self._previews):
            if job := self._previews.pop(kind, None):
                job.cancel.set()

    def _show_layouts(self, layouts: dict[str, Layout]) -> None:
        self._layouts = layouts
        for name in layouts:
            self.part_box.addItem(_PART_WORDS[name], name)
        self._draw()

    def _draw(self) -> None:
        if (layout := self._layouts.get(name := self.part_box.currentData())) is None:
            return
        for box, sites in zip((self.y_box, self.x_box), layout.shape, strict=True):
            box.setRange(-sites * layout.period_um / 2, sites * layout.period_um / 2)
        x_um, y_um = self.x_box.value(), self.y_box.value()
        self._start_preview("picture", lambda job: layout_sheet(name, layout, x_um, y_um), self.gallery.show_sheet)

    def _show_survival(self, survival: Survival, basis: str = "") -> None:
        self.survival, is_open = survival, not survival.is_certain and survival.outcome != "fails"
        self._say(survival.words + basis, theme.WARNING if is_open else _COLOURS[survival.outcome])

    def _say(self, text: str, colour: str) -> None:
        self.verdict.setText(text)
        self.verdict.setStyleSheet(f"color: {colour}")
