"""A Mueller image with its tools, wherever one is shown."""

from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.saving_menu import add_entry
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.mueller.picture import ProbedGallery
from polarlab.app.gui.viewer.mueller.readings import MuellerReadings
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, paragraph, say
from polarlab.app.gui.widgets.layouts import ToolBar, spacer, stack
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.region import Region
from polarlab.processing.render.sheet import Sheet

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import MuellerImage, MuellerRegion

PROBE = "Probe"
_FIGURE_KINDS = {"PNG picture": ".png", "PDF drawing": ".pdf", "SVG drawing": ".svg"}


class MuellerView(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self.image: MuellerImage | None = None
        self._jobs, self._name = services.jobs, "mueller"
        self._drawing: Job | None = None
        self._measuring: Job | None = None
        self._drawn: object = None
        """What the newest sheet, finished or not, was asked for with."""
        self.picture, self.readings = ProbedGallery(), MuellerReadings()
        self.caution = paragraph("warning")
        self.caution.setContentsMargins(10, 3, 10, 3)
        self.caution.hide()
        self.menu = self.picture.offer_saving(services, lambda: self._name)
        self.menu.fillers.append(lambda _: self._add_entries())
        self.table_menu = offer_saving(
            self.readings.rows, services, lambda: f"{self._name} regions", numbers=self.readings.table
        )
        parts = self._tool_bar(), self.caution, self.picture, self.picture.legends, self.readings
        self.setLayout(stack(*parts, grows=self.picture))
        self.setFocusProxy(self.picture)
        self.picture.part_changed.connect(self._draw)
        self.picture.probed.connect(self._probe)
        self.picture.marked_out.connect(self._add_region)
        self.readings.rows.currentItemChanged.connect(self._suit_removing)
        self._suit_removing()

    @property
    def is_filled(self) -> bool:
        """Whether the image's pictures are on screen, or else why they cannot be."""
        return self.image is not None and self._drawing is None

    def show_image(self, image: "MuellerImage | None", name: str = "mueller", *, notice: str = "") -> None:
        """The zoom, the probe and the regions stay for the next image of the same size."""
        self.image, self._name, self._drawn, picture = image, name, None, self.picture
        if self._drawing:
            self._drawing.cancel.set()
            self._drawing = None
        picture.show_sheet(None, "Drawing…" if image else notice)
        self.readings.show_readings({})
        say(self.caution, "" if image is None or image.method.is_calibrated else image.basis)
        self._colour_entry.setVisible(image is not None and image.colours > 1)
        disable_because(self.colour_box, None if image and image.colours > 1 else "This image has one colour.")
        if image:
            picture.set_frame_size(image.width, image.height)
            self._draw()
        self._measure()

    def _tool_bar(self) -> ToolBar:
        bar = ToolBar()
        views = [("Matrix", "grid"), ("Maps", "maps")]
        self.view_box = choice_box("The 16 elements, or the maps of the Lu–Chipman decomposition", views)
        self.colour_box = choice_box("Each colour has its own matrix", [(name, name) for name in COLOURS])
        self.colour_box.setCurrentIndex(COLOURS.index("G"))
        self.colour_box.currentIndexChanged.connect(lambda: self._measure())
        for box in (self.view_box, self.colour_box):
            box.currentIndexChanged.connect(self._draw)
        bar.addWidget(self.view_box)
        self._colour_entry = bar.addWidget(self.colour_box)
        tip = "Remove the region or the probe that is chosen in the table"
        self.remove_action = action(bar, "Remove", "", tip, self._remove, icon="close")
        bar.addWidget(spacer())
        self.simulated_badge = bar.add_simulated_badge("These matrices were computed, not measured.")
        self.simulated_badge.setVisible(False)  # A workspace has its own.
        bar.addWidget(spacer())
        for text, icon, on_trigger in (
            ("Zoom out", "zoom-out", partial(self.picture.zoom, -1)),
            ("Zoom in", "zoom-in", partial(self.picture.zoom, 1)),
            ("Fit", "fit", self.picture.fit),
        ):
            action(bar, text, "", f"{text}, in all pictures together", on_trigger, icon=icon)
        bar.addWidget(self.menu.button())
        return bar

    @property
    def _colour(self) -> int:
        return self.colour_box.currentIndex() if self.image and self.image.colours > 1 else 0

    def _draw(self) -> None:
        """One sheet at a time, and then the newest wish."""
        image, view, colour, part = self.image, self.view_box.currentData(), self._colour, self.picture.wanted
        if image is None or self._drawing or (view, colour, part) == self._drawn:
            return
        self._drawn, side_px = (view, colour, part), self.picture.sharp_side_px

        def draw(_: Job) -> Sheet:
            from polarlab.processing.polarimetry.mueller import grid_sheet, maps_sheet

            sheet = (grid_sheet if view == "grid" else maps_sheet)(image.cropped(part), colour, side_px)
            return replace(sheet, shows_cells=True)

        def show(sheet: Sheet | None, fault: str = "") -> None:
            self._drawing = None
            self.picture.show_part(sheet, part, fault)
            self._draw()

        self._drawing = self._jobs.start("", draw, show, lambda error: show(None, operator_message(error)))

    def _probe(self, pixel: Region) -> None:
        self.picture.probe = pixel
        self._measure(PROBE)

    def _add_region(self, region: Region) -> None:
        name = next(name for number in count(1) if (name := f"R{number}") not in self.picture.regions)
        self.picture.regions[name] = region
        self._measure(name)

    def _remove(self) -> None:
        if self.readings.chosen == PROBE:
            self.picture.probe = None
        self.picture.regions.pop(self.readings.chosen, None)
        self._measure()

    def _suit_removing(self) -> None:
        disable_because(self.remove_action, None if self.readings.chosen else "Drag a region in a picture first.")

    def _measure(self, chosen: str = "") -> None:
        if self._measuring:
            self._measuring.cancel.set()
        self.picture.update()
        if (image := self.image) is None:
            return
        colour, probe = self._colour, self.picture.probe
        places = ({PROBE: probe} if probe else {}) | self.picture.regions

        def measure(job: Job) -> "dict[str, MuellerRegion]":
            from polarlab.processing.polarimetry.mueller import measure_mueller_region

            wanted = takewhile(lambda _: not job.cancel.is_set(), places.items())
            return {name: measure_mueller_region(image, place, colour) for name, place in wanted}

        self._measuring = self._jobs.start("", measure, lambda found: self.readings.show_readings(found, chosen))

    def _add_entries(self) -> None:
        if (image := self.image) is None:
            return
        menu, view, colour = self.menu, self.view_box.currentData(), self._colour

        def write(path: Path, *_: object) -> None:
            image.save(path, view=view, colour=colour, overwrite=True)

        tip = "The whole frame in this view and colour, as PNG, PDF or SVG"
        add_entry(menu, "Save a figure…", tip, partial(menu.ask, "the figure", self._name, _FIGURE_KINDS, write))
        save = partial(menu.ask, "the matrices", self._name, {"Mueller image": ".npz"}, write)
        add_entry(menu, "Save the matrices…", "Every pixel and colour, with the marks", save)
        if table := self.readings.table():
            kinds = {"CSV table": ".csv"}
            save = partial(menu.ask, "the regions", f"{self._name} regions", kinds, lambda path, *_: table.save(path))
            add_entry(menu, "Save the regions…", "Their matrices and decompositions, as a CSV table", save)
