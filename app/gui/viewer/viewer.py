"""The one viewer: it gathers what its parts want on screen, and hands them what the session made."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QSize, Signal
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.feed import Feed
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.cells import Cell
from polarlab.app.gui.viewer.compare_bar import CompareBar
from polarlab.app.gui.viewer.controls.camera import CameraSection
from polarlab.app.gui.viewer.controls.display import DisplaySection
from polarlab.app.gui.viewer.controls.loupe import LoupeSection
from polarlab.app.gui.viewer.controls.method import MethodBoxes, obstacle_to_solving
from polarlab.app.gui.viewer.controls.probe import ProbeSection
from polarlab.app.gui.viewer.controls.saving import figure_action_of, saving_menu_of
from polarlab.app.gui.viewer.controls.section import Section, Sections
from polarlab.app.gui.viewer.legends import LegendedCanvas, LegendStrip
from polarlab.app.gui.viewer.maps import HeldScales, MapReading, reads_maps
from polarlab.app.gui.viewer.overlay import Overlay
from polarlab.app.gui.viewer.picking import OnPoint, Picker
from polarlab.app.gui.viewer.playback_bar import PlaybackBar
from polarlab.app.gui.viewer.state import ViewChoice, ViewerState
from polarlab.app.gui.viewer.view_bar import ViewBar
from polarlab.app.gui.viewer.views import NO_FRAME, NO_MOSAIC, is_steadied
from polarlab.app.gui.widgets.controls import action, disable_because
from polarlab.app.gui.widgets.folding import unfold
from polarlab.app.gui.widgets.layouts import SidePanel, stack
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.live.view import View
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.figures.views import Side
from polarlab.processing.images.items import binning_of, layout_of

if TYPE_CHECKING:
    from polarlab.processing.experiments import Experiment

_SHOWCASE_LOUPE, _SHOWCASE_PROBE = (0.66, 0.20), (0.56, 0.88)
"""The middle of the simulated scene is bare wall, so there the markers start on the exhibits."""
_STEADY_TIP = "Average frames where the scene is still, to calm the noise. Products and exports of this frame follow."


class Viewer(QWidget):
    """Of several over one session, the one on screen says what is made."""

    changed = Signal()
    """`state()` may differ."""

    def __init__(
        self,
        services: Services,
        name: str = "view",
        first: ViewChoice | None = None,
        *,
        feed: Feed | None = None,
        has_probe: bool = True,
        has_tools: bool = False,
    ) -> None:
        """What it shows is remembered under `name`, and starts as `first`. The tools are the loupe and comparing.

        With a `feed` of its own, it shows other frames than the window's source.
        """
        super().__init__()
        self._feed = feed or services.feed
        self.services, self.session = services, self._feed.session
        self.live_state, self.view = LiveState(), View()
        self.experiment: Experiment | None = None
        self._has_probe = has_probe
        self._scales, self.map_reading = HeldScales(), MapReading()
        self._mean: RawFrame | None = None
        self._is_asking = self._awaits_fit = False
        self.pixel_size_um: float | None = None
        self._awaited: ViewerState | None = None
        self.sections = Sections(self)
        self.canvas, self.legends = Canvas(), LegendStrip()
        self.methods, self.compare_bar = MethodBoxes(services, self), CompareBar(services)
        self.playback_bar = PlaybackBar(self.session)
        self.display, self.probe, self.loupe = DisplaySection(services), ProbeSection(services), LoupeSection(services)
        self.tools = [self.loupe.open_action, self.compare_bar.open_action] if has_tools else []
        self.view_bar = ViewBar(services.settings, name, first or ViewChoice(), self.canvas, self.tools)
        self._asked_display = self.display.settings
        """Another viewer may change the shared settings, as Live's does when it fits them to a file."""
        self.steady_action = action(self, "S&teady", "S", _STEADY_TIP, self._request_view, checkable=True)
        self.removeAction(self.steady_action)
        self._picker = Picker(self.canvas)
        self.add_overlay(self._picker)
        above = self.view_bar, self.compare_bar, self._picker.bar
        self.stage = LegendedCanvas(self.canvas, self.legends)
        self.setLayout(stack(*above, self.stage, self.map_reading, self.playback_bar, grows=self.stage))
        self.saving_menu, self.figure_action = saving_menu_of(self), figure_action_of(self, self)
        disable_because(self.figure_action, NO_FRAME)
        self.view_bar.addWidget(self.saving_menu.button())
        self.setFocusProxy(self.canvas)
        self._connect()
        self._show_state(self._feed.state, LiveState())

    def _connect(self) -> None:
        canvas, probe = self.canvas, self.probe
        for signal in (
            *(canvas.view_changed, self.view_bar.changed, self.compare_bar.changed, self.methods.changed),
            *(self.display.view_changed, probe.view_changed, self.loupe.view_changed),
        ):
            signal.connect(self._request_view)
        canvas.hovered.connect(probe.follow if self._has_probe else self._follow_over_maps)
        self.display.fitted.connect(self._fit_maps)
        if self._has_probe:
            canvas.clicked.connect(probe.pin)
            canvas.tile_activated.connect(probe.undo_pin)
        if self.tools:
            canvas.loupe_moved.connect(self.loupe.move_to)
            self.loupe.open_action.toggled.connect(self._switch_loupe)
            self.loupe.pane.clicked.connect(lambda x, y: probe.pin(x, y, in_loupe=True))
        canvas.tile_activated.connect(self.view_bar.enlarge_or_return)
        self.display.pick_wanted.connect(self.pick)
        self._feed.arrived.connect(self._show_state)
        self.services.jobs.changed.connect(self._follow_fit)

    def add_section(self, panel: SidePanel, section: Section) -> None:
        """Put a section in a panel, keep it up to date, and hide it while it cannot apply."""
        self.sections.add(panel, section)
        if isinstance(section, CameraSection):
            section.crop_requested.connect(self._crop_to_view)

    def add_overlay(self, overlay: Overlay) -> None:
        self.canvas.add_overlay(overlay)

    def pick(self, prompt: str, on_point: OnPoint) -> None:
        """The next click in a picture gives `on_point` its frame pixel, unless the operator cancels."""
        self._picker.ask(prompt, on_point)

    def set_experiment(self, experiment: "Experiment | None") -> None:
        """Its reference brings the products that need one."""
        if experiment is not self.experiment:
            self.experiment, self._mean = experiment, None
            self._scales.forget()
            self.view_bar.offer(self.live_state.layout, experiment)
            self._request_view()

    def set_mean(self, mean: RawFrame | None) -> None:
        """A calibrated mean of the newest frames, from which maps are then read and saved."""
        if mean is not self._mean:
            self._mean = mean
            if self.map_reading.isVisible():
                self._request_view()

    def set_pixel_size_um(self, size_um: float | None) -> None:
        """On the sample, of one sensor pixel. It brings the scale bar."""
        self.pixel_size_um = size_um
        self._show_scale_bar()

    def shown(self) -> Shown | None:
        """All that is needed to save what is on screen."""
        return Shown.of(self.live_state, self.view, self.view_bar.grid, pixel_size_um=self.pixel_size_um)

    def state(self) -> ViewerState:
        viewport, choice = self._awaited or self.canvas.viewport, self.view_bar.choice.model_dump()
        return ViewerState(**choice, zoom=viewport.zoom, centre=viewport.centre, method=self.methods.method)

    def restore(self, state: ViewerState) -> None:
        """Call it after the source is opened. The zoom waits for a frame, if there is none yet."""
        self._awaited = state
        self.view_bar.choose(**state.model_dump(include=set(ViewChoice.model_fields)))
        self.methods.choose(state.method)

    @property
    def is_filled(self) -> bool:
        """Whether every view on screen has its picture; on a still frame, its final one."""
        state, view = self.live_state, self.view
        if state.frame is None or not view.tiles or state.histogram is None or not self.canvas.is_filled:
            return False
        has_probe = state.probe is not None or not self._has_probe
        has_loupe = state.loupe is not None or view.loupe is None or state.is_plain
        return has_probe and has_loupe and (state.settled or state.phase in (Phase.STREAMING, Phase.PLAYING))

    def show_notice(self, notice: str) -> None:
        """Words in place of the pictures."""
        self.canvas.show_notice(notice)
        self.view_bar.zoom.show_zoom()

    def save_comparison(self, folder: Path) -> None:
        self.compare_bar.save(self.live_state, self.view, folder)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.methods.catch_up()
            self.sections.timer.start()
        elif event.type() == QEvent.Type.Hide:
            self._picker.cancel()
            self.sections.timer.stop()
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.DevicePixelRatioChange):
            self._request_view()
        return super().event(event)

    def _request_view(self) -> None:
        frame, methods, self._asked_display = self.live_state.frame, self.methods, self.display.settings
        if not self.isVisible():
            self.loupe.is_awaited = False
            if self._is_asking:
                self._is_asking = False
                self.session.set_view(View(model=methods.model_box.chosen))
            return
        display = replace(self.display.settings, difference_top=self.compare_bar.difference_top)
        has_maps = frame is not None and reads_maps(choice for row in self.view_bar.grid for choice in row)
        display = self._scales.applied_to(display) if has_maps else display
        self.map_reading.setVisible(has_maps)
        cells = self.compare_bar.lay_out(self.view_bar.grid if frame else ())
        loupe = self.loupe.request(frame, self.view_bar.colour, self.view_bar.choice.polarizer_deg)
        view = View(
            display=display,
            method=methods.method,
            model=methods.model_box.chosen,
            noise=methods.noise_box.noise,
            steady=self.steady_action.isChecked(),
            experiment=self.experiment,
            mean=self._mean if has_maps else None,
        )
        if frame is None:
            self.canvas.clear()
        else:
            canvas = self.canvas
            canvas.layout_shown = layout_of(frame)
            if canvas.arrange(cells, frame.width, frame.height):
                self.stage.share_room()
            if self._awaited:
                canvas.viewport.look_at(self._awaited.centre, self._awaited.zoom)
                self._awaited = None
                canvas.update()
            region = canvas.viewport.visible_region()
            probe = self.loupe.pane.probe = self.probe.pixel_in(frame, region) if self._has_probe or has_maps else None
            canvas.show_markers(self.loupe.pane.region, probe)
            view = replace(view, tiles=canvas.requests(), region=region, compare=self.compare_bar.method)
            # These two have filters to design, for which the first picture should not wait.
            if canvas.tiles:
                side, in_loupe = canvas.side_under_probe(self.probe.side), self.probe.in_loupe and loupe is not None
                view = replace(view, loupe=loupe, probe=probe, probe_side=side, probe_in_loupe=in_loupe)
        self.view, self._is_asking = view, True
        self.display.region = view.region
        self.display.show_products(each.product for each in (*view.tiles, view.loupe) if each)
        self.loupe.is_awaited = view.loupe is not None
        self._show_legends()
        self.view_bar.zoom.show_zoom()
        self.session.set_view(view)
        self.changed.emit()

    def _show_legends(self) -> None:
        """A map against a reference brings its own."""
        layout, view, tiles = self.live_state.layout, self.view, self.canvas.tiles
        legends = []
        for cell in (*self.canvas.places, *([Cell(view.loupe.product)] if view.loupe else [])) if layout else ():
            if cell.product.record.needs_reference:
                legends.append(tiles[cell.product].legend if cell.product in tiles else None)
            elif layout:
                legends.append(cell.legend(view.display, layout))
        self.legends.show_legends(() if self._awaits_fit else filter(None, legends))

    def _follow_fit(self) -> None:
        """Whichever viewer began it, the window's source is not shown before it is painted on its own scales."""
        if self._feed is self.services.feed and (self._awaits_fit or self.display.is_fitting):
            self._awaits_fit = True
            self._request_view()
            self._show_tiles()
            if self.canvas.tiles:
                self._request_view()  # Now with the probe and the loupe.

    def _show_tiles(self) -> None:
        tiles, was_waiting = self.live_state.tiles, self._awaits_fit
        if was_waiting and not self.display.is_fitting:
            self._awaits_fit = self.isVisible() and not any(each.display == self.view.display for each in tiles)
        self.canvas.show_tiles(() if self._awaits_fit else tiles, is_steadied=is_steadied(self.live_state))
        if self.experiment or was_waiting:
            self._show_legends()

    def _show_scale_bar(self) -> None:
        frame, size_um = self.live_state.frame, self.pixel_size_um
        size_um = size_um and size_um * binning_of(frame)
        if size_um != self.canvas.pixel_size_um:
            self.canvas.pixel_size_um = size_um
            self.canvas.update()

    def _show_state(self, state: LiveState, previous: LiveState) -> None:
        self.live_state = state
        was_blank = not self.canvas.tiles
        if _files_or_camera(state) != _files_or_camera(previous):
            self._scales.forget()
        if state.tiles is not previous.tiles:
            self._show_tiles()
            if self._scales.widen_for(state.tiles, self.experiment):
                self._request_view()
        if self.experiment:
            self.map_reading.show_state(state)
        self.sections.show_state(state, previous)
        self.playback_bar.show_state(state)
        self._show_scale_bar()
        if geometry_of(state) != geometry_of(previous):
            self._suit_frame()
            self._request_view()
        elif (was_blank and self.canvas.tiles) or self.display.settings is not self._asked_display:
            self._request_view()

    def _fit_maps(self) -> None:
        self._scales.forget()
        self._scales.widen_for(self.live_state.tiles, self.experiment)

    def _follow_over_maps(self, x: int, y: int, side: Side) -> None:
        if self.map_reading.isVisible():
            self.probe.follow(x, y, side)

    def _suit_frame(self) -> None:
        state = self.live_state
        if (frame := state.frame) and self.canvas.viewport.frame.toSize() != QSize(frame.width, frame.height):
            is_showcase = bool(state.source and state.source.simulated)
            for section, (across, down) in ((self.loupe, _SHOWCASE_LOUPE), (self.probe, _SHOWCASE_PROBE)):
                section.start_at((round(across * frame.width), round(down * frame.height)) if is_showcase else None)
        self.methods.suit(state)
        disable_because(self.figure_action, None if frame else NO_FRAME)
        disable_because(self.compare_bar.open_action, obstacle_to_solving(state))
        disable_because(self.loupe.open_action, "A plain sensor needs no demosaicing." if state.is_plain else None)
        disable_because(self.steady_action, NO_MOSAIC if frame and not state.raw else None)
        self.view_bar.offer(state.layout, self.experiment)
        self.sections.suit()

    def _switch_loupe(self, is_open: bool) -> None:
        self.sections.suit()
        if is_open:
            unfold(self.loupe)

    def _crop_to_view(self) -> None:
        if frame := self.live_state.raw:
            visible, (left, top) = self.canvas.viewport.visible_region(), frame.sensor_offset
            self.session.change_camera(region=visible._replace(x=visible.x + left, y=visible.y + top))


def _files_or_camera(state: LiveState) -> object:
    return state.source, state.playback and state.playback.paths


def geometry_of(state: LiveState) -> object:
    """What the arrangement of the window depends on."""
    frame = state.frame
    return frame and (frame.width, frame.height, state.layout, frame.simulated, type(frame))
