"""The composer's window. The code that saves a figure also draws its preview, off the window's thread."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QButtonGroup, QDialog, QMenu, QSizePolicy, QToolButton, QWidget
from shiboken6 import isValid

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.saving_menu import add_entry
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.composer.controls import ComposerControls
from polarlab.app.gui.composer.drawing import FigureDrawer
from polarlab.app.gui.composer.preview import Drawn, Preview
from polarlab.app.gui.composer.remembered import PAGE_MM, begin_from, composer_state
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, explain, paragraph, plain_label, push_button
from polarlab.app.gui.widgets.layouts import row, stack
from polarlab.app.gui.widgets.saving import ask_for_file, ask_how_to_save, ask_where_to_save, unused_path
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.region import Region
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import MM_PER_INCH, FigureSettings
from polarlab.processing.render.fitting import fitted_display
from polarlab.processing.storage.names import portable_stem

_KINDS = {"PDF figure": ".pdf", "SVG figure": ".svg", "PNG figure": ".png"}
_SIZE_PX = (1280, 680)


class Composer(QDialog):
    def __init__(self, services: Services, shown: Shown, parent: QWidget) -> None:
        super().__init__(parent)
        self._services, self._shown, self._state = services, shown, composer_state(services)
        self._drawer = FigureDrawer(shown)
        self._job: Job | None = None
        self.setWindowTitle(f"Figure of {shown.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.controls, self.preview = ComposerControls(shown, begin_from(self._state, shown), self), Preview()
        self.controls.changed.connect(self._take)
        self.controls.refused.connect(partial(self._say, colour=theme.ERROR))
        self.controls.fit_wanted.connect(self._fit)
        self.preview.dragged.connect(self._drag)
        self.preview.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.preview.customContextMenuRequested.connect(self._open_menu)
        middle = stack(self._tools(), self.preview, grows=self.preview)
        body = stack(self.controls.left, middle, self.controls.right, grows=middle, across=True)
        self.setLayout(stack(body, self._buttons(), grows=body))
        room = parent.screen().availableSize()
        self.resize(min(_SIZE_PX[0], room.width() - 20), min(_SIZE_PX[1], room.height() - 50))
        self.preview.show_drawn(None, "Drawing the figure…")
        self._draw()

    @property
    def settings(self) -> FigureSettings:
        return self.controls.settings

    @property
    def is_drawn(self) -> bool:
        """Whether the preview shows the present settings."""
        return self.preview.drawn is not None and self.preview.drawn.settings == self.settings

    def done(self, result: int) -> None:
        if self._job:
            self._job.cancel.set()
        self._drawer = FigureDrawer(self._shown)  # Frees the image at once.
        super().done(result)

    def _tools(self) -> QWidget:
        self.inset_button, self.crop_button = QToolButton(), QToolButton()
        explain(self.inset_button, "Drag over the part to magnify. Drag its frame to move it.")
        explain(self.crop_button, "Drag over the part that the panels should show")
        group = QButtonGroup(self)
        for button, words in ((self.inset_button, "Magnify in an inset"), (self.crop_button, "Crop")):
            button.setText(words)
            button.setCheckable(True)
            group.addButton(button)
        self.inset_button.setChecked(True)
        group.buttonToggled.connect(lambda: self._refresh())
        self.whole_button = push_button("Whole frame", "Undo the crop", lambda: self.controls.change(crop=None))
        self.no_inset_button = push_button("No inset", "Remove the inset", lambda: self.controls.change(inset=None))
        layout = row(plain_label("Drag on a panel to", "muted"), self.inset_button, self.crop_button)
        layout.addStretch(1)
        layout.addWidget(self.no_inset_button)
        layout.addWidget(self.whole_button)
        layout.setContentsMargins(10, 5, 10, 5)
        (tools := QWidget()).setLayout(layout)
        return tools

    def _buttons(self) -> QWidget:
        self.message = paragraph()
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message.setIndent(10)
        self.load_button = push_button("Open preset…", "Apply the settings of another figure", self._ask_for_preset)
        tip = "Keep these settings, for Batch or for polarlab convert --figure"
        self.preset_button = push_button("Save preset…", tip, self._ask_to_save_preset)
        self.copy_button = push_button("Copy", "Copy the figure as a picture", self._copy)
        self.save_button = push_button("Save figure…", "As PDF, SVG or PNG (Ctrl+S)", self._ask_to_save)
        self.save_button.setShortcut(QKeySequence("Ctrl+S"))
        # It looks like a default button, but Enter in a box must only end the typing.
        self.save_button.setStyleSheet(f":enabled {{ background: {theme.SELECTED}; border-color: {theme.ACCENT} }}")
        close = push_button("Close", "The settings are kept", self.close)
        layout = row(self.load_button, self.preset_button, self.message, self.copy_button, self.save_button, close)
        layout.setContentsMargins(10, 7, 10, 7)
        (buttons := QWidget()).setLayout(layout)
        return buttons

    def _open_menu(self, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for button in (self.copy_button, self.save_button, self.no_inset_button, self.whole_button):
            add_entry(menu, button.text(), "", button.click)
            menu.actions()[-1].setEnabled(button.isEnabled())
        menu.popup(self.preview.mapToGlobal(point))

    def _say(self, text: str, colour: str = theme.MUTED) -> None:
        if isValid(self):
            self.message.setText(text)
            self.message.setStyleSheet(f"color: {colour}")

    def _refresh(self) -> None:
        self.preview.movable = self.settings.inset if self.inset_button.isChecked() else None
        disable_because(self.whole_button, None if self.settings.crop else "Nothing is cropped.")
        disable_because(self.no_inset_button, None if self.settings.inset else "There is no inset.")
        for button in (self.save_button, self.copy_button, self.controls.fit_button):
            disable_because(button, None if self.preview.drawn else self.preview.notice)

    def _take(self, settings: FigureSettings) -> None:
        self._state.settings = settings
        self._say("")
        self._draw()

    def _drag(self, part: Region) -> None:
        self.controls.change(**{"crop" if self.crop_button.isChecked() else "inset": part})

    def _fit(self) -> None:
        shown, settings = self._shown, self.settings

        def take(fitted: DisplaySettings) -> None:
            if isValid(self) and self.settings.display == settings.display:
                self.controls.change(display=fitted)

        self._services.jobs.start(
            "", lambda _: fitted_display(shown.calibrated(), settings.display, settings.crop), take
        )

    def _draw(self) -> None:
        """One drawing at a time. The newest settings are drawn when it ends."""
        if not self._job:
            drawer, settings, end = self._drawer, self.settings, partial(self._end, self.settings)
            if drawer.must_solve(settings):
                self.preview.show_drawn(None, "Demosaicing the frame at full quality…")
            self._job = self._services.jobs.start("", lambda job: drawer.draw(settings, job.cancel), end, end)
        self._refresh()

    def _end(self, settings: FigureSettings, outcome: Drawn | BaseException) -> None:
        self._job = None
        if not isinstance(outcome, Drawn):
            self.preview.show_drawn(None, operator_message(outcome))
        else:
            self.preview.show_drawn(outcome)
            width, height, mm = outcome.image.width(), outcome.image.height(), MM_PER_INCH / outcome.dpi
            if not self.message.text():
                self._say(f"{width * mm:.4g} × {height * mm:.1f} mm, {width} × {height} pixels")
        if settings != self.settings:
            self._say("")
            self._draw()
        self._refresh()

    def _copy(self) -> None:
        drawer, settings = self._drawer, self.settings

        def copy(drawn: Drawn) -> None:
            QApplication.clipboard().setImage(drawn.image)
            self._say("Copied the figure.")

        self._services.jobs.start("Copying the figure", lambda job: drawer.draw(settings, job.cancel), copy)

    def _suggestion(self, stem: str, suffix: str) -> Path:
        return unused_path(Path(self._state.folder or default_output_folder()), portable_stem(stem, "figure"), suffix)

    def _ask_to_save(self) -> None:
        # A box that is still being typed in counts.
        self.save_button.setFocus()
        suggestion = self._suggestion(f"{Path(self._shown.name).stem}-figure", ".pdf")
        ask_how_to_save(self, "Save the figure", suggestion, _KINDS, lambda path, _: self.save(path))

    def save(self, path: Path) -> None:
        settings, drawer, services, self._state.folder = self.settings, self._drawer, self._services, str(path.parent)

        def write(job: Job) -> None:
            drawer.save(path, settings, job.cancel)

        def announce(_: None) -> None:
            services.announce(f"Saved {path}")
            self._say(f"Saved {path}")

        def fail(error: BaseException) -> None:
            services.banner.show_error(error)
            self._say(operator_message(error), theme.ERROR)

        self._say("Saving…")
        services.jobs.start("Saving the figure", write, announce, fail, must_finish=True)

    def _ask_to_save_preset(self) -> None:
        ask_where_to_save(self, "Save the preset", self._suggestion("figure-preset", ".json"), self._save_preset)

    def _save_preset(self, path: Path) -> None:
        self._state.folder = str(path.parent)
        try:
            self.settings.save(path, overwrite=True)
            self._say(f"Saved {path}")
        except PolarlabError as error:
            self._say(str(error), theme.ERROR)

    def _ask_for_preset(self) -> None:
        folder = Path(self._state.folder or default_output_folder())
        ask_for_file(self, "Open a preset", folder, self._load_preset, "Figure presets (*.json)")

    def _load_preset(self, path: Path) -> None:
        """The source's own pixel size counts for more than that of the frame that the preset was made on."""
        try:
            settings = FigureSettings.load(path)
            settings.grid(self._shown.layout)
            size_um = self._shown.pixel_size_um or settings.pixel_size_um
            settings = replace(settings, pixel_size_um=size_um, width_mm=settings.width_mm or PAGE_MM, width_px=None)
        except PolarlabError as error:
            self._say(str(error), theme.ERROR)
            return
        self.controls.show_settings(settings)
        self._take(settings)
