"""The ways to save what a viewer shows."""

from typing import Protocol

from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.keeping import FIGURE_TIP, offer_saving
from polarlab.app.gui.base.saving_menu import SavingMenu, add_entry
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.composer import open_composer
from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.controls.loupe import LoupeSection
from polarlab.app.gui.viewer.legends import LegendedCanvas
from polarlab.app.gui.widgets.controls import action
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.state import LiveState


class Showing(Protocol):
    """What saving needs of a viewer."""

    services: Services
    live_state: LiveState
    canvas: Canvas
    stage: LegendedCanvas
    loupe: LoupeSection
    tools: list[QAction]

    def shown(self) -> Shown | None: ...


def saving_menu_of(viewer: Showing) -> SavingMenu:
    """That of its canvas. The loupe gets one too."""
    canvas, loupe, services = viewer.canvas, viewer.loupe, viewer.services

    def shown_in_loupe() -> Shown | None:
        shown, tile = viewer.shown(), viewer.live_state.loupe
        return shown.narrowed_to(tile) if shown and tile else None

    def offer_loupe(point: QPoint | None) -> None:
        has_loupe = loupe.open_action in viewer.tools and loupe.open_action.isEnabled()
        if has_loupe and point is not None and (pixel := canvas.pixel_under(QPointF(point))):
            add_entry(menu, "Open the loupe here", "Show this part at its actual size", lambda: loupe.move_to(*pixel))

    offer_saving(loupe.pane, services, "loupe", shown=shown_in_loupe)
    menu = offer_saving(
        canvas,
        services,
        lambda: played.name if (played := viewer.live_state.shown) else "frame",
        picture=lambda: viewer.stage.grab().toImage() if canvas.tiles else None,
        shown=viewer.shown,
        tile_at=canvas.request_at,
        figure=lambda shown: open_composer(services, shown, viewer.stage),
    )
    menu.fillers.append(offer_loupe)
    return menu


def figure_action_of(viewer: Showing, parent: QWidget) -> QAction:
    def compose() -> None:
        if shown := viewer.shown():
            open_composer(viewer.services, shown, viewer.stage)

    return action(parent, "Make a fi&gure…", "", FIGURE_TIP, compose)
